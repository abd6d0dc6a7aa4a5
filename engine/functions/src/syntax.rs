//! Builds the expressions behind SQL syntax that is not a call by name.

use oribi_types::datetime::IntervalQualifier;
use oribi_types::{Error, Field, Result, SqlState, Type, Value, array as arrays, bail};

pub use crate::array::quantified::{quantified, simplify_quantified};
use crate::registry::Registry;
use crate::{Expr, ExprKind, Function};

/// For a `LIMIT` or `OFFSET` that is computed for each row.
pub(crate) fn register(r: &mut Registry) {
    fn checked(count: i64, state: SqlState, clause: &str) -> Result<i64> {
        if count < 0 { Err(Error::new(state, format!("{clause} must not be negative"))) } else { Ok(count) }
    }
    r.scalar("checked_limit(int8) -> int8", |c| {
        c.map1(|count: i64| checked(count, SqlState::InvalidRowCountInLimitClause, "LIMIT"))
    })
    .internal();
    r.scalar("checked_offset(int8) -> int8", |c| {
        c.map1(|count: i64| checked(count, SqlState::InvalidRowCountInResultOffsetClause, "OFFSET"))
    })
    .internal();
}

pub(crate) fn int4(value: impl Into<i64>) -> Expr {
    Expr::literal(Value::Int(value.into()), Type::Int4)
}

/// Calls the one overload of an internal function, whose result type the caller knows.
pub(crate) fn internal(name: &str, arguments: Vec<Expr>, ty: Type) -> Expr {
    Expr { kind: ExprKind::Call(Function::overloads(name)[0], arguments), ty }
}

/// Rounds a time or timestamp as a cast to `timestamp(digits)` does.
pub fn with_precision(expr: Expr, digits: u32) -> Result<Expr> {
    if digits >= 6 { Ok(expr) } else { Expr::call("with_precision", vec![expr, int4(digits)]) }
}

/// Cuts an interval short as a cast to `interval day to second(2)` does.
pub fn restrict_interval(expr: Expr, qualifier: IntervalQualifier) -> Result<Expr> {
    Expr::call("restrict_interval", vec![expr, int4(qualifier.last as u8), int4(qualifier.precision.unwrap_or(6))])
}

/// `text::bit(length)::ty`, which needs no type for the bits between.
pub fn integer_of_bits(text: Expr, length: i32, ty: Type) -> Expr {
    internal("integer_of_bits", vec![text, int4(length)], ty)
}

/// `ARRAY[...]`, of expressions that all have the type `element`.
pub fn array(elements: Vec<Expr>, element: Type) -> Result<Expr> {
    let ty = arrays::wrap(element, 1)?;
    Ok(match elements.iter().map(|element| element.as_literal().cloned()).collect() {
        Some(values) => Expr::literal(crate::array::stack(values, &ty)?, ty),
        None => internal("array_construct", elements, ty),
    })
}

/// `array[i][j]`. Each subscript takes off one dimension, and one too many gives NULL.
pub fn subscript(array: Expr, indexes: Vec<Expr>) -> Result<Expr> {
    check_subscripts(&array, indexes.len())?;
    let element = arrays::unwrap(&array.ty).1.clone();
    // Too few subscripts give NULL too, and not a sub-array.
    if indexes.len() != arrays::unwrap(&array.ty).0 {
        return Ok(Expr::literal(Value::Null, element));
    }
    Ok(indexes.into_iter().fold(array, |array, index| {
        let ty = if let Type::Array(element) = &array.ty { Type::clone(element) } else { element.clone() };
        internal("array_subscript", vec![array, index], ty)
    }))
}

/// `array[a:b][:d]`. A plain subscript among slices is `1:i`.
pub fn slice(array: Expr, bounds: Vec<(Option<Expr>, Option<Expr>)>) -> Result<Expr> {
    check_subscripts(&array, bounds.len())?;
    let ty = array.ty.clone();
    let bounds =
        bounds.into_iter().flat_map(|(lower, upper)| [lower.unwrap_or(int4(1)), upper.unwrap_or(int4(i32::MAX))]);
    Ok(internal("array_slice", std::iter::once(array).chain(bounds).collect(), ty))
}

fn check_subscripts(array: &Expr, count: usize) -> Result<()> {
    if !matches!(array.ty, Type::Array(_)) {
        bail!(DatatypeMismatch, "cannot subscript type {} because it does not support subscripting", array.ty);
    }
    arrays::wrap(Type::Int4, count).map(drop)
}

/// `ROW(...)`, with a name for each field.
pub fn row(fields: Vec<(String, Expr)>) -> Result<Expr> {
    let ty =
        Type::Record(fields.iter().map(|(name, expr)| Field { name: name.clone(), ty: expr.ty.clone() }).collect());
    Ok(internal("record_construct", fields.into_iter().map(|(_, expr)| expr).collect(), ty))
}

/// `(record).field`.
pub fn field(record: Expr, index: usize) -> Result<Expr> {
    let Type::Record(fields) = &record.ty else { bail!(WrongObjectType, "type {} is not a composite type", record.ty) };
    let ty = fields[index].ty.clone();
    Ok(match record.kind {
        ExprKind::Call(function, mut fields) if function.name() == "record_construct" => fields.swap_remove(index),
        _ => internal("record_field", vec![record, int4(index as i64)], ty),
    })
}

/// A member of a `json` or `jsonb` object as a value of type `ty`, as `json_to_record` reads it.
pub fn json_column(object: Expr, name: &str, ty: Type) -> Result<Expr> {
    let name = Expr::literal(Value::Text(name.to_owned()), Type::Text);
    Ok(Expr { ty, ..Expr::call("json_column", vec![object, name])? })
}

/// The record and the field's position, if `expr` was built by [`field`].
pub fn as_field(expr: &Expr) -> Option<(&Expr, usize)> {
    match &expr.kind {
        ExprKind::Call(function, arguments) if function.name() == "record_field" => {
            Some((&arguments[0], arguments[1].as_literal()?.as_integer()? as usize))
        }
        _ => None,
    }
}
