//! Reads Parquet columns into the layouts of their SQL types.

mod nested;

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::buffer::BooleanBuffer;
use bytes::Bytes;
use oribi_catalog::Footers;
use oribi_catalog::footer::{self, Footer, Kind, Leaf, Shape};
use oribi_snapshot::{ColumnSource, DataFile, TableColumn};
use oribi_storage::Storage;
use oribi_types::{Error, Result, Type, Value};

/// One version of one file, with its footer. Cheap to open again: footers are cached.
pub struct ParquetFile {
    storage: Arc<Storage>,
    file: DataFile,
    footer: Arc<Footer>,
}

/// A column, or a field within one, as one file stores it.
pub struct FileColumn {
    shape: Shape,
    /// The type that it is read as.
    ty: Type,
    /// The position of its column among the file's.
    root: usize,
    /// How many structs lie above it.
    depth: usize,
}

/// The fetched bytes of some columns of one row group.
pub struct Chunks {
    row_group: usize,
    /// By the position of the leaf, in order.
    leaves: Vec<(usize, Bytes)>,
}

impl FileColumn {
    fn leaf(&self) -> Option<&Leaf> {
        self.shape.as_leaf()
    }
}

impl Chunks {
    fn of(&self, leaf: usize) -> Result<&Bytes> {
        let position = self.leaves.binary_search_by_key(&leaf, |(index, _)| *index);
        position.map(|position| &self.leaves[position].1).map_err(|_| Error::internal("a column was not fetched"))
    }
}

impl ParquetFile {
    pub async fn open(footers: &Footers, file: &DataFile) -> Result<Self> {
        let footer = footers.get(footer::identity(file)).await?;
        Ok(ParquetFile { storage: footers.storage().clone(), file: file.clone(), footer })
    }

    pub fn row_groups(&self) -> usize {
        self.footer.metadata.num_row_groups()
    }

    pub fn rows(&self, row_group: usize) -> usize {
        self.footer.metadata.row_group(row_group).num_rows() as usize
    }

    /// Finds `column`, or the struct field at `path` within it. `None` if this file lacks it.
    pub fn column(&self, column: &TableColumn, path: &[usize]) -> Result<Option<FileColumn>> {
        let ColumnSource::File(name) = &column.source else { return Ok(None) };
        let Some(root) = footer::find(&self.footer.columns, name) else { return Ok(None) };
        let (mut shape, mut ty) = (&self.footer.columns[root].shape, &column.ty);
        for &step in path {
            let (Shape::Struct(stored), Type::Record(fields)) = (shape, ty) else { return Ok(None) };
            let Some(index) = footer::find(stored, &fields[step].name) else { return Ok(None) };
            (shape, ty) = (&stored[index].shape, &fields[step].ty);
        }
        let absent = shape.as_leaf().is_some_and(|leaf| leaf.kind == Kind::AlwaysNull);
        Ok((!absent).then(|| FileColumn { shape: shape.clone(), ty: ty.clone(), root, depth: path.len() }))
    }

    /// Values of the column's SQL type between which, in PostgreSQL's order, all but NULLs surely lie.
    /// The column need not hold them: a float's upper bound is always NaN, and a string's may be raised.
    pub fn bounds(&self, row_group: usize, column: &FileColumn) -> Option<(Value, Value)> {
        self.footer.bounds(row_group, column.leaf()?, &column.ty)
    }

    pub fn null_count(&self, row_group: usize, column: &FileColumn) -> Option<u64> {
        let chunk = self.footer.chunk(row_group, column.leaf()?);
        if chunk.column_descr().max_def_level() == 0 { Some(0) } else { chunk.statistics()?.null_count_opt() }
    }

    /// The bytes that [`ParquetFile::fetch`] reads for a column.
    pub fn stored_bytes(&self, row_group: usize, column: &FileColumn) -> u64 {
        column.shape.leaves().into_iter().map(|leaf| self.footer.chunk(row_group, leaf).compressed_size() as u64).sum()
    }

    pub async fn fetch(&self, row_group: usize, columns: &[&FileColumn]) -> Result<Chunks> {
        let mut leaves: Vec<&Leaf> = columns.iter().flat_map(|column| column.shape.leaves()).collect();
        if leaves.is_empty() || self.rows(row_group) == 0 {
            return Ok(Chunks { row_group, leaves: Vec::new() });
        }
        leaves.sort_unstable_by_key(|leaf| leaf.index);
        leaves.dedup_by_key(|leaf| leaf.index);
        let ranges: Vec<_> =
            leaves.iter().map(|leaf| footer::chunk_range(self.footer.chunk(row_group, leaf))).collect();
        let bytes = self.storage.read(footer::identity(&self.file), &ranges).await?;
        Ok(Chunks { row_group, leaves: leaves.iter().map(|leaf| leaf.index).zip(bytes).collect() })
    }

    /// Decodes the `selected` rows, or all. The array is in the layout of the column's type, except that
    /// a decimal may come as plain `Int32` or `Int64`, and strings as a dictionary of that layout with `Int32` keys.
    pub fn decode(&self, chunks: &Chunks, column: &FileColumn, selected: Option<&BooleanBuffer>) -> Result<ArrayRef> {
        let rows = selected.map_or(self.rows(chunks.row_group), BooleanBuffer::count_set_bits);
        if rows == 0 {
            return Ok(new_empty_array(&column.ty.arrow()));
        }
        let selected = selected.filter(|selected| rows < selected.len());
        let physical = footer::parse(&self.file.url, || nested::read(&self.footer, chunks, column, selected))?;
        if physical.len() != rows {
            return Err(footer::damaged(&self.file.url, "a column has the wrong number of rows"));
        }
        nested::interpret(physical, column).map_err(|cause| {
            let (name, url) = (&self.footer.columns[column.root].name, &self.file.url);
            Error::new(cause.state, format!("could not read column \"{name}\" of file \"{url}\": {cause}"))
        })
    }
}
