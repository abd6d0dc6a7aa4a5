//! Lists, structs, maps and rare encodings, through the parquet crate's Arrow reader.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, ListArray, StructArray, new_null_array};
use arrow::compute::{is_null, nullif};
use arrow::datatypes::DataType;
use oribi_catalog::footer::{self, Footer, Shape};
use oribi_types::{Result, Type, error};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type as Node};

use super::pages::page_reader;
use super::{Chunks, FileColumn, json};

/// One column of one row group, offered to the Arrow reader as if it were a whole file.
struct Source<'a> {
    footer: &'a Footer,
    chunks: &'a Chunks,
    first_leaf: usize,
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

impl Source<'_> {
    fn row_group(&self) -> &RowGroupMetaData {
        self.footer.metadata.row_group(self.chunks.row_group)
    }
}

impl RowGroups for Source<'_> {
    fn num_rows(&self) -> usize {
        self.row_group().num_rows() as usize
    }

    fn column_chunks(&self, index: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = self.row_group().column(self.first_leaf + index);
        let fetched = self.chunks.of(self.first_leaf + index).map_err(|error| ParquetError::External(error.into()))?;
        Ok(Box::new(OneChunk(Some(Box::new(page_reader(chunk, &fetched.pages, chunk.compression_codec())?)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.row_group()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.footer.metadata
    }
}

/// Reads the file's column as far as `column` needs it, with physical values at the leaves.
pub fn read(
    footer: &Footer,
    chunks: &Chunks,
    column: &FileColumn,
    selected: Option<&[u32]>,
) -> ParquetResult<ArrayRef> {
    let first_leaf = footer.columns[column.root].shape.leaves().first().map_or(0, |leaf| leaf.index);
    let root = footer::unannotated(footer.metadata.file_metadata().schema_descr().get_column_root(first_leaf))?;
    let schema = SchemaDescriptor::new(Arc::new(Node::group_type_builder("schema").with_fields(vec![root]).build()?));
    let mask = ProjectionMask::leaves(&schema, column.shape.leaves().iter().map(|leaf| leaf.index - first_leaf));
    let levels = parquet_to_arrow_field_levels(&schema, mask, None)?;
    let source = Source { footer, chunks, first_leaf };
    let selection = selected.map(|rows| {
        RowSelection::from_consecutive_ranges(rows.iter().map(|&row| row as usize..row as usize + 1), source.num_rows())
    });
    let mut reader = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &source, source.num_rows(), selection)?;
    let batch = reader.next().ok_or_else(|| ParquetError::General("a column has no rows".to_owned()))??;
    Ok(batch.column(0).clone())
}

/// Takes `column` out of what [`read`] gave, and makes it SQL values.
pub fn interpret(mut array: ArrayRef, column: &FileColumn) -> Result<ArrayRef> {
    for _ in 0..column.depth {
        array = field(array.as_struct(), 0)?;
    }
    match column.leaf() {
        Some(leaf) => leaf.read_narrow(with_views(array), &column.ty),
        None => conform(array, &column.shape, &column.ty),
    }
}

/// A field, NULL wherever its struct is.
pub fn field(parent: &StructArray, index: usize) -> Result<ArrayRef> {
    let child = parent.column(index);
    Ok(if parent.null_count() == 0 { child.clone() } else { nullif(child, &is_null(parent)?)? })
}

fn with_views(array: ArrayRef) -> ArrayRef {
    match array.as_binary_opt::<i32>() {
        Some(bytes) => Arc::new(BinaryViewArray::from(bytes)),
        None => array,
    }
}

pub fn conform(array: ArrayRef, shape: &Shape, ty: &Type) -> Result<ArrayRef> {
    match (shape, ty, ty.arrow()) {
        (Shape::Leaf(leaf), ..) => leaf.read(with_views(array), ty),
        (Shape::List(stored), Type::Array(element), DataType::List(item)) => {
            let lists = array.as_list::<i32>();
            let elements = conform(lists.values().clone(), stored, element)?;
            Ok(Arc::new(ListArray::new(item, lists.offsets().clone(), elements, lists.nulls().cloned())))
        }
        (Shape::Struct(stored), Type::Record(fields), DataType::Struct(members)) => {
            let structs = array.as_struct();
            let columns = fields.iter().map(|wanted| match footer::find(stored, &wanted.name) {
                Some(index) => conform(field(structs, index)?, &stored[index].shape, &wanted.ty),
                None => Ok(new_null_array(&wanted.ty.arrow(), structs.len())),
            });
            let columns = columns.collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(members, columns, structs.nulls().cloned(), structs.len())?))
        }
        (_, Type::Json | Type::Jsonb, _) => json::documents(array, shape, ty),
        _ => Err(error!(DatatypeMismatch, "{} cannot be read as {ty}", shape.ty())),
    }
}
