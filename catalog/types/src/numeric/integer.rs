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
        big(&self.big(), &other.big()).into()
    }

    pub fn add(&self, other: &Integer) -> Integer {
        self.combine(other, i128::checked_add, |a, b| a + b)
    }

    pub fn sub(&self, other: &Integer) -> Integer {
        self.combine(other, i128::checked_sub, |a, b| a - b)
    }

    pub fn mul(&self, other: &Integer) -> Integer {
        self.combine(other, checked_multiply, |a, b| a * b)
    }

    pub fn neg(&self) -> Integer {
        Small(0).sub(self)
    }

    pub fn abs(&self) -> Integer {
        if self.signum() < 0 { self.neg() } else { self.clone() }
    }

    /// Times `10^places`.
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
    pub fn div_rounded(&self, divisor: &Integer) -> Integer {
        let (quotient, remainder) = self.div_rem(divisor);
        let remainder = remainder.abs();
        if remainder.compare(&divisor.abs().sub(&remainder)).is_lt() {
            return quotient;
        }
        quotient.add(&Small(i128::from(self.signum() * divisor.signum())))
    }

    pub fn compare(&self, other: &Integer) -> Ordering {
        match (self, other) {
            (Small(a), Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }

    /// Calls `f` with the decimal digits of the magnitude, of which zero has none.
    pub fn with_digits<T>(&self, f: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Small(0) => f(&[]),
            Small(small) => f(itoa::Buffer::new().format(small.unsigned_abs()).as_bytes()),
            Big(big) => f(big.magnitude().to_string().as_bytes()),
        }
    }
}

/// A checked 128-bit product is slow, and two 64-bit factors need no check.
#[inline]
pub fn checked_multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}
