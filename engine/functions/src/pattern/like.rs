//! `LIKE` and `ILIKE`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use memchr::memmem::Finder;
use oribi_types::{Error, Result, bail, error};

use super::sweep::Sweep;
use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    for ty in ["text", "bpchar", "name"] {
        r.scalar(format!("~~({ty}, text) -> bool"), |c| like(c, true, false));
        r.scalar(format!("!~~({ty}, text) -> bool"), |c| like(c, false, false));
        r.scalar(format!("~~*({ty}, text) -> bool"), |c| like(c, true, true));
        r.scalar(format!("!~~*({ty}, text) -> bool"), |c| like(c, false, true));
    }
    r.scalar("~~(bytea, bytea) -> bool", |c| c.map2(like_bytes));
    r.scalar("!~~(bytea, bytea) -> bool", |c| c.map2(|bytes, pattern| like_bytes(bytes, pattern).map(|found| !found)));
    r.scalar("like_escape(text, text) -> text", |c| c.map2(with_backslashes));
    r.scalar("like_escape(bytea, bytea) -> bytea", |c| {
        let bytes = |pattern: String| pattern.chars().map(|c| c as u8).collect::<Vec<u8>>();
        c.map2(|pattern, escape| with_backslashes(&as_chars(pattern), &as_chars(escape)).map(bytes))
    });
}

fn like<'a>(call: &'a Call<'a>, wanted: bool, fold_case: bool) -> Result<ArrayRef> {
    let compile = |pattern: &str| if fold_case { Like::new(&pattern.to_ascii_lowercase()) } else { Like::new(pattern) };
    let mut folded = String::new();
    let mut test = |like: &Like, text: &str| {
        if !fold_case {
            return like.matches(text);
        }
        text.clone_into(&mut folded);
        folded.make_ascii_lowercase();
        like.matches(&folded)
    };
    let like = match call.constant::<&str>(1).map(|pattern| call.memoized(|| Ok(compile(pattern)))).transpose()? {
        Some(like) if !like.dangling => like,
        _ => {
            return call.map2(|text: &str, pattern: &str| {
                let like = compile(pattern);
                like.verdict(test(&like, text)).map(|found| found == wanted)
            });
        }
    };
    let texts = call.reader::<&str>(0);
    let literal = like.middle.iter().map(|(literal, _)| literal).max_by_key(|literal| literal.needle().len());
    let literal = literal.filter(|literal| !fold_case && !literal.needle().is_empty());
    let array = call.array(0)?;
    let mut sweep = literal.map(|literal| Sweep::new(literal, array.as_string_view()));
    let values = BooleanBuffer::collect_bool(call.rows, |row| {
        (sweep.as_mut().is_none_or(|sweep| sweep.may_contain(row)) && test(like, texts.get(row))) == wanted
    });
    Ok(Arc::new(BooleanArray::new(values, call.nulls.clone())))
}

/// One character for each byte, so that `_` matches a byte.
fn as_chars(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn like_bytes(bytes: &[u8], pattern: &[u8]) -> Result<bool> {
    let like = Like::new(&as_chars(pattern));
    like.verdict(like.matches(&as_chars(bytes)))
}

/// The character of an `ESCAPE` clause, which may name none.
pub(super) fn escape_character(escape: &str) -> Result<Option<char>> {
    if escape.chars().nth(1).is_some() {
        let error: Error = error!(InvalidEscapeSequence, "invalid escape string");
        return Err(error.with_hint("Escape string must be empty or one character."));
    }
    Ok(escape.chars().next())
}

/// The pattern with backslash as its escape character.
fn with_backslashes(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    let mut result = String::with_capacity(pattern.len());
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => result.extend(['\\'].into_iter().chain(chars.next())),
            '\\' => result.push_str("\\\\"),
            _ => result.push(c),
        }
    }
    Ok(result)
}

/// A pattern, as the segments between its `%`s. The first is anchored at the start and the last at the end; each one
/// between is best matched as early as it can be, so there is no backtracking.
struct Like {
    first: Segment,
    middle: Vec<(Finder<'static>, Segment)>,
    last: Option<Segment>,
    /// The pattern ended in a lone backslash, which is an error only for text that gets as far. It was read as `_%`.
    dangling: bool,
}

/// Literal text, and then for each `_` the literal text that follows it.
#[derive(Default)]
struct Segment {
    head: String,
    tails: Vec<String>,
}

impl Like {
    fn new(pattern: &str) -> Like {
        let (mut segments, mut segment, mut dangling) = (Vec::new(), Segment::default(), false);
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            match c {
                '%' => segments.push(std::mem::take(&mut segment)),
                '_' => segment.tails.push(String::new()),
                _ => match if c == '\\' { chars.next() } else { Some(c) } {
                    Some(literal) => segment.tails.last_mut().unwrap_or(&mut segment.head).push(literal),
                    None => (chars, dangling) = ("_%".chars(), true),
                },
            }
        }
        let mut segments = segments.into_iter();
        let Some(first) = segments.next() else {
            return Like { first: segment, middle: Vec::new(), last: None, dangling };
        };
        let middle = segments.map(|segment| (Finder::new(&segment.head).into_owned(), segment)).collect();
        Like { first, middle, last: Some(segment), dangling }
    }

    fn verdict(&self, matched: bool) -> Result<bool> {
        if matched && self.dangling {
            bail!(InvalidEscapeSequence, "LIKE pattern must not end with escape character");
        }
        Ok(matched)
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        let Some(rest) = self.first.strip_start(text) else { return false };
        let Some(last) = &self.last else { return rest.is_empty() };
        let find = |rest, (finder, segment): &(Finder, Segment)| segment.strip_through(finder, rest);
        last.strip_end(rest).and_then(|rest| self.middle.iter().try_fold(rest, find)).is_some()
    }
}

impl Segment {
    #[inline]
    fn strip_start<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.strip_tails(if self.head.is_empty() { text } else { text.strip_prefix(&self.head)? })
    }

    #[inline]
    fn strip_tails<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.tails.iter().try_fold(text, |rest, tail| rest.strip_prefix(|_| true)?.strip_prefix(tail))
    }

    #[inline]
    fn strip_end<'a>(&self, text: &'a str) -> Option<&'a str> {
        let rest = self.tails.iter().try_rfold(text, |rest, tail| rest.strip_suffix(tail)?.strip_suffix(|_| true))?;
        if self.head.is_empty() { Some(rest) } else { rest.strip_suffix(&self.head) }
    }

    /// What follows the first match.
    #[inline]
    fn strip_through<'a>(&self, head: &Finder, mut text: &'a str) -> Option<&'a str> {
        loop {
            text = &text[head.find(text.as_bytes())?..];
            if let Some(rest) = self.strip_tails(&text[self.head.len()..]) {
                return Some(rest);
            }
            text = text.strip_prefix(|_| true)?;
        }
    }
}
