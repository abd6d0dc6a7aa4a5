//! Aggregates an input of a join before the join too, where the estimates say that it pays.
//!
//! ```text
//! Aggregate by name: sum(v)         Aggregate by name: sum(s)
//!   Join on k = id            =>      Join on k = id
//!     Scan k, v                         Aggregate by k: s := sum(v)
//!     Scan id, name                     Scan id, name
//! ```
//!
//! The calls' arguments must read that input alone; a filter on other columns stays above. The partial
//! groups are by every column of the input that is read on the way up, so each is joined just as each of
//! its rows would have been. Where an outer join pads the input, the calls must ignore NULLs:
//! `count(*)` counts the padding, and stays above.

use oribi_functions::{ColumnId, Expr, ExprKind};
use oribi_types::{Result, Value};

use super::needless::is_needless;
use super::stages::{Stages, can_split};
use super::{Results, ignores_repeats, inputs, rewrite_each};
use crate::optimize::determined::Prover;
use crate::optimize::exprs::{contains, equal_means_same, is_null_with, needs_guard};
use crate::optimize::rename::{Renaming, rename_expr, rename_node};
use crate::optimize::{Optimizer, cost};
use crate::plan::{Aggregate, AggregateCall, Branch, ColumnSet, JoinKind, Node, Plan};

/// Estimates of groups are rough, so the saving must be this many times the extra work.
const MARGIN: f64 = 1.3;
/// Joins that leave less than this share of an input's rows are the better way to have fewer.
const LEAST_JOINED: f64 = 0.2;

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    rewrite_each(&mut root.plan, &mut |aggregate| {
        let can_move =
            |call: &AggregateCall| can_split(call) || ignores_repeats(call) && !inputs(call).any(Expr::is_volatile);
        if !matches!(aggregate.input.node, Node::Join(_))
            || !aggregate.calls.iter().all(|(_, call)| can_move(call))
            || aggregate.groups.iter().any(|(_, key)| key.is_volatile())
        {
            return Ok(Vec::new());
        }
        best_place(aggregate, optimizer).map_or(Ok(Vec::new()), |place| aggregate_at(aggregate, place, optimizer))
    })
}

/// What becomes of a call.
enum Split {
    /// Repeats do not matter to it, so it is computed above from the keys.
    Stays,
    /// It is computed below, and combined above with this filter.
    Moves(Box<AggregateCall>, Option<Expr>),
}

struct Place {
    /// The input to take at each join on the way down.
    path: Vec<usize>,
    keys: Vec<Expr>,
    splits: Vec<Split>,
    /// The share of rows that the partial aggregate leaves.
    remaining: f64,
}

/// `sum(CASE WHEN c THEN v END)` as `sum(v) FILTER (WHERE c)`.
fn with_case_as_filter(call: &AggregateCall) -> Option<AggregateCall> {
    let [Expr { kind: ExprKind::Case { branches, otherwise }, ty }] = call.arguments.as_slice() else { return None };
    let [(condition, result)] = branches.as_slice() else { return None };
    let adds_nothing = otherwise.as_literal().is_some_and(Value::is_null) && call.filter.is_none() && result.ty == *ty;
    adds_nothing.then(|| AggregateCall {
        arguments: vec![result.clone()],
        filter: Some(condition.clone()),
        ..call.clone()
    })
}

fn split(call: &AggregateCall, columns: &ColumnSet, is_padded: bool) -> Option<Split> {
    // The call will see rows that the joins would have dropped.
    let is_integer_arithmetic = |part: &Expr| matches!(part.kind, ExprKind::Arithmetic(..)) && part.ty.is_integer();
    let can_move = |expr: &Expr| columns.covers(expr) && !needs_guard(expr) && !contains(expr, &is_integer_arithmetic);
    let moved = |mut call: AggregateCall| {
        let ignores_padding = call.arguments.iter().any(|argument| is_null_with(argument, &|id| columns.contains(id)));
        let late_filter = call.filter.take_if(|filter| !can_move(filter));
        (can_split(&call) && call.arguments.iter().all(can_move) && (!is_padded || ignores_padding))
            .then_some(Split::Moves(Box::new(call), late_filter))
    };
    moved(call.clone())
        .or_else(|| moved(with_case_as_filter(call)?))
        .or_else(|| ignores_repeats(call).then_some(Split::Stays))
}

