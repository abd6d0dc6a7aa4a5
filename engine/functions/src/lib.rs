//! Casts, operators and functions in one registry, and the one vectorised evaluator.

mod aggregate;
mod array;
mod cast;
mod comparable;
mod context;
mod evaluator;
mod expr;
mod formatting;
mod json;
mod kernel;
mod pattern;
mod record;
mod registry;
mod scalar;
mod set;
pub mod syntax;
pub mod system;
mod temporal;
mod window;

pub use aggregate::{Accumulator, merge_sketches};
pub use cast::{Coercion, cast, coercion};
pub use comparable::{comparable, compares_as_stored, is_comparable};
pub use context::{Context, Lease};
pub use evaluator::Evaluator;
pub use expr::{Arithmetic, Column, ColumnId, Comparison, Expr, ExprKind};
pub use registry::{Function, FunctionKind, Parameter, SetParts, SetRows, Volatility};
pub use scalar::quote::quote_literal;

/// Every module that declares functions or casts.
const MODULES: &[fn(&mut registry::Registry)] = &[
    // Numbers and strings.
    cast::register,
    scalar::register,
    pattern::register,
    aggregate::register,
    window::register,
    syntax::register,
    // Dates, documents and collections.
    temporal::register,
    array::register,
    record::register,
    set::register,
    json::register,
    formatting::register,
    // The catalog and the session.
    system::register,
];
