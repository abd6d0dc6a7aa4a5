//! Operators and scalar functions on numbers and strings.

pub mod operator;
pub mod string;

/// Names of types, for declaring one function over several.
pub const INTEGERS: [&str; 3] = ["int2", "int4", "int8"];
pub const FLOATS: [&str; 2] = ["float4", "float8"];
