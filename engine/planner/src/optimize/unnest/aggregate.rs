//! Aggregates within a subquery. They gain the domain's keys as group keys, and must still give
//! their rows for members that have no input: `count(*)` is then 0, not absent.

use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::column::value_at;
use oribi_types::{Result, Type};

use super::domain::{Domain, Keyed, same_keys};
use crate::optimize::exprs::{coalesce, inline, needs_guard, null};
use crate::plan::{Aggregate, AggregateCall, Branch, JoinKind, Node, Plan};

/// An aggregate without groups, computed for the members that have rows.
pub struct Totals {
    grouped: Keyed,
    /// The results that are not NULL over no rows.
    defaulted: Vec<(ColumnId, Expr)>,
}

impl Totals {
    /// Adds to each row of `members` the results for its `keys`.
    pub fn attach_to(self, members: Plan, keys: &[Column]) -> Plan {
        members.join(JoinKind::Left, self.grouped.plan, same_keys(keys, &self.grouped.carried)).extend(self.defaulted)
    }
}

impl Domain<'_, '_> {
    pub fn push_aggregate(&mut self, mut aggregate: Aggregate, exact: bool) -> Result<Keyed> {
        if aggregate.groups.is_empty() {
            let totals = self.totals(aggregate, exact)?;
            let members = self.members();
            return Ok(Keyed { plan: totals.attach_to(members.plan, &members.carried[..self.keys]), ..members });
        }
        let mut input = self.push_input(&mut aggregate, exact)?;
        if !aggregate.standing_groups.is_empty() {
            input = self.add_standing_rows(input, &mut aggregate);
        }
        Ok(self.group(input, aggregate))
    }

    pub fn totals(&mut self, mut aggregate: Aggregate, exact: bool) -> Result<Totals> {
        let input = self.push_input(&mut aggregate, exact)?;
        let mut defaulted = Vec::new();
        for (id, call) in &mut aggregate.calls {
            let types: Vec<_> = call.arguments.iter().map(|argument| argument.ty.clone()).collect();
            let over_no_rows = value_at(&call.function.accumulator(&types, self.optimizer.context)?.finish(1)?, 0);
            if !over_no_rows.is_null() {
                let found = self.optimizer.ids.copy(&Column { id: *id, ty: call.ty.clone() });
                defaulted.push((*id, coalesce(found.expr(), Expr::literal(over_no_rows, call.ty.clone()))));
                *id = found.id;
            }
        }
        Ok(Totals { grouped: self.group(input, aggregate), defaulted })
    }

    fn push_input(&mut self, aggregate: &mut Aggregate, exact: bool) -> Result<Keyed> {
        let exact = exact || aggregate.calls.iter().flat_map(|(_, call)| &call.arguments).any(needs_guard);
        let mut input = self.push(aggregate.input.take(), exact)?;
        self.bind(&mut input, aggregate.exprs_mut());
        for (_, call) in &mut aggregate.calls {
            if keeps_input_order(call) {
                call.order_by = input.order.clone();
            }
        }
        Ok(input)
    }

    fn group(&mut self, input: Keyed, mut aggregate: Aggregate) -> Keyed {
        let carried = self.new_keys();
        aggregate.groups.extend(carried.iter().zip(&input.carried).map(|(key, copy)| (key.id, copy.expr())));
        Keyed { plan: input.plan.aggregate(aggregate.groups, aggregate.calls), carried, order: Vec::new() }
    }

    /// Gives each member one row in each standing group, which every call is made to ignore.
    fn add_standing_rows(&mut self, input: Keyed, aggregate: &mut Aggregate) -> Keyed {
        let members = self.members();
        let carried = self.new_keys();
        let ids = &mut self.optimizer.ids;
        let real = ids.typed("real", Type::Bool);
        let mut columns = vec![real.clone()];
        let mut sources = vec![Expr::boolean(true)];
        let mut variants = vec![vec![Expr::boolean(false)]; aggregate.standing_groups.len()];
        for (position, (_, key)) in aggregate.groups.iter_mut().enumerate() {
            for (variant, values) in variants.iter_mut().zip(&aggregate.standing_groups) {
                variant.push(Expr::literal(values[position].clone(), key.ty.clone()));
            }
            let column = ids.holding(key, "key");
            sources.push(std::mem::replace(key, column.expr()));
            columns.push(column);
        }
        let mut copies = Vec::new();
        for source in input.plan.columns() {
            let column = ids.copy(&source);
            variants.iter_mut().for_each(|variant| variant.push(null(source.ty.clone())));
            sources.push(source.expr());
            copies.push((source.id, column.expr()));
            columns.push(column);
        }
        aggregate.exprs_mut().into_iter().for_each(|expr| inline(expr, &copies));
        for (_, call) in &mut aggregate.calls {
            call.filter = Some(Expr::all([real.expr()].into_iter().chain(call.filter.take()).collect()));
        }

        let mut branch = |keys: &[Column], build: &mut dyn FnMut(Vec<Column>) -> Plan| {
            let own: Vec<_> = columns.iter().map(|column| ids.copy(column)).collect();
            Branch {
                columns: own.iter().chain(&keys[..carried.len()]).map(|column| column.id).collect(),
                plan: build(own),
            }
        };
        let (mut rows, mut standing) = (input.plan, members.plan);
        let inputs = vec![
            branch(&input.carried, &mut |own| {
                rows.take().extend(own.iter().map(|it| it.id).zip(sources.drain(..)).collect())
            }),
            branch(&members.carried, &mut |columns| {
                Node::Expand { input: Box::new(standing.take()), columns, variants: std::mem::take(&mut variants) }
                    .into()
            }),
        ];
        columns.extend(carried.iter().cloned());
        Keyed { plan: Node::Union { inputs, columns }.into(), carried, order: Vec::new() }
    }
}

/// Whether the result lists its input in the order in which it came.
fn keeps_input_order(call: &AggregateCall) -> bool {
    call.function.name().ends_with("_agg") && call.order_by.is_empty() && !call.distinct
}
