//! Reads only the leaves that a query uses of Parquet's structs and lists.

pub mod fields;
pub mod narrow;
