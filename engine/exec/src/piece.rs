//! Rows that an operator keeps: in memory while there is some to spare, and on disk otherwise.
//!
//! Joins, aggregates, sorts and windows all outgrow memory in one way: [`partition`] their pieces
//! until each part fits, then work on the parts one at a time.

use std::sync::Arc;

use oribi_functions::ColumnId;
use oribi_types::Result;

use crate::data::hash::mix;
use crate::data::{Batch, Column, Positions, concat, mask};
use crate::memory::Reservation;
use crate::meter::Meter;
use crate::query::Query;
use crate::simd::multiversion;
use crate::spill::Spilled;

const MAX_PARTITIONS: usize = 1024;
/// Up to this many, a vector pass for each partition beats counting, whose few counters wait for each other.
const FEW_PARTITIONS: usize = 8;
/// Pieces are joined before they are split, so that each partition gets about this many rows at a time.
const SPLIT_ROWS: usize = 1024;

/// Gives the partition of each row of a batch.
pub(crate) type Router = Box<dyn Fn(&Batch) -> Result<Vec<u32>> + Send + Sync>;

pub(crate) struct Piece {
    pub rows: usize,
    /// Its size in memory.
    pub bytes: usize,
    place: Place,
}

enum Place {
    Memory { batch: Batch, reservation: Arc<Reservation> },
    Disk(Spilled),
}

impl Piece {
    pub fn keep(query: &Query, meter: &Meter, batch: &Batch) -> Result<Piece> {
        let (rows, batch) = (batch.rows, batch.retained());
        Ok(Piece::keep_slices(query, meter, &batch, &[rows])?.remove(0))
    }

    /// Keeps consecutive slices of `batch`, which holds on to nothing but its own rows.
    pub fn keep_slices(query: &Query, meter: &Meter, batch: &Batch, lengths: &[usize]) -> Result<Vec<Piece>> {
        let bytes = batch.memory();
        let mut reservation = query.reservation();
        let reservation = reservation.resize_if_spare(bytes).then(|| Arc::new(reservation));
        let mut start = 0;
        let keep = |&rows: &usize| {
            let slice = batch.slice(start, rows);
            start += rows;
            let place = match &reservation {
                Some(reservation) => Place::Memory { batch: slice, reservation: reservation.clone() },
                None => {
                    let spilled = query.resources.spill.write(&mut query.spill_files.mine(), &slice)?;
                    query.monitor.add_spilled(meter, spilled.bytes);
                    Place::Disk(spilled)
                }
            };
            Ok(Piece { rows, bytes: (bytes * rows).div_ceil(batch.rows.max(1)), place })
        };
        lengths.iter().map(keep).collect()
    }

    pub fn is_spilled(&self) -> bool {
        matches!(self.place, Place::Disk(_))
    }

    /// Some of the rows of a piece that is in memory.
    pub fn slice(&self, start: usize, rows: usize) -> Option<Piece> {
        let Place::Memory { batch, reservation } = &self.place else { return None };
        let place = Place::Memory { batch: batch.slice(start, rows), reservation: reservation.clone() };
        Some(Piece { rows, bytes: self.bytes * rows / self.rows, place })
    }

    pub fn load(&self) -> Result<Batch> {
        match &self.place {
            Place::Memory { batch, .. } => Ok(batch.clone()),
            Place::Disk(spilled) => spilled.read(),
        }
    }
}

pub(crate) fn total_rows(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.rows).sum()
}

pub(crate) fn total_bytes(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.bytes).sum()
}

pub(crate) fn load_all(pieces: &[Piece]) -> Result<Vec<Batch>> {
    pieces.iter().map(Piece::load).collect()
}

/// One column of every batch.
pub(crate) fn parts(batches: &[Batch], id: ColumnId) -> Vec<Column> {
    batches.iter().map(|batch| batch.column(id).clone()).collect()
}

/// One or more batches with the same columns, end to end.
pub(crate) fn concat_batches(batches: &[Batch]) -> Result<Batch> {
    let columns = batches[0].columns.iter().map(|(id, _)| Ok((*id, concat(&parts(batches, *id))?.into())));
    Ok(Batch::new(batches.iter().map(|batch| batch.rows).sum(), columns.collect::<Result<Vec<_>>>()?))
}

/// Enough partitions that each has about `ideal_rows`, and fits a thread's memory `overhead` times over.
pub(crate) fn partition_count(query: &Query, pieces: &[Piece], ideal_rows: usize, overhead: usize) -> usize {
    /// What a hash table or a sort adds to each row, however narrow.
    const ROW_BYTES: usize = 32;
    let rows = total_rows(pieces);
    let to_fit = (total_bytes(pieces) * overhead + rows * ROW_BYTES).div_ceil(query.working_memory().max(1));
    // Three partitions would take two threads as long as four.
    let ideal =
        Some(rows / ideal_rows).filter(|count| *count > 1).map_or(1, |count| count.next_multiple_of(query.threads()));
    ideal.min(MAX_PARTITIONS / 4).max(to_fit).clamp(1, MAX_PARTITIONS)
}

