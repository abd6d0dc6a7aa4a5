//! PostgreSQL's types and values, their text and binary forms, and the error with its SQLSTATE.
//!
//! A [`Type`] says what a value means and its [`Layout`] how it is stored: one at a time as a
//! [`Value`], or many at a time as an Arrow array (see [`column`]).

pub mod array;
pub mod binary;
pub mod column;
pub mod datetime;
mod error;
mod fault;
mod identity;
pub mod json;
pub mod numeric;
mod record;
mod style;
pub mod text;
mod types;
mod uuid;
mod value;

pub use error::{Error, Report, Result, SqlState};
pub use fault::Fault;
pub use types::{Field, Layout, RegKind, Type};
pub use value::Value;
