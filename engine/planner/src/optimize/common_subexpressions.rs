//! Computes once a costly expression that a projection or an aggregate repeats.
//!
//! ```text
//! Project f(a) + 1, f(a) * 2   =>   Project x + 1, x * 2
//!                                     Project x := f(a)
//! ```
//!
//! One use must be evaluated for every row: two branches of a `CASE` may both be guarded against an error in it.
//! Arithmetic on machine numbers is left in place, for compiled loops to share in a register.

use foldhash::HashMap;
use oribi_functions::{Column, ColumnId, Expr, ExprKind};
use oribi_types::{Result, Type};

use super::Optimizer;
use super::exprs::{contains, is_lazy, replace};
use crate::plan::{Branch, Node, Plan};

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    root.plan.walk_mut(&mut |plan| {
        let repeated: Vec<(ColumnId, Expr)> =
            find_repeated(plan).into_iter().map(|expr| (optimizer.ids.column("common"), expr.clone())).collect();
        if repeated.is_empty() {
            return;
        }
        let mut as_column = |part: &Expr| {
            repeated.iter().find(|(_, expr)| expr == part).map(|(id, _)| Column { id: *id, ty: part.ty.clone() }.expr())
        };
        plan.exprs_mut().into_iter().for_each(|expr| replace(expr, &mut as_column));
        let input = plan.inputs_mut().swap_remove(0);
        input.replace_with(|input| input.extend(repeated));
        optimizer.estimator.estimate(input);
    });
    Ok(())
}

/// The largest such expressions.
fn find_repeated(plan: &Plan) -> Vec<&Expr> {
    let mut certain: Vec<&Expr> = match &plan.node {
        Node::Project { .. } => plan.exprs(),
        Node::Aggregate(aggregate) => {
            let calls = aggregate.calls.iter().map(|(_, call)| call);
            let inputs = calls.flat_map(|call| call.filter.as_ref().map_or(&call.arguments[..], std::slice::from_ref));
            aggregate.groups.iter().map(|(_, key)| key).chain(inputs).collect()
        }
        _ => return Vec::new(),
    };
    let is_costly = |part: &Expr| {
        matches!(part.kind, ExprKind::Call(..))
            || part.ty == Type::Numeric && matches!(part.kind, ExprKind::Arithmetic(..))
    };
    let mut uses = HashMap::<&Expr, usize>::default();
    for expr in plan.exprs() {
        expr.walk(&mut |part| {
            if is_costly(part) {
                *uses.entry(part).or_default() += 1;
            }
        });
    }
    let mut repeated = Vec::new();
    while let Some(expr) = certain.pop() {
        let reads_input = || contains(expr, &|part| part.as_column().is_some());
        if is_costly(expr) && uses[expr] > 1 && !expr.is_volatile() && reads_input() {
            if !repeated.contains(&expr) {
                repeated.push(expr);
            }
        } else {
            certain.extend(expr.children().into_iter().take(if is_lazy(expr) { 1 } else { usize::MAX }));
        }
    }
    repeated
}
