//! Tables, files, statistics, views and roles as immutable versions. No I/O.
//!
//! A [`Snapshot`] is one version of the catalog: a tree of [`Object`]s, and the [`Part`]s that hold each table's rows.
//! A [`Change`] leads to the next version, which shares all that it left alone. A [`Namespace`] resolves names in a
//! snapshot as one session sees them, and [`Snapshot::table`] gives the [`Table`] that a scan reads.

mod access;
mod analysis;
mod change;
mod conflict;
mod contents;
mod discovered;
mod namespace;
mod object;
mod reference;
mod snapshot;
mod statistics;
mod table;

pub use access::{PUBLIC, Privilege};
pub use analysis::{Analysis, STALE_SHARE, Survey, SurveyedColumn};
pub use change::{Change, Delta};
pub use conflict::Premise;
pub use contents::{Part, PartId, PartRows, StoredFile};
pub use discovered::Discovered;
pub use namespace::Namespace;
pub use object::{
    Check, Class, Column, Definition, External, LiteralStyle, Managed, Object, Reference, ReferencedColumn, Role,
    SqlFunction, StoredSql, Unique, View,
};
pub use snapshot::{
    DEFAULT_DATABASE, DEFAULT_NAME, DEFAULT_SCHEMA, LOGGED_OIDS, ROOT, SUPERUSER, Snapshot, TEMPORARY_SCHEMA,
};
pub use statistics::ColumnStatistics;
pub use table::{ColumnSource, DataFile, FileSet, Oid, Table, TableColumn, TableData};
