//! Casts: those that are written, and those that a context implies.

use std::borrow::Cow;

use oribi_functions::{Coercion, Expr, ExprKind, coercion, syntax as build};
use oribi_types::datetime::Interval;
use oribi_types::text::Style;
use oribi_types::{Error, Result, Type, Value, array, error, text};

use super::type_name::{self, Adjustment, TypeName};
use super::{At, Binder, Operand, literal, syntax};
use crate::sql::ast;

/// The element of an array of any number of dimensions; any other type itself.
pub fn innermost(ty: &Type) -> &Type {
    array::unwrap(ty).1
}

/// An array with the dimensions of `shape`.
pub fn with_innermost(shape: &Type, element: &Type) -> Type {
    if let Type::Array(inner) = shape { Type::array_of(with_innermost(inner, element)) } else { element.clone() }
}

/// The type as PostgreSQL sees it when it chooses among overloads: with no modifiers or dimensions.
pub fn base(ty: &Type) -> Type {
    if let Type::Array(_) = ty { Type::array_of(innermost(ty).unmodified()) } else { ty.unmodified() }
}

/// What a cast of `from` to `to` gives: an array keeps its dimensions.
fn target(from: &Type, to: &Type) -> Type {
    if let (Type::Array(_), Type::Array(_)) = (from, to) { with_innermost(from, innermost(to)) } else { to.clone() }
}

pub fn can_coerce(from: &Type, to: &Type, allowed: Coercion) -> bool {
    from == to || *from == Type::Unknown || coercion(from, &target(from, to)).is_some_and(|needed| needed <= allowed)
}

pub(super) fn adjusted(expr: Expr, adjustment: Option<Adjustment>) -> Result<Expr> {
    match adjustment {
        None => Ok(expr),
        Some(Adjustment::Precision(digits)) => build::with_precision(expr, digits),
        Some(Adjustment::Interval(fields)) => build::restrict_interval(expr, fields),
        Some(Adjustment::Numeric { precision, scale }) => {
            Expr::call("numeric_typmod", vec![expr, literal::integer(precision), literal::integer(scale)])
        }
    }
}

