//! `+`, `-`, `*`, `/` and `%` on numbers.
//!
//! A loop only notes that some slot failed, so that it vectorises. A second look then finds the row, if it is not a NULL's.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use oribi_types::numeric::{Numeric, POWERS_OF_TEN, Scaled, checked_multiply};
use oribi_types::{Error, Result, Type};

use crate::Arithmetic::{self, Add, Divide, Multiply, Remainder, Subtract};
use crate::kernel::{Call, Datum};

/// Applies `operation`, which gives a result and whether it failed, to each pair.
fn zip<T: ArrowPrimitiveType>(
    [left, right]: [&Datum; 2],
    nulls: &Option<NullBuffer>,
    operation: impl Fn(T::Native, T::Native) -> (T::Native, bool),
    error: &dyn Fn(T::Native, T::Native) -> Error,
) -> Result<ArrayRef> {
    let (a, b) = (left.array.as_primitive::<T>().values(), right.array.as_primitive::<T>().values());
    let mut failed = false;
    let mut apply = |a, b| {
        let (result, failure) = operation(a, b);
        failed |= failure;
        result
    };
    let (first_a, first_b) = (a[0], b[0]);
    let values: Vec<T::Native> = match (left.constant, right.constant) {
        (false, true) => a.iter().map(|a| apply(*a, first_b)).collect(),
        (true, false) => b.iter().map(|b| apply(first_a, *b)).collect(),
        _ => a.iter().zip(b.iter()).map(|(a, b)| apply(*a, *b)).collect(),
    };
    if failed {
        let rows = (0..values.len()).filter(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)));
        let mut pairs = rows.map(|row| (a[left.index(row)], b[right.index(row)]));
        if let Some((a, b)) = pairs.find(|(a, b)| operation(*a, *b).1) {
            return Err(error(a, b));
        }
    }
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.clone())))
}

pub fn calculate<'a>(arithmetic: Arithmetic, call: &'a Call<'a>) -> Result<ArrayRef> {
    let (operands, nulls) = ([&call.arguments[0], &call.arguments[1]], &call.nulls);
    macro_rules! integers {
        ($arrow:ty, $native:ty, $wide:ty) => {{
            let error = &|_, b| if b == 0 { Error::division_by_zero() } else { Error::out_of_range(call.result) };
            let add =
                |a: $native, b: $native| (a.wrapping_add(b), (a ^ a.wrapping_add(b)) & (b ^ a.wrapping_add(b)) < 0);
            let subtract = |a: $native, b: $native| (a.wrapping_sub(b), (a ^ b) & (a ^ a.wrapping_sub(b)) < 0);
            let multiply = |a: $native, b: $native| {
                let product = <$wide>::from(a) * <$wide>::from(b);
                (product as $native, product != <$wide>::from(product as $native))
            };
            let divide = |a: $native, b: $native| if b == 0 { (0, true) } else { a.overflowing_div(b) };
            let remainder = |a: $native, b: $native| if b == 0 { (0, true) } else { (a.wrapping_rem(b), false) };
            match arithmetic {
                Add => zip::<$arrow>(operands, nulls, add, error),
                Subtract => zip::<$arrow>(operands, nulls, subtract, error),
                Multiply => zip::<$arrow>(operands, nulls, multiply, error),
                Divide => zip::<$arrow>(operands, nulls, divide, error),
                Remainder => zip::<$arrow>(operands, nulls, remainder, error),
            }
        }};
    }
    macro_rules! floats {
        ($arrow:ty, $native:ty) => {{
            let overflows =
                |a: $native, b: $native, result: $native| result.is_infinite() & a.is_finite() & b.is_finite();
            let underflows =
                |a: $native, b: $native, result: $native| (result == 0.0) & (a != 0.0) & (b != 0.0) & b.is_finite();
            let add = |a: $native, b: $native| (a + b, overflows(a, b, a + b));
            let subtract = |a: $native, b: $native| (a - b, overflows(a, b, a - b));
            let multiply = |a: $native, b: $native| (a * b, overflows(a, b, a * b) | underflows(a, b, a * b));
            let divide = |a: $native, b: $native| {
                (a / b, ((b == 0.0) & !a.is_nan()) | overflows(a, b, a / b) | underflows(a, b, a / b))
            };
            let error = &|a: $native, b: $native| match arithmetic {
                Divide if b == 0.0 => Error::division_by_zero(),
                Divide if a / b == 0.0 => Error::float_underflow(),
                Multiply if a * b == 0.0 => Error::float_underflow(),
                _ => Error::float_overflow(),
            };
            match arithmetic {
                Add => zip::<$arrow>(operands, nulls, add, error),
                Subtract => zip::<$arrow>(operands, nulls, subtract, error),
                Multiply => zip::<$arrow>(operands, nulls, multiply, error),
                Divide => zip::<$arrow>(operands, nulls, divide, error),
                Remainder => Err(Error::internal("floats have no remainder")),
            }
        }};
    }
    match call.result {
        Type::Int2 => integers!(Int16Type, i16, i32),
        Type::Int4 => integers!(Int32Type, i32, i64),
        Type::Int8 => integers!(Int64Type, i64, i128),
        Type::Float4 => floats!(Float32Type, f32),
        Type::Float8 => floats!(Float64Type, f64),
        Type::Decimal { precision, scale } => decimals(arithmetic, call, *precision, *scale),
        Type::Numeric => numerics(arithmetic, call),
        other => Err(Error::internal(format!("arithmetic on {other}"))),
    }
}

