//! Operators and scalar functions on numbers and strings.

mod bucket;
mod bytes;
mod concat;
mod exact;
mod float;
mod generic;
pub mod operator;
pub mod quote;
pub mod string;

use crate::registry::Registry;

/// Names of types, for declaring one function over several.
pub const INTEGERS: [&str; 3] = ["int2", "int4", "int8"];
pub const FLOATS: [&str; 2] = ["float4", "float8"];

pub fn register(r: &mut Registry) {
    operator::register(r);
    generic::register(r);
    exact::register(r);
    float::register(r);
    string::register(r);
    concat::register(r);
    quote::register(r);
    bytes::register(r);
    bucket::register(r);
}
