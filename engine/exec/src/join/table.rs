//! Builds a join's right side into columns, an index and runtime filters.

use std::ops::Range as Rows;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use oribi_planner::plan::{JoinKind, RuntimeFilterId};
use oribi_types::{Result, bail};

use super::index::{Index, NONE};
use super::inequality::Ordered;
use super::keys::{Chunk, Coding, Range, null_rows};
use super::{Joiner, nulls};
use crate::data::{BATCH_ROWS, Batch, Bounds, Column, NO_CODE, Positions, concat};
use crate::expression::{Bitmap, KeySet};
use crate::memory::Reservation;
use crate::piece::parts;
use crate::pipeline::MORSEL_ROWS;

/// Fewer rows are quicker to try one by one than to search.
const MIN_ORDERED_ROWS: usize = 4;
/// What ordering a row for an inequality takes.
const ORDERED_ROW_BYTES: usize = 32;

pub(super) type Filters = Vec<(RuntimeFilterId, Arc<KeySet>)>;

pub(super) struct Table {
    pub joiner: Arc<Joiner>,
    pub rows: usize,
    /// The payload, and the keys if they must be compared. For an outer join a row of NULLs follows.
    pub columns: Batch,
    pub coding: Arc<Coding>,
    pub index: Arc<Index>,
    /// Whether the index gives rows, or only tells that there are some.
    pub is_membership_only: bool,
    /// For each row, if the join needs to know.
    pub matched: Box<[AtomicBool]>,
    pub has_null_key: bool,
    /// The order of the index's one chain, if the join has an inequality.
    pub ordered: Option<Ordered>,
    _reservation: Reservation,
}

/// What building an index needs at every step.
struct Construction {
    joiner: Arc<Joiner>,
    chunks: Vec<Arc<Chunk>>,
    coding: Arc<Coding>,
    rows: usize,
    reservation: Reservation,
}

impl Table {
    /// Only a table that `is_whole`, and not one partition of the right side, gives runtime filters.
    pub async fn build(joiner: &Arc<Joiner>, mut batches: Vec<Batch>, is_whole: bool) -> Result<(Arc<Table>, Filters)> {
        let Joiner { query, meter, .. } = &**joiner;
        let rows: usize = batches.iter().map(|batch| batch.rows).sum();
        if rows >= NONE as usize {
            bail!(ProgramLimitExceeded, "a join cannot hold {rows} rows in memory at once");
        }
        let owner = joiner.clone();
        let chunk = move |(first_row, batches): (usize, Vec<Batch>)| Chunk::new(&owner, first_row, &batches);
        let chunks = query.parallel(rows, meter, runs(&batches), chunk).await?;
        let coding = Arc::new(Coding::choose(joiner, &chunks));
        let is_hashed = matches!(*coding, Coding::Hashed);
        let is_membership_only = joiner.is_existential() && !joiner.checks_pairs() && !is_hashed;
        let has_null_key =
            joiner.is_null_aware && chunks.iter().any(|chunk| !null_rows(&chunk.keys.columns[0].1).is_empty());

        let keys: Vec<_> = chunks.iter().map(|chunk| chunk.keys.clone()).collect();
        let mut reservation = query.reservation();
        reservation.resize(keys.iter().map(Batch::memory).sum())?;
        let mut construction = Construction { joiner: joiner.clone(), chunks, coding, rows, reservation };
        let (index, bitmap) = construction.index(is_membership_only).await?;
        let filters = if is_whole { construction.filters(bitmap).await? } else { Vec::new() };

        if joiner.pads_right() || batches.is_empty() {
            batches.push(nulls(&joiner.payload, 1));
        }
        let mut columns: Vec<_> = joiner.payload.iter().map(|column| (column.id, parts(&batches, column.id))).collect();
        if is_hashed && rows > 0 {
            columns.extend(joiner.keys.iter().map(|key| (key.id, parts(&keys, key.id))));
        }
        let gather = |(id, parts): (_, Vec<Column>)| Ok((id, concat(&parts)?));
        let columns = query.parallel(rows, meter, columns, gather).await?;
        let Construction { coding, mut reservation, .. } = construction;
        reservation.grow(columns.iter().map(|(_, data)| data.memory()).sum::<usize>() + rows)?;
        // A partition's table is soon dropped, so rows that are kept for longer must not hold on to it.
        let column = |data| if is_whole { Column::resident(data) } else { Column::from(data) };
        let columns = Batch::new(rows, columns.into_iter().map(|(id, data)| (id, column(data))));
        let inequality = joiner.inequality.as_ref().filter(|_| rows >= MIN_ORDERED_ROWS);
        reservation.grow(inequality.map_or(0, |_| rows * ORDERED_ROW_BYTES))?;
        let ordered = inequality.and_then(|inequality| meter.time(|| inequality.order(&columns.slice(0, rows))));
        if let Some(ordered) = &ordered {
            meter.note("Table", || "sorted".to_owned());
            index.rechain(&ordered.rows);
        }
        let table = Table {
            joiner: joiner.clone(),
            rows,
            columns,
            ordered,
            matched: (0..if joiner.tracks_right() { rows } else { 0 }).map(|_| AtomicBool::new(false)).collect(),
            coding,
            index,
            is_membership_only,
            has_null_key,
            _reservation: reservation,
        };
        Ok((Arc::new(table), filters))
    }

    /// The rows in morsels, for [`leftovers`](Self::leftovers).
    pub fn ranges(&self) -> Vec<Rows<usize>> {
        (0..self.rows).step_by(MORSEL_ROWS).map(|start| start..self.rows.min(start + MORSEL_ROWS)).collect()
    }

