//! The Rust types from which results are built.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BinaryViewBuilder, BooleanArray, BooleanBufferBuilder, Decimal128Array, Float32Array,
    Float64Array, Int16Array, Int32Array, Int64Array, StringViewBuilder, make_view,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{Float32Type, Int16Type, Int32Type};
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

/// Fixed-width results. Nothing is spent on NULLs until there is one.
pub struct Fixed<T> {
    values: Vec<T>,
    null_rows: Vec<usize>,
}

impl<T> Fixed<T> {
    fn nulls(&self) -> Option<NullBuffer> {
        let mut valid = BooleanBufferBuilder::new(self.values.len());
        valid.append_n(self.values.len(), true);
        self.null_rows.iter().for_each(|&row| valid.set_bit(row, false));
        (!self.null_rows.is_empty()).then(|| valid.finish().into())
    }
}

macro_rules! fixed_output {
    ($native:ty, $array:ty, $finish:expr) => {
        impl Output for $native {
            type Builder = Fixed<$native>;

            fn builder(rows: usize) -> Self::Builder {
                Fixed { values: Vec::with_capacity(rows), null_rows: Vec::new() }
            }

            #[inline(always)]
            fn append(self, builder: &mut Self::Builder) -> Result<()> {
                builder.values.push(self);
                Ok(())
            }

            #[inline]
            fn append_null(builder: &mut Self::Builder) {
                builder.null_rows.push(builder.values.len());
                builder.values.push(Self::default());
            }

            fn finish(builder: Self::Builder, ty: &Type) -> Result<ArrayRef> {
                let nulls = builder.nulls();
                $finish(<$array>::new(builder.values.into(), nulls), ty)
            }
        }
    };
}

fixed_output!(bool, BooleanArray, unchanged);
fixed_output!(i16, Int16Array, unchanged);
fixed_output!(i32, Int32Array, unchanged);
fixed_output!(i64, Int64Array, narrow_integers);
fixed_output!(i128, Decimal128Array, unchanged);
fixed_output!(f32, Float32Array, unchanged);
fixed_output!(f64, Float64Array, narrow_floats);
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

            #[inline(always)]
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
    views: Fixed<u128>,
    long_values: Vec<u8>,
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
    /// Gives numerics: by `quick`, which sees NULL rows too, and by `any` for the rows where that gives up.
    #[inline]
    pub fn map_numerics(
        &self,
        quick: impl Fn(usize) -> Option<Scaled>,
        any: &dyn Fn(usize) -> Result<Option<Numeric>>,
    ) -> Result<ArrayRef> {
        // Each row's steps depend on each other, so it takes short loops for the CPU to overlap several rows.
        let mut results = vec![Scaled { unscaled: 0, scale: u32::MAX }; self.rows];
        for (row, result) in results.iter_mut().enumerate() {
            if let Some(quick) = quick(row) {
                *result = quick;
            }
        }
        self.numerics(&results, any)
    }

    /// A result of the greatest scale stands for none.
    fn numerics(&self, results: &[Scaled], any: &dyn Fn(usize) -> Result<Option<Numeric>>) -> Result<ArrayRef> {
        let mut builder = Numeric::builder(self.rows);
        for (row, result) in results.iter().enumerate() {
            if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                Numeric::append_null(&mut builder);
            } else if let Some(view) = short_view(*result) {
                builder.views.values.push(view);
            } else if result.scale < u32::MAX {
                Numeric::from(*result).append(&mut builder)?;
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
        NumericBuilder {
            views: Fixed { values: Vec::with_capacity(rows), null_rows: Vec::new() },
            long_values: Vec::new(),
        }
    }

    #[inline]
    fn append(self, builder: &mut NumericBuilder) -> Result<()> {
        let view = match self.as_scaled().and_then(short_view) {
            Some(view) => view,
            None => builder.long_view(&self)?,
        };
        builder.views.values.push(view);
        Ok(())
    }

    fn append_null(builder: &mut NumericBuilder) {
        builder.views.null_rows.push(builder.views.values.len());
        builder.views.values.push(0);
    }

    fn finish(NumericBuilder { views, long_values }: NumericBuilder, _: &Type) -> Result<ArrayRef> {
        let buffers: Vec<Buffer> =
            (!long_values.is_empty()).then(|| Buffer::from_vec(long_values)).into_iter().collect();
        let nulls = views.nulls();
        Ok(Arc::new(BinaryViewArray::try_new(views.values.into(), buffers, nulls)?))
    }
}
