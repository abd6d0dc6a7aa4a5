//! `to_date` and `to_timestamp`.

use arrow::array::ArrayRef;
use oribi_types::datetime::calendar::{self, Civil, Clock, DAY_NAMES, MONTH_NAMES, UNIX_JULIAN_DAY};
use oribi_types::datetime::{SECOND, checked_date, checked_timestamp, round_timestamp};
use oribi_types::{Error, Result, bail, error};

use super::{Field, Pattern, Piece, compile, is_separator};
use crate::formatting::roman;
use crate::kernel::Call;

pub fn to_date(call: &Call) -> Result<ArrayRef> {
    call.map2(|input: &str, text: &str| checked_date(read(input, &call.compiled(1, text, compile)?)?.resolve(input)?.0))
}

pub fn to_timestamp(call: &Call) -> Result<ArrayRef> {
    call.map2(|input: &str, text: &str| {
        let fields = read(input, &call.compiled(1, text, compile)?)?;
        let (days, micros) = fields.resolve(input)?;
        let instant = match fields.zone_sign {
            0 => call.style().time_zone.to_instant(checked_timestamp(days, micros)?)?,
            sign => {
                checked_timestamp(days, micros - sign * (fields.zone_hour * 60 + fields.zone_minute) * 60 * SECOND)?
            }
        };
        fields.precision.map_or(Ok(instant), |digits| round_timestamp(instant, digits.into()))
    })
}

/// What the input gave. As in PostgreSQL, zero is the same as not given.
#[derive(Default)]
struct Fields {
    hour: i64,
    minute: i64,
    second: i64,
    milli: i64,
    micro: i64,
    second_of_day: i64,
    afternoon: i64,
    before_christ: i64,
    century: i64,
    year: i64,
    month: i64,
    week: i64,
    week_of_month: i64,
    day: i64,
    day_of_year: i64,
    /// Sunday is 1.
    weekday: i64,
    julian: i64,
    zone_sign: i64,
    zone_hour: i64,
    zone_minute: i64,
    twelve_hour: bool,
    short_year: bool,
    precision: Option<u8>,
    /// Whether the date is by ISO weeks, once a field has said.
    iso: Option<bool>,
}

struct Reader<'a> {
    input: &'a str,
    rest: &'a str,
    /// Characters skipped since the last field, less the separators that the template had for them.
    surplus: i64,
    /// Whether the next number ends at a separator, rather than after its field's width.
    delimited: bool,
}

fn read(input: &str, pieces: &[Piece]) -> Result<Fields> {
    let (mut reader, mut fields) = (Reader { input, rest: input, surplus: 0, delimited: false }, Fields::default());
    let mut exact = false;
    for (index, piece) in pieces.iter().enumerate() {
        if reader.rest.is_empty() {
            break;
        }
        exact |= matches!(piece, Piece::Pattern(Pattern { field: Field::Exact, .. }));
        if !exact && (index == 0 || matches!(piece, Piece::Pattern(_))) {
            reader.surplus += reader.skip_spaces();
        }
        match piece {
            Piece::Pattern(pattern) => {
                reader.delimited =
                    pattern.compact || pattern.ordinal.is_some() || !pieces.get(index + 1).is_some_and(is_digits);
                fields.read(pattern, &mut reader)?;
                if !exact {
                    reader.surplus = reader.skip_spaces();
                }
            }
            Piece::Separator(_) if !exact && !reader.rest.starts_with(is_separator) => reader.surplus -= 1,
            Piece::Text(_) if !exact && reader.surplus > 0 => reader.surplus -= 1,
            _ => reader.skip_character(),
        }
    }
    Ok(fields)
}

fn is_digits(piece: &Piece) -> bool {
    use Field::*;
    match piece {
        Piece::Pattern(pattern) => !matches!(
            pattern.field,
            Meridiem | Era | MonthName { .. } | RomanMonth | DayName { .. } | ZoneName | ZoneHour | ZoneOffset | Exact
        ),
        Piece::Separator(c) | Piece::Text(c) => c.is_ascii_digit(),
    }
}

