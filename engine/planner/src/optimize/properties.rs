//! What is certain of a plan's rows. Rewrites may rely on these; they may never rely on an estimate.

use oribi_functions::{ColumnId, Comparison, Expr, ExprKind};
use oribi_types::{Type, Value};

use super::exprs::{as_key, definition, require, widened};
use crate::plan::{AggregateCall, ColumnSet, Join, JoinKind, Node, Plan, ScanField};

pub fn is_volatile(plan: &Plan) -> bool {
    plan.any(&|node| node.exprs().into_iter().any(Expr::is_volatile))
}

pub fn has_exactly_one_row(plan: &Plan) -> bool {
    match &plan.node {
        Node::Values { rows, .. } => rows.len() == 1,
        Node::Aggregate(aggregate) => aggregate.groups.is_empty(),
        Node::Project { input, .. } | Node::Sort { input, limit: None, .. } | Node::With { body: input, .. } => {
            has_exactly_one_row(input)
        }
        Node::Join(join) => match join.kind {
            JoinKind::Single | JoinKind::Mark { .. } => has_exactly_one_row(&join.left),
            JoinKind::Inner if join.conditions.is_empty() && join.keys.is_empty() => {
                has_exactly_one_row(&join.left) && has_exactly_one_row(&join.right)
            }
            _ => false,
        },
        _ => false,
    }
}

/// Whether no two rows agree on all the `known` columns. With none known, whether there is at most one row.
pub fn is_unique(plan: &Plan, known: &ColumnSet) -> bool {
    match &plan.node {
        Node::Values { rows, .. } => rows.len() <= 1,
        Node::Aggregate(aggregate) => aggregate.groups.iter().all(|(id, _)| known.contains(*id)),
        Node::Sort { limit: Some(0 | 1), .. } => true,
        Node::Limit { count: Some(count), .. } if matches!(count.as_literal(), Some(Value::Int(0 | 1))) => true,
        Node::Filter { input, .. }
        | Node::Sort { input, .. }
        | Node::Limit { input, .. }
        | Node::With { body: input, .. } => is_unique(input, known),
        Node::Window(window) => is_unique(&window.input, known),
        Node::Project { input, columns } => {
            let sources = columns.iter().filter(|(id, _)| known.contains(*id)).filter_map(|(_, expr)| expr.as_column());
            is_unique(input, &sources.collect())
        }
        Node::Join(join) => match join.kind {
            JoinKind::Semi | JoinKind::Anti | JoinKind::Single | JoinKind::Mark { .. } => is_unique(&join.left, known),
            JoinKind::Inner | JoinKind::Left => is_unique(&join.left, known) && matches_at_most_once(join),
            _ => false,
        },
        _ => false,
    }
}

/// Whether no left row can match two right rows.
pub fn matches_at_most_once(join: &Join) -> bool {
    let right = join.right.column_set();
    let keys = join.conditions.iter().filter_map(|condition| as_key(condition, &right));
    is_unique(&join.right, &keys.filter_map(|(_, key, _)| widened(key).unwrap_or(key).as_column()).collect())
}

/// Whether `expr` is never NULL on the rows of `plan`. It is false where `expr` reads a column from elsewhere.
pub fn never_null(plan: &Plan, expr: &Expr) -> bool {
    never_null_given(expr, &|column| column_never_null(plan, column))
}

pub fn never_null_given(expr: &Expr, column: &dyn Fn(ColumnId) -> bool) -> bool {
    match &expr.kind {
        ExprKind::Column(id) => column(*id),
        ExprKind::Literal(value) => !value.is_null(),
        ExprKind::IsNull(_) | ExprKind::Compare(Comparison::Distinct | Comparison::NotDistinct, ..) => true,
        ExprKind::Coalesce(list) => list.iter().any(|part| never_null_given(part, column)),
        ExprKind::Compare(..) | ExprKind::Arithmetic(..) | ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_) => {
            expr.children().into_iter().all(|part| never_null_given(part, column))
        }
        _ => widened(expr).is_some_and(|input| never_null_given(input, column)),
    }
}

pub fn column_never_null(plan: &Plan, column: ColumnId) -> bool {
    match &plan.node {
        Node::Scan(scan) => scan.columns.iter().find(|scanned| scanned.column.id == column).is_some_and(|scanned| {
            let declared = match &scanned.field {
                ScanField::Table { index, path } => path.is_empty() && !scan.table.columns[*index].nullable,
                ScanField::File | ScanField::Row => true,
            };
            declared || require(&scan.filters, column)
        }),
        Node::Filter { input, predicates } => {
            column_never_null(input, column) || require(predicates, column) && input.column_set().contains(column)
        }
        Node::Project { input, columns } => definition(columns, column).is_some_and(|expr| never_null(input, expr)),
        Node::Aggregate(aggregate) => match definition(&aggregate.groups, column) {
            Some(key) => aggregate.standing_groups.is_empty() && never_null(&aggregate.input, key),
            None => aggregate.calls.iter().any(|(id, call)| *id == column && call.function.name() == "count"),
        },
        Node::Sort { input, .. }
        | Node::Limit { input, .. }
        | Node::Unnest { input, .. }
        | Node::Expand { input, .. }
        | Node::With { body: input, .. } => column_never_null(input, column),
        Node::Window(window) => {
            window.calls.iter().any(|(id, call)| *id == column && call.function.name() == "row_number")
                || column_never_null(&window.input, column)
        }
        Node::Join(join) => match join.kind {
            JoinKind::Inner => {
                column_never_null(&join.left, column)
                    || column_never_null(&join.right, column)
                    || require(&join.conditions, column) && plan.column_set().contains(column)
            }
            JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => column_never_null(&join.right, column),
            JoinKind::Full => false,
            _ => column_never_null(&join.left, column),
        },
        Node::Union { inputs, columns } => columns.iter().position(|own| own.id == column).is_some_and(|position| {
            inputs.iter().all(|branch| column_never_null(&branch.plan, branch.columns[position]))
        }),
        Node::Values { columns, rows } => columns
            .iter()
            .position(|own| own.id == column)
            .is_some_and(|position| rows.iter().all(|row| never_null_given(&row[position], &|_| false))),
        Node::Recursive { .. } | Node::Shared { .. } | Node::Exchange(_) => false,
    }
}

/// Whether two runs give the very same rows. Ties, unordered limits and the order of adding floats are left to chance.
pub fn is_repeatable(plan: &Plan) -> bool {
    let is_exact = |call: &AggregateCall| {
        let is_exact_type = call.ty.orders_as_integer() || matches!(call.ty, Type::Numeric | Type::Text | Type::Bool);
        is_exact_type && call.function.name() != "any_value" && !call.function.name().ends_with("_agg")
    };
    !plan.any(&|node| match &node.node {
        Node::Window(_) | Node::Limit { .. } | Node::Sort { limit: Some(_), .. } => true,
        Node::Aggregate(aggregate) => !aggregate.calls.iter().all(|(_, call)| is_exact(call)),
        _ => false,
    })
}