impl Binder<'_> {
    pub(super) fn coerce(&mut self, operand: Operand, to: &Type, allowed: Coercion) -> Result<Expr> {
        let Operand { mut expr, at } = operand;
        if expr.ty == Type::Unknown && *to != Type::Unknown {
            expr = self.settle(expr, to).at(at)?;
        }
        let to = target(&expr.ty, to);
        if expr.ty == to {
            return Ok(expr);
        }
        let reads_name =
            matches!(innermost(&to), Type::Reg(_)) && *innermost(&expr.ty) == Type::Text && super::is_constant(&expr);
        if !reads_name && !can_coerce(&expr.ty, &to, allowed) {
            return Err(error!(CannotCoerce, "cannot cast type {} to {}", base(&expr.ty), base(&to)).at(at));
        }
        Ok(expr.cast_as(&to, allowed))
    }

    fn literal_style(&self) -> Result<Cow<'_, Style>> {
        self.scope.style.as_ref().map_or(Ok(Cow::Borrowed(self.context.style())), |kept| kept.style().map(Cow::Owned))
    }

    /// Gives an `unknown` literal or parameter the type `to`, or one from which a cast finishes the job.
    fn settle(&mut self, expr: Expr, to: &Type) -> Result<Expr> {
        match expr.kind {
            ExprKind::Literal(Value::Text(text)) => {
                let ty = match innermost(to) {
                    Type::Record(_) => return Err(Error::unsupported("input of anonymous composite types")),
                    // Names of objects are looked up when the statement runs.
                    Type::Reg(_) => with_innermost(to, &Type::Text),
                    Type::Varchar(_) | Type::Char(_) => to.unmodified(),
                    _ => to.clone(),
                };
                let ty = if let Type::Array(_) = ty { array::literal_type(&text, &ty) } else { ty };
                Ok(Expr::literal(text::parse(&text, &ty, &*self.literal_style()?)?, ty))
            }
            ExprKind::Parameter(index) => {
                let ty = base(to);
                let inferred = &mut self.parameters[index];
                if *inferred != Type::Unknown && *inferred != ty {
                    let conflict =
                        error!(AmbiguousParameter, "inconsistent types deduced for parameter ${}", index + 1);
                    return Err(conflict.with_detail(format!("{inferred} versus {ty}")));
                }
                *inferred = ty.clone();
                Ok(Expr { kind: ExprKind::Parameter(index), ty })
            }
            _ => Ok(literal::null(to.clone())),
        }
    }

    /// Coerces to a type that is named without modifiers, keeping what is known: a decimal is already a
    /// `numeric`, and a `varchar(3)` a `varchar`.
    pub(super) fn coerce_loosely(&mut self, operand: Operand, to: &Type, allowed: Coercion) -> Result<Expr> {
        let Operand { expr, at } = &operand;
        if base(&expr.ty) == *to {
            return Ok(operand.expr);
        }
        match (to, expr.as_literal(), expr.ty.as_decimal()) {
            (Type::Numeric, Some(Value::Text(text)), _) if expr.ty == Type::Unknown => literal::numeric(text).at(*at),
            (Type::Numeric, value, Some((precision, scale))) => {
                let precision = value.and_then(Value::as_integer).map_or(precision, literal::digits);
                self.coerce(operand, &Type::Decimal { precision, scale }, allowed)
            }
            _ => self.coerce(operand, to, allowed),
        }
    }

    /// Where nothing else settles the type of an `unknown`, it is text.
    pub(super) fn resolved(&mut self, operand: Operand) -> Result<Expr> {
        match operand.expr.kind {
            _ if operand.expr.ty != Type::Unknown => Ok(operand.expr),
            // Another use may have settled it since.
            ExprKind::Parameter(index) if self.parameters[index] != Type::Unknown => {
                Ok(Expr { kind: operand.expr.kind, ty: self.parameters[index].clone() })
            }
            _ => self.coerce(operand, &Type::Text, Coercion::Implicit),
        }
    }

    /// Casts as on storing into `place`, which the error names.
    pub(super) fn assign(&mut self, operand: Operand, to: &Type, place: &dyn std::fmt::Display) -> Result<Expr> {
        let at = operand.at;
        if !can_coerce(&operand.expr.ty, to, Coercion::Assignment) {
            let (to, from) = (base(to), base(&operand.expr.ty));
            let mismatch = error!(DatatypeMismatch, "{place} is of type {to} but expression is of type {from}");
            return Err(mismatch.with_hint("You will need to rewrite or cast the expression.").at(at));
        }
        self.coerce_exactly(operand, to, Coercion::Assignment)
    }

    /// Coerces into a column, all of whose values have one number of dimensions.
    pub(super) fn coerce_exactly(&mut self, operand: Operand, to: &Type, allowed: Coercion) -> Result<Expr> {
        let at = operand.at;
        match self.coerce(operand, to, allowed)? {
            expr if expr.ty == *to => Ok(expr),
            expr if literal::is_null(&expr) => Ok(literal::null(to.clone())),
            _ => Err(Error::unsupported("mixing arrays of different dimensions").at(at)),
        }
    }

    /// The argument of a clause or construct that takes one type.
    pub(super) fn require(&mut self, operand: Operand, to: &Type, construct: &str) -> Result<Expr> {
        if !can_coerce(&operand.expr.ty, to, Coercion::Assignment) {
            let found = base(&operand.expr.ty);
            return Err(
                error!(DatatypeMismatch, "argument of {construct} must be type {to}, not type {found}").at(operand.at)
            );
        }
        self.coerce(operand, to, Coercion::Assignment)
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let operand = self.operand(expr)?;
        self.require(operand, &Type::Bool, construct)
    }

    pub(super) fn written_cast(&mut self, input: &ast::Expr, name: &ast::DataType) -> Result<Expr> {
        let TypeName { ty, adjustment } = type_name::resolve(name)?;
        let at = syntax::position(input);
        if let (Type::Int4 | Type::Int8, Some((text, length))) = (&ty, type_name::bit_cast(input)) {
            let text = self.operand(text)?;
            if !can_coerce(&text.expr.ty, &Type::Text, Coercion::Implicit) {
                return Err(Error::unsupported("type bit").at(at));
            }
            return Ok(build::integer_of_bits(self.coerce(text, &Type::Text, Coercion::Implicit)?, length, ty));
        }
        let expr = match (syntax::after("array", syntax::unparenthesized(input)), &ty) {
            (Some(ast::Expr::Array(array)), Type::Array(element)) => self.array(&array.elem, Some(element)).at(at)?,
            _ => self.expr(input)?,
        };
        // The fields decide how the text reads: `INTERVAL '3' DAY`.
        if let (Type::Unknown, Some(Value::Text(text)), Some(Adjustment::Interval(fields))) =
            (&expr.ty, expr.as_literal(), adjustment)
        {
            let interval = Interval::parse(text, fields, &*self.literal_style()?).at(at)?;
            return Ok(Expr::literal(Value::Wide(interval.pack()), ty));
        }
        adjusted(self.explicit_cast(Operand { expr, at }, &ty)?, adjustment)
    }

    pub(super) fn explicit_cast(&mut self, operand: Operand, to: &Type) -> Result<Expr> {
        match to {
            Type::Numeric if operand.expr.as_literal().is_some() => {
                self.coerce_loosely(operand, to, Coercion::Explicit)
            }
            Type::Record(fields) if fields.is_empty() && matches!(operand.expr.ty, Type::Record(_)) => Ok(operand.expr),
            Type::Text | Type::Varchar(_) if self.is_vector(&operand.expr) => {
                let expr = self.vector_text(operand.expr)?;
                self.coerce(Operand { expr, ..operand }, to, Coercion::Explicit)
            }
            Type::Unknown if operand.expr.ty != Type::Unknown => Err(Error::unsupported("a cast to unknown")),
            _ => self.coerce(operand, to, Coercion::Explicit),
        }
    }
}
