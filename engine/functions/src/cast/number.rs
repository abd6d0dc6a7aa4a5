//! Casts among integers, floats, numerics, booleans and OIDs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array, Float64Array, Int64Array};
use oribi_types::numeric::{Numeric, POWERS_OF_TEN, field_overflow};
use oribi_types::{Error, Result, Type, bail, text};

use super::Coercion::{Assignment, Explicit, Implicit};
use super::unchanged;
use crate::evaluator::rescale;
use crate::kernel::{Call, Input, Kernel, narrow_floats, narrow_integers};
use crate::registry::Registry;

/// A cast to a later type is implicit.
const NUMBERS: [&str; 6] = ["int2", "int4", "int8", "numeric", "float4", "float8"];
const OIDS: [&str; 7] = ["oid", "regclass", "regtype", "regproc", "regprocedure", "regnamespace", "regrole"];

pub fn register(r: &mut Registry) {
    for (from_rank, from) in NUMBERS.into_iter().enumerate() {
        for (to_rank, to) in NUMBERS.into_iter().enumerate() {
            let kernel: Kernel = match to {
                "numeric" => to_numeric,
                "float4" | "float8" => to_float,
                _ => to_integer,
            };
            r.cast(from, to, if from_rank <= to_rank { Implicit } else { Assignment }, kernel);
        }
    }
    r.cast("bool", "int4", Explicit, |c| c.map1(|value: bool| i32::from(value)));
    r.cast("int4", "bool", Explicit, |c| c.map1(|value: i32| value != 0));
    for oid in OIDS {
        for narrow in ["int2", "int4"] {
            r.cast(narrow, oid, Implicit, |c| c.map1(|value: i32| i64::from(value.cast_unsigned())));
        }
        r.cast("int8", oid, Implicit, |c| {
            c.map1(|value: i64| u32::try_from(value).map(i64::from).map_err(|_| Error::out_of_range(&Type::Oid)))
        });
        r.cast(oid, "int4", Assignment, |c| c.map1(|oid: i64| oid as i32));
        r.cast(oid, "int8", Assignment, unchanged);
        r.cast(oid, "oid", Implicit, unchanged);
        r.cast("oid", oid, Implicit, unchanged);
    }
    r.cast("regproc", "regprocedure", Implicit, unchanged);
    r.cast("regprocedure", "regproc", Implicit, unchanged);
}

fn to_integer<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (array, from, to) = (&call.arguments[0].array, &call.types[0], call.result);
    match from {
        _ if from.is_integer() => narrow_integers(Int64Array::new(i64::source(array, from), call.nulls.clone()), to),
        _ if from.is_float() => call.map1(|value: f64| match value.round_ties_even() {
            rounded if (i64::MIN as f64..-(i64::MIN as f64)).contains(&rounded) => Ok(rounded as i64),
            _ => Err(Error::out_of_range(to)),
        }),
        _ => call.map1(|value: Numeric| {
            if !value.is_finite() {
                bail!(
                    FeatureNotSupported,
                    "cannot convert {} to {to}",
                    if value.is_nan() { "NaN" } else { "infinity" }
                );
            }
            value.to_scaled(0).and_then(|whole| i64::try_from(whole).ok()).ok_or_else(|| Error::out_of_range(to))
        }),
    }
}

fn to_float<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (array, from, to) = (&call.arguments[0].array, &call.types[0], call.result);
    match to {
        _ if from.is_float() => narrow_floats(Float64Array::new(f64::source(array, from), call.nulls.clone()), to),
        Type::Float4 if from.is_integer() => call.map1(|value: i64| value as f32),
        _ if from.is_integer() => {
            let values = i64::source(array, from).iter().map(|value| *value as f64).collect();
            Ok(Arc::new(Float64Array::new(values, call.nulls.clone())))
        }
        Type::Float8 if let Some(values) = exact_doubles(array, from) => {
            Ok(Arc::new(Float64Array::new(values.into(), call.nulls.clone())))
        }
        _ => call.map1(|value: Numeric| match (to == &Type::Float8).then(|| value.to_f64()) {
            Some(float) if float.is_normal() || value.is_zero() => Ok(float),
            _ => text::parse_float(&value.to_string(), to),
        }),
    }
}

/// Where a decimal's integer and its power of ten are both exact as doubles, one division rounds correctly.
fn exact_doubles(array: &ArrayRef, ty: &Type) -> Option<Vec<f64>> {
    let (_, scale) = ty.as_decimal().filter(|(_, scale)| *scale <= 22)?;
    let (values, divisor) = (i128::source(array, ty), POWERS_OF_TEN[usize::from(scale)] as f64);
    let exact = values.iter().fold(0, |bits, value| bits | value.unsigned_abs()) >> f64::MANTISSA_DIGITS == 0;
    exact.then(|| values.iter().map(|value| *value as i64 as f64 / divisor).collect())
}

fn to_numeric<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (array, from) = (&call.arguments[0].array, &call.types[0]);
    let from_float =
        |value: f64| if *from == Type::Float4 { Numeric::from_f32(value as f32) } else { Numeric::from_f64(value) };
    let Type::Decimal { precision, scale } = *call.result else {
        return if from.is_float() { call.map1(from_float) } else { call.map1(|value: Numeric| value) };
    };
    match from.as_decimal() {
        Some((from_precision, from_scale)) => {
            let wide: ArrayRef = Arc::new(Decimal128Array::new(i128::source(array, from), array.nulls().cloned()));
            if scale == from_scale && precision >= from_precision {
                return Ok(wide);
            }
            let (places, limit) = (i32::from(scale) - i32::from(from_scale), POWERS_OF_TEN[usize::from(precision)]);
            rescale(&wide, places, limit.unsigned_abs(), &|| field_overflow(precision.into(), scale.into()))
        }
        None if from.is_float() => call.map1(|value: f64| from_float(value).to_decimal(precision, scale)),
        None => call.map1(|value: Numeric| value.to_decimal(precision, scale)),
    }
}
