//! The usual numeric: finite, with digits that fit a machine integer. It stays in registers, and each operation
//! gives `None` where only a [`Numeric`](super::Numeric) can tell the result or the error.

use std::cmp::Ordering;

use num_traits::Float;

use super::integer::{digit_count, divide_shifted, leading_digits, rounded_root, shift};
use super::{MAX_SCALE, POWERS_OF_TEN, checked_multiply, leading_group, quotient_scale};

/// `unscaled * 10^-scale`.
#[derive(Clone, Copy, Debug)]
pub struct Scaled {
    pub unscaled: i128,
    pub scale: u32,
}

impl Scaled {
    #[inline(always)]
    pub fn whole(unscaled: i128) -> Scaled {
        Scaled { unscaled, scale: 0 }
    }

    /// Both unscaled values at the larger scale.
    #[inline(always)]
    fn aligned(self, other: Scaled) -> Option<(i128, i128, u32)> {
        let scale = self.scale.max(other.scale);
        Some((shift(self.unscaled, scale - self.scale)?, shift(other.unscaled, scale - other.scale)?, scale))
    }

    #[inline(always)]
    pub fn checked_cmp(self, other: Scaled) -> Option<Ordering> {
        self.aligned(other).map(|(a, b, _)| a.cmp(&b))
    }

    #[inline(always)]
    pub fn checked_add(self, other: Scaled) -> Option<Scaled> {
        let (a, b, scale) = self.aligned(other)?;
        Some(Scaled { unscaled: a.checked_add(b)?, scale })
    }

    #[inline(always)]
    pub fn checked_sub(self, other: Scaled) -> Option<Scaled> {
        let (a, b, scale) = self.aligned(other)?;
        Some(Scaled { unscaled: a.checked_sub(b)?, scale })
    }

    #[inline(always)]
    pub fn checked_mul(self, other: Scaled) -> Option<Scaled> {
        let (unscaled, scale) = (checked_multiply(self.unscaled, other.unscaled)?, self.scale + other.scale);
        (scale <= MAX_SCALE).then_some(Scaled { unscaled, scale })
    }

    #[inline(always)]
    pub fn checked_div(self, divisor: Scaled) -> Option<Scaled> {
        self.div_to_scale(divisor, self.quotient_scale(divisor))
    }

    #[inline(always)]
    pub fn quotient_scale(self, divisor: Scaled) -> u32 {
        quotient_scale(self.leading_group(), divisor.leading_group(), self.scale.max(divisor.scale))
    }

    /// Halves go away from zero.
    #[inline(always)]
    pub fn round(self, scale: u32) -> Option<Scaled> {
        let unscaled = match self.scale.checked_sub(scale) {
            Some(dropped @ 1..) => divide_shifted(self.unscaled, 0, *POWERS_OF_TEN.get(dropped as usize)?)?,
            _ => shift(self.unscaled, scale - self.scale)?,
        };
        Some(Scaled { unscaled, scale })
    }

    /// A float of everyday size to so many significant `digits`, as `printf` rounds them, without trailing zeros.
    pub(super) fn from_float(value: f64, digits: u32) -> Option<Scaled> {
        /// A mantissa times this power of ten still fits.
        const MAX_PLACES: u32 = 22;
        let (mantissa, exponent, sign) = value.integer_decode();
        let halvings = u32::try_from(-exponent).ok().filter(|halvings| (1..u128::BITS).contains(halvings))?;
        let at = |places: u32| u128::from(mantissa) * POWERS_OF_TEN[places as usize].cast_unsigned();
        // The logarithm is estimated from the exponent, and may be one short.
        let logarithm = ((i32::from(exponent) + f64::MANTISSA_DIGITS as i32 - 1) * 1233) >> 12;
        let mut scale =
            u32::try_from(digits as i32 - 1 - logarithm).ok().filter(|scale| (1..=MAX_PLACES).contains(scale))?;
        scale -= u32::from(at(scale) >> halvings >= POWERS_OF_TEN[digits as usize].cast_unsigned());
        let is_odd = at(scale) >> halvings & 1;
        let mut size = ((at(scale) + (1 << (halvings - 1)) - 1 + is_odd) >> halvings) as u64;
        for (zeros, unit) in [(8, 100_000_000), (4, 10_000), (2, 100), (1, 10)] {
            if scale >= zeros && size.is_multiple_of(unit) {
                (size, scale) = (size / unit, scale - zeros);
            }
        }
        Some(Scaled { unscaled: i128::from(sign) * i128::from(size), scale })
    }

    #[inline(always)]
    pub fn div_to_scale(self, divisor: Scaled, scale: u32) -> Option<Scaled> {
        let places = (scale + divisor.scale).checked_sub(self.scale)?;
        Some(Scaled { unscaled: divide_shifted(self.unscaled, places, divisor.unscaled)?, scale })
    }

    #[inline(always)]
    pub fn sqrt_to_scale(self, scale: u32) -> Option<Scaled> {
        let square = shift(self.unscaled, (2 * scale).checked_sub(self.scale)?)?;
        if square < 0 { None } else { Some(Scaled { unscaled: rounded_root(square), scale }) }
    }

    #[inline(always)]
    fn leading_group(self) -> (i32, u32) {
        // The same steps are far fewer instructions where the compiler knows that the high half is zero.
        match u64::try_from(self.unscaled.unsigned_abs()) {
            Ok(narrow) => leading_group_of(narrow.into(), self.scale),
            Err(_) => leading_group_of(self.unscaled.unsigned_abs(), self.scale),
        }
    }
}

#[inline(always)]
fn leading_group_of(size: u128, scale: u32) -> (i32, u32) {
    let digits = digit_count(size);
    leading_group(
        digits,
        scale,
        #[inline(always)]
        |count| leading_digits(size, digits, count),
    )
}
