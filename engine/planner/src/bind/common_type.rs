//! The one type of the branches of a `CASE`, `UNION`, `VALUES` and the like.

use oribi_functions::{Coercion, Expr, is_comparable};
use oribi_types::{Field, Result, Type, bail};

use super::coerce::{base, can_coerce, innermost, with_innermost};
use super::{Binder, Operand, literal};

/// PostgreSQL's `typcategory`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    Boolean,
    Number,
    String,
    DateTime,
    Timespan,
    Array,
    Pseudo,
    Internal,
    Other,
}

pub fn category(ty: &Type) -> Category {
    match ty {
        Type::Bool => Category::Boolean,
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 => Category::Number,
        Type::Decimal { .. } | Type::Numeric | Type::Oid | Type::Reg(_) => Category::Number,
        Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name => Category::String,
        Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz => Category::DateTime,
        Type::Interval => Category::Timespan,
        Type::Array(_) => Category::Array,
        Type::Unknown | Type::Void | Type::Record(_) => Category::Pseudo,
        Type::InternalChar => Category::Internal,
        _ => Category::Other,
    }
}

/// Whether the other types of its category give way to this one.
pub fn is_preferred(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Float8 | Type::Oid | Type::Text | Type::Timestamptz | Type::Interval)
}

/// The type that `first` and then `next` resolve to, if they are of one category.
pub fn wider(first: &Type, next: &Type) -> Option<Type> {
    Some(match (first, next) {
        (ty, Type::Unknown) | (Type::Unknown, ty) => ty.clone(),
        _ if first == next => first.clone(),
        (Type::Array(_), Type::Array(_)) => {
            let element = wider(innermost(first), innermost(next)).unwrap_or_else(|| innermost(first).clone());
            with_innermost(first, &element)
        }
        (Type::Record(first), Type::Record(next)) if first.len() == next.len() => {
            let field = |(a, b): (&Field, &Field)| Some(Field { name: a.name.clone(), ty: wider(&a.ty, &b.ty)? });
            Type::Record(first.iter().zip(next.iter()).map(field).collect::<Option<_>>()?)
        }
        _ if category(first) != category(next) => return None,
        _ => {
            let (a, b) = (base(first), base(next));
            let widens = |from, to| can_coerce(from, to, Coercion::Implicit);
            let chosen = if !is_preferred(&a) && widens(&a, &b) && !widens(&b, &a) { b } else { a };
            match (chosen, first.as_decimal(), next.as_decimal()) {
                // A value prints with its own scale, so only equal scales can share a decimal.
                (Type::Numeric, Some((p, scale)), Some((q, other))) if scale == other => {
                    Type::Decimal { precision: p.max(q), scale }
                }
                (chosen, ..) => chosen,
            }
        }
    })
}

/// The common type so far, and one more operand of `construct`.
pub fn widen(so_far: &Type, next: &Expr, construct: &str) -> Result<Type> {
    match wider(so_far, &next.ty) {
        Some(ty) => Ok(ty),
        None => bail!(DatatypeMismatch, "{construct} types {} and {} cannot be matched", base(so_far), base(&next.ty)),
    }
}

/// Whether `expr` could have any length or scale, once it has a type.
pub fn is_unconstrained(expr: &Expr) -> bool {
    expr.ty == Type::Unknown && !literal::is_null(expr)
}

/// The final form of a common type: `unknown` is text.
pub fn conclude(ty: Type, unconstrained: bool) -> Type {
    match ty {
        Type::Unknown => Type::Text,
        ty if unconstrained => ty.unmodified(),
        ty => ty,
    }
}

pub fn common_type<'a>(operands: impl IntoIterator<Item = &'a Operand>, construct: &str) -> Result<Type> {
    let (mut ty, mut unconstrained) = (Type::Unknown, false);
    for Operand { expr, at } in operands {
        ty = widen(&ty, expr, construct).map_err(|error| error.at(*at))?;
        unconstrained |= is_unconstrained(expr);
    }
    Ok(conclude(ty, unconstrained))
}

/// Fails for a type that cannot be sorted or grouped. `operator` is `ordering` or `equality`.
pub fn check_comparable(ty: &Type, operator: &str) -> Result<()> {
    if !is_comparable(ty) {
        bail!(UndefinedFunction, "could not identify an {operator} operator for type {}", base(ty));
    }
    Ok(())
}

impl Binder<'_> {
    /// Casts the operands of `construct` to their common type.
    pub(super) fn unify(&mut self, operands: Vec<Operand>, construct: &str) -> Result<(Vec<Expr>, Type)> {
        let ty = common_type(&operands, construct)?;
        let exprs = operands.into_iter().map(|operand| self.coerce_exactly(operand, &ty, Coercion::Implicit));
        Ok((exprs.collect::<Result<_>>()?, ty))
    }
}
