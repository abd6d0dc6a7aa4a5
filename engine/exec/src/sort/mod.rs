//! Sorts, and windows. Rows are cut into partitions that sort on their own, on any thread and
//! within any memory: by ranges of the keys for a sort, and by hash for a window.

mod order;
mod ranges;
mod threshold;
mod top;
mod window;

use std::sync::Arc;

use oribi_functions::ColumnId;
use oribi_planner::plan::{Node, Plan, SortKey};
use oribi_types::Result;

pub(crate) use self::order::{SortColumn, order};
use self::top::{Top, scanned_column};
use crate::data::{Batch, Positions};
use crate::expression::{Computed, Frontier};
use crate::memory::Reservation;
use crate::meter::Meter;
use crate::piece::{Piece, concat_batches, load_all, partition, partition_count, total_bytes, total_rows};
use crate::pipeline::{Builder, Source, Stream, in_batches_holding, with_inputs};
use crate::query::Query;
use crate::scan::Consumer;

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
        let (sorter, input) = self.keyed(meter, input, keys.to_vec(), needed, top.is_some()).await?;
        let frontier = frontier.and_then(|(column, _)| self.frontiers.remove(&column));
        let (query, needed) = (&self.query, needed.to_vec());
        let partitions = match top {
            Some(limit) => {
                let tops =
                    input.drain(query.threads(), meter, || Top::new(sorter.clone(), limit, frontier.clone())).await?;
                vec![tops.into_iter().flat_map(Top::into_pieces).collect()]
            }
            None => sorter.ranges(input.collect(meter).await?).await?,
        };
        let sort = move |pieces: Vec<Piece>| {
            let (sorted, reservation) = sorter.sorted(pieces)?;
            Ok(in_batches_holding(sorted.only(&needed), reservation))
        };
        let source = Source::of(partitions, meter, sort);
        let mut stream = match limit {
            Some(limit) => Stream::new(query, &meter.timing_only(), source).limited(meter, 0, limit),
            None => Stream::new(query, meter, source),
        };
        stream.is_ordered = true;
        Ok(stream)
    }

    /// The `kept` columns of `input`, with its keys.
    async fn keyed(
        &mut self,
        meter: &Meter,
        input: &Plan,
        keys: Vec<SortKey>,
        kept: &[ColumnId],
        is_top: bool,
    ) -> Result<(Arc<Sorter>, Stream)> {
        let computed = Computed::all(&self.query, meter, keys.iter().map(|key| &key.expr));
        let read = with_inputs(kept, keys.iter().map(|key| &key.expr));
        // A column that compares as it is stored is its own key.
        let own = |key: &SortKey| key.expr.as_column().filter(|_| oribi_functions::compares_as_stored(&key.expr.ty));
        let mut stream = match &input.node {
            Node::Scan(scan) if is_top && keys.iter().all(|key| own(key).is_some()) => {
                self.scan(&self.query.meter(input), scan, &read, Consumer::TopN)
            }
            _ => self.stream(input, &read).await?,
        };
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

    /// Cuts rows into partitions, each of which sorts wholly before the next.
    async fn ranges(self: &Arc<Self>, pieces: Vec<Piece>) -> Result<Vec<Vec<Piece>>> {
        let count = partition_count(&self.query, &pieces, PARTITION_ROWS, MEMORY_OVERHEAD);
        let router = self.meter.time(|| ranges::router(self, &pieces, count))?;
        partition(&self.query, &self.meter, pieces, count, router).await
    }

    /// Sorts one partition. With no rows, the batch has no columns.
    fn sorted(&self, pieces: Vec<Piece>) -> Result<(Batch, Reservation)> {
        let (batch, reservation) = self.joined(pieces, order::BYTES_PER_ROW)?;
        Ok((if batch.rows == 0 { batch } else { batch.select(&self.order(&batch)) }, reservation))
    }

    /// Pieces as one batch, and the memory for that and for `row_bytes` more for each row.
    fn joined(&self, pieces: Vec<Piece>, row_bytes: usize) -> Result<(Batch, Reservation)> {
        let mut reservation = self.query.reservation();
        reservation.resize(total_bytes(&pieces) + total_rows(&pieces) * row_bytes)?;
        Ok((if pieces.is_empty() { Batch::default() } else { concat_batches(&load_all(&pieces)?)? }, reservation))
    }
}
