//! Mathematics on integers and numerics.

use arrow::array::ArrayRef;
use num_integer::Integer;
use oribi_types::numeric::{Numeric, POWERS_OF_TEN, checked_multiply};
use oribi_types::{Error, Result, Type, Value};

use super::INTEGERS;
use super::operator::same_type;
use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Arithmetic, Expr, ExprKind, Function};

pub fn register(r: &mut Registry) {
    for ty in INTEGERS {
        r.scalar(format!("abs({ty}) -> {ty}"), |c| c.map1(|n: i64| fit(c, n.unsigned_abs().into()))).alias("@");
        r.scalar(format!("&({ty}, {ty}) -> {ty}"), |c| c.map2(|a: i64, b: i64| a & b));
        r.scalar(format!("|({ty}, {ty}) -> {ty}"), |c| c.map2(|a: i64, b: i64| a | b));
        r.scalar(format!("#({ty}, {ty}) -> {ty}"), |c| c.map2(|a: i64, b: i64| a ^ b));
        r.scalar(format!("~({ty}) -> {ty}"), |c| c.map1(|n: i64| !n));
    }
    r.scalar("<<(int2, int4) -> int2", |c| c.map2(|n: i32, by: i32| n.wrapping_shl(by as u32) as i16));
    r.scalar("<<(int4, int4) -> int4", |c| c.map2(|n: i32, by: i32| n.wrapping_shl(by as u32)));
    r.scalar("<<(int8, int4) -> int8", |c| c.map2(|n: i64, by: i32| n.wrapping_shl(by as u32)));
    r.scalar(">>(int2, int4) -> int2", |c| c.map2(|n: i32, by: i32| n.wrapping_shr(by as u32) as i16));
    r.scalar(">>(int4, int4) -> int4", |c| c.map2(|n: i32, by: i32| n.wrapping_shr(by as u32)));
    r.scalar(">>(int8, int4) -> int8", |c| c.map2(|n: i64, by: i32| n.wrapping_shr(by as u32)));
    for ty in ["int4", "int8"] {
        r.scalar(format!("gcd({ty}, {ty}) -> {ty}"), |c| c.map2(|a: i128, b: i128| fit(c, a.gcd(&b))));
        r.scalar(format!("lcm({ty}, {ty}) -> {ty}"), |c| c.map2(|a: i128, b: i128| fit(c, a.lcm(&b))));
    }
    r.scalar("factorial(int8) -> numeric", |c| c.map1(Numeric::factorial)).sized_by(0..1);
    r.scalar("gcd(numeric, numeric) -> numeric", |c| c.map2(|a: Numeric, b: Numeric| a.gcd(&b)));
    r.scalar("lcm(numeric, numeric) -> numeric", |c| c.map2(|a: Numeric, b: Numeric| a.lcm(&b)));
    r.scalar("div(numeric, numeric) -> numeric", |c| c.map2(|a: Numeric, b: Numeric| a.div_trunc(&b)));
    r.scalar("sqrt(numeric) -> numeric", |c| c.map1(|x: Numeric| x.sqrt()));
    r.scalar("exp(numeric) -> numeric", |c| c.map1(|x: Numeric| x.exp())).sized_by(0..1);
    r.scalar("ln(numeric) -> numeric", |c| c.map1(|x: Numeric| x.ln()));
    r.scalar("log(numeric) -> numeric", |c| c.map1(|x: Numeric| x.log(&10.into()))).alias("log10");
    r.scalar("log(numeric, numeric) -> numeric", |c| c.map2(|base: Numeric, x: Numeric| x.log(&base)));
    r.scalar("power(numeric, numeric) -> numeric", |c| c.map2(|x: Numeric, y: Numeric| x.pow(&y)))
        .sized_by(0..2)
        .alias("pow")
        .alias("^");
    r.scalar("scale(numeric) -> int4", |c| c.map1(|x: Numeric| x.is_finite().then(|| x.scale() as i32)));
    r.scalar("min_scale(numeric) -> int4", |c| c.map1(|x: Numeric| x.is_finite().then(|| x.trimmed().scale() as i32)));
    r.scalar("trim_scale(numeric) -> numeric", |c| c.map1(|x: Numeric| x.trimmed()));
    r.scalar("numeric_typmod(numeric, int4, int4) -> numeric", |c| {
        c.map3(|x: Numeric, precision: i32, scale: i32| x.constrain(precision, scale))
    })
    .internal();

    r.scalar("abs(numeric) -> numeric", |c| at_known_scale(c, |x, _| x.abs())).prepare(same_type).alias("@");
    r.scalar("sign(numeric) -> numeric", |c| {
        at_known_scale(c, |x, _| if x.is_nan() { Numeric::NAN } else { i64::from(x.signum()).into() })
    })
    .prepare(rounding);
    for parameters in ["numeric", "numeric, int4"] {
        r.scalar(format!("round({parameters}) -> numeric"), |c| at_known_scale(c, Numeric::round))
            .prepare(rounding)
            .sized_by(1..2);
        r.scalar(format!("trunc({parameters}) -> numeric"), |c| at_known_scale(c, Numeric::trunc))
            .prepare(rounding)
            .sized_by(1..2);
    }
    r.scalar("ceil(numeric) -> numeric", |c| at_known_scale(c, |x, _| x.ceil())).prepare(rounding).alias("ceiling");
    r.rewrite("floor(numeric) -> numeric", floor);
    r.scalar("numeric_floor(numeric) -> numeric", |c| at_known_scale(c, |x, _| x.floor())).prepare(rounding).internal();
    r.scalar("floor_quotient(numeric, numeric) -> numeric", floor_quotient).internal();
}

