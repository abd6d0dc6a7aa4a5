//! Rewrites of aggregates, towards plain counts and sums of integers and decimals, which compile to fused loops.

pub mod below_joins;
pub mod calls;
pub mod distinct;
pub mod grouping_sets;
pub mod keys;
pub mod needless;
mod quotient;
pub mod scales;
pub mod stages;

use oribi_functions::{Column, ColumnId, Expr, Function};
use oribi_types::Result;

use super::build::passed;
use crate::plan::{Aggregate, AggregateCall, Ids, Node, Plan};

/// Columns that a projection above an aggregate is to compute, in place of results that the aggregate no longer gives.
type Results = Vec<(ColumnId, Expr)>;

/// Applies `rewrite` to every aggregate, from the bottom up.
fn rewrite_each(plan: &mut Plan, rewrite: &mut dyn FnMut(&mut Aggregate) -> Result<Results>) -> Result<()> {
    for input in plan.inputs_mut() {
        rewrite_each(input, rewrite)?;
    }
    if let Node::Aggregate(aggregate) = &mut plan.node {
        let results = rewrite(aggregate)?;
        if !results.is_empty() {
            let (rows, unfiltered_rows) = (plan.rows, plan.unfiltered_rows);
            let columns = plan.columns().iter().map(passed).chain(results).collect();
            *plan = Plan { rows, unfiltered_rows, ..plan.take().project(columns) };
        }
    }
    Ok(())
}

/// A plain call of the built-in aggregate that takes these arguments.
pub fn call(name: &str, arguments: Vec<Expr>) -> Result<AggregateCall> {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty.clone()).collect();
    let function = Function::find(name, &types)?;
    let (arguments, ty) = function.prepare(arguments)?;
    Ok(AggregateCall { function, arguments, distinct: false, filter: None, order_by: Vec::new(), ty })
}

/// The result of `call`, which is added to `calls` unless it is there already.
pub fn shared_call(calls: &mut Vec<(ColumnId, AggregateCall)>, call: AggregateCall, ids: &mut Ids) -> Expr {
    let ty = call.ty.clone();
    let known = calls.iter().find(|(_, known)| *known == call && !is_volatile(&call)).map(|(id, _)| *id);
    let id = known.unwrap_or_else(|| {
        let id = ids.column(call.function.name());
        calls.push((id, call));
        id
    });
    Column { id, ty }.expr()
}

fn inputs(call: &AggregateCall) -> impl Iterator<Item = &Expr> {
    call.arguments.iter().chain(&call.filter)
}

fn is_volatile(call: &AggregateCall) -> bool {
    inputs(call).any(Expr::is_volatile)
}

/// Whether repeating a row leaves the result as it is.
pub fn ignores_repeats(call: &AggregateCall) -> bool {
    call.distinct || is_idempotent(call) || matches!(call.function.name(), "ndv" | "approx_count_distinct")
}

/// Whether the call gives one of its inputs, or the like, so that it can be applied to its own results.
fn is_idempotent(call: &AggregateCall) -> bool {
    let name = call.function.name();
    matches!(name, "min" | "max" | "bool_and" | "bool_or" | "every" | "bit_and" | "bit_or" | "any_value")
}