    /// What a right, full, right semi or right anti join gives for these rows once all probes are done.
    pub fn leftovers(&self, rows: Rows<usize>) -> Batch {
        let wanted = self.joiner.kind == JoinKind::RightSemi;
        let rows: Positions =
            rows.filter(|&row| self.matched[row].load(Relaxed) == wanted).map(|row| row as u32).collect();
        self.right_output(&rows).beside(nulls(&self.joiner.left_output, rows.len()))
    }

    pub fn right_output(&self, rows: &Positions) -> Batch {
        let columns =
            self.joiner.right_output.iter().map(|column| (column.id, self.columns.column(column.id).select(rows)));
        Batch::new(rows.len(), columns)
    }
}

/// Consecutive batches in runs of about a morsel, each with the number of its first row.
fn runs(batches: &[Batch]) -> Vec<(usize, Vec<Batch>)> {
    let (mut runs, mut row): (Vec<(usize, Vec<Batch>)>, _) = (Vec::new(), 0);
    for batch in batches {
        match runs.last_mut() {
            Some((first_row, run)) if row - *first_row < MORSEL_ROWS => run.push(batch.clone()),
            _ => runs.push((row, vec![batch.clone()])),
        }
        row += batch.rows;
    }
    runs
}

impl Construction {
    /// Calls `work` with each slice of keys and the number of its first row, and gives the results in order.
    async fn each<R: Send + 'static>(
        &self,
        work: impl Fn(usize, &Batch) -> R + Send + Sync + 'static,
    ) -> Result<Vec<R>> {
        let work = move |chunk: Arc<Chunk>| {
            let slices = chunk.keys.clone().chunks(BATCH_ROWS).enumerate();
            Ok(slices.map(|(index, keys)| work(chunk.first_row + index * BATCH_ROWS, &keys)).collect::<Vec<_>>())
        };
        let results = self.joiner.query.parallel(self.rows, &self.joiner.meter, self.chunks.clone(), work).await?;
        Ok(results.into_iter().flatten().collect())
    }

    /// The index, and the bitmap of its words if it has one.
    async fn index(&mut self, is_membership_only: bool) -> Result<(Arc<Index>, Option<Arc<Bitmap>>)> {
        let (joiner, coding, meter) = (self.joiner.clone(), self.coding.clone(), self.joiner.meter.clone());
        let words = Arc::new(move |keys: &Batch| coding.words(&joiner, keys));
        let (index, bitmap) = match *self.coding {
            Coding::Packed { max_word, .. }
                if Bitmap::is_affordable(&self.joiner.query, max_word, self.rows, self.joiner.probe_rows) =>
            {
                meter.note("Table", || "bitmap and array".to_owned());
                self.reservation.grow(max_word as usize / 16 * 3)?;
                let bitmap = Arc::new(meter.time(|| Bitmap::of_codes(max_word)));
                let (set, words) = (bitmap.clone(), words.clone());
                let fill = move |_, keys: &Batch| {
                    let words = words(keys);
                    set.insert_codes(&words);
                    let coded = words.iter().filter(|&&word| word != NO_CODE).count();
                    (coded, words.is_sorted().then(|| [words[0], words[words.len() - 1]]))
                };
                let (coded, ends): (Vec<usize>, Vec<_>) = self.each(fill).await?.into_iter().unzip();
                let distinct = bitmap.count();
                let ascends =
                    ends.into_iter().collect::<Option<Vec<_>>>().is_some_and(|ends| ends.as_flattened().is_sorted());
                if is_membership_only || (distinct == self.rows && ascends) {
                    return Ok((Arc::new(meter.time(|| Index::ranked(bitmap.clone()))), Some(bitmap)));
                }
                self.reservation.grow((distinct + self.rows) * size_of::<u32>())?;
                let has_repeats = distinct < coded.into_iter().sum();
                (meter.time(|| Index::dense(bitmap.clone(), distinct, self.rows, has_repeats)), Some(bitmap))
            }
            _ => {
                meter.note("Table", || "hash".to_owned());
                self.reservation.grow(Index::hashed_memory(self.rows))?;
                (meter.time(|| Index::hashed(self.rows)), None)
            }
        };
        let index = Arc::new(index);
        let filled = index.clone();
        self.each(move |first_row, keys| filled.insert(first_row, &words(keys))).await?;
        Ok((index, bitmap))
    }

    /// `words` is the bitmap of the index, if it has one.
    async fn filters(&self, words: Option<Arc<Bitmap>>) -> Result<Filters> {
        let (Joiner { query, meter, keys, probe_rows, .. }, mut filters) = (&*self.joiner, Vec::new());
        for (index, key) in keys.iter().enumerate().filter(|(_, key)| !key.plan.nulls_equal) {
            let (Some(filter), ty) = (key.plan.runtime_filter, &key.plan.right.ty) else { continue };
            let set = match (&words, Range::of(&self.chunks, index)) {
                (Some(words), Range::Integers(bounds)) if keys.len() == 1 && ty.orders_as_integer() => {
                    Some(KeySet::exact(Bounds { nullable: false, ..bounds }, words.clone()))
                }
                _ => {
                    let values = self.chunks.iter().map(|chunk| chunk.keys.column(key.id).clone()).collect();
                    KeySet::of(query, meter, ty, values, *probe_rows).await?
                }
            };
            filters.extend(set.map(|set| (filter, Arc::new(set))));
        }
        Ok(filters)
    }
}
