//! Answers aggregates from what is known of a table's files, without reading them.
//!
//! ```text
//! Aggregate by day: count(*)   =>   Aggregate by day: sum(rows)
//!   Scan day                          Scan day, rows of the table's partitions
//! ```
//!
//! That serves when only partition keys are read. A partition without rows is left out, so its key
//! is no `max`. Over a whole table, `min`, `max` and `count` of other columns come from statistics
//! that are marked exact.

use std::sync::Arc;

use indexmap::IndexMap;
use oribi_functions::{Column, Expr};
use oribi_snapshot::{ColumnSource, FileSet, Table, TableColumn, TableData};
use oribi_types::{Result, Type, Value};

use super::Optimizer;
use super::aggregates::{call, ignores_repeats, shared_call};
use super::exprs::{bigint, coalesce, is_null, not, when};
use crate::plan::{AggregateCall, Branch, Ids, Node, Plan, Scan, ScanColumn, ScanField};

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    if optimizer.settings.metadata_queries {
        root.plan.walk_mut(&mut |plan| {
            if from_statistics(plan).is_none() {
                from_partitions(plan, &mut optimizer.ids);
            }
        });
    }
    Ok(())
}

fn table_column(scan: &Scan, expr: &Expr) -> Option<usize> {
    match &scan.columns.iter().find(|scanned| Some(scanned.column.id) == expr.as_column())?.field {
        ScanField::Table { index, path } if path.is_empty() => Some(*index),
        _ => None,
    }
}

fn from_statistics(plan: &mut Plan) -> Option<()> {
    let Node::Aggregate(aggregate) = &plan.node else { return None };
    let Node::Scan(scan) = &aggregate.input.node else { return None };
    let TableData::Files(files) = &scan.table.data else { return None };
    if !aggregate.groups.is_empty() || !scan.filters.is_empty() {
        return None;
    }
    let row =
        aggregate.calls.iter().map(|(_, call)| Some(Expr::literal(known_result(call, scan, files)?, call.ty.clone())));
    *plan = Node::Values { rows: vec![row.collect::<Option<_>>()?], columns: plan.columns() }.into();
    Some(())
}

fn known_result(call: &AggregateCall, scan: &Scan, files: &FileSet) -> Option<Value> {
    if call.filter.is_some() || call.distinct {
        return None;
    }
    let count = |rows: u64| rows.try_into().ok().map(Value::Int);
    let Some(argument) = call.arguments.first() else {
        return count(files.rows).filter(|_| call.function.name() == "count");
    };
    let statistics =
        files.statistics.get(table_column(scan, argument)?).filter(|it| it.exact && files.inline.is_empty())?;
    let (least, greatest) = statistics.bounds.clone().unwrap_or((Value::Null, Value::Null));
    match call.function.name() {
        "count" => count(files.rows.checked_sub(statistics.nulls?)?),
        "min" => Some(least),
        "max" => Some(greatest),
        _ => None,
    }
}

fn from_partitions(plan: &mut Plan, ids: &mut Ids) -> Option<()> {
    let is_volatile = plan.exprs().into_iter().any(Expr::is_volatile);
    let Node::Aggregate(aggregate) = &mut plan.node else { return None };
    let Node::Scan(scan) = &mut aggregate.input.node else { return None };
    if is_volatile || !aggregate.calls.iter().all(|(_, call)| ignores_repeats(call) || call.function.name() == "count")
    {
        return None;
    }
    let table = partitions(scan)?;
    let rows = ids.typed("rows", Type::Int8);
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for (id, original) in &aggregate.calls {
        if ignores_repeats(original) {
            calls.push((*id, original.clone()));
            continue;
        }
        let counted = original.arguments.iter().fold(rows.expr(), |rows, it| when(not(is_null(it.clone())), rows));
        let sum = AggregateCall { filter: original.filter.clone(), ..call("sum", vec![counted]).ok()? };
        results.push((*id, coalesce(shared_call(&mut calls, sum, ids).cast(&Type::Int8), bigint(0))));
    }
    aggregate.calls = calls;
    let columns: Vec<Column> = scan.columns.drain(..).map(|scanned| scanned.column).chain([rows]).collect();
    let cell = |(index, column)| ScanColumn { column, field: ScanField::Table { index, path: Vec::new() } };
    (scan.table, scan.columns) = (Arc::new(table), columns.into_iter().enumerate().map(cell).collect());
    plan.replace_with(|plan| plan.extend(results));
    Some(())
}

/// The distinct values of the scanned columns, each with its number of rows, if they are all partition keys.
fn partitions(scan: &Scan) -> Option<Table> {
    let TableData::Files(files) = &scan.table.data else { return None };
    let (mut columns, mut keys) = (Vec::new(), Vec::new());
    for scanned in &scan.columns {
        let column = &scan.table.columns[table_column(scan, &scanned.column.expr())?];
        let ColumnSource::Partition(key) = column.source else { return None };
        columns.push(TableColumn { source: ColumnSource::Cell(keys.len()), ..column.clone() });
        keys.push(key);
    }
    if keys.is_empty() || !files.inline.is_empty() {
        return None;
    }
    let mut counts = IndexMap::<Vec<&Value>, i64>::new();
    for file in files.files.iter().filter(|file| file.rows > 0) {
        *counts.entry(keys.iter().map(|key| &file.partition[*key]).collect()).or_default() +=
            i64::try_from(file.rows).ok()?;
    }
    let rows = counts.into_iter().map(|(values, rows)| values.into_iter().cloned().chain([Value::Int(rows)]).collect());
    columns.push(TableColumn {
        name: "rows".into(),
        ty: Type::Int8,
        nullable: false,
        source: ColumnSource::Cell(keys.len()),
    });
    let name = format!("partitions of {}", scan.table.name);
    Some(Table { oid: scan.table.oid, name, columns, data: TableData::Rows(Arc::new(rows.collect())) })
}
