//! An integer of any size that is a machine integer while it fits.

use std::borrow::Cow;
use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};
use num_integer::Integer as _;
use num_traits::ToPrimitive;

/// `10^n` for every `n` that a decimal's precision can be.
pub const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// For each power of ten, the greatest magnitude that can be multiplied by it.
const SHIFT_LIMITS: [u128; POWERS_OF_TEN.len()] = {
    let mut limits = [0; POWERS_OF_TEN.len()];
    let mut exponent = 0;
    while exponent < limits.len() {
        limits[exponent] = (i128::MAX / POWERS_OF_TEN[exponent]).unsigned_abs();
        exponent += 1;
    }
    limits
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Integer {
    Small(i128),
    /// Never a value that `Small` can hold.
    Big(BigInt),
}

use Integer::{Big, Small};

impl From<BigInt> for Integer {
    fn from(big: BigInt) -> Self {
        big.to_i128().map_or(Big(big), Small)
    }
}

impl Integer {
    #[inline]
    pub fn power_of_ten(exponent: u32) -> Integer {
        POWERS_OF_TEN.get(exponent as usize).map_or_else(|| Big(BigInt::from(10).pow(exponent)), |power| Small(*power))
    }

    /// From decimal digits in ASCII.
    pub fn from_digits(digits: impl Iterator<Item = u8> + Clone) -> Integer {
        let append = |value: i128, digit: u8| checked_multiply(value, 10)?.checked_add(i128::from(digit - b'0'));
        match digits.clone().try_fold(0, append) {
            Some(small) => Small(small),
            None => BigInt::parse_bytes(&digits.collect::<Vec<u8>>(), 10).unwrap_or_default().into(),
        }
    }

    pub fn big(&self) -> Cow<'_, BigInt> {
        match self {
            Small(small) => Cow::Owned(BigInt::from(*small)),
            Big(big) => Cow::Borrowed(big),
        }
    }

    #[inline]
    pub fn signum(&self) -> i32 {
        match self {
            Small(small) => small.signum() as i32,
            Big(big) if big.sign() == Sign::Minus => -1,
            Big(_) => 1,
        }
    }

    #[inline]
    fn combine(
        &self,
        other: &Integer,
        small: impl Fn(i128, i128) -> Option<i128>,
        big: fn(&BigInt, &BigInt) -> BigInt,
    ) -> Integer {
        if let (Small(a), Small(b)) = (self, other)
            && let Some(result) = small(*a, *b)
        {
            return Small(result);
        }
        self.combine_big(other, big)
    }

    #[cold]
    fn combine_big(&self, other: &Integer, big: fn(&BigInt, &BigInt) -> BigInt) -> Integer {
        big(&self.big(), &other.big()).into()
    }

    #[inline]
    pub fn add(&self, other: &Integer) -> Integer {
        self.combine(other, i128::checked_add, |a, b| a + b)
    }

    #[inline]
    pub fn sub(&self, other: &Integer) -> Integer {
        self.combine(other, i128::checked_sub, |a, b| a - b)
    }

    #[inline]
    pub fn mul(&self, other: &Integer) -> Integer {
        self.combine(other, checked_multiply, |a, b| a * b)
    }

    #[inline]
    pub fn neg(&self) -> Integer {
        Small(0).sub(self)
    }

    #[inline]
    pub fn abs(&self) -> Integer {
        if self.signum() < 0 { self.neg() } else { self.clone() }
    }

    /// Times `10^places`.
    #[inline]
    pub fn shifted(&self, places: u32) -> Integer {
        if places == 0 || self.signum() == 0 { self.clone() } else { self.mul(&Integer::power_of_ten(places)) }
    }

    /// The quotient, rounded toward zero, and the remainder. The divisor is not zero.
    pub fn div_rem(&self, divisor: &Integer) -> (Integer, Integer) {
        if let (Small(a), Small(b)) = (self, divisor)
            && let Some(quotient) = a.checked_div(*b)
        {
            return (Small(quotient), Small(a - quotient * b));
        }
        let (quotient, remainder) = self.big().div_rem(&divisor.big());
        (quotient.into(), remainder.into())
    }

    /// The quotient, with halves rounded away from zero.
    #[inline]
    pub fn div_rounded(&self, divisor: &Integer) -> Integer {
        if let (Small(a), Small(b)) = (self, divisor)
            && let Some(quotient) = divide_shifted(*a, 0, *b)
        {
            return Small(quotient);
        }
        self.div_rounded_big(divisor)
    }

    fn div_rounded_big(&self, divisor: &Integer) -> Integer {
        let (quotient, remainder) = self.div_rem(divisor);
        let remainder = remainder.abs();
        if remainder.compare(&divisor.abs().sub(&remainder)).is_lt() {
            return quotient;
        }
        quotient.add(&Small(i128::from(self.signum() * divisor.signum())))
    }

    #[inline]
    pub fn compare(&self, other: &Integer) -> Ordering {
        match (self, other) {
            (Small(a), Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }

    /// The number of decimal digits, of which zero has none.
    #[inline]
    pub fn digit_count(&self) -> u32 {
        match self {
            Small(small) => digit_count(small.unsigned_abs()),
            Big(_) => self.with_digits(<[u8]>::len) as u32,
        }
    }

    /// The first `count` digits, no more than four, with zeros after any that are missing.
    #[inline]
    pub fn leading_digits(&self, count: u32) -> u32 {
        let Small(small) = self else {
            return self.with_digits(|digits| {
                digits[..count as usize].iter().fold(0, |head, digit| head * 10 + u32::from(digit - b'0'))
            });
        };
        leading_digits(small.unsigned_abs(), digit_count(small.unsigned_abs()), count)
    }

    /// Calls `f` with the decimal digits of the magnitude, of which zero has none.
    pub fn with_digits<T>(&self, f: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Small(0) => f(&[]),
            Small(small) if let Ok(narrow) = u64::try_from(small.unsigned_abs()) => {
                f(itoa::Buffer::new().format(narrow).as_bytes())
            }
            Small(small) => f(itoa::Buffer::new().format(small.unsigned_abs()).as_bytes()),
            Big(big) => f(big.magnitude().to_string().as_bytes()),
        }
    }
}

/// A checked 128-bit product is slow, and two 64-bit factors need no check.
#[inline(always)]
pub fn checked_multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

#[inline(always)]
fn unit(exponent: u32) -> u128 {
    POWERS_OF_TEN[exponent as usize].cast_unsigned()
}

/// A 128-bit division is a call, and a 64-bit one an instruction.
#[inline(always)]
fn divide(dividend: u128, divisor: u128) -> u128 {
    if (dividend | divisor) >> 64 == 0 { (dividend as u64 / divisor as u64).into() } else { dividend / divisor }
}

#[inline(always)]
pub(super) fn digit_count(size: u128) -> u32 {
    // 1233 / 4096 is the logarithm of two, near enough for the estimate to be at most one short.
    let estimate = ((u128::BITS - size.leading_zeros()) * 1233) >> 12;
    estimate + u32::from(size >= unit(estimate))
}

/// The first `count` of the `digits` of `size`, with zeros after any that are missing.
#[inline(always)]
pub(super) fn leading_digits(size: u128, digits: u32, count: u32) -> u32 {
    divide(size, unit(digits.saturating_sub(count))) as u32 * unit(count.saturating_sub(digits)) as u32
}

/// `value * 10^places`, if that fits.
#[inline(always)]
pub(super) fn shift(value: i128, places: u32) -> Option<i128> {
    let fits = value.unsigned_abs() <= *SHIFT_LIMITS.get(places as usize)?;
    fits.then_some(value.wrapping_mul(POWERS_OF_TEN[places as usize]))
}

/// `a * 10^places / b`, with halves rounded away from zero.
#[inline(always)]
pub(super) fn divide_shifted(a: i128, places: u32, b: i128) -> Option<i128> {
    let (size, divisor) = (a.unsigned_abs(), Some(b.unsigned_abs()).filter(|divisor| *divisor > 0)?);
    let quotient = match SHIFT_LIMITS.get(places as usize) {
        Some(limit) if size <= *limit => divide(size * unit(places) + divisor / 2, divisor),
        Some(_) if (size | divisor) >> 64 == 0 => divide_three_words(size, unit(places), divisor)?,
        _ => divide_in_steps(size, places, divisor)?,
    };
    let quotient = i128::try_from(quotient).ok()?;
    Some(if (a < 0) == (b < 0) { quotient } else { -quotient })
}

/// `size * unit / divisor`, rounded, where `size` and `divisor` have 64 bits.
#[inline]
fn divide_three_words(size: u128, unit: u128, divisor: u128) -> Option<u128> {
    const WORD: u128 = u64::MAX as u128;
    let low = size * (unit & WORD) + divisor / 2;
    let high = size * (unit >> 64) + (low >> 64);
    let first = u64::try_from(divide(high, divisor)).ok()?;
    let rest = (high - u128::from(first) * divisor) << 64 | low & WORD;
    Some(u128::from(first) << 64 | (rest / divisor))
}

/// Long division, in as few steps as 128 bits allow.
fn divide_in_steps(mut remainder: u128, mut places: u32, divisor: u128) -> Option<u128> {
    let mut quotient = 0_u128;
    for _ in 0..3 {
        let step = places.min((POWERS_OF_TEN.len() as u32 - 1).saturating_sub(digit_count(remainder)));
        let digits = divide(remainder * unit(step), divisor);
        quotient = quotient.checked_mul(unit(step))?.checked_add(digits)?;
        remainder = remainder * unit(step) - digits * divisor;
        places -= step;
        if places == 0 {
            return quotient.checked_add(u128::from(remainder >= divisor - remainder));
        }
    }
    None
}

/// The root of a square that is not negative, rounded to the nearest whole number.
#[inline]
pub(super) fn rounded_root(square: i128) -> i128 {
    /// What a float's 53 bits leave of the square fits in 64 once this is divided out.
    const COARSENESS: i128 = 1 << 16;
    let squared = |root: u64| u128::from(root) * u128::from(root);
    let estimate = ((square >> 64) as i64 as f64 * 2_f64.powi(64) + square as u64 as f64).sqrt().max(1.0);
    // One step of Newton's method comes within a unit or two.
    let excess = (square.wrapping_sub(squared(estimate as u64).cast_signed()) / COARSENESS) as i64;
    let mut root = (estimate as u64).wrapping_add_signed((excess as f64 * (COARSENESS / 2) as f64 / estimate) as i64);
    let square = square.cast_unsigned();
    while squared(root) > square {
        root -= 1;
    }
    while squared(root + 1) <= square {
        root += 1;
    }
    i128::from(root + u64::from(square - squared(root) > root.into()))
}
