//! Columns that an expression reads before the plan has them.

use std::collections::BTreeMap;

use foldhash::HashSet;
use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::{Result, Type};

use super::{Binder, limits};
use crate::plan::{Join, JoinKind, Node, Plan, SetCall, SortKey, Window, WindowCall};

/// How a column is to be made. It reads only columns with lower ids.
#[derive(PartialEq)]
pub enum Deferred {
    /// `arguments` are the deferred columns that `plan` reads.
    Subquery {
        kind: JoinKind,
        plan: Plan,
        arguments: Vec<Expr>,
    },
    /// An expression that must be evaluated only once.
    Computed(Expr),
    Window {
        partition_by: Vec<Expr>,
        order_by: Vec<SortKey>,
        call: WindowCall,
    },
    Set(SetCall),
    /// A further column of what makes this first one.
    Beside(Expr),
}

#[derive(Default)]
struct Stage {
    calls: Vec<SetCall>,
    others: Vec<(ColumnId, Deferred)>,
}

impl Deferred {
    /// The expressions that it evaluates on each row of its input.
    pub fn inputs(&mut self) -> Vec<&mut Expr> {
        match self {
            Deferred::Subquery { kind: JoinKind::Mark { test: Some(test), .. }, .. } => vec![test],
            Deferred::Subquery { arguments, .. } | Deferred::Set(SetCall { arguments, .. }) => {
                arguments.iter_mut().collect()
            }
            Deferred::Computed(expr) | Deferred::Beside(expr) => vec![expr],
            Deferred::Window { partition_by, order_by, call } => {
                let keys = partition_by.iter_mut().chain(order_by.iter_mut().map(|key| &mut key.expr));
                keys.chain(&mut call.arguments).chain(&mut call.filter).collect()
            }
        }
    }
}

pub fn join(kind: JoinKind, left: Plan, right: Plan, conditions: Vec<Expr>, dependent: bool) -> Plan {
    Node::Join(Join { kind, left: Box::new(left), right: Box::new(right), keys: Vec::new(), conditions, dependent })
        .into()
}

/// Adds a call to the window above `plan` that has the same keys, or else to a new one.
pub fn window(mut plan: Plan, partition_by: Vec<Expr>, order_by: Vec<SortKey>, call: (ColumnId, WindowCall)) -> Plan {
    let mut node = &mut plan.node;
    while let Node::Window(window) = node {
        if window.partition_by == partition_by && window.order_by == order_by {
            window.calls.push(call);
            return plan;
        }
        node = &mut window.input.node;
    }
    Node::Window(Window { input: Box::new(plan), partition_by, order_by, calls: vec![call] }).into()
}

/// Adds columns to those of `plan`.
pub fn extend(plan: Plan, added: Vec<(ColumnId, Expr)>) -> Plan {
    if added.is_empty() {
        return plan;
    }
    let columns = plan.columns().iter().map(|column| (column.id, column.expr())).chain(added).collect();
    Node::Project { input: Box::new(plan), columns }.into()
}

