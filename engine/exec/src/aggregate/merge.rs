//! The second phase: partitions that share no group, each finished by the thread that reads it.

use std::sync::Arc;

use oribi_types::Result;

use super::Aggregator;
use super::partial::{Partial, PartialSink};
use super::table::{Output, States, Table};
use crate::data::hash::hash_rows;
use crate::data::{BATCH_ROWS, Batch, mask};
use crate::expression::comparable_column;
use crate::piece::{Piece, by_hash, concat_batches, load_all, partition, partition_count, total_bytes, total_rows};
use crate::pipeline::{Pace, Source, in_batches};

/// A partition's table fits in the CPU's own cache.
const PARTITION_ROWS: usize = 1 << 15;
/// Runs that overlap more than this many others, on average, are merged by hash.
const MAX_OVERLAP: usize = 8;
/// States for other nodes are merged first only if that should leave no more than this share of them.
const MAX_KEPT_SHARE: f64 = 0.5;

impl Aggregator {
    pub(super) async fn merge(self: Arc<Self>, mut sinks: Vec<PartialSink>) -> Result<Source> {
        sinks.retain(|sink| sink.table.is_some() || !sink.partials.is_empty());
        let sizes: Vec<_> = sinks.iter().flat_map(|sink| &sink.table).map(|table| table.groups.len()).collect();
        let (groups, largest) = (sizes.iter().sum::<usize>(), sizes.into_iter().max().unwrap_or(0));
        // One thread adds all but the largest table's groups; partitions share all groups among all threads.
        let is_cheap_alone = groups - largest <= PARTITION_ROWS.max(groups / self.query.threads());
        if is_cheap_alone && sinks.iter().all(|sink| sink.partials.is_empty() && sink.has_spare_memory()) {
            return self.merge_into_largest(sinks).await.map(Source::of_batch);
        }
        let flush = |mut sink: PartialSink| sink.flush().map(|()| sink.partials);
        let partials: Vec<Partial> =
            self.query.parallel(groups, &self.meter, sinks, flush).await?.into_iter().flatten().collect();
        if let Some(partitions) = self.meter.time(|| self.partition_runs(&partials)) {
            return Ok(Source::of(partitions, &self.meter.clone(), move |pieces| match pieces.as_slice() {
                [distinct] => self.finish_distinct(distinct.load()?).map(in_batches),
                _ => self.merge_partition(&pieces, &Batch::default()).map(in_batches),
            }));
        }
        let pieces: Vec<_> = partials.into_iter().map(|partial| partial.piece).collect();
        // The nodes that get these states will merge them anyway.
        if self.output() == Output::Partial && self.expected_rows > total_rows(&pieces) as f64 * MAX_KEPT_SHARE {
            return Ok(Source::of(pieces, &self.meter, |piece| piece.load().map(in_batches)));
        }
        let partitions = self.partition(pieces, 2).await?;
        Ok(Source::of(partitions, &self.meter.clone(), move |(pieces, standing)| {
            self.merge_partition(&pieces, &standing).map(in_batches)
        }))
    }

    async fn merge_into_largest(self: &Arc<Self>, mut sinks: Vec<PartialSink>) -> Result<Batch> {
        let mut tables: Vec<Table> = sinks.iter_mut().filter_map(|sink| sink.table.take()).collect();
        tables.sort_by_key(|table| table.groups.len());
        let (mut largest, mut pace) = (tables.pop().map_or_else(|| Table::new(self), Ok)?, Pace::start());
        for table in tables {
            for partial in self.meter.time(|| table.finish(Output::Partial))?.chunks(BATCH_ROWS) {
                self.meter.time(|| largest.merge(&partial))?;
                pace.step().await;
            }
        }
        largest.assign(&self.standing)?;
        self.meter.time(|| largest.finish(self.output()))
    }

    /// Aggregates input rows that have their keys, a whole partition at a time.
    pub(super) async fn complete(self: Arc<Self>, rows: Vec<Piece>) -> Result<Source> {
        let partitions = self.partition(rows, 4).await?;
        Ok(Source::of(partitions, &self.meter.clone(), move |(pieces, standing)| {
            let (mut table, mut reservation) = (Table::new(&self)?, self.query.reservation());
            if !pieces.is_empty() {
                reservation.resize(total_bytes(&pieces) * 2)?;
                table.update(&concat_batches(&load_all(&pieces)?)?)?;
                reservation.grow(table.memory())?;
            }
            table.assign(&standing)?;
            table.finish(self.output()).map(in_batches)
        }))
    }

