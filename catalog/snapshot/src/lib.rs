//! Tables, files, statistics, views and roles as immutable versions. No I/O.

mod statistics;
mod table;

pub use statistics::ColumnStatistics;
pub use table::{ColumnSource, DataFile, FileSet, Oid, Table, TableColumn, TableData};