/// Routes by the top bits of a hash, mixed again so that the tables within a partition still see variety.
pub(crate) fn by_hash(hashes: Vec<u64>, partitions: usize) -> Vec<u32> {
    let mut routes = vec![0; hashes.len()];
    route(&hashes, 0, partitions, &mut routes);
    routes
}

multiversion! {
    /// [`by_hash`], in a way that tells nothing of the routes under another `seed`.
    pub(crate) fn route(hashes: &[u64], seed: u64, partitions: usize, routes: &mut [u32]) {
        for (route, hash) in routes.iter_mut().zip(hashes) {
            *route = (((mix(hash ^ seed) >> 32) * partitions as u64) >> 32) as u32;
        }
    }

    fn mark_equal(routes: &[u32], wanted: u32, mask: &mut [u8]) {
        mask.iter_mut().zip(routes).for_each(|(keep, route)| *keep = u8::from(*route == wanted));
    }
}

/// Splits rows among `count` partitions, keeping their order within each.
pub(crate) async fn partition(
    query: &Arc<Query>,
    meter: &Meter,
    pieces: Vec<Piece>,
    count: usize,
    route: Router,
) -> Result<Vec<Vec<Piece>>> {
    if count == 1 {
        return Ok(vec![pieces]);
    }
    let rows = total_rows(&pieces);
    let (owner, split_meter) = (query.clone(), meter.clone());
    let split = move |pieces: Vec<Piece>| {
        let batches = load_all(&pieces)?;
        let batch = if let [only] = batches.as_slice() { only.clone() } else { concat_batches(&batches)? };
        drop((pieces, batches));
        let (order, lengths) = group_rows(&route(&batch)?, count);
        let grouped = batch.select(&order);
        let grouped = Batch::new(grouped.rows, grouped.columns.iter().map(|(id, column)| (*id, column.data().into())));
        let (used, lengths): (Vec<_>, Vec<_>) = lengths.into_iter().enumerate().filter(|(_, rows)| *rows > 0).unzip();
        Ok(used.into_iter().zip(Piece::keep_slices(&owner, &split_meter, &grouped, &lengths)?))
    };
    let bundles = bundle(pieces, (count * SPLIT_ROWS).max(16_384), query.working_memory() / 4);
    let mut partitions: Vec<Vec<Piece>> = (0..count).map(|_| Vec::new()).collect();
    for (index, piece) in query.parallel(rows, meter, bundles, split).await?.into_iter().flatten() {
        partitions[index].push(piece);
    }
    Ok(partitions)
}

/// Consecutive pieces, in bundles that end once they reach either size.
pub(crate) fn bundle(pieces: Vec<Piece>, enough_rows: usize, enough_bytes: usize) -> Vec<Vec<Piece>> {
    let mut bundles: Vec<Vec<Piece>> = Vec::new();
    let (mut rows, mut bytes) = (0, 0);
    for piece in pieces {
        let bundle = match bundles.last_mut() {
            Some(bundle) if rows < enough_rows && bytes < enough_bytes => bundle,
            _ => {
                (rows, bytes) = (0, 0);
                bundles.push_mut(Vec::new())
            }
        };
        (rows, bytes) = (rows + piece.rows, bytes + piece.bytes);
        bundle.push(piece);
    }
    bundles
}

/// A counting sort: the rows of each partition in turn, and how many each has.
pub(crate) fn group_rows(routes: &[u32], count: usize) -> (Positions, Vec<usize>) {
    if count <= FEW_PARTITIONS {
        let (mut is_there, mut order) = (vec![0; routes.len()], Vec::with_capacity(routes.len()));
        let take = |partition| {
            mark_equal(routes, partition, &mut is_there);
            let rows = mask::positions(&is_there);
            order.extend_from_slice(&rows);
            rows.len()
        };
        let lengths = (0..count as u32).map(take).collect();
        return (order.into(), lengths);
    }
    let mut lengths = vec![0; count];
    routes.iter().for_each(|&route| lengths[route as usize] += 1);
    let mut next: Vec<usize> = lengths.iter().scan(0, |end, rows| Some(std::mem::replace(end, *end + rows))).collect();
    let mut order = vec![0; routes.len()];
    for (row, &route) in routes.iter().enumerate() {
        order[next[route as usize]] = row as u32;
        next[route as usize] += 1;
    }
    (order.into(), lengths)
}
