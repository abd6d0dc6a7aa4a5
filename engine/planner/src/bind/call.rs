//! Calls: each kind of function has its own clauses and its own place in the plan.

use oribi_functions::{Column, Expr, Function, FunctionKind, syntax as build};
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::deferred::Deferred;
use super::routine::{Arguments, Resolved, Routine, complete};
use super::scope::{Clause, Used};
use super::{Binder, Operand, limits, syntax};
use crate::plan::SetCall;
use crate::sql::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};
use crate::sql::{self, QualifiedName};

pub fn argument_list(call: &ast::Function) -> &[FunctionArg] {
    if let FunctionArguments::List(list) = &call.args { &list.args } else { &[] }
}

/// The first clause of `call` that only an aggregate may have, if any.
pub fn aggregate_clause(call: &ast::Function) -> Option<&'static str> {
    match &call.args {
        FunctionArguments::List(list) if list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct) => {
            Some("DISTINCT")
        }
        _ if !call.within_group.is_empty() => Some("WITHIN GROUP"),
        FunctionArguments::List(list) if !list.clauses.is_empty() => Some("ORDER BY"),
        _ => call.filter.as_ref().map(|_| "FILTER"),
    }
}

/// The arguments of a keyword that only looks like a function.
pub fn plain_arguments<'a>(call: &'a ast::Function) -> Result<Vec<&'a FunctionArgExpr>> {
    let plain = |argument: &'a FunctionArg| if let FunctionArg::Unnamed(value) = argument { Some(value) } else { None };
    match argument_list(call).iter().map(plain).collect() {
        Some(arguments) if aggregate_clause(call).is_none() && call.over.is_none() => Ok(arguments),
        _ => bail!(SyntaxError, "{} takes only a list of expressions", call.name.to_string().to_uppercase()),
    }
}

pub fn expression(argument: &FunctionArgExpr) -> Result<&ast::Expr> {
    if let FunctionArgExpr::Expr(expr) = argument {
        Ok(expr)
    } else {
        bail!(SyntaxError, "syntax error at or near \"*\"")
    }
}

