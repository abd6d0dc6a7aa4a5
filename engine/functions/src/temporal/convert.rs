//! Casts among the date and time types, changes of zone and precision, and the current time.

use arrow::array::ArrayRef;
use oribi_types::datetime::{
    self, DAY, Interval, IntervalField, SECOND, Zone, checked_timestamp, is_finite, is_finite_date,
};
use oribi_types::{Result, Type, Value, bail, error};

use super::{named_zone, with_constants};
use crate::Coercion::{Assignment, Implicit};
use crate::Expr;
use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.cast("date", "timestamp", Implicit, |c| c.map1(midnight));
    r.cast("date", "timestamptz", Implicit, |c| c.map1(|date: i32| to_instant(c, midnight(date)?)));
    r.cast("timestamp", "timestamptz", Implicit, |c| instants(c, 0, &c.style().time_zone));
    r.cast("timestamptz", "timestamp", Assignment, |c| local_times(c, 0, &c.style().time_zone));
    r.cast("timestamp", "date", Assignment, |c| c.map1(date_of));
    r.cast("timestamptz", "date", Assignment, |c| {
        let zone = &c.style().time_zone;
        c.map1(|instant: i64| date_of(zone.to_local(instant)))
    });
    r.cast("timestamp", "time", Assignment, |c| c.map1(time_of));
    r.cast("timestamptz", "time", Assignment, |c| {
        let zone = &c.style().time_zone;
        c.map1(|instant: i64| time_of(zone.to_local(instant)))
    });
    r.cast("time", "interval", Implicit, |c| c.map1(Interval::from_micros));
    r.cast("interval", "time", Assignment, |c| c.map1(|interval: Interval| interval.micros.rem_euclid(DAY)));

    r.scalar("timezone(text, timestamptz) -> timestamp", |c| with_constants(c, &[0], at_time_zone));
    r.scalar("timezone(text, timestamp) -> timestamptz", |c| with_constants(c, &[0], at_time_zone));
    r.scalar("timezone(interval, timestamptz) -> timestamp", |c| c.map2(|by: Interval, at: i64| offset(at, by, 1)));
    r.scalar("timezone(interval, timestamp) -> timestamptz", |c| c.map2(|by: Interval, at: i64| offset(at, by, -1)));

    r.scalar("with_precision(time, int4) -> time", |c| {
        c.map2(|time: i64, digits: i32| datetime::round_micros(time, digits as u32))
    })
    .internal();
    for ty in ["timestamp", "timestamptz"] {
        r.scalar(format!("with_precision({ty}, int4) -> {ty}"), |c| {
            c.map2(|at: i64, digits: i32| datetime::round_timestamp(at, digits as u32))
        })
        .internal();
        r.scalar(format!("isfinite({ty}) -> bool"), |c| c.map1(is_finite));
    }
    r.scalar("restrict_interval(interval, int4, int4) -> interval", |c| {
        use IntervalField::*;
        c.map3(|interval: Interval, last: i32, digits: i32| {
            interval.restricted([Year, Month, Day, Hour, Minute, Second][last.clamp(0, 5) as usize], Some(digits as u8))
        })
    })
    .internal();
    r.scalar("isfinite(date) -> bool", |c| c.map1(is_finite_date));
    r.scalar("isfinite(interval) -> bool", |c| c.map0(|| true));

    r.scalar("now() -> timestamptz", |c| c.map0(|| c.context.transaction_start()))
        .stable()
        .alias("transaction_timestamp");
    r.scalar("statement_timestamp() -> timestamptz", |c| c.map0(|| c.context.statement_start())).stable();
    r.scalar("clock_timestamp() -> timestamptz", |c| c.map0(|| jiff::Timestamp::now().as_microsecond())).volatile();
    r.rewrite("timeofday() -> text", |_, _| {
        let template = Expr::literal(Value::Text("Dy Mon DD HH24:MI:SS.US YYYY TZ".to_owned()), Type::Text);
        Expr::call("to_char", vec![Expr::call("clock_timestamp", Vec::new())?, template])
    })
    .volatile();
    r.rewrite("current_date() -> date", |_, _| now_as(&Type::Date)).stable();
    r.rewrite("localtime() -> time", |_, _| now_as(&Type::Time)).stable();
    r.rewrite("localtimestamp() -> timestamp", |_, _| now_as(&Type::Timestamp)).stable();
}

fn now_as(ty: &Type) -> Result<Expr> {
    Ok(Expr::call("now", Vec::new())?.cast(ty))
}

#[inline]
pub(super) fn midnight(date: i32) -> Result<i64> {
    match date {
        i32::MIN => Ok(i64::MIN),
        i32::MAX => Ok(i64::MAX),
        _ => checked_timestamp(date.into(), 0)
            .map_err(|_| error!(DatetimeFieldOverflow, "date out of range for timestamp")),
    }
}

pub(super) fn to_instant(call: &Call, local: i64) -> Result<i64> {
    call.style().time_zone.to_instant(local)
}

#[inline]
fn date_of(timestamp: i64) -> i32 {
    match timestamp {
        i64::MIN => i32::MIN,
        i64::MAX => i32::MAX,
        _ => timestamp.div_euclid(DAY) as i32,
    }
}

#[inline]
fn time_of(timestamp: i64) -> Option<i64> {
    is_finite(timestamp).then(|| timestamp.rem_euclid(DAY))
}

fn instants(call: &Call, argument: usize, zone: &Zone) -> Result<ArrayRef> {
    if zone.fixed_offset() == Some(0) {
        return call.array(argument);
    }
    let local = call.reader::<i64>(argument);
    call.map_rows(|row| zone.to_instant(local.get(row)))
}

fn local_times(call: &Call, argument: usize, zone: &Zone) -> Result<ArrayRef> {
    if zone.fixed_offset() == Some(0) {
        return call.array(argument);
    }
    let instants = call.reader::<i64>(argument);
    call.map_rows(|row| match instants.get(row) {
        instant if is_finite(instant) => checked_timestamp(0, zone.to_local(instant)),
        infinite => Ok(infinite),
    })
}

fn at_time_zone(call: &Call) -> Result<ArrayRef> {
    let zone = named_zone(call, 0)?;
    if *call.result == Type::Timestamp { local_times(call, 1, zone) } else { instants(call, 1, zone) }
}

fn offset(timestamp: i64, by: Interval, sign: i64) -> Result<i64> {
    if is_finite(timestamp) && (by.months != 0 || by.days != 0) {
        bail!(InvalidParameterValue, "interval time zone must not include months or days");
    }
    super::shift(timestamp, Interval::from_micros(sign * (by.micros / SECOND * SECOND)))
}