fn best_place(aggregate: &Aggregate, optimizer: &Optimizer) -> Option<Place> {
    let (estimator, mut plan) = (&optimizer.estimator, &*aggregate.input);
    let final_keys = || aggregate.groups.iter().map(|(_, key)| key);
    let calls = || aggregate.calls.iter().map(|(_, call)| call);
    let final_groups = estimator.groups(final_keys(), plan.rows);
    let grouping = cost::grouping(plan.rows, final_groups, final_keys(), calls());
    let mut cost_above = grouping;
    let is_needless = |grouped: Option<(&Plan, &[Expr])>| {
        is_needless(aggregate, &Prover { observations: optimizer.observations, grouped })
    };
    if is_needless(None) {
        return None;
    }
    let mut read = ColumnSet::default();
    final_keys().for_each(|key| read.add_reads(key));
    let (mut path, mut is_padded, mut best, mut best_gain) = (Vec::new(), false, None, 0.0);
    while let Node::Join(join) = &plan.node
        && !plan.exprs().into_iter().any(Expr::is_volatile)
    {
        let sides = [
            (join.kind.gives_left(), matches!(join.kind, JoinKind::Right | JoinKind::Full)),
            (
                join.kind.gives_right() && join.kind != JoinKind::Single,
                matches!(join.kind, JoinKind::Left | JoinKind::Full),
            ),
        ];
        let suited = sides.into_iter().enumerate().filter(|(_, (given, _))| *given).filter_map(|(side, (_, pads))| {
            let columns = plan.inputs()[side].column_set();
            Some((
                side,
                pads,
                calls().map(|call| split(call, &columns, is_padded || pads)).collect::<Option<Vec<_>>>()?,
            ))
        });
        let rows = |(side, ..): &(usize, _, _)| plan.inputs()[*side].unfiltered_rows;
        let Some((side, pads, splits)) = suited.min_by(|a, b| rows(b).total_cmp(&rows(a))) else { break };
        plan.exprs().into_iter().for_each(|expr| read.add_reads(expr));
        cost_above += cost::own(plan);
        is_padded |= pads;
        plan = plan.inputs()[*path.push_mut(side)];

        let (mut read, mut partial) = (read.clone(), Vec::new());
        for (call, split) in calls().zip(&splits) {
            match split {
                Split::Stays => {
                    inputs(call).chain(call.order_by.iter().map(|key| &key.expr)).for_each(|it| read.add_reads(it))
                }
                Split::Moves(call, late_filter) => {
                    late_filter.iter().for_each(|filter| read.add_reads(filter));
                    partial.extend((!partial.contains(&&**call)).then_some(&**call));
                }
            }
        }
        let keys: Vec<_> = plan.columns().iter().filter(|it| read.contains(it.id)).map(|it| it.expr()).collect();
        let is_keyed =
            matches!(plan.node, Node::Scan(_)) && keys.iter().any(|key| estimator.facts(key, plan.rows).is_key());
        if is_keyed || aggregate.input.rows < plan.rows * LEAST_JOINED {
            continue;
        }
        // The distinct counts are of what all the joins leave. Rows that those will drop have groups of their own.
        let counted = plan.rows.min(aggregate.input.rows);
        let remaining = estimator.groups(keys.iter(), counted) / counted;
        let groups = remaining * plan.rows;
        let extra = cost::grouping(plan.rows, groups, keys.iter(), partial.into_iter()) + cost::new_groups(groups);
        let mut gain = cost_above * (1.0 - remaining) - MARGIN * extra;
        let rest = grouping * remaining + cost::new_groups(final_groups);
        if gain + rest > best_gain && is_needless(Some((plan, &keys))) {
            gain += rest;
        }
        if gain > best_gain && !keys.is_empty() && keys.iter().all(|key| equal_means_same(&key.ty)) {
            (best, best_gain) = (Some(Place { path: path.clone(), keys, splits, remaining }), gain);
        }
    }
    best
}

fn aggregate_at(aggregate: &mut Aggregate, place: Place, optimizer: &mut Optimizer) -> Result<Results> {
    let mut stages = Stages::default();
    for ((id, call), split) in std::mem::take(&mut aggregate.calls).into_iter().zip(place.splits) {
        match split {
            Split::Stays => stages.combining.push((id, call)),
            Split::Moves(call, late_filter) => stages.add(id, *call, late_filter, &mut optimizer.ids)?,
        }
    }
    let groups: Vec<(ColumnId, Expr)> =
        place.keys.into_iter().map(|key| (optimizer.ids.holding(&key, "").id, key)).collect();
    let renaming: Renaming = groups.iter().filter_map(|(id, key)| Some((key.as_column()?, *id))).collect();
    aggregate.calls = stages.combining;
    aggregate.exprs_mut().into_iter().for_each(|expr| rename_expr(expr, &renaming));
    let mut plan = &mut *aggregate.input;
    for side in place.path {
        rename_node(plan, &renaming);
        plan.rows = (plan.rows * place.remaining).max(1.0);
        plan.unfiltered_rows = (plan.unfiltered_rows * place.remaining).max(1.0);
        plan = plan.inputs_mut().swap_remove(side);
    }
    plan.replace_with(|input| input.aggregate(groups, stages.partial));
    optimizer.estimator.estimate(plan);
    plan.rows = plan.rows.max(plan.inputs()[0].rows * place.remaining);
    plan.unfiltered_rows = plan.rows;
    Ok(stages.results)
}
