//! From Parquet's physical values to SQL values. Pages, dictionaries and statistics all come this way.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, PrimitiveArray, StringViewArray, new_null_array};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float16Type, Float32Type, Int16Type, Int32Type, Int64Type, i256,
};
use oribi_types::datetime::calendar::UNIX_JULIAN_DAY;
use oribi_types::datetime::{DAY, Interval, checked_date, checked_timestamp, is_finite_date};
use oribi_types::{Error, Result, Type, error};
use parquet::basic::{ConvertedType as Converted, LogicalType as Logical, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use super::widen;

/// Well within the range of each type, and quick to test for.
const NEAR_DATES: Range<i32> = -(1 << 20)..1 << 30;
const NEAR_TIMESTAMPS: Range<i64> = -(1 << 56)..1 << 62;
/// The most digits that always fit in 64 bits.
const INT64_DIGITS: u32 = 18;
/// The digits of the greatest unsigned 64-bit number.
const UINT64_DIGITS: u8 = 20;

/// A column of primitive values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    /// Its position among the column chunks of a row group.
    pub index: usize,
    pub physical: Physical,
    pub kind: Kind,
}

/// What the physical values mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// No more than their physical type says.
    Plain,
    AlwaysNull,
    /// An integer that fits in a `smallint`.
    Small,
    Unsigned,
    HalfFloat,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Date,
    Time(Unit),
    Timestamp {
        unit: Unit,
        utc: bool,
    },
    Interval,
    Uuid,
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    fn of(unit: &TimeUnit) -> Unit {
        match unit {
            TimeUnit::MILLIS => Unit::Millis,
            TimeUnit::MICROS => Unit::Micros,
            TimeUnit::NANOS => Unit::Nanos,
        }
    }

    fn micros(self, count: i64) -> Option<i64> {
        match self {
            Unit::Millis => count.checked_mul(1000),
            Unit::Micros => Some(count),
            Unit::Nanos => Some(count.div_euclid(1000)),
        }
    }
}

impl Leaf {
    /// The parquet crate has checked that annotations suit their physical types, and has filled in the
    /// older `ConvertedType` wherever a `LogicalType` has one.
    pub(super) fn new(index: usize, column: &ColumnDescriptor) -> Leaf {
        let kind = match (column.logical_type_ref(), column.converted_type()) {
            (Some(Logical::Unknown), _) => Kind::AlwaysNull,
            (Some(Logical::Uuid), _) => Kind::Uuid,
            (Some(Logical::Float16), _) => Kind::HalfFloat,
            (Some(Logical::Time(time)), _) => Kind::Time(Unit::of(&time.unit)),
            (Some(Logical::Timestamp(timestamp)), _) => {
                Kind::Timestamp { unit: Unit::of(&timestamp.unit), utc: timestamp.is_adjusted_to_u_t_c }
            }
            (_, Converted::UTF8 | Converted::ENUM) => Kind::Text,
            (_, Converted::JSON) => Kind::Json,
            (_, Converted::DECIMAL) => {
                Kind::Decimal { precision: column.type_precision() as u32, scale: column.type_scale() as u32 }
            }
            (_, Converted::DATE) => Kind::Date,
            (_, Converted::TIME_MILLIS) => Kind::Time(Unit::Millis),
            (_, Converted::TIME_MICROS) => Kind::Time(Unit::Micros),
            (_, Converted::TIMESTAMP_MILLIS) => Kind::Timestamp { unit: Unit::Millis, utc: true },
            (_, Converted::TIMESTAMP_MICROS) => Kind::Timestamp { unit: Unit::Micros, utc: true },
            (_, Converted::INT_8 | Converted::INT_16 | Converted::UINT_8) => Kind::Small,
            (_, Converted::UINT_32 | Converted::UINT_64) => Kind::Unsigned,
            (_, Converted::INTERVAL) => Kind::Interval,
            _ => Kind::Plain,
        };
        Leaf { index, physical: column.physical_type(), kind }
    }

