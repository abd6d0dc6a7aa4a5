//! Functions that give the value of another row.

use arrow::array::{Array, ArrayRef, Int64Array, UInt32Array, new_null_array};
use arrow::compute::{interleave, take};
use oribi_functions::Expr;
use oribi_types::{Result, bail};

use super::Input;
use super::frame::Frames;
use super::partitions::{Partitions, Place};

/// `lead(value [, distance [, default]])`, or with a `direction` of -1, `lag`.
pub(super) fn neighbour(
    arguments: &[Expr],
    direction: i64,
    partitions: &Partitions,
    input: &Input,
) -> Result<ArrayRef> {
    let values = input.evaluate(&arguments[0])?;
    let distances = arguments.get(1).map(|distance| input.integers(distance)).transpose()?;
    let distance = |row: usize| distances.as_ref().map_or(Some(1), |all| all.is_valid(row).then(|| all.value(row)));
    let neighbour = |place: &Place| {
        let neighbour = i64::from(place.row) + direction * distance(place.row as usize)?;
        u32::try_from(neighbour).ok().filter(|neighbour| place.partition().contains(neighbour))
    };
    let Some(default) = arguments.get(2) else {
        let mut neighbours = UInt32Array::builder(input.rows);
        partitions.for_each(|place| neighbours.append_option(neighbour(place)));
        return Ok(take(&values, &neighbours.finish(), None)?);
    };
    let null = new_null_array(values.data_type(), 1);
    let sources = partitions.map(|place| match neighbour(place) {
        Some(neighbour) => (0, neighbour as usize),
        None if distance(place.row as usize).is_some() => (1, place.row as usize),
        None => (2, 0),
    });
    Ok(interleave(&[&values, &input.evaluate(default)?, &null], &sources)?)
}

pub(super) fn first(values: &ArrayRef, frames: &Frames) -> Result<ArrayRef> {
    pick(values, |row| Some(frames.ranges(row).next()?.start))
}

pub(super) fn last(values: &ArrayRef, frames: &Frames) -> Result<ArrayRef> {
    pick(values, |row| Some(frames.ranges(row).next_back()?.end - 1))
}

pub(super) fn nth(values: &ArrayRef, positions: &Int64Array, frames: &Frames) -> Result<ArrayRef> {
    if positions.iter().flatten().any(|position| position <= 0) {
        bail!(InvalidArgumentForNthValueFunction, "argument of nth_value must be greater than zero");
    }
    // Ranges skip ahead in constant time.
    pick(values, |row| {
        let position = positions.is_valid(row).then(|| positions.value(row))?;
        frames.ranges(row).flatten().nth(position as usize - 1)
    })
}

fn pick(values: &ArrayRef, source: impl Fn(usize) -> Option<u32>) -> Result<ArrayRef> {
    Ok(take(values, &(0..values.len()).map(source).collect::<UInt32Array>(), None)?)
}
