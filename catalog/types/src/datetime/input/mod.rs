//! Reads dates, times and timestamps by the rules of PostgreSQL's "Date/Time Input Interpretation".

mod iso;
mod numbers;

use super::calendar::{self, Civil, Clock};
use super::lexer::{self, Keyword, Token, leading_field};
use super::{DAY, Decoded, Fault, SECOND, Zone, checked_date, checked_timestamp};
use crate::text::Style;
use crate::{Result, Type, error};

/// A set of fields. A text may give each only once.
type Fields = u16;
const YEAR: Fields = 1;
const MONTH: Fields = 1 << 1;
const DAY_OF_MONTH: Fields = 1 << 2;
const HOURS: Fields = 1 << 3;
const MINUTES: Fields = 1 << 4;
const SECONDS: Fields = 1 << 5;
const ZONE: Fields = 1 << 6;
const DAYLIGHT: Fields = 1 << 7;
const WEEKDAY: Fields = 1 << 8;
const MERIDIEM: Fields = 1 << 9;
const ERA: Fields = 1 << 10;
const SPECIAL: Fields = 1 << 11;
const DATE: Fields = YEAR | MONTH | DAY_OF_MONTH;
const TIME: Fields = HOURS | MINUTES | SECONDS;

/// The stored integer of a date, time or timestamp.
pub(super) fn parse(text: &str, ty: &Type, style: &Style) -> Result<i64> {
    let mut reader = Reader::new(style, *ty == Type::Time);
    if reader.read_iso(text).is_none() {
        reader.read(&text.to_ascii_lowercase()).map_err(|fault| fault.report(text, ty))?;
    }
    let (days, micros) = (reader.date.days(), reader.clock.micros());
    let stored = match (ty, reader.special) {
        (Type::Time, _) => Ok(micros),
        (Type::Date, Some(special)) => Ok(special.clamp(i32::MIN.into(), i32::MAX.into())),
        (_, Some(special)) => Ok(special),
        (Type::Date, None) => checked_date(days).map(i64::from),
        (Type::Timestamp, None) => checked_timestamp(days, micros),
        _ => checked_timestamp(days, micros - reader.offset_at(days, micros) * SECOND),
    };
    stored.map_err(|error| error!(DatetimeFieldOverflow, "{error}: \"{text}\""))
}

/// Seconds east, for text such as `+05:30`; `None` if it does not have that shape.
pub fn parse_offset(text: &str) -> Result<Option<i64>> {
    let Some(body) = text.strip_prefix(['+', '-']) else { return Ok(None) };
    match offset(text.starts_with('-'), body) {
        Ok(seconds) => Ok(Some(seconds)),
        Err(Fault::Syntax) => Ok(None),
        Err(_) => Err(error!(InvalidParameterValue, "numeric time zone \"{text}\" out of range")),
    }
}

/// `h`, `hhmm`, `h:m` or `h:m:s`.
fn offset(negative: bool, body: &str) -> Decoded<i64> {
    let number = |text| leading_field(text).map_err(|_| Fault::OffsetRange);
    let (mut hours, mut rest) = number(body)?;
    let (mut minutes, mut seconds) = (0, 0);
    if let Some(after) = rest.strip_prefix(':') {
        (minutes, rest) = number(after)?;
        if let Some(after) = rest.strip_prefix(':') {
            (seconds, rest) = number(after)?;
        }
    } else if rest.is_empty() && body.len() > 2 {
        (hours, minutes) = (hours / 100, hours % 100);
    }
    if hours > 15 || minutes > 59 || seconds > 59 {
        return Err(Fault::OffsetRange);
    }
    let east = hours * 3600 + minutes * 60 + seconds;
    if rest.is_empty() { Ok(if negative { -east } else { east }) } else { Err(Fault::Syntax) }
}

struct Reader<'a> {
    style: &'a Style,
    /// For the type `time`, where bare numbers are never part of a date.
    time_only: bool,
    seen: Fields,
    /// A [`Keyword::Label`] or [`Keyword::TimeFollows`] that awaits its field.
    pending: Option<Keyword>,
    date: Civil,
    clock: Clock,
    day_of_year: Option<i64>,
    offset: Option<i64>,
    zone: Option<Zone>,
    /// The timestamp of `epoch` or an infinity.
    special: Option<i64>,
    afternoon: bool,
    before_christ: bool,
    named_month: bool,
    short_year: bool,
    /// Whether the date came whole, from a day number, and so its year needs no interpreting.
    counted_date: bool,
}

