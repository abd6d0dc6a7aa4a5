//! Top-N: each thread keeps its best rows, and drops the others by their first key alone.

use std::sync::Arc;

use arrow::array::{ArrayRef, Scalar};
use arrow::compute::kernels::cmp::{gt_eq, lt_eq};
use oribi_types::Result;

use super::Sorter;
use crate::data::{Batch, integers, mask};
use crate::piece::{Piece, concat_batches, load_all, total_rows};
use crate::pipeline::Sink;

/// Candidates gather to at least this many beyond the limit before they are sorted again.
const MIN_SLACK_ROWS: usize = 256;

pub(super) struct Top {
    sorter: Arc<Sorter>,
    limit: usize,
    candidates: Vec<Piece>,
    /// The first key of a row that has `limit - 1` before it. Any row that sorts after that is out.
    threshold: Option<ArrayRef>,
}

impl Top {
    pub fn new(sorter: Arc<Sorter>, limit: usize) -> Top {
        Top { sorter, limit, candidates: Vec::new(), threshold: None }
    }

    pub fn into_pieces(self) -> Vec<Piece> {
        self.candidates
    }

    fn within_threshold(&self, batch: Batch) -> Result<Batch> {
        let (Some(threshold), Some((id, key))) = (&self.threshold, self.sorter.keys.first()) else { return Ok(batch) };
        let (column, mut kept) = (batch.column(*id), vec![1; batch.rows]);
        let nulls = match column.ints() {
            Some(ints) => {
                let Some(value) = integers(threshold).flatten().next() else { return Ok(batch) };
                let (low, high) = if key.descending { (value, i128::MAX) } else { (i128::MIN, value) };
                mask::keep_between(&ints, low, high, &mut kept);
                key.nulls_first.then(|| ints.nulls()).flatten()
            }
            None => {
                let (array, compare) = (column.array(), if key.descending { gt_eq } else { lt_eq });
                mask::keep_true(&compare(&array, &Scalar::new(threshold))?, &mut kept);
                array.nulls().filter(|_| key.nulls_first).cloned()
            }
        };
        nulls.iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| kept[row] = 1));
        Ok(batch.keep(&mask::positions(&kept)))
    }

    /// The best rows of a batch that has at least `limit`.
    fn best(&mut self, batch: &Batch) -> Batch {
        let best = batch.select(&self.sorter.order(batch).slice(0, self.limit));
        let last = self.sorter.keys.first().zip(self.limit.checked_sub(1));
        let threshold = last.map(|((id, _), last)| best.column(*id).slice(last, 1).array());
        self.threshold = threshold.filter(|threshold| threshold.null_count() == 0).or(self.threshold.take());
        best
    }
}

impl Sink for Top {
    fn push(&mut self, _: u64, batch: Batch) -> Result<()> {
        let mut batch = self.within_threshold(batch)?;
        if batch.rows > self.limit {
            batch = self.best(&batch);
        }
        if batch.rows == 0 {
            return Ok(());
        }
        let sorter = self.sorter.clone();
        self.candidates.push(Piece::keep(&sorter.query, &sorter.meter, &batch)?);
        if total_rows(&self.candidates) > self.limit + self.limit.max(MIN_SLACK_ROWS) {
            let best = self.best(&concat_batches(&load_all(&self.candidates)?)?);
            self.candidates = vec![Piece::keep(&sorter.query, &sorter.meter, &best)?];
        }
        Ok(())
    }
}
