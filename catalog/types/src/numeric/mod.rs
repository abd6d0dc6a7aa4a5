//! PostgreSQL's `numeric`: a decimal number of any size that carries its own scale, or NaN, or an infinity.

mod forms;
mod integer;
mod math;
mod scaled;

use std::cmp::Ordering;

use integer::Integer::{self, Big, Small};
pub use integer::{POWERS_OF_TEN, checked_multiply};
pub use math::{logarithm_domain_error, negative_root_error, power_domain_error};
pub use scaled::Scaled;

use crate::{Error, Result, Type, error};

/// The most digits before the point.
const MAX_WHOLE_DIGITS: u32 = 131_072;
/// The most digits after the point.
const MAX_SCALE: u32 = 16_383;
/// An inexact result has at least this many significant digits, so it is no worse than a `float8`.
const MIN_SIGNIFICANT_DIGITS: i32 = 16;
/// The most digits after the point in an inexact result.
const MAX_INEXACT_SCALE: i32 = 1000;
/// PostgreSQL stores digits in groups of four, which shows in its scale rules and its binary form.
const GROUP: i32 = 4;

/// Equality and order are SQL's: `1.0` equals `1.00`, and NaN equals itself and follows everything else.
#[derive(Clone, Debug)]
pub struct Numeric {
    class: Class,
    /// The value times `10^scale`. It is 1 or -1 for an infinity and 0 for NaN.
    unscaled: Integer,
    scale: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Finite,
    Infinite,
    NaN,
}

impl From<i64> for Numeric {
    fn from(value: i64) -> Self {
        Numeric::from_scaled(value.into(), 0)
    }
}

impl From<Scaled> for Numeric {
    #[inline]
    fn from(Scaled { unscaled, scale }: Scaled) -> Self {
        Numeric::from_scaled(unscaled, scale)
    }
}

impl Default for Numeric {
    fn default() -> Self {
        Numeric::ZERO
    }
}

#[allow(clippy::should_implement_trait, reason = "the operations can fail")]
impl Numeric {
    pub const ZERO: Numeric = Numeric::from_scaled(0, 0);
    pub const ONE: Numeric = Numeric::from_scaled(1, 0);
    pub const NAN: Numeric = Numeric { class: Class::NaN, unscaled: Small(0), scale: 0 };

    /// `unscaled * 10^-scale`.
    #[inline]
    pub const fn from_scaled(unscaled: i128, scale: u32) -> Numeric {
        Numeric::finite(Small(unscaled), scale)
    }

    #[inline]
    const fn finite(unscaled: Integer, scale: u32) -> Numeric {
        Numeric { class: Class::Finite, unscaled, scale }
    }

    /// The infinity of this sign, or NaN for no sign.
    pub fn infinity(sign: i32) -> Numeric {
        let class = if sign == 0 { Class::NaN } else { Class::Infinite };
        Numeric { class, unscaled: Small(sign.signum().into()), scale: 0 }
    }

    #[inline]
    fn checked(unscaled: Integer, scale: u32) -> Result<Numeric> {
        if let Big(big) = &unscaled {
            // A digit takes more than three bits, so most values pass without counting theirs.
            let limit = MAX_WHOLE_DIGITS + scale;
            if big.bits() > 3 * u64::from(limit) && unscaled.abs().compare(&Integer::power_of_ten(limit)).is_ge() {
                return Err(Error::out_of_range(&Type::Numeric));
            }
        }
        Ok(Numeric::finite(unscaled, scale))
    }

    /// The value times `10^scale`, rounded; `None` if that is not finite or does not fit.
    #[inline]
    pub fn to_scaled(&self, scale: u32) -> Option<i128> {
        match self.round(scale as i32) {
            Numeric { class: Class::Finite, unscaled: Small(unscaled), .. } => Some(unscaled),
            _ => None,
        }
    }

