//! Estimates of rows and of distinct values. They choose plans, and never decide an answer.
//!
//! Each column's facts are recorded once, at the node that defines it; higher up, the number of
//! rows caps them. So estimating a node copies nothing from its inputs.

mod keys;
mod samples;
mod scan;
mod selectivity;
mod thinning;

use std::sync::Arc;

use foldhash::HashMap;
use oribi_functions::{ColumnId, Context, Expr, ExprKind};
use oribi_snapshot::Table;
use oribi_types::{Type, Value};

pub use keys::{KeyDomain, key_domains};
use samples::Sample;
pub use thinning::Runs;

use super::Observations;
use super::exprs::widened;
use crate::plan::{Branch, Node, Plan, SetCall, SharedId};

/// Estimates stay finite however many tables are multiplied.
const MAX_ROWS: f64 = 1e30;
const ROWS_PER_SET_CALL: f64 = 5.0;
/// One group in so many has a size that no other does.
const ODD_GROUPS: f64 = 100.0;
const RECURSION_ROUNDS: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// Nothing is known but the number of rows.
    Guessed,
    /// There is no room for more values between the least and the greatest.
    Bounded,
    Counted,
}

#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// The distinct values in the whole of the column's table.
    pub domain: f64,
    pub basis: Basis,
    /// The share of the domain that filters on this very column let through.
    pub share: f64,
    /// The distinct values that all of the table's filters leave.
    pub distinct: f64,
    pub non_null: f64,
    /// The least and greatest value, as stored.
    pub range: Option<(f64, f64)>,
    /// Whether it is the result of an aggregate call.
    pub is_total: bool,
    pub runs: Runs,
    pub source: Source,
    pub origin: Option<Origin>,
}

/// The scanned column whose values a column has.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The id of the scan's [`Source`].
    scan: u32,
    index: usize,
}

/// The scan, or other node, whose rows a column describes.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub id: u32,
    pub unfiltered_rows: f64,
    pub rows: f64,
    /// The selectivity of its most selective filter.
    pub focus: f64,
    /// Whether its facts are those of the cluster of it that a join uses.
    pub is_narrowed: bool,
}

pub struct Estimator<'a> {
    observations: &'a dyn Observations,
    context: &'a Arc<dyn Context>,
    columns: Vec<Option<Facts>>,
    /// The rows and columns of each shared definition.
    shared: HashMap<SharedId, (f64, Vec<ColumnId>)>,
    sources: u32,
    /// By the id of the scan's source.
    tables: HashMap<u32, Arc<Table>>,
    samples: HashMap<ColumnId, Sample>,
}

impl Facts {
    fn guessed(source: Source) -> Facts {
        let (domain, distinct) = (source.unfiltered_rows.max(1.0), source.rows.max(1.0).powf(0.7));
        Facts {
            domain,
            basis: Basis::Guessed,
            share: 1.0,
            distinct,
            non_null: 1.0,
            range: None,
            is_total: false,
            runs: Runs::NONE,
            source,
            origin: None,
        }
    }

    fn counted(self, distinct: f64) -> Facts {
        Facts { domain: distinct, basis: Basis::Counted, share: 1.0, distinct, range: None, origin: None, ..self }
    }

    /// Whether each row of its table seems to have a value of its own.
    pub fn is_key(&self) -> bool {
        self.basis != Basis::Guessed && self.domain >= self.source.unfiltered_rows
    }

    /// The distinct values among this many rows.
    pub fn distinct_in(&self, rows: f64) -> f64 {
        self.distinct.min(rows).max(1.0)
    }
}

pub fn clamped(rows: f64) -> f64 {
    rows.clamp(1.0, MAX_ROWS)
}

impl<'a> Estimator<'a> {
    pub fn new(observations: &'a dyn Observations, context: &'a Arc<dyn Context>) -> Self {
        let (shared, tables, samples) = Default::default();
        Estimator { observations, context, columns: Vec::new(), shared, sources: 0, tables, samples }
    }

    pub fn column(&self, column: ColumnId) -> Option<&Facts> {
        self.columns.get(column.0 as usize)?.as_ref()
    }

    pub fn record(&mut self, column: ColumnId, facts: Facts) {
        let index = column.0 as usize;
        if self.columns.len() <= index {
            self.columns.resize(index + 1, None);
        }
        self.columns[index] = Some(facts);
    }

    fn new_source(&mut self, rows: f64) -> Source {
        self.sources += 1;
        Source { id: self.sources, unfiltered_rows: rows, rows, focus: 1.0, is_narrowed: false }
    }

