//! The commit log, and discovery of tables and files in a lake.

pub mod footer;
mod lake;

pub use footer::{Footer, Footers};
pub use lake::{ExternalSource, Lake, LakeTable, LakeTables};
