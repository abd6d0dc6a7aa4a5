//! The usual numeric: finite, with digits that fit a machine integer. It stays in registers, and each operation
//! gives `None` where only a [`Numeric`](super::Numeric) can tell the result or the error.

use std::cmp::Ordering;

use super::integer::{digit_count, divide_shifted, leading_digits, rounded_root, shift};
use super::{MAX_SCALE, checked_multiply, leading_group, quotient_scale};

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
        let scale = quotient_scale(self.leading_group(), divisor.leading_group(), self.scale.max(divisor.scale));
        self.div_to_scale(divisor, scale)
    }

    #[inline(always)]
    pub(super) fn div_to_scale(self, divisor: Scaled, scale: u32) -> Option<Scaled> {
        let places = (scale + divisor.scale).checked_sub(self.scale)?;
        Some(Scaled { unscaled: divide_shifted(self.unscaled, places, divisor.unscaled)?, scale })
    }

    #[inline(always)]
    pub fn sqrt_to_scale(self, scale: u32) -> Option<Scaled> {
        let square = shift(self.unscaled, (2 * scale).checked_sub(self.scale)?)?;
        (square >= 0).then(|| Scaled { unscaled: rounded_root(square), scale })
    }

    #[inline(always)]
    fn leading_group(self) -> (i32, u32) {
        let size = self.unscaled.unsigned_abs();
        let digits = digit_count(size);
        leading_group(digits, self.scale, |count| leading_digits(size, digits, count))
    }
}
