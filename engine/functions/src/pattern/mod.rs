//! Pattern matching: `LIKE`, `SIMILAR TO` and regular expressions.

pub mod like;
