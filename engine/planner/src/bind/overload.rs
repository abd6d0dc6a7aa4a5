//! Chooses among overloads, by the steps of PostgreSQL's "Type Conversion" chapter.

use std::borrow::Cow;

use oribi_functions::{Coercion, Expr, Function, Parameter};
use oribi_types::{Error, Result, Type, error};

use super::coerce::{base, can_coerce, innermost};
use super::common_type::{Category, category, conclude, is_preferred, is_unconstrained, wider};
use super::{At, Binder, Operand};

/// One overload, with the parameter that each of the call's arguments would go to.
pub struct Candidate<T> {
    pub routine: T,
    pub parameters: Cow<'static, [Parameter]>,
}

pub enum Failure {
    NoMatch,
    Ambiguous,
}

/// What the polymorphic parameters of a call stand for; `unknown` while no argument says.
struct Polymorphism {
    element: Type,
    compatible: Type,
}

/// `None` unless the parameters accept arguments of these types.
fn polymorphism(parameters: &[Parameter], types: &[Type]) -> Option<Polymorphism> {
    let mut bound = Polymorphism { element: Type::Unknown, compatible: Type::Unknown };
    let known = || parameters.iter().zip(types).filter(|(_, ty)| **ty != Type::Unknown);
    for (parameter, ty) in known() {
        let is_array = matches!(ty, Type::Array(_));
        match parameter {
            Parameter::Any => {}
            Parameter::Exact(exact) if can_coerce(&base(ty), exact, Coercion::Implicit) => {}
            Parameter::Record if matches!(ty, Type::Record(_)) => {}
            Parameter::AnyElement => bound.element = same(&bound.element, ty)?,
            Parameter::AnyNonArray if !is_array => bound.element = same(&bound.element, ty)?,
            Parameter::AnyArray if is_array => bound.element = same(&bound.element, innermost(ty))?,
            Parameter::AnyCompatible => bound.compatible = wider(&bound.compatible, ty)?,
            Parameter::AnyCompatibleArray if is_array => bound.compatible = wider(&bound.compatible, innermost(ty))?,
            _ => return None,
        }
    }
    let reaches_common = |(parameter, ty): (&Parameter, &Type)| match parameter {
        Parameter::AnyCompatible => can_coerce(ty, &bound.compatible, Coercion::Implicit),
        Parameter::AnyCompatibleArray => can_coerce(innermost(ty), &bound.compatible, Coercion::Implicit),
        _ => true,
    };
    let nests = |array, element: &Type| matches!(element, Type::Array(_)) && parameters.contains(&array);
    let is_valid =
        !nests(Parameter::AnyArray, &bound.element) && !nests(Parameter::AnyCompatibleArray, &bound.compatible);
    (is_valid && known().all(reaches_common)).then_some(bound)
}

/// The type of both, if they differ only in modifiers.
fn same(bound: &Type, ty: &Type) -> Option<Type> {
    (*bound == Type::Unknown || bound.oid() == ty.oid()).then(|| wider(bound, ty))?
}

fn is_exactly(parameter: &Parameter, ty: &Type) -> bool {
    matches!(parameter, Parameter::Exact(exact) if exact == ty)
}

fn class(parameter: &Parameter) -> (Category, bool) {
    match parameter {
        Parameter::Exact(ty) => (category(ty), is_preferred(ty)),
        _ => (Category::Pseudo, false),
    }
}

/// Keeps the candidates with the most known arguments that pass `test`.
fn keep_best<T>(candidates: &mut Vec<Candidate<T>>, types: &[Type], test: fn(&Parameter, &Type) -> bool) {
    let score = |candidate: &Candidate<T>| {
        candidate
            .parameters
            .iter()
            .zip(types)
            .filter(|(parameter, ty)| **ty != Type::Unknown && test(parameter, ty))
            .count()
    };
    let best = candidates.iter().map(score).max();
    candidates.retain(|candidate| Some(score(candidate)) == best);
}

/// Guesses a category for each `unknown` argument, leaning to strings, and keeps the candidates that take it.
fn keep_likely<T>(candidates: &mut Vec<Candidate<T>>, types: &[Type]) {
    let mut guesses = Vec::new();
    for index in (0..types.len()).filter(|index| types[*index] == Type::Unknown) {
        let classes = || candidates.iter().map(|candidate| class(&candidate.parameters[index]));
        let guess = match class(&candidates[0].parameters[index]).0 {
            _ if classes().any(|(category, _)| category == Category::String) => Category::String,
            first if classes().all(|(category, _)| category == first) => first,
            _ => return,
        };
        guesses.push((index, (guess, classes().any(|class| class == (guess, true)))));
    }
    let fits =
        |candidate: &Candidate<T>| guesses.iter().all(|(index, guess)| class(&candidate.parameters[*index]) == *guess);
    if candidates.iter().any(fits) {
        candidates.retain(fits);
    }
}

