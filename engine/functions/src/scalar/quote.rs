//! Text as it is written in SQL: quoted literals and Unicode escapes.

use oribi_types::{Result, bail, error};

use super::concat::on_text;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("quote_literal(text) -> text", |c| c.map1(quote_literal));
    r.rewrite("quote_literal(anyelement) -> text", on_text).stable();
    r.scalar("quote_nullable(text) -> text", |c| {
        c.map1(|text: Option<&str>| text.map_or("NULL".into(), quote_literal))
    })
    .lenient();
    r.rewrite("quote_nullable(anyelement) -> text", on_text).lenient().stable();
    r.scalar("unistr(text) -> text", |c| c.map1(unescape_unicode));
}

/// The text as a string literal of SQL.
pub fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', "\\\\"))
}

fn unescape_unicode(text: &str) -> Result<String> {
    let broken_pair = || error!(SyntaxError, "invalid Unicode surrogate pair");
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (skip, digits) = match escape.as_bytes().first() {
            Some(b'\\') => {
                units.push(b'\\'.into());
                rest = &escape[1..];
                continue;
            }
            Some(b'u') => (1, 4),
            Some(b'+') => (1, 6),
            Some(b'U') => (1, 8),
            _ => (0, 4),
        };
        let hex = escape.get(skip..skip + digits).filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let Some(code) = hex.and_then(|hex| u32::from_str_radix(hex, 16).ok()) else {
            let error = error!(SyntaxError, "invalid Unicode escape");
            return Err(error.with_hint("Unicode escapes must be \\XXXX, \\+XXXXXX, \\uXXXX, or \\UXXXXXXXX."));
        };
        match (code, char::from_u32(code)) {
            (0 | 0x11_0000.., _) => bail!(InvalidParameterValue, "invalid Unicode code point: {code:04X}"),
            (_, Some(character)) => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
            (surrogate, None) => units.push(surrogate as u16),
        }
        rest = &escape[skip + digits..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).map_err(|_| broken_pair())
}
