//! `generate_series`.

use std::cmp::Ordering;

use oribi_types::datetime::{Interval, Zone};
use oribi_types::numeric::Numeric;
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::{PART_ROWS, Rows};
use crate::kernel::{Input, narrow_integers};
use crate::registry::{Registry, SetCall};
use crate::temporal::shift_zoned;
use crate::{SetParts, SetRows};

pub fn register(r: &mut Registry) {
    r.set("generate_series(int4, int4, int4 = 1) -> setof int4", integers);
    r.set("generate_series(int8, int8, int8 = 1) -> setof int8", integers);
    r.set("generate_series(numeric, numeric, numeric = 1) -> setof numeric", |call| call.each(numerics));
    r.set("generate_series(timestamp, timestamp, interval) -> setof timestamp", |call| call.each(timestamps));
    r.set("generate_series(timestamptz, timestamptz, interval) -> setof timestamptz", |call| call.each(timestamps))
        .stable();
}

fn zero_step() -> Error {
    error!(InvalidParameterValue, "step size cannot equal zero")
}

fn integers(call: SetCall) -> Result<SetParts> {
    let [starts, stops, steps] = [0, 1, 2].map(|index| i64::source(&call.arguments[index], &call.types[index]));
    // The call in progress, and how many of its rows earlier parts gave.
    let (mut row, mut given) = (0, 0_i128);
    let mut part = move || {
        let (mut calls, mut values) = (Vec::new(), Vec::new());
        while row < call.rows && values.len() < PART_ROWS {
            let (start, step) = (i128::from(starts[row]), steps[row]);
            let distance = i128::from(stops[row]) - start;
            let left = match step.signum() {
                _ if call.has_null(row) => 0,
                0 => return Err(zero_step()),
                sign if distance * i128::from(sign) < 0 => 0,
                _ => distance / i128::from(step) + 1 - given,
            };
            let count = left.min((PART_ROWS - values.len()) as i128);
            let first = (start + given * i128::from(step)) as i64;
            values.extend((0..count as i64).map(|index| first.wrapping_add(index.wrapping_mul(step))));
            calls.resize(values.len(), row as u32);
            (row, given) = if count == left { (row + 1, 0) } else { (row, given + count) };
        }
        let columns = vec![narrow_integers(values.into(), &call.columns[0].ty)?];
        Ok((!calls.is_empty()).then_some(SetRows { calls, columns }))
    };
    Ok(Box::new(std::iter::from_fn(move || part().transpose())))
}

/// From `start` until past `stop`, in the direction that `sign`, the step compared with zero, gives.
fn stepping<T: Ord + Send + 'static>(
    start: T,
    stop: T,
    sign: Ordering,
    step: impl Fn(&T) -> Result<T> + Send + 'static,
    value: fn(T) -> Value,
) -> Result<Rows> {
    if sign == Ordering::Equal {
        return Err(zero_step());
    }
    let all = std::iter::successors(Some(Ok(start)), move |previous: &Result<T>| previous.as_ref().ok().map(&step));
    let within = all.take_while(move |item| !item.as_ref().is_ok_and(|item| item.cmp(&stop) == sign));
    Ok(Box::new(within.map(move |item| item.map(value))))
}

fn numerics(_: &SetCall, arguments: Vec<Value>) -> Result<Rows> {
    let [start, stop, step] =
        [0, 1, 2].map(|index| Numeric::from_value(&arguments[index], &Type::Numeric).unwrap_or_default());
    for (name, value) in [("start value", &start), ("stop value", &stop), ("step size", &step)] {
        if !value.is_finite() {
            bail!(InvalidParameterValue, "{name} cannot be {}", if value.is_nan() { "NaN" } else { "infinity" });
        }
    }
    // A sum too large for a numeric is past any stop.
    let sign = step.signum();
    let next = move |value: &Numeric| Ok(value.add(&step).unwrap_or_else(|_| Numeric::infinity(sign)));
    stepping(start, stop, sign.cmp(&0), next, Value::from)
}

fn timestamps(call: &SetCall, arguments: Vec<Value>) -> Result<Rows> {
    let [start, stop, step] = [0, 1, 2].map(|index| arguments[index].as_integer().unwrap_or_default());
    let step = Interval::unpack(step);
    let zone = if call.types[0] == Type::Timestamptz { call.context.style().time_zone.clone() } else { Zone::utc() };
    stepping(start as i64, stop as i64, step.span().cmp(&0), move |at| shift_zoned(*at, step, &zone), Value::Int)
}
