//! The Rust types from which results are built.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BinaryViewBuilder, BooleanBuilder, Float64Array, Int64Array, NullBufferBuilder,
    PrimitiveBuilder, StringViewBuilder, make_view,
};
use arrow::buffer::Buffer;
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use oribi_types::column::from_values;
use oribi_types::numeric::{Numeric, Scaled};
use oribi_types::{Error, Layout, Result, Type, Value, error};

use super::{Allowance, Call};

/// An `i64` or `f64` also builds a narrower result, with a range check. `None` is NULL.
pub trait Output: Sized {
    type Builder;

    fn builder(rows: usize) -> Self::Builder;

    fn append(self, builder: &mut Self::Builder) -> Result<()>;

    fn append_null(builder: &mut Self::Builder);

    fn finish(builder: Self::Builder, ty: &Type) -> Result<ArrayRef>;
}

macro_rules! output {
    ($native:ty, $builder:ty, $finish:expr) => {
        impl Output for $native {
            type Builder = $builder;

            fn builder(rows: usize) -> Self::Builder {
                <$builder>::with_capacity(rows)
            }

            #[inline]
            fn append(self, builder: &mut Self::Builder) -> Result<()> {
                builder.append_value(self);
                Ok(())
            }

            fn append_null(builder: &mut Self::Builder) {
                builder.append_null();
            }

            fn finish(mut builder: Self::Builder, ty: &Type) -> Result<ArrayRef> {
                $finish(builder.finish(), ty)
            }
        }
    };
}

output!(bool, BooleanBuilder, unchanged);
output!(i16, PrimitiveBuilder<Int16Type>, unchanged);
output!(i32, PrimitiveBuilder<Int32Type>, unchanged);
output!(i64, PrimitiveBuilder<Int64Type>, narrow_integers);
output!(i128, PrimitiveBuilder<Decimal128Type>, unchanged);
output!(f32, PrimitiveBuilder<Float32Type>, unchanged);
output!(f64, PrimitiveBuilder<Float64Type>, narrow_floats);
output!(&str, StringViewBuilder, unchanged);
output!(String, StringViewBuilder, unchanged);
output!(Cow<'_, str>, StringViewBuilder, unchanged);
output!(&[u8], BinaryViewBuilder, unchanged);
output!(Vec<u8>, BinaryViewBuilder, unchanged);

fn unchanged(array: impl arrow::array::Array + 'static, _: &Type) -> Result<ArrayRef> {
    Ok(Arc::new(array))
}

pub fn narrow_integers(array: Int64Array, ty: &Type) -> Result<ArrayRef> {
    let overflow = |_| Error::out_of_range(ty);
    Ok(match ty.layout() {
        Layout::I16 => Arc::new(array.try_unary::<_, Int16Type, _>(|value| value.try_into().map_err(overflow))?),
        Layout::I32 => Arc::new(array.try_unary::<_, Int32Type, _>(|value| value.try_into().map_err(overflow))?),
        _ => Arc::new(array),
    })
}

pub fn narrow_floats(array: Float64Array, ty: &Type) -> Result<ArrayRef> {
    if *ty != Type::Float4 {
        return Ok(Arc::new(array));
    }
    Ok(Arc::new(array.try_unary::<_, Float32Type, _>(|value| match value as f32 {
        narrow if narrow.is_infinite() && value.is_finite() => Err(Error::float_overflow()),
        narrow if narrow == 0.0 && value != 0.0 => Err(Error::float_underflow()),
        narrow => Ok(narrow),
    })?))
}

impl Output for Value {
    type Builder = Vec<Value>;

    fn builder(rows: usize) -> Self::Builder {
        Vec::with_capacity(rows)
    }

    fn append(self, builder: &mut Self::Builder) -> Result<()> {
        builder.push(self);
        Ok(())
    }

    fn append_null(builder: &mut Self::Builder) {
        builder.push(Value::Null);
    }

    fn finish(builder: Self::Builder, ty: &Type) -> Result<ArrayRef> {
        Ok(from_values(ty, &builder))
    }
}

/// Implements [`Output`] for a type that is built as another is: `output_as!(for Interval => i128, |value, builder| ...)`.
macro_rules! output_as {
    ($(<$generic:ident>)? for $native:ty => $stored:ty, |$value:ident, $builder:ident| $append:expr) => {
        impl$(<$generic: $crate::kernel::Output>)? $crate::kernel::Output for $native {
            type Builder = <$stored as $crate::kernel::Output>::Builder;

            fn builder(rows: usize) -> Self::Builder {
                <$stored as $crate::kernel::Output>::builder(rows)
            }

            #[inline]
            fn append(self, $builder: &mut Self::Builder) -> oribi_types::Result<()> {
                let $value = self;
                $append
            }

            fn append_null(builder: &mut Self::Builder) {
                <$stored as $crate::kernel::Output>::append_null(builder);
            }

            fn finish(builder: Self::Builder, ty: &oribi_types::Type) -> oribi_types::Result<arrow::array::ArrayRef> {
                <$stored as $crate::kernel::Output>::finish(builder, ty)
            }
        }
    };
}
pub(crate) use output_as;

output_as!(for Vec<Value> => Value, |values, builder| Value::List(values).append(builder));
output_as!(<R> for Result<R> => R, |result, builder| result?.append(builder));
output_as!(<R> for Option<R> => R, |option, builder| match option {
    Some(value) => value.append(builder),
    None => {
        R::append_null(builder);
        Ok(())
    }
});

type WriteRow<'a> = dyn FnMut(usize, &mut String, &mut Allowance) -> Result<()> + 'a;

pub(super) fn write_rows(call: &Call, f: &mut WriteRow) -> Result<ArrayRef> {
    let mut builder = StringViewBuilder::with_capacity(call.rows);
    let (mut buffer, mut allowance) = (String::new(), Allowance::new(&**call.context));
    for row in 0..call.rows {
        if call.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            builder.append_null();
        } else {
            buffer.clear();
            f(row, &mut buffer, &mut allowance)?;
            builder.append_value(&buffer);
        }
    }
    if let Some(leases) = allowance.into_buffer() {
        builder.append_block(leases);
    }
    Ok(Arc::new(builder.finish()))
}

