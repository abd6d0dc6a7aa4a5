//! Probes a table with a batch of left rows, for every kind of join.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::kernels::cmp::not_distinct;
use oribi_planner::plan::JoinKind;
use oribi_types::{Error, Layout, Result, error};

use super::index::NONE;
use super::keys::{Coding, null_rows};
use super::table::Table;
use super::{Joiner, nulls};
use crate::data::{BATCH_ROWS, Batch, Bounds, Data, Ints, Offset, Positions, gather, mask};
use crate::pipeline::{Batches, one};

/// What is known of a left row. These are also the codes of a mark column.
const UNMATCHED: u8 = 0;
const MATCHED: u8 = 1;
const UNKNOWN: u8 = 2;

/// Pending rows that fill a batch in so few steps make a batch of their own at each.
const MAX_ROUNDS: usize = 4;

/// What is known of a batch of left rows that probes several tables, each with part of the right side.
pub(super) type Outcomes = Arc<[AtomicU8]>;

/// A batch of left rows, part way along their chains of right rows.
struct Probe {
    table: Arc<Table>,
    batch: Batch,
    /// Left rows that have candidates left, and the next of each.
    pending: Pairs,
    outcomes: Vec<u8>,
    shared: Option<Outcomes>,
}

#[derive(Default)]
struct Pairs {
    left: Vec<u32>,
    right: Vec<u32>,
}

/// With `shared` outcomes it gives only pairs, and leaves the rest to [`settled`].
pub(super) fn probe(table: Arc<Table>, batch: Batch, shared: Option<Outcomes>) -> Result<Batches> {
    let joiner = &*table.joiner;
    let mut first = match joiner.inequality.as_ref().zip(table.ordered.as_ref()) {
        _ if table.rows == 0 => vec![NONE; batch.rows],
        Some((inequality, ordered)) => inequality.first(ordered, &batch),
        None => table.index.find(&table.coding.words(joiner, &batch)),
    };
    let is_exact = !joiner.checks_pairs() && matches!(*table.coding, Coding::Packed { .. });
    if is_exact && matches!(joiner.kind, JoinKind::RightSemi | JoinKind::RightAnti) {
        // Whoever marks a chain's first row marks it all.
        for &first in &first {
            let mut row = first;
            while row != NONE && !table.matched[row as usize].load(Relaxed) {
                table.matched[row as usize].store(true, Relaxed);
                row = table.index.next(row);
            }
        }
        return Ok(one(Batch::default()));
    }
    let is_one_step = is_exact && !table.index.has_repeats();
    if is_one_step && shared.is_none() && matches!(joiner.kind, JoinKind::Left | JoinKind::Single) {
        first.iter_mut().for_each(|row| *row = (*row).min(table.rows as u32));
        return Ok(one(left_output(joiner, &batch).beside(table.right_output(&first.into()))));
    }
    let found: Vec<u8> = first.iter().map(|&row| u8::from(row != NONE)).collect();
    if table.is_membership_only {
        return Probe { table, batch, pending: Pairs::default(), outcomes: found, shared }.finish().map(one);
    }
    let left = mask::positions(&found);
    let right = if left.len() == batch.rows { first } else { gather(&first, &left) };
    if is_one_step && joiner.kind == JoinKind::Inner {
        return Ok(one(left_output(joiner, &batch).keep(&left).beside(table.right_output(&right.into()))));
    }
    let outcomes = vec![UNMATCHED; batch.rows];
    let mut probe = Some(Probe { table, batch, pending: Pairs { left: left.to_vec(), right }, outcomes, shared });
    Ok(Box::new(std::iter::from_fn(move || match probe.take_if(|probe| probe.pending.left.is_empty()) {
        Some(done) => Some(done.finish()),
        None => probe.as_mut().map(Probe::step),
    })))
}

fn left_output(joiner: &Joiner, batch: &Batch) -> Batch {
    let columns = joiner.left_output.iter().map(|column| (column.id, batch.column(column.id).clone()));
    Batch::new(batch.rows, columns)
}

impl Probe {
    /// Checks about a batch of candidate pairs, and gives those that the join outputs.
    fn step(&mut self) -> Result<Batch> {
        let Pairs { left, right } = self.candidates();
        let (left, right) = self.matching(left.into(), right.into())?;
        let (table, joiner) = (&self.table, &*self.table.joiner);
        if let Some(test) = &joiner.test {
            if !left.is_empty() {
                let results = test.column(&self.checked(&left, &right))?.array();
                for (&row, result) in left.iter().zip(results.as_boolean()) {
                    let outcome = &mut self.outcomes[row as usize];
                    if *outcome != MATCHED && result != Some(false) {
                        *outcome = result.map_or(UNKNOWN, |_| MATCHED);
                    }
                }
            }
        } else if joiner.kind == JoinKind::Single {
            if left.iter().any(|&row| std::mem::replace(&mut self.outcomes[row as usize], MATCHED) == MATCHED) {
                return Err(second_row());
            }
        } else if joiner.is_existential() || joiner.pads_right() {
            left.iter().for_each(|&row| self.outcomes[row as usize] = MATCHED);
        }
        if joiner.tracks_right() {
            right.iter().for_each(|&row| table.matched[row as usize].store(true, Relaxed));
        }
        if joiner.is_existential() || matches!(joiner.kind, JoinKind::RightSemi | JoinKind::RightAnti) {
            return Ok(Batch::default());
        }
        Ok(left_output(joiner, &self.batch).select(&left).beside(table.right_output(&right)))
    }

