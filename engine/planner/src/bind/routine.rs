//! Finds the function that a call means, and puts its arguments in order.

use itertools::Itertools;
use oribi_functions::{Coercion, Expr, Function, Parameter, syntax as build};
use oribi_types::{Error, Result, Type, Value, bail};

use super::call::expression;
use super::coerce::{base, can_coerce};
use super::overload::{self, Candidate, Failure};
use super::{At, Binder, Operand, SqlFunction, absent, limits, literal, syntax};
use crate::sql::ast::{self, FunctionArg, FunctionArgExpr};
use crate::sql::{QualifiedName, fold};

pub enum Routine {
    Builtin(Function),
    Sql(SqlFunction),
    /// `int4(x)`, or any other type's name.
    Cast(Type),
    /// `a(t)` for `t.a`.
    Field(usize),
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
        let mut is_known = !is_system || !Function::overloads(&name.name).is_empty();
        if name.schema.as_deref() != Some("pg_catalog") {
            let written = self.catalog.functions(name, self.scope.within)?;
            is_known |= !written.is_empty();
            candidates.extend(written.into_iter().filter_map(|function| sql_candidate(function, &arguments)));
        }
        let Candidate { routine: (routine, slots), parameters } =
            match overload::choose(candidates, &arguments.operands, false) {
                Ok(chosen) => chosen,
                Err(failure) => {
                    if let (true, [only]) = (is_system, &arguments.operands[..])
                        && let Some(routine) = notation(&name.name, &only.expr.ty)
                    {
                        return Ok(Resolved {
                            routine,
                            arguments: vec![arguments.operands.pop().map(|only| only.expr)],
                        });
                    }
                    let refusal = absent::refusal(&name.name).filter(|_| !is_known);
                    return Err(refusal.unwrap_or_else(|| unresolved(failure, name, &arguments)));
                }
            };
        let declared = match &routine {
            Routine::Builtin(function) => function.parameters().len(),
            Routine::Sql(function) => function.parameters.len(),
            Routine::Cast(_) | Routine::Field(_) => 1,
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
}

/// What a call of one argument means where no function has its name.
fn notation(name: &str, argument: &Type) -> Option<Routine> {
    if let Type::Record(fields) = argument
        && let Some(index) = fields.iter().position(|field| field.name == name)
    {
        return Some(Routine::Field(index));
    }
    Type::from_catalog_name(name).filter(|ty| can_coerce(argument, ty, Coercion::Explicit)).map(Routine::Cast)
}

fn unresolved(failure: Failure, name: &QualifiedName, arguments: &Arguments) -> Error {
    let unnamed = std::iter::repeat_n(String::new(), arguments.operands.len() - arguments.names.len());
    let labels = unnamed.chain(arguments.names.iter().map(|name| format!("{name} => ")));
    let types =
        labels.zip(&arguments.operands).map(|(label, operand)| format!("{label}{}", base(&operand.expr.ty))).join(", ");
    failure.explain("function", &format!("{name}({types})"))
}
