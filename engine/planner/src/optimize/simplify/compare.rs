//! Brings comparisons to the form `column < literal`, in the column's own type, which scans run on codes.
//!
//! ```text
//! day::timestamp < '2020-01-01 12:00'   =>   day <= '2020-01-01'
//! ```
//!
//! The cast must keep order and distinctness: `price::integer = 3` says something else than `price = 3`.

use std::cmp::Ordering;
use std::sync::Arc;

use oribi_functions::{Comparison, Context, Expr, ExprKind};
use oribi_types::{Type, Value};

use super::evaluate;
use super::logic::negate;
use crate::optimize::exprs::{boolean, is_null, not, null, widened};

pub fn compare(comparison: Comparison, left: Expr, right: Expr, context: &Arc<dyn Context>) -> Expr {
    if left.as_literal().is_some() && right.as_literal().is_none() {
        return compare(comparison.mirrored(), right, left, context);
    }
    match (comparison, right.as_literal()) {
        (Comparison::NotDistinct, Some(Value::Null)) => return is_null(left),
        (Comparison::Distinct, Some(Value::Null)) => return not(is_null(left)),
        (_, Some(Value::Null)) => return null(Type::Bool),
        (Comparison::Equal, Some(Value::Bool(true))) | (Comparison::NotEqual, Some(Value::Bool(false))) => return left,
        (Comparison::Equal, Some(Value::Bool(false))) | (Comparison::NotEqual, Some(Value::Bool(true))) => {
            return negate(left);
        }
        (_, Some(_)) => {
            if let Some(input) = before_cast(&left)
                && let Some((nearest, side)) = nearest(&right, &input.ty, context)
                && let Some(comparison) = adjusted(comparison, side)
            {
                return compare(comparison, input.clone(), nearest, context);
            }
        }
        (_, None) => {
            if let (Some(left), Some(right)) = (before_cast(&left), before_cast(&right))
                && left.ty == right.ty
            {
                return compare(comparison, left.clone(), right.clone(), context);
            }
        }
    }
    Expr::compare(comparison, left, right)
}

pub fn in_list(input: Expr, mut values: Vec<Value>, context: &Arc<dyn Context>) -> Expr {
    let literal = |value: Value| Expr::literal(value, input.ty.clone());
    if values.len() == 1 {
        let value = literal(values.remove(0));
        return compare(Comparison::Equal, input, value, context);
    }
    if let Some(narrow) = before_cast(&input) {
        let exact = |value: &Value| match nearest(&literal(value.clone()), &narrow.ty, context)? {
            (Expr { kind: ExprKind::Literal(value), .. }, Ordering::Equal) => Some(value),
            _ => None,
        };
        if let Some(values) = values.iter().map(exact).collect() {
            return in_list(narrow.clone(), values, context);
        }
    }
    boolean(ExprKind::InList { input: Box::new(input), values })
}

fn before_cast(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Cast { input, .. }
            if input.ty == Type::Date && matches!(expr.ty, Type::Timestamp | Type::Timestamptz) =>
        {
            Some(input)
        }
        _ => widened(expr),
    }
}

/// The value of type `ty` next to `literal`, and on which side of it that lies.
fn nearest(literal: &Expr, ty: &Type, context: &Arc<dyn Context>) -> Option<(Expr, Ordering)> {
    let value = literal.as_literal()?;
    if literal.ty == Type::Text && matches!(ty, Type::Varchar(_)) {
        return Some((Expr::literal(value.clone(), Type::Varchar(None)), Ordering::Equal));
    }
    let narrow = Expr::literal(evaluate(&literal.clone().cast(ty), context).ok()?, ty.clone());
    let restored = Expr::literal(evaluate(&narrow.clone().cast(&literal.ty), context).ok()?, literal.ty.clone());
    let holds = |comparison| {
        evaluate(&Expr::compare(comparison, restored.clone(), literal.clone()), context) == Ok(Value::Bool(true))
    };
    let side = if restored == *literal || holds(Comparison::Equal) {
        Ordering::Equal
    } else if !ty.orders_as_integer() {
        return None;
    } else if holds(Comparison::Less) {
        Ordering::Less
    } else {
        Ordering::Greater
    };
    Some((narrow, side))
}

/// The comparison to make with a neighbour that lies on `side` of the literal, with no value between them.
fn adjusted(comparison: Comparison, side: Ordering) -> Option<Comparison> {
    use Comparison::{Greater, GreaterOrEqual, Less, LessOrEqual};
    match (comparison, side) {
        (_, Ordering::Equal) => Some(comparison),
        (Less | LessOrEqual, Ordering::Less) => Some(LessOrEqual),
        (Less | LessOrEqual, Ordering::Greater) => Some(Less),
        (Greater | GreaterOrEqual, Ordering::Less) => Some(Greater),
        (Greater | GreaterOrEqual, Ordering::Greater) => Some(GreaterOrEqual),
        _ => None,
    }
}