    /// The stored integer of a `numeric(precision, scale)`.
    #[inline]
    pub fn to_decimal(&self, precision: u8, scale: u8) -> Result<i128> {
        if self.is_nan() {
            return Err(Error::unsupported("NaN in a numeric with a declared precision"));
        }
        let limit = POWERS_OF_TEN[usize::from(precision)].unsigned_abs();
        let fitting = self.to_scaled(scale.into()).filter(|unscaled| unscaled.unsigned_abs() < limit);
        fitting.ok_or_else(|| field_overflow(precision.into(), scale.into()))
    }

    /// Rounds to a declared precision and scale that [`Type::Decimal`] cannot hold.
    pub fn constrain(&self, precision: i32, scale: i32) -> Result<Numeric> {
        let rounded = self.round(scale);
        if self.class == Class::Infinite || (rounded.signum() != 0 && rounded.magnitude() > precision - scale) {
            return Err(field_overflow(precision, scale));
        }
        Ok(rounded)
    }

    #[inline]
    pub fn is_nan(&self) -> bool {
        self.class == Class::NaN
    }

    #[inline]
    pub fn is_finite(&self) -> bool {
        self.class == Class::Finite
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.signum() == 0
    }

    pub fn is_negative(&self) -> bool {
        self.signum() < 0
    }

    /// Zero for NaN.
    #[inline]
    pub fn signum(&self) -> i32 {
        self.unscaled.signum()
    }

    /// The number of digits shown after the point.
    pub fn scale(&self) -> u32 {
        self.scale
    }

    /// The least `n` for which the absolute value, which is not zero, is under `10^n`.
    #[inline]
    pub fn magnitude(&self) -> i32 {
        self.unscaled.digit_count() as i32 - self.scale as i32
    }

    #[inline]
    pub fn neg(&self) -> Numeric {
        Numeric { unscaled: self.unscaled.neg(), ..*self }
    }

    pub fn abs(&self) -> Numeric {
        Numeric { unscaled: self.unscaled.abs(), ..*self }
    }

    /// Both unscaled values at the larger scale.
    fn aligned(&self, other: &Numeric) -> (Integer, Integer, u32) {
        let scale = self.scale.max(other.scale);
        (self.unscaled.shifted(scale - self.scale), other.unscaled.shifted(scale - other.scale), scale)
    }

    #[inline]
    pub fn as_scaled(&self) -> Option<Scaled> {
        match *self {
            Numeric { class: Class::Finite, unscaled: Small(unscaled), scale } => Some(Scaled { unscaled, scale }),
            _ => None,
        }
    }

    #[inline]
    fn both_scaled<T>(&self, other: &Numeric, operation: impl FnOnce(Scaled, Scaled) -> Option<T>) -> Option<T> {
        operation(self.as_scaled()?, other.as_scaled()?)
    }

    #[inline]
    pub fn add(&self, other: &Numeric) -> Result<Numeric> {
        self.both_scaled(other, Scaled::checked_add).map_or_else(|| self.add_any(other), |sum| Ok(sum.into()))
    }

    /// Adds in place, which spares a running sum from being moved.
    #[inline]
    pub fn increase(&mut self, other: &Numeric) -> Result<()> {
        match (self.both_scaled(other, Scaled::checked_add), &mut self.unscaled) {
            (Some(sum), Small(unscaled)) => (*unscaled, self.scale) = (sum.unscaled, sum.scale),
            _ => *self = self.add_any(other)?,
        }
        Ok(())
    }

    fn add_any(&self, other: &Numeric) -> Result<Numeric> {
        match (self.class, other.class) {
            (Class::Finite, Class::Finite) => {
                let (a, b, scale) = self.aligned(other);
                Numeric::checked(a.add(&b), scale)
            }
            (Class::NaN, _) | (_, Class::NaN) => Ok(Numeric::NAN),
            (Class::Infinite, Class::Infinite) => Ok(Numeric::infinity(self.signum() + other.signum())),
            (Class::Infinite, _) => Ok(self.clone()),
            (_, Class::Infinite) => Ok(other.clone()),
        }
    }

