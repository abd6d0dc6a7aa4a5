//! Roots, logarithms and powers of numerics, correctly rounded to the scales that PostgreSQL chooses.
//!
//! The series run on big integers that stand for multiples of `2^-bits`.

use std::f64::consts::{LN_10, LOG10_E};

use num_bigint::BigInt;
use num_traits::{One, Signed, Zero};

use super::integer::Integer;
use super::{GROUP, MAX_INEXACT_SCALE, MAX_WHOLE_DIGITS, MIN_SIGNIFICANT_DIGITS, Numeric, inexact_scale};
use crate::{Error, Result, Type, bail, error};

/// `exp` overflows from here, and is zero from the negative of it.
const MAX_EXPONENT: f64 = 6000.0;
/// Extra precision, which absorbs the error of every step of a series.
const GUARD_BITS: u64 = 64;

fn overflow() -> Error {
    Error::out_of_range(&Type::Numeric)
}

pub fn logarithm_domain_error(is_zero: bool) -> Error {
    error!(
        InvalidArgumentForLogarithm,
        "cannot take logarithm of {}",
        if is_zero { "zero" } else { "a negative number" }
    )
}

pub fn negative_root_error() -> Error {
    error!(InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
}

pub fn power_domain_error(base_is_zero: bool) -> Error {
    match base_is_zero {
        true => error!(InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined"),
        false => error!(
            InvalidArgumentForPowerFunction,
            "a negative number raised to a non-integer power yields a complex result"
        ),
    }
}

fn bits_for(digits: i64) -> u64 {
    digits.max(0) as u64 * 10 / 3 + GUARD_BITS
}

fn ten_to(exponent: u32) -> BigInt {
    Integer::power_of_ten(exponent).big().into_owned()
}

/// `ln(numerator / denominator)` for a ratio near one, by the series of `2 atanh`.
fn ln_near_one(numerator: &BigInt, denominator: &BigInt, bits: u64) -> BigInt {
    let z = ((numerator - denominator) << bits) / (numerator + denominator);
    let square = (&z * &z) >> bits;
    let (mut power, mut sum, mut divisor) = (z.abs(), BigInt::zero(), 1_u32);
    while !power.is_zero() {
        sum += &power / divisor;
        power = (power * &square) >> bits;
        divisor += 2;
    }
    sum * z.signum() * 2
}

fn exp_fixed(x: &BigInt, bits: u64) -> BigInt {
    // The series converges fast once the argument is halved to under 2^-8; squaring undoes the halving.
    let halvings = (x.bits() + 8).saturating_sub(bits);
    let small = x.abs() >> halvings;
    let (mut term, mut sum, mut index) = (BigInt::one() << bits, BigInt::zero(), 1_u32);
    while !term.is_zero() {
        sum += &term;
        term = ((term * &small) >> bits) / index;
        index += 1;
    }
    let result = (0..halvings).fold(sum, |value, _| (&value * &value) >> bits);
    if x.is_negative() { (BigInt::one() << (2 * bits)) / result } else { result }
}

impl Numeric {
    fn from_ratio(numerator: BigInt, denominator: BigInt, scale: u32) -> Result<Numeric> {
        Numeric::checked(Integer::from(numerator).shifted(scale).div_rounded(&denominator.into()), scale)
    }

    fn from_fixed(value: BigInt, bits: u64, scale: u32) -> Result<Numeric> {
        Numeric::from_ratio(value, BigInt::one() << bits, scale)
    }

    /// `self * factor`.
    fn times_fixed(&self, factor: BigInt) -> BigInt {
        factor * &*self.unscaled.big() / ten_to(self.scale)
    }

    fn ln_fixed(&self, bits: u64) -> BigInt {
        let (numerator, denominator) = (self.unscaled.big().abs(), ten_to(self.scale));
        let twos = numerator.bits() as i64 - denominator.bits() as i64;
        let reduced = ln_near_one(&(numerator << (-twos).max(0)), &(denominator << twos.max(0)), bits);
        if twos == 0 { reduced } else { reduced + ln_near_one(&2.into(), &1.into(), bits) * twos }
    }

    /// Roughly the logarithm of the absolute value, even beyond the range of a float.
    fn ln_estimate(&self) -> f64 {
        match self.abs().sub(&Numeric::ONE).map(|excess| excess.to_f64()) {
            Ok(excess) if excess.abs() < 0.5 => excess.ln_1p(),
            _ => {
                let digits = self.unscaled.digit_count();
                Numeric::finite(self.unscaled.abs(), digits - 1).to_f64().ln() + f64::from(self.magnitude() - 1) * LN_10
            }
        }
    }

    /// Roughly the position of the first digit of the logarithm.
    fn ln_weight(&self) -> i32 {
        match self.abs().sub(&Numeric::ONE) {
            Ok(excess) if excess.is_zero() => 0,
            Ok(excess) if excess.abs() <= Numeric::from_scaled(1, 1) => excess.magnitude() - 1,
            _ => self.ln_estimate().abs().log10() as i32,
        }
    }

    pub fn sqrt(&self) -> Result<Numeric> {
        let weight = (self.leading_group().0 + 1) * GROUP / 2 - 1;
        self.sqrt_to_scale(inexact_scale(MIN_SIGNIFICANT_DIGITS - weight, self.scale))
    }

    pub fn sqrt_to_scale(&self, scale: u32) -> Result<Numeric> {
        if self.is_negative() {
            return Err(negative_root_error());
        }
        if !self.is_finite() {
            return Ok(self.clone());
        }
        if let Some(root) = self.as_scaled().and_then(|square| square.sqrt_to_scale(scale)) {
            return Ok(root.into());
        }
        let root = self.trunc(2 * (scale as i32 + 1)).unscaled.big().sqrt();
        Ok(Numeric::finite(root.into(), scale + 1).round(scale as i32))
    }

    pub fn exp(&self) -> Result<Numeric> {
        if !self.is_finite() {
            return Ok(if self.is_negative() { Numeric::ZERO } else { self.clone() });
        }
        Numeric::exp_of(self.to_f64(), self.scale, |bits| self.times_fixed(BigInt::one() << bits))
    }

    /// `e` to a power that is near `estimate`, and that `exponent` gives to any number of bits.
    fn exp_of(estimate: f64, input_scale: u32, exponent: impl FnOnce(u64) -> BigInt) -> Result<Numeric> {
        if estimate.abs() >= MAX_EXPONENT {
            return if estimate > 0.0 { Err(overflow()) } else { Ok(Numeric::ZERO.round(MAX_INEXACT_SCALE)) };
        }
        let whole_digits = (estimate * LOG10_E) as i32;
        let scale = inexact_scale(MIN_SIGNIFICANT_DIGITS - whole_digits, input_scale);
        let bits = bits_for(i64::from(scale) + i64::from(whole_digits.max(0)));
        Numeric::from_fixed(exp_fixed(&exponent(bits), bits), bits, scale)
    }

    fn check_logarithm(&self) -> Result<()> {
        if self.is_zero() || self.is_negative() { Err(logarithm_domain_error(self.is_zero())) } else { Ok(()) }
    }

    pub fn ln(&self) -> Result<Numeric> {
        self.check_logarithm()?;
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = inexact_scale(MIN_SIGNIFICANT_DIGITS - self.ln_weight(), self.scale);
        let bits = bits_for(scale.into());
        Numeric::from_fixed(self.ln_fixed(bits), bits, scale)
    }

    pub fn log(&self, base: &Numeric) -> Result<Numeric> {
        if self.is_nan() || base.is_nan() {
            return Ok(Numeric::NAN);
        }
        base.check_logarithm()?;
        self.check_logarithm()?;
        match (self.is_finite(), base.is_finite()) {
            (false, false) => return Ok(Numeric::NAN),
            (false, true) => return Ok(self.clone()),
            (true, false) => return Ok(Numeric::ZERO),
            (true, true) if *base == Numeric::ONE => return Err(Error::division_by_zero()),
            (true, true) => {}
        }
        let scale =
            inexact_scale(MIN_SIGNIFICANT_DIGITS - self.ln_weight() + base.ln_weight(), self.scale.max(base.scale));
        let bits = bits_for(i64::from(scale) + 2 * i64::from(base.ln_weight().abs()) + 6);
        Numeric::from_ratio(self.ln_fixed(bits), base.ln_fixed(bits), scale)
    }

    pub fn pow(&self, exponent: &Numeric) -> Result<Numeric> {
        let is_whole = exponent.trunc(0) == *exponent;
        if (self.is_zero() && exponent.is_negative()) || (self.is_negative() && !is_whole) {
            return Err(power_domain_error(self.is_zero()));
        }
        let is_odd = exponent.is_finite() && is_whole && exponent.trunc(0).unscaled.big().bit(0);
        let signed = |magnitude: Numeric| if self.is_negative() && is_odd { magnitude.neg() } else { magnitude };
        if !self.is_finite() || !exponent.is_finite() {
            return Ok(match self.abs().cmp(&Numeric::ONE) {
                _ if *self == Numeric::ONE || exponent.is_zero() => Numeric::ONE,
                _ if self.is_nan() || exponent.is_nan() => Numeric::NAN,
                order if order.is_eq() => Numeric::ONE,
                order if order.is_gt() != exponent.is_negative() => signed(Numeric::infinity(1)),
                _ => Numeric::ZERO,
            });
        }
        if let Some(small) = exponent.to_scaled(0).and_then(|whole| i32::try_from(whole).ok()).filter(|_| is_whole) {
            return self.abs().pow_whole(small).map(signed);
        }
        if self.is_zero() {
            return Ok(Numeric::ZERO.round(MIN_SIGNIFICANT_DIGITS));
        }
        let extra = bits_for(exponent.magnitude().min(MAX_INEXACT_SCALE + self.scale as i32).into());
        // PostgreSQL takes the scale from an estimate of eight digits, which shows when the result is a power of ten.
        let (unit, ln, factor) = (10_f64.powi(8 - self.ln_weight()), self.ln_estimate(), exponent.to_f64());
        let rough = ((ln * unit).round() * factor).round() / unit;
        let estimate = match if rough.is_finite() { rough } else { ln * factor } {
            product if product.is_finite() || self.scale < f64::MAX_10_EXP as u32 && !product.is_nan() => product,
            _ => Numeric::from_fixed(exponent.times_fixed(self.ln_fixed(extra)), extra, 0)?.to_f64(),
        };
        let power = |bits| exponent.times_fixed(self.ln_fixed(bits + extra)) >> extra;
        Numeric::exp_of(estimate, self.scale.max(exponent.scale), power).map(signed)
    }

    /// By repeated squaring, keeping only as many digits as the result needs.
    fn pow_whole(&self, exponent: i32) -> Result<Numeric> {
        let scale = inexact_scale(MIN_SIGNIFICANT_DIGITS, self.scale);
        if self.is_zero() || exponent == 0 {
            return Ok(Numeric::from(i64::from(exponent == 0)).round(scale as i32));
        }
        let whole_digits = self.ln_estimate() * LOG10_E * f64::from(exponent);
        if whole_digits > f64::from(MAX_WHOLE_DIGITS) + 1.0 {
            return Err(overflow());
        }
        if whole_digits + 1.0 < -f64::from(scale) {
            return Ok(Numeric::ZERO.round(scale as i32));
        }
        let kept_bits = bits_for(whole_digits as i64 + i64::from(scale)) + u64::from(i32::BITS);
        // A pair stands for `digits * 10^-places`.
        let multiply = |(a, a_places): &(BigInt, i64), (b, b_places): &(BigInt, i64)| {
            let product = a * b;
            let dropped = product.bits().saturating_sub(kept_bits) * 3 / 10;
            (product / ten_to(dropped as u32), a_places + b_places - dropped as i64)
        };
        let base = (self.unscaled.big().into_owned(), i64::from(self.scale));
        let count = exponent.unsigned_abs();
        let (digits, places) = (0..count.ilog2()).rev().fold(base.clone(), |power, bit| {
            let square = multiply(&power, &power);
            if count >> bit & 1 == 1 { multiply(&square, &base) } else { square }
        });
        let (numerator, denominator) = (digits * ten_to((-places).max(0) as u32), ten_to(places.max(0) as u32));
        match exponent {
            ..0 => Numeric::from_ratio(denominator, numerator, scale),
            _ => Numeric::from_ratio(numerator, denominator, scale),
        }
    }

    pub fn factorial(n: i64) -> Result<Numeric> {
        /// The largest number whose factorial a numeric holds.
        const MAX_FACTORIAL: i64 = 32_177;
        match n {
            ..0 => bail!(NumericValueOutOfRange, "factorial of a negative number is undefined"),
            0..=MAX_FACTORIAL => Ok(Numeric::finite((2..=n).product::<BigInt>().into(), 0)),
            _ => Err(overflow()),
        }
    }

    pub fn gcd(&self, other: &Numeric) -> Numeric {
        if !self.is_finite() || !other.is_finite() {
            return Numeric::NAN;
        }
        let (a, b, scale) = self.aligned(other);
        Numeric::finite(num_integer::Integer::gcd(&*a.big(), &*b.big()).into(), scale)
    }

    pub fn lcm(&self, other: &Numeric) -> Result<Numeric> {
        match self.gcd(other) {
            gcd if gcd.signum() == 0 => Ok(gcd),
            gcd => Ok(self.div_trunc(&gcd)?.mul(other)?.abs().round(gcd.scale as i32)),
        }
    }
}
