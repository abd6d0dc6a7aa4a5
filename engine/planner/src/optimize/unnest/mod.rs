//! Turns every dependent join into ordinary ones, after Neumann and Kemper's "Unnesting Arbitrary Queries".
//!
//! ```text
//! Dependent Single Join                 Project n := coalesce(m, 0)
//!   Scan a                                Left Join on a = k
//!   Aggregate n := count(*)       =>        Scan a
//!     Filter k = a                          Aggregate by k, m := count(*)
//!       Scan k                                Scan k
//! ```
//!
//! First the operators that read the left side are [hoisted](hoist) out of the right side, which is
//! enough for most subqueries. What remains is computed once for all of the left side's values,
//! its [domain], by [pushing](push) those down to where they are read.

mod aggregate;
mod domain;
mod hoist;
mod identity;
mod order;
mod push;

use oribi_types::Result;

use super::Optimizer;
use super::exprs::into_conjuncts;
use super::properties::has_exactly_one_row;
use crate::plan::{Branch, ColumnSet, Join, JoinKind, Node, Plan};

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    unnest(&mut root.plan, optimizer)
}

/// Inner subqueries go first, to which the columns of queries further out are constants.
fn unnest(plan: &mut Plan, optimizer: &mut Optimizer) -> Result<()> {
    for input in plan.inputs_mut() {
        unnest(input, optimizer)?;
    }
    if matches!(plan.node, Node::Join(Join { dependent: true, .. }))
        && let Node::Join(join) = plan.take().node
    {
        *plan = unnest_join(join, optimizer)?;
    }
    Ok(())
}

fn unnest_join(mut join: Join, optimizer: &mut Optimizer) -> Result<Plan> {
    join.dependent = false;
    join.conditions = join.conditions.into_iter().flat_map(into_conjuncts).collect();
    let outer = join.left.column_set();
    if !reads(&join.right, &outer) {
        return Ok(Node::Join(join).into());
    }
    let pads = matches!(join.kind, JoinKind::Single | JoinKind::Left);
    if pads && join.conditions.is_empty() && has_exactly_one_row(&join.right) {
        join.kind = JoinKind::Inner;
    }
    if let Some(plan) = hoist::top_operator(&mut join, &outer, optimizer)? {
        return Ok(plan);
    }
    join.conditions.splice(..0, hoist::predicates(&mut join.right, &outer));
    if reads(&join.right, &outer) { domain::join_by_domain(join, optimizer) } else { Ok(Node::Join(join).into()) }
}

/// Whether anything in `plan` reads the `outer` columns.
fn reads(plan: &Plan, outer: &ColumnSet) -> bool {
    plan.any(&|node| node_reads(node, outer))
}

fn node_reads(plan: &Plan, outer: &ColumnSet) -> bool {
    plan.exprs().into_iter().any(|expr| outer.is_read_by(expr))
}