/// Makes the view of a short numeric in registers.
pub struct NumericBuilder {
    views: Vec<u128>,
    long_values: Vec<u8>,
    nulls: NullBufferBuilder,
}

impl NumericBuilder {
    fn long_view(&mut self, value: &Numeric) -> Result<u128> {
        let start = self.long_values.len();
        value.encode(&mut self.long_values);
        let offset =
            u32::try_from(start).map_err(|_| error!(ProgramLimitExceeded, "a column of numerics is too large"))?;
        Ok(make_view(&self.long_values[start..], 0, offset))
    }
}

#[inline(always)]
fn short_view(number: Scaled) -> Option<u128> {
    number.to_short().map(|(bytes, length)| bytes << 32 | u128::from(length))
}

impl Call<'_> {
    /// Gives numerics: by `quick`, and by `any` for the rows where that gives up.
    #[inline]
    pub fn map_numerics(
        &self,
        quick: impl Fn(usize) -> Option<Scaled>,
        any: &dyn Fn(usize) -> Result<Option<Numeric>>,
    ) -> Result<ArrayRef> {
        let mut builder = Numeric::builder(self.rows);
        for row in 0..self.rows {
            if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                Numeric::append_null(&mut builder);
            } else if let Some(view) = quick(row).and_then(short_view) {
                builder.views.push(view);
                builder.nulls.append_non_null();
            } else {
                any(row).append(&mut builder)?;
            }
        }
        Numeric::finish(builder, self.result)
    }
}

impl Output for Numeric {
    type Builder = NumericBuilder;

    fn builder(rows: usize) -> NumericBuilder {
        NumericBuilder { views: Vec::with_capacity(rows), long_values: Vec::new(), nulls: NullBufferBuilder::new(rows) }
    }

    #[inline]
    fn append(self, builder: &mut NumericBuilder) -> Result<()> {
        let view = match self.as_scaled().and_then(short_view) {
            Some(view) => view,
            None => builder.long_view(&self)?,
        };
        builder.views.push(view);
        builder.nulls.append_non_null();
        Ok(())
    }

    fn append_null(builder: &mut NumericBuilder) {
        builder.views.push(0);
        builder.nulls.append_null();
    }

    fn finish(NumericBuilder { views, long_values, mut nulls }: NumericBuilder, _: &Type) -> Result<ArrayRef> {
        let buffers: Vec<Buffer> =
            (!long_values.is_empty()).then(|| Buffer::from_vec(long_values)).into_iter().collect();
        Ok(Arc::new(BinaryViewArray::try_new(views.into(), buffers, nulls.finish())?))
    }
}
