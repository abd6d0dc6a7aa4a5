//! Cuts rows into ranges of the sort order that are about equal in size, by sampling.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, DynComparator, make_comparator};
use arrow::compute::SortOptions;
use oribi_types::{Layout, Result};

use super::Sorter;
use crate::data::hash::as_bytes;
use crate::data::{Batch, Positions};
use crate::piece::{Piece, Router, concat_batches, total_rows};

const SAMPLES_PER_PARTITION: usize = 32;

pub(super) fn router(sorter: &Arc<Sorter>, pieces: &[Piece], count: usize) -> Result<Router> {
    if count == 1 {
        return Ok(Box::new(|batch| Ok(vec![0; batch.rows])));
    }
    let ids: Vec<_> = sorter.keys.iter().map(|(id, _)| *id).collect();
    let step = (total_rows(pieces) / (count * SAMPLES_PER_PARTITION)).max(1);
    let (mut samples, mut next) = (Vec::new(), 0);
    for piece in pieces {
        let rows: Positions = (next as u32..piece.rows as u32).step_by(step).collect();
        next = next + rows.len() * step - piece.rows;
        if !rows.is_empty() {
            samples.push(piece.load()?.only(&ids).select(&rows).retained());
        }
    }
    let sample = concat_batches(&samples)?;
    let order = sorter.order(&sample);
    let splitters = sample.select(&(1..count).map(|index| order[index * order.len() / count]).collect());
    let splitters = Splitters::new(sorter.clone(), &splitters);
    Ok(Box::new(move |batch| splitters.route(batch)))
}

/// The first row of each partition but the first.
struct Splitters {
    sorter: Arc<Sorter>,
    keys: Vec<ArrayRef>,
    count: usize,
    /// Integers that ascend with the first key, if there are such. Only rows that tie on them are compared.
    first_key: Option<Vec<i64>>,
}

impl Splitters {
    fn new(sorter: Arc<Sorter>, rows: &Batch) -> Splitters {
        let keys = sorter.keys.iter().map(|(id, _)| rows.column(*id).array()).collect();
        Splitters { keys, count: rows.rows, first_key: first_key(&sorter, rows), sorter }
    }

    fn route(&self, batch: &Batch) -> Result<Vec<u32>> {
        let comparators = self.sorter.keys.iter().zip(&self.keys).map(|((id, key), splitters)| {
            let options = SortOptions { descending: key.descending, nulls_first: key.nulls_first };
            make_comparator(splitters, &batch.column(*id).array(), options)
        });
        let comparators = comparators.collect::<Result<Vec<DynComparator>, _>>()?;
        let all: Vec<usize> = (0..self.count).collect();
        let integers = self.first_key.as_ref().zip(first_key(&self.sorter, batch));
        let route = |row: usize| {
            let mut candidates = 0..self.count;
            if let Some((splitters, values)) = &integers {
                candidates.start = splitters.partition_point(|splitter| *splitter < values[row]);
                if splitters.get(candidates.start) != Some(&values[row]) {
                    return candidates.start as u32;
                }
                candidates.end = splitters.partition_point(|splitter| *splitter <= values[row]);
            }
            let compare = |splitter: &usize| {
                comparators
                    .iter()
                    .map(|compare| compare(*splitter, row))
                    .find(|order| order.is_ne())
                    .unwrap_or(Ordering::Equal)
            };
            let below =
                candidates.start + all[candidates.clone()].partition_point(|splitter| compare(splitter).is_lt());
            let equal = match all[below..candidates.end].first().map(compare) {
                Some(Ordering::Equal) => {
                    all[below..candidates.end].partition_point(|splitter| compare(splitter).is_eq())
                }
                _ => 0,
            };
            // A key that is several splitters may go on any side of them, which spreads a frequent one.
            (below + row % equal.max(1)) as u32
        };
        Ok((0..batch.rows).map(route).collect())
    }
}

fn first_key(sorter: &Sorter, batch: &Batch) -> Option<Vec<i64>> {
    let (id, key) = sorter.keys.first()?;
    let column = batch.column(*id);
    let mut values = if matches!(key.expr.ty.layout(), Layout::Text | Layout::Bytes) {
        let strings =
            Some(column.array()).filter(|array| array.null_count() == 0 && !array.data_type().is_primitive())?;
        as_bytes(&strings).iter().flatten().map(prefix).collect()
    } else {
        column.ints().filter(|ints| ints.nulls().is_none())?.values::<i64>()
    };
    if key.descending {
        values.iter_mut().for_each(|value| *value = !*value);
    }
    Some(values)
}

/// The first eight bytes, as an integer in their order.
fn prefix(bytes: &[u8]) -> i64 {
    let first = bytes
        .first_chunk::<8>()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    i64::from_be_bytes(first) ^ i64::MIN
}
