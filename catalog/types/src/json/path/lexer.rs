//! Splits a path into tokens.

use std::borrow::Cow;

use super::Token;
use crate::json::scanner::unescape;
use crate::{Error, Result, error};

/// The longer come first.
const SYMBOLS: &str = "** == != <> <= >= && || < > ! ? % $ . [ ] { } ( ) @ , * - + /";

pub(super) fn syntax_error(rest: &str) -> Error {
    match rest.split_whitespace().next() {
        Some(near) => error!(SyntaxError, "syntax error at or near \"{near}\" of jsonpath input"),
        None => error!(SyntaxError, "syntax error at end of jsonpath input"),
    }
}

fn is_word(c: char) -> bool {
    !c.is_ascii_whitespace() && !"?%$.[]{}()|&!=<>@#,*:-+/\\\"".contains(c)
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()))
}

/// The next token and the text after it.
pub(super) fn next(mut text: &str) -> Result<(Token<'_>, &str)> {
    text = text.trim_ascii_start();
    while let Some(comment) = text.strip_prefix("/*") {
        text = comment.split_once("*/").ok_or_else(|| syntax_error(""))?.1.trim_ascii_start();
    }
    Ok(match text.as_bytes() {
        [] => (Token::End, text),
        [b'"', ..] => string(text).map(|(content, rest)| (Token::String(content), rest))?,
        [b'$', b'"', ..] => string(&text[1..]).map(|(name, rest)| (Token::Variable(name), rest))?,
        [b'$', ..] if text[1..].starts_with(is_word) => {
            let (name, rest) = split_word(&text[1..]);
            (Token::Variable(name.into()), rest)
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text)?,
        _ if text.starts_with(is_word) => {
            let (word, rest) = split_word(text);
            (Token::Word(word), rest)
        }
        _ => {
            let symbol =
                SYMBOLS.split(' ').find(|symbol| text.starts_with(symbol)).ok_or_else(|| syntax_error(text))?;
            (Token::Symbol(if symbol == "<>" { "!=" } else { symbol }), &text[symbol.len()..])
        }
    })
}

fn number(text: &str) -> Result<(Token<'_>, &str)> {
    fn digits(text: &str) -> &str {
        text.trim_start_matches(|c: char| c.is_ascii_digit())
    }
    let rest = text.strip_prefix('0').unwrap_or_else(|| digits(text));
    let rest = rest.strip_prefix('.').map_or(rest, digits);
    let power = rest.strip_prefix(['e', 'E']).map(|power| power.strip_prefix(['+', '-']).unwrap_or(power));
    let rest = power.filter(|power| digits(power).len() < power.len()).map_or(rest, digits);
    if rest.starts_with(is_word) {
        return Err(syntax_error(text));
    }
    Ok((Token::Number(&text[..text.len() - rest.len()]), rest))
}

/// A string with JavaScript's escapes, which are turned into JSON's and then read as those are.
fn string(text: &str) -> Result<(Cow<'_, str>, &str)> {
    let (mut escaped, mut chars) = (String::new(), text[1..].chars());
    loop {
        match chars.next().ok_or_else(|| syntax_error(""))? {
            '"' => return Ok((unescape(&escaped)?.into_owned().into(), chars.as_str())),
            '\\' => match chars.next().ok_or_else(|| syntax_error(""))? {
                kept @ ('b' | 'f' | 'n' | 'r' | 't' | '\\') => escaped.extend(['\\', kept]),
                'v' => escaped.push('\x0b'),
                kind @ ('x' | 'u') => {
                    let rest = chars.as_str();
                    let parts = match rest.strip_prefix('{') {
                        Some(braced) if kind == 'u' => braced.split_once('}'),
                        _ => rest.split_at_checked(if kind == 'x' { 2 } else { 4 }),
                    };
                    let code = parts.and_then(|(hex, rest)| Some((u32::from_str_radix(hex, 16).ok()?, rest)));
                    let (code, rest) = code.ok_or_else(|| syntax_error(text))?;
                    match char::from_u32(code) {
                        _ if code <= 0xffff => escaped += &format!("\\u{code:04x}"),
                        wide => escaped.push(wide.ok_or_else(|| syntax_error(text))?),
                    }
                    chars = rest.chars();
                }
                itself => escaped.push(itself),
            },
            c => escaped.push(c),
        }
    }
}
