//! Integers, dates and decimals as offsets of 1, 2, 4 or 8 bytes.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, DataType, Decimal128Type, Int16Type, Int32Type, Int64Type,
};
use oribi_types::Layout;

use super::Bounds;
use crate::simd::multiversion;

/// What [`Ints::recode`] gives for a value that the target cannot code. It survives any further `|`.
pub(crate) const NO_CODE: u64 = u64::MAX;

/// Every offset is a code of `bounds`: NULL too, so there is no validity bitmap to carry along.
#[derive(Clone, Debug)]
pub(crate) struct Ints {
    pub offsets: Offsets,
    pub bounds: Bounds,
}

#[derive(Clone, Debug)]
pub(crate) enum Offsets {
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
    U64(ScalarBuffer<u64>),
}

/// Runs `$body` with `$buffer` bound to the offsets at their own width.
macro_rules! with_offsets {
    ($offsets:expr, $buffer:ident => $body:expr) => {
        match $offsets {
            $crate::data::Offsets::U8($buffer) => $body,
            $crate::data::Offsets::U16($buffer) => $body,
            $crate::data::Offsets::U32($buffer) => $body,
            $crate::data::Offsets::U64($buffer) => $body,
        }
    };
}

pub(crate) use with_offsets;

pub(crate) trait Offset: ArrowNativeType + Ord {
    fn wide(self) -> u64;
    fn narrow(wide: u64) -> Self;
    fn minus(self, other: Self) -> Self;
    fn wrap(buffer: impl Into<ScalarBuffer<Self>>) -> Offsets;
}

