//! A join whose right side does not fit. Equal keys have equal hashes, so partitions join on their own.
//!
//! A partition that is still too large, because one key is frequent or there is no key, is built a
//! slice at a time. Its left rows probe every slice, and are settled once all have been probed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use futures::{FutureExt, StreamExt, stream};
use oribi_types::Result;

use super::Joiner;
use super::probe::{Outcomes, probe, settled};
use super::table::Table;
use crate::data::hash::hash_rows;
use crate::data::{BATCH_ROWS, Batch};
use crate::memory::Reservation;
use crate::piece::{Piece, Router, bundle, by_hash, load_all, partition, partition_count, total_bytes, total_rows};
use crate::pipeline::{Batches, Source, Stream, flatten, in_batches};

/// A table takes this many times the size of its rows while it is being built.
const MEMORY_OVERHEAD: usize = 3;
/// And its index up to this much for each.
const INDEX_BYTES_PER_ROW: usize = 64;

/// The left rows of one partition.
struct Left {
    pieces: Vec<Piece>,
    /// For each batch of each piece, if they probe several slices.
    outcomes: Option<(Vec<Vec<Outcomes>>, Reservation)>,
}

pub(super) async fn join(joiner: Arc<Joiner>, build: Vec<Piece>, probe: Vec<Piece>) -> Result<Stream> {
    let (query, meter) = (joiner.query.clone(), joiner.meter.clone());
    // Where a NULL is unknown to every row, it cannot be kept to one partition.
    let is_divisible = !joiner.keys.is_empty() && !joiner.is_null_aware;
    let count = if is_divisible { partition_count(&query, &build, usize::MAX, 2 * MEMORY_OVERHEAD) } else { 1 };
    let router = || -> Router {
        let joiner = joiner.clone();
        Box::new(move |batch: &Batch| {
            Ok(by_hash(hash_rows(batch.rows, joiner.keys.iter().map(|key| batch.column(key.id))), count))
        })
    };
    let build = partition(&query, &meter, build, count, router()).await?;
    let probe = partition(&query, &meter, probe, count, router()).await?;

    let (mut tasks, mut unsettled) = (Vec::new(), Vec::new());
    for (build, probe) in build.into_iter().zip(probe) {
        let mut slices =
            bundle(build, query.working_memory() / INDEX_BYTES_PER_ROW, query.working_memory() / MEMORY_OVERHEAD);
        slices.resize_with(slices.len().max(1), Vec::new);
        let left = Arc::new(Left::new(&joiner, probe, slices.len() > 1)?);
        unsettled.extend(left.outcomes.is_some().then(|| left.clone()));
        tasks.extend(slices.into_iter().map(|slice| (slice, left.clone())));
    }
    meter.count("Partitions", tasks.len());
    let (parallelism, owner) = (tasks.len(), joiner.clone());
    let morsels = tasks.into_iter().map(move |(build, left)| Ok(join_slice(owner.clone(), build, left).boxed()));
    let mut stream = Stream::new(&query, &meter, Source { morsels: stream::iter(morsels).boxed(), parallelism });
    let settle = move |left: Arc<Left>| {
        let joiner = joiner.clone();
        Ok(left.each_batch(move |batch, outcomes| {
            let outcomes = outcomes.iter().flat_map(|outcomes| outcomes.iter()).map(|outcome| outcome.load(Relaxed));
            Ok(in_batches(settled(&joiner, &batch, outcomes.collect())))
        }))
    };
    stream.append(Stream::new(&query, &meter, Source::of(unsettled, &meter, settle)));
    Ok(stream)
}

async fn join_slice(joiner: Arc<Joiner>, build: Vec<Piece>, left: Arc<Left>) -> Result<Batches> {
    let mut loaded = joiner.query.reservation();
    loaded.resize(total_bytes(&build))?;
    let (table, _) = Table::build(&joiner, load_all(&build)?, false).await?;
    let probed = table.clone();
    let matches = left.each_batch(move |batch, outcomes| probe(probed.clone(), batch, outcomes));
    let ranges = if joiner.tracks_right() { table.ranges() } else { Vec::new() };
    Ok(Box::new(matches.chain(ranges.into_iter().flat_map(move |rows| in_batches(table.leftovers(rows))))))
}

impl Left {
    fn new(joiner: &Joiner, pieces: Vec<Piece>, is_sliced: bool) -> Result<Left> {
        if !is_sliced || !(joiner.is_existential() || joiner.pads_right()) {
            return Ok(Left { pieces, outcomes: None });
        }
        let mut reservation = joiner.query.reservation();
        reservation.resize(total_rows(&pieces))?;
        let unmatched = |piece: &Piece| {
            let starts = (0..piece.rows).step_by(BATCH_ROWS);
            starts.map(|start| (start..piece.rows).take(BATCH_ROWS).map(|_| AtomicU8::default()).collect()).collect()
        };
        Ok(Left { outcomes: Some((pieces.iter().map(unmatched).collect(), reservation)), pieces })
    }

    fn each_batch(
        self: Arc<Self>,
        work: impl Fn(Batch, Option<Outcomes>) -> Result<Batches> + Clone + Send + 'static,
    ) -> Batches {
        flatten((0..self.pieces.len()).map(move |piece| {
            let (left, work) = (self.clone(), work.clone());
            let batches = self.pieces[piece].load()?.chunks(BATCH_ROWS).enumerate();
            Ok(flatten(batches.map(move |(index, batch)| {
                work(batch, left.outcomes.as_ref().map(|(outcomes, _)| outcomes[piece][index].clone()))
            })))
        }))
    }
}
