//! Turns `DISTINCT` in calls into a level of grouping, which is parallel and can spill.
//!
//! ```text
//! Aggregate by g: count(DISTINCT a), sum(b)   =>   Aggregate by g: count(a), sum(s)
//!                                                    Aggregate by g, a: s := sum(b)
//! ```
//!
//! With several distinct arguments, a plain scan is read once for each; other input has each row
//! repeated once for each, with the others NULL.
//! The calls must ignore NULLs, so `array_agg(DISTINCT a)` is left alone; and the rest must be splittable.

use itertools::Itertools;
use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::{Result, Type};

use super::stages::{Stages, can_split};
use super::{Results, call, is_volatile, rewrite_each};
use crate::optimize::Optimizer;
use crate::optimize::exprs::{null, when};
use crate::optimize::rename::with_new_ids;
use crate::plan::{Aggregate, AggregateCall, Branch, Ids, Node, Plan};

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    rewrite_each(&mut root.plan, &mut |aggregate| group_twice(aggregate, &mut optimizer.ids))
}

/// What the call takes the distinct values of, with its filter folded in.
fn distinct_input(call: &AggregateCall) -> Option<Expr> {
    let ignores_nulls = matches!(call.function.name(), "count" | "sum" | "avg");
    let [argument] = call.arguments.as_slice() else { return None };
    (call.distinct && ignores_nulls && call.order_by.is_empty() && !is_volatile(call))
        .then(|| call.filter.clone().map_or_else(|| argument.clone(), |filter| when(filter, argument.clone())))
}

fn group_twice(aggregate: &mut Aggregate, ids: &mut Ids) -> Result<Results> {
    let inputs: Vec<_> = aggregate.calls.iter().filter_map(|(_, call)| distinct_input(call)).unique().collect();
    if inputs.len() > 1
        && matches!(aggregate.input.node, Node::Scan(_))
        && aggregate.standing_groups.is_empty()
        && !reads_volatile(aggregate)
    {
        scan_for_each(aggregate, &inputs, ids)?;
        return Ok(Vec::new());
    }
    if inputs.is_empty()
        || !aggregate.calls.iter().all(|(_, call)| can_split(call) || distinct_input(call).is_some())
        || inputs.len() > 1 && aggregate.groups.iter().any(|(_, key)| key.is_volatile())
    {
        return Ok(Vec::new());
    }
    let (mut distinct, plain) =
        std::mem::take(&mut aggregate.calls).into_iter().partition::<Vec<_>, _>(|(_, it)| it.distinct);
    let mut stages = Stages::new(plain, ids)?;
    let mut input = aggregate.input.take();
    let mut values = inputs.clone();
    if inputs.len() > 1 {
        let mut columns: Vec<_> = inputs.iter().map(|input| ids.holding(input, "distinct")).collect();
        values = columns.iter().map(Column::expr).collect();
        let is_first = columns.push_mut(ids.typed("first", Type::Bool)).expr();
        let variant = |kept: usize| {
            let own = inputs
                .iter()
                .enumerate()
                .map(|(it, input)| if it == kept { input.clone() } else { null(input.ty.clone()) });
            own.chain([Expr::boolean(kept == 0)]).collect()
        };
        input =
            Node::Expand { input: Box::new(input), columns, variants: (0..inputs.len()).map(variant).collect() }.into();
        for (_, call) in &mut stages.partial {
            call.filter = Some(Expr::all([is_first.clone()].into_iter().chain(call.filter.take()).collect()));
        }
    }
    let mut groups = Vec::new();
    for key in aggregate.groups.iter_mut().map(|(_, key)| key).chain(&mut values) {
        let column = ids.holding(key, "key");
        groups.push((column.id, std::mem::replace(key, column.expr())));
    }
    for (_, call) in &mut distinct {
        let input = distinct_input(call);
        call.arguments = inputs
            .iter()
            .zip(&values)
            .filter(|(it, _)| Some(*it) == input.as_ref())
            .map(|(_, it)| it.clone())
            .collect();
        (call.distinct, call.filter) = (false, None);
    }
    *aggregate.input = input.aggregate(groups, stages.partial);
    aggregate.calls = [distinct, stages.combining].concat();
    Ok(stages.results)
}

fn reads_volatile(aggregate: &mut Aggregate) -> bool {
    aggregate.exprs_mut().into_iter().any(|expr| expr.is_volatile())
}

/// Aggregates a copy of the scan for each distinct input. Each gives every group once, so the results only need gathering.
fn scan_for_each(aggregate: &mut Aggregate, inputs: &[Expr], ids: &mut Ids) -> Result<()> {
    let given = aggregate.columns();
    let mut branches = Vec::new();
    for (position, input) in inputs.iter().enumerate() {
        let is_own =
            |(_, call): &(ColumnId, AggregateCall)| distinct_input(call).map_or(position == 0, |own| own == *input);
        let (own, others) = aggregate.calls.iter().cloned().partition::<Vec<_>, _>(is_own);
        let absent = others.into_iter().map(|(id, call)| (id, null(call.ty))).collect();
        let plan = Plan::clone(&aggregate.input).aggregate(aggregate.groups.clone(), own).extend(absent);
        let mut branch = with_new_ids(Branch { plan, columns: given.iter().map(|column| column.id).collect() }, ids);
        rewrite_each(&mut branch.plan, &mut |aggregate| group_twice(aggregate, ids))?;
        branches.push(branch);
    }
    let columns: Vec<_> = given.iter().map(|column| ids.copy(column)).collect();
    let mut gathered = columns.iter().map(Column::expr);
    aggregate.groups.iter_mut().zip(&mut gathered).for_each(|((_, key), column)| *key = column);
    for ((_, result), column) in aggregate.calls.iter_mut().zip(gathered) {
        *result = call("any_value", vec![column])?;
    }
    *aggregate.input = Node::Union { inputs: branches, columns }.into();
    Ok(())
}
