//! Building dates, times and intervals from numbers.

use arrow::array::ArrayRef;
use oribi_types::datetime::calendar::{Civil, Clock};
use oribi_types::datetime::{self, HOUR, Interval, MINUTE, SECOND, Zone, checked_date, checked_timestamp};
use oribi_types::{Result, bail, error};

use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    const FIELDS: &str = "year int4, month int4, mday int4, hour int4, min int4, sec float8";
    r.scalar("make_date(year int4, month int4, day int4) -> date", |c| c.map3(make_date));
    r.scalar("make_time(hour int4, min int4, sec float8) -> time", |c| c.map3(make_time));
    r.scalar(format!("make_timestamp({FIELDS}) -> timestamp"), |c| make_timestamp(c, &|_, local| Ok(local)));
    r.scalar(format!("make_timestamptz({FIELDS}) -> timestamptz"), |c| {
        make_timestamp(c, &|_, local| super::convert::to_instant(c, local))
    })
    .stable();
    r.scalar(format!("make_timestamptz({FIELDS}, timezone text) -> timestamptz"), |c| {
        let zones = c.reader::<&str>(6);
        make_timestamp(c, &|row, local| in_zone(local, zones.get(row)))
    })
    .stable();
    r.scalar(
        "make_interval(years int4 = 0, months int4 = 0, weeks int4 = 0, days int4 = 0, hours int4 = 0, mins int4 = 0, \
         secs float8 = 0) -> interval",
        make_interval,
    );
    r.scalar("to_timestamp(float8) -> timestamptz", |c| c.map1(from_epoch));
}

fn make_date(year: i64, month: i64, day: i64) -> Result<i32> {
    // There is no year 0: -1 is 1 BC.
    let date = Civil { year: year + i64::from(year < 0), month, day };
    if year == 0 || !date.is_valid() {
        bail!(DatetimeFieldOverflow, "date field value out of range: {year}-{month:02}-{day:02}");
    }
    checked_date(date.days())
}

fn make_time(hour: i64, minute: i64, seconds: f64) -> Result<i64> {
    let micros = (seconds * SECOND as f64).round_ties_even();
    let clock = Clock { hour, minute, second: micros as i64 / SECOND, micro: micros as i64 % SECOND };
    if !(0.0..=MINUTE as f64).contains(&micros) || !clock.is_valid() {
        bail!(DatetimeFieldOverflow, "time field value out of range: {hour}:{minute:02}:{seconds:02}");
    }
    Ok(clock.micros())
}

fn make_timestamp(call: &Call, place: &dyn Fn(usize, i64) -> Result<i64>) -> Result<ArrayRef> {
    let (fields, seconds) = ([0, 1, 2, 3, 4].map(|index| call.reader::<i64>(index)), call.reader::<f64>(5));
    call.map_rows(|row| {
        let [year, month, day, hour, minute] = fields.each_ref().map(|field| field.get(row));
        let date = make_date(year, month, day)?;
        place(row, checked_timestamp(date.into(), make_time(hour, minute, seconds.get(row))?)?)
    })
}

/// Here, unlike in `AT TIME ZONE`, a bare offset has ISO 8601's sign.
fn in_zone(local: i64, zone: &str) -> Result<i64> {
    if zone.starts_with(|first: char| first.is_ascii_digit()) {
        let error = error!(InvalidParameterValue, "invalid input syntax for type numeric time zone: \"{zone}\"");
        return Err(error.with_hint("Numeric time zones must have \"-\" or \"+\" as first character."));
    }
    match datetime::parse_offset(zone)? {
        Some(seconds) => checked_timestamp(0, local - seconds * SECOND),
        None => Zone::from_argument(zone)?.to_instant(local),
    }
}

fn make_interval(call: &Call) -> Result<ArrayRef> {
    let (fields, seconds) = ([0, 1, 2, 3, 4, 5].map(|index| call.reader::<i64>(index)), call.reader::<f64>(6));
    call.map_rows(|row| {
        let [years, months, weeks, days, hours, minutes] = fields.each_ref().map(|field| field.get(row));
        let micros = (seconds.get(row) * SECOND as f64).round_ties_even();
        if !micros.is_finite() {
            return Err(datetime::out_of_range("interval"));
        }
        let whole = i128::from(hours) * i128::from(HOUR) + i128::from(minutes * MINUTE);
        Interval::checked(years * 12 + months, weeks * 7 + days, whole.saturating_add(micros as i128))
    })
}

#[inline]
fn from_epoch(seconds: f64) -> Result<i64> {
    // PostgreSQL rounds after moving to its own epoch, which decides the last microsecond.
    const YEAR_2000: i64 = 946_684_800;
    let exact = (seconds - YEAR_2000 as f64) * SECOND as f64;
    // Rounding is a library call, and whole seconds are the common case.
    let micros = if exact as i64 as f64 == exact { exact as i64 } else { exact.round_ties_even() as i64 };
    match seconds {
        _ if seconds.is_finite() => checked_timestamp(0, micros.saturating_add(YEAR_2000 * SECOND)),
        _ if seconds.is_nan() => bail!(DatetimeFieldOverflow, "timestamp cannot be NaN"),
        _ => Ok(micros),
    }
}
