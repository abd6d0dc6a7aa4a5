//! Adding and subtracting dates, times and intervals.

use arrow::array::ArrayRef;
use oribi_types::datetime::calendar::{self, Civil};
use oribi_types::datetime::{DAY, Interval, Zone, checked_date, checked_timestamp, is_finite, is_finite_date};
use oribi_types::{Result, Type, bail};

use super::convert::{midnight, to_instant};
use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Expr, Function};

pub fn register(r: &mut Registry) {
    r.scalar("+(date, int4) -> date", |c| c.map2(|date: i32, days: i64| add_days(date, days)));
    r.scalar("-(date, int4) -> date", |c| c.map2(|date: i32, days: i64| add_days(date, -days)));
    r.scalar("-(date, date) -> int4", |c| c.map2(days_between));
    r.scalar("+(date, time) -> timestamp", |c| c.map2(at_time)).alias("timestamp");
    r.scalar("timestamptz(date, time) -> timestamptz", |c| {
        c.map2(|date: i32, time: i64| to_instant(c, at_time(date, time)?))
    })
    .stable();
    for signature in ["+(date, interval) -> timestamp", "-(date, interval) -> timestamp"] {
        r.rewrite(signature, |function, mut arguments| {
            arguments[0] = arguments[0].clone().cast(&Type::Timestamp);
            Expr::call(function.name(), arguments)
        });
    }

    r.scalar("+(timestamp, interval) -> timestamp", |c| c.map2(shift));
    r.scalar("-(timestamp, interval) -> timestamp", |c| c.map2(|at: i64, by: Interval| shift(at, by.negated()?)));
    r.scalar("+(timestamptz, interval) -> timestamptz", |c| {
        let zone = &c.style().time_zone;
        c.map2(|at: i64, by: Interval| shift_zoned(at, by, zone))
    })
    .stable();
    r.scalar("-(timestamptz, interval) -> timestamptz", |c| {
        let zone = &c.style().time_zone;
        c.map2(|at: i64, by: Interval| shift_zoned(at, by.negated()?, zone))
    })
    .stable();
    r.scalar("-(timestamp, timestamp) -> interval", |c| c.map2(elapsed));
    r.scalar("-(timestamptz, timestamptz) -> interval", |c| c.map2(elapsed));

    r.scalar("+(time, interval) -> time", |c| c.map2(|at: i64, by: Interval| (at + by.micros % DAY).rem_euclid(DAY)));
    r.scalar("-(time, interval) -> time", |c| c.map2(|at: i64, by: Interval| (at - by.micros % DAY).rem_euclid(DAY)));
    r.scalar("-(time, time) -> interval", |c| c.map2(|a: i64, b: i64| Interval::from_micros(a - b)));

    r.scalar("+(interval, interval) -> interval", |c| c.map2(Interval::plus));
    r.scalar("-(interval, interval) -> interval", |c| c.map2(Interval::minus));
    r.scalar("-(interval) -> interval", |c| c.map1(Interval::negated));
    r.scalar("*(interval, float8) -> interval", |c| c.map2(Interval::times));
    r.scalar("/(interval, float8) -> interval", |c| c.map2(Interval::divided_by));
    r.scalar("justify_hours(interval) -> interval", |c| c.map1(Interval::justify_hours));
    r.scalar("justify_days(interval) -> interval", |c| c.map1(Interval::justify_days));
    r.scalar("justify_interval(interval) -> interval", |c| c.map1(Interval::justify));

    r.rewrite("+(int4, date) -> date", commuted);
    r.rewrite("+(time, date) -> timestamp", commuted);
    r.rewrite("+(interval, date) -> timestamp", commuted);
    r.rewrite("+(interval, time) -> time", commuted);
    r.rewrite("+(interval, timestamp) -> timestamp", commuted);
    r.rewrite("+(interval, timestamptz) -> timestamptz", commuted).stable();
    r.rewrite("*(float8, interval) -> interval", commuted);

    r.scalar("age(timestamp, timestamp) -> interval", |c| c.map2(|a: i64, b: i64| age(a, b, a < b)));
    r.scalar("age(timestamptz, timestamptz) -> interval", |c| {
        let zone = &c.style().time_zone;
        c.map2(|a: i64, b: i64| age(zone.to_local(a), zone.to_local(b), a < b))
    })
    .stable();
    for ty in ["timestamp", "timestamptz"] {
        r.rewrite(format!("age({ty}) -> interval"), |_, mut arguments| {
            arguments.insert(0, Expr::call("current_date", Vec::new())?.cast(&arguments[0].ty));
            Expr::call("age", arguments)
        })
        .stable();
    }

    for ty in ["timestamp", "timestamptz", "time"] {
        r.scalar(format!("overlaps({ty}, {ty}, {ty}, {ty}) -> bool"), overlaps).lenient();
        for (first, second) in [("interval", "interval"), ("interval", ty), (ty, "interval")] {
            r.rewrite(format!("overlaps({ty}, {first}, {ty}, {second}) -> bool"), overlaps_by_length).lenient();
        }
    }
}

