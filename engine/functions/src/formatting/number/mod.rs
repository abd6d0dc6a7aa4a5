//! Templates for numbers, such as `FM9,990.00`.

mod read;
mod write;

use oribi_types::numeric::Numeric;
use oribi_types::{Result, bail};

use super::take_literal;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("to_char(numeric, text) -> text", |c| {
        c.map2(|value: Numeric, text: &str| c.compiled(1, text, Template::compile)?.write_numeric(&value))
    })
    .stable();
    for ty in ["int4", "int8"] {
        r.scalar(format!("to_char({ty}, text) -> text"), |c| {
            c.map2(|value: i64, text: &str| c.compiled(1, text, Template::compile)?.write_numeric(&value.into()))
        })
        .stable();
    }
    for ty in ["float4", "float8"] {
        r.scalar(format!("to_char({ty}, text) -> text"), |c| {
            let reliable_digits = if c.types[0] == oribi_types::Type::Float4 { f32::DIGITS } else { f64::DIGITS };
            c.map2(|value: f64, text: &str| {
                c.compiled(1, text, Template::compile)?.write_float(value, reliable_digits as usize)
            })
        })
        .stable();
    }
    r.scalar("to_number(text, text) -> numeric", |c| {
        c.map2(|input: &str, text: &str| match text {
            "" => Ok(None),
            _ => c.compiled(1, text, Template::compile)?.read(input).map(Some),
        })
    })
    .stable();
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Nine,
    Zero,
    Point,
    Group,
    Currency,
    /// `S`: a sign that stays against the number.
    AnchoredSign,
    Minus,
    Plus,
    Sign,
    /// `PR`: angle brackets around a negative number.
    Brackets,
    Roman {
        uppercase: bool,
    },
    Ordinal {
        uppercase: bool,
    },
    /// `V`: each digit after it multiplies by ten.
    Shift,
    Exponent,
    /// `FM`: no padding.
    Compact,
    /// Accepted, with no effect, as in PostgreSQL.
    Inert,
    Text(char),
}

#[derive(Clone, Default)]
struct Template {
    pieces: Vec<Piece>,
    /// Each of the patterns among them, once.
    patterns: Vec<Piece>,
    /// Places before the point, including those after a `V`.
    whole: usize,
    fraction: usize,
    shift: usize,
    /// The first place before the point that shows a leading zero.
    first_zero: Option<usize>,
    /// How many places after the point show trailing zeros even when compact.
    kept_fraction: usize,
    /// Whether `S` has digits after it, and so stands before the number.
    sign_leads: bool,
}

fn pattern(template: &str) -> Option<(Piece, usize)> {
    (1..=4).rev().find_map(|length| {
        let written = template.get(..length)?;
        let uppercase = !written.bytes().any(|byte| byte.is_ascii_lowercase());
        let piece = match written.to_ascii_uppercase().as_str() {
            _ if !uppercase && written.bytes().any(|byte| byte.is_ascii_uppercase()) => return None,
            "9" => Piece::Nine,
            "0" => Piece::Zero,
            "." | "D" => Piece::Point,
            "," | "G" => Piece::Group,
            "L" => Piece::Currency,
            "S" => Piece::AnchoredSign,
            "MI" => Piece::Minus,
            "PL" => Piece::Plus,
            "SG" => Piece::Sign,
            "PR" => Piece::Brackets,
            "RN" => Piece::Roman { uppercase },
            "TH" => Piece::Ordinal { uppercase },
            "V" => Piece::Shift,
            "EEEE" => Piece::Exponent,
            "FM" => Piece::Compact,
            "B" | "C" | "SP" => Piece::Inert,
            _ => return None,
        };
        Some((piece, length))
    })
}

impl Template {
    fn compile(mut text: &str) -> Result<Template> {
        let mut template = Template::default();
        while !text.is_empty() {
            match pattern(text) {
                Some((piece, length)) => {
                    template.add(piece)?;
                    text = &text[length..];
                }
                None => template.pieces.extend(take_literal(&mut text).0.chars().map(Piece::Text)),
            }
        }
        Ok(template)
    }

    fn has(&self, piece: Piece) -> bool {
        self.patterns.contains(&piece)
    }

    fn has_any(&self, pieces: &[Piece]) -> bool {
        pieces.iter().any(|piece| self.has(*piece))
    }

    fn is_roman(&self) -> bool {
        self.patterns.iter().any(|piece| matches!(piece, Piece::Roman { .. }))
    }

    fn add(&mut self, piece: Piece) -> Result<()> {
        use Piece::*;
        let (conflicts, message): (&[Piece], _) = match piece {
            _ if self.has(Exponent) => (&[Exponent], "\"EEEE\" must be the last pattern used"),
            Nine | Zero => (&[Brackets], "digits must be ahead of \"PR\""),
            Point if self.has(Point) => (&[Point], "multiple decimal points"),
            Point | Shift => {
                (if piece == Point { &[Shift] } else { &[Point] }, "cannot use \"V\" and decimal point together")
            }
            AnchoredSign | Brackets if self.has_any(&[Minus, Plus, Sign]) => {
                (&[Minus, Plus, Sign], "cannot use \"S\" or \"PR\" and \"PL\"/\"MI\"/\"SG\" together")
            }
            AnchoredSign => (&[AnchoredSign, Brackets], "cannot use \"S\" twice, or with \"PR\""),
            Minus | Plus | Sign | Brackets => (&[AnchoredSign], "cannot use \"S\" and another sign together"),
            Exponent => (
                &[
                    Compact,
                    AnchoredSign,
                    Brackets,
                    Minus,
                    Plus,
                    Sign,
                    Shift,
                    Roman { uppercase: true },
                    Roman { uppercase: false },
                ],
                "\"EEEE\" is incompatible with other formats",
            ),
            _ => (&[], ""),
        };
        if self.has_any(conflicts) {
            bail!(SyntaxError, "{message}");
        }
        if matches!(piece, Nine | Zero) && self.has(Point) {
            self.fraction += 1;
            self.kept_fraction = if piece == Zero { self.fraction } else { self.kept_fraction };
        } else if matches!(piece, Nine | Zero) {
            self.first_zero = self.first_zero.or((piece == Zero).then_some(self.whole - self.shift));
            self.sign_leads = self.has(AnchoredSign);
            self.shift += usize::from(piece == Nine && self.has(Shift));
            self.whole += 1;
        }
        self.patterns.extend(Some(piece).filter(|piece| !self.has(*piece)));
        self.pieces.push(piece);
        Ok(())
    }
}
