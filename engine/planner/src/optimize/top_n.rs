//! Tells a sort how many of its rows a limit will take.
//!
//! ```text
//! Limit 10 offset 5        Project f(a)
//!   Project f(a)      =>     Limit 10 offset 5
//!     Sort a                   Sort a, first 15
//! ```
//!
//! Only projections may lie between them: a filter would need rows from beyond the fifteenth.
//! Each branch of a union needs no more rows than the limit either.

use oribi_functions::Expr;
use oribi_types::{Result, Value};

use super::Optimizer;
use super::exprs::bigint;
use crate::plan::{Branch, ColumnSet, Node, Plan};

pub(super) fn run(root: &mut Branch, _: &mut Optimizer) -> Result<()> {
    root.plan.walk_mut(&mut push_limit);
    Ok(())
}

fn push_limit(plan: &mut Plan) {
    let Node::Limit { input, offset, count } = &mut plan.node else { return };
    let skipped = offset.as_ref().map_or(Some(0), row_count);
    let (Some(skipped), Some(taken)) = (skipped, count.as_ref().and_then(row_count)) else { return };
    let Some(needed) = skipped.checked_add(taken) else { return };
    match &mut input.node {
        _ if taken == 0 => *plan = Plan::no_rows(plan.columns()),
        Node::Project { input: source, columns } => {
            let columns = std::mem::take(columns);
            **input = source.take();
            plan.replace_with(|limit| limit.project(columns));
        }
        Node::Sort { limit, .. } => {
            *limit = Some(limit.unwrap_or(u64::MAX).min(needed.unsigned_abs()));
            defer_projection(input);
            if skipped == 0 {
                *plan = input.take();
            }
        }
        Node::Union { inputs, .. } => {
            for branch in inputs {
                let limited = |input| Node::Limit { input: Box::new(input), offset: None, count: Some(bigint(needed)) };
                branch.plan.replace_with(|input| limited(input).into());
            }
        }
        _ => {}
    }
}

/// Computes what the sort does not read after it, for only the rows that it keeps.
fn defer_projection(plan: &mut Plan) {
    let Node::Sort { input, keys, .. } = &mut plan.node else { return };
    let Node::Project { input: source, columns } = &mut input.node else { return };
    let mut read = ColumnSet::default();
    keys.iter().for_each(|key| read.add_reads(&key.expr));
    let (early, late): (Vec<_>, Vec<_>) =
        columns.drain(..).filter(|(id, expr)| expr.as_column() != Some(*id)).partition(|(id, _)| read.contains(*id));
    **input = source.take().extend(early);
    plan.replace_with(|sort| sort.extend(late));
}

/// A negative count is left for the executor to refuse.
fn row_count(expr: &Expr) -> Option<i64> {
    match expr.as_literal()? {
        Value::Int(count @ 0..) => Some(*count),
        _ => None,
    }
}
