//! Columns that tell a plan's rows apart, for a subquery that must be computed for each row of its own.

use oribi_functions::Column;
use oribi_types::{Result, Type};

use super::order::number_rows;
use crate::optimize::build::passed;
use crate::plan::{Ids, JoinKind, Node, Plan, ScanColumn, ScanField};

/// Makes `plan` give such columns.
///
/// Positions in files and lists are best: they cost nothing, and a second copy of the plan would give the same.
pub fn identify(plan: &mut Plan, ids: &mut Ids) -> Result<Vec<Column>> {
    if let Some(positions) = positions(plan, ids) {
        return Ok(positions);
    }
    let number = ids.typed("row", Type::Int8);
    *plan = number_rows(plan.take(), Vec::new(), Vec::new(), number.id)?;
    Ok(vec![number])
}

fn positions(plan: &mut Plan, ids: &mut Ids) -> Option<Vec<Column>> {
    match &mut plan.node {
        Node::Scan(scan) => {
            let add = |(name, field)| {
                let column = ids.typed(name, Type::Int8);
                scan.columns.push(ScanColumn { column: column.clone(), field });
                column
            };
            Some([("file", ScanField::File), ("row", ScanField::Row)].map(add).into())
        }
        Node::Filter { input, .. } => positions(input, ids),
        Node::Project { input, columns } => {
            let positions = positions(input, ids)?;
            let missing: Vec<_> = positions.iter().map(passed).filter(|column| !columns.contains(column)).collect();
            columns.extend(missing);
            Some(positions)
        }
        Node::Unnest { input, ordinality, .. } => {
            let mut positions = positions(input, ids)?;
            positions.push(Column { id: *ordinality.get_or_insert_with(|| ids.column("ordinality")), ty: Type::Int8 });
            Some(positions)
        }
        Node::Join(join) if join.kind.gives_left() && !join.kind.gives_right() || join.kind == JoinKind::Single => {
            positions(&mut join.left, ids)
        }
        Node::Join(join) if join.kind == JoinKind::Inner && join.right.is_unit() => positions(&mut join.left, ids),
        _ => None,
    }
}
