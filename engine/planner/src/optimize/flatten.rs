//! Removes the projections that only rename or drop columns, which would hide joins from each other.
//!
//! ```text
//! Filter b > 1            Filter a > 1
//!   Project b := a    =>    Scan a, c
//!     Scan a, c
//! ```
//!
//! Ids are unique, so the columns that this uncovers clash with nothing. A projection merges into a
//! projection or aggregate above it, unless that would compute something twice.

use oribi_functions::{ColumnId, Expr};
use oribi_types::Result;

use super::Optimizer;
use super::exprs::{can_inline, inline, is_trivial};
use super::rename::{Renaming, rename_id, rename_node};
use crate::plan::{Branch, ColumnSet, Node, Plan};

pub(super) fn run(root: &mut Branch, _: &mut Optimizer) -> Result<()> {
    let mut aliases = Renaming::default();
    flatten(&mut root.plan, &mut aliases);
    root.columns.iter_mut().for_each(|id| rename_id(id, &aliases));
    Ok(())
}

fn flatten(plan: &mut Plan, aliases: &mut Renaming) {
    plan.inputs_mut().into_iter().for_each(|input| flatten(input, aliases));
    if !aliases.is_empty() {
        rename_node(plan, aliases);
    }
    if matches!(plan.node, Node::Aggregate(_)) {
        absorb_projection(plan);
    }
    let Node::Project { input, columns } = &mut plan.node else { return };
    // A copy of an outer query's column is no alias: an outer join may yet make it NULL.
    let available = input.column_set();
    let mut given = ColumnSet::default();
    columns.retain_mut(|(id, expr)| {
        if let Some(source) = expr.as_column().filter(|source| source != id && available.contains(*source)) {
            aliases.insert(*id, source);
            *id = source;
        }
        given.insert(*id)
    });
    if columns.iter().all(|(id, expr)| expr.as_column() == Some(*id)) {
        *plan = input.take();
    } else {
        absorb_projection(plan);
    }
}

/// Inlines a projection into the node above it, which must give only columns of its own.
fn absorb_projection(plan: &mut Plan) {
    let Node::Project { columns: definitions, .. } = &plan.inputs()[0].node else { return };
    if can_merge(&plan.exprs(), definitions)
        && let Node::Project { input, columns: definitions } = plan.inputs_mut()[0].take().node
    {
        plan.exprs_mut().into_iter().for_each(|expr| inline(expr, &definitions));
        *plan.inputs_mut()[0] = *input;
    }
}

fn can_merge(exprs: &[&Expr], definitions: &[(ColumnId, Expr)]) -> bool {
    let computed: ColumnSet = definitions.iter().filter(|(_, expr)| !is_trivial(expr)).map(|(id, _)| *id).collect();
    let (mut read, mut repeated) = (ColumnSet::default(), false);
    for expr in exprs {
        expr.walk(&mut |part| repeated |= part.as_column().is_some_and(|id| computed.contains(id) && !read.insert(id)));
    }
    !repeated
        && !definitions.iter().any(|(_, expr)| expr.is_volatile())
        && exprs.iter().all(|expr| can_inline(expr, definitions))
}