fn numerics<'a>(arithmetic: Arithmetic, call: &'a Call<'a>) -> Result<ArrayRef> {
    let ([a, b], operation) = ([0, 1].map(|side| call.reader::<Numeric>(side)), arithmetic.on_numerics());
    let any = &|row| operation(&a.get(row), &b.get(row)).map(Some);
    match arithmetic {
        Add => call.map_numerics(|row| a.scaled(row)?.checked_add(b.scaled(row)?), any),
        Subtract => call.map_numerics(|row| a.scaled(row)?.checked_sub(b.scaled(row)?), any),
        Multiply => call.map_numerics(|row| a.scaled(row)?.checked_mul(b.scaled(row)?), any),
        Divide => {
            let scale = |row| Some(a.scaled(row)?.quotient_scale(b.scaled(row)?));
            let scales: Vec<Option<u32>> = (0..call.rows).map(scale).collect();
            call.map_numerics(|row| a.scaled(row)?.div_to_scale(b.scaled(row)?, scales[row]?), any)
        }
        Remainder => call.map_numerics(|_| None, any),
    }
}

const DECIMAL_LIMIT: u128 = POWERS_OF_TEN[Type::MAX_DECIMAL_PRECISION as usize].unsigned_abs();

/// The result's precision bounds its values, so only one that was capped can overflow.
fn decimals(arithmetic: Arithmetic, call: &Call, precision: u8, scale: u8) -> Result<ArrayRef> {
    let error = &|_, _| Error::out_of_range(call.result);
    let checked =
        |result: Option<i128>| (result.unwrap_or(0), result.is_none_or(|r| r.unsigned_abs() >= DECIMAL_LIMIT));
    if arithmetic == Multiply {
        let operands = [&call.arguments[0], &call.arguments[1]];
        return match precision < Type::MAX_DECIMAL_PRECISION {
            true => zip::<Decimal128Type>(operands, &call.nulls, |a, b| (a.wrapping_mul(b), false), error),
            false => zip::<Decimal128Type>(operands, &call.nulls, |a, b| checked(checked_multiply(a, b)), error),
        };
    }
    let aligned = |side: usize| -> Result<Datum> {
        let Datum { array, constant } = &call.arguments[side];
        let places = scale - call.types[side].as_decimal().map_or(0, |(_, scale)| scale);
        let array =
            if places == 0 { array.clone() } else { rescale(array, places.into(), DECIMAL_LIMIT, &|| error(0, 0))? };
        Ok(Datum { array, constant: *constant })
    };
    let operands = [&aligned(0)?, &aligned(1)?];
    match arithmetic {
        Add => zip::<Decimal128Type>(operands, &call.nulls, |a, b| checked(a.checked_add(b)), error),
        Subtract => zip::<Decimal128Type>(operands, &call.nulls, |a, b| checked(a.checked_sub(b)), error),
        _ => Err(Error::internal("decimals divide as numerics")),
    }
}

/// Moves the point of decimals by `places`, rounding if to the left. The results must be smaller than `limit`.
pub fn rescale(array: &ArrayRef, places: i32, limit: u128, error: &dyn Fn() -> Error) -> Result<ArrayRef> {
    if array.is_empty() {
        return Ok(array.clone());
    }
    let unit = POWERS_OF_TEN[places.unsigned_abs() as usize];
    let unit = Datum { array: Arc::new(PrimitiveArray::<Decimal128Type>::from_value(unit, 1)), constant: true };
    let (operands, nulls) = ([&Datum::column(array.clone()), &unit], &array.nulls().cloned());
    let checked = |result: Option<i128>| (result.unwrap_or(0), result.is_none_or(|r| r.unsigned_abs() >= limit));
    if places >= 0 {
        return zip::<Decimal128Type>(operands, nulls, |a, unit| checked(checked_multiply(a, unit)), &|_, _| error());
    }
    let round =
        |unscaled, _| checked(Scaled { unscaled, scale: places.unsigned_abs() }.round(0).map(|whole| whole.unscaled));
    zip::<Decimal128Type>(operands, nulls, round, &|_, _| error())
}
