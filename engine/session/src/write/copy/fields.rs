//! The fields of one row of `COPY` data, in each format.

use oribi_planner::sql::copy::{CopyFormat, CopyOptions};
use oribi_types::{Result, bail, error};

use super::frame::binary_field;

/// Is given each field, which is `None` for NULL.
pub type Visitor<'a> = dyn FnMut(Option<&[u8]>) -> Result<()> + 'a;

/// `scratch` holds a field while its quotes and escapes are taken out.
pub fn split(row: &[u8], options: &CopyOptions, scratch: &mut Vec<u8>, visit: &mut Visitor) -> Result<()> {
    if options.format == CopyFormat::Binary {
        let mut rest = &row[2..];
        while let Some((field, after)) = binary_field(rest)? {
            visit(field)?;
            rest = after;
        }
        return Ok(());
    }
    let is_csv = options.format == CopyFormat::Csv;
    let special = if is_csv { options.quote } else { b'\\' };
    let mut rest = row;
    loop {
        let mut end = rest.iter().position(|&byte| byte == options.delimiter || byte == special).unwrap_or(rest.len());
        let mut field = &rest[..end];
        if rest.get(end) == Some(&special) {
            scratch.clear();
            end = if is_csv { unquote(rest, options, scratch)? } else { unescape(rest, options.delimiter, scratch) };
            field = scratch;
        }
        // The marker of NULL is matched as it was written, and may hold no quote.
        visit((rest[..end] != *options.null.as_bytes()).then_some(field))?;
        match rest.get(end + 1..) {
            Some(after) => rest = after,
            None => return Ok(()),
        }
    }
}

/// Reads a CSV field, any parts of which may be quoted, and gives its length as written.
fn unquote(bytes: &[u8], options: &CopyOptions, field: &mut Vec<u8>) -> Result<usize> {
    let (mut at, mut quoted) = (0, false);
    while let Some(&byte) = bytes.get(at) {
        match bytes.get(at + 1) {
            Some(&next) if quoted && byte == options.escape && (next == options.quote || next == options.escape) => {
                field.push(next);
                at += 1;
            }
            _ if byte == options.quote => quoted = !quoted,
            _ if byte == options.delimiter && !quoted => break,
            _ => field.push(byte),
        }
        at += 1;
    }
    if quoted {
        bail!(BadCopyFileFormat, "unterminated CSV quoted field");
    }
    Ok(at)
}

/// Reads a field of the text format, and gives its length as written.
fn unescape(bytes: &[u8], delimiter: u8, field: &mut Vec<u8>) -> usize {
    let mut at = 0;
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != delimiter) {
        at += 1;
        if byte != b'\\' {
            field.push(byte);
            continue;
        }
        let (value, length) = match &bytes[at..] {
            [] => break,
            digits @ [b'0'..=b'7', ..] => number(digits, 8, 3),
            [b'x', digits @ ..] if digits.first().is_some_and(u8::is_ascii_hexdigit) => {
                let (value, length) = number(digits, 16, 2);
                (value, length + 1)
            }
            [letter, ..] => (ESCAPES.iter().find(|(name, _)| name == letter).map_or(*letter, |(_, byte)| *byte), 1),
        };
        field.push(value);
        at += length;
    }
    at
}

/// The letters that follow a backslash, and the bytes that they stand for.
const ESCAPES: [(u8, u8); 6] = [(b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11)];

/// The byte that up to `most` digits spell, and how many there were.
fn number(bytes: &[u8], radix: u32, most: usize) -> (u8, usize) {
    let digits = bytes.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, length) = digits.fold((0, 0), |(value, length), digit| (value * radix + digit, length + 1));
    (value as u8, length)
}

/// Appends a field that is not NULL so that [`split`] reads it back. A field that is `alone` is a whole row.
pub fn append(row: &mut Vec<u8>, field: &[u8], options: &CopyOptions, force_quote: bool, alone: bool) -> Result<()> {
    match options.format {
        CopyFormat::Csv => {
            let is_special = |byte: &u8| [options.delimiter, options.quote, b'\n', b'\r'].contains(byte);
            let is_marker = field == options.null.as_bytes() || alone && field == b"\\.";
            if !force_quote && !is_marker && !field.iter().any(is_special) {
                row.extend_from_slice(field);
                return Ok(());
            }
            row.push(options.quote);
            for &byte in field {
                row.extend((byte == options.quote || byte == options.escape).then_some(options.escape));
                row.push(byte);
            }
            row.push(options.quote);
        }
        CopyFormat::Text => {
            let is_special = |byte: &u8| (8..=13).contains(byte) || *byte == b'\\' || *byte == options.delimiter;
            let mut rest = field;
            while let Some(at) = rest.iter().position(is_special) {
                row.extend_from_slice(&rest[..at]);
                row.extend([
                    b'\\',
                    ESCAPES.iter().find(|(_, byte)| *byte == rest[at]).map_or(rest[at], |(name, _)| *name),
                ]);
                rest = &rest[at + 1..];
            }
            row.extend_from_slice(rest);
        }
        CopyFormat::Binary | CopyFormat::Parquet => {
            let length = i32::try_from(field.len())
                .map_err(|_| error!(ProgramLimitExceeded, "a value is too large for COPY"))?;
            row.extend(length.to_be_bytes());
            row.extend_from_slice(field);
        }
    }
    Ok(())
}