impl<'a> Reader<'a> {
    fn new(style: &'a Style, time_only: bool) -> Self {
        Reader {
            style,
            time_only,
            seen: 0,
            pending: None,
            date: Civil { year: 1970, month: 1, day: 1 },
            clock: Clock::default(),
            day_of_year: None,
            offset: None,
            zone: None,
            special: None,
            afternoon: false,
            before_christ: false,
            named_month: false,
            short_year: false,
            counted_date: false,
        }
    }

    fn has(&self, fields: Fields) -> bool {
        self.seen & fields == fields
    }

    fn mark(&mut self, fields: Fields) -> Decoded<()> {
        let repeated = self.seen & fields != 0;
        self.seen |= fields;
        if repeated { Err(Fault::Syntax) } else { Ok(()) }
    }

    fn offset_at(&self, days: i64, micros: i64) -> i64 {
        let zone = self.zone.as_ref().unwrap_or(&self.style.time_zone);
        let local = days.saturating_mul(DAY).saturating_add(micros);
        self.offset.unwrap_or_else(|| zone.offset_of_local(local).into())
    }

    fn read(&mut self, lowercase: &str) -> Decoded<()> {
        let tokens = lexer::tokenize(lowercase)?;
        let date_leads = matches!(tokens[..], [_, Token::Time(_), ..] | [_, .., Token::Joined(_)]);
        for (index, &token) in tokens.iter().enumerate() {
            match token {
                Token::Joined(text) if self.time_only && index == 0 && date_leads => self.joined_date(text)?,
                Token::Joined(text) => self.joined(text)?,
                Token::Time(text) => self.time(text)?,
                Token::Signed { negative: true, body: "infinity" } => self.special(i64::MIN)?,
                Token::Signed { negative, body } => self.numeric_zone(negative, body)?,
                Token::Number(text) => self.number(text)?,
                Token::Word(word) => self.word(word)?,
            }
        }
        self.settle_date()?;
        self.settle_time()?;
        let zone_needs_date = self.zone.as_ref().is_some_and(|zone| zone.fixed_offset().is_none());
        let complete = if self.time_only {
            self.has(TIME) && (self.has(DATE) || (self.seen & DATE == 0 && !zone_needs_date))
        } else {
            self.has(DATE) || self.special.is_some()
        };
        let dangling = self.pending == Some(Keyword::TimeFollows) || (self.has(DAYLIGHT) && self.offset.is_none());
        if complete && !dangling { Ok(()) } else { Err(Fault::Syntax) }
    }

    fn special(&mut self, timestamp: i64) -> Decoded<()> {
        self.special = Some(timestamp);
        if self.time_only { Err(Fault::Syntax) } else { self.mark(SPECIAL) }
    }

    fn numeric_zone(&mut self, negative: bool, body: &str) -> Decoded<()> {
        self.offset = Some(offset(negative, body)?);
        self.mark(ZONE)
    }

    fn set_days(&mut self, days: i64) -> Decoded<()> {
        self.date = Civil::from_days(days);
        self.counted_date = true;
        self.mark(DATE)
    }

    fn set_clock(&mut self, clock: Clock) -> Decoded<()> {
        self.clock = clock;
        self.mark(TIME)
    }

    fn time(&mut self, text: &str) -> Decoded<()> {
        if matches!(self.pending.take(), Some(Keyword::Label(_))) {
            return Err(Fault::Syntax);
        }
        let clock = lexer::clock(text, false)?;
        if clock.is_valid() { self.set_clock(clock) } else { Err(Fault::FieldRange) }
    }

    fn joined(&mut self, text: &str) -> Decoded<()> {
        if self.pending.is_none() && !self.time_only && !self.has(MONTH | DAY_OF_MONTH) {
            return self.joined_date(text);
        }
        if self.pending.is_none() && !text.starts_with(|c: char| c.is_ascii_digit()) {
            let unknown = || error!(InvalidParameterValue, "time zone \"{text}\" not recognized");
            self.zone = Some(Zone::from_name(text).ok_or_else(unknown)?);
            return self.mark(ZONE);
        }
        let (number, west) = text.split_once('-').ok_or(Fault::Syntax)?;
        self.numeric_zone(true, west)?;
        if self.pending.is_some() { self.number(number) } else { self.run_together(number, self.time_only) }
    }

