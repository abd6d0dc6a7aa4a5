//! Brings a window's rows together, partition by partition and in order, for [`crate::window`] to evaluate.

use std::sync::Arc;

use oribi_functions::{ColumnId, Expr};
use oribi_planner::plan::{SortKey, Window};
use oribi_types::Result;

use super::{MEMORY_OVERHEAD, PARTITION_ROWS, Sorter, order};
use crate::data::Batch;
use crate::data::hash::hash_rows;
use crate::memory::Reservation;
use crate::meter::Meter;
use crate::piece::{Piece, by_hash, partition, partition_count, total_bytes, total_rows};
use crate::pipeline::{Builder, MORSEL_ROWS, Source, Stream, in_batches_holding, with_inputs};
use crate::window::{bytes_per_row, evaluate};

struct Windowing {
    sorter: Arc<Sorter>,
    window: Window,
    needed: Vec<ColumnId>,
}

impl Builder {
    pub(crate) async fn window(&mut self, meter: &Meter, window: &Window, needed: &[ColumnId]) -> Result<Stream> {
        let ascending = |expr: &Expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false };
        let keys: Vec<_> = window.partition_by.iter().map(ascending).chain(window.order_by.iter().cloned()).collect();
        let calls = window.calls.iter().flat_map(|(_, call)| call.arguments.iter().chain(&call.filter));
        let read = with_inputs(needed, calls.chain(keys.iter().map(|key| &key.expr)));
        let (sorter, input) = self.keyed(meter, &window.input, keys, &read, false).await?;
        let pieces = input.collect(meter).await?;
        let windowing = Windowing { sorter, window: window.clone(), needed: needed.to_vec() };
        if window.partition_by.is_empty() {
            windowing.whole(pieces).await
        } else {
            windowing.by_partition(pieces).await
        }
    }
}

impl Windowing {
    async fn by_partition(self, pieces: Vec<Piece>) -> Result<Stream> {
        let (query, meter) = (&self.sorter.query.clone(), &self.sorter.meter.clone());
        let ids: Vec<_> = self.sorter.keys[..self.window.partition_by.len()].iter().map(|(id, _)| *id).collect();
        let buffers = (total_rows(&pieces) * bytes_per_row(&self.window)).div_ceil(total_bytes(&pieces).max(1));
        let count = partition_count(query, &pieces, PARTITION_ROWS, MEMORY_OVERHEAD + buffers);
        let route =
            move |batch: &Batch| Ok(by_hash(hash_rows(batch.rows, ids.iter().map(|id| batch.column(*id))), count));
        let partitions = partition(query, meter, pieces, count, Box::new(route)).await?;
        let evaluate = move |pieces| {
            let (sorted, mut reservation) = self.sorter.sorted(pieces)?;
            reservation.grow(sorted.rows * bytes_per_row(&self.window).saturating_sub(order::BYTES_PER_ROW))?;
            Ok(in_batches_holding(self.results(sorted)?, reservation))
        };
        let mut stream = Stream::new(query, meter, Source::of(partitions, meter, evaluate));
        stream.is_ordered = count == 1;
        Ok(stream)
    }

    /// All rows are one partition. Threads share its sort and what follows, but not the functions.
    async fn whole(self, mut pieces: Vec<Piece>) -> Result<Stream> {
        let Sorter { query, meter, keys } = &*self.sorter;
        if !keys.is_empty() {
            let (rows, sorter) = (total_rows(&pieces), self.sorter.clone());
            let ranges = self.sorter.ranges(pieces).await?.into_iter().filter(|range| !range.is_empty()).collect();
            let sort = move |range| {
                let (sorted, _reservation) = sorter.sorted(range)?;
                Piece::keep(&sorter.query, &sorter.meter, &sorted)
            };
            pieces = query.parallel(rows, meter, ranges, sort).await?;
        }
        let (results, reservation): (_, Arc<Reservation>) = meter.time(|| -> Result<_> {
            let (sorted, reservation) = self.sorter.joined(pieces, bytes_per_row(&self.window))?;
            Ok((self.results(sorted)?, reservation.into()))
        })?;
        let share = move |morsel| Ok(in_batches_holding(morsel, reservation.clone()));
        let mut stream = Stream::new(query, meter, Source::of(results.chunks(MORSEL_ROWS).collect(), meter, share));
        stream.is_ordered = true;
        Ok(stream)
    }

    fn results(&self, sorted: Batch) -> Result<Batch> {
        if sorted.rows == 0 {
            return Ok(sorted);
        }
        let results = evaluate(&self.window, &sorted, &self.sorter.query)?;
        let results = self.window.calls.iter().zip(results).map(|((id, _), array)| (*id, array.into()));
        Ok(sorted.only(&self.needed).beside(Batch::new(sorted.rows, results)))
    }
}
