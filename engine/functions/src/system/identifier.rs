//! Identifiers within strings: quoting one, and reading a list of them.

use oribi_types::{Result, Value, error};

use super::keywords;

/// `name` as SQL spells it: in quotes unless it would read the same without.
pub fn quote_identifier(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
    if is_plain && keywords::is_always_a_name(name) {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// The names in a search path or a qualified name, folded unless quoted. `None` if it is malformed.
pub fn split_identifiers(text: &str, separator: char) -> Option<Vec<String>> {
    if text.trim().is_empty() {
        return Some(Vec::new());
    }
    let (names, rest) = leading_identifiers(text, separator, |_, next| next != separator && !next.is_whitespace())?;
    rest.is_empty().then_some(names)
}

/// Reads names for as long as separators join them, and gives what follows.
/// `continues` says whether a character, at its offset in a name without quotes, is part of it.
fn leading_identifiers(
    mut text: &str,
    separator: char,
    continues: impl Fn(usize, char) -> bool,
) -> Option<(Vec<String>, &str)> {
    let mut names = Vec::new();
    loop {
        text = text.trim_start();
        if text.starts_with('"') {
            let mut pieces = Vec::new();
            while let Some(opened) = text.strip_prefix('"') {
                let (piece, rest) = opened.split_once('"')?;
                pieces.push(piece);
                text = rest;
            }
            names.push(pieces.join("\""));
        } else {
            let end = text.char_indices().find(|&(at, next)| !continues(at, next)).map_or(text.len(), |(at, _)| at);
            names.push(Some(text[..end].to_ascii_lowercase()).filter(|name| !name.is_empty())?);
            text = &text[end..];
        }
        text = text.trim_start();
        match text.strip_prefix(separator) {
            Some(rest) => text = rest,
            None => return Some((names, text)),
        }
    }
}

/// `parse_ident`. Only a `strict` call minds what follows the last name.
pub(super) fn parse(text: &str, strict: bool) -> Result<Vec<Value>> {
    let continues = |at, next: char| {
        next.is_ascii_alphabetic()
            || next == '_'
            || !next.is_ascii()
            || at > 0 && (next.is_ascii_digit() || next == '$')
    };
    let (names, _) = leading_identifiers(text, '.', continues)
        .filter(|(names, rest)| (rest.is_empty() || !strict) && names.iter().all(|name| !name.is_empty()))
        .ok_or_else(|| error!(InvalidParameterValue, "string is not a valid identifier: \"{text}\""))?;
    Ok(names.into_iter().map(Value::Text).collect())
}
