//! Reads Parquet columns into the layouts of their SQL types.
//!
//! A column chunk is first decoded to physical values, by [`flat`] if it can and otherwise by [`nested`].
//! [`Leaf::read`] then gives those their meaning. [`prune`] finds what need not be read at all.

mod bits;
mod delta;
mod flat;
mod hybrid;
mod json;
mod nested;
mod numbers;
mod pages;
mod prune;
mod snappy;
mod strings;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use arrow::compute::take;
use arrow::datatypes::Int32Type;
use bytes::Bytes;
use oribi_catalog::Footers;
use oribi_catalog::footer::{self, Footer, Kind, Leaf, Shape};
use oribi_snapshot::{ColumnSource, DataFile, TableColumn};
use oribi_storage::Storage;
use oribi_types::{Error, Layout, Result, Type, Value};
use parquet::errors::ParquetError;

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
    /// In the order of their leaves.
    leaves: Vec<Fetched>,
}

/// A column chunk, or its dictionary and a run of its pages.
struct Fetched {
    leaf: usize,
    first_row: usize,
    pages: Bytes,
}

fn malformed(what: &str) -> ParquetError {
    ParquetError::General(what.to_owned())
}

impl FileColumn {
    fn leaf(&self) -> Option<&Leaf> {
        self.shape.as_leaf()
    }
}

impl Chunks {
    fn of(&self, leaf: usize) -> Result<&Fetched> {
        let position = self.leaves.binary_search_by_key(&leaf, |fetched| fetched.leaf);
        position.map(|position| &self.leaves[position]).map_err(|_| Error::internal("a column was not fetched"))
    }
}

impl ParquetFile {
    pub async fn open(footers: &Footers, file: &DataFile) -> Result<Self> {
        let footer = footers.get(footer::identity(file)).await?;
        Ok(ParquetFile { storage: footers.storage().clone(), file: file.clone(), footer })
    }

    pub fn is_local(&self) -> bool {
        oribi_storage::is_local(&self.file.url)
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
        Ok((!absent).then(|| FileColumn { shape: shape.narrowed(ty), ty: ty.clone(), root, depth: path.len() }))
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
        self.fetch_rows(row_group, columns, 0..self.rows(row_group)).await
    }

    /// Fetches no more pages than `rows` need, as far as the file tells where they are.
    /// Only selections within `rows` can then be decoded.
    pub async fn fetch_rows(&self, row_group: usize, columns: &[&FileColumn], rows: Range<usize>) -> Result<Chunks> {
        let mut leaves: Vec<&Leaf> = columns.iter().flat_map(|column| column.shape.leaves()).collect();
        if leaves.is_empty() || rows.is_empty() {
            return Ok(Chunks { row_group, leaves: Vec::new() });
        }
        leaves.sort_unstable_by_key(|leaf| leaf.index);
        leaves.dedup_by_key(|leaf| leaf.index);
        let mut extents: Vec<_> =
            leaves.iter().map(|leaf| prune::Extent::whole(self.footer.chunk(row_group, leaf))).collect();
        if rows.len() < self.rows(row_group) && columns.iter().all(|column| column.leaf().is_some()) {
            self.narrow(row_group, &leaves, rows, &mut extents).await?;
        }
        let ranges: Vec<_> =
            extents.iter().flat_map(|extent| [extent.dictionary.clone(), extent.pages.clone()]).collect();
        let bytes = self.read(&ranges).await?;
        let fetched =
            leaves.iter().zip(extents).zip(bytes.as_chunks().0).map(|((leaf, extent), [dictionary, pages])| {
                let pages =
                    if dictionary.is_empty() { pages.clone() } else { [&dictionary[..], pages].concat().into() };
                Fetched { leaf: leaf.index, first_row: extent.first_row, pages }
            });
        Ok(Chunks { row_group, leaves: fetched.collect() })
    }

    async fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.storage.read(footer::identity(&self.file), ranges).await
    }

    /// Decodes the `selected` rows, which ascend, or all. The array is in the layout of the column's type, except that
    /// a decimal may come as plain `Int32` or `Int64`, and strings and integers as a dictionary with `Int32` keys.
    pub fn decode(&self, chunks: &Chunks, column: &FileColumn, selected: Option<&[u32]>) -> Result<ArrayRef> {
        let rows = selected.map_or(self.rows(chunks.row_group), <[u32]>::len);
        if rows == 0 {
            return Ok(new_empty_array(&column.ty.arrow()));
        }
        let url = &self.file.url;
        let fast = column.leaf().and_then(|leaf| {
            let chunk = self.footer.chunk(chunks.row_group, leaf);
            Some((leaf, chunk, flat::decoder(leaf, chunk, rows)?))
        });
        let values = match fast {
            Some((leaf, chunk, decoder)) => {
                let fetched = chunks.of(leaf.index)?;
                interpret(footer::parse(url, || flat::read(decoder, chunk, fetched, selected))?, leaf, &column.ty)
            }
            None => {
                let physical = footer::parse(url, || nested::read(&self.footer, chunks, column, selected))?;
                nested::interpret(physical, column)
            }
        };
        match values {
            Ok(values) if values.len() == rows => Ok(values),
            Ok(_) => Err(footer::damaged(url, "a column has the wrong number of rows")),
            Err(cause) => {
                let name = &self.footer.columns[column.root].name;
                Err(Error::new(cause.state, format!("could not read column \"{name}\" of file \"{url}\": {cause}")))
            }
        }
    }
}

/// Gives physical values their meaning, once for each entry if they are a dictionary.
fn interpret(physical: ArrayRef, leaf: &Leaf, ty: &Type) -> Result<ArrayRef> {
    let Some(coded) = physical.as_dictionary_opt::<Int32Type>() else { return leaf.read_narrow(physical, ty) };
    let stays_coded =
        ty.layout() == Layout::Text || (ty.orders_as_integer() && coded.values().data_type().is_primitive());
    // An entry that no selected row uses must not cause an error.
    let worthwhile = stays_coded || coded.values().len() <= coded.len();
    match worthwhile.then(|| leaf.read_narrow(coded.values().clone(), ty)) {
        Some(Ok(entries)) if stays_coded => Ok(Arc::new(coded.with_values(entries))),
        Some(Ok(entries)) => Ok(take(&entries, coded.keys(), None)?),
        _ => leaf.read_narrow(take(coded.values(), coded.keys(), None)?, ty),
    }
}
