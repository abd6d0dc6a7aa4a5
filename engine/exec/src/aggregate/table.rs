//! Groups, and the state of every call for each.

use std::borrow::Cow;
use std::sync::Arc;

use oribi_codegen::Fold;
use oribi_functions::Accumulator;
use oribi_types::{Layout, Result};

use super::calls::General;
use super::totals::Total;
use super::{Aggregator, Groups};
use crate::data::{Batch, Bounds, Column, Data, Ints, Offset, Positions};
use crate::expression::Program;

pub(super) struct Table {
    pub groups: Groups,
    states: States,
}

/// The state of every call, for groups that the caller numbers.
pub(super) struct States {
    aggregator: Arc<Aggregator>,
    totals: Vec<Total>,
    accumulators: Vec<Box<dyn Accumulator>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Partial,
    Final,
}

impl Table {
    pub fn new(aggregator: &Arc<Aggregator>) -> Result<Table> {
        let groups = Groups::new(aggregator.keys.iter().map(|(key, _)| &key.ty));
        Ok(Table { groups, states: States::new(aggregator)? })
    }

    pub fn memory(&self) -> usize {
        let States { totals, accumulators, .. } = &self.states;
        let states = totals.iter().map(Total::memory).chain(accumulators.iter().map(|state| state.memory()));
        self.groups.memory() + states.sum::<usize>()
    }

    /// Adds input rows that have their keys.
    pub fn update(&mut self, batch: &Batch) -> Result<()> {
        let groups = self.assign(batch)?;
        self.states.update(batch, &groups, self.groups.len())
    }

    /// Adds partial states.
    pub fn merge(&mut self, batch: &Batch) -> Result<()> {
        let groups = self.assign(batch)?;
        self.states.merge(batch, &groups, self.groups.len())
    }

    /// Finds or adds the group of each row. A group that is then given no row must be among the last.
    pub fn assign(&mut self, batch: &Batch) -> Result<Positions> {
        self.groups.assign(batch.rows, &self.states.aggregator.key_columns(batch))
    }

    pub fn finish(self, output: Output) -> Result<Batch> {
        let (rows, aggregator) = (self.groups.len(), self.states.aggregator.clone());
        let keys = aggregator.keys.iter().map(|(key, _)| key.id).zip(self.groups.finish()?);
        Ok(Batch::new(rows, keys).beside(self.states.finish(rows, output)?))
    }
}

impl States {
    pub fn new(aggregator: &Arc<Aggregator>) -> Result<States> {
        Ok(States {
            aggregator: aggregator.clone(),
            totals: aggregator.measures.iter().map(|_| Total::default()).collect(),
            accumulators: aggregator
                .generals
                .iter()
                .map(|call| call.accumulator(&aggregator.query))
                .collect::<Result<_>>()?,
        })
    }

    pub fn update(&mut self, batch: &Batch, groups: &Positions, count: usize) -> Result<()> {
        let aggregator = self.aggregator.clone();
        let compiled = self.update_compiled(&aggregator, batch, groups, count)?;
        for (index, (measure, total)) in aggregator.measures.iter().zip(&mut self.totals).enumerate() {
            if !compiled.contains(&index) {
                total.update(measure, batch, groups, count)?;
            }
        }
        let mut accumulators = self.accumulators.iter_mut();
        for calls in aggregator.generals.chunk_by(General::takes_same_rows) {
            let rows = calls[0].rows(batch, groups)?;
            calls
                .iter()
                .zip(&mut accumulators)
                .try_for_each(|(call, accumulator)| call.update(accumulator.as_mut(), &rows, count))?;
        }
        Ok(())
    }

    /// Updates, in one loop, the measures that can be compiled for this batch; and tells which they were.
    fn update_compiled(
        &mut self,
        aggregator: &Aggregator,
        batch: &Batch,
        groups: &Positions,
        count: usize,
    ) -> Result<Vec<usize>> {
        if aggregator.measures.is_empty() || !aggregator.site.is_wanted(batch.rows) {
            return Ok(Vec::new());
        }
        let mut batch = Cow::Borrowed(batch);
        let simplified: Vec<_> = aggregator.measures.iter().map(|measure| measure.simplified(&mut batch)).collect();
        let mut program = Program::new(&batch);
        let numbers = Ints { offsets: u32::wrap(groups.clone()), bounds: Bounds::numbering(count, false) };
        let numbers: Vec<Column> =
            aggregator.keys.first().map(|_| Data::Ints(numbers, Layout::I64).into()).into_iter().collect();
        let slots = program.slots(&numbers, count);

        let (mut folds, mut compiled) = (Vec::new(), Vec::new());
        for (index, (simplified, total)) in simplified.iter().zip(&self.totals).enumerate() {
            let Some(lowered) = simplified.lower(&mut program, batch.rows, None) else { continue };
            folds.push((aggregator.measures[index].fold, lowered.contribution));
            let counted = lowered.counted.or_else(|| total.is_counting().then(|| program.one().value));
            folds.extend(counted.map(|counted| (Fold::Sum, counted)));
            compiled.push((index, lowered));
        }
        let totals = self.totals.iter_mut();
        let accumulators = || {
            let (mut accumulators, mut compiled) = (Vec::new(), compiled.iter().peekable());
            for (index, total) in totals.enumerate() {
                let Some((_, lowered)) = compiled.next_if(|(next, _)| *next == index) else { continue };
                total.prepare(&aggregator.measures[index], count, lowered.counted.is_none(), lowered.bound)?;
                accumulators.extend(total.accumulators());
            }
            Ok(accumulators)
        };
        let ran = !folds.is_empty() && program.fold(&aggregator.site, slots, &folds, accumulators)?;
        Ok(compiled.into_iter().filter(|_| ran).map(|(index, _)| index).collect())
    }

    pub fn merge(&mut self, partial: &Batch, groups: &Positions, count: usize) -> Result<()> {
        for (measure, total) in self.aggregator.measures.iter().zip(&mut self.totals) {
            total.add(measure, partial.column(measure.id), groups, count)?;
        }
        let mut generals = self.aggregator.generals.iter().zip(&mut self.accumulators);
        generals.try_for_each(|(call, accumulator)| accumulator.merge(count, groups, &partial.column(call.id).array()))
    }

    pub fn finish(self, groups: usize, output: Output) -> Result<Batch> {
        let mut batch = Batch::new(groups, []);
        for (measure, total) in self.aggregator.measures.iter().zip(self.totals) {
            batch = batch.with(measure.id, total.finish(measure, groups)?);
        }
        for (call, accumulator) in self.aggregator.generals.iter().zip(self.accumulators) {
            let array = if output == Output::Final { accumulator.finish(groups) } else { accumulator.state(groups) };
            batch = batch.with(call.id, array?);
        }
        Ok(batch)
    }
}