macro_rules! offsets {
    ($($native:ident $variant:ident),+) => {$(
        impl Offset for $native {
            #[inline(always)]
            fn wide(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn narrow(wide: u64) -> Self {
                wide as $native
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            fn wrap(buffer: impl Into<ScalarBuffer<Self>>) -> Offsets {
                Offsets::$variant(buffer.into())
            }
        }
    )+};
}

offsets!(u8 U8, u16 U16, u32 U32, u64 U64);

/// The native types of Arrow's integer arrays, and codes on their way to a narrower width.
pub(crate) trait Integer: ArrowNativeType + Ord + Into<i128> {
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

macro_rules! integer {
    ($($native:ident),+) => {$(
        impl Integer for $native {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bits as i64 as $native
            }

            #[inline(always)]
            fn to_bits(self) -> u64 {
                self as u64
            }
        }
    )+};
}

integer!(i16, i32, i64, i128, u32, u64);

impl Ints {
    /// `None` for other layouts, and for values that need more than 64 bits.
    pub fn from_array(array: &dyn Array) -> Option<Ints> {
        let nulls = array.nulls();
        match array.data_type() {
            DataType::Boolean => {
                let values: Vec<i16> = array.as_boolean().values().iter().map(i16::from).collect();
                Ints::from_values(&values, nulls)
            }
            DataType::Int16 => Ints::from_values(array.as_primitive::<Int16Type>().values(), nulls),
            DataType::Int32 => Ints::from_values(array.as_primitive::<Int32Type>().values(), nulls),
            DataType::Int64 => Ints::from_values(array.as_primitive::<Int64Type>().values(), nulls),
            DataType::Decimal128(..) => Ints::from_values(array.as_primitive::<Decimal128Type>().values(), nulls),
            _ => None,
        }
    }

    pub fn from_values<T: Integer>(values: &[T], nulls: Option<&NullBuffer>) -> Option<Ints> {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let extremes = match nulls {
            None => extremes(values),
            Some(nulls) => nulls.valid_indices().next().and_then(|valid| {
                // A NULL's slot may hold anything, so a real value stands in for it.
                let mut real = values.to_vec();
                (!nulls.inner()).set_indices().for_each(|null| real[null] = values[valid]);
                extremes(&real)
            }),
        };
        let (min, max) = extremes.map_or((0, 0), |(min, max)| (min.into(), max.into()));
        Some(Ints::within(values, nulls, Bounds::new(min, max, nulls.is_some())?))
    }

    /// For values already known to lie within `bounds`.
    pub fn within<T: Integer>(values: &[T], nulls: Option<&NullBuffer>, bounds: Bounds) -> Ints {
        Ints { offsets: narrowest(values, bounds.base as u64, nulls, &bounds), bounds }
    }

    pub fn from_codes<T: Integer>(codes: &[T], bounds: Bounds) -> Ints {
        Ints { offsets: narrowest(codes, 0, None, &bounds), bounds }
    }

    pub fn zeroed(rows: usize, bounds: Bounds) -> Ints {
        Ints { offsets: u8::wrap(vec![0; rows]), bounds }
    }

    pub fn len(&self) -> usize {
        with_offsets!(&self.offsets, offsets => offsets.len())
    }

    pub fn memory(&self) -> usize {
        with_offsets!(&self.offsets, offsets => offsets.inner().len())
    }

    pub fn code(&self, row: usize) -> u64 {
        with_offsets!(&self.offsets, offsets => offsets[row].wide())
    }

    pub fn value(&self, row: usize) -> Option<i64> {
        let code = self.code(row);
        (code <= self.bounds.span).then(|| self.bounds.base.wrapping_add_unsigned(code))
    }

    pub fn slice(&self, start: usize, rows: usize) -> Ints {
        let offsets = with_offsets!(&self.offsets, offsets => Offset::wrap(offsets.slice(start, rows)) );
        Ints { offsets, bounds: self.bounds }
    }

    pub fn take(&self, positions: &[u32]) -> Ints {
        let offsets = with_offsets!(&self.offsets, offsets => Offset::wrap(gather(offsets, positions)));
        Ints { offsets, bounds: self.bounds }
    }

    /// The values at `keys`, or NULL. Each key is a position, even where it is NULL, and no value is NULL yet.
    pub fn take_or_null(&self, keys: &Int32Array) -> Ints {
        fn look_up<O: Offset>(entries: &[O], keys: &Int32Array, null: u64) -> Offsets {
            let mut offsets = gather(entries, bytemuck::cast_slice(keys.values()));
            if let Some(nulls) = keys.nulls() {
                (!nulls.inner()).set_indices().for_each(|row| offsets[row] = O::narrow(null));
            }
            O::wrap(offsets)
        }
        let bounds = Bounds { nullable: keys.null_count() > 0, ..self.bounds };
        let entries = with_offsets!(&self.offsets, codes => Ints::from_codes(&widened::<_, u64>(codes, 0), bounds));
        Ints { offsets: with_offsets!(&entries.offsets, entries => look_up(entries, keys, bounds.null_code())), bounds }
    }

    /// The codes as positions in a table with an entry for each.
    pub fn positions(&self) -> ScalarBuffer<u32> {
        if let Offsets::U32(positions) = &self.offsets {
            return positions.clone();
        }
        with_offsets!(&self.offsets, offsets => widened::<_, u32>(offsets, 0)).into()
    }

    /// The least bounds that hold the values, or `None` if all are NULL.
    pub fn exact_bounds(&self) -> Option<Bounds> {
        let (least, greatest, nullable) = with_offsets!(&self.offsets, offsets => code_range(offsets, &self.bounds));
        let base = self.bounds.base.wrapping_add_unsigned(least);
        (least <= self.bounds.span).then(|| Bounds { base, span: greatest - least, nullable })
    }

    /// The values that `codes` have in `bounds`, in their own exact bounds.
    pub fn tightened(codes: Vec<u64>, bounds: Bounds) -> Ints {
        let codes = ScalarBuffer::from(codes);
        let loose = Ints { offsets: u64::wrap(codes.clone()), bounds };
        let exact = loose.exact_bounds().unwrap_or(Bounds { nullable: true, span: 0, ..bounds });
        let nulls = exact.nullable.then(|| loose.nulls()).flatten();
        Ints { offsets: narrowest(&codes, exact.base.abs_diff(bounds.base), nulls.as_ref(), &exact), bounds: exact }
    }

    /// Ors each value's code in `target`, shifted left, into `words`; or else [`NO_CODE`].
    pub fn recode(&self, target: &Bounds, shift: u32, words: &mut [u64]) {
        with_offsets!(&self.offsets, offsets => recode(offsets, &self.bounds, target, shift, words));
    }

    /// For ascending values: how many are less than `limit`.
    pub fn count_below(&self, limit: i128) -> usize {
        let limit = limit - self.bounds.min();
        with_offsets!(&self.offsets, offsets => offsets.partition_point(|offset| i128::from(offset.wide()) < limit))
    }

    pub fn nulls(&self) -> Option<NullBuffer> {
        let Bounds { span, nullable, .. } = self.bounds;
        let valid = || with_offsets!(&self.offsets, offsets => BooleanBuffer::collect_bool(offsets.len(), |row| offsets[row].wide() <= span));
        nullable.then(valid).map(NullBuffer::new).filter(|nulls| nulls.null_count() > 0)
    }

    /// The values, with anything in the place of a NULL.
    pub fn values<T: Integer>(&self) -> Vec<T> {
        with_offsets!(&self.offsets, offsets => widened(offsets, self.bounds.base as u64))
    }

    pub fn to_array(&self, layout: Layout) -> ArrayRef {
        match layout {
            Layout::Bool => {
                let values = self.values::<i16>();
                let values = BooleanBuffer::collect_bool(values.len(), |row| values[row] == 1);
                Arc::new(BooleanArray::new(values, self.nulls()))
            }
            Layout::I16 => self.to_primitive::<Int16Type>(),
            Layout::I32 => self.to_primitive::<Int32Type>(),
            Layout::I64 => self.to_primitive::<Int64Type>(),
            Layout::I128 => self.to_primitive::<Decimal128Type>(),
            other => unreachable!("{other:?} is not an integer layout"),
        }
    }

    fn to_primitive<T: ArrowPrimitiveType<Native: Integer>>(&self) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(self.values().into(), self.nulls()))
    }
}

