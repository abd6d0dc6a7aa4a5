//! Computes together the aggregates that a query takes over the same rows, or nearly the same.
//!
//! ```text
//! Cross Join                              With S: Aggregate count(*) FILTER (h = 8), count(*) FILTER (h = 9)
//!   Aggregate count(*)                              Join sales, hours where h = 8 OR h = 9
//!     Join sales, hours where h = 8   =>    Cross Join
//!   Aggregate count(*)                        Read S
//!     Join sales, hours where h = 9           Read S
//! ```
//!
//! Filters may differ only if there are no group keys, since a group that one side lacks would
//! appear in it; and not on the largest table, since nothing would be saved. A total over the same rows as an
//! earlier aggregate with keys is computed from its groups.

use std::borrow::Cow;

use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::Result;

use super::fuse::Fusion;
use crate::optimize::Optimizer;
use crate::optimize::aggregates::stages::{can_split, combine};
use crate::optimize::exprs::{add_new, into_conjuncts};
use crate::optimize::properties::is_volatile;
use crate::optimize::rename::{rename_expr, with_new_ids};
use crate::plan::{Aggregate, AggregateCall, Branch, Ids, Node, Plan, SharedId};

/// Each aggregate is compared with this many earlier ones at most.
const MAX_GROUPS: usize = 64;

struct Group<'a> {
    /// Borrowed until a second aggregate joins the first.
    fused: Cow<'a, Aggregate>,
    either: Vec<Expr>,
}

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let mut groups: Vec<Group> = Vec::new();
    // For each candidate in turn, its group, and the fused column for each of its own.
    let mut members: Vec<(usize, Vec<ColumnId>)> = Vec::new();
    root.plan.walk(&mut |plan| {
        let Some(aggregate) = as_candidate(plan) else { return };
        let joined = groups
            .iter_mut()
            .enumerate()
            .take(MAX_GROUPS)
            .find_map(|(index, group)| Some((index, group.add(aggregate)?)));
        members.push(joined.unwrap_or_else(|| {
            groups.push(Group { fused: Cow::Borrowed(aggregate), either: Vec::new() });
            (groups.len() - 1, plan.columns().iter().map(|column| column.id).collect())
        }));
    });
    if members.len() == groups.len() {
        return Ok(());
    }
    let mut definition = |group: Group| {
        let Cow::Owned(aggregate) = group.fused else { return None };
        let plan = Plan::from(Node::Aggregate(aggregate));
        Some((
            optimizer.ids.shared(),
            Branch { columns: plan.columns().iter().map(|column| column.id).collect(), plan },
        ))
    };
    let definitions: Vec<_> = groups.into_iter().map(&mut definition).collect();
    let (mut members, mut outcome) = (members.into_iter(), Ok(()));
    root.plan.walk_mut(&mut |plan| {
        if let Some(aggregate) = as_candidate(plan)
            && let Some((group, fused)) = members.next()
            && let Some((id, definition)) = &definitions[group]
        {
            match reader(aggregate, *id, definition, &fused, &mut optimizer.ids) {
                Ok(reader) => *plan = reader,
                Err(error) => outcome = Err(error),
            }
        }
    });
    outcome?;
    for (id, mut definition) in definitions.into_iter().flatten() {
        definition.plan.walk_mut(&mut |plan| {
            if let Node::Scan(scan) = &mut plan.node {
                scan.filters = scan.filters.drain(..).flat_map(|it| into_conjuncts(optimizer.simplified(it))).collect();
            }
        });
        let definition = Box::new(with_new_ids(definition, &mut optimizer.ids));
        root.plan.replace_with(|body| Node::With { id, definition, body: Box::new(body), materialized: false }.into());
    }
    Ok(())
}

