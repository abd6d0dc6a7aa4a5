//! The arrays of `pg_index`. PostgreSQL's start at 0 and print without braces, and tools that list keys rely on both.

use oribi_functions::{Column, Expr, Function};
use oribi_snapshot::Oid;
use oribi_types::{Error, Result, Type, Value};

use super::{Binder, Operand, literal};

const PG_INDEX: Oid = 2610;

fn minus_one(number: Expr) -> Result<Expr> {
    Expr::call("-", vec![number, literal::integer(1)])
}

impl Binder<'_> {
    pub(super) fn note_vector(&mut self, table: Oid, column: &Expr) {
        if table == PG_INDEX && matches!(column.ty, Type::Array(_)) {
            self.vectors.extend(column.as_column());
        }
    }

    /// A new column that takes the values of `source`.
    pub(super) fn column_for(&mut self, name: &str, source: &Expr) -> Column {
        let column = self.new_column(name, source.ty.clone());
        if self.is_vector(source) {
            self.vectors.insert(column.id);
        }
        column
    }

    pub(super) fn is_vector(&self, expr: &Expr) -> bool {
        expr.as_column().is_some_and(|id| self.vectors.contains(&id))
    }

    pub(super) fn vector_text(&mut self, vector: Expr) -> Result<Expr> {
        self.builtin("array_to_string", [vector, literal::string(" ")].map(|expr| Operand { expr, at: 1 }).into())
    }

    /// Calls a scalar function. If that gives a position in a vector, it counts from 0.
    pub(super) fn call_scalar(&self, function: Function, arguments: Vec<Expr>) -> Result<Expr> {
        let gives_position = matches!(function.name(), "array_lower" | "array_upper" | "array_position");
        let is_shifted = gives_position && self.is_vector(&arguments[0]);
        function.call(arguments).and_then(|result| if is_shifted { minus_one(result) } else { Ok(result) })
    }

    /// Makes `generate_subscripts` of a vector a series from 0.
    pub(super) fn vector_subscripts(&self, function: Function, arguments: Vec<Expr>) -> Result<(Function, Vec<Expr>)> {
        let [vector, dimension, reverse] = &arguments[..] else { return Ok((function, arguments)) };
        if function.name() != "generate_subscripts" || !self.is_vector(vector) {
            return Ok((function, arguments));
        }
        if reverse.as_literal() != Some(&Value::Bool(false)) {
            return Err(Error::unsupported("generate_subscripts in reverse, on a column of pg_index,"));
        }
        let last = minus_one(Expr::call("array_length", vec![vector.clone(), dimension.clone()])?)?;
        let series = Function::find("generate_series", &[Type::Int4, Type::Int4, Type::Int4])?;
        Ok((series, vec![literal::integer(0), last, literal::integer(1)]))
    }
}
