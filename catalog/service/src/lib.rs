//! The commit log, and discovery of tables and files in a lake.

/// Reads Parquet footers, and keeps the recently used ones.
pub struct Footers {}
