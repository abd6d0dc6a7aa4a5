//! Aggregates called `WITHIN GROUP`, which are fed their rows in order.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::kernels::cmp::neq;
use arrow::compute::{filter, is_not_null};
use oribi_types::column::value_at;
use oribi_types::datetime::Interval;
use oribi_types::{Result, Type, Value, array};

use super::AggregateCall;
use super::quantile::{checked, continuous_position, discrete_position};
use crate::comparable::append_key;
use crate::registry::Registry;
use crate::{Expr, comparable};

pub fn register(r: &mut Registry) {
    for suffix in ["", "[]"] {
        r.ordered_set(format!("percentile_cont(float8{suffix}, float8) -> float8{suffix}"), 1, |a| {
            a.collect(|_, rows| continuous(rows, between_floats))
        })
        .prepare(shaped_like_fractions);
        r.ordered_set(format!("percentile_cont(float8{suffix}, interval) -> interval{suffix}"), 1, |a| {
            a.collect(|_, rows| continuous(rows, between_intervals))
        })
        .prepare(shaped_like_fractions);
    }
    r.ordered_set("percentile_disc(float8, anyelement) -> anyelement", 1, |a| a.collect(discrete));
    r.ordered_set("percentile_disc(float8[], anyelement) -> anyarray", 1, |a| a.collect(discrete))
        .prepare(shaped_like_fractions);
    r.ordered_set("mode(anyelement) -> anyelement", 0, |a| a.collect(mode));

    r.ordered_set("rank(variadic any) -> int8", 0, |a| {
        a.collect(|call, rows| Ok(Value::Int(place(call, rows)?.before + 1)))
    });
    r.ordered_set("dense_rank(variadic any) -> int8", 0, |a| {
        a.collect(|call, rows| Ok(Value::Int(place(call, rows)?.distinct_before + 1)))
    });
    r.ordered_set("percent_rank(variadic any) -> float8", 0, |a| {
        a.collect(|call, rows| Ok(Value::Float(place(call, rows)?.before as f64 / rows[0].len().max(1) as f64)))
    });
    r.ordered_set("cume_dist(variadic any) -> float8", 0, |a| {
        a.collect(|call, rows| Ok(Value::Float((place(call, rows)?.not_after + 1) as f64 / (rows[0].len() + 1) as f64)))
    });
}

/// There is a result for each fraction, in an array of as many dimensions.
fn shaped_like_fractions(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let ty = array::wrap(arguments[1].ty.clone(), array::unwrap(&arguments[0].ty).0)?;
    Ok((arguments, ty))
}

fn without_nulls(values: &ArrayRef) -> Result<ArrayRef> {
    Ok(if values.null_count() == 0 { values.clone() } else { filter(values, &is_not_null(values)?)? })
}

/// Applies `pick` to the sorted values for the fraction, or for each in an array of them.
fn percentiles(rows: &[ArrayRef], pick: &dyn Fn(&dyn Array, f64) -> Result<Value>) -> Result<Value> {
    fn each(fractions: Value, pick: &dyn Fn(f64) -> Result<Value>) -> Result<Value> {
        match fractions {
            Value::Float(fraction) => pick(fraction),
            Value::List(list) => list.into_iter().map(|item| each(item, pick)).collect::<Result<_>>().map(Value::List),
            _ => Ok(Value::Null),
        }
    }
    let values = without_nulls(&rows[1])?;
    if values.is_empty() {
        return Ok(Value::Null);
    }
    each(value_at(&rows[0], 0), &|fraction| pick(&values, checked(fraction)?))
}

fn discrete(_: &AggregateCall, rows: &[ArrayRef]) -> Result<Value> {
    percentiles(rows, &|values, fraction| Ok(value_at(values, discrete_position(fraction, values.len()))))
}

/// `percentile_cont`, given how to go a proportion of the way `between` two values.
fn continuous(rows: &[ArrayRef], between: fn(Value, Value, f64) -> Result<Value>) -> Result<Value> {
    percentiles(rows, &|values, fraction| {
        let (row, proportion) = continuous_position(fraction, values.len());
        let low = value_at(values, row);
        if proportion == 0.0 { Ok(low) } else { between(low, value_at(values, row + 1), proportion) }
    })
}

fn between_floats(low: Value, high: Value, proportion: f64) -> Result<Value> {
    let (Value::Float(low), Value::Float(high)) = (low, high) else { unreachable!("the values are floats") };
    Ok(Value::Float(low + proportion * (high - low)))
}

fn between_intervals(low: Value, high: Value, proportion: f64) -> Result<Value> {
    let [low, high] = [low, high].map(|value| Interval::unpack(value.as_integer().unwrap_or_default()));
    Ok(Value::Wide(high.minus(low)?.times(proportion)?.plus(low)?.pack()))
}

/// The comparable form of each row, as bytes.
fn sort_keys(values: &ArrayRef, ty: &Type) -> Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let keys = comparable(values, ty)?;
    Ok((0..keys.len()).map(move |row| {
        let mut key = Vec::new();
        append_key(&keys, row, &mut key);
        key
    }))
}

/// The first of the most frequent values.
fn mode(call: &AggregateCall, rows: &[ArrayRef]) -> Result<Value> {
    let values = without_nulls(&rows[0])?;
    let Some(pairs) = values.len().checked_sub(1) else { return Ok(Value::Null) };
    let keys = comparable(&values, &call.types[0])?;
    let changes = neq(&keys.slice(0, pairs), &keys.slice(1, pairs))?;
    let (mut start, mut best) = (0, 0..0);
    for last in changes.values().set_indices().chain([pairs]) {
        let run = std::mem::replace(&mut start, last + 1)..last + 1;
        best = if run.len() > best.len() { run } else { best };
    }
    Ok(value_at(&values, best.start))
}

/// How many rows sort ahead of a hypothetical one.
#[derive(Default)]
struct Place {
    before: i64,
    distinct_before: i64,
    not_after: i64,
}

/// For `n` sort keys the arguments are the hypothetical row's `n` values, the `n` keys, and for each key whether it is
/// descending and whether its NULLs come first.
fn place(call: &AggregateCall, rows: &[ArrayRef]) -> Result<Place> {
    let (count, key_count) = (rows[0].len(), rows.len() / 4);
    // For each row, its order against the hypothetical one, and whether it differs from the row before.
    let mut orders = vec![(Ordering::Equal, false); count];
    for index in (0..key_count).filter(|_| count > 0) {
        let (wanted, keys, ty) = (rows[index].slice(0, 1), &rows[key_count + index], &call.types[key_count + index]);
        let wanted = crate::cast(&wanted, &call.types[index], ty, false, &call.context)?;
        let [descending, nulls_first] = [0, 1].map(|flag| rows[2 * (key_count + index) + flag].as_boolean().value(0));
        let (wanted_key, mut previous) = (sort_keys(&wanted, ty)?.next().unwrap_or_default(), Vec::new());
        for (row, key) in sort_keys(keys, ty)?.enumerate() {
            let reversed = if keys.is_null(row) || wanted.is_null(0) { nulls_first } else { descending };
            let order = if reversed { wanted_key.cmp(&key) } else { key.cmp(&wanted_key) };
            orders[row] = (orders[row].0.then(order), orders[row].1 || key != previous);
            previous = key;
        }
    }
    Ok(orders.into_iter().fold(Place::default(), |place, (order, is_new)| Place {
        before: place.before + i64::from(order.is_lt()),
        distinct_before: place.distinct_before + i64::from(order.is_lt() && is_new),
        not_after: place.not_after + i64::from(order.is_le()),
    }))
}