    #[inline]
    pub fn sub(&self, other: &Numeric) -> Result<Numeric> {
        self.add(&other.neg())
    }

    #[inline]
    pub fn mul(&self, other: &Numeric) -> Result<Numeric> {
        self.both_scaled(other, Scaled::checked_mul).map_or_else(|| self.mul_any(other), |product| Ok(product.into()))
    }

    fn mul_any(&self, other: &Numeric) -> Result<Numeric> {
        if !self.is_finite() || !other.is_finite() {
            return Ok(Numeric::infinity(self.signum() * other.signum()));
        }
        let product = Numeric::checked(self.unscaled.mul(&other.unscaled), self.scale + other.scale)?;
        Ok(if product.scale > MAX_SCALE { product.round(MAX_SCALE as i32) } else { product })
    }

    /// The quotient when it needs no arithmetic.
    fn special_quotient(&self, divisor: &Numeric) -> Result<Option<Numeric>> {
        Ok(match (self.class, divisor.class) {
            (Class::NaN, _) | (_, Class::NaN) | (Class::Infinite, Class::Infinite) => Some(Numeric::NAN),
            _ if divisor.is_zero() => return Err(Error::division_by_zero()),
            (Class::Infinite, _) => Some(Numeric::infinity(self.signum() * divisor.signum())),
            (_, Class::Infinite) => Some(Numeric::ZERO),
            (Class::Finite, Class::Finite) => None,
        })
    }

    #[inline]
    pub fn div(&self, divisor: &Numeric) -> Result<Numeric> {
        self.div_to_scale(divisor, self.quotient_scale(divisor))
    }

    /// The quotient, rounded to `scale` digits.
    #[inline]
    fn div_to_scale(&self, divisor: &Numeric, scale: u32) -> Result<Numeric> {
        match self.both_scaled(divisor, |dividend, divisor| dividend.div_to_scale(divisor, scale)) {
            Some(quotient) => Ok(quotient.into()),
            None => self.div_any(divisor, scale),
        }
    }

    fn div_any(&self, divisor: &Numeric, scale: u32) -> Result<Numeric> {
        if let Some(special) = self.special_quotient(divisor)? {
            return Ok(special);
        }
        let (up, down) = (scale + divisor.scale, self.scale);
        let dividend = self.unscaled.shifted(up.saturating_sub(down));
        Numeric::checked(dividend.div_rounded(&divisor.unscaled.shifted(down.saturating_sub(up))), scale)
    }

    /// The scale of the result of [`div`](Self::div).
    #[inline]
    pub fn quotient_scale(&self, divisor: &Numeric) -> u32 {
        quotient_scale(self.leading_group(), divisor.leading_group(), self.scale.max(divisor.scale))
    }

    #[inline]
    fn leading_group(&self) -> (i32, u32) {
        leading_group(self.unscaled.digit_count(), self.scale, |count| self.unscaled.leading_digits(count))
    }

    /// The whole part of the quotient.
    pub fn div_trunc(&self, divisor: &Numeric) -> Result<Numeric> {
        if let Some(special) = self.special_quotient(divisor)? {
            return Ok(special);
        }
        let (a, b, _) = self.aligned(divisor);
        Numeric::checked(a.div_rem(&b).0, 0)
    }

    pub fn rem(&self, divisor: &Numeric) -> Result<Numeric> {
        match self.special_quotient(divisor)? {
            Some(quotient) if quotient.is_finite() => Ok(self.clone()),
            Some(_) => Ok(Numeric::NAN),
            None => {
                let (a, b, scale) = self.aligned(divisor);
                Ok(Numeric::finite(a.div_rem(&b).1, scale))
            }
        }
    }

