//! `to_char`, `to_date`, `to_timestamp` and `to_number`, which follow a template. The locale is always `C`.

mod datetime;
mod number;

use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    datetime::register(r);
    number::register(r);
}

/// Takes from a template text that is no pattern: one character, or a quoted string, which the flag reports.
fn take_literal(template: &mut &str) -> (String, bool) {
    let mut chars = template.strip_prefix('\\').filter(|rest| rest.starts_with('"')).unwrap_or(template).chars();
    let quoted = template.starts_with('"');
    let mut text: String = chars.next().filter(|_| !quoted).into_iter().collect();
    while quoted && let Some(c) = chars.next().filter(|c| *c != '"') {
        text.push(if c == '\\' { chars.next().unwrap_or(c) } else { c });
    }
    *template = chars.as_str();
    (text, quoted)
}

/// `st`, `nd`, `rd` or `th`, for a number's digits.
fn ordinal_suffix(digits: &[u8], uppercase: bool) -> &'static str {
    let index = match digits {
        [.., b'1', _] => 0,
        [.., last @ b'1'..=b'3'] => usize::from(last - b'0'),
        _ => 0,
    };
    let suffixes = if uppercase { ["TH", "ST", "ND", "RD"] } else { ["th", "st", "nd", "rd"] };
    suffixes[index]
}

/// From 1 to 3999.
fn roman(number: usize) -> String {
    const DIGITS: [&str; 10] = ["", "a", "aa", "aaa", "ab", "b", "ba", "baa", "baaa", "ac"];
    let places = [(1000, b"M??"), (100, b"CDM"), (10, b"XLC"), (1, b"IVX")];
    let letters = places.into_iter().flat_map(|(place, letters)| {
        DIGITS[number / place % 10].bytes().map(|letter| char::from(letters[usize::from(letter - b'a')]))
    });
    letters.collect()
}
