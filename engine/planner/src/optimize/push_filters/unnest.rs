//! Expands one side of a cross product before the product, where only that gives the join a key.
//!
//! ```text
//! Filter k = n                   Join on k = n
//!   Unnest n := unnest(ns)  =>     Scan k
//!     Cross Join                   Unnest n := unnest(ns)
//!       Scan k                       Scan ns
//!       Scan ns
//! ```
//!
//! If the sides have an equality of their own the join stays first, since it may leave far fewer rows to expand.

use oribi_functions::Expr;

use crate::optimize::exprs::as_key;
use crate::plan::{ColumnSet, JoinKind, Node, Plan};

/// Makes the rewrite if `plan` is such an `Unnest`, beneath `predicates`.
pub(super) fn sink(plan: &mut Plan, predicates: &[Expr]) {
    if predicates.is_empty() || !matches!(plan.node, Node::Unnest { .. }) {
        return;
    }
    // Each level of a nested collection has a node of its own, and they go down together.
    let mut nest = vec![&*plan];
    while let Some(Plan { node: Node::Unnest { input, .. }, .. }) = nest.last() {
        nest.push(input);
    }
    let Some(Plan { node: Node::Join(join), .. }) = nest.pop() else { return };
    if join.kind != JoinKind::Inner || join.dependent || !join.conditions.is_empty() {
        return;
    }
    let arguments: Vec<_> = nest.iter().flat_map(|unnest| unnest.exprs()).collect();
    let (sides, all) = ([join.left.column_set(), join.right.column_set()], plan.column_set());
    let links = |other: &ColumnSet, own: &ColumnSet| {
        predicates
            .iter()
            .filter_map(|predicate| as_key(predicate, other))
            .any(|(key, ..)| own.is_read_by(key) && own.covers(key))
    };
    let is_apart = |other: usize| arguments.iter().all(|it| !sides[other].is_read_by(it) && !it.is_volatile());
    let is_linked = |other: usize| links(&sides[other], &all) && !links(&sides[other], &sides[1 - other]);
    let Some(other) = (0..2).find(|other| is_apart(*other) && is_linked(*other)) else { return };

    let mut bottom = &mut *plan;
    while matches!(bottom.node, Node::Unnest { .. }) {
        bottom = bottom.inputs_mut().swap_remove(0);
    }
    let mut join = bottom.take();
    *bottom = join.inputs_mut()[1 - other].take();
    *join.inputs_mut()[1 - other] = plan.take();
    *plan = join;
}
