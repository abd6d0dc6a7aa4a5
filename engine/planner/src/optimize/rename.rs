//! Changes the ids of columns, so that a subplan can appear twice while each id is defined once.

use foldhash::HashMap;
use oribi_functions::{ColumnId, Expr, ExprKind};

use crate::plan::{Branch, Ids, Node, Plan};

pub type Renaming = HashMap<ColumnId, ColumnId>;

pub fn rename_id(id: &mut ColumnId, renaming: &Renaming) {
    if let Some(new) = renaming.get(id) {
        *id = *new;
    }
}

pub fn rename_expr(expr: &mut Expr, renaming: &Renaming) {
    match &mut expr.kind {
        ExprKind::Column(id) => rename_id(id, renaming),
        _ => expr.children_mut().into_iter().for_each(|child| rename_expr(child, renaming)),
    }
}

/// Renames within one node, and not its inputs.
pub fn rename_node(plan: &mut Plan, renaming: &Renaming) {
    plan.ids_mut().into_iter().for_each(|id| rename_id(id, renaming));
    plan.exprs_mut().into_iter().for_each(|expr| rename_expr(expr, renaming));
}

/// Gives new ids to everything that `branch` defines. What it reads from outside keeps its id.
pub fn with_new_ids(mut branch: Branch, ids: &mut Ids) -> Branch {
    let mut renaming = Renaming::default();
    let mut shared = HashMap::default();
    branch.plan.walk_mut(&mut |plan| {
        for id in plan.ids_mut() {
            renaming.entry(*id).or_insert_with(|| ids.column(ids.name(*id).to_owned()));
        }
        match &mut plan.node {
            Node::With { id, .. } | Node::Recursive { id, .. } => *id = *shared.entry(*id).or_insert(ids.shared()),
            Node::Shared { id, .. } => *id = shared.get(id).copied().unwrap_or(*id),
            _ => {}
        }
    });
    branch.plan.walk_mut(&mut |plan| rename_node(plan, &renaming));
    branch.columns.iter_mut().for_each(|id| rename_id(id, &renaming));
    branch
}
