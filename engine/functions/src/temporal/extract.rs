//! `extract` and `date_part`. The unit is resolved once, and then each step is a plain loop over the batch.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array};
use oribi_types::datetime::calendar::{self, Civil, UNIX_JULIAN_DAY};
use oribi_types::datetime::{DAY, HOUR, Interval, MINUTE, SECOND, Unit, is_finite, is_finite_date};
use oribi_types::numeric::Numeric;
use oribi_types::{Error, Result, Type, Value};

use super::{integers, unit, unsupported_unit, with_constants};
use crate::Expr;
use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    for ty in ["date", "time", "timestamp", "timestamptz", "interval"] {
        let kernel = |c: &Call| with_constants(c, &[0], extract);
        let declared = r.scalar(format!("extract(text, {ty}) -> numeric"), kernel).prepare(choose_scale);
        if ty == "timestamptz" {
            declared.stable();
            r.scalar("date_part(text, timestamptz) -> float8", kernel).stable();
        } else {
            r.scalar(format!("date_part(text, {ty}) -> float8"), kernel);
        }
    }
}

/// With a literal unit, every result has one scale.
fn choose_scale(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let unit = match arguments[0].as_literal() {
        Some(Value::Text(name)) => Unit::from_name(&name.to_ascii_lowercase()),
        _ => None,
    };
    let ty = &arguments[1].ty;
    let digits = match unit {
        None => return Ok((arguments, Type::Numeric)),
        Some(Unit::Julian) if *ty != Type::Date => return Ok((arguments, Type::Numeric)),
        Some(Unit::Epoch) if *ty == Type::Interval => 17,
        Some(Unit::Epoch) if *ty == Type::Date => 15,
        Some(Unit::Epoch) => 13,
        Some(_) => 10,
    };
    let scale = unit.map_or(0, |unit| scale(unit, ty));
    Ok((arguments, Type::Decimal { precision: digits + scale, scale }))
}

fn scale(unit: Unit, ty: &Type) -> u8 {
    match unit {
        Unit::Epoch if *ty == Type::Date => 0,
        Unit::Epoch | Unit::Second => 6,
        Unit::Millisecond => 3,
        _ => 0,
    }
}

fn extract(call: &Call) -> Result<ArrayRef> {
    let (unit, ty) = (unit(call)?, &call.types[1]);
    let scale = scale(unit, ty);
    if *ty == Type::Interval {
        return of_intervals(call, unit, scale);
    }
    let stored = integers(call, 1)?;
    let finite = |value: i64| if *ty == Type::Date { is_finite_date(value as i32) } else { is_finite(value) };
    let fields = fields(call, unit, stored.clone())?;
    let fractional_days = unit == Unit::Julian && *ty != Type::Date;
    // An infinite timestamp has an infinite year, but no month.
    let unbounded =
        matches!(unit, Unit::Year | Unit::Decade | Unit::Century | Unit::Millennium) || unit >= Unit::IsoYear;
    let infinity = |row: usize| unbounded.then(|| f64::INFINITY.copysign(stored[row] as f64));
    match call.result {
        Type::Decimal { .. } if stored.iter().fold(true, |all, value| all & finite(*value)) => {
            Ok(Arc::new(Decimal128Array::new(fields.into_iter().map(i128::from).collect(), call.nulls.clone())))
        }
        Type::Decimal { .. } => call.map_rows(|row| match finite(stored[row]) {
            false if unbounded => Err(Error::out_of_range(call.result)),
            finite => Ok(finite.then_some(i128::from(fields[row]))),
        }),
        Type::Float8 => call.map_rows(|row| match fields[row] {
            _ if !finite(stored[row]) => infinity(row),
            local if fractional_days => {
                let (days, micros) = calendar::split(local);
                Some((days + UNIX_JULIAN_DAY) as f64 + micros as f64 / SECOND as f64 / (DAY / SECOND) as f64)
            }
            field => Some(to_float(field, unit, scale)),
        }),
        _ => call.map_rows(|row| match fields[row] {
            _ if !finite(stored[row]) => Ok(infinity(row).map(Numeric::from_f64)),
            local if fractional_days => {
                let (days, micros) = calendar::split(local);
                Numeric::from(micros).div(&Numeric::from(DAY))?.add(&Numeric::from(days + UNIX_JULIAN_DAY)).map(Some)
            }
            field => Ok(Some(Numeric::from_scaled(field.into(), scale.into()))),
        }),
    }
}

/// Seconds are converted apart from their fraction, which gives PostgreSQL's last bit.
#[inline]
fn to_float(field: i64, unit: Unit, scale: u8) -> f64 {
    let divisor = match scale {
        0 => return field as f64,
        3 => 1e3,
        _ => 1e6,
    };
    if unit == Unit::Epoch {
        return field as f64 / divisor;
    }
    (field / SECOND * SECOND) as f64 / divisor + (field % SECOND) as f64 / divisor
}

#[inline]
fn each(values: &mut [i64], f: impl Fn(i64) -> i64) {
    values.iter_mut().for_each(|value| *value = f(*value));
}

