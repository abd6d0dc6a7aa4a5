//! A table as a query sees it: columns, and the exact files that hold its rows.

use std::sync::Arc;

use oribi_types::{Type, Value};
use serde::{Deserialize, Serialize};

use crate::ColumnStatistics;

pub type Oid = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub oid: Oid,
    pub name: String,
    pub columns: Vec<TableColumn>,
    pub data: TableData,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableColumn {
    pub name: String,
    pub ty: Type,
    /// `false` is a guarantee, which plans may rely on.
    pub nullable: bool,
    pub source: ColumnSource,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ColumnSource {
    /// The Parquet column of this name. It is NULL in files that lack it.
    File(String),
    /// This element of [`DataFile::partition`].
    Partition(usize),
    /// This cell of each of [`TableData::Rows`].
    Cell(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TableData {
    Files(Arc<FileSet>),
    /// Rows that the session computed, such as those of `pg_class`.
    Rows(Arc<Vec<Vec<Value>>>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileSet {
    pub files: Vec<Arc<DataFile>>,
    /// Rows too few to be worth a file yet, with one cell for each of the table's columns.
    pub inline: Arc<Vec<Vec<Value>>>,
    /// Of the files and `inline` together.
    pub rows: u64,
    /// What the footers say of each of the table's columns. For estimates only.
    pub statistics: Vec<ColumnStatistics>,
}

/// One version of one Parquet file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DataFile {
    pub url: String,
    pub size: u64,
    /// The ETag or modification time: with the URL and size, the file's identity. Empty if it never changes.
    pub version: String,
    pub rows: u64,
    pub partition: Vec<Value>,
}

impl Table {
    pub fn rows(&self) -> u64 {
        match &self.data {
            TableData::Files(files) => files.rows,
            TableData::Rows(rows) => rows.len() as u64,
        }
    }

    /// The table with `columns` in place of its own: each a name, and the position of the column that it shows.
    /// One that shows none is NULL.
    pub(crate) fn reshaped(&self, columns: &[(&str, Option<usize>)]) -> Table {
        let data = match &self.data {
            TableData::Rows(_) => self.data.clone(),
            TableData::Files(files) => {
                fn pick<T: Clone>(all: &[T], columns: &[(&str, Option<usize>)], absent: T) -> Vec<T> {
                    columns.iter().map(|(_, index)| index.and_then(|i| all.get(i)).unwrap_or(&absent).clone()).collect()
                }
                let inline = Arc::new(files.inline.iter().map(|row| pick(row, columns, Value::Null)).collect());
                let statistics = pick(&files.statistics, columns, ColumnStatistics::default());
                TableData::Files(Arc::new(FileSet { inline, statistics, ..FileSet::clone(files) }))
            }
        };
        let column = |&(name, index): &(&str, Option<usize>)| match index {
            Some(index) => TableColumn { name: name.into(), ..self.columns[index].clone() },
            None => TableColumn {
                name: name.into(),
                ty: Type::Text,
                nullable: true,
                source: ColumnSource::File(String::new()),
            },
        };
        Table { oid: self.oid, name: self.name.clone(), columns: columns.iter().map(column).collect(), data }
    }
}
