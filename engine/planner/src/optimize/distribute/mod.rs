//! Spreads a finished plan over a cluster's workers, by putting exchanges where rows must move.
//!
//! ```text
//! Top 10                         Top 10
//!   Aggregate by g                 Gather
//!     Join on k          =>          Top 10
//!       Scan big                       Final Aggregate by g
//!       Scan small                       Shuffle by g
//!                                          Partial Aggregate by g
//!                                            Join on k
//!                                              Scan big
//!                                              Broadcast
//!                                                Scan small
//! ```
//!
//! Each worker scans its own share of every table. From the scans up, every operator runs where its input already is,
//! unless it must see all the rows of some key, or all rows.

mod aggregate;
mod join;
mod spread;

use std::collections::HashMap;

use oribi_functions::{Column, ColumnId, Expr};
use oribi_snapshot::{Table, TableData};
use oribi_types::{Type, Value};

use self::spread::{Placed, Spread};
use super::exprs::bigint;
use crate::plan::{
    Branch, ColumnSet, Distribution, Exchange, ExchangeId, ExchangeKind, Fragment, Node, Plan, SharedId,
};

/// Every exchange costs each pair of nodes a stream, so a plan that needs more stays on one node.
const MAX_EXCHANGES: u32 = 256;

/// Where a plan may run.
pub struct Workers<'a> {
    pub count: usize,
    /// Whether other nodes can read a table's files.
    pub can_read: &'a dyn Fn(&Table) -> bool,
}

struct Distributor<'a> {
    workers: &'a Workers<'a>,
    /// Whether to shuffle even what is too small to be worth it.
    is_forced: bool,
    /// A recursion runs on the coordinator, and so must find there every CTE that it reads.
    gathers_shared: bool,
    /// For each CTE that workers keep, how its rows are spread and the ids of its columns.
    kept: HashMap<SharedId, (Spread, Vec<ColumnId>)>,
    exchanges: u32,
}

/// The same query with its rows gathered at the coordinator, or `None` if workers can do none of it.
pub fn distribute(fragment: &Fragment, workers: &Workers) -> Option<Fragment> {
    let (mut distributor, output) = (Distributor::new(fragment, workers), fragment.output.iter().copied().collect());
    let placed = distributor.place(fragment.plan.clone(), &output);
    let plan = distributor.gathered(placed, &output);
    (1..=MAX_EXCHANGES).contains(&distributor.exchanges).then(|| fragment.with_plan(plan))
}

/// The same query with each worker writing its own rows, or `None` if they are all on the coordinator anyway.
/// Rows that are equal in the output columns at `partition_by` go to one worker, so that each partition gets few files.
pub fn distribute_write(fragment: &Fragment, workers: &Workers, partition_by: &[usize]) -> Option<Fragment> {
    let (mut distributor, output) = (Distributor::new(fragment, workers), fragment.output.iter().copied().collect());
    let mut placed = distributor.place(fragment.plan.clone(), &output);
    if placed.spread == Spread::Single {
        return None;
    }
    if !partition_by.is_empty() {
        let columns = placed.plan.columns();
        let key = |&position: &usize| columns.iter().find(|it| it.id == fragment.output[position]).map(Column::expr);
        placed = distributor.together_by(placed, partition_by.iter().filter_map(key).collect(), &output);
    }
    let mut ids = fragment.ids.clone();
    let report = ids.typed("files", Type::Bytea);
    let plan = distributor.exchange_in_place(placed, ExchangeKind::Write(report.clone()), &fragment.output);
    let settings = fragment.settings.clone();
    (distributor.exchanges <= MAX_EXCHANGES).then(|| Fragment { plan, output: vec![report.id], ids, settings })
}

fn estimated(node: Node, rows: f64) -> Plan {
    Plan { node, rows, unfiltered_rows: rows }
}

/// Whether a node can only run on the coordinator: it asks the session, or a second evaluation could differ.
fn is_pinned(plan: &Plan) -> bool {
    let runs_once_per_row = matches!(plan.node, Node::Scan(_) | Node::Filter { .. } | Node::Project { .. });
    plan.exprs().iter().any(|expr| expr.asks_session() || (expr.is_volatile() && !runs_once_per_row))
}

