//! Reading a table.

use std::sync::Arc;

use oribi_functions::{Column, ColumnId, Expr};
use oribi_snapshot::{ColumnSource, Table};
use serde::{Deserialize, Serialize};

use super::RuntimeFilterId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub table: Arc<Table>,
    /// Every column read, including those that only filters use.
    pub columns: Vec<ScanColumn>,
    /// Applied exactly, and used to skip files and row groups.
    pub filters: Vec<Expr>,
    /// Rows may be dropped where the column is NULL or not among a join's keys.
    pub runtime_filters: Vec<(RuntimeFilterId, ColumnId)>,
    /// The estimated share of the table that is in partitions which the filters of both kinds leave.
    pub read_share: f64,
}

impl Scan {
    pub fn is_partition_key(&self, column: ColumnId) -> bool {
        self.columns.iter().any(|scanned| match scanned.field {
            ScanField::Table { index, .. } if scanned.column.id == column => {
                matches!(self.table.columns[index].source, ColumnSource::Partition(_))
            }
            _ => false,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanColumn {
    pub column: Column,
    pub field: ScanField,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ScanField {
    /// A column of the table by position, or the struct field that `path` leads to within it.
    Table { index: usize, path: Vec<usize> },
    /// The position of the row's file among the table's files, as a `bigint`.
    File,
    /// The position of the row in its file, as a `bigint`.
    Row,
}