fn commuted(function: Function, mut arguments: Vec<Expr>) -> Result<Expr> {
    arguments.reverse();
    Expr::call(function.name(), arguments)
}

#[inline]
fn add_days(date: i32, days: i64) -> Result<i32> {
    if is_finite_date(date) { checked_date(i64::from(date) + days) } else { Ok(date) }
}

#[inline]
fn days_between(end: i32, start: i32) -> Result<i32> {
    if !is_finite_date(end) || !is_finite_date(start) {
        bail!(DatetimeFieldOverflow, "cannot subtract infinite dates");
    }
    Ok(end.saturating_sub(start))
}

fn at_time(date: i32, time: i64) -> Result<i64> {
    shift(midnight(date)?, Interval::from_micros(time))
}

#[inline]
fn add_months(timestamp: i64, months: i32) -> Result<i64> {
    let (days, time) = calendar::split(timestamp);
    checked_timestamp(Civil::from_days(days).add_months(months.into()).days(), time)
}

#[inline]
fn add_micros(timestamp: i64, micros: i64) -> Result<i64> {
    checked_timestamp(0, timestamp.saturating_add(micros))
}

/// Adds months, then days, then time.
#[inline]
pub fn shift(timestamp: i64, by: Interval) -> Result<i64> {
    if !is_finite(timestamp) {
        return Ok(timestamp);
    }
    let timestamp = if by.months == 0 { timestamp } else { add_months(timestamp, by.months)? };
    add_micros(checked_timestamp(by.days.into(), timestamp)?, by.micros)
}

/// Months and days move the local calendar, keeping the time of day; the rest is elapsed time.
#[inline]
pub fn shift_zoned(mut instant: i64, by: Interval, zone: &Zone) -> Result<i64> {
    if !is_finite(instant) {
        return Ok(instant);
    }
    if by.months != 0 {
        instant = zone.to_instant(add_months(zone.to_local(instant), by.months)?)?;
    }
    if by.days != 0 {
        instant = zone.to_instant(checked_timestamp(by.days.into(), zone.to_local(instant))?)?;
    }
    add_micros(instant, by.micros)
}

#[inline]
fn elapsed(end: i64, start: i64) -> Result<Interval> {
    if !is_finite(end) || !is_finite(start) {
        bail!(DatetimeFieldOverflow, "cannot subtract infinite timestamps");
    }
    match end.checked_sub(start) {
        Some(micros) => Ok(Interval { months: 0, days: (micros / DAY) as i32, micros: micros % DAY }),
        None => bail!(DatetimeFieldOverflow, "interval out of range"),
    }
}

/// Subtracts field by field. A borrowed month has the length of the earlier date's month.
fn age(a: i64, b: i64, negative: bool) -> Result<Interval> {
    if !is_finite(a) || !is_finite(b) {
        bail!(DatetimeFieldOverflow, "timestamp out of range");
    }
    let [(late, late_time), (early, early_time)] = if negative { [b, a] } else { [a, b] }.map(calendar::split);
    let (late, early) = (Civil::from_days(late), Civil::from_days(early));
    let (borrowed_day, micros) = calendar::split(late_time - early_time);
    let mut days = late.day - early.day + borrowed_day;
    let mut months = (late.year - early.year) * 12 + late.month - early.month;
    while days < 0 {
        days += calendar::days_in_month(early.year, early.month);
        months -= 1;
    }
    let size = Interval::checked(months, days, micros.into())?;
    if negative { size.negated() } else { Ok(size) }
}

fn overlaps_by_length(_: Function, mut arguments: Vec<Expr>) -> Result<Expr> {
    for end in [1, 3] {
        if arguments[end].ty == Type::Interval {
            arguments[end] = Expr::call("+", arguments[end - 1..=end].to_vec())?;
        }
    }
    Expr::call("overlaps", arguments)
}

/// Periods are half-open, and their ends may come in either order. A NULL end is unknown.
fn overlaps(c: &Call) -> Result<ArrayRef> {
    let period = |a: Option<i64>, b: Option<i64>| match (a, b) {
        (Some(a), Some(b)) => Some((a.min(b), Some(a.max(b)))),
        _ => Some((a.or(b)?, None)),
    };
    c.map4(|a: Option<i64>, b: Option<i64>, x: Option<i64>, y: Option<i64>| {
        let (one, other) = (period(a, b)?, period(x, y)?);
        let (first, second) = if one.0 <= other.0 { (one, other) } else { (other, one) };
        let end = first.1?;
        if first.0 < second.0 && second.0 < end { Some(true) } else { second.1.map(|_| first.0 == second.0) }
    })
}