/// The values of any integer or boolean array, one by one: the slow way, for those that [`Ints`] cannot hold.
pub(crate) fn integers(array: &dyn Array) -> Box<dyn Iterator<Item = Option<i128>> + '_> {
    fn widen<T: Into<i128>>(value: Option<T>) -> Option<i128> {
        value.map(T::into)
    }
    match array.data_type() {
        DataType::Boolean => Box::new(array.as_boolean().iter().map(widen)),
        DataType::Int16 => Box::new(array.as_primitive::<Int16Type>().iter().map(widen)),
        DataType::Int32 => Box::new(array.as_primitive::<Int32Type>().iter().map(widen)),
        DataType::Int64 => Box::new(array.as_primitive::<Int64Type>().iter().map(widen)),
        _ => Box::new(array.as_primitive::<Decimal128Type>().iter()),
    }
}

pub(crate) fn gather<T: Copy>(values: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&position| values[position as usize]).collect()
}

fn narrowest<T: Integer>(values: &[T], base: u64, nulls: Option<&NullBuffer>, bounds: &Bounds) -> Offsets {
    fn at_width<T: Integer, O: Offset>(values: &[T], base: u64, nulls: Option<&NullBuffer>, null: u64) -> Offsets {
        let mut offsets = vec![O::default(); values.len()];
        subtract(values, base, &mut offsets);
        if let Some(nulls) = nulls {
            (!nulls.inner()).set_indices().for_each(|row| offsets[row] = O::narrow(null));
        }
        O::wrap(offsets)
    }
    let convert = match bounds.bits() {
        0..=8 => at_width::<T, u8>,
        9..=16 => at_width::<T, u16>,
        17..=32 => at_width::<T, u32>,
        _ => at_width::<T, u64>,
    };
    convert(values, base, nulls, bounds.null_code())
}

fn widened<O: Offset, T: Integer>(offsets: &[O], base: u64) -> Vec<T> {
    let mut values = vec![T::default(); offsets.len()];
    add(offsets, base, &mut values);
    values
}

multiversion! {
    fn subtract<T: Integer, O: Offset>(values: &[T], base: u64, offsets: &mut [O]) {
        for (offset, value) in offsets.iter_mut().zip(values) {
            *offset = O::narrow(value.to_bits().wrapping_sub(base));
        }
    }

    fn add<O: Offset, T: Integer>(offsets: &[O], base: u64, values: &mut [T]) {
        for (value, offset) in values.iter_mut().zip(offsets) {
            *value = T::from_bits(offset.wide().wrapping_add(base));
        }
    }

    fn extremes<T: Integer>(values: &[T]) -> Option<(T, T)> {
        let (mut min, mut max) = (*values.first()?, values[0]);
        for &value in values {
            (min, max) = (min.min(value), max.max(value));
        }
        Some((min, max))
    }

    /// The least code, the greatest that is not NULL's, and whether NULL's appears.
    fn code_range<O: Offset>(offsets: &[O], bounds: &Bounds) -> (u64, u64, bool) {
        let span = O::narrow(bounds.span.min(O::narrow(u64::MAX).wide()));
        let (mut least, mut greatest, mut top) = (O::narrow(u64::MAX), O::default(), O::default());
        for &offset in offsets {
            least = least.min(offset);
            greatest = greatest.max(if offset > span { O::default() } else { offset });
            top = top.max(offset);
        }
        (if offsets.is_empty() { u64::MAX } else { least.wide() }, greatest.wide(), top > span)
    }

    fn recode<O: Offset>(offsets: &[O], source: &Bounds, target: &Bounds, shift: u32, words: &mut [u64]) {
        let delta = source.base.wrapping_sub(target.base) as u64;
        if !source.nullable && target.contains(source) {
            for (word, offset) in words.iter_mut().zip(offsets) {
                *word |= offset.wide().wrapping_add(delta) << shift;
            }
            return;
        }
        let (source_span, target_span) = (source.span, target.span);
        let null = if target.nullable { target.null_code() << shift } else { NO_CODE };
        for (word, offset) in words.iter_mut().zip(offsets) {
            let code = offset.wide().wrapping_add(delta);
            let value = if code <= target_span { code << shift } else { NO_CODE };
            *word |= if offset.wide() > source_span { null } else { value };
        }
    }
}
