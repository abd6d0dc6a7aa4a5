//! The values of one column for some rows, in the form that is cheapest to compute on.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, UInt32Array, new_null_array};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Int32Type};
use oribi_types::{Layout, Result, Type, Value, column};

use super::{Bounds, Ints, Offset, views};

/// A dictionary this small is kept even when its values hardly repeat: joins will repeat them.
const SMALL_DICTIONARY: usize = 4096;

#[derive(Debug)]
pub(crate) struct Vector {
    pub data: Data,
    /// Whether a cache or join table holds and accounts for it, so that pointing at it costs nothing.
    pub resident: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Ints(Ints, Layout),
    /// Each code is a position in the entries. NULL's code, if it is used, leads to a NULL entry.
    Dictionary(Ints, ArrayRef),
    Array(ArrayRef),
}

impl Data {
    /// Narrows an array where its layout and values allow.
    pub fn narrowed(array: ArrayRef) -> Data {
        let layout = match array.data_type() {
            DataType::Boolean => Layout::Bool,
            DataType::Int16 => Layout::I16,
            DataType::Int32 => Layout::I32,
            DataType::Int64 => Layout::I64,
            DataType::Decimal128(..) => Layout::I128,
            _ => return Data::Array(array),
        };
        Ints::from_array(&array).map_or(Data::Array(array), |ints| Data::Ints(ints, layout))
    }

    /// Takes what the Parquet reader gives for a column of type `ty`.
    pub fn decoded(array: ArrayRef, ty: &Type) -> Result<Data> {
        let Some(dictionary) = array.as_dictionary_opt::<Int32Type>() else {
            return Ok(match Data::narrowed(array) {
                Data::Ints(ints, _) => Data::Ints(ints, ty.layout()),
                Data::Array(array) if ty.layout() == Layout::I128 && array.data_type() == &DataType::Int64 => {
                    let values = super::integers(&array).collect::<arrow::array::Decimal128Array>();
                    Data::Array(Arc::new(values))
                }
                other => other,
            });
        };
        let (keys, entries) = (dictionary.keys(), dictionary.values());
        if entries.data_type().is_primitive() {
            return Ok(match Data::decoded(entries.clone(), ty)? {
                Data::Ints(entries, layout) => Data::Ints(entries.take_or_null(keys), layout),
                wide => Data::Array(take(&wide.to_array(), keys, None)?),
            });
        }
        if entries.is_empty() || entries.len() > SMALL_DICTIONARY.max(keys.len() / 2) {
            return Ok(Data::Array(take(entries, keys, None)?));
        }
        let bounds = Bounds::numbering(entries.len(), keys.null_count() > 0);
        let codes = Ints::within(keys.values(), keys.nulls(), bounds);
        if !bounds.nullable {
            return Ok(Data::Dictionary(codes, entries.clone()));
        }
        Ok(Data::Dictionary(codes, concat(&[entries, &new_null_array(entries.data_type(), 1)])?))
    }

    pub fn constant(value: &Value, ty: &Type, rows: usize) -> Data {
        Data::repeated(column::from_values(ty, [value]), rows)
    }

    /// The one value of `array`, `rows` times.
    pub fn repeated(array: ArrayRef, rows: usize) -> Data {
        match Data::narrowed(array.clone()) {
            Data::Ints(one, layout) => {
                let offsets = u8::wrap(vec![one.code(0) as u8; rows]);
                Data::Ints(Ints { offsets, bounds: one.bounds }, layout)
            }
            _ => Data::Dictionary(Ints::zeroed(rows, Bounds::numbering(1, false)), array),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Data::Ints(codes, _) | Data::Dictionary(codes, _) => codes.len(),
            Data::Array(array) => array.len(),
        }
    }

    /// The codes, where equal codes stand for equal values.
    pub fn codes(&self) -> Option<&Ints> {
        match self {
            Data::Ints(codes, _) | Data::Dictionary(codes, _) => Some(codes),
            Data::Array(_) => None,
        }
    }

    /// The same kind of data with other codes.
    pub fn with_codes(&self, codes: Ints) -> Data {
        match self {
            Data::Ints(_, layout) => Data::Ints(codes, *layout),
            Data::Dictionary(_, entries) => Data::Dictionary(codes, entries.clone()),
            Data::Array(_) => unreachable!("an array has no codes"),
        }
    }

    pub fn slice(&self, start: usize, rows: usize) -> Data {
        match self {
            Data::Ints(codes, _) | Data::Dictionary(codes, _) => self.with_codes(codes.slice(start, rows)),
            Data::Array(array) => Data::Array(array.slice(start, rows)),
        }
    }

    pub fn take(&self, positions: &ScalarBuffer<u32>) -> Data {
        match self {
            Data::Ints(codes, _) | Data::Dictionary(codes, _) => self.with_codes(codes.take(positions)),
            Data::Array(array) => Data::Array(take_array(array, positions.clone())),
        }
    }

    pub fn to_array(&self) -> ArrayRef {
        match self {
            Data::Ints(ints, layout) => ints.to_array(*layout),
            Data::Dictionary(codes, entries) => take_array(entries, codes.positions()),
            Data::Array(array) => array.clone(),
        }
    }

    /// Copies strings out of buffers that mostly hold other things, so that those can be freed.
    pub fn trimmed(self) -> Data {
        match self {
            Data::Dictionary(codes, entries) if entries.len() <= codes.len() => Data::Dictionary(codes, trim(entries)),
            Data::Dictionary(_, ref entries) if entries.len() > SMALL_DICTIONARY => Data::Array(trim(self.to_array())),
            Data::Array(array) => Data::Array(trim(array)),
            kept => kept,
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Data::Ints(ints, _) => ints.memory(),
            Data::Dictionary(codes, entries) => codes.memory() + array_memory(entries),
            Data::Array(array) => array_memory(array),
        }
    }
}

fn take_array(array: &ArrayRef, positions: ScalarBuffer<u32>) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => views::take(array.as_string_view(), &positions),
        DataType::BinaryView => views::take(array.as_binary_view(), &positions),
        _ => take(array, &UInt32Array::new(positions, None), None).expect("positions lie within the array"),
    }
}

fn trim(array: ArrayRef) -> ArrayRef {
    if array.get_buffer_memory_size() <= array_memory(&array) / 4 * 5 + 1024 {
        return array;
    }
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::List(field) => {
            let lists = array.as_list::<i32>();
            let offsets = OffsetBuffer::from_lengths(lists.offsets().lengths());
            Arc::new(ListArray::new(field.clone(), offsets, trim(elements(lists)), array.nulls().cloned()))
        }
        DataType::Struct(fields) if !fields.is_empty() => {
            let columns = array.as_struct().columns().iter().cloned().map(trim).collect();
            Arc::new(StructArray::new(fields.clone(), columns, array.nulls().cloned()))
        }
        _ => array,
    }
}

/// Those of the values that belong to the lists' own rows.
fn elements(lists: &ListArray) -> ArrayRef {
    let (start, end) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
    lists.values().slice(start, end - start)
}

/// The bytes that the array's own rows need, whatever else its buffers hold.
fn array_memory(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Utf8View => array.len() * size_of::<u128>() + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => array.len() * size_of::<u128>() + array.as_binary_view().total_buffer_bytes_used(),
        DataType::List(_) => array.len() * size_of::<i32>() + array_memory(&elements(array.as_list())),
        DataType::Struct(_) => array.as_struct().columns().iter().map(array_memory).sum(),
        DataType::Boolean => array.len().div_ceil(8),
        other => other.primitive_width().map_or_else(|| array.get_buffer_memory_size(), |width| width * array.len()),
    }
}
