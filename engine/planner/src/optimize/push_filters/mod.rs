//! Moves each predicate as far down as it holds, at best into a scan, and simplifies the joins that it passes.
//!
//! ```text
//! Filter a = k, a < 5            Join on a = k
//!   Left Join on true      =>      Scan a where a < 5
//!     Scan a                       Scan k where k < 5
//!     Scan k
//! ```
//!
//! A volatile predicate stays where it is, and so does one that reads an outer query, for unnesting to find.

mod implied;
mod join;
mod join_kind;
mod unnest;

use oribi_functions::{Column, Expr, ExprKind};
use oribi_types::Result;

pub use self::implied::implied_by_or;
use super::Optimizer;
use super::exprs::{
    add_new, can_inline, contains, extract, inline, into_conjuncts, replace, require, respects_equality,
};
use super::properties::never_null;
use crate::plan::{Branch, ColumnSet, Node, Plan};

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    Pusher { optimizer, in_subquery: false, into_shared: false }.push_into(&mut root.plan, Vec::new());
    Ok(())
}

/// Also filters each shared definition by what its readers want, which would be needless in a copy of it.
pub(super) fn run_into_shared(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    Pusher { optimizer, in_subquery: false, into_shared: true }.push_into(&mut root.plan, Vec::new());
    Ok(())
}

#[derive(Clone, Copy)]
struct Pusher<'a> {
    optimizer: &'a Optimizer<'a>,
    /// Whether this is within the right side of a dependent join.
    in_subquery: bool,
    into_shared: bool,
}

