//! Decides which subplans are computed once and shared, and which are inlined at each use.

mod fuse;
pub mod repeats;

use oribi_functions::{Column, Expr};
use oribi_types::Result;

use super::properties::{has_exactly_one_row, is_repeatable, is_volatile};
use super::rename::with_new_ids;
use super::{FINISHING, Optimizer, cost};
use crate::plan::{Branch, Ids, Node, Plan, SharedId};

/// Each trial plans the query once more.
const MAX_TRIALS: usize = 6;
/// The most nodes that the copies of one definition may add.
const MAX_COPIED_NODES: usize = 500;
/// Estimates must favour repeating work by this much.
const INLINING_MARGIN: f64 = 0.9;

/// Puts each definition that is read once in the place of its reader.
pub(super) fn inline_single_uses(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    root.plan.walk_mut(&mut |plan| {
        while movable_readers(plan) == Some(1) {
            inline(plan, &mut optimizer.ids);
        }
    });
    Ok(())
}

/// Plans the query with each remaining definition inlined in turn, and keeps the changes that make it cheaper.
///
/// A copy repeats work, but takes its own reader's filters, runtime filters and choice of columns.
/// The copies must be sure to agree.
pub(super) fn inline_by_cost(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let mut candidates = Vec::new();
    root.plan.walk(&mut |plan| {
        if let Node::With { id, definition, .. } = &plan.node
            && !has_exactly_one_row(&definition.plan)
            && is_repeatable(&definition.plan)
        {
            candidates.push(*id);
        }
    });
    let mut least = None;
    // A definition goes before those that it reads, whose readers it may multiply.
    for candidate in candidates.into_iter().rev().take(MAX_TRIALS) {
        let (mut trial, mut inlined) = (root.clone(), false);
        trial.plan.walk_mut(&mut |plan| {
            if let Node::With { id, definition, .. } = &plan.node
                && *id == candidate
                && movable_readers(plan).is_some_and(|readers| readers * size(&definition.plan) <= MAX_COPIED_NODES)
            {
                inline(plan, &mut optimizer.ids);
                inlined = true;
            }
        });
        if inlined {
            let to_beat = least.map_or_else(|| finished_cost(root.clone(), optimizer), Ok)?;
            let cost = finished_cost(trial.clone(), optimizer)?;
            least = Some(to_beat);
            if cost < to_beat * INLINING_MARGIN {
                (*root, least) = (trial, Some(cost));
            }
        }
    }
    Ok(())
}

fn finished_cost(mut root: Branch, optimizer: &mut Optimizer) -> Result<f64> {
    FINISHING
        .iter()
        .try_for_each(|(_, pass)| optimizer.context.check_interrupt().and_then(|()| pass(&mut root, optimizer)))?;
    Ok(cost::total(&root.plan))
}

fn size(plan: &Plan) -> usize {
    1 + plan.inputs().into_iter().map(size).sum::<usize>()
}

/// The number of readers of a `With` that could be inlined.
///
/// A volatile one cannot, nor one that a recursive step reads: either would then run more or less often.
fn movable_readers(plan: &Plan) -> Option<usize> {
    let Node::With { id, definition, body, materialized: false } = &plan.node else { return None };
    let is_read_by_step =
        |plan: &Plan| matches!(&plan.node, Node::Recursive { step, .. } if count_readers(&step.plan, *id) > 0);
    (!body.any(&is_read_by_step) && !is_volatile(&definition.plan)).then(|| count_readers(body, *id))
}

fn count_readers(body: &Plan, shared: SharedId) -> usize {
    let mut readers = 0;
    body.walk(&mut |plan| readers += usize::from(matches!(plan.node, Node::Shared { id, .. } if id == shared)));
    readers
}

/// Replaces a `With` by its body, with the definition in the place of each reader.
fn inline(plan: &mut Plan, ids: &mut Ids) {
    let Node::With { id: shared, definition, body, .. } = &mut plan.node else { return };
    let mut readers = count_readers(body, *shared);
    body.walk_mut(&mut |plan| {
        if let Node::Shared { id, columns } = &plan.node
            && id == shared
        {
            readers -= 1;
            let source = match readers {
                0 => Branch { plan: definition.plan.take(), columns: std::mem::take(&mut definition.columns) },
                _ => with_new_ids(Branch::clone(definition), ids),
            };
            let taken = |position: usize, ty| -> Expr { Column { id: source.columns[position], ty }.expr() };
            let columns = columns.iter().map(|(position, column)| (column.id, taken(*position, column.ty.clone())));
            let columns = columns.collect();
            *plan = source.plan.project(columns);
        }
    });
    *plan = body.take();
}
