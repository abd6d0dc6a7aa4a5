//! The type `uuid`, stored as its sixteen bytes read big-endian.

use crate::{Error, Result, Type};

/// Takes 32 hex digits, optionally in braces, with a hyphen allowed after any four.
pub(crate) fn parse(text: &str) -> Result<i128> {
    let body = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text);
    let digits = body.replace('-', "");
    let grouped = body.split('-').all(|group| !group.is_empty() && group.len() % 4 == 0);
    let mut bytes = [0; 16];
    if !grouped || hex::decode_to_slice(digits, &mut bytes).is_err() {
        return Err(Error::invalid_text(&Type::Uuid, text));
    }
    Ok(i128::from_be_bytes(bytes))
}

pub(crate) fn write(stored: i128, out: &mut Vec<u8>) {
    let uuid = uuid::Uuid::from_u128(stored.cast_unsigned());
    out.extend(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
}