/// An aggregate over nothing but scans, filters and joins.
fn as_candidate(plan: &Plan) -> Option<&Aggregate> {
    let Node::Aggregate(aggregate) = &plan.node else { return None };
    let is_other = |plan: &Plan| !matches!(plan.node, Node::Scan(_) | Node::Filter { .. } | Node::Join(_));
    (aggregate.standing_groups.is_empty() && !aggregate.input.any(&is_other) && !is_volatile(plan)).then_some(aggregate)
}

impl Group<'_> {
    /// If `other` fits, takes it in and gives the fused column for each of its own.
    fn add(&mut self, other: &Aggregate) -> Option<Vec<ColumnId>> {
        let is_total = is_total_of(other, &self.fused);
        if self.fused.groups.len() != other.groups.len() && !is_total {
            return None;
        }
        let mut fusion = Fusion::default();
        let input = fusion.fuse(&self.fused.input, &other.input)?;
        let is_exact = fusion.residuals.iter().all(Vec::is_empty);
        if !is_exact && (!self.fused.groups.is_empty() || fusion.largest_unlike >= fusion.largest_alike) {
            return None;
        }
        let own_key = |key: &Expr| self.fused.groups.iter().find(|(_, own)| own == key).map(|(id, _)| *id);
        let mut columns: Vec<_> =
            other.groups.iter().map(|(_, key)| own_key(&fusion.renamed(key))).collect::<Option<_>>()?;
        if !is_total && !self.fused.groups.iter().all(|(id, _)| columns.contains(id)) {
            return None;
        }

        let [mut ours, theirs] = fusion.residuals;
        // The calls so far have filters of their own that say more than these.
        ours.retain(|filter| !self.either.contains(filter));
        self.either.extend(fusion.either);
        let fused = self.fused.to_mut();
        *fused.input = input;
        fused.calls.iter_mut().for_each(|(_, call)| restrict(call, &ours));
        for (id, mut call) in other.calls.iter().cloned() {
            let order = call.order_by.iter_mut().map(|key| &mut key.expr);
            call.arguments
                .iter_mut()
                .chain(&mut call.filter)
                .chain(order)
                .for_each(|it| rename_expr(it, &fusion.renaming));
            restrict(&mut call, &theirs);
            let known = fused.calls.iter().find(|(_, own)| *own == call).map(|(id, _)| *id);
            columns.push(known.unwrap_or_else(|| fused.calls.push_mut((id, call)).0));
        }
        Some(columns)
    }
}

/// Whether `total` could be had by combining its calls over the groups of `grouped`.
fn is_total_of(total: &Aggregate, grouped: &Aggregate) -> bool {
    total.groups.is_empty() && !grouped.groups.is_empty() && total.calls.iter().all(|(_, call)| can_split(call))
}

/// Reads the results of `aggregate` from a shared `definition`, in which they are the columns `fused`.
fn reader(aggregate: &Aggregate, id: SharedId, definition: &Branch, fused: &[ColumnId], ids: &mut Ids) -> Result<Plan> {
    let positions = fused.iter().filter_map(|column| definition.columns.iter().position(|it| it == column));
    let own = aggregate.columns();
    if !matches!(&definition.plan.node, Node::Aggregate(grouped) if is_total_of(aggregate, grouped)) {
        return Ok(Node::Shared { id, columns: positions.zip(own).collect() }.into());
    }
    let columns: Vec<(usize, Column)> = positions.zip(own.iter().map(|column| ids.copy(column))).collect();
    let (mut combining, mut results) = (Vec::new(), Vec::new());
    for ((result, call), (_, partial)) in aggregate.calls.iter().zip(&columns) {
        results.push((*result, combine(call, partial.expr(), None, &mut combining, ids)?));
    }
    Ok(Plan::from(Node::Shared { id, columns }).aggregate(Vec::new(), combining).project(results))
}

fn restrict(call: &mut AggregateCall, predicates: &[Expr]) {
    if !predicates.is_empty() {
        let mut all = predicates.to_vec();
        add_new(&mut all, call.filter.take().into_iter().flat_map(into_conjuncts));
        call.filter = Some(Expr::all(all));
    }
}
