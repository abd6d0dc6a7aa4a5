//! A conjunction of tests, run on codes where it can be and in the order that has been dropping rows fastest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use oribi_functions::{ColumnId, Comparison, Expr, ExprKind};
use oribi_planner::plan::RuntimeFilterId;
use oribi_types::Result;

use super::{Computed, Frontier, RuntimeFilter, table};
use crate::data::{Batch, Column, Data, Positions, gather, integers, mask};
use crate::meter::Meter;
use crate::query::Query;

/// A runtime filter that passes more than this share of rows is only tried now and then.
const USELESS_PASS_RATE: f32 = 0.85;
const RETRY_PERIOD: u32 = 16;
/// A vector compare costs a tenth of a gather, so it runs over dropped rows until few are left.
const VECTOR: f32 = 0.08;
const SCALAR: f32 = 0.7;

pub(crate) struct Filter {
    tests: Vec<Test>,
    meter: Meter,
}

/// Gives all the rows of a column, of which only the listed ones, if any are, will be looked at from then on.
type Source<'a> = &'a dyn Fn(ColumnId, Option<&Positions>) -> Result<Column>;
type Inputs<'a> = &'a dyn Fn(ColumnId) -> Result<Column>;

struct Test {
    check: Check,
    /// The share of rows that passed lately, as the bits of an `f32`.
    pass_rate: AtomicU32,
    turns: AtomicU32,
}

enum Check {
    Between { column: ColumnId, low: i128, high: i128, source: Option<RuntimeFilterId> },
    Among(RuntimeFilter),
    Within { column: ColumnId, frontier: Arc<Frontier> },
    True { predicate: Box<Computed>, inputs: Vec<ColumnId>, can_fail: bool },
}

/// The rows that have passed so far: those of `rows`, or of all, that `mask` keeps.
struct Survivors {
    rows: Option<Positions>,
    mask: Vec<u8>,
    count: usize,
}

/// The column and inclusive range of a comparison between an integer column and a literal.
pub(super) fn as_range(predicate: &Expr) -> Option<(ColumnId, i128, i128)> {
    let ExprKind::Compare(comparison, left, right) = &predicate.kind else { return None };
    let (comparison, column, literal) =
        if right.as_column().is_some() { (comparison.mirrored(), right, left) } else { (*comparison, left, right) };
    let value = literal.as_literal().filter(|_| column.ty.orders_as_integer())?.as_integer()?;
    let (low, high) = match comparison {
        Comparison::Equal | Comparison::NotDistinct => (value, value),
        Comparison::Less => (i128::MIN, value - 1),
        Comparison::LessOrEqual => (i128::MIN, value),
        Comparison::Greater => (value + 1, i128::MAX),
        Comparison::GreaterOrEqual => (value, i128::MAX),
        Comparison::NotEqual | Comparison::Distinct => return None,
    };
    Some((column.as_column()?, low, high))
}

impl Filter {
    pub fn new(query: &Arc<Query>, meter: &Meter, predicates: &[Expr], runtime_filters: Vec<RuntimeFilter>) -> Filter {
        let (mut ranges, mut checks) = (Vec::new(), Vec::new());
        for predicate in predicates {
            if let Some(range) = as_range(predicate) {
                ranges.push(range);
                continue;
            }
            let mut can_fail = false;
            predicate.walk(&mut |expr| {
                can_fail |= matches!(expr.kind, ExprKind::Call(..) | ExprKind::Cast { .. } | ExprKind::Arithmetic(..));
            });
            let (inputs, predicate) = (predicate.columns(), Box::new(Computed::new(query, meter, predicate)));
            checks.push(Check::True { predicate, inputs, can_fail });
        }
        ranges.sort_unstable();
        for same in ranges.chunk_by(|a, b| a.0 == b.0) {
            let (low, high) =
                same.iter().fold((i128::MIN, i128::MAX), |(low, high), range| (low.max(range.1), high.min(range.2)));
            checks.push(Check::Between { column: same[0].0, low, high, source: None });
        }
        for filter in runtime_filters {
            let (column, source) = (filter.column, Some(filter.id));
            checks.extend(filter.keys.bounds().map(|it| Check::Between {
                column,
                low: it.min(),
                high: it.max(),
                source,
            }));
            checks.extend(filter.keys.has_gaps().then_some(Check::Among(filter)));
        }
        Filter { tests: checks.into_iter().map(Test::new).collect(), meter: meter.clone() }
    }

