//! Calls: matching arguments to overloads, and then doing what the kind of function needs.

use itertools::Itertools;
use oribi_functions::{Column, Expr, Function, FunctionKind, Parameter, syntax as build};
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::coerce::base;
use super::deferred::Deferred;
use super::overload::{self, Candidate, Failure};
use super::scope::{Clause, Used};
use super::{At, Binder, Operand, SqlFunction, limits, literal, syntax};
use crate::plan::SetCall;
use crate::sql::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};
use crate::sql::{self, QualifiedName, fold};

pub enum Routine {
    Builtin(Function),
    Sql(SqlFunction),
    /// `int4(x)`, or any other type's name.
    Cast(Type),
}

/// A call whose overload is chosen. Arguments are in the order of the parameters; `None` takes the default.
pub struct Resolved {
    pub routine: Routine,
    pub arguments: Vec<Option<Expr>>,
}

#[derive(Default)]
pub struct Arguments {
    pub operands: Vec<Operand>,
    /// The names of the last operands.
    pub names: Vec<String>,
    pub star: bool,
}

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
pub fn plain_arguments(call: &ast::Function) -> Result<Vec<&FunctionArgExpr>> {
    let plain = |argument| if let &FunctionArg::Unnamed(ref argument) = argument { Some(argument) } else { None };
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

/// What an overload declares, whether it is built in or written in SQL.
struct Signature<'a> {
    parameters: &'a [Parameter],
    names: &'a [&'a str],
    defaults: usize,
    variadic: bool,
}

impl Signature<'_> {
    /// The parameter that each argument goes to, if they fit.
    fn slots(&self, arguments: &Arguments) -> Option<Vec<usize>> {
        let (count, declared) = (arguments.operands.len(), self.parameters.len());
        if count + self.defaults < declared || count > declared && !self.variadic {
            return None;
        }
        let mut slots: Vec<usize> = (0..count - arguments.names.len()).collect();
        for name in &arguments.names {
            slots.push(self.names.iter().position(|known| known == name).filter(|slot| !slots.contains(slot))?);
        }
        (0..declared - self.defaults).all(|required| slots.contains(&required)).then_some(slots)
    }

    fn candidate(&self, routine: Routine, arguments: &Arguments) -> Option<Candidate<(Routine, Vec<usize>)>> {
        let slots = self.slots(arguments)?;
        let parameters =
            slots.iter().map(|slot| self.parameters[(*slot).min(self.parameters.len() - 1)].clone()).collect();
        Some(Candidate { routine: (routine, slots), parameters })
    }
}

fn builtin_candidates(name: &str, arguments: &Arguments) -> Vec<Candidate<(Routine, Vec<usize>)>> {
    let callable = Function::overloads(name).iter().filter(|function| !function.is_internal());
    let candidate = |&function: &Function| {
        let (parameters, names) = (function.parameters(), function.parameter_names());
        Signature { parameters, names, defaults: function.defaults().len(), variadic: function.is_variadic() }
            .candidate(Routine::Builtin(function), arguments)
    };
    callable.sorted_by_key(|function| function.is_variadic()).filter_map(candidate).collect()
}

fn sql_candidate(function: SqlFunction, arguments: &Arguments) -> Option<Candidate<(Routine, Vec<usize>)>> {
    let parameters: Vec<Parameter> = function.parameters.iter().map(|(_, ty)| Parameter::Exact(base(ty))).collect();
    let names: Vec<&str> = function.parameters.iter().map(|(name, _)| name.as_str()).collect();
    let signature =
        Signature { parameters: &parameters, names: &names, defaults: function.defaults.len(), variadic: false };
    signature.candidate(Routine::Sql(function.clone()), arguments)
}

