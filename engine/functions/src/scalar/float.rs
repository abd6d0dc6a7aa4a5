//! Mathematics on floats.

use std::f64::consts::PI;

use arrow::array::ArrayRef;
use oribi_types::numeric::{Numeric, logarithm_domain_error, negative_root_error, power_domain_error};
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::FLOATS;
use crate::Expr;
use crate::kernel::Call;
use crate::registry::Registry;

const RADIANS_PER_DEGREE: f64 = PI / 180.0;

pub fn register(r: &mut Registry) {
    for ty in FLOATS {
        r.scalar(format!("abs({ty}) -> {ty}"), |c| c.map1(f64::abs)).alias("@");
    }
    r.scalar("ceil(float8) -> float8", |c| c.map1(f64::ceil)).alias("ceiling");
    r.scalar("floor(float8) -> float8", |c| c.map1(f64::floor));
    r.scalar("round(float8) -> float8", |c| c.map1(f64::round_ties_even));
    r.scalar("trunc(float8) -> float8", |c| c.map1(f64::trunc));
    r.scalar("sign(float8) -> float8", |c| map(c, |x| Ok(f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)))));
    r.scalar("sqrt(float8) -> float8", |c| map(c, |x| if x < 0.0 { Err(negative_root_error()) } else { Ok(x.sqrt()) }))
        .alias("|/");
    r.scalar("cbrt(float8) -> float8", |c| map(c, |x| Ok(x.cbrt()))).alias("||/");
    r.scalar("exp(float8) -> float8", |c| map(c, |x| in_range(x.exp(), x.is_finite(), true)));
    r.scalar("ln(float8) -> float8", |c| map(c, |x| positive(x).map(f64::ln)));
    r.scalar("log(float8) -> float8", |c| map(c, |x| positive(x).map(f64::log10))).alias("log10");
    r.scalar("power(float8, float8) -> float8", |c| c.map2(power)).alias("pow").alias("^");
    r.rewrite("pi() -> float8", |_, _| Ok(Expr::literal(Value::Float(PI), Type::Float8)));
    r.scalar("gen_random_uuid() -> uuid", |c| c.map0(|| uuid::Uuid::new_v4().as_u128().cast_signed())).volatile();
    r.scalar("random() -> float8", |c| c.map0(rand::random::<f64>)).volatile();
    r.scalar("degrees(float8) -> float8", |c| map(c, |x| in_range(x / RADIANS_PER_DEGREE, x.is_finite(), x != 0.0)));
    r.scalar("radians(float8) -> float8", |c| map(c, |x| in_range(x * RADIANS_PER_DEGREE, x.is_finite(), x != 0.0)));

    r.scalar("sin(float8) -> float8", |c| map(c, |x| angle(x).map(f64::sin)));
    r.scalar("cos(float8) -> float8", |c| map(c, |x| angle(x).map(f64::cos)));
    r.scalar("tan(float8) -> float8", |c| map(c, |x| angle(x).map(f64::tan)));
    r.scalar("cot(float8) -> float8", |c| map(c, |x| angle(x).map(|x| 1.0 / x.tan())));
    r.scalar("asin(float8) -> float8", |c| map(c, |x| ratio(x).map(f64::asin)));
    r.scalar("acos(float8) -> float8", |c| map(c, |x| ratio(x).map(f64::acos)));
    r.scalar("atan(float8) -> float8", |c| map(c, |x| Ok(x.atan())));
    r.scalar("atan2(float8, float8) -> float8", |c| c.map2(f64::atan2));

    r.scalar("sind(float8) -> float8", |c| map(c, |x| sine_and_cosine(x).map(|(sine, _)| sine)));
    r.scalar("cosd(float8) -> float8", |c| map(c, |x| sine_and_cosine(x).map(|(_, cosine)| cosine)));
    r.scalar("tand(float8) -> float8", |c| {
        map(c, |x| sine_and_cosine(x).map(|(sine, cosine)| slope(sine / cosine, false)))
    });
    r.scalar("cotd(float8) -> float8", |c| {
        map(c, |x| sine_and_cosine(x).map(|(sine, cosine)| slope(cosine / sine, true)))
    });
    r.scalar("asind(float8) -> float8", |c| map(c, |x| ratio(x).map(|x| arcsine_degrees(x.abs()).copysign(x))));
    r.scalar("acosd(float8) -> float8", |c| {
        map(c, |x| ratio(x).map(|x| if x < 0.0 { 90.0 + arcsine_degrees(-x) } else { arccosine_degrees(x) }))
    });
    r.scalar("atand(float8) -> float8", |c| map(c, |x| Ok(x.atan() / 1_f64.atan() * 45.0)));
    r.scalar("atan2d(float8, float8) -> float8", |c| c.map2(|y: f64, x: f64| y.atan2(x) / 1_f64.atan() * 45.0));

    r.scalar("sinh(float8) -> float8", |c| map(c, |x| Ok(x.sinh())));
    r.scalar("cosh(float8) -> float8", |c| map(c, |x| Ok(x.cosh())));
    r.scalar("tanh(float8) -> float8", |c| map(c, |x| Ok(x.tanh())));
    r.scalar("asinh(float8) -> float8", |c| map(c, |x| Ok(libm::asinh(x))));
    r.scalar("acosh(float8) -> float8", |c| map(c, |x| within(x, x < 1.0).map(libm::acosh)));
    r.scalar("atanh(float8) -> float8", |c| map(c, |x| ratio(x).map(libm::atanh)));

    r.scalar("width_bucket(float8, float8, float8, int4) -> int4", |c| c.map4(float_bucket));
    r.scalar("width_bucket(numeric, numeric, numeric, int4) -> int4", |c| c.map4(numeric_bucket));
}