/// Of candidates with the same parameters, the first wins.
pub fn choose<T>(
    mut candidates: Vec<Candidate<T>>,
    arguments: &[Operand],
    is_operator: bool,
) -> Result<Candidate<T>, Failure> {
    let types: Vec<Type> = arguments.iter().map(|argument| base(&argument.expr.ty)).collect();
    let known = types.iter().find(|ty| **ty != Type::Unknown).unwrap_or(&Type::Unknown);
    let is_exact = |candidate: &Candidate<T>| {
        let assumed = types.iter().map(|ty| if is_operator && *ty == Type::Unknown { known } else { ty });
        candidate.parameters.iter().zip(assumed).all(|(parameter, ty)| is_exactly(parameter, ty))
    };
    if let Some(index) = candidates.iter().position(is_exact) {
        return Ok(candidates.swap_remove(index));
    }
    candidates.retain(|candidate| polymorphism(&candidate.parameters, &types).is_some());
    if candidates.is_empty() {
        return Err(Failure::NoMatch);
    }
    keep_best(&mut candidates, &types, is_exactly);
    keep_best(&mut candidates, &types, |parameter, ty| {
        is_exactly(parameter, ty) || class(parameter) == (category(ty), true)
    });
    keep_likely(&mut candidates, &types);
    let is_decided = |candidates: &[Candidate<T>]| {
        candidates.first().is_some_and(|first| candidates.iter().all(|other| other.parameters == first.parameters))
    };
    if !is_decided(&candidates) && types.iter().all(|ty| ty == known || *ty == Type::Unknown) {
        let assumed = vec![known.clone(); types.len()];
        candidates.retain(|candidate| polymorphism(&candidate.parameters, &assumed).is_some());
    }
    if is_decided(&candidates) { Ok(candidates.swap_remove(0)) } else { Err(Failure::Ambiguous) }
}

impl Failure {
    /// `kind` is `function` or `operator`.
    pub fn explain(self, kind: &str, call: &str) -> Error {
        let (error, problem) = match (self, kind) {
            (Failure::NoMatch, "operator") => (error!(UndefinedFunction, "operator does not exist: {call}"), true),
            (Failure::NoMatch, _) => (error!(UndefinedFunction, "function {call} does not exist"), true),
            (Failure::Ambiguous, "operator") => (error!(AmbiguousFunction, "operator is not unique: {call}"), false),
            (Failure::Ambiguous, _) => (error!(AmbiguousFunction, "function {call} is not unique"), false),
        };
        let problem = match problem {
            true => format!("No {kind} matches the given name and argument types."),
            false => format!("Could not choose a best candidate {kind}."),
        };
        error.with_hint(format!("{problem} You might need to add explicit type casts."))
    }
}

/// The operator that takes these one or two operands.
pub fn operator(symbol: &str, operands: &[Operand]) -> Result<Function> {
    let overloads = Function::overloads(symbol).iter().filter(|function| function.parameters().len() == operands.len());
    let candidates = overloads.map(|&routine| Candidate { routine, parameters: routine.parameters().into() }).collect();
    choose(candidates, operands, true).map(|chosen| chosen.routine).map_err(|failure| {
        let mut words: Vec<String> = operands.iter().map(|operand| base(&operand.expr.ty).to_string()).collect();
        words.insert(words.len() - 1, symbol.to_owned());
        failure.explain("operator", &words.join(" "))
    })
}

impl Binder<'_> {
    pub(super) fn operator(&mut self, symbol: &str, operands: Vec<Operand>, at: usize) -> Result<Expr> {
        let function = operator(symbol, &operands).at(at)?;
        function.call(self.pass(function.parameters(), operands).at(at)?).at(at)
    }

    /// Casts arguments to the parameters that were chosen for them.
    pub(super) fn pass(&mut self, parameters: &[Parameter], arguments: Vec<Operand>) -> Result<Vec<Expr>> {
        let mut bound = Polymorphism { element: Type::Unknown, compatible: Type::Text };
        if parameters.iter().any(|parameter| !matches!(parameter, Parameter::Exact(_) | Parameter::Any)) {
            let types: Vec<Type> = arguments.iter().map(|argument| argument.expr.ty.clone()).collect();
            let Some(found) = polymorphism(parameters, &types) else {
                return Err(error!(DatatypeMismatch, "polymorphic arguments are not all alike"));
            };
            let unconstrained = arguments.iter().any(|argument| is_unconstrained(&argument.expr));
            bound.element = if unconstrained { found.element.unmodified() } else { found.element };
            bound.compatible = conclude(found.compatible, unconstrained);
        }
        let record =
            arguments.iter().map(|argument| &argument.expr.ty).find(|ty| matches!(ty, Type::Record(_))).cloned();
        let pass = |(parameter, argument): (&Parameter, Operand)| {
            let ty = match parameter {
                Parameter::Exact(ty @ Type::Numeric) if !self.context.assumes_fixed_scale() => {
                    return self.coerce_loosely(argument, ty, Coercion::Implicit).map(Expr::unbounded);
                }
                Parameter::Exact(ty) => return self.coerce_loosely(argument, ty, Coercion::Implicit),
                Parameter::Any => return self.resolved(argument),
                Parameter::Record if argument.expr.ty != Type::Unknown => return Ok(argument.expr),
                Parameter::Record => record.clone().unwrap_or_else(|| Type::Record([].into())),
                Parameter::AnyCompatible => bound.compatible.clone(),
                Parameter::AnyCompatibleArray => Type::array_of(bound.compatible.clone()),
                _ if bound.element == Type::Unknown => {
                    return Err(error!(
                        DatatypeMismatch,
                        "could not determine polymorphic type because input has type unknown"
                    ));
                }
                Parameter::AnyArray => Type::array_of(bound.element.clone()),
                Parameter::AnyElement | Parameter::AnyNonArray => bound.element.clone(),
            };
            self.coerce(argument, &ty, Coercion::Implicit)
        };
        parameters.iter().zip(arguments).map(pass).collect()
    }
}
