//! A numeric as text, as a float, as stored bytes, as a sort key, and in the protocol's binary form.

use std::fmt;

use num_bigint::BigInt;

use super::integer::Integer::{self, Big, Small};
use super::{Class, GROUP, MAX_SCALE, MAX_WHOLE_DIGITS, Numeric, POWERS_OF_TEN, Scaled};
use crate::text::trim;
use crate::{Error, Result, Type, Value, bail, error};

/// The stored form begins with the scale, or with one of these, and ends with the fewest little-endian bytes that
/// hold the unscaled value. Up to 26 digits so fit in the twelve bytes of an Arrow view.
const TAG_LONG_SCALE: u8 = 252;
const TAG_MINUS_INFINITY: u8 = 253;
const TAG_INFINITY: u8 = 254;
const TAG_NAN: u8 = 255;

/// The sign word of the protocol's form.
const WIRE_POSITIVE: u16 = 0;
const WIRE_NEGATIVE: u16 = 0x4000;
const WIRE_NAN: u16 = 0xC000;
const WIRE_INFINITY: u16 = 0xD000;
const WIRE_MINUS_INFINITY: u16 = 0xF000;

/// The most bytes in a short stored form.
const SHORT_BYTES: u32 = 12;

/// For each length of a short form, its bits. A 128-bit shift by a variable takes longer than this look-up.
const LOW_BYTES: [u128; SHORT_BYTES as usize + 1] = {
    let mut masks = [0; SHORT_BYTES as usize + 1];
    let mut length = 0;
    while length < masks.len() {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

#[inline(always)]
fn significant_bytes(value: i128) -> u32 {
    (i128::BITS - (value ^ (value >> 127)).leading_zeros()) / 8 + 1
}

impl Scaled {
    /// The stored form as a little-endian integer and its length, if that is twelve bytes or fewer.
    #[inline(always)]
    pub fn to_short(self) -> Option<(u128, u32)> {
        let (bytes, length) =
            (self.unscaled.cast_unsigned() << 8 | u128::from(self.scale), significant_bytes(self.unscaled) + 1);
        (self.scale < TAG_LONG_SCALE.into()).then_some((bytes & LOW_BYTES.get(length as usize)?, length))
    }

    /// Reads what [`to_short`](Self::to_short) gives, and no other stored form.
    #[inline(always)]
    pub fn from_short(bytes: u128, length: u32) -> Option<Scaled> {
        if !(2..=SHORT_BYTES).contains(&length) || bytes as u8 >= TAG_LONG_SCALE {
            return None;
        }
        let sign = (LOW_BYTES[length as usize - 1] >> 1).cast_signed() + 1;
        Some(Scaled { unscaled: ((bytes >> 8).cast_signed() ^ sign) - sign, scale: (bytes as u8).into() })
    }
}

impl Numeric {
    pub fn parse(text: &str) -> Result<Numeric> {
        let invalid = || Error::invalid_text(&Type::Numeric, text);
        let trimmed = trim(text);
        let sign = if trimmed.starts_with('-') { -1 } else { 1 };
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        if trimmed.eq_ignore_ascii_case("nan") {
            return Ok(Numeric::NAN);
        }
        if unsigned.eq_ignore_ascii_case("infinity") || unsigned.eq_ignore_ascii_case("inf") {
            return Ok(Numeric::infinity(sign));
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = whole.bytes().chain(fraction.bytes());
        let exponent_digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        let all_digits = digits.clone().chain(exponent_digits.bytes()).all(|digit| digit.is_ascii_digit());
        if !all_digits || whole.len() + fraction.len() == 0 || exponent_digits.is_empty() {
            return Err(invalid());
        }
        let overflow = || Error::out_of_range(&Type::Numeric);
        let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().map_err(|_| overflow())?);
        let digits = digits.skip_while(|digit| *digit == b'0');
        let count = digits.clone().count() as i64;
        if scale > MAX_SCALE.into() || (count > 0 && count - scale > MAX_WHOLE_DIGITS.into()) {
            return Err(overflow());
        }
        let unscaled = Integer::from_digits(digits).shifted(scale.min(0).unsigned_abs() as u32);
        Ok(Numeric::finite(if sign < 0 { unscaled.neg() } else { unscaled }, scale.max(0) as u32))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self.class {
            Class::NaN => out.extend(b"NaN"),
            Class::Infinite => out.extend(if self.is_negative() { "-Infinity" } else { "Infinity" }.bytes()),
            Class::Finite => self.unscaled.with_digits(|digits| {
                if self.is_negative() {
                    out.push(b'-');
                }
                let scale = self.scale as usize;
                let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
                out.extend(if whole.is_empty() { b"0" } else { whole });
                if scale > 0 {
                    out.push(b'.');
                    out.resize(out.len() + scale - fraction.len(), b'0');
                    out.extend(fraction);
                }
            }),
        }
    }

    /// To the 15 digits that a `float8` always holds.
    pub fn from_f64(value: f64) -> Numeric {
        Numeric::from_float(value, f64::DIGITS)
    }

    pub fn from_f32(value: f32) -> Numeric {
        Numeric::from_float(value.into(), f32::DIGITS)
    }

    fn from_float(value: f64, digits: u32) -> Numeric {
        if let Some(everyday) = Scaled::from_float(value, digits) {
            return everyday.into();
        }
        let text = format!("{value:.*e}", digits as usize - 1);
        Numeric::parse(&text).expect("every float prints as a numeric").trimmed()
    }

    /// The nearest float, which is infinite or zero when the value is out of range.
    #[inline]
    pub fn to_f64(&self) -> f64 {
        // The quotient of two exact floats is correctly rounded.
        if let Numeric { class: Class::Finite, unscaled: Small(unscaled), scale: scale @ 0..=18 } = self
            && unscaled.unsigned_abs() < 1 << f64::MANTISSA_DIGITS
        {
            return *unscaled as i64 as f64 / POWERS_OF_TEN[*scale as usize] as i64 as f64;
        }
        self.to_string().parse().expect("every numeric prints as a float")
    }

    /// Appends the stored form.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self.class {
            Class::NaN => return out.push(TAG_NAN),
            Class::Infinite => return out.push(if self.is_negative() { TAG_MINUS_INFINITY } else { TAG_INFINITY }),
            Class::Finite if self.scale < TAG_LONG_SCALE.into() => out.push(self.scale as u8),
            Class::Finite => out.extend([TAG_LONG_SCALE, self.scale as u8, (self.scale >> 8) as u8]),
        }
        match &self.unscaled {
            Small(small) => out.extend_from_slice(&small.to_le_bytes()[..significant_bytes(*small) as usize]),
            Big(big) => out.extend(big.to_signed_bytes_le()),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(16);
        self.encode(&mut bytes);
        bytes
    }

    /// Reads the stored form.
    pub fn decode(bytes: &[u8]) -> Numeric {
        let (scale, unscaled) = match bytes {
            [] | [TAG_NAN, ..] => return Numeric::NAN,
            [TAG_INFINITY, ..] => return Numeric::infinity(1),
            [TAG_MINUS_INFINITY, ..] => return Numeric::infinity(-1),
            [TAG_LONG_SCALE, low, high, rest @ ..] => (u16::from_le_bytes([*low, *high]).into(), rest),
            [scale, rest @ ..] => (u32::from(*scale), rest),
        };
        if unscaled.len() > size_of::<i128>() {
            return Numeric::finite(BigInt::from_signed_bytes_le(unscaled).into(), scale);
        }
        let extension = unscaled.last().map_or(0, |top| i128::from(*top as i8 >> 7));
        Numeric::from_scaled(unscaled.iter().rfold(extension, |value, byte| value << 8 | i128::from(*byte)), scale)
    }

    /// Appends bytes that order as the values do, and of which none is the prefix of another.
    pub fn append_key(&self, out: &mut Vec<u8>) {
        out.push((self.rank() + 3) as u8);
        if self.rank().abs() != 1 {
            return;
        }
        let start = out.len();
        self.unscaled.with_digits(|digits| {
            out.extend(&(digits.len() as u32 + 2 * MAX_SCALE - self.scale).to_be_bytes()[1..]);
            let significant = digits.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1);
            let pairs = digits[..significant].chunks(2);
            out.extend(pairs.map(|pair| 1 + (pair[0] - b'0') * 10 + pair.get(1).map_or(0, |digit| digit - b'0')));
            out.push(0);
        });
        if self.is_negative() {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    /// Appends the protocol's form: a header, then base-10000 digits.
    pub(crate) fn write_binary(&self, out: &mut Vec<u8>) {
        let sign = match (self.class, self.is_negative()) {
            (Class::Finite, false) => WIRE_POSITIVE,
            (Class::Finite, true) => WIRE_NEGATIVE,
            (Class::Infinite, false) => WIRE_INFINITY,
            (Class::Infinite, true) => WIRE_MINUS_INFINITY,
            (Class::NaN, _) => WIRE_NAN,
        };
        let (mut groups, mut weight) = (Vec::new(), 0);
        if self.rank().abs() == 1 {
            let padded_scale = self.scale.next_multiple_of(GROUP as u32);
            self.unscaled.shifted(padded_scale - self.scale).with_digits(|digits| {
                let group = |digits: &[u8]| digits.iter().fold(0, |group, digit| group * 10 + u16::from(digit - b'0'));
                groups.extend(digits.rchunks(GROUP as usize).rev().map(group));
            });
            weight = groups.len() as i32 - 1 - padded_scale as i32 / GROUP;
            while groups.pop_if(|group| *group == 0).is_some() {}
        }
        let header = [groups.len() as u16, weight as u16, sign, self.scale as u16];
        out.extend(header.iter().chain(&groups).flat_map(|word| word.to_be_bytes()));
    }

    pub(crate) fn parse_binary(bytes: &[u8]) -> Result<Numeric> {
        let invalid = |part| error!(InvalidBinaryRepresentation, "invalid {part} in external \"numeric\" value");
        let words: Vec<u16> = bytes.chunks_exact(2).map(|word| u16::from_be_bytes([word[0], word[1]])).collect();
        let [count, weight, sign, scale, groups @ ..] = &words[..] else {
            bail!(ProtocolViolation, "insufficient data left in message");
        };
        match *sign {
            _ if bytes.len() != 8 + 2 * usize::from(*count) => return Err(invalid("length")),
            WIRE_NAN => return Ok(Numeric::NAN),
            WIRE_INFINITY => return Ok(Numeric::infinity(1)),
            WIRE_MINUS_INFINITY => return Ok(Numeric::infinity(-1)),
            _ if u32::from(*scale) > MAX_SCALE => return Err(invalid("scale")),
            _ if groups.iter().any(|group| *group > 9999) => return Err(invalid("digit")),
            WIRE_POSITIVE | WIRE_NEGATIVE => {}
            _ => return Err(invalid("sign")),
        }
        let digits = groups.iter().flat_map(|group| [1000, 100, 10, 1].map(|unit| b'0' + (group / unit % 10) as u8));
        let sent_scale = (i32::from(*count) - 1 - i32::from(*weight as i16)) * GROUP;
        let unscaled = Integer::from_digits(digits).shifted(sent_scale.min(0).unsigned_abs());
        let magnitude = Numeric::finite(unscaled, sent_scale.max(0) as u32).trunc((*scale).into());
        Ok(if *sign == WIRE_NEGATIVE { magnitude.neg() } else { magnitude })
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl From<Numeric> for Value {
    fn from(numeric: Numeric) -> Value {
        Value::Bytes(numeric.to_bytes())
    }
}

impl Numeric {
    /// The number that a value of an integer, decimal or numeric type stands for.
    pub fn from_value(value: &Value, ty: &Type) -> Option<Numeric> {
        match (value, ty) {
            (Value::Int(integer), _) if ty.is_integer() => Some(Numeric::from(*integer)),
            (Value::Wide(unscaled), Type::Decimal { scale, .. }) => {
                Some(Numeric::from_scaled(*unscaled, (*scale).into()))
            }
            (Value::Bytes(bytes), Type::Numeric) => Some(Numeric::decode(bytes)),
            _ => None,
        }
    }

    /// The value as a literal: of the narrowest [`Type::Decimal`] that holds it, unless it has more whole digits
    /// than a `bigint` and so would leave arithmetic little room.
    pub fn to_literal(&self) -> (Value, Type) {
        let precision = self.unscaled.digit_count().max(self.scale).max(1);
        match self.to_scaled(self.scale) {
            Some(unscaled)
                if precision <= Type::MAX_DECIMAL_PRECISION.into()
                    && precision - self.scale <= i64::MAX.ilog10() + 1 =>
            {
                (Value::Wide(unscaled), Type::Decimal { precision: precision as u8, scale: self.scale as u8 })
            }
            _ => (Value::Bytes(self.to_bytes()), Type::Numeric),
        }
    }
}
