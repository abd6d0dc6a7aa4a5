//! Floats as text.

use super::trim;
use crate::{Error, Result, Type, bail};

/// Reads a float of type `ty`.
pub fn parse(text: &str, ty: &Type) -> Result<f64> {
    let number = trim(text);
    let parsed = if *ty == Type::Float4 { number.parse::<f32>().map(f64::from) } else { number.parse() };
    let value = parsed.map_err(|_| Error::invalid_text(ty, text))?;
    let mantissa = number.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if (value.is_infinite() || value == 0.0) && mantissa.into_iter().any(|byte| matches!(byte, b'1'..=b'9')) {
        bail!(NumericValueOutOfRange, "\"{number}\" is out of range for type {ty}");
    }
    Ok(if value.is_nan() { f64::NAN } else { value })
}

/// Writes the shortest digits that read back as `value` or, when `extra_digits` is not positive, a fixed number.
pub fn write(value: f64, single: bool, extra_digits: i32, out: &mut Vec<u8>) {
    if value.is_nan() {
        return out.extend(b"NaN");
    }
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let value = value.abs();
    if value.is_infinite() {
        return out.extend(b"Infinity");
    }
    let digits = if single { f32::DIGITS } else { f64::DIGITS } as i32;
    if extra_digits <= 0 {
        let digits = (digits + extra_digits).max(1);
        return lay_out(&format!("{value:.*e}", digits as usize - 1), digits, out);
    }
    let mut buffer = ryu::Buffer::new();
    let shortest = if single { buffer.format_finite(value as f32) } else { buffer.format_finite(value) };
    if !is_halfway(shortest, value, single) {
        return lay_out(shortest, digits, out);
    }
    // PostgreSQL never prints digits that read back right only by the rule for ties.
    let reads_back = |text: &String| parse(text, if single { &Type::Float4 } else { &Type::Float8 }) == Ok(value);
    let mut longer = (0..).map(|precision| format!("{value:.precision$e}"));
    lay_out(&longer.find(|text| reads_back(text) && !is_halfway(text, value, single)).unwrap_or_default(), digits, out);
}

/// Whether `text` is exactly between `value` and the next float, which can only happen among large integers.
fn is_halfway(text: &str, value: f64, single: bool) -> bool {
    let bits = if single { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    if value < (1_u64 << bits) as f64 || value >= i128::MAX as f64 {
        return false;
    }
    let exact = value as i128;
    let printed = crate::numeric::Numeric::parse(text).ok().and_then(|printed| printed.to_scaled(0));
    printed.is_some_and(|printed| printed.abs_diff(exact) == 1 << (exact.min(printed).ilog2().saturating_sub(bits)))
}

/// Rewrites an unsigned number as C's `%g` would, with an exponent from `10^limit` up.
fn lay_out(number: &str, limit: i32, out: &mut Vec<u8>) {
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let start = out.len();
    out.extend(whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0'));
    let exponent = exponent.parse::<i32>().unwrap_or(0) + (out.len() - start) as i32 - fraction.len() as i32 - 1;
    while out.len() > start && out.pop_if(|digit| *digit == b'0').is_some() {}
    let count = out.len() - start;
    if count == 0 {
        out.push(b'0');
    } else if exponent < -4 || exponent >= limit {
        if count > 1 {
            out.insert(start + 1, b'.');
        }
        out.extend(format!("e{exponent:+03}").bytes());
    } else if exponent < 0 {
        out.splice(start..start, b"0.000"[..(1 - exponent) as usize].iter().copied());
    } else if count > exponent as usize + 1 {
        out.insert(start + exponent as usize + 1, b'.');
    } else {
        out.resize(start + exponent as usize + 1, b'0');
    }
}
