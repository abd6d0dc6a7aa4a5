//! The first phase: one thread's table, emptied whenever keeping it stops paying.

use std::sync::Arc;

use oribi_planner::plan::Phase;
use oribi_types::Result;

use super::Aggregator;
use super::table::{Output, States, Table};
use crate::data::{Batch, with_offsets};
use crate::memory::Reservation;
use crate::piece::Piece;
use crate::pipeline::Sink;

/// A hash table is judged once it has this many groups.
const TRIAL_GROUPS: usize = 1 << 16;
/// With more groups than this a hash table waits for memory, and partitions that fit the CPU's cache are quicker.
const MAX_HASHED_GROUPS: f64 = (1 << 18) as f64;
/// While more than this share of rows start a group, aggregating them before partitioning saves nothing.
const MAX_NOVELTY: f64 = 0.5;
/// The rows over which that share is averaged.
const NOVELTY_ROWS: f64 = 16_384.0;
/// Rows passed through before aggregation is tried again, in case the data has changed.
const PASSED_ROWS: usize = 1 << 22;
/// Ordered groups are handed on in runs of at least this many.
const RUN_GROUPS: usize = 2048;

pub(super) struct PartialSink {
    aggregator: Arc<Aggregator>,
    pub table: Option<Table>,
    reservation: Reservation,
    /// The share of recent rows that started a group.
    novelty: f64,
    /// The rows that the table has been given.
    rows: usize,
    last_morsel: u64,
    /// Rows still to be passed on as groups of their own.
    passing: usize,
    pub partials: Vec<Partial>,
}

pub(super) struct Partial {
    pub piece: Piece,
    /// The least and greatest first key, if the groups are distinct and in its order.
    pub run: Option<(i64, i64)>,
}

impl PartialSink {
    pub fn new(aggregator: Arc<Aggregator>) -> PartialSink {
        let reservation = aggregator.query.reservation();
        PartialSink {
            aggregator,
            table: None,
            reservation,
            novelty: 0.0,
            rows: 0,
            last_morsel: 0,
            passing: 0,
            partials: Vec::new(),
        }
    }

    /// Whether the table may grow to hold the groups of another as large.
    pub fn has_spare_memory(&self) -> bool {
        self.table.as_ref().is_none_or(|table| table.memory() * 4 <= self.aggregator.query.working_memory())
    }

    pub fn flush(&mut self) -> Result<()> {
        let Some(table) = self.table.take() else { return Ok(()) };
        self.rows = 0;
        let last = table.groups.ascends_to();
        let batch = table.finish(Output::Partial)?;
        let run = last.and_then(|last| Some((self.first_key(&batch)?, last)));
        self.reservation.resize(0)?;
        self.keep(&batch, run)
    }

    fn keep(&mut self, batch: &Batch, run: Option<(i64, i64)>) -> Result<()> {
        self.partials.push(Partial { piece: Piece::keep(&self.aggregator.query, &self.aggregator.meter, batch)?, run });
        Ok(())
    }

    fn first_key(&self, batch: &Batch) -> Option<i64> {
        batch.column(self.aggregator.keys.first()?.0.id).slice(0, 1).ints()?.value(0)
    }

    /// Whether the input is in key order and has moved past the table's groups, but perhaps for the last.
    fn has_passed_groups(&self, next: &Batch) -> bool {
        let last = self
            .table
            .as_ref()
            .filter(|table| table.groups.len() >= RUN_GROUPS)
            .and_then(|table| table.groups.ascends_to());
        last.is_some_and(|last| self.first_key(next).is_some_and(|next| last <= next))
    }

    /// The first and last key of another node's states, if they ascend and so need no table to be told apart.
    fn as_run(&self, states: &Batch) -> Option<(i64, i64)> {
        let is_of_many = states.rows >= RUN_GROUPS || !self.partials.is_empty();
        let keys = states.column(self.aggregator.keys.first().filter(|_| is_of_many)?.0.id).ints()?;
        let ascends = with_offsets!(&keys.offsets, codes => codes.is_sorted_by(|a, b| a < b));
        keys.value(0).zip(keys.value(states.rows - 1)).filter(|_| ascends)
    }

    fn pass_through(&mut self, batch: &Batch) -> Result<()> {
        self.passing = self.passing.saturating_sub(batch.rows);
        self.aggregator.meter.count("Rows passed through", batch.rows);
        if self.aggregator.phase == Phase::Final {
            return self.keep(batch, None);
        }
        let mut states = States::new(&self.aggregator)?;
        states.update(batch, &(0..batch.rows as u32).collect(), batch.rows)?;
        let keys = self.aggregator.keys.iter().map(|(key, _)| (key.id, batch.column(key.id).clone()));
        let partial = Batch::new(batch.rows, keys).beside(states.finish(batch.rows, Output::Partial)?);
        self.keep(&partial, None)
    }
}

impl Sink for PartialSink {
    fn push(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        // A scan that is fused with this aggregate gives states, and those have the calls' ids.
        let is_final = self.aggregator.phase == Phase::Final;
        let is_partial =
            is_final || self.aggregator.measures.first().is_some_and(|measure| batch.get(measure.id).is_some());
        if is_final && let run @ Some(_) = self.as_run(&batch) {
            return self.keep(&batch, run);
        }
        let batch = if is_partial { batch } else { self.aggregator.keyed(batch)? };
        if self.passing > 0 && (is_final || !is_partial) {
            return self.pass_through(&batch);
        }
        if std::mem::replace(&mut self.last_morsel, morsel) != morsel && self.has_passed_groups(&batch) {
            self.flush()?;
        }
        let table = match &mut self.table {
            Some(table) => table,
            none => none.insert(Table::new(&self.aggregator)?),
        };
        let before = table.groups.len();
        if is_partial {
            table.merge(&batch)?
        } else {
            table.update(&batch)?
        }

        let (groups, memory) = (table.groups.len(), table.memory());
        let weight = (batch.rows as f64 / NOVELTY_ROWS).min(1.0);
        self.novelty += weight * ((groups - before) as f64 / batch.rows as f64 - self.novelty);
        self.rows += batch.rows;
        // If keys come at random, the groups so far are the share of all groups that rows no longer find new.
        // If new ones come in bursts, as each month's do, recent rows say too much.
        let novelty = self.novelty.min(groups as f64 / self.rows as f64);
        let may_pass = self.aggregator.query.settings().pass_through;
        // At first, even a moderate number of groups makes nearly every row a new one.
        let is_as_expected = (groups as f64..MAX_HASHED_GROUPS).contains(&self.aggregator.expected_groups);
        let is_too_large = may_pass
            && table.groups.is_hashed()
            && groups >= TRIAL_GROUPS
            && !is_as_expected
            && groups as f64 > MAX_HASHED_GROUPS * (1.0 - novelty);
        if is_too_large
            || memory > self.aggregator.query.working_memory() / 2
            || self.reservation.resize(memory).is_err()
        {
            if may_pass && novelty > MAX_NOVELTY {
                self.passing = PASSED_ROWS;
            }
            self.flush()?;
        }
        Ok(())
    }
}
