//! Counts and exact sums, where a frame's result is the difference of two running totals.

use std::ops::Sub;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Int64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Decimal128Type, Int16Type, Int32Type, Int64Type};
use oribi_planner::plan::WindowCall;
use oribi_types::Type;

use super::frame::Frames;

/// Gives nothing for any other aggregate, or for a sum near overflow, whose error is the accumulator's to raise.
pub(super) fn evaluate(call: &WindowCall, arguments: &[ArrayRef], frames: &Frames) -> Option<ArrayRef> {
    match (call.function.name(), arguments) {
        ("count", _) => Some(Arc::new(Int64Array::from_iter_values(counts(arguments.first(), frames).map(i64::from)))),
        ("sum", [values]) => sums(values, &call.arguments[0].ty, &call.ty, frames),
        _ => None,
    }
}

/// For each position from the first to one past the last, how many items before it are true.
pub(super) fn running_count(items: impl Iterator<Item = bool>) -> Vec<u32> {
    let mut count = 0;
    let counts = items.map(|item| {
        count += u32::from(item);
        count
    });
    std::iter::once(0).chain(counts).collect()
}

/// For each frame, how many of its values are not NULL.
fn counts(values: Option<&ArrayRef>, frames: &Frames) -> impl Iterator<Item = u32> {
    let running = values.and_then(|values| values.nulls()).map(|nulls| running_count(nulls.iter()));
    differences(frames, move |row| running.as_ref().map_or(row, |running| running[row as usize]))
}

fn differences<T>(frames: &Frames, total_before: impl Fn(u32) -> T) -> impl Iterator<Item = T>
where
    T: Sub<Output = T> + std::iter::Sum,
{
    (0..frames.count())
        .map(move |frame| frames.ranges(frame).map(|r| total_before(r.end) - total_before(r.start)).sum())
}

fn sums(values: &ArrayRef, ty: &Type, result: &Type, frames: &Frames) -> Option<ArrayRef> {
    let scale_of = |ty: &Type| match ty {
        Type::Decimal { scale, .. } => Some(*scale),
        _ => ty.is_integer().then_some(0),
    };
    if scale_of(ty)? != scale_of(result)? {
        return None;
    }
    let wide: Decimal128Array = match ty {
        Type::Int2 => values.as_primitive::<Int16Type>().unary(i128::from),
        Type::Int4 => values.as_primitive::<Int32Type>().unary(i128::from),
        Type::Int8 => values.as_primitive::<Int64Type>().unary(i128::from),
        _ => values.as_primitive::<Decimal128Type>().clone(),
    };
    let largest = match result {
        Type::Decimal { precision, .. } => 10_u128.pow((*precision).into()) - 1,
        _ => i64::MAX as u128,
    };
    // No frame's sum is larger than all the magnitudes together.
    let magnitude = wide.iter().flatten().try_fold(0_u128, |total, value| total.checked_add(value.unsigned_abs()))?;
    if magnitude > largest {
        return None;
    }
    let mut running = vec![0];
    running.extend(wide.iter().scan(0, |total, value| {
        *total += value.unwrap_or(0);
        Some(*total)
    }));
    let sums = differences(frames, |row| running[row as usize]);
    let nulls = Some(counts(Some(values), frames).map(|count| count > 0).collect::<NullBuffer>());
    Some(match result {
        Type::Decimal { .. } => Arc::new(Decimal128Array::new(sums.collect(), nulls)),
        _ => Arc::new(Int64Array::new(sums.map(|sum| sum as i64).collect(), nulls)),
    })
}