    /// Advances every pending row by an equal number of steps, so that a row that is settled stops early.
    fn candidates(&mut self) -> Pairs {
        let Pairs { left, right } = std::mem::take(&mut self.pending);
        let index = &self.table.index;
        if !index.has_repeats() {
            return Pairs { left, right };
        }
        let (steps, stops_at_match) = (BATCH_ROWS.div_ceil(left.len()), self.table.joiner.is_existential());
        if steps <= MAX_ROUNDS && !stops_at_match {
            return self.one_candidate_each(Pairs { left, right });
        }
        let mut pairs = Pairs { left: Vec::with_capacity(2 * BATCH_ROWS), right: Vec::with_capacity(2 * BATCH_ROWS) };
        for (&left, mut right) in left.iter().zip(right) {
            if stops_at_match && self.outcomes[left as usize] == MATCHED {
                continue;
            }
            let end = pairs.left.len() + steps;
            while right != NONE && pairs.left.len() < end {
                pairs.left.push(left);
                pairs.right.push(right);
                right = index.next(right);
            }
            if right != NONE {
                self.pending.left.push(left);
                self.pending.right.push(right);
            }
        }
        pairs
    }

    /// With many rows pending, one step for each takes no branch that depends on the length of a chain.
    fn one_candidate_each(&mut self, pairs: Pairs) -> Pairs {
        let next: Vec<u32> = pairs.right.iter().map(|&row| self.table.index.next(row)).collect();
        let going_on = mask::positions(&next.iter().map(|&row| u8::from(row != NONE)).collect::<Vec<_>>());
        self.pending = match going_on.len() == next.len() {
            true => Pairs { left: pairs.left.clone(), right: next },
            false => Pairs { left: gather(&pairs.left, &going_on), right: gather(&next, &going_on) },
        };
        pairs
    }

    /// The pairs whose keys are really equal and whose conditions hold.
    fn matching(&self, mut left: Positions, mut right: Positions) -> Result<(Positions, Positions)> {
        let (table, joiner) = (&self.table, &*self.table.joiner);
        let narrow = |left: &Positions, right: &Positions, kept: &Positions| {
            (gather(left, kept).into(), gather(right, kept).into())
        };
        if matches!(*table.coding, Coding::Hashed) {
            let mut equal = vec![1; left.len()];
            for key in &joiner.keys {
                let sides = (self.batch.column(key.id).select(&left), table.columns.column(key.id).select(&right));
                let same: BooleanArray = not_distinct(&sides.0.array(), &sides.1.array())?;
                mask::keep_true(&same, &mut equal);
            }
            if equal.contains(&0) {
                (left, right) = narrow(&left, &right, &mask::positions(&equal));
            }
        }
        if let Some(conditions) = &joiner.conditions
            && !left.is_empty()
            && let Some(kept) = conditions.select_in(&self.checked(&left, &right))?
        {
            (left, right) = narrow(&left, &right, &kept);
        }
        Ok((left, right))
    }

    fn checked(&self, left: &Positions, right: &Positions) -> Batch {
        let checked = &self.table.joiner.checked;
        self.batch.only(checked).select(left).beside(self.table.columns.only(checked).select(right))
    }

    /// What the join gives for the left rows once each has seen all its candidates.
    fn finish(mut self) -> Result<Batch> {
        let (table, joiner) = (&self.table, &*self.table.joiner);
        if table.has_null_key {
            self.outcomes.iter_mut().filter(|outcome| **outcome == UNMATCHED).for_each(|outcome| *outcome = UNKNOWN);
        } else if joiner.is_null_aware && table.rows > 0 {
            let nulls = null_rows(self.batch.column(joiner.keys[0].id));
            nulls.iter().for_each(|&row| self.outcomes[row as usize] = UNKNOWN);
        }
        let Some(shared) = &self.shared else { return Ok(settled(joiner, &self.batch, self.outcomes)) };
        for (shared, &outcome) in shared.iter().zip(&self.outcomes).filter(|(_, outcome)| **outcome != UNMATCHED) {
            let had_matched =
                shared.fetch_update(Relaxed, Relaxed, |known| (known != MATCHED).then_some(outcome)).is_err();
            if had_matched && joiner.kind == JoinKind::Single {
                return Err(second_row());
            }
        }
        Ok(Batch::default())
    }
}

/// What a join gives, beside pairs, for left rows whose outcomes are final.
pub(super) fn settled(joiner: &Joiner, batch: &Batch, outcomes: Vec<u8>) -> Batch {
    let output = left_output(joiner, batch);
    let unmatched = || mask::positions(&outcomes.iter().map(|outcome| outcome ^ MATCHED).collect::<Vec<_>>());
    match &joiner.kind {
        JoinKind::Semi => output.keep(&mask::positions(&outcomes)),
        JoinKind::Anti => output.keep(&unmatched()),
        JoinKind::Left | JoinKind::Full | JoinKind::Single => {
            let rows = unmatched();
            output.keep(&rows).beside(nulls(&joiner.right_output, rows.len()))
        }
        JoinKind::Mark { column, .. } => {
            let bounds = Bounds::numbering(2, joiner.is_null_aware || joiner.test.is_some());
            output.with(*column, Data::Ints(Ints { offsets: u8::wrap(outcomes), bounds }, Layout::Bool))
        }
        JoinKind::Inner | JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => Batch::default(),
    }
}

fn second_row() -> Error {
    error!(CardinalityViolation, "more than one row returned by a subquery used as an expression")
}
