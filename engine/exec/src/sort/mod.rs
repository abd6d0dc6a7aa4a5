//! Sorts, and windows. Rows are cut into partitions that sort on their own, on any thread and
//! within any memory: by ranges of the keys for a sort, and by hash for a window.

mod order;
mod ranges;
mod top;

use std::sync::Arc;

use oribi_functions::{ColumnId, Expr};
use oribi_planner::plan::{Plan, SortKey, Window};
use oribi_types::Result;

pub(crate) use self::order::{SortColumn, order};
use self::top::{Top, scanned_column};
use crate::data::hash::hash_rows;
use crate::data::{Batch, Positions};
use crate::expression::{Computed, Frontier};
use crate::memory::Reservation;
use crate::meter::Meter;
use crate::piece::{Piece, by_hash, concat_batches, load_all, partition, partition_count, total_bytes, total_rows};
use crate::pipeline::{Batches, Builder, Source, Stream, in_batches, with_inputs};
use crate::query::Query;

const PARTITION_ROWS: usize = 1 << 16;
/// A larger limit is as cheap to apply after a full sort.
const MAX_TOP_ROWS: usize = 1 << 16;
/// A partition being sorted is held as pieces, as whole columns, and as keys.
const MEMORY_OVERHEAD: usize = 3;

struct Sorter {
    query: Arc<Query>,
    meter: Meter,
    /// Each key's comparable value travels with its row, under an id of its own.
    keys: Vec<(ColumnId, SortKey)>,
}

impl Builder {
    pub(crate) async fn sort(
        &mut self,
        meter: &Meter,
        input: &Plan,
        keys: &[SortKey],
        limit: Option<u64>,
        needed: &[ColumnId],
    ) -> Result<Stream> {
        let limit = limit.map(|limit| usize::try_from(limit).unwrap_or(usize::MAX));
        let top = limit.filter(|limit| *limit <= MAX_TOP_ROWS);
        let first = keys
            .first()
            .filter(|key| top.is_some() && key.expr.ty.orders_as_integer() && self.query.settings().runtime_filters);
        let frontier =
            first.and_then(|key| Some((scanned_column(input, key.expr.as_column()?)?, Arc::new(Frontier::new(key)))));
        self.frontiers.extend(frontier.clone());
        let (sorter, input) = self.keyed(meter, input, keys.to_vec(), needed).await?;
        let frontier = frontier.and_then(|(column, _)| self.frontiers.remove(&column));
        let (query, needed) = (&self.query, needed.to_vec());
        let partitions = match top {
            Some(limit) => {
                let tops =
                    input.drain(query.threads(), meter, || Top::new(sorter.clone(), limit, frontier.clone())).await?;
                vec![tops.into_iter().flat_map(Top::into_pieces).collect()]
            }
            None => {
                let pieces = input.collect(meter).await?;
                let count = partition_count(query, &pieces, PARTITION_ROWS, MEMORY_OVERHEAD);
                let router = meter.time(|| ranges::router(&sorter, &pieces, count))?;
                partition(query, meter, pieces, count, router).await?
            }
        };
        let sort = move |pieces: Vec<Piece>| sorter.with_sorted(pieces, |sorted| Ok(sorted.only(&needed)));
        let source = Source::of(partitions, meter, sort);
        let mut stream = match limit {
            Some(limit) => Stream::new(query, &meter.timing_only(), source).limited(meter, 0, limit),
            None => Stream::new(query, meter, source),
        };
        stream.is_ordered = true;
        Ok(stream)
    }

    pub(crate) async fn window(&mut self, meter: &Meter, window: &Window, needed: &[ColumnId]) -> Result<Stream> {
        let ascending = |expr: &Expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false };
        let keys: Vec<_> = window.partition_by.iter().map(ascending).chain(window.order_by.iter().cloned()).collect();
        let calls = window.calls.iter().flat_map(|(_, call)| call.arguments.iter().chain(&call.filter));
        let read = with_inputs(needed, calls.chain(keys.iter().map(|key| &key.expr)));
        let (sorter, input) = self.keyed(meter, &window.input, keys, &read).await?;
        let (query, pieces) = (&self.query, input.collect(meter).await?);

