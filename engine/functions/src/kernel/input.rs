//! The Rust types as which arguments are read.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, StringViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use oribi_types::column::value_at;
use oribi_types::numeric::{Numeric, Scaled};
use oribi_types::{Type, Value};

use super::Reader;

/// A number reads its own layout and any narrower one, so one closure can serve all the integers or both floats.
pub trait Input<'a>: Sized {
    type Source;

    fn source(array: &'a ArrayRef, ty: &Type) -> Self::Source;

    fn read(source: &Self::Source, index: usize) -> Self;
}

macro_rules! number {
    ($native:ty, $arrow:ty $(, $data_type:ident $narrower:ty)*) => {
        impl Input<'_> for $native {
            type Source = ScalarBuffer<$native>;

            fn source(array: &ArrayRef, _: &Type) -> Self::Source {
                match array.data_type() {
                    $(DataType::$data_type => {
                        array.as_primitive::<$narrower>().values().iter().map(|value| Self::from(*value)).collect()
                    })*
                    _ => array.as_primitive::<$arrow>().values().clone(),
                }
            }

            #[inline]
            fn read(source: &Self::Source, index: usize) -> Self {
                source[index]
            }
        }
    };
}

number!(i16, Int16Type);
number!(i32, Int32Type, Int16 Int16Type);
number!(i64, Int64Type, Int16 Int16Type, Int32 Int32Type);
number!(i128, Decimal128Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type);
number!(f32, Float32Type);
number!(f64, Float64Type, Float32 Float32Type);

impl<'a> Input<'a> for bool {
    type Source = &'a BooleanBuffer;

    fn source(array: &'a ArrayRef, _: &Type) -> Self::Source {
        array.as_boolean().values()
    }

    #[inline]
    fn read(source: &Self::Source, index: usize) -> Self {
        source.value(index)
    }
}

impl<'a> Input<'a> for &'a str {
    type Source = &'a StringViewArray;

    fn source(array: &'a ArrayRef, _: &Type) -> Self::Source {
        array.as_string_view()
    }

    #[inline]
    fn read(source: &Self::Source, index: usize) -> Self {
        source.value(index)
    }
}

/// Reads text too.
impl<'a> Input<'a> for &'a [u8] {
    type Source = Result<&'a BinaryViewArray, &'a StringViewArray>;

    fn source(array: &'a ArrayRef, _: &Type) -> Self::Source {
        array.as_binary_view_opt().ok_or_else(|| array.as_string_view())
    }

    #[inline]
    fn read(source: &Self::Source, index: usize) -> Self {
        source.map_or_else(|texts| texts.value(index).as_bytes(), |bytes| bytes.value(index))
    }
}

impl<'a> Input<'a> for Value {
    type Source = &'a dyn Array;

    fn source(array: &'a ArrayRef, _: &Type) -> Self::Source {
        array.as_ref()
    }

    fn read(source: &Self::Source, index: usize) -> Self {
        value_at(*source, index)
    }
}

/// The elements of an array, or the fields of a record.
impl<'a> Input<'a> for Vec<Value> {
    type Source = &'a dyn Array;

    fn source(array: &'a ArrayRef, _: &Type) -> Self::Source {
        array.as_ref()
    }

    fn read(source: &Self::Source, index: usize) -> Self {
        match value_at(*source, index) {
            Value::List(values) => values,
            _ => Vec::new(),
        }
    }
}

impl<'a, A: Input<'a>> Input<'a> for Option<A> {
    type Source = (A::Source, Option<&'a NullBuffer>);

    fn source(array: &'a ArrayRef, ty: &Type) -> Self::Source {
        (A::source(array, ty), array.nulls())
    }

    #[inline]
    fn read((source, nulls): &Self::Source, index: usize) -> Self {
        nulls.is_none_or(|nulls| nulls.is_valid(index)).then(|| A::read(source, index))
    }
}

pub enum NumericSource<'a> {
    Stored(&'a BinaryViewArray),
    Scaled(ScalarBuffer<i128>, u32),
}

/// Reads integers and decimals too.
impl<'a> Input<'a> for Numeric {
    type Source = NumericSource<'a>;

    fn source(array: &'a ArrayRef, ty: &Type) -> Self::Source {
        match ty.as_decimal() {
            Some((_, scale)) => NumericSource::Scaled(i128::source(array, ty), scale.into()),
            None => NumericSource::Stored(array.as_binary_view()),
        }
    }

    #[inline]
    fn read(source: &Self::Source, index: usize) -> Self {
        source.scaled(index).map_or_else(|| source.decode(index), Numeric::from)
    }
}

impl NumericSource<'_> {
    #[inline(always)]
    fn scaled(&self, index: usize) -> Option<Scaled> {
        match self {
            NumericSource::Stored(array) => Scaled::from_short(array.views()[index] >> 32, array.views()[index] as u32),
            NumericSource::Scaled(values, scale) => Some(Scaled { unscaled: values[index], scale: *scale }),
        }
    }

    fn decode(&self, index: usize) -> Numeric {
        let NumericSource::Stored(array) = self else { unreachable!("every decimal is scaled") };
        Numeric::decode(array.value(index))
    }
}

impl Reader<'_, Numeric> {
    /// The row's number, if it is one of the usual ones that are quick to read.
    #[inline(always)]
    pub fn scaled(&self, row: usize) -> Option<Scaled> {
        self.source.scaled(row & self.mask)
    }
}