    fn word(&mut self, word: &str) -> Decoded<()> {
        let Some(keyword) = lexer::keyword(word) else {
            let abbreviation = Zone::from_abbreviation(word);
            // A time has no use for its zone, and needs a date only beside a zone's full name.
            if !self.time_only || abbreviation.is_none() {
                self.zone = Some(abbreviation.clone().or_else(|| Zone::from_name(word)).ok_or(Fault::Syntax)?);
            }
            self.offset = abbreviation.and_then(|zone| zone.fixed_offset()).map(i64::from);
            return self.mark(ZONE);
        };
        let local_now = || calendar::split(self.style.time_zone.to_local(self.style.now()));
        match keyword {
            Keyword::Month(_) | Keyword::Weekday | Keyword::Today(_) if self.time_only => Err(Fault::Syntax),
            Keyword::Month(month) => {
                // In `8 Jan`, the number that was taken for the month is the day.
                let was_day = self.seen & (MONTH | DAY_OF_MONTH) == MONTH
                    && !self.named_month
                    && (1..=31).contains(&self.date.month);
                if was_day {
                    self.date.day = self.date.month;
                }
                (self.date.month, self.named_month) = (month, true);
                self.mark(if was_day { DAY_OF_MONTH } else { MONTH })
            }
            Keyword::Weekday => self.mark(WEEKDAY),
            Keyword::Meridiem { afternoon } => {
                self.afternoon = afternoon;
                self.mark(MERIDIEM)
            }
            Keyword::Era { before_christ } => {
                self.before_christ = before_christ;
                self.mark(ERA)
            }
            Keyword::TimeFollows if !self.time_only && !self.has(DATE) => Err(Fault::Syntax),
            Keyword::Label(_) | Keyword::TimeFollows => {
                self.pending = Some(keyword);
                Ok(())
            }
            Keyword::Daylight => {
                self.offset = self.offset.map(|offset| offset + 3600);
                self.mark(DAYLIGHT)
            }
            Keyword::Now => {
                let (days, micros) = local_now();
                self.offset = Some(self.style.time_zone.offset_at(self.style.now()).into());
                self.set_days(days)?;
                self.set_clock(Clock::from_micros(micros))?;
                self.mark(ZONE)
            }
            Keyword::Today(shift) => self.set_days(local_now().0 + shift),
            Keyword::MidnightUtc => {
                self.set_clock(Clock::default())?;
                self.mark(SPECIAL)?;
                self.numeric_zone(false, "0")
            }
            Keyword::Epoch => self.special(0),
            Keyword::Infinity => self.special(i64::MAX),
            Keyword::Noise => Ok(()),
        }
    }

    fn settle_date(&mut self) -> Decoded<()> {
        if self.has(YEAR) && !self.counted_date {
            self.date.year = match self.date.year {
                year @ 1.. if self.before_christ => 1 - year,
                year if self.short_year && !self.before_christ => year + if year < 70 { 2000 } else { 1900 },
                year @ 1.. => year,
                _ => return Err(Fault::FieldRange),
            };
        }
        if let Some(day) = self.day_of_year {
            self.date = Civil::from_days(calendar::year_start(self.date.year) + day - 1);
        }
        if !(1..=12).contains(&self.date.month) || !(1..=31).contains(&self.date.day) {
            return Err(Fault::MonthOrDayRange);
        }
        if self.has(DATE) && !self.date.is_valid() { Err(Fault::FieldRange) } else { Ok(()) }
    }

    fn settle_time(&mut self) -> Decoded<()> {
        if self.has(MERIDIEM) {
            if self.clock.hour > 12 {
                return Err(Fault::FieldRange);
            }
            self.clock.hour = self.clock.hour % 12 + if self.afternoon { 12 } else { 0 };
        }
        if self.time_only && !self.clock.is_valid() { Err(Fault::FieldRange) } else { Ok(()) }
    }
}
