//! `to_char` for timestamps and intervals.

use arrow::array::ArrayRef;
use oribi_types::datetime::calendar::{self, Civil, Clock, DAY_NAMES, MONTH_NAMES, UNIX_JULIAN_DAY};
use oribi_types::datetime::{Interval, Zone, is_finite, push_padded};
use oribi_types::{Result, Type, error};

use super::{Case, Field, Pattern, Piece, compile};
use crate::formatting::{ordinal_suffix, roman};
use crate::kernel::Call;

pub fn to_char(call: &Call) -> Result<ArrayRef> {
    let zone = (call.types[0] == Type::Timestamptz).then_some(&call.style().time_zone);
    let is_interval = call.types[0] == Type::Interval;
    call.map2(|stored: i128, text: &str| {
        if text.is_empty() || !(is_interval || is_finite(stored as i64)) {
            return Ok(None);
        }
        let moment =
            if is_interval { Moment::of_interval(Interval::unpack(stored)) } else { Moment::at(stored as i64, zone) };
        let mut out = Vec::with_capacity(text.len() + 16);
        for piece in call.compiled(1, text, compile)?.iter() {
            match piece {
                Piece::Pattern(pattern) => moment.write(pattern, &mut out)?,
                Piece::Separator(c) | Piece::Text(c) => out.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        String::from_utf8(out).map(Some).map_err(oribi_types::Error::internal)
    })
}

/// The fields of a timestamp, or of an interval.
struct Moment<'a> {
    date: Civil,
    clock: Clock,
    /// Days since 1970. An interval has no place in the calendar.
    days: Option<i64>,
    /// The zone and the instant, for a timestamp with one.
    zone: Option<(&'a Zone, i64)>,
}

impl<'a> Moment<'a> {
    fn at(timestamp: i64, zone: Option<&'a Zone>) -> Self {
        let (days, micros) = calendar::split(zone.map_or(timestamp, |zone| zone.to_local(timestamp)));
        let (date, clock) = (Civil::from_days(days), Clock::from_micros(micros));
        Moment { date, clock, days: Some(days), zone: zone.map(|zone| (zone, timestamp)) }
    }

    fn of_interval(interval: Interval) -> Self {
        let (months, day, _) = interval.parts();
        let date = Civil { year: months / 12, month: months % 12, day };
        Moment { date, clock: Clock::from_micros(interval.micros), days: None, zone: None }
    }

    fn days(&self) -> Result<i64> {
        self.days.ok_or_else(|| {
            error!(InvalidDatetimeFormat, "invalid format specification for an interval value")
                .with_hint("Intervals are not tied to specific calendar dates.")
        })
    }

    fn day_of_year(&self) -> i64 {
        let Civil { year, month, day } = self.date;
        self.days.map_or((year * 12 + month) * Interval::DAYS_PER_MONTH + day, calendar::day_of_year)
    }

    /// Years BC count backwards from 1.
    fn in_era(&self, year: i64) -> i64 {
        if self.days.is_some() && year <= 0 { 1 - year } else { year }
    }

    fn offset(&self) -> Result<i64> {
        self.days().map(|_| self.zone.map_or(0, |(zone, instant)| zone.offset_at(instant).into()))
    }

    fn write(&self, pattern: &Pattern, out: &mut Vec<u8>) -> Result<()> {
        let (Civil { year, month, day }, Clock { hour, minute, second, micro }) = (self.date, self.clock);
        let width = |digits: usize| if pattern.compact { 0 } else { digits };
        // A minus sign takes a place of its own in some fields, and one of the digits' in the others.
        let signed = |value: i64, digits: usize| (value, digits.saturating_sub((value < 0).into()));
        let last_digits = |year: i64, digits: u8| match self.in_era(year) {
            year if digits == 4 => (year, width(4)),
            year => (year % 10_i64.pow(digits.into()), width(digits.into())),
        };
        let start = out.len();
        let (value, digits) = match pattern.field {
            Field::Hour12 => {
                (if hour % 12 == 0 { 12 } else { hour % 12 }, width(2 + usize::from(hour < 0 && hour % 12 == 0)))
            }
            Field::Hour24 => (hour, width(2)),
            Field::Minute => (minute, width(2)),
            Field::Second => (second, width(2)),
            Field::Fraction { digits, .. } => signed(micro / 10_i64.pow(6 - u32::from(digits)), digits.into()),
            Field::SecondOfDay => (hour * 3600 + minute * 60 + second, 0),
            Field::Century if self.days.is_none() => (year / 100, width(2)),
            Field::Century => (if year > 0 { (year - 1) / 100 + 1 } else { year / 100 - 1 }, width(2)),
            Field::Year(digits) => last_digits(year, digits),
            Field::IsoYear(digits) => last_digits(calendar::iso_week(self.days()?).0, digits),
            Field::YearWithComma => {
                out.extend(format!("{},", self.in_era(year) / 1000).as_bytes());
                signed(self.in_era(year) % 1000, 3)
            }
            Field::Quarter if month == 0 => return Ok(()),
            Field::Quarter => ((month - 1) / 3 + 1, 0),
            Field::Month => (month, width(2)),
            Field::Week => signed((self.day_of_year() - 1) / 7 + 1, width(2)),
            Field::IsoWeek => (calendar::iso_week(self.days()?).1, width(2)),
            Field::WeekOfMonth => ((day - 1) / 7 + 1, 0),
            Field::Day => signed(day, width(2)),
            Field::DayOfYear => signed(self.day_of_year(), width(3)),
            Field::IsoDayOfYear => {
                (calendar::iso_week(self.days()?).1 * 7 - 7 + calendar::iso_weekday(self.days()?), width(3))
            }
            Field::Weekday => (calendar::weekday(self.days()?) + 1, 0),
            Field::IsoWeekday => (calendar::iso_weekday(self.days()?), 0),
            Field::Julian => (self.days()? + UNIX_JULIAN_DAY, 0),
            _ => return self.write_text(pattern, out),
        };
        out.extend((value < 0).then_some(b'-'));
        push_padded(value.unsigned_abs(), digits, out);
        if let Some(uppercase) = pattern.ordinal {
            out.extend(ordinal_suffix(&out[start..], uppercase).as_bytes());
        }
        Ok(())
    }

    fn write_text(&self, pattern: &Pattern, out: &mut Vec<u8>) -> Result<()> {
        let Civil { year, month, .. } = self.date;
        let dotted = |letters: &str| match pattern.name.contains('.') {
            true => letters.chars().flat_map(|letter| [letter, '.']).collect(),
            false => letters.to_owned(),
        };
        let name = |name: &str, short: bool| match short {
            true => name[..3].to_owned(),
            false if pattern.compact || pattern.translated => name.to_owned(),
            false => format!("{name:9}"),
        };
        let sign = |offset: i64| if offset < 0 { '-' } else { '+' };
        let mut text = match pattern.field {
            Field::Meridiem => dotted(if self.clock.hour % 24 >= 12 { "PM" } else { "AM" }),
            Field::Era => self.days().map(|_| dotted(if year > 0 { "AD" } else { "BC" }))?,
            Field::MonthName { short } => self.days().map(|_| name(MONTH_NAMES[month as usize - 1], short))?,
            Field::DayName { short } => name(DAY_NAMES[calendar::weekday(self.days()?) as usize], short),
            Field::RomanMonth if year != 0 || month != 0 => {
                // A negative interval counts back from December.
                let month = if self.days.is_none() && (year < 0 || month < 0) { month + 1 } else { month };
                format!("{:1$}", roman((month - 1).rem_euclid(12) as usize + 1), if pattern.compact { 0 } else { 4 })
            }
            Field::ZoneName => {
                self.days().map(|_| self.zone.map(|(zone, at)| zone.abbreviation_at(at)).unwrap_or_default())?
            }
            Field::ZoneMinute => format!("{:02}", self.offset()?.abs() / 60 % 60),
            Field::ZoneHour | Field::ZoneOffset => {
                let (offset, whole) = (self.offset()?, pattern.field == Field::ZoneOffset);
                let hours = format!(
                    "{}{:02$}",
                    sign(offset),
                    offset.abs() / 3600,
                    if whole && pattern.compact { 1 } else { 2 }
                );
                if whole && offset % 3600 != 0 { format!("{hours}:{:02}", offset.abs() / 60 % 60) } else { hours }
            }
            _ => String::new(),
        };
        match pattern.case {
            Case::Upper => text.make_ascii_uppercase(),
            Case::Lower => text.make_ascii_lowercase(),
            Case::Capitalised => {}
        }
        out.extend(text.as_bytes());
        Ok(())
    }
}