fn fit(call: &Call, value: i128) -> Result<i64> {
    i64::try_from(value).map_err(|_| Error::out_of_range(call.result))
}

/// A decimal stays one when it is rounded to a number of places that the query fixes.
fn rounding(mut arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let places = match arguments.get(1).map(Expr::as_literal) {
        None => Some(0),
        Some(Some(Value::Int(places))) => Some(*places.max(&0)),
        Some(_) => None,
    };
    let decimal = arguments[0].to_decimal().filter(|_| arguments[0].as_literal().is_none());
    if let (Some(decimal), Some(places)) = (decimal, places)
        && let Type::Decimal { precision, scale } = decimal.ty
    {
        let carry = i64::from(places < scale.into() || arguments.len() > 1);
        let precision = i64::from(precision.saturating_sub(scale)) + places + carry;
        if precision <= Type::MAX_DECIMAL_PRECISION.into() {
            arguments[0] = decimal;
            return Ok((arguments, Type::Decimal { precision: precision.max(1) as u8, scale: places as u8 }));
        }
    }
    Ok((arguments, Type::Numeric))
}

/// Maps a number and an optional count of places to either form of numeric.
fn at_known_scale<'a>(call: &'a Call<'a>, f: impl Fn(&Numeric, i32) -> Numeric) -> Result<ArrayRef> {
    let (numbers, places) = (call.reader::<Numeric>(0), call.optional::<i32>(1));
    let result = |row| f(&numbers.get(row), places(row).unwrap_or(0));
    match *call.result {
        Type::Decimal { precision, scale } => call.map_rows(|row| result(row).to_decimal(precision, scale)),
        _ => call.map_rows(result),
    }
}

/// `floor(a / b)` on decimals, the usual way to put times and amounts in buckets, needs no fraction.
fn floor(_: Function, arguments: Vec<Expr>) -> Result<Expr> {
    if let ExprKind::Arithmetic(Arithmetic::Divide, dividend, divisor) = &arguments[0].kind
        && let (Some(dividend), Some(divisor)) = (dividend.to_decimal(), divisor.to_decimal())
        && let (Type::Decimal { precision, scale }, Type::Decimal { scale: divisor_scale, .. }) =
            (&dividend.ty, &divisor.ty)
        && let precision = precision.saturating_sub(*scale) + divisor_scale + 1
        && precision <= Type::MAX_DECIMAL_PRECISION
    {
        let function = Function::find("floor_quotient", &[Type::Numeric, Type::Numeric])?;
        return Ok(Expr {
            kind: ExprKind::Call(function, vec![dividend, divisor]),
            ty: Type::Decimal { precision, scale: 0 },
        });
    }
    Expr::call("numeric_floor", vec![arguments[0].clone().cast(&Type::Numeric)])
}

fn floor_quotient<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    /// A quotient has 16 digits, so for smaller dividends its rounding cannot reach the next whole number.
    const EXACT_BELOW: u64 = 10_u64.pow(16);
    let [scale, divisor_scale] = [0, 1].map(|side| call.types[side].as_decimal().map_or(0, |(_, scale)| scale));
    let unit = |from: u8, to: u8| POWERS_OF_TEN[usize::from(to.saturating_sub(from))];
    let (dividend_unit, divisor_unit) = (unit(scale, divisor_scale), unit(divisor_scale, scale));
    let narrow = |value, unit| checked_multiply(value, unit).and_then(|aligned| i64::try_from(aligned).ok());
    call.map2(|a: i128, b: i128| match (narrow(a, dividend_unit), narrow(b, divisor_unit)) {
        (Some(a), Some(b)) if a.unsigned_abs() < EXACT_BELOW && b != 0 => Ok(i128::from(Integer::div_floor(&a, &b))),
        _ => {
            let quotient = Numeric::from_scaled(a, scale.into()).div(&Numeric::from_scaled(b, divisor_scale.into()))?;
            quotient.floor().to_decimal(Type::MAX_DECIMAL_PRECISION, 0)
        }
    })
}
