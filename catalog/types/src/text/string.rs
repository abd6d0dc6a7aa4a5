//! Character and binary strings as text.

use std::borrow::Cow;

use crate::{Result, Type, bail, error};

/// The most bytes in a `name`.
const MAX_NAME_BYTES: usize = 63;

/// Makes `text` a value of the string type `ty`. Unless it may `truncate`, only spaces are cut off.
pub fn fit<'a>(text: &'a str, ty: &Type, truncate: bool) -> Result<Cow<'a, str>> {
    let length = match ty {
        Type::Varchar(Some(length)) | Type::Char(Some(length)) => *length as usize,
        Type::Name => return Ok(text[..text.floor_char_boundary(MAX_NAME_BYTES)].into()),
        Type::InternalChar => return Ok(internal_char(internal_char_code(text)).into()),
        _ => return Ok(text.into()),
    };
    if let Some((end, _)) = text.char_indices().nth(length) {
        if !truncate && text[end..].bytes().any(|byte| byte != b' ') {
            bail!(StringDataRightTruncation, "value too long for type {ty}");
        }
        return Ok(text[..end].into());
    }
    Ok(match ty {
        Type::Char(_) => (text.to_owned() + &" ".repeat(length - text.chars().count())).into(),
        _ => text.into(),
    })
}

/// The text of a `"char"`: nothing for zero, and an octal escape beyond ASCII.
pub fn internal_char(code: u8) -> String {
    match code {
        0 => String::new(),
        1..0x80 => char::from(code).into(),
        _ => format!("\\{code:03o}"),
    }
}

pub fn internal_char_code(text: &str) -> u8 {
    match text.as_bytes() {
        [b'\\', digits @ ..] if digits.len() == 3 => octal(digits).unwrap_or(b'\\'),
        bytes => bytes.first().copied().unwrap_or(0),
    }
}

fn octal(bytes: &[u8]) -> Option<u8> {
    match bytes {
        [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => Some((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0')),
        _ => None,
    }
}

/// Bytes as text, which must be UTF-8 without a zero byte.
pub fn from_utf8(bytes: &[u8]) -> Result<&str> {
    let invalid = |at: usize| {
        error!(CharacterNotInRepertoire, "invalid byte sequence for encoding \"UTF8\": 0x{:02x}", bytes[at])
    };
    let text = std::str::from_utf8(bytes).map_err(|error| invalid(error.valid_up_to()))?;
    memchr::memchr(0, bytes).map_or(Ok(text), |at| Err(invalid(at)))
}

/// Pairs of hexadecimal digits, which white space may separate.
pub fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let digit =
        |c: char| c.to_digit(16).ok_or_else(|| error!(InvalidParameterValue, "invalid hexadecimal digit: \"{c}\""));
    let mut bytes = Vec::with_capacity(text.len() / 2);
    let mut chars = text.chars();
    while let Some(high) = chars.find(|c| !matches!(c, ' ' | '\t' | '\n' | '\r')) {
        let high = digit(high)?;
        let Some(low) = chars.next() else {
            bail!(InvalidParameterValue, "invalid hexadecimal data: odd number of digits");
        };
        bytes.push((high << 4 | digit(low)?) as u8);
    }
    Ok(bytes)
}

/// The escape form of `bytea`.
pub fn parse_escaped(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, tail @ ..] = rest {
        let (byte, skip) = match (first, octal(tail)) {
            (b'\\', Some(byte)) => (byte, 3),
            (b'\\', None) if tail.starts_with(b"\\") => (b'\\', 1),
            (b'\\', None) => bail!(InvalidTextRepresentation, "invalid input syntax for type bytea"),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &tail[skip..];
    }
    Ok(bytes)
}
