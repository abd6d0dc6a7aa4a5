//! A join whose right side does not fit: equal keys have equal hashes, so partitions join on their own.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use oribi_types::Result;

use super::table::Table;
use super::{Joiner, probe};
use crate::data::Batch;
use crate::data::hash::hash_rows;
use crate::piece::{Piece, Router, by_hash, load_all, partition, partition_count, total_bytes};
use crate::pipeline::{Batches, Source, Stream, flatten, in_batches};

pub(super) async fn join(joiner: Arc<Joiner>, build: Vec<Piece>, probe: Vec<Piece>) -> Result<Stream> {
    let (query, meter) = (joiner.query.clone(), joiner.meter.clone());
    let count = partition_count(&query, &build, usize::MAX, 3);
    meter.count("Partitions", count);
    let router = || -> Router {
        let joiner = joiner.clone();
        Box::new(move |batch: &Batch| {
            Ok(by_hash(hash_rows(batch.rows, joiner.keys.iter().map(|key| batch.column(key.id))), count))
        })
    };
    let build = partition(&query, &meter, build, count, router()).await?;
    let probe = partition(&query, &meter, probe, count, router()).await?;
    let morsels =
        build.into_iter().zip(probe).map(move |(build, probe)| Ok(join_one(joiner.clone(), build, probe).boxed()));
    Ok(Stream::new(&query, &meter, Source { morsels: stream::iter(morsels).boxed(), parallelism: count }))
}

async fn join_one(joiner: Arc<Joiner>, build: Vec<Piece>, probe: Vec<Piece>) -> Result<Batches> {
    let mut loaded = joiner.query.reservation();
    loaded.resize(total_bytes(&build))?;
    let (table, _) = Table::build(&joiner, load_all(&build)?, false).await?;
    let probed = table.clone();
    let batches = flatten(probe.into_iter().map(|piece| piece.load().map(in_batches)));
    let matches = flatten(batches.map(move |batch| probe::probe(probed.clone(), batch?)));
    let ranges = if joiner.tracks_right() { table.ranges() } else { Vec::new() };
    Ok(Box::new(matches.chain(ranges.into_iter().flat_map(move |rows| in_batches(table.leftovers(rows))))))
}
