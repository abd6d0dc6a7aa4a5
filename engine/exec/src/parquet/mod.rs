//! Reads Parquet columns into the layouts of their SQL types.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use oribi_catalog::Footers;
use oribi_snapshot::{DataFile, TableColumn};
use oribi_types::{Result, Value};

/// One version of one file, with its footer. Cheap to open again: footers are cached.
pub struct ParquetFile {}

/// A column, or a field within one, as one file stores it.
pub struct FileColumn {}

/// The fetched bytes of some columns of one row group.
pub struct Chunks {}

impl ParquetFile {
    pub async fn open(_footers: &Footers, _file: &DataFile) -> Result<Self> {
        unimplemented!()
    }

    pub fn row_groups(&self) -> usize {
        unimplemented!()
    }

    pub fn rows(&self, _row_group: usize) -> usize {
        unimplemented!()
    }

    /// Finds `column`, or the struct field at `path` within it. `None` if this file lacks it.
    pub fn column(&self, _column: &TableColumn, _path: &[usize]) -> Result<Option<FileColumn>> {
        unimplemented!()
    }

    /// Values of the column's SQL type between which, in PostgreSQL's order, all but NULLs surely lie.
    pub fn bounds(&self, _row_group: usize, _column: &FileColumn) -> Option<(Value, Value)> {
        unimplemented!()
    }

    pub fn null_count(&self, _row_group: usize, _column: &FileColumn) -> Option<u64> {
        unimplemented!()
    }

    pub async fn fetch(&self, _row_group: usize, _columns: &[&FileColumn]) -> Result<Chunks> {
        unimplemented!()
    }

    /// Decodes the `selected` rows, or all. The array is in the layout of the column's type, except that
    /// a decimal may come as plain `Int32` or `Int64`, and strings as a dictionary of that layout with `Int32` keys.
    pub fn decode(
        &self,
        _chunks: &Chunks,
        _column: &FileColumn,
        _selected: Option<&BooleanBuffer>,
    ) -> Result<ArrayRef> {
        unimplemented!()
    }
}