/// Fills in the defaults between the arguments that were given.
pub fn complete(function: Function, arguments: Vec<Option<Expr>>) -> Vec<Expr> {
    let first_default = function.parameters().len() - function.defaults().len();
    let fill = |(index, argument): (usize, Option<Expr>)| {
        argument.unwrap_or_else(|| function.defaults()[index - first_default].clone())
    };
    arguments.into_iter().enumerate().map(fill).collect()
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
        match routine {
            Routine::Builtin(function) if function.kind() == FunctionKind::Set => {
                let call = self.set_call(function, complete(function, arguments))?;
                self.set_in_expression(call, at)
            }
            Routine::Builtin(function) => function.call(complete(function, arguments)),
            Routine::Sql(function) => self.inline(&function, arguments),
            Routine::Cast(ty) => {
                let expr =
                    arguments.into_iter().flatten().next().ok_or_else(|| Error::internal("a cast has an argument"))?;
                self.explicit_cast(Operand { expr, at }, &ty)
            }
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

    pub(super) fn arguments(&mut self, list: &[FunctionArg]) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for (index, argument) in list.iter().enumerate() {
            let value = match argument {
                FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg, .. }
                    if !arguments.names.contains(&fold(name)) =>
                {
                    arguments.names.push(fold(name));
                    arg
                }
                FunctionArg::Unnamed(value) if arguments.names.is_empty() => value,
                FunctionArg::Unnamed(_) => bail!(SyntaxError, "positional argument cannot follow named argument"),
                _ => bail!(SyntaxError, "each named argument needs a name of its own"),
            };
            match value {
                FunctionArgExpr::Wildcard if list.len() == 1 && arguments.names.is_empty() => arguments.star = true,
                FunctionArgExpr::QualifiedWildcard(path) => {
                    let at = syntax::name_position(path);
                    arguments
                        .operands
                        .push(Operand { expr: self.starred_row(&syntax::name_parts(path), at).at(at)?, at });
                }
                _ => match syntax::after("variadic", expression(value)?) {
                    Some(array) if index + 1 == list.len() && arguments.names.is_empty() => {
                        arguments.operands.extend(self.spread(array)?)
                    }
                    _ => arguments.operands.push(self.operand(expression(value)?)?),
                },
            }
        }
        if list.len() > limits::MAX_ARGUMENTS {
            bail!(TooManyArguments, "cannot pass more than {} arguments to a function", limits::MAX_ARGUMENTS);
        }
        Ok(arguments)
    }

    /// The elements of the array after `VARIADIC`, whose length must be known.
    fn spread(&mut self, array: &ast::Expr) -> Result<Vec<Operand>> {
        let Operand { expr, at } = self.operand(array)?;
        let Type::Array(element) = &expr.ty else { bail!(DatatypeMismatch, "VARIADIC argument must be an array") };
        let elements: Vec<Expr> = match syntax::after("array", array) {
            _ if matches!(**element, Type::Array(_)) => {
                return Err(Error::unsupported("VARIADIC with a multidimensional array"));
            }
            Some(ast::Expr::Array(written)) => {
                let element = |index| build::subscript(self.copy(&expr)?, vec![literal::integer(index as i32)]);
                (1..=written.elem.len()).map(element).collect::<Result<_>>()?
            }
            _ => match super::is_constant(&expr).then(|| self.evaluate(&expr)).transpose()? {
                Some(Value::List(values)) => {
                    values.into_iter().map(|value| Expr::literal(value, Type::clone(element))).collect()
                }
                _ => Vec::new(),
            },
        };
        if elements.is_empty() {
            return Err(Error::unsupported("VARIADIC with an array that is empty, NULL or not constant"));
        }
        Ok(elements.into_iter().map(|expr| Operand { expr, at }).collect())
    }

    pub(super) fn resolve(&mut self, name: &QualifiedName, mut arguments: Arguments) -> Result<Resolved> {
        let is_system =
            name.schema.as_deref().is_none_or(|schema| matches!(schema, "pg_catalog" | "information_schema"));
        let mut candidates = if is_system { builtin_candidates(&name.name, &arguments) } else { Vec::new() };
        if name.schema.as_deref() != Some("pg_catalog") {
            let written = self.catalog.functions(name, self.scope.within)?;
            candidates.extend(written.into_iter().filter_map(|function| sql_candidate(function, &arguments)));
        }
        let Candidate { routine: (routine, slots), parameters } =
            match overload::choose(candidates, &arguments.operands, false) {
                Ok(chosen) => chosen,
                Err(failure) => {
                    if let (true, [only], Some(ty)) =
                        (is_system, &arguments.operands[..], Type::from_catalog_name(&name.name))
                        && super::coerce::can_coerce(&only.expr.ty, &ty, oribi_functions::Coercion::Explicit)
                    {
                        return Ok(Resolved {
                            routine: Routine::Cast(ty),
                            arguments: vec![arguments.operands.pop().map(|only| only.expr)],
                        });
                    }
                    return Err(unresolved(failure, name, &arguments));
                }
            };
        let declared = match &routine {
            Routine::Builtin(function) => function.parameters().len(),
            Routine::Sql(function) => function.parameters.len(),
            Routine::Cast(_) => 1,
        };
        let passed = match (name.name.as_str(), &arguments.operands[..]) {
            // The one function that can tell that a literal has no type yet.
            ("pg_typeof", [only]) if only.expr.as_literal().is_some() => vec![only.expr.clone()],
            _ => self.pass(&parameters, arguments.operands)?,
        };
        let mut arguments = vec![None; declared.max(slots.len())];
        for (slot, argument) in slots.into_iter().zip(passed) {
            arguments[slot] = Some(argument);
        }
        Ok(Resolved { routine, arguments })
    }

    pub(super) fn set_call(&mut self, function: Function, arguments: Vec<Expr>) -> Result<SetCall> {
        let (arguments, _) = function.prepare(arguments)?;
        let types: Vec<Type> = arguments.iter().map(|argument| argument.ty.clone()).collect();
        let columns =
            function.set_columns(&types).into_iter().map(|field| self.new_column(&field.name, field.ty)).collect();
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

fn unresolved(failure: Failure, name: &QualifiedName, arguments: &Arguments) -> Error {
    let unnamed = std::iter::repeat_n(String::new(), arguments.operands.len() - arguments.names.len());
    let labels = unnamed.chain(arguments.names.iter().map(|name| format!("{name} => ")));
    let types =
        labels.zip(&arguments.operands).map(|(label, operand)| format!("{label}{}", base(&operand.expr.ty))).join(", ");
    failure.explain("function", &format!("{name}({types})"))
}