    pub fn ty(&self) -> Type {
        match (self.kind, self.physical) {
            (Kind::AlwaysNull, _) => Type::Unknown,
            (Kind::Small, _) => Type::Int2,
            (Kind::Unsigned, Physical::INT32) | (Kind::Plain, Physical::INT64) => Type::Int8,
            (Kind::Unsigned, _) => Type::Decimal { precision: UINT64_DIGITS, scale: 0 },
            (Kind::HalfFloat, _) | (Kind::Plain, Physical::FLOAT) => Type::Float4,
            (Kind::Decimal { precision, .. }, _) if precision > Type::MAX_DECIMAL_PRECISION.into() => Type::Numeric,
            (Kind::Decimal { precision, scale }, _) => Type::Decimal { precision: precision as u8, scale: scale as u8 },
            (Kind::Date, _) => Type::Date,
            (Kind::Time(_), _) => Type::Time,
            (Kind::Timestamp { utc: true, .. }, _) => Type::Timestamptz,
            (Kind::Timestamp { utc: false, .. }, _) | (Kind::Plain, Physical::INT96) => Type::Timestamp,
            (Kind::Interval, _) => Type::Interval,
            (Kind::Uuid, _) => Type::Uuid,
            (Kind::Text, _) => Type::Text,
            (Kind::Json, _) => Type::Json,
            (Kind::Plain, Physical::BOOLEAN) => Type::Bool,
            (Kind::Plain, Physical::INT32) => Type::Int4,
            (Kind::Plain, Physical::DOUBLE) => Type::Float8,
            (Kind::Plain, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Type::Bytea,
        }
    }

    /// Gives physical values the layout of `ty`. Byte strings may come as views, checked text or fixed-size
    /// binary, and those of a decimal as the integers that they spell.
    pub fn read(&self, physical: ArrayRef, ty: &Type) -> Result<ArrayRef> {
        match self.kind {
            Kind::AlwaysNull => Ok(new_null_array(&ty.arrow(), physical.len())),
            _ => widen(self.interpret(physical)?, &self.ty(), ty),
        }
    }

    /// As [`Leaf::read`], but leaves a decimal in 32 or 64 bits where it fits.
    pub fn read_narrow(&self, physical: ArrayRef, ty: &Type) -> Result<ArrayRef> {
        match (self.kind, ty) {
            (Kind::Decimal { precision, scale }, &Type::Decimal { precision: digits, scale: wanted })
                if scale == u32::from(wanted) && precision <= INT64_DIGITS.min(digits.into()) =>
            {
                match physical.data_type() {
                    DataType::Int32 | DataType::Int64 => Ok(physical),
                    DataType::Decimal128(..) => each::<Decimal128Type, Int64Type>(&physical, |v| v.try_into().ok()),
                    _ => each_bytes::<Int64Type>(&physical, |bytes| big_endian(bytes)?.try_into().ok()),
                }
            }
            _ => self.read(physical, ty),
        }
    }

    /// Gives physical values the layout of [`Leaf::ty`].
    fn interpret(&self, physical: ArrayRef) -> Result<ArrayRef> {
        match (self.kind, self.physical) {
            (Kind::Small, _) => each::<Int32Type, Int16Type>(&physical, |value| value.try_into().ok()),
            (Kind::Unsigned, Physical::INT32) => each::<Int32Type, Int64Type>(&physical, |v| Some((v as u32).into())),
            (Kind::Unsigned, _) => each::<Int64Type, Decimal128Type>(&physical, |v| Some((v as u64).into())),
            (Kind::HalfFloat, _) => each_bytes::<Float32Type>(&physical, |bytes| {
                Some(<Float16Type as ArrowPrimitiveType>::Native::from_le_bytes(bytes.try_into().ok()?).to_f32())
            }),
            (Kind::Decimal { scale, .. }, _) if self.ty() == Type::Numeric => long_decimals(&physical, scale),
            (Kind::Decimal { .. }, _) => match physical.data_type() {
                DataType::Int32 => each::<Int32Type, Decimal128Type>(&physical, |value| Some(value.into())),
                DataType::Int64 => each::<Int64Type, Decimal128Type>(&physical, |value| Some(value.into())),
                DataType::Decimal128(..) => Ok(physical),
                _ => each_bytes::<Decimal128Type>(&physical, big_endian),
            },
            (Kind::Date, _) if all::<Int32Type>(&physical, |days| NEAR_DATES.contains(&days)) => Ok(physical),
            (Kind::Date, _) => each::<Int32Type, Int32Type>(&physical, date),
            (Kind::Time(unit), Physical::INT32) => each::<Int32Type, Int64Type>(&physical, |v| time(v.into(), unit)),
            (Kind::Time(unit), _) => each::<Int64Type, Int64Type>(&physical, |value| time(value, unit)),
            (Kind::Timestamp { unit: Unit::Micros, .. }, _)
                if all::<Int64Type>(&physical, |micros| NEAR_TIMESTAMPS.contains(&micros)) =>
            {
                Ok(physical)
            }
            (Kind::Timestamp { unit, .. }, _) => each::<Int64Type, Int64Type>(&physical, |v| timestamp(v, unit)),
            (Kind::Plain, Physical::INT96) => each_bytes::<Int64Type>(&physical, int96),
            (Kind::Interval, _) => each_bytes::<Decimal128Type>(&physical, interval),
            (Kind::Uuid, _) => {
                each_bytes::<Decimal128Type>(&physical, |bytes| bytes.try_into().ok().map(i128::from_be_bytes))
            }
            (Kind::Text | Kind::Json, _) if *physical.data_type() != DataType::Utf8View => {
                widen(views(physical), &Type::Bytea, &Type::Text)
            }
            (Kind::Plain, Physical::FIXED_LEN_BYTE_ARRAY) => Ok(views(physical)),
            _ => Ok(physical),
        }
    }
}

fn out_of_range() -> Error {
    error!(NumericValueOutOfRange, "a stored value is out of range for its type")
}

fn all<T: ArrowPrimitiveType>(array: &ArrayRef, test: impl Fn(T::Native) -> bool) -> bool {
    array.as_primitive::<T>().values().iter().fold(true, |all, &value| all & test(value))
}

pub(super) fn each<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    array: &ArrayRef,
    convert: impl Fn(I::Native) -> Option<O::Native>,
) -> Result<ArrayRef> {
    let input = array.as_primitive::<I>();
    let values = &input.values()[..];
    build::<O>(array, |row| convert(values[row]))
}

