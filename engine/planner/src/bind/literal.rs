//! Constants and parameters.

use oribi_functions::{Expr, ExprKind};
use oribi_types::numeric::Numeric;
use oribi_types::{Error, Result, Type, Value, bail};

use super::Binder;
use super::limits::MAX_PARAMETERS;
use crate::sql::ast;

pub fn null(ty: Type) -> Expr {
    Expr::literal(Value::Null, ty)
}

pub fn bigint(value: i64) -> Expr {
    Expr::literal(Value::Int(value), Type::Int8)
}

pub fn integer(value: i32) -> Expr {
    Expr::literal(Value::Int(value.into()), Type::Int4)
}

pub fn string(value: impl Into<String>) -> Expr {
    Expr::literal(Value::Text(value.into()), Type::Text)
}

pub fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Value::is_null)
}

/// A number in the narrowest of `integer`, `bigint` and `numeric` that holds it.
pub fn number(text: &str) -> Result<Expr> {
    match text.parse::<i64>() {
        Ok(value) => Ok(i32::try_from(value).map_or_else(|_| bigint(value), integer)),
        Err(_) => numeric(text),
    }
}

/// A `numeric`: a decimal of its own scale, where that fits.
pub fn numeric(text: &str) -> Result<Expr> {
    let (value, ty) = Numeric::parse(text)?.to_literal();
    Ok(Expr::literal(value, ty))
}

pub fn digits(value: i128) -> u8 {
    value.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1
}

impl Binder<'_> {
    pub(super) fn literal(&mut self, value: &ast::Value) -> Result<Expr> {
        match value {
            ast::Value::Number(text, _) => number(text),
            ast::Value::SingleQuotedString(text) => Ok(Expr::literal(Value::Text(text.clone()), Type::Unknown)),
            ast::Value::Boolean(value) => Ok(Expr::boolean(*value)),
            ast::Value::Null => Ok(null(Type::Unknown)),
            ast::Value::Placeholder(name) => self.placeholder(name),
            _ => Err(Error::unsupported("a bit string")),
        }
    }

    fn placeholder(&mut self, name: &str) -> Result<Expr> {
        if name == "default" {
            bail!(SyntaxError, "DEFAULT is not allowed in this context");
        }
        let Some(number) = name.strip_prefix('$').filter(|number| !number.is_empty()) else {
            bail!(SyntaxError, "syntax error at or near \"{name}\"");
        };
        let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        match index {
            Some(index) if self.scope.within.is_none() && index < MAX_PARAMETERS => {
                if index >= self.parameters.len() {
                    self.parameters.resize(index + 1, Type::Unknown);
                }
                Ok(Expr { kind: ExprKind::Parameter(index), ty: self.parameters[index].clone() })
            }
            Some(index) if index < self.scope.arguments.len() => self.argument(index),
            _ => bail!(UndefinedParameter, "there is no parameter {name}"),
        }
    }
}
