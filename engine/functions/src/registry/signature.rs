//! The notation in which functions are declared.
//!
//! `lpad(text, int4, text = ' ') -> text` has a default, `make_date(year int4, ...)` names its parameters, and
//! `concat(variadic any) -> text` repeats its last. A result may be `setof text` or `table(key text, value json)`.
//! Types go by their `typname`, with `[]` for an array.

use std::fmt;

use oribi_types::text::{self, Style};
use oribi_types::{Type, Value};

use crate::Expr;

/// What a parameter accepts: a type, or one of PostgreSQL's pseudo-types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// [`Type::Numeric`] stands for both forms of `numeric`.
    Exact(Type),
    Any,
    AnyElement,
    AnyNonArray,
    AnyArray,
    AnyCompatible,
    AnyCompatibleArray,
    Record,
}

const PSEUDO_TYPES: [(&str, Parameter); 7] = [
    ("any", Parameter::Any),
    ("anyelement", Parameter::AnyElement),
    ("anynonarray", Parameter::AnyNonArray),
    ("anyarray", Parameter::AnyArray),
    ("anycompatible", Parameter::AnyCompatible),
    ("anycompatiblearray", Parameter::AnyCompatibleArray),
    ("record", Parameter::Record),
];

impl Parameter {
    fn parse(name: &str) -> Parameter {
        match PSEUDO_TYPES.into_iter().find(|(pseudo, _)| *pseudo == name) {
            Some((_, parameter)) => parameter,
            None => Parameter::Exact(parse_type(name)),
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Parameter::Exact(ty) => ty.fmt(f),
            _ => f.write_str(PSEUDO_TYPES.iter().find(|(_, pseudo)| pseudo == self).map_or("", |(name, _)| name)),
        }
    }
}

pub(super) fn parse_type(name: &str) -> Type {
    match name.strip_suffix("[]") {
        Some(element) => Type::array_of(parse_type(element)),
        None => Type::from_catalog_name(name).unwrap_or_else(|| panic!("a declaration names the unknown type {name}")),
    }
}

#[derive(Clone)]
pub(super) struct Signature {
    pub name: &'static str,
    pub parameters: Vec<Parameter>,
    pub parameter_names: Vec<&'static str>,
    pub defaults: Vec<Expr>,
    pub variadic: bool,
    pub result: Parameter,
    /// The columns of a `table(...)` result.
    pub columns: Vec<(&'static str, Parameter)>,
}

impl Signature {
    /// Panics on a malformed declaration, which any use of the registry then shows.
    pub fn parse(text: &'static str) -> Signature {
        let parts = text.split_once('(').and_then(|(name, rest)| Some((name, rest.rsplit_once(") -> ")?)));
        let (name, (parameters, result)) = parts.unwrap_or_else(|| panic!("malformed declaration {text}"));
        let mut signature = Signature {
            name,
            parameters: Vec::new(),
            parameter_names: Vec::new(),
            defaults: Vec::new(),
            variadic: false,
            result: Parameter::Record,
            columns: Vec::new(),
        };
        for parameter in parameters.split_terminator(", ") {
            signature.add_parameter(parameter);
        }
        match result.strip_prefix("table(") {
            Some(columns) => {
                let columns = columns.trim_end_matches(')').split(", ").filter_map(|column| column.split_once(' '));
                signature.columns = columns.map(|(name, ty)| (name, Parameter::parse(ty))).collect();
                if let [(_, only)] = &signature.columns[..] {
                    signature.result = only.clone();
                }
            }
            None => signature.result = Parameter::parse(result.trim_start_matches("setof ")),
        }
        signature
    }

    fn add_parameter(&mut self, text: &'static str) {
        self.variadic = text.starts_with("variadic ");
        let mut parts = text.trim_start_matches("variadic ").splitn(2, " = ");
        let mut words = parts.next().unwrap_or_default().rsplit(' ');
        let parameter = Parameter::parse(words.next().unwrap_or_default());
        self.parameter_names.extend(words.next());
        if let (Some(default), Parameter::Exact(ty)) = (parts.next(), &parameter) {
            let value = match default {
                "null" => Value::Null,
                _ => text::parse(default.trim_matches('\''), ty, &Style::default()).expect("a default is of its type"),
            };
            self.defaults.push(Expr::literal(value, ty.clone()));
        }
        self.parameters.push(parameter);
    }

    /// The parameter that takes the argument at `index`.
    pub fn parameter(&self, index: usize) -> &Parameter {
        &self.parameters[index.min(self.parameters.len() - 1)]
    }

    /// The type that `declared`, which may be polymorphic, has in a call with these arguments.
    pub fn resolve(&self, declared: &Parameter, arguments: &[Type]) -> Type {
        use Parameter::*;
        let element = || {
            let bound = arguments.iter().enumerate().find_map(|(index, ty)| match (self.parameter(index), ty) {
                (AnyArray | AnyCompatibleArray, Type::Array(element)) => Some(Type::clone(element)),
                (AnyElement | AnyNonArray | AnyCompatible | Record, ty) => Some(ty.clone()),
                _ => None,
            });
            bound.unwrap_or(Type::Text)
        };
        match declared {
            Exact(ty) => ty.clone(),
            AnyArray | AnyCompatibleArray => Type::array_of(element()),
            Any | AnyElement | AnyNonArray | AnyCompatible | Record => element(),
        }
    }
}
