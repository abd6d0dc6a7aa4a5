//! A short cut for the form that bulk input nearly always has.

use super::{Reader, parse_offset};
use crate::datetime::calendar::{Civil, Clock};
use crate::datetime::lexer;

impl Reader<'_> {
    /// Reads a valid `yyyy-mm-dd[ hh:mm:ss[.f][zone]]`. Changes nothing if the text is not that.
    pub(super) fn read_iso(&mut self, text: &str) -> Option<()> {
        fn fields(text: &str, first_width: usize, joint: u8) -> Option<([i64; 3], &str)> {
            let (head, rest) = text.split_at_checked(first_width + 6)?;
            let number = |digits: &[u8]| {
                digits
                    .iter()
                    .try_fold(0, |value, digit| digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0')))
            };
            match head.as_bytes().split_at(first_width) {
                (first, &[a, b, c, d, e, f]) if [a, d] == [joint; 2] => {
                    Some(([number(first)?, number(&[b, c])?, number(&[e, f])?], rest))
                }
                _ => None,
            }
        }
        let ([year, month, day], rest) = fields(text, 4, b'-').filter(|_| !self.time_only)?;
        let ([hour, minute, second], rest) =
            if rest.is_empty() { ([0; 3], rest) } else { fields(rest.strip_prefix([' ', 'T'])?, 2, b':')? };
        let (fraction, zone) = rest.split_at(lexer::run(rest, 0, |b| b == b'.' || b.is_ascii_digit()));
        let clock = Clock { hour, minute, second, micro: lexer::fraction_micros(fraction).ok()? };
        let date = Some(Civil { year, month, day }).filter(|date| year > 0 && date.is_valid() && clock.is_valid())?;
        self.offset = match zone {
            "" => None,
            "Z" => Some(0),
            _ if !zone[zone.ceil_char_boundary(1)..].starts_with(|c: char| c.is_ascii_digit()) => return None,
            _ => Some(parse_offset(zone).ok()??),
        };
        (self.date, self.clock) = (date, clock);
        Some(())
    }
}