/// What a node reads of its inputs to give `needed`. It may name columns that they do not have.
fn reads(plan: &Plan, needed: &ColumnSet) -> ColumnSet {
    let passes_columns = !matches!(plan.node, Node::Project { .. } | Node::Aggregate(_));
    let mut read = if passes_columns { needed.clone() } else { ColumnSet::default() };
    plan.exprs().into_iter().for_each(|expr| read.add_reads(expr));
    if let Node::Union { inputs, .. } = &plan.node {
        inputs.iter().for_each(|branch| read.extend(branch.columns.iter().copied()));
    }
    read
}

impl<'a> Distributor<'a> {
    fn new(fragment: &Fragment, workers: &'a Workers<'a>) -> Self {
        Distributor {
            workers,
            is_forced: fragment.settings.distribution == Distribution::Always,
            gathers_shared: fragment.plan.any(&|plan| matches!(plan.node, Node::Recursive { .. })),
            kept: HashMap::new(),
            exchanges: 0,
        }
    }

    fn place(&mut self, mut plan: Plan, needed: &ColumnSet) -> Placed {
        let (read, is_pinned) = (reads(&plan, needed), is_pinned(&plan));
        let spread = match &mut plan.node {
            Node::Scan(scan) => {
                let is_shared = matches!(scan.table.data, TableData::Files(_)) && (self.workers.can_read)(&scan.table);
                if is_shared && !is_pinned { Spread::Scattered } else { Spread::Single }
            }
            Node::Values { .. } | Node::Recursive { .. } | Node::Exchange(_) => Spread::Single,
            Node::Shared { id, columns } => self.kept.get(id).map_or(Spread::Single, |(spread, defined)| {
                spread.renamed(columns.iter().map(|(position, column)| (defined[*position], column.id)))
            }),
            Node::With { id, definition, body, .. } => {
                self.define(*id, definition);
                self.gather(body, &read)
            }
            _ if is_pinned => {
                plan.inputs_mut().into_iter().for_each(|input| _ = self.gather(input, &read));
                Spread::Single
            }
            Node::Filter { input, .. } | Node::Expand { input, .. } | Node::Unnest { input, .. } => {
                self.place_at(input, &read)
            }
            Node::Project { input, columns } => self.place_at(input, &read).through(columns),
            Node::Join(join) => self.join(join, &read),
            Node::Aggregate(aggregate) => self.aggregate(aggregate, plan.rows, &read),
            Node::Window(window) => {
                let input = self.place(window.input.take(), &read);
                self.together_by(input, window.partition_by.clone(), &read).into_slot(&mut window.input)
            }
            Node::Sort { input, keys, limit } => {
                let keys = keys.as_slice();
                let top = limit
                    .map(|limit| (limit, move |input| Node::Sort { input, keys: keys.to_vec(), limit: Some(limit) }));
                self.gather_first(input, top, &read)
            }
            Node::Limit { input, offset, count } => {
                let first = rows_wanted(offset, count).map(|rows| {
                    (rows as u64, move |input| Node::Limit { input, offset: None, count: Some(bigint(rows)) })
                });
                self.gather_first(input, first, &read)
            }
            Node::Union { inputs, .. } => self.union(inputs, &read),
        };
        Placed { plan, spread }
    }

    fn place_at(&mut self, slot: &mut Plan, needed: &ColumnSet) -> Spread {
        self.place(slot.take(), needed).into_slot(slot)
    }

    fn gather(&mut self, slot: &mut Plan, needed: &ColumnSet) -> Spread {
        let placed = self.place(slot.take(), needed);
        *slot = self.gathered(placed, needed);
        Spread::Single
    }

    /// Gathers the rows. If only so many first ones matter, each worker first cuts its own with the given node.
    fn gather_first(
        &mut self,
        slot: &mut Plan,
        first: Option<(u64, impl FnOnce(Box<Plan>) -> Node)>,
        needed: &ColumnSet,
    ) -> Spread {
        let mut placed = self.place(slot.take(), needed);
        if let Some((rows, cut)) = first.filter(|_| placed.spread != Spread::Single) {
            let rows = placed.plan.rows.min(rows as f64 * self.workers.count as f64);
            placed.plan = estimated(cut(Box::new(placed.plan)), rows);
        }
        *slot = self.gathered(placed, needed);
        Spread::Single
    }

