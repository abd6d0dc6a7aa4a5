//! One definition of equality and order per type, for comparing, sorting, grouping and joining.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use oribi_types::array::{self, Flattened};
use oribi_types::column::value_at;
use oribi_types::datetime::Interval;
use oribi_types::json::Jsonb;
use oribi_types::numeric::Numeric;
use oribi_types::{Error, Result, Type, Value};

use crate::kernel::{Reader, slices};

/// Whether [`comparable`] returns arrays of this type unchanged.
pub fn compares_as_stored(ty: &Type) -> bool {
    ty.orders_as_integer()
        || matches!(ty, Type::Bool | Type::Text | Type::Varchar(_) | Type::Name | Type::InternalChar | Type::Bytea)
}

/// Whether the type has an equality and an order, as all but `json`, `jsonpath` and `void` do.
pub fn is_comparable(ty: &Type) -> bool {
    match ty {
        Type::Json | Type::Jsonpath | Type::Void => false,
        Type::Array(element) => is_comparable(element),
        Type::Record(fields) => fields.iter().all(|field| is_comparable(&field.ty)),
        _ => true,
    }
}

/// Stand-ins whose plain equality and order are PostgreSQL's for the values of `array`.
///
/// They are booleans, signed integers of up to 128 bits, or strings compared by bytes. NULLs stay NULL.
pub fn comparable(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    Ok(match ty {
        _ if compares_as_stored(ty) => array.clone(),
        // Values that cannot be compared in SQL are still told apart when rows are matched up behind the scenes.
        Type::Unknown | Type::Void | Type::Json | Type::Jsonpath => array.clone(),
        Type::Float4 => Arc::new(array.as_primitive::<Float32Type>().unary::<_, Int32Type>(|value| {
            let bits = if value.is_nan() { i32::MAX } else { (value + 0.0).to_bits().cast_signed() };
            bits ^ (bits >> 31 & i32::MAX)
        })),
        Type::Float8 => Arc::new(array.as_primitive::<Float64Type>().unary::<_, Int64Type>(float_order)),
        Type::Char(_) => slices(array.as_string_view(), None, |_, text| Ok(text.trim_end_matches(' ')))?,
        Type::Uuid => Arc::new(array.as_primitive::<Decimal128Type>().unary::<_, Decimal128Type>(|id| id ^ i128::MIN)),
        Type::Numeric => {
            let numerics = Reader::<Numeric>::of_array(array, ty);
            keys(array, &|row, key| numerics.get(row).append_key(key))
        }
        // Whatever the dimensions, elements are compared in storage order, and shapes only after them.
        Type::Array(_) => {
            let (flat, (dimensions, element)) = (Flattened::new(array), array::unwrap(ty));
            let elements = comparable(&flat.elements, element)?;
            keys(array, &|row, key| {
                flat.range(row).for_each(|at| append_key(&elements, at, key));
                if dimensions > 1 {
                    key.push(0);
                    append_shape(array, row, key);
                }
            })
        }
        Type::Record(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let columns = columns.map(|(column, field)| comparable(column, &field.ty)).collect::<Result<Vec<_>>>()?;
            keys(array, &|row, key| columns.iter().for_each(|column| append_key(column, row, key)))
        }
        Type::Interval => Arc::new(
            array.as_primitive::<Decimal128Type>().unary::<_, Decimal128Type>(|packed| Interval::unpack(packed).span()),
        ),
        Type::Jsonb => keys(array, &|row, key| key.extend(Jsonb(array.as_binary_view().value(row)).sort_key())),
        _ => return Err(Error::unsupported(format!("comparing type {ty}"))),
    })
}

/// The length of an array and of every array within it, which tells even ragged ones apart.
fn append_shape(array: &dyn Array, row: usize, key: &mut Vec<u8>) {
    let Some(lists) = array.as_list_opt::<i32>() else { return };
    key.push(lists.is_null(row).into());
    key.extend(lists.value_length(row).to_be_bytes());
    let offsets = lists.value_offsets();
    (offsets[row]..offsets[row + 1]).for_each(|at| append_shape(lists.values(), at as usize, key));
}

/// Orders floats with `-0` equal to `0`, and every NaN equal and last.
pub(crate) fn float_order(value: f64) -> i64 {
    float_key(value + 0.0)
}

/// The same, but with `-0` before `0`, so that [`float_of_key`] gives the float back.
pub(crate) fn float_key(value: f64) -> i64 {
    if value.is_nan() { i64::MAX } else { flip_negatives(value.to_bits().cast_signed()) }
}

pub(crate) fn float_of_key(key: i64) -> f64 {
    f64::from_bits(flip_negatives(key).cast_unsigned())
}

fn flip_negatives(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// The byte string that `write` gives for each row of `array` that is not NULL.
pub(crate) fn keys(array: &dyn Array, write: &dyn Fn(usize, &mut Vec<u8>)) -> ArrayRef {
    let mut builder = BinaryViewBuilder::with_capacity(array.len());
    let mut key = Vec::new();
    for row in 0..array.len() {
        key.clear();
        builder.append_option(array.is_valid(row).then(|| {
            write(row, &mut key);
            &key
        }));
    }
    Arc::new(builder.finish())
}

/// Appends one row of a [`comparable`] array, such that joined keys order part by part with NULLs last.
pub(crate) fn append_key(array: &dyn Array, row: usize, key: &mut Vec<u8>) {
    key.push(if array.is_null(row) { 2 } else { 1 });
    let string = match array.data_type() {
        _ if array.is_null(row) => return,
        DataType::Utf8View => array.as_string_view().value(row).as_bytes(),
        DataType::BinaryView => array.as_binary_view().value(row),
        _ => {
            return match value_at(array, row) {
                Value::Int(value) => key.extend((value ^ i64::MIN).to_be_bytes()),
                Value::Wide(value) => key.extend((value ^ i128::MIN).to_be_bytes()),
                value => key.push(u8::from(value == Value::Bool(true))),
            };
        }
    };
    for byte in string {
        key.push(*byte);
        if *byte == 0 {
            key.push(1);
        }
    }
    key.extend([0, 0]);
}
