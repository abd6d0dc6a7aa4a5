//! `date_trunc` and `date_bin`, which put timestamps in buckets.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use oribi_types::datetime::calendar::{self, Civil};
use oribi_types::datetime::{self, DAY, HOUR, Interval, MINUTE, SECOND, Unit, Zone, checked_timestamp, is_finite};
use oribi_types::{Result, bail};

use super::{integers, named_zone, unit, unsupported_unit, with_constants};
use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("date_trunc(text, timestamp) -> timestamp", |c| with_constants(c, &[0], |c| truncate(c, &Zone::utc())));
    r.scalar("date_trunc(text, timestamptz) -> timestamptz", |c| {
        with_constants(c, &[0], |c| truncate(c, &c.style().time_zone))
    })
    .stable();
    r.scalar("date_trunc(text, timestamptz, text) -> timestamptz", |c| {
        with_constants(c, &[0, 2], |c| truncate(c, &named_zone(c, 2)?.unabbreviated()))
    })
    .stable();
    r.scalar("date_trunc(text, interval) -> interval", |c| with_constants(c, &[0], truncate_intervals));
    for ty in ["timestamp", "timestamptz"] {
        r.scalar(format!("date_bin(interval, {ty}, {ty}) -> {ty}"), |c| {
            with_constants(c, &[0], |c| unless_infinite(c, || bin(c)))
        });
    }
}

/// An infinite timestamp is its own bucket, whatever the unit or stride, even an invalid one.
fn unless_infinite(call: &Call, bucket: impl FnOnce() -> Result<ArrayRef>) -> Result<ArrayRef> {
    bucket().or_else(|error| {
        let timestamps = call.reader::<i64>(1);
        call.map_rows(|row| if is_finite(timestamps.get(row)) { Err(error.clone()) } else { Ok(timestamps.get(row)) })
    })
}

fn truncate(call: &Call, zone: &Zone) -> Result<ArrayRef> {
    unless_infinite(call, || truncate_finite(call, zone))
}

fn truncate_finite(call: &Call, zone: &Zone) -> Result<ArrayRef> {
    let mut values = integers(call, 1)?;
    let first_month = |days, months: i64| {
        let Civil { year, month, .. } = Civil::from_days(days);
        Civil { year, month: (month - 1) / months * months + 1, day: 1 }.days()
    };
    // Decades begin in years that end in 0, but centuries in years that end in 1.
    let first_year = |days, years: i64, origin: i64| {
        calendar::year_start((Civil::from_days(days).year - origin).div_euclid(years) * years + origin)
    };
    match unit(call)? {
        Unit::Microsecond => {}
        Unit::Millisecond => floor_time::<1000>(&mut values, zone),
        Unit::Second => floor_time::<SECOND>(&mut values, zone),
        Unit::Minute => floor_time::<MINUTE>(&mut values, zone),
        Unit::Hour => floor_time::<HOUR>(&mut values, zone),
        Unit::Day => floor_date(&mut values, zone, |days| days)?,
        Unit::Week => floor_date(&mut values, zone, |days| days + 1 - calendar::iso_weekday(days))?,
        Unit::Month => floor_date(&mut values, zone, |days| days + 1 - Civil::from_days(days).day)?,
        Unit::Quarter => floor_date(&mut values, zone, |days| first_month(days, 3))?,
        Unit::Year => floor_date(&mut values, zone, |days| first_year(days, 1, 0))?,
        Unit::Decade => floor_date(&mut values, zone, |days| first_year(days, 10, 0))?,
        Unit::Century => floor_date(&mut values, zone, |days| first_year(days, 100, 1))?,
        Unit::Millennium => floor_date(&mut values, zone, |days| first_year(days, 1000, 1))?,
        _ => return Err(other_unit(call)?),
    }
    Ok(Arc::new(Int64Array::new(values.into(), call.nulls.clone())))
}

/// The error for a field that `extract` knows but that is no length of time.
fn other_unit(call: &Call) -> Result<oribi_types::Error> {
    if unit(call)? <= Unit::TimezoneMinute {
        return Ok(unsupported_unit(call));
    }
    let name = call.reader::<&str>(0).get(0);
    bail!(InvalidParameterValue, "unit \"{name}\" not recognized for type {}", call.types[1])
}

/// Keeps each instant's offset, so the two hours that share a name when clocks go back stay apart.
fn floor_time<const STEP: i64>(instants: &mut [i64], zone: &Zone) {
    let whole_steps = zone.fixed_offset().is_some_and(|offset| i64::from(offset) * SECOND % STEP == 0);
    for instant in instants.iter_mut().filter(|instant| is_finite(**instant)) {
        let local = if whole_steps { *instant } else { zone.to_local(*instant) };
        *instant = instant.saturating_sub(local.rem_euclid(STEP));
    }
}

#[inline]
fn floor_date(instants: &mut [i64], zone: &Zone, first_day: impl Fn(i64) -> i64) -> Result<()> {
    let utc = zone.fixed_offset() == Some(0);
    for instant in instants.iter_mut().filter(|instant| is_finite(**instant)) {
        let local = if utc { *instant } else { zone.to_local(*instant) };
        let start = checked_timestamp(first_day(local.div_euclid(DAY)), 0)?;
        *instant = if utc { start } else { zone.to_instant(start)? };
    }
    Ok(())
}

fn truncate_intervals(call: &Call) -> Result<ArrayRef> {
    let unit = unit(call)?;
    let step = match unit {
        Unit::Microsecond | Unit::Day | Unit::Month => 1,
        Unit::Millisecond | Unit::Second | Unit::Minute | Unit::Hour => [1000, SECOND, MINUTE, HOUR][unit as usize - 1],
        Unit::Quarter => 3,
        Unit::Year => 12,
        Unit::Decade => 120,
        Unit::Century => 1200,
        Unit::Millennium => 12_000,
        _ => return Err(other_unit(call)?),
    };
    let intervals = call.reader::<Interval>(1);
    call.map_rows(|row| match intervals.get(row) {
        interval if unit < Unit::Day => Interval { micros: interval.micros / step * step, ..interval },
        interval if unit == Unit::Day => Interval { micros: 0, ..interval },
        interval => Interval { months: interval.months / step as i32 * step as i32, days: 0, micros: 0 },
    })
}

fn bin(call: &Call) -> Result<ArrayRef> {
    let stride = call.reader::<Interval>(0).get(0);
    if stride.months != 0 {
        bail!(FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years");
    }
    let stride = i64::try_from(stride.span()).map_err(|_| datetime::out_of_range("interval"))?;
    if stride <= 0 {
        bail!(DatetimeFieldOverflow, "stride must be greater than zero");
    }
    let (timestamps, origins) = (call.reader::<i64>(1), call.reader::<i64>(2));
    call.map_rows(|row| match (timestamps.get(row), origins.get(row)) {
        (timestamp, _) if !is_finite(timestamp) => Ok(timestamp),
        (_, origin) if !is_finite(origin) => Err(datetime::out_of_range("origin")),
        (timestamp, origin) => {
            let since = timestamp.checked_sub(origin).ok_or_else(|| datetime::out_of_range("interval"))?;
            checked_timestamp(0, timestamp.saturating_sub(since.rem_euclid(stride)))
        }
    })
}