    /// The facts of an expression over this many rows.
    pub fn facts(&self, expr: &Expr, rows: f64) -> Facts {
        let unknown = Facts::guessed(Source { id: 0, unfiltered_rows: rows, rows, focus: 1.0, is_narrowed: false });
        let children = expr.children();
        let mut varying = children.iter().filter(|child| child.as_literal().is_none());
        match (&expr.kind, varying.next(), varying.next()) {
            (ExprKind::Column(id), ..) => self.column(*id).copied().unwrap_or(unknown),
            (ExprKind::Literal(_), ..) => unknown.counted(1.0),
            _ if expr.ty == Type::Bool => unknown.counted(2.0),
            (ExprKind::Case { branches, otherwise }, ..) => {
                let results = branches.iter().map(|(_, result)| result).chain([&**otherwise]);
                unknown.counted(results.map(|result| self.facts(result, rows).distinct).sum())
            }
            (_, Some(input), None) => {
                let facts = self.facts(input, rows);
                let same_integers = input.ty.is_integer() && expr.ty.is_integer();
                match (&expr.kind, calendar_values(expr, input, &facts)) {
                    (_, Some(values)) => facts.counted(values.min(facts.distinct)),
                    (ExprKind::Cast { .. }, _) if same_integers => facts,
                    // A function may give one value for many.
                    (ExprKind::Call(..), _) => Facts { range: None, origin: None, basis: Basis::Guessed, ..facts },
                    _ if widened(expr).is_some() => Facts { range: None, ..facts },
                    _ => Facts { range: None, origin: None, ..facts },
                }
            }
            _ => Facts { is_total: children.iter().any(|child| self.facts(child, rows).is_total), ..unknown },
        }
    }

    /// Records how often a boolean column is true.
    pub fn record_test(&mut self, column: ColumnId, share: f64) {
        let source = self.new_source(1.0);
        self.record(column, Facts { share, ..Facts::guessed(source).counted(2.0) });
    }

    /// Makes a shared definition known to its readers.
    pub fn define(&mut self, id: SharedId, definition: &Branch) {
        self.shared.insert(id, (definition.plan.rows, definition.columns.clone()));
    }

    /// Estimates a node other than a join, once its inputs have their estimates.
    pub fn estimate(&mut self, plan: &mut Plan) {
        let rows = match plan.node {
            Node::Scan(ref mut scan) => self.scan(scan),
            _ => self.rows(plan),
        };
        plan.rows = if plan.is_empty() { 0.0 } else { clamped(rows) };
        plan.unfiltered_rows = plan.rows;
    }

    fn rows(&mut self, plan: &Plan) -> f64 {
        match &plan.node {
            Node::Values { columns, rows } => {
                let facts = Facts::guessed(self.new_source(rows.len() as f64)).counted(rows.len().max(1) as f64);
                columns.iter().for_each(|column| self.record(column.id, facts));
                rows.len() as f64
            }
            Node::Filter { input, predicates } => input.rows * self.conjunction(predicates),
            Node::Project { input, columns } => {
                columns.iter().for_each(|(id, expr)| self.record(*id, self.facts(expr, input.rows)));
                input.rows
            }
            Node::Aggregate(aggregate) => {
                let input_rows = aggregate.input.rows;
                let rows = self.groups(aggregate.groups.iter().map(|(_, key)| key), input_rows);
                let source = self.new_source(rows);
                for (id, key) in &aggregate.groups {
                    let facts = self.facts(key, input_rows);
                    // The keys still stand for the table that they came from, when joined with it or its like.
                    let unfiltered_rows = rows.max(facts.domain);
                    let source = Source { rows: rows.min(facts.source.rows), unfiltered_rows, ..facts.source };
                    let distinct = if aggregate.groups.len() == 1 { rows } else { facts.distinct_in(rows) };
                    self.record(*id, Facts { distinct, source, runs: Runs::NONE, ..facts });
                }
                for (id, call) in &aggregate.calls {
                    let total = Facts { is_total: true, ..Facts::guessed(source) };
                    // Groups are taken to have from one row to twice their average, but for a few.
                    let most = (2.0 * input_rows / rows - 1.0).max(1.0);
                    let count =
                        Facts { range: Some((1.0, most)), domain: most.max(ODD_GROUPS), distinct: most, ..total };
                    let counts_rows =
                        call.function.name() == "count" && call.arguments.is_empty() && call.filter.is_none();
                    self.record(*id, if counts_rows { count } else { total });
                }
                rows
            }
            Node::Expand { input, columns, variants } => {
                for (position, column) in columns.iter().enumerate() {
                    let each = variants.iter().map(|variant| self.facts(&variant[position], input.rows));
                    if let Some(facts) = each.max_by(|a, b| a.distinct.total_cmp(&b.distinct)) {
                        self.record(column.id, facts);
                    }
                }
                input.rows * variants.len() as f64
            }
            Node::Window(window) => {
                let rows = window.input.rows;
                let (size, source) = (rows / self.groups(window.partition_by.iter(), rows), self.new_source(rows));
                let rank = Facts { range: Some((1.0, size)), ..Facts::guessed(source).counted(size) };
                for (id, call) in &window.calls {
                    let is_rank = matches!(call.function.name(), "row_number" | "rank" | "dense_rank");
                    self.record(*id, if is_rank { rank } else { Facts::guessed(source) });
                }
                rows
            }
            Node::Unnest { input, calls, .. } => {
                let rows = input.rows * calls.iter().map(series_length).fold(1.0, f64::max);
                let facts = Facts::guessed(self.new_source(rows));
                calls.iter().flat_map(|call| &call.columns).for_each(|column| self.record(column.id, facts));
                rows
            }
            Node::Sort { input, limit, .. } => input.rows.min(limit.map_or(MAX_ROWS, |limit| limit as f64)),
            Node::Limit { input, offset, count } => {
                let number = |expr: &Option<Expr>| Some(expr.as_ref()?.as_literal()?.as_integer()? as f64);
                (input.rows - number(offset).unwrap_or(0.0)).min(number(count).unwrap_or(MAX_ROWS))
            }
            Node::Union { inputs, columns } => {
                let rows = inputs.iter().map(|branch| branch.plan.rows).sum();
                let (own, largest) =
                    (self.new_source(rows), inputs.iter().max_by(|a, b| a.plan.rows.total_cmp(&b.plan.rows)));
                for (position, column) in columns.iter().enumerate() {
                    let each = || inputs.iter().filter_map(|branch| self.column(branch.columns[position]).copied());
                    let facts = each().max_by(|a, b| a.distinct.total_cmp(&b.distinct)).unwrap_or(Facts::guessed(own));
                    let facts = if facts.domain <= 1.0 { facts.counted(inputs.len() as f64) } else { facts };
                    // Columns that come from one table in the largest branch are taken to do so in the others.
                    let id = largest
                        .and_then(|branch| self.column(branch.columns[position]))
                        .map_or(own.id, |it| it.source.id);
                    let source =
                        Source { id, rows: each().map(|it| it.source.rows).sum::<f64>().max(1.0).min(rows), ..own };
                    self.record(column.id, Facts { source, origin: None, ..facts });
                }
                rows
            }
            Node::With { body, .. } => body.rows,
            Node::Recursive { seed, step, columns, .. } => {
                let rows = seed.plan.rows + step.plan.rows * RECURSION_ROUNDS;
                let facts = Facts::guessed(self.new_source(rows));
                columns.iter().for_each(|column| self.record(column.id, facts));
                rows
            }
            Node::Shared { id, columns } => {
                let (rows, defined) = self.shared.get(id).cloned().unwrap_or_default();
                let source = self.new_source(rows);
                for (position, column) in columns {
                    let facts = defined.get(*position).and_then(|id| self.column(*id)).copied();
                    let facts = facts.unwrap_or(Facts::guessed(source));
                    self.record(column.id, Facts { source: Source { id: source.id, rows, ..facts.source }, ..facts });
                }
                rows
            }
            Node::Scan(_) | Node::Join(_) | Node::Exchange(_) => plan.rows,
        }
    }

