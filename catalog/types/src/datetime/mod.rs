//! Dates, times, timestamps and intervals: their calendar, time zones, and text and binary forms.

mod abbreviations;
pub mod calendar;
mod input;
mod interval;
mod lexer;
mod output;
mod unit;
mod zone;

pub use input::parse_offset;
pub use interval::{Interval, IntervalField, IntervalQualifier};
pub use output::{push_offset, push_padded, write_xsd};
pub use unit::Unit;
pub use zone::Zone;

use crate::binary::fixed;
use crate::text::Style;
use crate::{Error, Result, Type, Value, bail, error};

/// Lengths of time, in microseconds.
pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// 4714-11-24 BC and 5874897-12-31.
const FIRST_DATE: i64 = -calendar::UNIX_JULIAN_DAY;
const LAST_DATE: i64 = 2_145_042_905;
/// The start of year 294247, which leaves room to apply any zone's offset without overflow.
const TIMESTAMP_END: i64 = 106_751_982 * DAY;
/// The binary forms count from 2000-01-01.
const BINARY_EPOCH_DAYS: i64 = 10_957;

#[inline]
pub fn is_finite_date(date: i32) -> bool {
    date != i32::MIN && date != i32::MAX
}

#[inline]
pub fn is_finite(timestamp: i64) -> bool {
    timestamp != i64::MIN && timestamp != i64::MAX
}

#[inline]
pub fn checked_date(days: i64) -> Result<i32> {
    if (FIRST_DATE..=LAST_DATE).contains(&days) { Ok(days as i32) } else { Err(out_of_range("date")) }
}

/// The finite timestamp `micros` after the start of a day.
#[inline]
pub fn checked_timestamp(days: i64, micros: i64) -> Result<i64> {
    match days.checked_mul(DAY).and_then(|start| start.checked_add(micros)) {
        Some(timestamp) if (FIRST_DATE * DAY..TIMESTAMP_END).contains(&timestamp) => Ok(timestamp),
        _ => Err(out_of_range("timestamp")),
    }
}

#[cold]
pub fn out_of_range(what: &str) -> Error {
    error!(DatetimeFieldOverflow, "{what} out of range")
}

/// Rounds to `digits` decimal places of a second, halves away from zero.
pub fn round_micros(micros: i64, digits: u32) -> Option<i64> {
    let step = 10_i64.pow(6 - digits.min(6));
    Some(micros.checked_add(micros.signum() * (step / 2))? / step * step)
}

/// Like [`round_micros`]. PostgreSQL's halves go away from its own epoch.
pub fn round_timestamp(timestamp: i64, digits: u32) -> Result<i64> {
    if !is_finite(timestamp) {
        return Ok(timestamp);
    }
    let rounded = timestamp.checked_sub(BINARY_EPOCH_DAYS * DAY).and_then(|since| round_micros(since, digits));
    checked_timestamp(BINARY_EPOCH_DAYS, rounded.ok_or_else(|| out_of_range("timestamp"))?)
}

/// Reads the text of a date, time, timestamp or interval.
pub fn parse(text: &str, ty: &Type, style: &Style) -> Result<Value> {
    Ok(match ty {
        Type::Interval => Value::Wide(Interval::parse(text, IntervalQualifier::ALL, style)?.pack()),
        _ => Value::Int(input::parse(text, ty, style)?),
    })
}

/// Appends the text of a date, time, timestamp or interval, given the integer that stores it.
pub fn write(stored: i128, ty: &Type, style: &Style, out: &mut Vec<u8>) {
    match ty {
        Type::Date => output::write_date(stored as i32, style.date_style, out),
        Type::Time => output::write_time(stored as i64, out),
        Type::Timestamp => output::write_timestamp(stored as i64, None, style.date_style, out),
        Type::Timestamptz => output::write_timestamp(stored as i64, Some(&style.time_zone), style.date_style, out),
        _ => Interval::unpack(stored).write(style.interval_style, out),
    }
}

pub fn parse_binary(bytes: &[u8], ty: &Type) -> Result<Value> {
    Ok(match ty {
        Type::Date => Value::Int(i64::from(match i32::from_be_bytes(fixed(bytes)?) {
            days if is_finite_date(days) => checked_date(i64::from(days) + BINARY_EPOCH_DAYS)?,
            infinite => infinite,
        })),
        Type::Time => match i64::from_be_bytes(fixed(bytes)?) {
            micros @ 0..=DAY => Value::Int(micros),
            _ => bail!(DatetimeFieldOverflow, "time out of range"),
        },
        Type::Timestamp | Type::Timestamptz => Value::Int(match i64::from_be_bytes(fixed(bytes)?) {
            micros if is_finite(micros) => checked_timestamp(BINARY_EPOCH_DAYS, micros)?,
            infinite => infinite,
        }),
        _ => Value::Wide(i128::from_be_bytes(fixed(bytes)?)),
    })
}

pub fn write_binary(stored: i128, ty: &Type, out: &mut Vec<u8>) {
    match ty {
        Type::Date if is_finite_date(stored as i32) => {
            out.extend((stored as i32).saturating_sub(BINARY_EPOCH_DAYS as i32).to_be_bytes());
        }
        Type::Date => out.extend((stored as i32).to_be_bytes()),
        Type::Timestamp | Type::Timestamptz if is_finite(stored as i64) => {
            out.extend((stored as i64).saturating_sub(BINARY_EPOCH_DAYS * DAY).to_be_bytes());
        }
        Type::Interval => out.extend(stored.to_be_bytes()),
        _ => out.extend((stored as i64).to_be_bytes()),
    }
}

/// Why a text is not a value; the caller knows the text and the type that the message needs.
enum Fault {
    Syntax,
    FieldRange,
    MonthOrDayRange,
    OffsetRange,
    Other(Error),
}

type Decoded<T> = Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Fault::Other(error)
    }
}

impl Fault {
    fn report(self, text: &str, ty: &Type) -> Error {
        let field_range = || error!(DatetimeFieldOverflow, "date/time field value out of range: \"{text}\"");
        let name = match ty {
            Type::Time => "time".to_owned(),
            Type::Timestamp => "timestamp".to_owned(),
            _ => ty.to_string(),
        };
        match self {
            Fault::Syntax => error!(InvalidDatetimeFormat, "invalid input syntax for type {name}: \"{text}\""),
            Fault::FieldRange if *ty == Type::Interval => {
                error!(IntervalFieldOverflow, "interval field value out of range: \"{text}\"")
            }
            Fault::FieldRange => field_range(),
            Fault::MonthOrDayRange => field_range().with_hint("Perhaps you need a different \"datestyle\" setting."),
            Fault::OffsetRange => {
                error!(InvalidTimeZoneDisplacementValue, "time zone displacement out of range: \"{text}\"")
            }
            Fault::Other(error) => error,
        }
    }
}
