//! Prints dates, times and timestamps in each `DateStyle`.

use super::calendar::{self, Civil, Clock, DAY_NAMES, MONTH_NAMES};
use super::{SECOND, Zone, is_finite, is_finite_date};
use crate::Type;
use crate::style::{DateFormat, DateOrder, DateStyle};

/// Appends `value`, with zeros in front to make `width` digits.
#[inline]
pub fn push_padded(value: u64, width: usize, out: &mut Vec<u8>) {
    if width == 2 && value < 100 {
        return out.extend([b'0' + value as u8 / 10, b'0' + value as u8 % 10]);
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend(digits.as_bytes());
}

/// Appends `+hh[:mm[:ss]]`.
pub fn push_offset(seconds: i32, always_minutes: bool, out: &mut Vec<u8>) {
    out.push(if seconds < 0 { b'-' } else { b'+' });
    let seconds = u64::from(seconds.unsigned_abs());
    push_padded(seconds / 3600, 2, out);
    for (shown, part) in [(always_minutes || seconds % 3600 != 0, seconds / 60 % 60), (seconds % 60 != 0, seconds % 60)]
    {
        if shown {
            out.push(b':');
            push_padded(part, 2, out);
        }
    }
}

/// Appends the size of `micros` in seconds, with no zeros at the end of the fraction.
pub(super) fn push_seconds(micros: i64, width: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = ((micros / SECOND).unsigned_abs(), (micros % SECOND).unsigned_abs());
    push_padded(whole, width, out);
    if fraction != 0 {
        out.push(b'.');
        push_padded(fraction, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// Appends the size of `micros` as `h:mm:ss`.
pub(super) fn push_clock(micros: i64, hour_width: usize, out: &mut Vec<u8>) {
    let clock = Clock::from_micros(micros);
    push_padded(clock.hour.unsigned_abs(), hour_width, out);
    out.push(b':');
    push_padded(clock.minute.unsigned_abs(), 2, out);
    out.push(b':');
    push_seconds(clock.second * SECOND + clock.micro, 2, out);
}

pub(super) fn write_time(micros: i64, out: &mut Vec<u8>) {
    push_clock(micros, 2, out);
}

fn push_infinity(negative: bool, out: &mut Vec<u8>) {
    out.extend(if negative { "-infinity" } else { "infinity" }.as_bytes());
}

fn year_in_era(date: Civil) -> u64 {
    (if date.year > 0 { date.year } else { 1 - date.year }) as u64
}

fn push_era(date: Civil, out: &mut Vec<u8>) {
    if date.year <= 0 {
        out.extend(b" BC");
    }
}

fn push_date(date: Civil, style: DateStyle, out: &mut Vec<u8>) {
    let (year, month, day) = ((year_in_era(date), 4), (date.month as u64, 2), (date.day as u64, 2));
    let ordered = if style.order == DateOrder::Dmy { [day, month, year] } else { [month, day, year] };
    let (parts, joint) = match style.format {
        DateFormat::Iso => ([year, month, day], b'-'),
        DateFormat::Sql => (ordered, b'/'),
        DateFormat::German => ([day, month, year], b'.'),
        DateFormat::Postgres => (ordered, b'-'),
    };
    for (value, width) in parts {
        push_padded(value, width, out);
        out.push(joint);
    }
    out.pop();
}

pub(super) fn write_date(days: i32, style: DateStyle, out: &mut Vec<u8>) {
    if !is_finite_date(days) {
        return push_infinity(days < 0, out);
    }
    let date = Civil::from_days(days.into());
    push_date(date, style, out);
    push_era(date, out);
}

pub(super) fn write_timestamp(timestamp: i64, zone: Option<&Zone>, style: DateStyle, out: &mut Vec<u8>) {
    if !is_finite(timestamp) {
        return push_infinity(timestamp < 0, out);
    }
    let (days, micros) = calendar::split(zone.map_or(timestamp, |zone| zone.to_local(timestamp)));
    let date = Civil::from_days(days);
    if style.format == DateFormat::Postgres {
        let weekday = &DAY_NAMES[calendar::weekday(days) as usize][..3];
        let (month, day) = (&MONTH_NAMES[date.month as usize - 1][..3], date.day);
        out.extend(match style.order {
            DateOrder::Dmy => format!("{weekday} {day:02} {month} ").into_bytes(),
            _ => format!("{weekday} {month} {day:02} ").into_bytes(),
        });
        write_time(micros, out);
        out.push(b' ');
        push_padded(year_in_era(date), 4, out);
    } else {
        push_date(date, style, out);
        out.push(b' ');
        write_time(micros, out);
    }
    match zone {
        Some(zone) if style.format == DateFormat::Iso => push_offset(zone.offset_at(timestamp), false, out),
        Some(zone) => {
            out.push(b' ');
            out.extend(zone.abbreviation_at(timestamp).as_bytes());
        }
        None => {}
    }
    push_era(date, out);
}

/// Appends a date or timestamp as JSON has it, whatever the `DateStyle`: ISO 8601 with its `T`.
pub fn write_xsd(stored: i64, ty: &Type, zone: &Zone, out: &mut Vec<u8>) {
    if *ty == Type::Date {
        return write_date(stored as i32, DateStyle::default(), out);
    }
    if !is_finite(stored) {
        return push_infinity(stored < 0, out);
    }
    let zoned = *ty == Type::Timestamptz;
    let (days, micros) = calendar::split(if zoned { zone.to_local(stored) } else { stored });
    let date = Civil::from_days(days);
    push_date(date, DateStyle::default(), out);
    out.push(b'T');
    write_time(micros, out);
    if zoned {
        push_offset(zone.offset_at(stored), true, out);
    }
    push_era(date, out);
}
