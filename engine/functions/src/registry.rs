//! Every function and operator, by name.

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_types::{Field, Result, Type};
use serde::{Deserialize, Serialize};

use crate::{Accumulator, Context, Expr};

/// One overload of a function or operator. Operators are named by their symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    /// Returns any number of rows for each call.
    Set,
    Aggregate,
    /// Called `WITHIN GROUP`: the first `direct` parameters are the direct arguments.
    OrderedSet {
        direct: usize,
    },
    Window,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volatility {
    Immutable,
    Stable,
    Volatile,
}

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

/// Part of what a set-returning function gives for a batch of calls.
pub struct SetRows {
    /// For each row, the call that made it. Never decreasing, within a part or from one to the next.
    pub calls: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

impl Function {
    pub fn all() -> impl Iterator<Item = Function> {
        std::iter::empty()
    }

    pub fn overloads(_name: &str) -> &'static [Function] {
        unimplemented!()
    }

    pub fn name(self) -> &'static str {
        unimplemented!()
    }

    pub fn kind(self) -> FunctionKind {
        unimplemented!()
    }

    pub fn parameters(self) -> &'static [Parameter] {
        unimplemented!()
    }

    /// The names by which arguments may be passed; empty where they have none.
    pub fn parameter_names(self) -> &'static [&'static str] {
        unimplemented!()
    }

    /// Values for the last parameters, which calls may leave out.
    pub fn defaults(self) -> &'static [Expr] {
        unimplemented!()
    }

    /// Whether the last parameter repeats, one or more times.
    pub fn is_variadic(self) -> bool {
        unimplemented!()
    }

    /// Whether any NULL argument makes the result NULL.
    pub fn is_strict(self) -> bool {
        unimplemented!()
    }

    pub fn volatility(self) -> Volatility {
        unimplemented!()
    }

    /// Takes arguments coerced to the parameters (a decimal counts as `numeric`), and gives them in
    /// the form that the function runs on, with the type of its result.
    pub fn prepare(self, _arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
        unimplemented!()
    }

    /// [`prepare`](Self::prepare)s a scalar function and builds its call, or the node that stands
    /// for it: `+` on numbers is an [`Arithmetic`](crate::ExprKind::Arithmetic).
    pub fn call(self, _arguments: Vec<Expr>) -> Result<Expr> {
        unimplemented!()
    }

    /// The columns of a set-returning function, for prepared arguments.
    pub fn set_columns(self, _arguments: &[Type]) -> Vec<Field> {
        unimplemented!()
    }

    /// Calls a set-returning function once per row of `arguments`, in parts of bounded size.
    pub fn expand(
        self,
        _rows: usize,
        _arguments: Vec<ArrayRef>,
        _types: &[Type],
        _context: &Arc<dyn Context>,
    ) -> Result<Box<dyn Iterator<Item = Result<SetRows>> + Send>> {
        unimplemented!()
    }

    /// Fresh state for an aggregate. An ordered-set aggregate is fed its rows in order, direct arguments first.
    pub fn accumulator(self, _arguments: &[Type], _context: &Arc<dyn Context>) -> Result<Box<dyn Accumulator>> {
        unimplemented!()
    }
}
