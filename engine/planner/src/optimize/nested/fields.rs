//! Reads the fields of a Parquet struct as columns of their own, so that the other fields stay unread.
//!
//! ```text
//! Filter (s).a.b > 1   =>   Filter x > 1
//!   Scan s                    Scan s, x := s.a.b
//! ```
//!
//! The struct itself is pruned later, unless something reads it whole.

use oribi_functions::syntax::as_field;
use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::{Result, Type};

use crate::optimize::Optimizer;
use crate::optimize::build::passed;
use crate::optimize::exprs::replace;
use crate::plan::{Branch, ColumnSet, Ids, Node, Plan, ScanColumn, ScanField};

struct Field {
    record: ColumnId,
    path: Vec<usize>,
    column: Column,
}

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let mut fields = Vec::new();
    root.plan
        .walk(&mut |plan| plan.exprs().into_iter().for_each(|expr| collect(expr, &mut fields, &mut optimizer.ids)));
    if !fields.is_empty() {
        read_fields(&mut root.plan, &fields);
    }
    Ok(())
}

/// The column and the path within it that `expr` selects.
fn as_path(expr: &Expr) -> Option<(ColumnId, Vec<usize>)> {
    let (record, position) = as_field(expr)?;
    let (column, mut path) = record.as_column().map(|column| (column, Vec::new())).or_else(|| as_path(record))?;
    path.push(position);
    Some((column, path))
}

fn name(expr: &Expr, ids: &Ids) -> String {
    match as_field(expr) {
        Some((record @ Expr { ty: Type::Record(fields), .. }, position)) => {
            format!("{}.{}", name(record, ids), fields[position].name)
        }
        _ => expr.as_column().map_or("", |column| ids.name(column)).to_owned(),
    }
}

fn collect(expr: &Expr, fields: &mut Vec<Field>, ids: &mut Ids) {
    match as_path(expr) {
        Some((record, path)) if fields.iter().any(|field| field.record == record && field.path == path) => {}
        Some((record, path)) => {
            fields.push(Field { record, path, column: ids.typed(name(expr, ids), expr.ty.clone()) })
        }
        None => expr.children().into_iter().for_each(|child| collect(child, fields, ids)),
    }
}

fn read_fields(plan: &mut Plan, fields: &[Field]) {
    let mut available = ColumnSet::default();
    for input in plan.inputs_mut() {
        read_fields(input, fields);
        available.extend(input.columns().iter().map(|column| column.id));
    }
    match &mut plan.node {
        Node::Scan(scan) => {
            for Field { record, path: within, column } in fields {
                let scanned = scan.columns.iter().find(|scanned| scanned.column.id == *record);
                if let Some(ScanColumn { field: ScanField::Table { index, path }, .. }) = scanned {
                    let field = ScanField::Table { index: *index, path: [path.as_slice(), within].concat() };
                    scan.columns.push(ScanColumn { column: column.clone(), field });
                    available.insert(column.id);
                }
            }
        }
        Node::Project { columns, .. } => {
            let given: ColumnSet = columns.iter().map(|(id, _)| *id).collect();
            let carried =
                fields.iter().filter(|field| given.contains(field.record) && available.contains(field.column.id));
            columns.extend(carried.map(|field| passed(&field.column)));
        }
        _ => {}
    }
    let mut as_column = |part: &Expr| {
        let (record, path) = as_path(part)?;
        let field = fields.iter().find(|field| field.record == record && field.path == path)?;
        available.contains(field.column.id).then(|| field.column.expr())
    };
    plan.exprs_mut().into_iter().for_each(|expr| replace(expr, &mut as_column));
}