    /// To `scale` digits after the point, or to tens and hundreds when it is negative. Halves go away from zero.
    #[inline]
    pub fn round(&self, scale: i32) -> Numeric {
        let quick = || self.as_scaled()?.round(u32::try_from(scale).ok().filter(|scale| *scale <= MAX_SCALE)?);
        quick().map_or_else(|| self.rescale(scale, Integer::div_rounded), Numeric::from)
    }

    pub fn trunc(&self, scale: i32) -> Numeric {
        self.rescale(scale, |value, unit| value.div_rem(unit).0)
    }

    pub fn floor(&self) -> Numeric {
        self.rescale(0, |value, unit| {
            let (quotient, remainder) = value.div_rem(unit);
            if remainder.signum() < 0 { quotient.sub(&Small(1)) } else { quotient }
        })
    }

    pub fn ceil(&self) -> Numeric {
        self.neg().floor().neg()
    }

    fn rescale(&self, scale: i32, divide: fn(&Integer, &Integer) -> Integer) -> Numeric {
        if !self.is_finite() {
            return self.clone();
        }
        let scale = scale.clamp(-(MAX_WHOLE_DIGITS as i32) - 1, MAX_SCALE as i32);
        let dropped = self.scale as i32 - scale;
        let unscaled = match dropped {
            ..=0 => self.unscaled.shifted(dropped.unsigned_abs()),
            _ => divide(&self.unscaled, &Integer::power_of_ten(dropped as u32)).shifted(scale.min(0).unsigned_abs()),
        };
        Numeric::finite(unscaled, scale.max(0) as u32)
    }

    /// The same value without trailing zeros after the point.
    pub fn trimmed(&self) -> Numeric {
        let zeros = self.unscaled.with_digits(|digits| digits.iter().rev().position(|digit| *digit != b'0'));
        self.trunc(zeros.map_or(0, |zeros| self.scale.saturating_sub(zeros as u32)) as i32)
    }

    fn rank(&self) -> i32 {
        match self.class {
            Class::Finite => self.signum(),
            Class::Infinite => 2 * self.signum(),
            Class::NaN => 3,
        }
    }
}

/// The position and value of the first base-10000 digit that is not zero, of a number with so many `digits`.
#[inline(always)]
fn leading_group(digits: u32, scale: u32, first_digits: impl FnOnce(u32) -> u32) -> (i32, u32) {
    if digits == 0 {
        return (0, 0);
    }
    let exponent = digits as i32 - scale as i32 - 1;
    (exponent >> GROUP.ilog2(), first_digits((exponent & (GROUP - 1)) as u32 + 1))
}

/// PostgreSQL's scale for a quotient: 16 significant digits or more, judged from the leading groups.
#[inline(always)]
fn quotient_scale(dividend: (i32, u32), divisor: (i32, u32), input_scale: u32) -> u32 {
    let weight = dividend.0 - divisor.0 - i32::from(dividend.1 <= divisor.1);
    inexact_scale(MIN_SIGNIFICANT_DIGITS - weight * GROUP, input_scale)
}

/// The scale of an inexact result: enough for its significant digits, and no less than its inputs had.
#[inline]
fn inexact_scale(significant: i32, input_scale: u32) -> u32 {
    significant.max(input_scale as i32).min(MAX_INEXACT_SCALE) as u32
}

/// A value is too large for `numeric(precision, scale)`.
#[cold]
pub fn field_overflow(precision: i32, scale: i32) -> Error {
    let limit = if precision == scale { "1".to_owned() } else { format!("10^{}", precision - scale) };
    error!(NumericValueOutOfRange, "numeric field overflow").with_detail(format!(
        "A field with precision {precision}, scale {scale} must round to an absolute value less than {limit}."
    ))
}

impl Ord for Numeric {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let Some(order) = self.both_scaled(other, Scaled::checked_cmp) {
            return order;
        }
        self.rank().cmp(&other.rank()).then_with(|| {
            let (a, b, _) = self.aligned(other);
            a.compare(&b)
        })
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}
