//! Removes the projections that only rename or drop columns, which would hide joins from each other.
//!
//! ```text
//! Filter b > 1            Filter a > 1
//!   Project b := a    =>    Scan a, c
//!     Scan a, c
//! ```
//!
//! Ids are unique, so the columns that this uncovers clash with nothing. Two projections in a row
//! become one, unless that would compute something twice.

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
    } else if let Node::Project { input: source, columns: definitions } = &mut input.node
        && can_merge(columns, definitions)
    {
        columns.iter_mut().for_each(|(_, expr)| inline(expr, definitions));
        **input = source.take();
    }
}

fn can_merge(columns: &[(ColumnId, Expr)], definitions: &[(ColumnId, Expr)]) -> bool {
    let computed: ColumnSet = definitions.iter().filter(|(_, expr)| !is_trivial(expr)).map(|(id, _)| *id).collect();
    let (mut read, mut repeated) = (ColumnSet::default(), false);
    for (_, expr) in columns {
        expr.walk(&mut |part| repeated |= part.as_column().is_some_and(|id| computed.contains(id) && !read.insert(id)));
    }
    !repeated
        && !definitions.iter().any(|(_, expr)| expr.is_volatile())
        && columns.iter().all(|(_, expr)| can_inline(expr, definitions))
}
