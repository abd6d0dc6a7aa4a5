//! Top-N: each thread keeps its best rows, and drops the others by comparing them with the last of those.

use std::sync::Arc;

use oribi_functions::ColumnId;
use oribi_planner::plan::{Node, Plan};
use oribi_types::Result;

use super::Sorter;
use super::threshold::Threshold;
use crate::data::{BATCH_ROWS, Batch};
use crate::expression::{Frontier, Site};
use crate::piece::{Piece, concat_batches, load_all, total_rows};
use crate::pipeline::Sink;

/// Candidates gather to at least this many beyond the limit before they are sorted again.
const MIN_SLACK_ROWS: usize = 256;

pub(super) struct Top {
    sorter: Arc<Sorter>,
    limit: usize,
    candidates: Vec<Piece>,
    /// A row that has `limit - 1` before it. Only a row that sorts earlier can still get in.
    threshold: Option<Threshold>,
    rows_seen: usize,
    site: Site,
    frontier: Option<Arc<Frontier>>,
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
        let site = Site::new(&sorter.query, &sorter.meter, "Rows through compiled Top-N");
        Top { sorter, limit, candidates: Vec::new(), threshold: None, rows_seen: 0, site, frontier }
    }

    pub fn into_pieces(self) -> Vec<Piece> {
        self.candidates
    }

    /// The best rows of a batch that has more than `limit`.
    fn best(&mut self, batch: &Batch) -> Batch {
        let best = batch.select(&self.sorter.order(batch).slice(0, self.limit));
        self.threshold = self.limit.checked_sub(1).map(|last| Threshold::new(&self.sorter.keys, &best, last));
        if let Some((frontier, threshold)) = self.frontier.as_ref().zip(self.threshold.as_ref()) {
            threshold.first_integer().into_iter().for_each(|value| frontier.advance(value));
        }
        best
    }

    fn offer(&mut self, mut batch: Batch) -> Result<()> {
        if let Some(threshold) = &mut self.threshold {
            let contenders = threshold.contenders(&self.site, &batch)?;
            if contenders.is_empty() {
                return Ok(());
            }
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
        let slack = if self.threshold.is_none() { 0 } else { self.limit.max(MIN_SLACK_ROWS) };
        if total_rows(&self.candidates) > self.limit + slack {
            let best = self.best(&concat_batches(&load_all(&self.candidates)?)?);
            self.candidates = vec![Piece::keep(&sorter.query, &sorter.meter, &best)?];
        }
        Ok(())
    }
}

impl Sink for Top {
    fn push(&mut self, _: u64, batch: Batch) -> Result<()> {
        // A threshold from few rows lets many through, so the first steps are short.
        let mut start = 0;
        while start < batch.rows {
            let rows = self.rows_seen.max(BATCH_ROWS).min(batch.rows - start);
            self.offer(batch.slice(start, rows))?;
            (start, self.rows_seen) = (start + rows, self.rows_seen + rows);
        }
        Ok(())
    }
}
