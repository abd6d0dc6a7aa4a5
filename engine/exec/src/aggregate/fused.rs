//! A scan's filters and its aggregate as one compiled loop over a whole morsel.
//!
//! Where the keys have few codes, each combination of codes is a slot, so there is no selection,
//! no gather and no look-up: the loop reads each narrow column once and adds to registers or a small array.

use std::borrow::Cow;
use std::sync::Arc;

use oribi_codegen::{Fold, Value};
use oribi_functions::ColumnId;
use oribi_planner::plan::Scan;
use oribi_types::Result;

use super::Aggregator;
use crate::data::{Batch, Column, Ints};
use crate::expression::{Computed, Program, Site, is_compilable};
use crate::pipeline::with_inputs;

/// With fewer rows passing than this, filtering first beats a loop that cannot use vector instructions.
const MIN_GROUPED_PASS_RATE: f64 = 0.3;
/// Rows per slot below which merging the slots costs more than the loop saves.
const MIN_ROWS_PER_SLOT: usize = 8;

pub(crate) struct Fused {
    aggregator: Arc<Aggregator>,
    filters: Vec<Computed>,
    inputs: Vec<ColumnId>,
    pass_rate: f64,
    site: Site,
}

impl Fused {
    /// `rows` is the estimate of the scan's output, and `read` what the aggregate reads of it.
    pub(super) fn new(aggregator: &Arc<Aggregator>, scan: &Scan, rows: f64, read: &[ColumnId]) -> Option<Fused> {
        let Aggregator { query, meter, keys, measures, generals, .. } = &**aggregator;
        let pass_rate = rows / scan.table.rows().max(1) as f64;
        let is_suitable = generals.is_empty()
            && !measures.is_empty()
            && scan.filters.iter().all(is_compilable)
            && keys.iter().all(|(_, key)| key.expr().as_column().is_some())
            && (keys.is_empty() || pass_rate >= MIN_GROUPED_PASS_RATE);
        is_suitable.then(|| Fused {
            aggregator: aggregator.clone(),
            filters: Computed::all(query, meter, &scan.filters),
            inputs: with_inputs(read, &scan.filters),
            pass_rate,
            site: Site::new(query, meter, "Rows through compiled scan, filter and aggregates"),
        })
    }

    pub fn inputs(&self) -> &[ColumnId] {
        &self.inputs
    }

    /// Whether it is worth decoding every row of every input for this loop.
    pub fn reads_most_rows(&self) -> bool {
        self.pass_rate >= MIN_GROUPED_PASS_RATE
    }

    /// The partial states of unfiltered rows, if the loop suits them and has been compiled.
    pub fn run(&self, batch: &Batch) -> Result<Option<Batch>> {
        let Aggregator { keys, measures, .. } = &*self.aggregator;
        if !self.site.is_wanted(batch.rows) {
            return Ok(None);
        }
        let key_columns = keys.iter().map(|(_, key)| key.column(batch)).collect::<Result<Vec<_>>>()?;
        let mut batch = Cow::Borrowed(batch);
        let simplified: Vec<_> = measures.iter().map(|measure| measure.simplified(&mut batch)).collect();
        let mut program = Program::new(&batch);
        let mut slots = program.slots(&key_columns, (batch.rows / MIN_ROWS_PER_SLOT).max(64));
        if slots.is_none() && !keys.is_empty() {
            return Ok(None);
        }
        let count = slots.map_or(1, |slots| slots.count());
        let mut guard = None;
        for filter in &self.filters {
            let Some(term) = program.lower(filter.expr()) else { return Ok(None) };
            guard = program.both(guard, Some(term.value));
        }
        if let Some(slots) = &mut slots
            && let Some(passes) = guard.take()
        {
            *slots = program.divert_unless(*slots, passes);
        }

        // Equal folds, such as the counts of several averages, share their accumulators.
        let one = program.one();
        let mut folds = vec![(Fold::Sum, program.contribution(Fold::Sum, one, guard))];
        let mut place = |fold: (Fold, Value)| {
            folds.iter().position(|known| *known == fold).unwrap_or_else(|| {
                folds.push(fold);
                folds.len() - 1
            })
        };
        let mut places = Vec::new();
        for (measure, simplified) in measures.iter().zip(&simplified) {
            let Some(lowered) = simplified.lower(&mut program, batch.rows, guard) else { return Ok(None) };
            places.push((
                place((measure.fold, lowered.contribution)),
                lowered.counted.map(|one| place((Fold::Sum, one))),
            ));
        }
        let mut totals: Vec<Vec<i64>> = folds.iter().map(|(fold, _)| vec![fold.identity(); count + 1]).collect();
        if !program.fold(&self.site, slots, &folds, || Ok(totals.iter_mut().map(Vec::as_mut_slice).collect()))? {
            return Ok(None);
        }

        let used: Vec<usize> = (0..count).filter(|&slot| totals[0][slot] > 0).collect();
        let of_used = |place: usize| used.iter().map(|&slot| totals[place][slot]).collect::<Vec<_>>();
        let mut partial =
            Batch::new(used.len(), keys.iter().map(|(key, _)| key.id).zip(slot_keys(&key_columns, &used, count)));
        for (measure, (values, counted)) in measures.iter().zip(places) {
            partial = partial.with(measure.id, measure.results(&of_used(values), counted.map(of_used).as_deref())?);
        }
        Ok(Some(partial))
    }
}

/// The keys that each of `slots`, out of `count`, stands for.
fn slot_keys(columns: &[Column], slots: &[usize], mut count: usize) -> Vec<Column> {
    let key = |column: &Column| {
        let data = &column.vector.data;
        let bounds = data.codes().expect("only coded columns make slots").bounds;
        let codes = bounds.max_code() as usize + 1;
        count /= codes;
        let codes: Vec<u64> = slots.iter().map(|slot| (slot / count % codes) as u64).collect();
        data.with_codes(Ints::from_codes(&codes, bounds)).into()
    };
    columns.iter().map(key).collect()
}