fn each_bytes<O: ArrowPrimitiveType>(
    array: &ArrayRef,
    convert: impl Fn(&[u8]) -> Option<O::Native>,
) -> Result<ArrayRef> {
    match array.as_fixed_size_binary_opt() {
        Some(fixed) => build::<O>(array, |row| convert(fixed.value(row))),
        None => {
            let views = array.as_binary_view();
            build::<O>(array, |row| convert(views.value(row)))
        }
    }
}

/// The loop has no exit, so that it vectorises. Whatever lies under a NULL may fail to convert.
fn build<O: ArrowPrimitiveType>(input: &ArrayRef, convert: impl Fn(usize) -> Option<O::Native>) -> Result<ArrayRef> {
    let mut failed = false;
    let values = (0..input.len()).map(|row| {
        let value = convert(row);
        failed |= value.is_none();
        value.unwrap_or_default()
    });
    let values: Vec<_> = values.collect();
    if failed && (0..input.len()).any(|row| input.is_valid(row) && convert(row).is_none()) {
        return Err(out_of_range());
    }
    Ok(Arc::new(PrimitiveArray::<O>::new(values.into(), input.nulls().cloned())))
}

fn views(array: ArrayRef) -> ArrayRef {
    match array.as_fixed_size_binary_opt() {
        Some(fixed) => Arc::new(fixed.iter().collect::<BinaryViewArray>()),
        None => array,
    }
}

/// A two's-complement number in `N` bytes, if it fits.
#[inline]
fn sign_extended<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let sign = |bytes: &[u8]| bytes.first().map(|&first| ((first as i8) >> 7) as u8);
    let (excess, rest) = bytes.split_at(bytes.len().saturating_sub(N));
    let fill = sign(rest)?;
    let mut extended = [fill; N];
    extended[N - rest.len()..].copy_from_slice(rest);
    excess.iter().all(|&byte| byte == fill).then_some(extended)
}

#[inline]
fn big_endian(bytes: &[u8]) -> Option<i128> {
    if bytes.len() > size_of::<i64>() {
        return sign_extended(bytes).map(i128::from_be_bytes);
    }
    let (&first, rest) = bytes.split_first()?;
    Some(rest.iter().fold(i64::from(first as i8), |value, &byte| value << 8 | i64::from(byte)).into())
}

/// Decimals of more than 38 digits, by way of their text.
fn long_decimals(array: &ArrayRef, scale: u32) -> Result<ArrayRef> {
    let text = |bytes: &[u8]| {
        let digits = sign_extended(bytes).map(i256::from_be_bytes).ok_or_else(out_of_range)?;
        Ok(format!("{digits}e-{scale}"))
    };
    let array = views(array.clone());
    let texts: Result<StringViewArray> = array.as_binary_view().iter().map(|row| row.map(text).transpose()).collect();
    widen(Arc::new(texts?), &Type::Text, &Type::Numeric)
}

/// DuckDB writes minus infinity as the negated maximum.
fn date(days: i32) -> Option<i32> {
    let days = if days == -i32::MAX { i32::MIN } else { days };
    if is_finite_date(days) { checked_date(days.into()).ok() } else { Some(days) }
}

fn time(count: i64, unit: Unit) -> Option<i64> {
    unit.micros(count).filter(|micros| (0..=DAY).contains(micros))
}

fn timestamp(count: i64, unit: Unit) -> Option<i64> {
    match count {
        i64::MAX => Some(i64::MAX),
        count if count <= -i64::MAX => Some(i64::MIN),
        count => checked_timestamp(0, unit.micros(count)?).ok(),
    }
}

/// Nanoseconds into the day, then the Julian day. Far dates do not fit in 64 bits of nanoseconds.
fn int96(bytes: &[u8]) -> Option<i64> {
    let (nanos, day) = bytes.split_first_chunk()?;
    let days = i64::from(i32::from_le_bytes(day.try_into().ok()?)) - UNIX_JULIAN_DAY;
    checked_timestamp(days, i64::from_le_bytes(*nanos).div_euclid(1000)).ok()
}

/// Unsigned months, days and milliseconds.
fn interval(bytes: &[u8]) -> Option<i128> {
    let &[months, days, millis] = bytes.as_chunks().0 else { return None };
    let [months, days, millis] = [months, days, millis].map(u32::from_le_bytes);
    Some(Interval { months: months as i32, days: days as i32, micros: i64::from(millis) * 1000 }.pack())
}
