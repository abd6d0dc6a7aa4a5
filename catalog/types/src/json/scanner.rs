//! Reads JSON text, to check it, to find the extent of its parts, or to build `jsonb`.

use std::borrow::Cow;

use super::{MAX_DEPTH, jsonb, too_deep};
use crate::numeric::Numeric;
use crate::{Error, Result, error};

pub fn validate(text: &str) -> Result<()> {
    let mut scanner = Scanner::new(text);
    scanner.skip_value()?;
    scanner.end()
}

pub fn jsonb_from_text(text: &str) -> Result<Vec<u8>> {
    let mut scanner = Scanner::new(text);
    let value = scanner.build_value()?;
    scanner.end().map(|()| value)
}

fn invalid(detail: impl Into<String>) -> Error {
    error!(InvalidTextRepresentation, "invalid input syntax for type json").with_detail(detail)
}

pub(super) struct Scanner<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Scanner { rest: text, depth: 0 }
    }

    fn peek(&mut self) -> Option<u8> {
        let spaces = self.rest.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count();
        self.advance(spaces);
        self.rest.bytes().next()
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn take(&mut self, expected: u8) -> bool {
        let found = self.peek() == Some(expected);
        self.advance(found.into());
        found
    }

    fn expected(&self, what: &str) -> Error {
        match self.rest.chars().next() {
            Some(found) => invalid(format!("Expected {what}, but found \"{found}\".")),
            None => invalid("The input string ended unexpectedly."),
        }
    }

    fn end(&mut self) -> Result<()> {
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("end of input")) }
    }

    /// At an opening bracket, calls `item` to read each item up to `close`.
    pub fn items(&mut self, close: u8, item: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.advance(1);
        self.depth += 1;
        let mut closed = self.take(close);
        while !closed {
            item(self)?;
            closed = self.take(close);
            if !closed && !self.take(b',') {
                return Err(self.expected(&format!("\",\" or \"{}\"", char::from(close))));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// A member's name, still escaped, and the colon after it.
    pub fn key(&mut self) -> Result<&'a str> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("string"));
        }
        let key = self.string()?;
        if self.take(b':') { Ok(key) } else { Err(self.expected("\":\"")) }
    }

    /// Checks a value and gives its text.
    pub fn skip_value(&mut self) -> Result<&'a str> {
        let first = self.peek();
        let start = self.rest;
        match first {
            Some(b'[') => self.items(b']', &mut |scanner| scanner.skip_value().map(drop))?,
            Some(b'{') => {
                self.items(b'}', &mut |scanner| scanner.key().and_then(|_| scanner.skip_value()).map(drop))?
            }
            Some(b'"') => self.string().map(drop)?,
            _ => self.word().map(drop)?,
        }
        Ok(&start[..start.len() - self.rest.len()])
    }

    fn build_value(&mut self) -> Result<Vec<u8>> {
        match self.peek() {
            Some(b'[') => {
                let mut elements = Vec::new();
                self.items(b']', &mut |scanner| scanner.build_value().map(|value| elements.push(value)))?;
                jsonb::array(&elements)
            }
            Some(b'{') => {
                let mut members = Vec::new();
                self.items(b'}', &mut |scanner| {
                    members.push((unescape(scanner.key()?)?, scanner.build_value()?));
                    Ok(())
                })?;
                jsonb::object(members)
            }
            Some(b'"') => Ok(jsonb::string(&unescape(self.string()?)?)),
            _ => Ok(match self.word()? {
                "null" => jsonb::null(),
                word @ ("true" | "false") => jsonb::boolean(word == "true"),
                number => jsonb::number(&Numeric::parse(number)?),
            }),
        }
    }

    /// At a quote, the text up to the closing one.
    pub fn string(&mut self) -> Result<&'a str> {
        let bytes = self.rest.as_bytes();
        let mut end = 1;
        loop {
            end += bytes[end..].iter().take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\').count();
            end += match &bytes[end..] {
                [b'"', ..] => return Ok(&self.advance(end + 1)[1..end]),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', rest @ ..] if rest.len() >= 4 && rest[..4].iter().all(u8::is_ascii_hexdigit) => 6,
                [b'\\', b'u', ..] => return Err(invalid("\"\\u\" must be followed by four hexadecimal digits.")),
                [b'\\', _, ..] => return Err(invalid("An escape sequence is invalid.")),
                [] | [b'\\'] => return Err(invalid("The input string ended unexpectedly.")),
                [control, ..] => return Err(invalid(format!("Character with value 0x{control:02x} must be escaped."))),
            };
        }
    }

    /// A number, `true`, `false` or `null`.
    fn word(&mut self) -> Result<&'a str> {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"+-._".contains(byte);
        match self.advance(self.rest.bytes().take_while(in_word).count()) {
            "" => Err(self.expected("JSON value")),
            word if matches!(word, "null" | "true" | "false") || after_number(word) == Some("") => Ok(word),
            word => Err(invalid(format!("Token \"{word}\" is invalid."))),
        }
    }
}

fn after_number(text: &str) -> Option<&str> {
    fn digits(text: &str) -> Option<&str> {
        Some(text.trim_start_matches(|c: char| c.is_ascii_digit())).filter(|rest| rest.len() < text.len())
    }
    let text = text.strip_prefix('-').unwrap_or(text);
    let text = text.strip_prefix('0').or_else(|| digits(text))?;
    let text = text.strip_prefix('.').map_or(Some(text), digits)?;
    text.strip_prefix(['e', 'E']).map_or(Some(text), |power| digits(power.strip_prefix(['+', '-']).unwrap_or(power)))
}

/// The content of a string that the scanner has checked.
pub(super) fn unescape(mut escaped: &str) -> Result<Cow<'_, str>> {
    if !escaped.contains('\\') {
        return Ok(escaped.into());
    }
    let mut text = String::with_capacity(escaped.len());
    while let Some(backslash) = escaped.find('\\') {
        text.push_str(&escaped[..backslash]);
        escaped = &escaped[backslash..];
        let mut units = Vec::new();
        while let Some(rest) = escaped.strip_prefix("\\u") {
            units.extend(u16::from_str_radix(&rest[..4], 16));
            escaped = &rest[4..];
        }
        if units.contains(&0) {
            let error = error!(UntranslatableCharacter, "unsupported Unicode escape sequence");
            return Err(error.with_detail("\\u0000 cannot be converted to text."));
        } else if units.is_empty() {
            text.push(match escaped.as_bytes()[1] {
                b'b' => '\x08',
                b'f' => '\x0c',
                b'n' => '\n',
                b'r' => '\r',
                b't' => '\t',
                itself => itself.into(),
            });
            escaped = &escaped[2..];
        } else {
            text += &String::from_utf16(&units).map_err(|_| invalid("Unicode surrogates must come in pairs."))?;
        }
    }
    Ok((text + escaped).into())
}