/// The field of each stored value, times ten to its [`scale`]; for a timestamp's Julian day, the local time.
fn fields(call: &Call, unit: Unit, mut values: Vec<i64>) -> Result<Vec<i64>> {
    let (ty, zone) = (&call.types[1], &call.style().time_zone);
    let zoned = *ty == Type::Timestamptz;
    match unit {
        Unit::Epoch if *ty == Type::Date => each(&mut values, |days| days * (DAY / SECOND)),
        Unit::Epoch => {}
        Unit::Timezone if zoned => each(&mut values, |instant| zone.offset_at(instant).into()),
        Unit::TimezoneHour if zoned => each(&mut values, |instant| i64::from(zone.offset_at(instant)) / 3600),
        Unit::TimezoneMinute if zoned => each(&mut values, |instant| i64::from(zone.offset_at(instant)) / 60 % 60),
        Unit::Timezone | Unit::TimezoneHour | Unit::TimezoneMinute => return Err(unsupported_unit(call)),
        _ => {
            if zoned && zone.fixed_offset() != Some(0) {
                each(&mut values, |instant| zone.to_local(instant));
            }
            match (ty, unit <= Unit::Hour) {
                // `date_part` takes a date as its midnight.
                (Type::Date, true) if *call.result == Type::Float8 => values.fill(0),
                (Type::Date, true) | (Type::Time, false) => return Err(unsupported_unit(call)),
                (Type::Date, false) => date_fields(unit, &mut values),
                (Type::Time, true) => time_fields(unit, &mut values),
                (_, true) => {
                    each(&mut values, |local| local.rem_euclid(DAY));
                    time_fields(unit, &mut values);
                }
                (_, false) if unit == Unit::Julian => {}
                (_, false) => {
                    each(&mut values, |local| local.div_euclid(DAY));
                    date_fields(unit, &mut values);
                }
            }
        }
    }
    Ok(values)
}

fn time_fields(unit: Unit, micros: &mut [i64]) {
    match unit {
        Unit::Hour => each(micros, |time| time / HOUR),
        Unit::Minute => each(micros, |time| time % HOUR / MINUTE),
        _ => each(micros, |time| time % MINUTE),
    }
}

fn date_fields(unit: Unit, days: &mut [i64]) {
    // Years, centuries and millennia have no number 0.
    let ordinal = |index: i64| index - i64::from(index <= 0);
    let year = |days| Civil::from_days(days).year;
    match unit {
        Unit::Day => each(days, |days| Civil::from_days(days).day),
        Unit::Week => each(days, |days| calendar::iso_week(days).1),
        Unit::Month => each(days, |days| Civil::from_days(days).month),
        Unit::Quarter => each(days, |days| (Civil::from_days(days).month + 2) / 3),
        Unit::Year => each(days, |days| ordinal(year(days))),
        Unit::Decade => each(days, |days| year(days).div_euclid(10)),
        Unit::Century => each(days, |days| ordinal((year(days) + 99).div_euclid(100))),
        Unit::Millennium => each(days, |days| ordinal((year(days) + 999).div_euclid(1000))),
        Unit::DayOfWeek => each(days, calendar::weekday),
        Unit::IsoDayOfWeek => each(days, calendar::iso_weekday),
        Unit::DayOfYear => each(days, calendar::day_of_year),
        Unit::IsoYear => each(days, |days| ordinal(calendar::iso_week(days).0)),
        _ => each(days, |days| days + UNIX_JULIAN_DAY),
    }
}

fn of_intervals(call: &Call, unit: Unit, scale: u8) -> Result<ArrayRef> {
    let field: fn(Interval) -> i128 = match unit {
        Unit::Microsecond | Unit::Millisecond | Unit::Second => |interval| (interval.micros % MINUTE).into(),
        Unit::Minute => |interval| (interval.micros % HOUR / MINUTE).into(),
        Unit::Hour => |interval| (interval.micros / HOUR).into(),
        Unit::Day => |interval| interval.days.into(),
        Unit::Month => |interval| (interval.months % 12).into(),
        Unit::Quarter => |interval| (interval.months % 12 / 3 + 1).into(),
        Unit::Year => |interval| (interval.months / 12).into(),
        Unit::Decade => |interval| (interval.months / 120).into(),
        Unit::Century => |interval| (interval.months / 1200).into(),
        Unit::Millennium => |interval| (interval.months / 12_000).into(),
        // A whole year counts 365.25 days, which is 5.25 more than its months do.
        Unit::Epoch => |interval| interval.span() + i128::from(interval.months / 12) * i128::from(DAY * 21 / 4),
        _ => return Err(unsupported_unit(call)),
    };
    let intervals = call.reader::<Interval>(1);
    match call.result {
        Type::Decimal { .. } => call.map_rows(|row| field(intervals.get(row))),
        Type::Float8 if unit == Unit::Epoch => call.map_rows(|row| {
            let Interval { months, days, micros } = intervals.get(row);
            let days = [f64::from(months / 12) * 365.25, f64::from(months % 12) * 30.0, f64::from(days)];
            days.iter().fold(micros as f64 / 1e6, |seconds, days| seconds + days * 86_400.0)
        }),
        Type::Float8 => call.map_rows(|row| to_float(field(intervals.get(row)) as i64, unit, scale)),
        _ => call.map_rows(|row| Numeric::from_scaled(field(intervals.get(row)), scale.into())),
    }
}
