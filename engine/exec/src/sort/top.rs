//! Top-N: each thread keeps its best rows, and drops the others by comparing them with the last of those.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Scalar};
use arrow::compute::kernels::cmp::{gt, lt, not_distinct};
use oribi_functions::ColumnId;
use oribi_planner::plan::{Node, Plan, SortKey};
use oribi_types::Result;

use super::Sorter;
use crate::data::{Batch, Column, Data, Ints, Offset, Positions, gather, integers, mask, with_offsets};
use crate::expression::Frontier;
use crate::piece::{Piece, concat_batches, load_all, total_rows};
use crate::pipeline::Sink;

/// Candidates gather to at least this many beyond the limit before they are sorted again.
const MIN_SLACK_ROWS: usize = 256;

pub(super) struct Top {
    sorter: Arc<Sorter>,
    limit: usize,
    candidates: Vec<Piece>,
    /// Each key of a row that has `limit - 1` before it. Only a row that sorts earlier can still get in.
    threshold: Vec<ArrayRef>,
    frontier: Option<Arc<Frontier>>,
}

/// For each row, whether it sorts before a value, and whether it ties with it.
struct Comparison {
    before: Vec<u8>,
    ties: Vec<u8>,
}

/// The scanned column that `column` of `plan` is, if dropping a scanned row drops only rows that have its value.
pub(super) fn scanned_column(plan: &Plan, column: ColumnId) -> Option<ColumnId> {
    match &plan.node {
        Node::Scan(scan) => scan.columns.iter().any(|scanned| scanned.column.id == column).then_some(column),
        Node::Filter { input, .. } => scanned_column(input, column),
        Node::Project { input, columns } => {
            scanned_column(input, columns.iter().find(|(id, _)| *id == column)?.1.as_column()?)
        }
        Node::Join(join) if join.kind.drops_unmatched_right() && join.kind.gives_left() => {
            scanned_column(&join.left, column)
        }
        _ => None,
    }
}

impl Top {
    pub fn new(sorter: Arc<Sorter>, limit: usize, frontier: Option<Arc<Frontier>>) -> Top {
        Top { sorter, limit, candidates: Vec::new(), threshold: Vec::new(), frontier }
    }

    pub fn into_pieces(self) -> Vec<Piece> {
        self.candidates
    }

    /// The rows that sort before the threshold. Each key looks only at rows that tie on those before it.
    fn contenders(&self, batch: &Batch) -> Result<Positions> {
        let (mut kept, mut tied): (Vec<u8>, Option<Positions>) = (Vec::new(), None);
        for ((id, key), threshold) in self.sorter.keys.iter().zip(&self.threshold) {
            let column = tied.as_ref().map_or_else(|| batch.column(*id).clone(), |tied| batch.column(*id).select(tied));
            let Comparison { before, ties } = Comparison::of(&column, threshold, key)?;
            let ties = mask::positions(&ties);
            match &tied {
                None => kept = before,
                Some(tied) => mask::positions(&before).iter().for_each(|&row| kept[tied[row as usize] as usize] = 1),
            }
            if ties.is_empty() {
                break;
            }
            tied = Some(tied.map_or_else(|| ties.clone(), |tied| gather(&tied, &ties).into()));
        }
        Ok(mask::positions(&kept))
    }

    /// The best rows of a batch that has more than `limit`.
    fn best(&mut self, batch: &Batch) -> Batch {
        let best = batch.select(&self.sorter.order(batch).slice(0, self.limit));
        if let Some(last) = self.limit.checked_sub(1) {
            self.threshold = self.sorter.keys.iter().map(|(id, _)| best.column(*id).slice(last, 1).array()).collect();
        }
        if let Some((frontier, first)) = self.frontier.as_ref().zip(self.threshold.first()) {
            integers(first).flatten().for_each(|value| frontier.advance(value));
        }
        best
    }
}

impl Comparison {
    fn of(column: &Column, threshold: &ArrayRef, key: &SortKey) -> Result<Comparison> {
        match &column.vector.data {
            Data::Ints(..) => Ok(Comparison::of_ints(&column.codes().expect("integers have codes"), threshold, key)),
            Data::Dictionary(_, entries) if entries.len() < column.len() => {
                let Comparison { mut before, mut ties } = Comparison::of_array(entries, threshold, key)?;
                let codes = column.codes().expect("a dictionary has codes");
                for table in [&mut before, &mut ties] {
                    *table = with_offsets!(&codes.offsets, codes => codes.iter().map(|code| table[code.wide() as usize]).collect());
                }
                Ok(Comparison { before, ties })
            }
            _ => Comparison::of_array(&column.array(), threshold, key),
        }
    }

    fn of_ints(ints: &Ints, threshold: &ArrayRef, key: &SortKey) -> Comparison {
        let (mut before, mut ties) = (vec![1; ints.len()], vec![1; ints.len()]);
        if let Some(value) = integers(threshold).flatten().next() {
            let (low, high) = if key.descending {
                (value.saturating_add(1), i128::MAX)
            } else {
                (i128::MIN, value.saturating_sub(1))
            };
            mask::keep_between(ints, low, high, &mut before);
            mask::keep_between(ints, value, value, &mut ties);
        }
        Comparison { before, ties }.with_nulls(ints.nulls().as_ref(), threshold, key)
    }

    fn of_array(array: &ArrayRef, threshold: &ArrayRef, key: &SortKey) -> Result<Comparison> {
        let (mut before, mut ties) = (vec![1; array.len()], vec![1; array.len()]);
        let (value, precedes) = (Scalar::new(threshold), if key.descending { gt } else { lt });
        mask::keep_true(&precedes(array, &value)?, &mut before);
        mask::keep_true(&not_distinct(array, &value)?, &mut ties);
        Ok(Comparison { before, ties }.with_nulls(array.nulls(), threshold, key))
    }

    /// Corrects the comparison wherever a row or the threshold is NULL.
    fn with_nulls(
        mut self,
        nulls: Option<&arrow::buffer::NullBuffer>,
        threshold: &ArrayRef,
        key: &SortKey,
    ) -> Comparison {
        let is_null = threshold.is_null(0);
        if is_null {
            self.before.fill(u8::from(!key.nulls_first));
            self.ties.fill(0);
        }
        if let Some(nulls) = nulls {
            for row in (!nulls.inner()).set_indices() {
                (self.before[row], self.ties[row]) = (u8::from(key.nulls_first && !is_null), u8::from(is_null));
            }
        }
        self
    }
}

impl Sink for Top {
    fn push(&mut self, _: u64, mut batch: Batch) -> Result<()> {
        if !self.threshold.is_empty() {
            let contenders = self.contenders(&batch)?;
            batch = batch.keep(&contenders);
        }
        if batch.rows > self.limit {
            batch = self.best(&batch);
        }
        if batch.rows == 0 {
            return Ok(());
        }
        let sorter = self.sorter.clone();
        self.candidates.push(Piece::keep(&sorter.query, &sorter.meter, &batch)?);
        // The first threshold is worth having at once: it lets the scan skip row groups.
        let slack = if self.threshold.is_empty() { 0 } else { self.limit.max(MIN_SLACK_ROWS) };
        if total_rows(&self.candidates) > self.limit + slack {
            let best = self.best(&concat_batches(&load_all(&self.candidates)?)?);
            self.candidates = vec![Piece::keep(&sorter.query, &sorter.meter, &best)?];
        }
        Ok(())
    }
}