impl Reader<'_> {
    fn skip_spaces(&mut self) -> i64 {
        let before = self.rest.len();
        self.rest = self.rest.trim_ascii_start();
        (before - self.rest.len()) as i64
    }

    fn skip_character(&mut self) {
        self.rest = &self.rest[self.rest.chars().next().map_or(0, char::len_utf8)..];
    }

    fn invalid(&self, pattern: &Pattern, detail: &str) -> Error {
        let value = self.rest.split_ascii_whitespace().next().unwrap_or_default();
        error!(InvalidDatetimeFormat, "invalid value \"{value}\" for \"{}\"", pattern.name).with_detail(detail)
    }

    /// A number, and how many characters it took.
    fn number(&mut self, pattern: &Pattern, width: usize) -> Result<(i64, usize)> {
        let spaces = self.skip_spaces() as usize;
        let sign = usize::from(self.rest.starts_with(['+', '-']));
        let available = sign + self.rest.bytes().skip(sign).take_while(u8::is_ascii_digit).count();
        let length = if self.delimited { available } else { available.min(width) };
        if !self.delimited && self.rest.len() < width {
            bail!(InvalidDatetimeFormat, "source string too short for \"{}\" formatting field", pattern.name);
        } else if length == sign {
            return Err(self.invalid(pattern, "Value must be an integer."));
        } else if !self.delimited && length < width {
            return Err(self
                .invalid(pattern, &format!("Field requires {width} characters, but only {length} could be parsed.")));
        }
        let Ok(value) = self.rest[..length].parse::<i32>() else {
            bail!(DatetimeFieldOverflow, "value for \"{}\" in source string is out of range", pattern.name);
        };
        self.rest = &self.rest[length..];
        Ok((value.into(), spaces + length))
    }

    /// The position among `names` of the longest that comes next.
    fn name(&mut self, pattern: &Pattern, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<i64> {
        let matching = (0..).zip(names).filter_map(|(index, name)| {
            let name = name.as_ref();
            self.rest.get(..name.len())?.eq_ignore_ascii_case(name).then_some((name.len(), index))
        });
        let detail = "The given value did not match any of the allowed values for this field.";
        let (length, index) = matching.max().ok_or_else(|| self.invalid(pattern, detail))?;
        self.rest = &self.rest[length..];
        Ok(index)
    }

    /// The sign of an offset, which the template's separator may already have consumed.
    fn zone_sign(&mut self) -> i64 {
        let consumed = &self.input[..self.input.len() - self.rest.len()];
        if self.rest.starts_with(['+', '-', ' ']) {
            let sign = if self.rest.starts_with('-') { -1 } else { 1 };
            self.skip_character();
            return sign;
        }
        if self.surplus > 0 && consumed.ends_with('-') { -1 } else { 1 }
    }
}

/// The year nearest to 2020 that ends in these digits.
fn complete_year(digits: i64) -> i64 {
    match digits {
        ..70 | 100..520 => digits + 2000,
        70..100 => digits + 1900,
        520..1000 => digits + 1000,
        _ => digits,
    }
}