    /// The rows of a CTE stay on the nodes that made them.
    fn define(&mut self, id: SharedId, definition: &mut Branch) {
        let needed = definition.columns.iter().copied().collect();
        let placed = self.place(definition.plan.take(), &needed);
        definition.plan = if placed.spread == Spread::Single || self.gathers_shared {
            self.gathered(placed, &needed)
        } else {
            self.kept.insert(id, (placed.spread.clone(), definition.columns.clone()));
            self.exchange_in_place(placed, ExchangeKind::Keep(id), &definition.columns)
        };
    }

    fn union(&mut self, branches: &mut [Branch], needed: &ColumnSet) -> Spread {
        let placed: Vec<_> = branches.iter_mut().map(|branch| self.place(branch.plan.take(), needed)).collect();
        let is_single = placed.iter().all(|placed| placed.spread == Spread::Single);
        for (branch, placed) in branches.iter_mut().zip(placed) {
            branch.plan = match placed.spread {
                // With no keys, the coordinator's rows all go to one worker.
                Spread::Single if !is_single => self.shuffled(placed, Vec::new(), needed).plan,
                _ => placed.plan,
            };
        }
        if is_single { Spread::Single } else { Spread::Scattered }
    }

    /// The rows, with all that have equal `keys` on one node.
    fn together_by(&mut self, placed: Placed, keys: Vec<Expr>, needed: &ColumnSet) -> Placed {
        if placed.spread.is_together_by(&keys) {
            placed
        } else if keys.is_empty() {
            Placed { plan: self.gathered(placed, needed), spread: Spread::Single }
        } else {
            self.shuffled(placed, keys, needed)
        }
    }

    fn gathered(&mut self, placed: Placed, needed: &ColumnSet) -> Plan {
        if placed.spread == Spread::Single { placed.plan } else { self.exchange(placed, ExchangeKind::Gather, needed) }
    }

    fn shuffled(&mut self, placed: Placed, keys: Vec<Expr>, needed: &ColumnSet) -> Placed {
        let spread = Spread::hashed(keys.iter().map(|key| key.as_column().into_iter().collect()));
        Placed { plan: self.exchange(placed, ExchangeKind::Shuffle(keys), needed), spread }
    }

    /// An exchange whose rows stay on their node, where `columns` are taken by position.
    fn exchange_in_place(&mut self, placed: Placed, kind: ExchangeKind, columns: &[ColumnId]) -> Plan {
        let mut plan = self.exchange(placed, kind, &columns.iter().copied().collect());
        if let Node::Exchange(Exchange { columns: sent, .. }) = &mut plan.node {
            *sent = columns.iter().filter_map(|id| sent.iter().find(|column| column.id == *id).cloned()).collect();
        }
        plan
    }

    fn exchange(&mut self, Placed { plan, spread }: Placed, kind: ExchangeKind, needed: &ColumnSet) -> Plan {
        self.exchanges += 1;
        let Plan { rows, unfiltered_rows, .. } = plan;
        let exchange = Exchange {
            id: ExchangeId(self.exchanges),
            kind,
            columns: plan.columns().into_iter().filter(|column| needed.contains(column.id)).collect(),
            input: Box::new(plan),
            workers: (spread != Spread::Single).then_some(self.workers.count),
        };
        Plan { node: Node::Exchange(exchange), rows, unfiltered_rows }
    }
}

/// How many first rows a limit reads, if that is known before it runs.
fn rows_wanted(offset: &Option<Expr>, count: &Option<Expr>) -> Option<i64> {
    let known = |expr: &Expr| match expr.as_literal()? {
        Value::Int(value) if *value >= 0 => Some(*value),
        _ => None,
    };
    known(count.as_ref()?)?.checked_add(offset.as_ref().map_or(Some(0), known)?)
}