    pub fn add_frontier(&mut self, column: ColumnId, frontier: Arc<Frontier>) {
        self.tests.push(Test::new(Check::Within { column, frontier }));
    }

    pub fn reads(&self, id: ColumnId) -> bool {
        self.tests.iter().any(|test| match &test.check {
            Check::Between { column, .. } | Check::Within { column, .. } => *column == id,
            Check::Among(filter) => filter.column == id,
            Check::True { inputs, .. } => inputs.contains(&id),
        })
    }

    /// The rows that pass, or `None` if all do.
    pub fn select_in(&self, batch: &Batch) -> Result<Option<Positions>> {
        self.select(batch.rows, &|id, _| Ok(batch.column(id).clone()))
    }

    pub fn select(&self, rows: usize, source: Source) -> Result<Option<Positions>> {
        if self.tests.is_empty() {
            return Ok(None);
        }
        let mut order: Vec<_> = self.tests.iter().map(|test| (test.rank(), test)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut survivors = Survivors { rows: None, mask: vec![1; rows], count: rows };
        let mut deferred = Vec::new();
        for (_, test) in order {
            survivors.compact_below(VECTOR);
            let left = survivors.rows.clone();
            if survivors.count > 0 && !self.run_cheaply(test, &|id| source(id, left.as_ref()), &mut survivors)? {
                deferred.push(std::ptr::from_ref(test));
            }
        }
        // What can raise an error sees only rows that passed all else, in the order that the query wrote.
        for test in self.tests.iter().filter(|test| deferred.contains(&std::ptr::from_ref(test))) {
            if let Check::True { predicate, inputs: ids, .. } = &test.check
                && survivors.count > 0
            {
                survivors.compact_below(1.0);
                let batch = survivors.batch(ids, &|id| source(id, survivors.rows.as_ref()))?;
                predicate.keep_true(&batch, &mut survivors.mask)?;
                survivors.recount(test);
            }
        }
        survivors.compact_below(1.0);
        Ok(survivors.rows)
    }

    /// Runs `test` if that is safe in any order, and tells whether it was.
    fn run_cheaply(&self, test: &Test, inputs: Inputs, survivors: &mut Survivors) -> Result<bool> {
        match &test.check {
            Check::Between { column, low, high, source } => {
                let column = inputs(*column)?;
                if let Data::Ints(ints, _) = &column.vector.data
                    && ints.bounds.codes_between(*low, *high) == Some((0, ints.bounds.max_code()))
                {
                    test.note_pass_rate(1.0);
                    return Ok(true);
                }
                let column = survivors.column(&column, VECTOR);
                match column.ints() {
                    Some(ints) => mask::keep_between(&ints, *low, *high, &mut survivors.mask),
                    None => integers(&column.array()).zip(&mut survivors.mask).for_each(|(value, keep)| {
                        *keep &= u8::from(value.is_some_and(|value| (*low..=*high).contains(&value)));
                    }),
                }
                let dropped = survivors.recount(test);
                source.iter().for_each(|id| self.meter.count_for(*id, "Rows dropped", dropped));
                return Ok(true);
            }
            Check::Among(RuntimeFilter { id, column, keys }) => {
                if test.pass_rate() > USELESS_PASS_RATE
                    && !test.turns.fetch_add(1, Relaxed).is_multiple_of(RETRY_PERIOD)
                {
                    return Ok(true);
                }
                keys.keep(survivors.column(&inputs(*column)?, SCALAR), &mut survivors.mask)?;
                self.meter.count_for(*id, "Rows dropped", survivors.recount(test));
                return Ok(true);
            }
            Check::Within { column, frontier } => {
                let Some(ints) = survivors.column(&inputs(*column)?, VECTOR).ints() else { return Ok(true) };
                frontier.keep(&ints, &mut survivors.mask);
                self.meter.count("Rows dropped by Top-N", survivors.recount(test));
                return Ok(true);
            }
            Check::True { predicate, inputs: ids, can_fail } => {
                let column =
                    predicate.as_tabulated().map(|part| inputs(part.input).map(|column| (part, column))).transpose()?;
                if let Some((part, column)) = &column
                    && let Some(table) = part.table(column)
                {
                    let density = if table.truth().is_looked_up() { SCALAR } else { VECTOR };
                    table.truth().keep(&table::codes(&survivors.column(column, density)), &mut survivors.mask);
                } else if *can_fail || column.is_some() || predicate.site.is_none() {
                    return Ok(false);
                } else {
                    survivors.compact_below(if predicate.parts.is_empty() { 0.2 } else { 1.0 });
                    predicate.keep_true(&survivors.batch(ids, inputs)?, &mut survivors.mask)?;
                }
            }
        }
        survivors.recount(test);
        Ok(true)
    }
}

impl Test {
    fn new(check: Check) -> Test {
        Test { check, pass_rate: AtomicU32::new(0.5_f32.to_bits()), turns: AtomicU32::new(0) }
    }