impl Fields {
    fn read(&mut self, pattern: &Pattern, reader: &mut Reader) -> Result<()> {
        use Field::*;
        let iso = match pattern.field {
            IsoYear(_) | IsoWeek | IsoDayOfYear | IsoWeekday => Some(true),
            Year(_) | YearWithComma | Month | MonthName { .. } | RomanMonth | Week | WeekOfMonth => Some(false),
            Day | DayOfYear | Weekday => Some(false),
            _ => None,
        };
        if iso.is_some_and(|iso| *self.iso.get_or_insert(iso) != iso) {
            let error = error!(InvalidDatetimeFormat, "invalid combination of date conventions");
            return Err(error.with_hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
        }
        self.twelve_hour |= matches!(pattern.field, Hour12 | Meridiem);
        let dotted = usize::from(pattern.name.contains('.'));
        let cut = |name: &'static str, short: bool| if short { &name[..3] } else { name };
        let mut number = |width: usize| reader.number(pattern, width).map(|(value, _)| value);
        let (slot, value) = match pattern.field {
            Hour12 | Hour24 => (&mut self.hour, number(2)?),
            Minute => (&mut self.minute, number(2)?),
            Second => (&mut self.second, number(2)?),
            SecondOfDay => (&mut self.second_of_day, number(pattern.name.len())?),
            Century => (&mut self.century, number(2)?),
            Quarter => (&mut 0, number(1)?),
            Month => (&mut self.month, number(2)?),
            Week | IsoWeek => (&mut self.week, number(2)?),
            WeekOfMonth => (&mut self.week_of_month, number(1)?),
            Day => (&mut self.day, number(2)?),
            DayOfYear | IsoDayOfYear => (&mut self.day_of_year, number(3)?),
            Weekday => (&mut self.weekday, number(1)?),
            IsoWeekday => (&mut self.weekday, number(1).map(|day| if day >= 7 { 1 } else { day + 1 })?),
            Julian => (&mut self.julian, number(1)?),
            ZoneMinute => {
                self.zone_sign |= 1;
                (&mut self.zone_minute, number(2)?)
            }
            ZoneHour => {
                self.zone_sign = reader.zone_sign();
                (&mut self.zone_hour, reader.number(pattern, 2)?.0)
            }
            Fraction { digits, rounds } => {
                let (value, length) = reader.number(pattern, digits.into())?;
                self.precision = if rounds { Some(digits) } else { self.precision };
                let (slot, places) =
                    if digits == 3 && !rounds { (&mut self.milli, 3_u32) } else { (&mut self.micro, 6) };
                (slot, value * 10_i64.pow(places.saturating_sub(length as u32)))
            }
            Year(digits) | IsoYear(digits) => {
                let (year, length) = reader.number(pattern, digits.into())?;
                self.short_year = digits <= 2;
                (&mut self.year, if digits < 4 && length < 4 { complete_year(year) } else { year })
            }
            YearWithComma => {
                reader.delimited = true;
                let thousands = reader.number(pattern, 1)?.0;
                reader.name(pattern, [","])?;
                reader.delimited = reader.rest.bytes().take_while(u8::is_ascii_digit).count() <= 3;
                (&mut self.year, thousands * 1000 + reader.number(pattern, 3)?.0)
            }
            Meridiem => (&mut self.afternoon, reader.name(pattern, [["am", "pm"], ["a.m.", "p.m."]][dotted])?),
            Era => (&mut self.before_christ, reader.name(pattern, [["ad", "bc"], ["a.d.", "b.c."]][dotted])?),
            MonthName { short } => {
                (&mut self.month, 1 + reader.name(pattern, MONTH_NAMES.map(|name| cut(name, short)))?)
            }
            DayName { short } => (&mut self.weekday, 1 + reader.name(pattern, DAY_NAMES.map(|name| cut(name, short)))?),
            RomanMonth => (&mut self.month, 1 + reader.name(pattern, (1..=12).map(roman))?),
            ZoneName | ZoneOffset => {
                bail!(FeatureNotSupported, "formatting field \"{}\" is only supported in to_char", pattern.name)
            }
            Exact => return Ok(()),
        };
        if *slot != 0 && *slot != value {
            bail!(InvalidDatetimeFormat, "conflicting values for \"{}\" field in formatting string", pattern.name);
        }
        *slot = value;
        if pattern.ordinal.is_some() && pattern.field != ZoneMinute && is_digits(&Piece::Pattern(*pattern)) {
            reader.skip_character();
            reader.skip_character();
        }
        Ok(())
    }

    /// Days since 1970 and microseconds since midnight.
    fn resolve(&self, input: &str) -> Result<(i64, i64)> {
        let (clock, date) = (self.clock()?, self.date()?);
        let valid_clock = clock.is_valid() && clock.hour < 24 && clock.second < 60 && clock.micro < SECOND;
        if !valid_clock || !date.is_valid() || i32::try_from(date.year).is_err() {
            bail!(DatetimeFieldOverflow, "date/time field value out of range: \"{input}\"");
        } else if !(0..=15).contains(&self.zone_hour) || !(0..60).contains(&self.zone_minute) {
            bail!(InvalidTimeZoneDisplacementValue, "time zone displacement out of range: \"{input}\"");
        }
        Ok((date.days(), clock.micros()))
    }

    fn clock(&self) -> Result<Clock> {
        let base = Clock::from_micros(self.second_of_day * SECOND);
        let mut hour = or(self.hour, base.hour);
        if self.twelve_hour {
            if !(1..=12).contains(&hour) {
                let error = error!(InvalidDatetimeFormat, "hour \"{hour}\" is invalid for the 12-hour clock");
                return Err(error.with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.afternoon;
        }
        let (minute, second) = (or(self.minute, base.minute), or(self.second, base.second));
        Ok(Clock { hour, minute, second, micro: self.milli * 1000 + self.micro })
    }

    /// The year, where 0 is 1 BC.
    fn year(&self) -> i64 {
        let sign = 1 - 2 * self.before_christ;
        let (century, year) = (self.century * sign, self.year * sign);
        let counted = if century == 0 || (year != 0 && !self.short_year) {
            year
        } else if year == 0 {
            if century > 0 { century * 100 - 99 } else { century * 100 }
        } else {
            century.signum() * ((century.abs() - 1) * 100 + or(self.year % 100, 100))
        };
        (counted + i64::from(counted < 0)).clamp(-(1 << 32), 1 << 32)
    }

    fn date(&self) -> Result<Civil> {
        let iso = self.iso == Some(true);
        let mut date = Civil { year: self.year(), month: 1, day: 1 };
        if self.julian != 0 {
            date = Civil::from_days(self.julian - UNIX_JULIAN_DAY);
        }
        if iso && self.week != 0 {
            let from_monday = if self.weekday == 1 { 6 } else { (self.weekday - 2).max(0) };
            date = Civil::from_days(calendar::iso_year_start(date.year) + (self.week - 1) * 7 + from_monday);
        }
        let week_start = |week: i64| if week == 0 { 0 } else { week * 7 - 6 };
        date.day = or(week_start(self.week_of_month), or(self.day, date.day));
        date.month = or(self.month, date.month);
        let day_of_year = if iso { self.day_of_year } else { or(week_start(self.week), self.day_of_year) };
        if day_of_year == 0 || (date.month > 1 && date.day > 1) {
            return Ok(date);
        } else if date.year == 0 && self.before_christ == 0 {
            bail!(InvalidDatetimeFormat, "cannot calculate day of year without year information");
        } else if iso {
            return Ok(Civil::from_days(calendar::iso_year_start(date.year) + day_of_year - 1));
        }
        let counted = Civil::from_days(calendar::year_start(date.year) + day_of_year - 1);
        // A day outside the year makes a month that is out of range.
        let month = if counted.year == date.year { counted.month } else { 0 };
        let keep = |given: i64, counted: i64| if given > 1 { given } else { counted };
        Ok(Civil { year: date.year, month: keep(date.month, month), day: keep(date.day, counted.day) })
    }
}

fn or(given: i64, otherwise: i64) -> i64 {
    if given == 0 { otherwise } else { given }
}