impl Pusher<'_> {
    fn push_into(self, plan: &mut Plan, predicates: Vec<Expr>) {
        plan.replace_with(|plan| self.push(plan, predicates, &ColumnSet::default()));
    }

    /// Filters `plan` by `predicates`. Rows with a NULL in a `required` column will be dropped further up.
    fn push(self, mut plan: Plan, mut predicates: Vec<Expr>, required: &ColumnSet) -> Plan {
        if predicates.iter().any(|predicate| predicate.as_literal().is_some()) {
            return Plan::no_rows(plan.columns());
        }
        let mut held = extract(&mut predicates, Expr::is_volatile);
        if self.in_subquery && !predicates.is_empty() {
            let own = plan.column_set();
            held.extend(extract(&mut predicates, |predicate| !own.covers(predicate)));
        }
        unnest::sink(&mut plan, &predicates);
        match plan.node {
            Node::Filter { input, predicates: own } => {
                let mut own: Vec<_> = own.into_iter().flat_map(into_conjuncts).collect();
                // What guards a filter from below stays ahead of it.
                add_new(&mut own, predicates);
                plan = self.push(*input, own, required);
            }
            Node::Join(join) => plan = self.push_join(join, predicates, required),
            _ => {
                self.push_through(&mut plan, &mut predicates, required);
                plan = without_empty_inputs(plan);
                held.splice(..0, predicates);
            }
        }
        match &mut plan.node {
            Node::Values { rows, .. } if rows.is_empty() => plan,
            Node::Filter { predicates, .. } if !predicates.iter().any(Expr::is_volatile) => {
                predicates.extend(held);
                plan
            }
            _ => plan.filter(held),
        }
    }

    /// Takes from `predicates` those that can go into or beneath this node.
    fn push_through(self, plan: &mut Plan, predicates: &mut Vec<Expr>, required: &ColumnSet) {
        match &mut plan.node {
            Node::Scan(_) => self.push_scan(plan, std::mem::take(predicates)),
            Node::Project { input, columns } => {
                // Fewer rows would mean fewer calls of a volatile function.
                let volatile = columns.iter().any(|(_, expr)| expr.is_volatile());
                let moved = extract(predicates, |predicate| !volatile && can_inline(predicate, columns));
                let moved = self.rewritten(moved, &|predicate| inline(predicate, columns));
                let passed = columns.iter().filter(|(id, _)| required.contains(*id));
                let required = passed.filter_map(|(_, expr)| expr.as_column()).collect();
                input.replace_with(|input| self.push(input, moved, &required));
            }
            // A predicate on the keys keeps or drops whole groups, but cannot drop one that stands without rows.
            Node::Aggregate(aggregate) if !aggregate.groups.is_empty() && aggregate.standing_groups.is_empty() => {
                let groups = &aggregate.groups;
                let keys: ColumnSet = groups.iter().map(|(id, _)| *id).collect();
                let moved =
                    extract(predicates, |it| keys.covers(it) && respects_equality(it) && can_inline(it, groups));
                self.push_into(&mut aggregate.input, self.rewritten(moved, &|predicate| inline(predicate, groups)));
            }
            // Likewise whole partitions.
            Node::Window(window) => {
                let keys: ColumnSet = window.partition_by.iter().filter_map(Expr::as_column).collect();
                self.push_into(&mut window.input, extract(predicates, |it| keys.covers(it) && respects_equality(it)));
            }
            Node::Expand { input, .. } | Node::Unnest { input, .. } => {
                let own = input.column_set();
                self.push_into(input, extract(predicates, |predicate| own.covers(predicate)));
            }
            Node::Sort { input, limit: None, .. } => self.push_into(input, std::mem::take(predicates)),
            Node::With { id, definition, body, materialized } => {
                self.push_into(body, std::mem::take(predicates));
                let wanted = (self.into_shared && !*materialized)
                    .then(|| implied::wanted_by_readers(body, *id, &definition.columns))
                    .flatten();
                self.push_into(&mut definition.plan, self.rewritten(wanted.into_iter().collect(), &|_| {}));
            }
            Node::Union { inputs, columns } => {
                for branch in inputs {
                    let sources = columns.iter().zip(&branch.columns);
                    let sources = sources.map(|(own, id)| (own.id, Column { id: *id, ty: own.ty.clone() }.expr()));
                    let sources: Vec<_> = sources.collect();
                    let mut moved = predicates.clone();
                    moved.iter_mut().for_each(|predicate| inline(predicate, &sources));
                    self.push_into(&mut branch.plan, moved);
                }
                predicates.clear();
            }
            _ => plan.inputs_mut().into_iter().for_each(|input| self.push_into(input, Vec::new())),
        }
    }

    fn push_scan(self, plan: &mut Plan, mut predicates: Vec<Expr>) {
        let is_null_test = |expr: &Expr| matches!(expr.kind, ExprKind::IsNull(_));
        let tests = extract(&mut predicates, |predicate| contains(predicate, &is_null_test));
        let tests = self.rewritten(tests, &|predicate| {
            replace(predicate, &mut |part| {
                let ExprKind::IsNull(tested) = &part.kind else { return None };
                let column = tested.as_column()?;
                (never_null(plan, tested) || require(&predicates, column)).then(|| Expr::boolean(false))
            });
        });
        if tests.iter().any(|predicate| predicate.as_literal().is_some()) {
            *plan = Plan::no_rows(plan.columns());
        } else if let Node::Scan(scan) = &mut plan.node {
            add_new(&mut scan.filters, predicates.into_iter().chain(tests));
        }
    }

    /// The simplified conjuncts of `predicates` after `rewrite`.
    fn rewritten(self, predicates: Vec<Expr>, rewrite: &dyn Fn(&mut Expr)) -> Vec<Expr> {
        let each = |mut predicate| {
            rewrite(&mut predicate);
            into_conjuncts(self.optimizer.simplified(predicate))
        };
        predicates.into_iter().flat_map(each).collect()
    }
}

/// Carries the fact that an input has no rows upwards.
fn without_empty_inputs(mut plan: Plan) -> Plan {
    let empty = match &mut plan.node {
        Node::Union { inputs, columns } => {
            inputs.retain(|branch| !branch.plan.is_empty());
            if let [only] = inputs.as_mut_slice() {
                let sources = columns.iter().zip(&only.columns);
                let sources = sources.map(|(own, id)| (own.id, Column { id: *id, ty: own.ty.clone() }.expr()));
                return only.plan.take().project(sources.collect());
            }
            inputs.is_empty()
        }
        Node::Aggregate(it) => it.input.is_empty() && !it.groups.is_empty() && it.standing_groups.is_empty(),
        Node::Project { input, .. }
        | Node::Sort { input, .. }
        | Node::Expand { input, .. }
        | Node::Unnest { input, .. } => input.is_empty(),
        _ => false,
    };
    if empty { Plan::no_rows(plan.columns()) } else { plan }
}
