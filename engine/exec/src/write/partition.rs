//! Sorts rows into their partitions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use hashbrown::HashMap;
use oribi_types::column::value_at;
use oribi_types::{Result, Value};

/// Rows waiting to be written, as pieces of each column.
#[derive(Default)]
pub(super) struct Buffer {
    pub columns: Vec<Vec<ArrayRef>>,
    pub rows: usize,
    pub bytes: usize,
}

pub(super) struct Partition {
    pub values: Vec<Value>,
    pub rows: usize,
    pub columns: Vec<ArrayRef>,
}

impl Buffer {
    pub fn push(&mut self, rows: usize, columns: impl ExactSizeIterator<Item = ArrayRef>) {
        self.columns.resize(columns.len(), Vec::new());
        for (pieces, piece) in self.columns.iter_mut().zip(columns) {
            self.bytes += weight(&piece);
            pieces.push(piece);
        }
        self.rows += rows;
    }

    /// The values of the columns at `keys` that occur together, in order of appearance, each with its rows.
    /// Those hold only the `kept` columns.
    pub fn split(self, keys: &[usize], kept: &[usize]) -> Result<Vec<Partition>> {
        let whole = |&index: &usize| concat(&self.columns[index].iter().map(AsRef::as_ref).collect::<Vec<_>>());
        let keys: Vec<_> = keys.iter().map(whole).collect::<Result<_, _>>()?;
        let kept: Vec<_> = kept.iter().map(whole).collect::<Result<_, _>>()?;
        let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
        let encoded = converter.convert_columns(&keys)?;
        let (mut numbers, mut members) = (HashMap::new(), Vec::<Vec<u32>>::new());
        for (row, key) in encoded.iter().enumerate() {
            let number = *numbers.entry(key).or_insert(members.len());
            members.resize_with(numbers.len(), Vec::new);
            members[number].push(row as u32);
        }
        let partition = |rows: Vec<u32>| {
            let values = keys.iter().map(|key| value_at(key, rows[0] as usize)).collect();
            let rows = UInt32Array::from(rows);
            let columns = kept.iter().map(|column| Ok(compacted(take(column, &rows, None)?)));
            Ok(Partition { values, rows: rows.len(), columns: columns.collect::<Result<_>>()? })
        };
        members.into_iter().map(partition).collect()
    }
}

/// Without it, a few strings would keep those of every other partition in memory.
fn compacted(array: ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => array,
    }
}

/// The bytes of an array's own values, which may be a small part of the buffers that it shares.
pub fn weight(array: &dyn Array) -> usize {
    const OVERHEAD: usize = 128;
    let views = size_of::<u128>() * array.len();
    OVERHEAD
        + match array.data_type() {
            DataType::Utf8View => views + array.as_string_view().total_buffer_bytes_used(),
            DataType::BinaryView => views + array.as_binary_view().total_buffer_bytes_used(),
            DataType::Struct(_) => array.as_struct().columns().iter().map(|member| weight(member)).sum(),
            DataType::List(_) => {
                let (lists, offsets) = (array.as_list::<i32>(), array.as_list::<i32>().offsets());
                let (start, end) = (offsets[0] as usize, offsets[array.len()] as usize);
                size_of::<i32>() * array.len() + weight(&lists.values().slice(start, end - start))
            }
            other => other.primitive_width().unwrap_or(1) * array.len(),
        }
}
