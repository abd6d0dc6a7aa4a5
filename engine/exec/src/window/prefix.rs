//! Counts and exact sums, where a frame's result is the difference of two running totals.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, NullBufferBuilder, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Int16Type, Int32Type, Int64Type};
use oribi_planner::plan::WindowCall;
use oribi_types::Type;

use super::frame::Frames;

/// Gives nothing for any other aggregate, or for a sum that overflows, whose error is the accumulator's to raise.
pub(super) fn evaluate(call: &WindowCall, arguments: &[ArrayRef], frames: &Frames) -> Option<ArrayRef> {
    match (call.function.name(), arguments) {
        ("count", _) => {
            let mut counts = Vec::with_capacity(frames.count());
            let nulls = arguments.first().and_then(|values| values.nulls());
            let add_frame = |_, count| {
                counts.push(i64::from(count));
                Some(())
            };
            totals(frames, nulls, |_| 0, add_frame)?;
            Some(Arc::new(Int64Array::from(counts)))
        }
        ("sum", [values]) => match (&call.arguments[0].ty, &call.ty) {
            (Type::Int2, Type::Int8) => sums::<Int16Type, Int64Type>(values, u128::MAX, frames),
            (Type::Int4, Type::Int8) => sums::<Int32Type, Int64Type>(values, u128::MAX, frames),
            (Type::Int8, Type::Decimal { precision, scale: 0 }) => {
                sums::<Int64Type, Decimal128Type>(values, 10_u128.pow((*precision).into()), frames)
            }
            (Type::Decimal { scale: given, .. }, Type::Decimal { precision, scale }) if given == scale => {
                sums::<Decimal128Type, Decimal128Type>(values, 10_u128.pow((*precision).into()), frames)
            }
            _ => None,
        },
        _ => None,
    }
}

/// The magnitude of each must be under `limit`.
fn sums<Input, Output>(values: &ArrayRef, limit: u128, frames: &Frames) -> Option<ArrayRef>
where
    Input: ArrowPrimitiveType<Native: Into<i128>>,
    Output: ArrowPrimitiveType<Native: TryFrom<i128>>,
{
    let stored = values.as_primitive::<Input>().values();
    let (mut sums, mut nulls) = (Vec::with_capacity(frames.count()), NullBufferBuilder::new(frames.count()));
    let add_frame = |sum: i128, count| {
        sums.push(Output::Native::try_from(sum).ok()?);
        nulls.append(count > 0);
        (sum.unsigned_abs() < limit).then_some(())
    };
    totals(frames, values.nulls(), |row| stored[row].into(), add_frame)?;
    Some(Arc::new(PrimitiveArray::<Output>::new(sums.into(), nulls.finish())))
}

/// The sum and the number of the values before a row.
#[derive(Clone, Copy, Default)]
struct Total {
    row: usize,
    sum: i128,
    count: u32,
}

/// Hands `add_frame` the sum and the number of each frame's values. Frames only move forward, so one total follows each
/// of their edges and none is stored.
fn totals(
    frames: &Frames,
    nulls: Option<&NullBuffer>,
    value: impl Fn(usize) -> i128,
    mut add_frame: impl FnMut(i128, u32) -> Option<()>,
) -> Option<()> {
    let advance = |total: &mut Total, edge: u32| {
        while total.row < edge as usize {
            if nulls.is_none_or(|nulls| nulls.is_valid(total.row)) {
                (total.sum, total.count) = (total.sum.checked_add(value(total.row))?, total.count + 1);
            }
            total.row += 1;
        }
        Some(())
    };
    let mut edges = vec![[Total::default(); 2]; frames.parts.len()];
    for frame in 0..frames.count() {
        let (mut sum, mut count) = (0_i128, 0);
        for (part, [start, end]) in frames.parts.iter().zip(&mut edges) {
            advance(start, part[frame].start)?;
            advance(end, part[frame].end)?;
            (sum, count) = (sum.checked_add(end.sum.checked_sub(start.sum)?)?, count + (end.count - start.count));
        }
        add_frame(sum, count)?;
    }
    Some(())
}
