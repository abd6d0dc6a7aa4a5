//! Arrays: their shape, and what builds, searches and expands them.

mod build;
mod expand;
pub mod quantified;
mod search;
mod strings;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Field;
use oribi_types::array::{Flattened, shape};
use oribi_types::{Result, Type, Value, bail};

pub use build::stack;

use crate::kernel::{Call, Input};
use crate::registry::Registry;

/// The most elements in one array, as in PostgreSQL.
const MAX_ELEMENTS: usize = (1 << 27) - 1;

pub fn register(r: &mut Registry) {
    r.scalar("cardinality(anyarray) -> int4", |c| {
        let arrays = Elements::new(c, 0);
        c.map_rows(|row| arrays.range(row).len() as i64)
    });
    r.scalar("array_length(anyarray, int4) -> int4", |c| c.map2(Shape::length)).alias("array_upper");
    r.scalar("array_lower(anyarray, int4) -> int4", |c| {
        c.map2(|shape: Shape, of: i64| shape.length(of).map(|_| 1_i32))
    });
    r.scalar("array_ndims(anyarray) -> int4", |c| {
        c.map1(|shape: Shape| Some(shape.lengths().count() as i32).filter(|count| *count > 0))
    });
    r.scalar("array_dims(anyarray) -> text", |c| {
        c.map1(|shape: Shape| shape.lengths().map(|length| format!("[1:{length}]")).reduce(|a, b| a + &b))
    });
    build::register(r);
    search::register(r);
    quantified::register(r);
    strings::register(r);
    expand::register(r);
}

/// One array, for asking about its dimensions.
#[derive(Clone, Copy)]
struct Shape<'a>(&'a ArrayRef, usize);

impl<'a> Input<'a> for Shape<'a> {
    type Source = &'a ArrayRef;

    fn source(array: &'a ArrayRef, _: &Type) -> Self::Source {
        array
    }

    fn read(source: &Self::Source, index: usize) -> Self {
        Shape(source, index)
    }
}

impl Shape<'_> {
    /// An empty array has no dimensions.
    fn lengths(mut self) -> impl Iterator<Item = i32> {
        std::iter::from_fn(move || {
            let lists = arrow::array::AsArray::as_list_opt::<i32>(self.0)?;
            let length = Some(lists.value_length(self.1)).filter(|length| *length > 0)?;
            self = Shape(lists.values(), lists.value_offsets()[self.1] as usize);
            Some(length)
        })
    }

    fn length(self, dimension: i64) -> Option<i32> {
        self.lengths().nth(usize::try_from(dimension - 1).ok()?)
    }
}

/// The innermost elements of an argument. One that is not an array has one element in each row.
struct Elements {
    flat: Flattened,
    constant: bool,
}

impl Elements {
    fn new(call: &Call, argument: usize) -> Elements {
        let datum = &call.arguments[argument];
        Elements { flat: Flattened::new(&datum.array), constant: datum.constant }
    }

    fn values(&self) -> &ArrayRef {
        &self.flat.elements
    }

    #[inline]
    fn range(&self, row: usize) -> Range<usize> {
        self.flat.range(if self.constant { 0 } else { row })
    }
}

/// A column of arrays of the given lengths.
fn lists(lengths: Vec<usize>, values: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    if i32::try_from(values.len()).is_err() {
        bail!(ProgramLimitExceeded, "a batch of arrays cannot hold more than {} elements", i32::MAX);
    }
    let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), values, nulls)?))
}

fn check_size(elements: usize) -> Result<()> {
    if elements > MAX_ELEMENTS {
        bail!(ProgramLimitExceeded, "array size exceeds the maximum allowed ({MAX_ELEMENTS})");
    }
    Ok(())
}

/// The items of an array; none for NULL.
pub fn items(array: Value) -> Vec<Value> {
    if let Value::List(items) = array { items } else { Vec::new() }
}

/// The innermost elements of an array of type `ty`.
pub fn leaves(array: Value, ty: &Type) -> Vec<Value> {
    match ty {
        Type::Array(element) => items(array).into_iter().flat_map(|item| leaves(item, element)).collect(),
        _ => vec![array],
    }
}

/// Whether the items of an array of type `ty`, if they are arrays, all have one shape.
fn is_rectangular(items: &[Value], ty: &Type) -> bool {
    let Type::Array(element) = ty else { return true };
    !matches!(**element, Type::Array(_))
        || items.windows(2).all(|pair| shape(&pair[0], element) == shape(&pair[1], element))
}