pub fn expressions(call: &ast::Function) -> Result<Vec<&ast::Expr>> {
    plain_arguments(call)?.into_iter().map(expression).collect()
}

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &ast::Function, at: usize) -> Result<Expr> {
        match syntax::keyword(call) {
            name @ ("coalesce" | "nullif" | "greatest" | "least") => {
                return self.conditional(name, &expressions(call)?, at);
            }
            "row" => return self.row_call(call).and_then(|items| self.row(items)),
            "grouping" => return self.grouping(&expressions(call)?, at),
            "current_time" => return Err(Error::unsupported("type timetz")),
            keyword => {
                if let Some(name) = sql::value_function(keyword) {
                    return self.value_function(name, &expressions(call)?);
                }
            }
        }
        let name = QualifiedName::of(&call.name)?;
        let since = self.uses.len();
        let arguments = self.arguments(argument_list(call))?;
        if !call.within_group.is_empty() {
            return self.ordered_set(&name, call, arguments, since, at);
        }
        let star = arguments.star;
        let resolved = self.resolve(&name, arguments)?;
        match resolved.routine {
            Routine::Builtin(function) if !matches!(function.kind(), FunctionKind::Scalar | FunctionKind::Set) => {
                let arguments = complete(function, resolved.arguments);
                match (function.kind(), &call.over) {
                    (FunctionKind::OrderedSet { .. }, _) => {
                        bail!(WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate {name}")
                    }
                    (FunctionKind::Aggregate, _) if arguments.is_empty() && !star => {
                        bail!(WrongObjectType, "{name}(*) must be used to call a parameterless aggregate function")
                    }
                    (_, Some(window)) => self.window_call(function, arguments, call, window, since, at),
                    (FunctionKind::Window, None) => {
                        bail!(WrongObjectType, "window function {name} requires an OVER clause")
                    }
                    _ => self.aggregate(function, arguments, call, since, at),
                }
            }
            _ if call.over.is_some() => {
                bail!(WrongObjectType, "OVER specified, but {name} is not a window function nor an aggregate function")
            }
            _ => match aggregate_clause(call).or(star.then_some("*")) {
                Some(clause) => bail!(WrongObjectType, "{clause} specified, but {name} is not an aggregate function"),
                None => self.invoke(resolved, at),
            },
        }
    }

    /// Calls a scalar or set-returning function.
    pub(super) fn invoke(&mut self, Resolved { routine, arguments }: Resolved, at: usize) -> Result<Expr> {
        let only =
            |given: Vec<Option<Expr>>| given.into_iter().flatten().next().ok_or_else(|| Error::internal("no argument"));
        match routine {
            Routine::Builtin(function) if function.kind() == FunctionKind::Set => {
                let call = self.set_call(function, complete(function, arguments))?;
                self.set_in_expression(call, at)
            }
            // An infinite date has an infinite year.
            Routine::Builtin(function) if function.name() == "extract" && !self.context.assumes_fixed_scale() => {
                Ok(Expr { ty: Type::Numeric, ..function.call(complete(function, arguments))? })
            }
            Routine::Builtin(function) => self.call_scalar(function, complete(function, arguments)),
            Routine::Sql(function) => self.inline(&function, arguments, at),
            Routine::Cast(ty) => self.explicit_cast(Operand { expr: only(arguments)?, at }, &ty),
            Routine::Field(index) => build::field(only(arguments)?, index),
        }
    }

    /// Calls the scalar function that a piece of syntax stands for.
    pub(super) fn builtin(&mut self, name: &str, operands: Vec<Operand>) -> Result<Expr> {
        let name = QualifiedName { database: None, schema: Some("pg_catalog".to_owned()), name: name.to_owned() };
        let resolved = self.resolve(&name, Arguments { operands, ..Arguments::default() })?;
        self.invoke(resolved, 1)
    }

    fn value_function(&mut self, name: &str, precision: &[&ast::Expr]) -> Result<Expr> {
        let value = self.builtin(name, Vec::new())?;
        match &self.operands(precision.iter().copied())?[..] {
            [] => Ok(value),
            [Operand { expr, .. }]
                if let (Type::Int4, Some(Value::Int(digits @ 0..))) = (&expr.ty, expr.as_literal()) =>
            {
                build::with_precision(value, (*digits).min(6) as u32)
            }
            _ => bail!(SyntaxError, "the precision must be an integer constant"),
        }
    }

    pub(super) fn set_call(&mut self, function: Function, arguments: Vec<Expr>) -> Result<SetCall> {
        let (arguments, _) = function.prepare(arguments)?;
        let types: Vec<Type> = arguments.iter().map(|argument| argument.ty.clone()).collect();
        let columns =
            function.set_columns(&types).into_iter().map(|field| self.new_column(&field.name, field.ty)).collect();
        let (function, arguments) = self.vector_subscripts(function, arguments)?;
        Ok(SetCall { function, arguments, columns })
    }

    fn set_in_expression(&mut self, call: SetCall, at: usize) -> Result<Expr> {
        let clause = self.level().clause;
        if !matches!(clause, Clause::Output | Clause::GroupBy | Clause::Window) {
            return Err(error!(FeatureNotSupported, "set-returning functions are not allowed in {}", clause.name()));
        }
        self.record(Used::Set, at);
        let earlier = self.scope.levels[self.depth()].calls.iter().find_map(|id| match self.deferred.get(id)? {
            Deferred::Set(other) if other.function == call.function && other.arguments == call.arguments => {
                Some(other.columns.clone())
            }
            _ => None,
        });
        let columns = earlier.clone().unwrap_or_else(|| call.columns.clone());
        let mut values: Vec<Expr> = columns.iter().map(Column::expr).collect();
        if earlier.is_none() {
            self.share(columns[0].id)?;
            self.defer(&values, Deferred::Set(call));
        }
        if values.len() == 1 {
            return Ok(values.remove(0));
        }
        build::row(columns.iter().map(|column| self.ids.name(column.id).to_owned()).zip(values).collect())
    }

    /// Lets a call that is written again find this one.
    pub(super) fn share(&mut self, call: oribi_functions::ColumnId) -> Result<()> {
        self.level().calls.push(call);
        limits::check_depth(self.level().calls.len())
    }
}