    /// How many groups `keys` make of this many rows. The keys from one table make no more than it has rows,
    /// and keys that all come in runs make no more than there are runs.
    pub fn groups<'e>(&self, keys: impl Iterator<Item = &'e Expr>, rows: f64) -> f64 {
        let mut sources: Vec<(u32, f64)> = Vec::new();
        let mut runs: f64 = 1.0;
        for facts in keys.map(|key| self.facts(key, rows)).filter(|facts| facts.distinct > 1.0) {
            runs = runs.max(facts.runs.count_in(rows));
            match sources.iter_mut().find(|(id, _)| *id == facts.source.id) {
                Some((_, values)) => *values = (*values * facts.distinct).min(facts.source.rows),
                None => sources.push((facts.source.id, facts.distinct)),
            }
        }
        let combinations = clamped(sources.iter().map(|(_, values)| values).product());
        clamped(combinations.min(runs))
    }
}

/// How many years, months or days a call such as `extract(year FROM input)` can give.
fn calendar_values(call: &Expr, input: &Expr, facts: &Facts) -> Option<f64> {
    const MICROSECONDS_PER_DAY: f64 = 86_400e6;
    let per_day = match input.ty {
        Type::Date => 1.0,
        Type::Timestamp | Type::Timestamptz => MICROSECONDS_PER_DAY,
        _ => return None,
    };
    let (low, high) = facts.range?;
    let days = (high - low) / per_day * facts.share;
    let unit = match &call.kind {
        ExprKind::Cast { .. } if call.ty == Type::Date => "day",
        ExprKind::Call(_, arguments) => match arguments.first()?.as_literal()? {
            Value::Text(unit) => unit,
            _ => return None,
        },
        _ => return None,
    };
    let units =
        [("year", 365.0), ("quarter", 91.0), ("month", 30.0), ("week", 7.0), ("day", 1.0), ("hour", 1.0 / 24.0)];
    units.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name)).map(|(_, length)| days / length + 1.0)
}

fn series_length(call: &SetCall) -> f64 {
    let number = |position: usize| Some(call.arguments.get(position)?.as_literal()?.as_integer()? as f64);
    match (call.function.name(), number(0), number(1)) {
        ("generate_series", Some(first), Some(last)) if call.arguments[0].ty.is_integer() => {
            (last - first) / number(2).filter(|step| *step != 0.0).unwrap_or(1.0) + 1.0
        }
        _ => ROWS_PER_SET_CALL,
    }
}