    fn pass_rate(&self) -> f32 {
        f32::from_bits(self.pass_rate.load(Relaxed))
    }

    fn note_pass_rate(&self, latest: f32) {
        self.pass_rate.store(self.pass_rate().midpoint(latest).to_bits(), Relaxed);
    }

    /// The cost of dropping one row with this test.
    fn rank(&self) -> f32 {
        let cost = match &self.check {
            Check::Between { .. } | Check::Within { .. } => 1.0,
            Check::Among(filter) if filter.keys.bounds().is_some() => 8.0,
            Check::Among(_) => 24.0,
            Check::True { predicate, .. } if predicate.as_tabulated().is_some() => 2.0,
            Check::True { predicate, inputs, .. } => {
                inputs.len() as f32 * if predicate.parts.is_empty() { 2.0 } else { 20.0 }
            }
        };
        cost / (1.01 - self.pass_rate())
    }
}

impl Survivors {
    /// Gives up the dropped rows if less than `density` of those under the mask are left.
    fn compact_below(&mut self, density: f32) {
        if self.count == self.mask.len() || self.count as f32 > self.mask.len() as f32 * density {
            return;
        }
        let kept = mask::positions(&self.mask);
        self.rows = Some(self.rows.as_ref().map_or_else(|| kept.clone(), |rows| gather(rows, &kept).into()));
        self.mask = vec![1; self.count];
    }

    /// The rows of `column` that the mask covers, after compacting it if it is below `density`.
    fn column(&mut self, column: &Column, density: f32) -> Column {
        self.compact_below(density);
        self.rows.as_ref().map_or_else(|| column.clone(), |rows| column.select(rows))
    }

    fn batch(&self, ids: &[ColumnId], inputs: Inputs) -> Result<Batch> {
        let columns = ids.iter().map(|&id| Ok((id, inputs(id)?))).collect::<Result<Vec<_>>>()?;
        let batch = Batch::new(self.mask.len(), columns);
        Ok(self.rows.as_ref().map_or_else(|| batch.clone(), |rows| batch.select(rows)))
    }

    /// Counts the mask after `test`, and gives the number of rows that it dropped.
    fn recount(&mut self, test: &Test) -> usize {
        let before = std::mem::replace(&mut self.count, mask::count(&self.mask));
        test.note_pass_rate(self.count as f32 / before as f32);
        before - self.count
    }
}