    /// Partitions by hash, each with the standing groups that belong to it.
    async fn partition(self: &Arc<Self>, pieces: Vec<Piece>, overhead: usize) -> Result<Vec<(Vec<Piece>, Batch)>> {
        let count =
            if self.keys.is_empty() { 1 } else { partition_count(&self.query, &pieces, PARTITION_ROWS, overhead) };
        let aggregator = self.clone();
        let route = move |batch: &Batch| {
            let keys = aggregator.keys.iter().map(|(key, _)| comparable_column(batch.column(key.id).clone(), &key.ty));
            Ok(by_hash(hash_rows(batch.rows, &keys.collect::<Result<Vec<_>>>()?), count))
        };
        let routes = route(&self.standing)?;
        let standing = (0..count as u32).map(|partition| {
            let is_here: Vec<u8> = routes.iter().map(|&route| u8::from(route == partition)).collect();
            self.standing.select(&mask::positions(&is_here))
        });
        Ok(partition(&self.query, &self.meter, pieces, count, Box::new(route))
            .await?
            .into_iter()
            .zip(standing)
            .collect())
    }

    /// Cuts runs of ordered groups at each other's starts. Most parts are then alone in their range of keys.
    fn partition_runs(&self, partials: &[Partial]) -> Option<Vec<Vec<Piece>>> {
        let mut runs = partials.iter().map(|partial| partial.run).collect::<Option<Vec<_>>>()?;
        if self.standing.rows > 0 || partials.iter().map(|partial| partial.piece.rows).sum::<usize>() < PARTITION_ROWS {
            return None;
        }
        runs.sort_unstable();
        let (mut starts, mut reached) = (Vec::new(), i128::MIN);
        for (first, last) in runs.into_iter().map(|(first, last)| (i128::from(first), i128::from(last))) {
            // A group that straddles two runs gets a partition to itself.
            starts.extend([first].into_iter().chain((first == reached).then_some(first + 1)));
            reached = reached.max(last);
        }
        starts.sort_unstable();
        starts.dedup();
        let mut partitions: Vec<Vec<Piece>> = starts.iter().map(|_| Vec::new()).collect();
        let mut cuts = 0;
        for Partial { piece, run } in partials {
            let keys = piece.slice(0, piece.rows)?.load().ok()?.column(self.keys[0].0.id).ints()?;
            let (mut index, mut row) =
                (starts.partition_point(|&start| start <= run.unwrap_or_default().0.into()) - 1, 0);
            while row < piece.rows {
                let end = starts.get(index + 1).map_or(piece.rows, |&next| keys.count_below(next));
                partitions[index].extend(piece.slice(row, end - row).filter(|_| end > row));
                (index, row, cuts) = (index + 1, end, cuts + 1);
            }
            if cuts > partials.len() * MAX_OVERLAP {
                return None;
            }
        }
        let fits = |pieces: &Vec<Piece>| pieces.len() == 1 || total_bytes(pieces) * 4 <= self.query.working_memory();
        partitions.iter().all(fits).then_some(partitions)
    }

    fn merge_partition(self: &Arc<Self>, pieces: &[Piece], standing: &Batch) -> Result<Batch> {
        let (mut table, mut reservation) = (Table::new(self)?, self.query.reservation());
        for piece in pieces {
            piece.load()?.chunks(BATCH_ROWS).try_for_each(|partial| table.merge(&partial))?;
            reservation.resize(table.memory())?;
        }
        if standing.rows > 0 {
            table.assign(standing)?;
        }
        table.finish(self.output())
    }

    /// Partial states of which no two are of one group.
    fn finish_distinct(self: &Arc<Self>, partial: Batch) -> Result<Batch> {
        if self.generals.is_empty() || self.output() == Output::Partial {
            return Ok(partial);
        }
        let mut states = States::new(self)?;
        states.merge(&partial, &(0..partial.rows as u32).collect(), partial.rows)?;
        let keys: Vec<_> = self.keys.iter().map(|(key, _)| key.id).collect();
        Ok(partial.only(&keys).beside(states.finish(partial.rows, self.output())?))
    }
}
