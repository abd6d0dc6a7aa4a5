//! Replaces an aggregate whose every group is sure to have one row.
//!
//! ```text
//! Aggregate by id, name: sum(s)          Project id, name, s
//!   Join on k = id                 =>      Join on k = id
//!     Aggregate by k: s := sum(v)            Aggregate by k: s := sum(v)
//!     Scan id, name                          Scan id, name
//! ```
//!
//! Here `id` must have been proved unique: two customers of one `id` and `name` would be one group. With
//! [an aggregate below the join](super::below_joins), wide keys are thus never hashed, and are read only for the result.

use oribi_functions::Expr;
use oribi_types::Result;

use super::stages::can_split;
use crate::optimize::Optimizer;
use crate::optimize::determined::Prover;
use crate::optimize::exprs::{bigint, coalesce, is_null, not, when};
use crate::plan::{Aggregate, AggregateCall, Branch, Node};

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let prover = Prover { observations: optimizer.observations, grouped: None };
    root.plan.walk_mut(&mut |plan| {
        if let Node::Aggregate(aggregate) = &mut plan.node
            && is_needless(aggregate, &prover)
        {
            let results = aggregate.calls.drain(..).map(|(id, call)| (id, of_one_row(call)));
            let columns = aggregate.groups.drain(..).chain(results).collect();
            let (rows, unfiltered_rows) = (aggregate.input.rows, aggregate.input.unfiltered_rows);
            *plan = aggregate.input.take().project(columns);
            (plan.rows, plan.unfiltered_rows) = (rows, unfiltered_rows);
        }
    });
    Ok(())
}

pub(super) fn is_needless(aggregate: &Aggregate, prover: &Prover) -> bool {
    !aggregate.groups.is_empty()
        && aggregate.standing_groups.is_empty()
        && aggregate.calls.iter().all(|(_, call)| can_split(call))
        && prover.is_unique(&aggregate.input, aggregate.groups.iter().map(|(_, key)| key))
}

fn of_one_row(mut call: AggregateCall) -> Expr {
    let is_count = call.function.name() == "count";
    let value = match call.arguments.pop() {
        Some(argument) if is_count => when(not(is_null(argument)), bigint(1)),
        Some(argument) => argument.cast(&call.ty),
        None => bigint(1),
    };
    let value = call.filter.into_iter().fold(value, |value, filter| when(filter, value));
    if is_count { coalesce(value, bigint(0)) } else { value }
}
