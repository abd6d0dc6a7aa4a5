//! The commit log, and discovery of tables and files in a lake.

mod catalog;
pub mod footer;
mod lake;
mod lease;
mod log;
mod transaction;
mod vacuum;

pub use catalog::Catalog;
pub use footer::{Footer, Footers};
pub use lake::{ExternalSource, Lake, LakeTable, LakeTables};
pub use lease::Peers;
pub use transaction::{Savepoint, Temporary, Transaction, new_part_id};
