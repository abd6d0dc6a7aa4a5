//! Functions of a row's place in its partition.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int32Array, Int64Array};
use oribi_types::{Result, bail};

use super::partitions::{Partitions, Place};

pub(super) fn row_number(partitions: &Partitions) -> ArrayRef {
    from_one(partitions, |place| place.row - place.partition().start)
}

pub(super) fn rank(partitions: &Partitions) -> ArrayRef {
    from_one(partitions, |place| place.peers().start - place.partition().start)
}

pub(super) fn dense_rank(partitions: &Partitions) -> ArrayRef {
    from_one(partitions, |place| place.group as u32)
}

fn from_one(partitions: &Partitions, before: impl Fn(&Place) -> u32) -> ArrayRef {
    Arc::new(Int64Array::from(partitions.map(|place| i64::from(before(place)) + 1)))
}

pub(super) fn percent_rank(partitions: &Partitions) -> ArrayRef {
    Arc::new(Float64Array::from(partitions.map(|place| {
        let others = place.partition().len() - 1;
        f64::from(place.peers().start - place.partition().start) / others.max(1) as f64
    })))
}

pub(super) fn cume_dist(partitions: &Partitions) -> ArrayRef {
    Arc::new(Float64Array::from(
        partitions.map(|place| f64::from(place.peers().end - place.partition().start) / place.partition().len() as f64),
    ))
}

/// As in PostgreSQL, the first row of a partition with a number of buckets sets that number, and counting starts there.
pub(super) fn ntile(partitions: &Partitions, buckets: &Int64Array) -> Result<ArrayRef> {
    let (mut first, mut invalid) = (None, false);
    let tiles = partitions.map(|place| {
        if place.row == place.partition().start || first.is_none() {
            first = buckets.is_valid(place.row as usize).then_some(place.row);
        }
        let count = buckets.value(first? as usize);
        invalid |= count <= 0;
        Some(tile(i64::from(place.row - first?), place.partition().len() as i64, count.max(1)) as i32 + 1)
    });
    if invalid {
        bail!(InvalidArgumentForNtileFunction, "argument of ntile must be greater than zero");
    }
    Ok(Arc::new(Int32Array::from(tiles)))
}

/// The rows that do not divide evenly go one each to the first buckets.
fn tile(position: i64, rows: i64, buckets: i64) -> i64 {
    let (size, larger) = (rows / buckets, rows % buckets);
    if position < larger * (size + 1) { position / (size + 1) } else { (position - larger) / size }
}
