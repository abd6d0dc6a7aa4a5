//! Between [`Value`]s and Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, ListArray, PrimitiveArray, StringViewArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
};

use crate::{Type, Value};

/// The value in one row of an array of any [`Type::arrow`].
pub fn value_at(array: &dyn Array, row: usize) -> Value {
    if array.is_null(row) {
        return Value::Null;
    }
    match array.data_type() {
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Int16 => Value::Int(array.as_primitive::<Int16Type>().value(row).into()),
        DataType::Int32 => Value::Int(array.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => Value::Int(array.as_primitive::<Int64Type>().value(row)),
        DataType::Decimal128(..) => Value::Wide(array.as_primitive::<Decimal128Type>().value(row)),
        DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8View => Value::Text(array.as_string_view().value(row).to_owned()),
        DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row).to_owned()),
        DataType::List(_) => Value::List(to_values(&array.as_list::<i32>().value(row))),
        DataType::Struct(_) => Value::List(array.as_struct().columns().iter().map(|f| value_at(f, row)).collect()),
        other => unreachable!("no SQL type is stored as {other}"),
    }
}

pub fn to_values(array: &dyn Array) -> Vec<Value> {
    (0..array.len()).map(|row| value_at(array, row)).collect()
}

/// An array of `values`, each NULL or in the layout of `ty`.
pub fn from_values<'a>(ty: &Type, values: impl IntoIterator<Item = &'a Value>) -> ArrayRef {
    build(&ty.arrow(), &values.into_iter().collect::<Vec<_>>())
}

/// The same values, no longer holding on to the bytes of strings that are not among them.
pub fn compact(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => array.clone(),
    }
}

fn build(data_type: &DataType, values: &[&Value]) -> ArrayRef {
    macro_rules! each {
        ($pattern:pat => $native:expr) => {
            values.iter().map(|value| match value {
                Value::Null => None,
                $pattern => Some($native),
                other => unreachable!("{other:?} is not stored as {data_type}"),
            })
        };
    }
    let nulls = || Some(values.iter().map(|value| !value.is_null()).collect::<NullBuffer>());
    match data_type {
        DataType::Boolean => Arc::new(each!(Value::Bool(v) => *v).collect::<BooleanArray>()),
        DataType::Int16 => primitive::<Int16Type>(each!(Value::Int(v) => *v as i16)),
        DataType::Int32 => primitive::<Int32Type>(each!(Value::Int(v) => *v as i32)),
        DataType::Int64 => primitive::<Int64Type>(each!(Value::Int(v) => *v)),
        DataType::Decimal128(..) => primitive::<Decimal128Type>(each!(Value::Wide(v) => *v)),
        DataType::Float32 => primitive::<Float32Type>(each!(Value::Float(v) => *v as f32)),
        DataType::Float64 => primitive::<Float64Type>(each!(Value::Float(v) => *v)),
        DataType::Utf8View => Arc::new(each!(Value::Text(v) => v).collect::<StringViewArray>()),
        DataType::BinaryView => Arc::new(each!(Value::Bytes(v) => v).collect::<BinaryViewArray>()),
        DataType::List(element) => {
            let lists: Vec<_> = each!(Value::List(v) => v.as_slice()).map(Option::unwrap_or_default).collect();
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.len()));
            let elements = build(element.data_type(), &lists.into_iter().flatten().collect::<Vec<_>>());
            Arc::new(ListArray::new(element.clone(), offsets, elements, nulls()))
        }
        DataType::Struct(fields) if fields.is_empty() => Arc::new(StructArray::new_empty_fields(values.len(), nulls())),
        DataType::Struct(fields) => {
            let columns = fields.iter().enumerate().map(|(index, field)| {
                let cells = each!(Value::List(v) => &v[index]).map(|cell| cell.unwrap_or(&Value::Null));
                build(field.data_type(), &cells.collect::<Vec<_>>())
            });
            Arc::new(StructArray::new(fields.clone(), columns.collect(), nulls()))
        }
        other => unreachable!("no SQL type is stored as {other}"),
    }
}

fn primitive<T: ArrowPrimitiveType>(values: impl Iterator<Item = Option<T::Native>>) -> ArrayRef {
    Arc::new(values.collect::<PrimitiveArray<T>>())
}