/// One loop for all the functions that cost more than the call through a pointer.
fn map<'a>(call: &'a Call<'a>, f: fn(f64) -> Result<f64>) -> Result<ArrayRef> {
    call.map1(f)
}

/// Rejects an infinity made from `finite` inputs, and a zero where the true result is `nonzero`.
fn in_range(result: f64, finite: bool, nonzero: bool) -> Result<f64> {
    match result {
        _ if finite && result.is_infinite() => Err(Error::float_overflow()),
        0.0 if finite && nonzero => Err(Error::float_underflow()),
        _ => Ok(result),
    }
}

fn positive(x: f64) -> Result<f64> {
    if x <= 0.0 { Err(logarithm_domain_error(x == 0.0)) } else { Ok(x) }
}

fn within(x: f64, outside: bool) -> Result<f64> {
    if outside { Err(error!(NumericValueOutOfRange, "input is out of range")) } else { Ok(x) }
}

fn angle(x: f64) -> Result<f64> {
    within(x, x.is_infinite())
}

fn ratio(x: f64) -> Result<f64> {
    within(x, x.abs() > 1.0)
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    if (base == 0.0 && exponent < 0.0) || (base < 0.0 && exponent.floor() < exponent) {
        return Err(power_domain_error(base == 0.0));
    }
    in_range(base.powf(exponent), base.is_finite() && exponent.is_finite(), base != 0.0)
}

/// Of an angle in degrees. Each stretch is scaled so that 30, 60 and 90 degrees give exact results.
fn sine_and_cosine(degrees: f64) -> Result<(f64, f64)> {
    let to_30 = |x: f64| (x * RADIANS_PER_DEGREE).sin() / (30.0 * RADIANS_PER_DEGREE).sin() / 2.0;
    let to_60 = |x: f64| 1.0 - (1.0 - (x * RADIANS_PER_DEGREE).cos()) / (1.0 - (60.0 * RADIANS_PER_DEGREE).cos()) / 2.0;
    let turn = angle(degrees)? % 360.0;
    let size = if turn < 0.0 { -turn } else { turn };
    let half = if size > 180.0 { 360.0 - size } else { size };
    let x = if half > 90.0 { 180.0 - half } else { half };
    let sine = if x <= 30.0 { to_30(x) } else { to_60(90.0 - x) };
    let cosine = if x <= 60.0 { to_60(x) } else { to_30(90.0 - x) };
    Ok((if (turn < 0.0) != (size > 180.0) { -sine } else { sine }, if half > 90.0 { -cosine } else { cosine }))
}

/// Scales a tangent, or its `inverse`, so that 45 degrees gives exactly one.
fn slope(quotient: f64, inverse: bool) -> f64 {
    let (sine, cosine) = sine_and_cosine(45.0).unwrap_or((1.0, 1.0));
    quotient / if inverse { cosine / sine } else { sine / cosine } + 0.0
}

fn arcsine_degrees(x: f64) -> f64 {
    if x <= 0.5 { x.asin() / 0.5_f64.asin() * 30.0 } else { 90.0 - x.acos() / 0.5_f64.acos() * 60.0 }
}

fn arccosine_degrees(x: f64) -> f64 {
    if x <= 0.5 { 90.0 - arcsine_degrees(x) } else { x.acos() / 0.5_f64.acos() * 60.0 }
}

/// The bucket of `x`, given how to count the whole buckets between `low` and an `x` that is within the bounds.
fn bucket<T: PartialOrd>(
    [x, low, high]: [&T; 3],
    count: i32,
    (any_nan, finite_bounds): (bool, bool),
    buckets_before: impl FnOnce() -> Result<i64>,
) -> Result<i64> {
    let ascending = low < high;
    let problem = match () {
        () if count <= 0 => "count must be greater than zero",
        () if any_nan => "operand, lower bound, and upper bound cannot be NaN",
        () if !finite_bounds => "lower and upper bounds must be finite",
        () if low == high => "lower bound cannot equal upper bound",
        () if if ascending { x < low } else { x > low } => return Ok(0),
        () if if ascending { x >= high } else { x <= high } => return Ok(i64::from(count) + 1),
        () => return Ok(buckets_before()? + 1),
    };
    bail!(InvalidArgumentForWidthBucketFunction, "{problem}")
}

fn float_bucket(x: f64, low: f64, high: f64, count: i32) -> Result<i64> {
    let classes = (x.is_nan() || low.is_nan() || high.is_nan(), low.is_finite() && high.is_finite());
    bucket([&x, &low, &high], count, classes, || match f64::from(count) * (x - low) / (high - low) {
        buckets if buckets.is_finite() => Ok(buckets as i64),
        _ => Err(Error::out_of_range(&Type::Int4)),
    })
}

fn numeric_bucket(x: Numeric, low: Numeric, high: Numeric, count: i32) -> Result<i64> {
    let classes = (x.is_nan() || low.is_nan() || high.is_nan(), low.is_finite() && high.is_finite());
    bucket([&x, &low, &high], count, classes, || {
        let buckets = x.sub(&low)?.mul(&i64::from(count).into())?.div(&high.sub(&low)?)?;
        Ok(buckets.floor().to_scaled(0).unwrap_or_default() as i64)
    })
}
