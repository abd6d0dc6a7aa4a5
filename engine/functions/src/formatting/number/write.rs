//! `to_char` for numbers.

use oribi_types::numeric::Numeric;
use oribi_types::{Result, bail};

use super::{Piece, Template};
use crate::formatting::{ordinal_suffix, roman};

/// What one of the template's places for a digit or the point shows.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Before the number begins.
    Padding,
    /// A trailing zero that `FM` drops.
    Dropped,
    Shown(char),
}

impl Template {
    pub(super) fn write_numeric(&self, value: &Numeric) -> Result<String> {
        if self.is_roman() {
            if !value.is_finite() {
                bail!(FeatureNotSupported, "cannot convert {value} to integer");
            }
            return self.write_roman(value.round(0).to_scaled(0).unwrap_or(0));
        } else if self.has(Piece::Exponent) {
            return self.write_scientific(value.is_finite().then(|| scientific(value, self.fraction)).transpose()?);
        }
        let shifted = if self.shift == 0 { value.clone() } else { value.mul(&power_of_ten(self.shift as i32)?)? };
        self.write(&shifted.round(self.fraction as i32).to_string(), self.fraction)
    }

    /// Shows no more digits than the type holds reliably.
    pub(super) fn write_float(&self, value: f64, reliable_digits: usize) -> Result<String> {
        if self.is_roman() {
            return self.write_roman(value.round_ties_even() as i128);
        } else if self.has(Piece::Exponent) {
            let text = format!("{value:.*e}", self.fraction.min(u16::MAX as usize - 1));
            let parts = text.split_once('e').map(|(digits, power)| (digits.to_owned(), power.parse().unwrap_or(0)));
            return self.write_scientific(parts);
        }
        let value = value * 10_f64.powi(self.shift as i32);
        let value = if reliable_digits == f32::DIGITS as usize { f64::from(value as f32) } else { value };
        let text = |value: f64, fraction: usize| format!("{value:.fraction$}").replace("inf", "Infinity");
        let fraction = self.fraction.min(reliable_digits.saturating_sub(text(value.abs(), 0).len()));
        self.write(&text(value, fraction), fraction)
    }

    fn write_scientific(&self, parts: Option<(String, i32)>) -> Result<String> {
        Ok(match parts {
            Some((digits, power)) => format!("{}{digits}e{power:+03}", if digits.starts_with('-') { "" } else { " " }),
            None => format!(" {}.{}", "#".repeat(self.whole), "#".repeat(self.fraction + 4)),
        })
    }

    fn write_roman(&self, value: i128) -> Result<String> {
        let numeral = if (1..4000).contains(&value) { roman(value as usize) } else { "#".repeat(15) };
        let width = if self.has(Piece::Compact) { 0 } else { 15 };
        let pieces = self.pieces.iter().map(|piece| match piece {
            Piece::Roman { uppercase: true } => format!("{numeral:>width$}"),
            Piece::Roman { uppercase: false } => format!("{:>width$}", numeral.to_lowercase()),
            Piece::Text(c) => c.to_string(),
            _ => String::new(),
        });
        Ok(pieces.collect())
    }

    /// The places for a number's digits. There are fewer than in the template if the number ends early.
    fn places(&self, digits: &str, fraction_places: usize) -> Vec<Place> {
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let Some(padding) = self.whole.checked_sub(whole.len()) else {
            let hashes = format!("{}.{}", "#".repeat(self.whole), "#".repeat(fraction_places));
            return hashes.chars().map(Place::Shown).collect();
        };
        let compact = self.has(Piece::Compact);
        let kept = if compact { fraction.trim_end_matches('0').len().max(self.kept_fraction) } else { fraction.len() };
        let zero_filled = |place: usize| self.first_zero.is_some_and(|first| place >= first);
        let mut places: Vec<_> =
            (0..padding).map(|place| if zero_filled(place) { Place::Shown('0') } else { Place::Padding }).collect();
        // A lone zero before the point is padding too, unless nothing would follow the point.
        if whole == "0" && self.first_zero.is_none() && fraction_places > 0 && kept > 0 {
            places.push(Place::Padding);
        } else {
            places.extend(whole.chars().map(Place::Shown));
        }
        if !fraction.is_empty() {
            places.push(Place::Shown('.'));
            places.extend(fraction.chars().take(kept).map(Place::Shown));
            places.extend(std::iter::repeat_n(
                Place::Dropped,
                if compact { self.fraction - kept.min(fraction.len()) } else { 0 },
            ));
        }
        places
    }

    fn write(&self, number: &str, fraction_places: usize) -> Result<String> {
        let (negative, digits) = (number.starts_with('-'), number.trim_start_matches('-'));
        let places = self.places(digits, fraction_places);
        let blank = if self.has(Piece::Compact) { "" } else { " " };
        let sign = if negative { "-" } else { "+" };
        let (mut opening, closing) = match negative {
            _ if self.has_any(&[Piece::Minus, Piece::Sign]) => ("", ""),
            _ if self.has(Piece::AnchoredSign) => {
                if self.sign_leads || self.shift > 0 {
                    (sign, "")
                } else {
                    ("", sign)
                }
            }
            true if self.has(Piece::Brackets) => ("<", ">"),
            false if self.has(Piece::Brackets) => (blank, blank),
            true => ("-", ""),
            false => (blank, ""),
        };
        let last_place = self.whole + fraction_places + usize::from(self.has(Piece::Point));
        let lone_zero = digits.starts_with("0.") && self.first_zero.is_none();
        let (mut out, mut taken, mut after_digit) = (String::new(), 0, false);
        for piece in &self.pieces {
            match *piece {
                Piece::Nine | Piece::Zero | Piece::Point => {
                    let Some(&place) = places.get(taken) else { break };
                    match place {
                        Place::Padding => out += blank,
                        Place::Dropped => {}
                        Place::Shown(c) => out.extend(std::mem::take(&mut opening).chars().chain([c])),
                    }
                    after_digit = matches!(place, Place::Shown(c) if c != '.') && !(lone_zero && taken < self.whole);
                    taken += 1;
                    out += if taken == last_place { closing } else { "" };
                }
                Piece::Group => out += if after_digit { "," } else { blank },
                Piece::Currency => out += " ",
                Piece::Minus => out += if negative { "-" } else { blank },
                Piece::Plus => out += if negative { blank } else { "+" },
                Piece::Sign => out += sign,
                Piece::Ordinal { uppercase } if !negative && !self.has(Piece::Point) && digits.len() <= self.whole => {
                    if !digits.ends_with(|c: char| c.is_ascii_digit()) {
                        bail!(InvalidTextRepresentation, "\"{digits}\" is not a number");
                    }
                    out += ordinal_suffix(digits.as_bytes(), uppercase);
                }
                Piece::Text(c) => out.push(c),
                _ => {}
            }
        }
        Ok(out)
    }
}

pub(super) fn power_of_ten(exponent: i32) -> Result<Numeric> {
    Numeric::parse(&format!("1e{exponent}"))
}

/// The digits, with one before the point, and the power of ten.
fn scientific(value: &Numeric, fraction: usize) -> Result<(String, i32)> {
    let text = value.abs().to_string();
    let point = text.find('.').unwrap_or(text.len()) as i32;
    let power = text
        .find(|c| matches!(c, '1'..='9'))
        .map_or(0, |first| point - first as i32 - i32::from((first as i32) < point));
    Ok((value.mul(&power_of_ten(-power)?)?.round(fraction as i32).to_string(), power))
}
