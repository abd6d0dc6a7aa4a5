//! `to_number`.

use oribi_types::numeric::Numeric;
use oribi_types::{Result, bail};

use super::write::power_of_ten;
use super::{Piece, Template};

struct Reader<'a> {
    template: &'a Template,
    rest: &'a str,
    sign: Option<char>,
    whole: String,
    /// The digits after the point, once it has been seen.
    fraction: Option<String>,
}

impl Template {
    pub(super) fn read(&self, input: &str) -> Result<Numeric> {
        if self.is_roman() || self.has(Piece::Exponent) {
            bail!(FeatureNotSupported, "\"{}\" not supported for input", if self.is_roman() { "RN" } else { "EEEE" });
        }
        let mut reader = Reader { template: self, rest: input, sign: None, whole: String::new(), fraction: None };
        self.pieces.iter().for_each(|piece| reader.read(*piece));
        let fraction = reader.fraction.unwrap_or_default();
        let point = if fraction.is_empty() { "" } else { "." };
        let value = Numeric::parse(&format!("{}{}{point}{fraction}", reader.sign.unwrap_or(' '), reader.whole))?;
        let value = value.constrain((self.whole + fraction.len()) as i32, fraction.len() as i32)?;
        if !self.has(Piece::Shift) {
            return Ok(value);
        }
        // PostgreSQL multiplies by a power that it has computed to sixteen places.
        value.mul(&power_of_ten(-(self.shift as i32))?.round(self.shift.max(16) as i32))
    }
}

impl Reader<'_> {
    fn take(&mut self, accept: impl Fn(char) -> bool) -> Option<char> {
        let c = self.rest.chars().next().filter(|c| accept(*c))?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn skip_decoration(&mut self) {
        self.take(|c| !c.is_ascii_digit() && !".,+-".contains(c));
    }

    fn has_digits(&self) -> bool {
        !self.whole.is_empty() || self.fraction.as_ref().is_some_and(|digits| !digits.is_empty())
    }

    fn read(&mut self, piece: Piece) {
        match piece {
            Piece::Nine | Piece::Zero | Piece::Point => self.place(piece != Piece::Point),
            Piece::Group if !self.template.has(Piece::Compact) => drop(self.take(|c| c == ',')),
            Piece::Currency => self.skip_decoration(),
            Piece::Ordinal { .. } if !self.template.has(Piece::Point) => (0..2).for_each(|_| self.skip_decoration()),
            Piece::Minus | Piece::Plus | Piece::Sign => {
                match self.take(|c| (c == '-' && piece != Piece::Plus) || (c == '+' && piece != Piece::Minus)) {
                    None => self.skip_decoration(),
                    sign => self.sign = sign,
                }
            }
            Piece::Text(_) => drop(self.take(|_| true)),
            _ => {}
        }
    }

    /// Each place takes one character, whatever it is, along with a space or a sign beside it.
    fn place(&mut self, is_digit: bool) {
        let template = self.template;
        let is_sign = |c: char| c == '+' || c == '-';
        self.take(|c| c == ' ');
        if is_digit && self.sign.is_none() && !self.has_digits() {
            let sign = self.take(|c| is_sign(c) || (c == '<' && template.has(Piece::Brackets)));
            self.sign = sign.map(|c| if c == '+' { c } else { '-' });
        }
        let Some(c) = self.take(|_| true) else { return };
        match &mut self.fraction {
            Some(digits) if c.is_ascii_digit() && digits.len() == template.fraction => return,
            Some(digits) if c.is_ascii_digit() => digits.push(c),
            None if c.is_ascii_digit() => self.whole.push(c),
            None if c == '.' && template.has(Piece::Point) => self.fraction = Some(String::new()),
            _ => {
                if self.sign.is_none()
                    && self.has_digits()
                    && template.has_any(&[Piece::Minus, Piece::Plus, Piece::Sign])
                {
                    self.sign = Some(c).filter(|c| is_sign(*c));
                }
                return;
            }
        }
        if self.sign.is_none() && self.has_digits() && template.has(Piece::AnchoredSign) {
            self.sign = self.take(is_sign);
        }
    }
}