        let ids: Vec<_> = sorter.keys[..window.partition_by.len()].iter().map(|(id, _)| *id).collect();
        let count = if ids.is_empty() { 1 } else { partition_count(query, &pieces, PARTITION_ROWS, MEMORY_OVERHEAD) };
        let route =
            move |batch: &Batch| Ok(by_hash(hash_rows(batch.rows, ids.iter().map(|id| batch.column(*id))), count));
        let partitions = partition(query, meter, pieces, count, Box::new(route)).await?;
        let (window, needed) = (window.clone(), needed.to_vec());
        let evaluate = move |pieces| {
            sorter.with_sorted(pieces, |sorted| {
                let results = crate::window::evaluate(
                    &window,
                    sorted.rows,
                    &|id| sorted.column(id).array(),
                    &sorter.query.context,
                )?;
                let results = window.calls.iter().zip(results).map(|((id, _), array)| (*id, array.into()));
                Ok(sorted.only(&needed).beside(Batch::new(sorted.rows, results)))
            })
        };
        let mut stream = Stream::new(query, meter, Source::of(partitions, meter, evaluate));
        stream.is_ordered = count == 1;
        Ok(stream)
    }

    /// The `kept` columns of `input`, with its keys.
    async fn keyed(
        &mut self,
        meter: &Meter,
        input: &Plan,
        keys: Vec<SortKey>,
        kept: &[ColumnId],
    ) -> Result<(Arc<Sorter>, Stream)> {
        let computed = Computed::all(&self.query, meter, keys.iter().map(|key| &key.expr))?;
        let mut stream = self.stream(input, &with_inputs(kept, keys.iter().map(|key| &key.expr))).await?;
        // A column that compares as it is stored is its own key.
        let own = |key: &SortKey| key.expr.as_column().filter(|_| oribi_functions::compares_as_stored(&key.expr.ty));
        let keys = keys.into_iter().map(|key| (own(&key).unwrap_or_else(|| self.query.scratch_id()), key)).collect();
        let sorter = Arc::new(Sorter { query: self.query.clone(), meter: meter.clone(), keys });
        let (keying, kept) = (sorter.clone(), kept.to_vec());
        stream.map(&meter.timing_only(), move |batch| {
            let mut keyed = batch.only(&kept);
            for ((id, _), computed) in keying.keys.iter().zip(&computed) {
                if keyed.get(*id).is_none() {
                    keyed = keyed.with(*id, computed.comparable(&batch)?);
                }
            }
            Ok(keyed)
        });
        Ok((sorter, stream))
    }
}

impl Sorter {
    fn order(&self, batch: &Batch) -> Positions {
        let keys: Vec<_> = self.keys.iter().map(|(id, key)| SortColumn::new(batch.column(*id), key)).collect();
        order(&keys, batch.rows)
    }

    /// Sorts one partition and gives the batches that `finish` makes of it, unless it is empty.
    fn with_sorted(&self, pieces: Vec<Piece>, finish: impl FnOnce(Batch) -> Result<Batch>) -> Result<Batches> {
        if pieces.is_empty() {
            return Ok(in_batches(Batch::default()));
        }
        let mut reservation: Reservation = self.query.reservation();
        reservation.resize(total_bytes(&pieces) + total_rows(&pieces) * order::BYTES_PER_ROW)?;
        let batch = concat_batches(&load_all(&pieces)?)?;
        drop(pieces);
        let batches = in_batches(finish(batch.select(&self.order(&batch)))?);
        Ok(Box::new(batches.inspect(move |_| {
            let _held_until_the_last_batch = &reservation;
        })))
    }
}
