//! Questions about syntax trees that need no scope.

use sqlparser::tokenizer::Span;

use super::type_name;
use crate::sql::ast::{self, AccessExpr, Expr, SelectItem, SetExpr};
use crate::sql::{self, fold};

/// The span of the first token of `expr`.
fn first_span(mut expr: &Expr) -> Span {
    loop {
        expr = match expr {
            Expr::Identifier(name) | Expr::Prefixed { prefix: name, .. } => return name.span,
            Expr::CompoundIdentifier(names) => return names[0].span,
            Expr::QualifiedWildcard(name, _) | Expr::Function(ast::Function { name, .. }) => return name_span(name),
            Expr::Value(value) => return value.span,
            Expr::Case { case_token: token, .. } | Expr::Wildcard(token) => return token.0.span,
            Expr::BinaryOp { left: first, .. }
            | Expr::CompoundFieldAccess { root: first, .. }
            | Expr::AtTimeZone { timestamp: first, .. }
            | Expr::Interval(ast::Interval { value: first, .. })
            | Expr::IsDistinctFrom(first, _)
            | Expr::IsNotDistinctFrom(first, _)
            | Expr::IsNull(first)
            | Expr::IsNotNull(first)
            | Expr::IsTrue(first)
            | Expr::IsNotTrue(first)
            | Expr::IsFalse(first)
            | Expr::IsNotFalse(first)
            | Expr::IsUnknown(first)
            | Expr::IsNotUnknown(first) => first,
            Expr::Cast { expr, .. }
            | Expr::Collate { expr, .. }
            | Expr::In { expr, .. }
            | Expr::Between { expr, .. }
            | Expr::Like { expr, .. }
            | Expr::ILike { expr, .. }
            | Expr::SimilarTo { expr, .. }
            | Expr::IsNormalized { expr, .. } => expr,
            Expr::Array(array) if !array.elem.is_empty() => &array.elem[0],
            _ => return Span::empty(),
        }
    }
}

fn name_span(name: &ast::ObjectName) -> Span {
    name.0.first().and_then(|part| part.as_ident()).map_or(Span::empty(), |first| first.span)
}

pub fn position(expr: &Expr) -> usize {
    sql::position(first_span(expr)).max(1)
}

/// The position of the operator whose right operand this is.
pub fn operator_position(right: &Expr) -> usize {
    sql::position_before(first_span(right)).max(1)
}

pub fn name_position(name: &ast::ObjectName) -> usize {
    sql::position(name_span(name))
}

pub fn name_parts(name: &ast::ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| part.as_ident()).map(fold).collect()
}

/// What follows `prefix`, if `expr` begins with it.
pub fn after<'a>(prefix: &str, expr: &'a Expr) -> Option<&'a Expr> {
    match expr {
        Expr::Prefixed { prefix: found, value } if found.value == prefix => Some(value),
        _ => None,
    }
}

pub fn unparenthesized(mut expr: &Expr) -> &Expr {
    while let Some(inner) = after("(", expr) {
        expr = inner;
    }
    expr
}

/// Whether `expr` is a subquery, or a test against one.
pub fn is_subquery(expr: &Expr) -> bool {
    match expr {
        Expr::Prefixed { value, .. } => matches!(**value, Expr::Subquery(_)),
        Expr::In { target, .. } => matches!(target, ast::InTarget::Subquery(_)),
        Expr::BinaryOp { right, .. } => {
            after("any", right).or(after("all", right)).is_some_and(|set| matches!(set, Expr::Subquery(_)))
        }
        _ => false,
    }
}

/// The text of `$1`, or of a placeholder that the parser made.
pub fn placeholder(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(text), .. }) => Some(text),
        _ => None,
    }
}

/// The name of a call, if it could be a keyword: neither quoted nor qualified.
pub fn keyword(call: &ast::Function) -> &str {
    match &call.name.0[..] {
        [ast::ObjectNamePart::Identifier(name)] if name.quote_style.is_none() => &name.value,
        _ => "",
    }
}

/// The name of the output column that `expr` gives when it has no label.
pub fn column_name(expr: &Expr) -> String {
    suggested_name(expr).map_or_else(|| "?column?".to_owned(), |(name, _)| name)
}

/// A name, and whether it is strong enough to outlast a cast or a `CASE` around it.
fn suggested_name(expr: &Expr) -> Option<(String, bool)> {
    let strong = |name: &str| Some((name.to_owned(), true));
    let inherited = |inner: &Expr| suggested_name(inner).filter(|(_, strong)| *strong);
    match expr {
        Expr::Identifier(name) => Some((fold(name), true)),
        Expr::CompoundIdentifier(names) => Some((fold(names.last()?), true)),
        Expr::Function(ast::Function { name, .. }) | Expr::QualifiedWildcard(name, _) => {
            Some((name_parts(name).pop()?, true))
        }
        Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|access| match access {
                AccessExpr::Dot(Expr::Identifier(name)) => Some((fold(name), true)),
                _ => None,
            });
            field.or_else(|| suggested_name(root))
        }
        Expr::Prefixed { prefix, value } => match prefix.value.as_str() {
            "(" | "cast" => suggested_name(value),
            "exists" | "array" => strong(&prefix.value),
            _ => None,
        },
        Expr::Cast { expr, data_type, .. } => inherited(expr).or_else(|| Some((type_name::label(data_type)?, false))),
        Expr::Collate { expr, .. } => suggested_name(expr),
        Expr::Case { else_result, .. } => {
            else_result.as_deref().and_then(inherited).or(Some(("case".to_owned(), false)))
        }
        Expr::Tuple(_) => strong("row"),
        Expr::AtTimeZone { .. } => strong("timezone"),
        Expr::BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => strong("overlaps"),
        Expr::Subquery(query) => Some((first_column_name(&query.body)?, true)),
        _ => None,
    }
}

fn leftmost(mut body: &SetExpr) -> &SetExpr {
    loop {
        body = match body {
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return body,
        }
    }
}

fn first_column_name(body: &SetExpr) -> Option<String> {
    match leftmost(body) {
        SetExpr::Values(_) => Some("column1".to_owned()),
        SetExpr::Select(select) => match select.projection.first()? {
            SelectItem::UnnamedExpr(expr) => Some(column_name(expr)),
            SelectItem::ExprWithAlias { alias, .. } => Some(fold(alias)),
            _ => None,
        },
        _ => None,
    }
}

/// Whether a cast gives this column of a `SELECT`.
pub fn is_cast_column(body: &SetExpr, index: usize) -> bool {
    let SetExpr::Select(select) = body else { return false };
    let mut items = select.projection.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(unparenthesized(expr)),
        _ => None,
    });
    items.nth(index).is_some_and(|expr| matches!(after("cast", expr).unwrap_or(expr), Expr::Cast { .. }))
}

/// The position of the first output column of a query.
pub fn query_position(body: &SetExpr) -> usize {
    match leftmost(body) {
        SetExpr::Values(values) => position(&values.rows[0].content[0]),
        SetExpr::Select(select) => match select.projection.first() {
            Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) => position(expr),
            _ => sql::position(select.select_token.0.span),
        },
        _ => 1,
    }
}