impl Binder<'_> {
    pub(super) fn new_column(&mut self, name: &str, ty: Type) -> Column {
        Column { id: self.ids.column(name), ty }
    }

    /// Defers what makes all of `columns`.
    pub(super) fn defer(&mut self, columns: &[Expr], deferred: Deferred) {
        let mut ids: Vec<(ColumnId, &Expr)> =
            columns.iter().filter_map(|expr| Some((expr.as_column()?, expr))).collect();
        ids.sort_by_key(|(id, _)| *id);
        if let [(id, first), others @ ..] = &ids[..] {
            self.deferred.extend(others.iter().map(|(id, _)| (*id, Deferred::Beside((*first).clone()))));
            self.deferred.insert(*id, deferred);
        }
    }

    /// A column with the value of `expr`.
    pub(super) fn computed(&mut self, expr: Expr) -> Expr {
        let column = self.column_for("value", &expr);
        self.deferred.insert(column.id, Deferred::Computed(expr));
        column.expr()
    }

    /// An expression with the value of `expr` that is safe to copy.
    pub(super) fn once(&mut self, expr: Expr) -> Expr {
        if expr.is_volatile() { self.computed(expr) } else { expr }
    }

    pub(super) fn is_deferred(&self, expr: &Expr) -> bool {
        expr.columns().iter().any(|id| self.deferred.contains_key(id))
    }

    /// Every column that goes into making the deferred column `id`.
    pub(super) fn reads(&mut self, id: ColumnId) -> HashSet<ColumnId> {
        let (mut reads, mut pending) = (HashSet::default(), vec![id]);
        while let Some(deferred) = pending.pop() {
            let Some(deferred) = self.deferred.get_mut(&deferred) else { continue };
            let mut found: Vec<ColumnId> = deferred.inputs().into_iter().flat_map(|input| input.columns()).collect();
            let mut plans: Vec<&mut Plan> =
                if let Deferred::Subquery { plan, .. } = deferred { vec![plan] } else { Vec::new() };
            while let Some(plan) = plans.pop() {
                found.extend(plan.exprs_mut().into_iter().flat_map(|expr| expr.columns()));
                plans.extend(plan.inputs_mut());
            }
            pending.extend(found.into_iter().filter(|id| reads.insert(*id)));
        }
        reads
    }

    /// Adds to `plan` the operators that give the deferred columns of `exprs`.
    pub(super) fn supply<'e>(&mut self, plan: Plan, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Plan> {
        if self.deferred.is_empty() {
            return Ok(plan);
        }
        self.supply_columns(plan, exprs.into_iter().flat_map(Expr::columns).collect())
    }

    /// Set-returning calls at the same depth of nesting run side by side, so the work goes in stages: first
    /// the calls of that depth, and then whatever else needs no deeper one.
    pub(super) fn supply_columns(&mut self, mut plan: Plan, mut wanted: Vec<ColumnId>) -> Result<Plan> {
        let mut needed = BTreeMap::new();
        while let Some(id) = wanted.pop() {
            if let Some(mut deferred) = self.deferred.remove(&id) {
                let inputs: Vec<ColumnId> = deferred.inputs().into_iter().flat_map(|input| input.columns()).collect();
                wanted.extend(&inputs);
                needed.insert(id, (deferred, inputs));
            }
        }
        limits::check_depth(needed.len())?;
        let mut stage_of = BTreeMap::new();
        let mut stages: BTreeMap<usize, Stage> = BTreeMap::new();
        for (id, (deferred, inputs)) in needed {
            let after = inputs.iter().filter_map(|input| stage_of.get(input).copied()).max().unwrap_or(0);
            let stage = after + usize::from(matches!(deferred, Deferred::Set(_)));
            stage_of.insert(id, stage);
            let Stage { calls, others } = stages.entry(stage).or_default();
            match deferred {
                Deferred::Set(call) => calls.push(call),
                other => others.push((id, other)),
            }
        }
        for Stage { calls, others } in stages.into_values() {
            if !calls.is_empty() {
                plan = Node::Unnest { input: Box::new(plan), calls, ordinality: None }.into();
            }
            for (id, deferred) in others {
                plan = match deferred {
                    Deferred::Subquery { kind, plan: subquery, .. } => join(kind, plan, subquery, Vec::new(), true),
                    Deferred::Computed(expr) => extend(plan, vec![(id, expr)]),
                    Deferred::Window { partition_by, order_by, call } => {
                        window(plan, partition_by, order_by, (id, call))
                    }
                    Deferred::Set(_) | Deferred::Beside(_) => plan,
                };
            }
        }
        Ok(plan)
    }

    /// Keeps the rows of `plan` for which `predicate` is true.
    pub(super) fn keep(&mut self, plan: Plan, predicate: Expr) -> Result<Plan> {
        let input = Box::new(self.supply(plan, [&predicate])?);
        Ok(Node::Filter { input, predicates: super::predicate::conjuncts(predicate) }.into())
    }
}
