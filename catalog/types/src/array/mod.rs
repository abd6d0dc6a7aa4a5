//! Arrays. Each dimension is one more [`Type::Array`], and subscripts always start at 1.

mod binary;
mod text;

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};

pub(crate) use binary::{binary_writer, parse_binary, write_with_length};
pub use text::literal_type;
pub(crate) use text::{parse, quote, text_writer};

use crate::{Error, Result, Type, Value, bail, error};

pub const MAX_DIMENSIONS: usize = 6;

/// The number of dimensions of a type, and the type of the elements within them all.
pub fn unwrap(mut ty: &Type) -> (usize, &Type) {
    let mut dimensions = 0;
    while let Type::Array(element) = ty {
        (dimensions, ty) = (dimensions + 1, element);
    }
    (dimensions, ty)
}

pub fn wrap(element: Type, dimensions: usize) -> Result<Type> {
    check_dimensions(unwrap(&element).0.saturating_add(dimensions))?;
    Ok((0..dimensions).fold(element, |ty, _| Type::array_of(ty)))
}

fn check_dimensions(count: usize) -> Result<()> {
    if count > MAX_DIMENSIONS {
        bail!(
            ProgramLimitExceeded,
            "number of array dimensions ({count}) exceeds the maximum allowed ({MAX_DIMENSIONS})"
        );
    }
    Ok(())
}

/// The length of each dimension of an array of type `ty`, judged by its first elements; none if it is empty.
pub fn shape(value: &Value, ty: &Type) -> Vec<usize> {
    match (value, ty) {
        (Value::List(items), Type::Array(element)) if !items.is_empty() => {
            [vec![items.len()], shape(&items[0], element)].concat()
        }
        _ => Vec::new(),
    }
}

/// Arranges elements, last subscript fastest.
pub fn from_shape(shape: &[usize], elements: &mut dyn Iterator<Item = Value>) -> Value {
    match shape.split_first() {
        Some(_) if shape.contains(&0) => Value::List(Vec::new()),
        Some((&length, inner)) => Value::List((0..length).map(|_| from_shape(inner, elements)).collect()),
        None => elements.next().unwrap_or(Value::Null),
    }
}

pub fn wrong_dimensions(found: usize, ty: &Type) -> Error {
    let expected = unwrap(ty).0;
    error!(FeatureNotSupported, "an array of {found} dimensions is not supported where one of {expected} is expected")
        .with_detail("The number of dimensions is part of an array's type.")
}

pub fn lower_bound_unsupported() -> Error {
    Error::unsupported("an array with a lower bound other than 1")
}

/// The innermost elements of a column of arrays.
pub struct Flattened {
    pub elements: ArrayRef,
    offsets: Vec<usize>,
}

impl Flattened {
    pub fn new(arrays: &ArrayRef) -> Flattened {
        let mut offsets: Vec<usize> = (0..=arrays.len()).collect();
        let mut elements = arrays;
        while let Some(lists) = elements.as_list_opt::<i32>() {
            offsets.iter_mut().for_each(|offset| *offset = lists.value_offsets()[*offset] as usize);
            elements = lists.values();
        }
        let first = offsets[0];
        offsets.iter_mut().for_each(|offset| *offset -= first);
        Flattened { elements: elements.slice(first, offsets[arrays.len()]), offsets }
    }

    /// Where a row's elements are. A NULL row's range need not be empty.
    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }
}

/// Where one row of a column of arrays is among its values.
pub(crate) fn items(lists: &dyn Array, row: usize) -> Range<usize> {
    let offsets = lists.as_list::<i32>().value_offsets();
    offsets[row] as usize..offsets[row + 1] as usize
}
