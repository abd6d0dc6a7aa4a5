//! Aggregates an input of a join before the join too, where the estimates say that it pays.
//!
//! ```text
//! Aggregate by name: sum(v)         Aggregate by name: sum(s)
//!   Join on k = id            =>      Join on k = id
//!     Scan k, v                         Aggregate by k: s := sum(v)
//!     Scan id, name                     Scan id, name
//! ```
//!
//! The calls must read that input alone. The partial groups are by every column of it that is read
//! on the way up, so each is joined just as each of its rows would have been. Where an outer join
//! pads that input, the calls must ignore NULLs: `count(*)` counts the padding, and stays above.

use oribi_functions::{ColumnId, Expr, ExprKind};
use oribi_types::Result;

use super::stages::{Stages, can_split};
use super::{Results, inputs, rewrite_each};
use crate::optimize::exprs::{contains, equal_means_same, is_null_with, needs_guard};
use crate::optimize::rename::{Renaming, rename_expr, rename_node};
use crate::optimize::{Optimizer, cost};
use crate::plan::{Aggregate, Branch, ColumnSet, JoinKind, Node, Plan};

/// Estimates of groups are rough, so the saving must be this many times the extra work.
const MARGIN: f64 = 1.3;

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    rewrite_each(&mut root.plan, &mut |aggregate| {
        // The calls will see rows that the joins would have dropped.
        let can_fail = |expr: &Expr| needs_guard(expr) || contains(expr, &is_integer_arithmetic);
        if !aggregate.calls.iter().all(|(_, call)| can_split(call) && !inputs(call).any(can_fail))
            || aggregate.groups.iter().any(|(_, key)| key.is_volatile())
        {
            return Ok(Vec::new());
        }
        best_place(aggregate, optimizer).map_or(Ok(Vec::new()), |place| aggregate_at(aggregate, place, optimizer))
    })
}

fn is_integer_arithmetic(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Arithmetic(..)) && expr.ty.is_integer()
}

struct Place {
    /// The input to take at each join on the way down.
    path: Vec<usize>,
    keys: Vec<Expr>,
    /// The share of rows that the partial aggregate leaves.
    remaining: f64,
}

fn best_place(aggregate: &Aggregate, optimizer: &Optimizer) -> Option<Place> {
    let (estimator, mut plan) = (&optimizer.estimator, &*aggregate.input);
    let final_keys = || aggregate.groups.iter().map(|(_, key)| key);
    let mut cost_above =
        cost::grouping(plan.rows, estimator.groups(final_keys(), plan.rows), final_keys(), aggregate.calls.len());
    let mut read = ColumnSet::default();
    final_keys().for_each(|key| read.add_reads(key));
    let (mut path, mut best, mut best_gain) = (Vec::new(), None, 0.0);
    while let Some(side) = side_with_arguments(plan, aggregate) {
        plan.exprs().into_iter().for_each(|expr| read.add_reads(expr));
        cost_above += cost::own(plan);
        path.push(side);
        plan = plan.inputs()[side];
        let keys: Vec<_> = plan.columns().iter().filter(|it| read.contains(it.id)).map(|it| it.expr()).collect();
        let groups = estimator.groups(keys.iter(), plan.rows);
        let remaining = groups / plan.rows;
        let extra = cost::grouping(plan.rows, groups, keys.iter(), aggregate.calls.len()) + cost::new_groups(groups);
        let gain = cost_above * (1.0 - remaining) - MARGIN * extra;
        if gain > best_gain && !keys.is_empty() && keys.iter().all(|key| equal_means_same(&key.ty)) {
            (best, best_gain) = (Some(Place { path: path.clone(), keys, remaining }), gain);
        }
    }
    best
}

/// The input of a join to which the calls could move.
fn side_with_arguments(plan: &Plan, aggregate: &Aggregate) -> Option<usize> {
    let Node::Join(join) = &plan.node else { return None };
    let calls = || aggregate.calls.iter().map(|(_, call)| call);
    let suits = |side: &usize| {
        let columns = plan.inputs()[*side].column_set();
        let (given, padded) = match side {
            0 => (join.kind.gives_left(), matches!(join.kind, JoinKind::Right | JoinKind::Full)),
            _ => (
                join.kind.gives_right() && join.kind != JoinKind::Single,
                matches!(join.kind, JoinKind::Left | JoinKind::Full),
            ),
        };
        let ignores_padding =
            |arguments: &[Expr]| arguments.iter().any(|it| is_null_with(it, &|id| columns.contains(id)));
        given
            && calls()
                .all(|call| inputs(call).all(|it| columns.covers(it)) && (!padded || ignores_padding(&call.arguments)))
    };
    [0, 1].into_iter().find(suits).filter(|_| !plan.exprs().into_iter().any(Expr::is_volatile))
}

fn aggregate_at(aggregate: &mut Aggregate, place: Place, optimizer: &mut Optimizer) -> Result<Results> {
    let stages = Stages::new(std::mem::take(&mut aggregate.calls), &mut optimizer.ids)?;
    let groups: Vec<(ColumnId, Expr)> =
        place.keys.into_iter().map(|key| (optimizer.ids.holding(&key, "").id, key)).collect();
    let renaming: Renaming = groups.iter().filter_map(|(id, key)| Some((key.as_column()?, *id))).collect();
    aggregate.groups.iter_mut().for_each(|(_, key)| rename_expr(key, &renaming));
    aggregate.calls = stages.combining;
    let mut plan = &mut *aggregate.input;
    for side in place.path {
        rename_node(plan, &renaming);
        plan.rows = (plan.rows * place.remaining).max(1.0);
        plan.unfiltered_rows = (plan.unfiltered_rows * place.remaining).max(1.0);
        plan = plan.inputs_mut().swap_remove(side);
    }
    plan.replace_with(|input| input.aggregate(groups, stages.partial));
    optimizer.estimator.estimate(plan);
    Ok(stages.results)
}
