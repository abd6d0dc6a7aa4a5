//! Decides which common table expressions are computed once, and which are inlined at each use.

use oribi_functions::{Column, Expr};
use oribi_types::Result;

use super::Optimizer;
use super::properties::is_volatile;
use crate::plan::{Branch, Node, Plan, SharedId};

/// Puts each definition that is read once in the place of its reader.
///
/// Not a volatile one, nor one read by a recursive step: either would then run more or less often.
pub(super) fn inline_single_uses(root: &mut Branch, _: &mut Optimizer) -> Result<()> {
    root.plan.walk_mut(&mut |plan| {
        while let Node::With { id, definition, body } = &mut plan.node
            && count_readers(body, *id) == 1
            && !is_read_repeatedly(body, *id)
            && !is_volatile(&definition.plan)
        {
            let mut definition = Branch { plan: definition.plan.take(), columns: definition.columns.clone() };
            replace_readers(body, *id, &mut || Branch {
                plan: definition.plan.take(),
                columns: definition.columns.clone(),
            });
            *plan = body.take();
        }
    });
    Ok(())
}

fn reads(plan: &Plan, shared: SharedId) -> bool {
    matches!(plan.node, Node::Shared { id, .. } if id == shared)
}

fn count_readers(body: &Plan, shared: SharedId) -> usize {
    let mut readers = 0;
    body.walk(&mut |plan| readers += usize::from(reads(plan, shared)));
    readers
}

fn is_read_repeatedly(body: &Plan, shared: SharedId) -> bool {
    body.any(&|plan| matches!(&plan.node, Node::Recursive { step, .. } if count_readers(&step.plan, shared) > 0))
}

fn replace_readers(body: &mut Plan, shared: SharedId, definition: &mut dyn FnMut() -> Branch) {
    body.walk_mut(&mut |plan| {
        if let Node::Shared { id, columns } = &plan.node
            && *id == shared
        {
            let source = definition();
            let taken = |position: usize, ty| -> Expr { Column { id: source.columns[position], ty }.expr() };
            let columns = columns.iter().map(|(position, column)| (column.id, taken(*position, column.ty.clone())));
            let columns = columns.collect();
            *plan = source.plan.project(columns);
        }
    });
}
