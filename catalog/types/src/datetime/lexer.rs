//! Splits the text of a date, time or interval into fields, and reads the kinds that they share.

use super::calendar::{Clock, DAY_NAMES, MONTH_NAMES};
use super::{Decoded, Fault, SECOND, Unit};

const MAX_TOKENS: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// Digits, with at most one point.
    Number(&'a str),
    /// Parts joined by punctuation: a date, a zone's name, or a run-together time and its offset.
    Joined(&'a str),
    /// Digits and colons.
    Time(&'a str),
    Word(&'a str),
    /// A sign and what follows it: an offset, a signed quantity, or `-infinity`.
    Signed {
        negative: bool,
        body: &'a str,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keyword {
    Month(i64),
    Weekday,
    Meridiem {
        afternoon: bool,
    },
    Era {
        before_christ: bool,
    },
    /// Says what the next number is.
    Label(Unit),
    /// ISO 8601's `T`.
    TimeFollows,
    Daylight,
    Now,
    /// Midnight, this many days from today.
    Today(i64),
    MidnightUtc,
    Epoch,
    Infinity,
    Noise,
}

pub(super) fn keyword(word: &str) -> Option<Keyword> {
    let find = |names: &[&str]| {
        names.iter().position(|name| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word))
    };
    Some(match word {
        "t" => Keyword::TimeFollows,
        "am" | "pm" => Keyword::Meridiem { afternoon: word == "pm" },
        "ad" | "bc" => Keyword::Era { before_christ: word == "bc" },
        "y" => Keyword::Label(Unit::Year),
        "m" => Keyword::Label(Unit::Month),
        "d" => Keyword::Label(Unit::Day),
        "h" => Keyword::Label(Unit::Hour),
        "mm" => Keyword::Label(Unit::Minute),
        "s" => Keyword::Label(Unit::Second),
        "j" | "jd" | "julian" => Keyword::Label(Unit::Julian),
        "dst" => Keyword::Daylight,
        "now" => Keyword::Now,
        "yesterday" => Keyword::Today(-1),
        "today" => Keyword::Today(0),
        "tomorrow" => Keyword::Today(1),
        "allballs" => Keyword::MidnightUtc,
        "epoch" => Keyword::Epoch,
        "infinity" => Keyword::Infinity,
        "at" | "on" => Keyword::Noise,
        "sept" => Keyword::Month(9),
        "tues" | "weds" | "thur" | "thurs" => Keyword::Weekday,
        _ if find(&DAY_NAMES).is_some() => Keyword::Weekday,
        _ => Keyword::Month(find(&MONTH_NAMES)? as i64 + 1),
    })
}

pub(super) fn tokenize(lowercase: &str) -> Decoded<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut rest = lowercase;
    while let Some(first) = rest.bytes().next() {
        let token;
        (token, rest) = match first {
            b'0'..=b'9' => numeric_token(rest),
            b'a'..=b'z' => alphabetic_token(rest),
            b'.' => cut(rest, run(rest, 1, |b| b.is_ascii_digit()), Token::Number),
            b'+' | b'-' => {
                let body = rest[1..].trim_ascii_start();
                let end = match body.bytes().next() {
                    Some(b'0'..=b'9') => run(body, 0, |b| b.is_ascii_digit() || b":.-".contains(&b)),
                    Some(b'a'..=b'z') => run(body, 0, |b| b.is_ascii_lowercase()),
                    _ => return Err(Fault::Syntax),
                };
                cut(body, end, |body| Token::Signed { negative: first == b'-', body })
            }
            _ if first.is_ascii_whitespace() || first.is_ascii_punctuation() => {
                rest = &rest[1..];
                continue;
            }
            _ => return Err(Fault::Syntax),
        };
        if tokens.len() == MAX_TOKENS {
            return Err(Fault::Syntax);
        }
        tokens.push(token);
    }
    Ok(tokens)
}

fn numeric_token(text: &str) -> (Token<'_>, &str) {
    let bytes = text.as_bytes();
    let end = run(text, 0, |b| b.is_ascii_digit());
    match bytes.get(end) {
        Some(b':') => cut(text, run(text, end, |b| b.is_ascii_digit() || b == b':' || b == b'.'), Token::Time),
        Some(&joint @ (b'-' | b'/' | b'.')) => {
            let second = run(text, end + 1, |b| b.is_ascii_digit());
            if second == end + 1 {
                cut(text, run(text, end, |b| b.is_ascii_alphanumeric() || b == joint), Token::Joined)
            } else if bytes.get(second) == Some(&joint) {
                cut(text, run(text, second, |b| b.is_ascii_digit() || b == joint), Token::Joined)
            } else {
                cut(text, second, if joint == b'.' { Token::Number } else { Token::Joined })
            }
        }
        _ => cut(text, end, Token::Number),
    }
}

fn alphabetic_token(text: &str) -> (Token<'_>, &str) {
    let end = run(text, 0, |b| b.is_ascii_lowercase());
    let joined = match text.as_bytes().get(end) {
        Some(b'-' | b'/' | b'.') => true,
        // `pst8pdt` is one zone, but `t040506` is a keyword and a number.
        Some(b'+' | b'0'..=b'9') => keyword(&text[..end]).is_none(),
        _ => false,
    };
    if joined {
        cut(text, run(text, end, |b| b.is_ascii_alphanumeric() || b"+-/_.:".contains(&b)), Token::Joined)
    } else {
        cut(text, end, Token::Word)
    }
}

fn cut<'a>(text: &'a str, end: usize, kind: impl Fn(&'a str) -> Token<'a>) -> (Token<'a>, &'a str) {
    (kind(&text[..end]), &text[end..])
}

/// The end of the run of accepted bytes that begins at `start`.
pub(super) fn run(text: &str, start: usize, accept: impl Fn(u8) -> bool) -> usize {
    start + text.as_bytes()[start..].iter().take_while(|&&byte| accept(byte)).count()
}

/// The leading digits, which count as zero if there are none, and what follows them.
pub(super) fn leading<T: std::str::FromStr + Default>(text: &str) -> Decoded<(T, &str)> {
    let (digits, rest) = text.split_at(run(text, 0, |b| b.is_ascii_digit()));
    let value = if digits.is_empty() { T::default() } else { digits.parse().map_err(|_| Fault::FieldRange)? };
    Ok((value, rest))
}

/// Like [`leading`], for a field that must fit 32 bits.
pub(super) fn leading_field(text: &str) -> Decoded<(i64, &str)> {
    leading::<i32>(text).map(|(value, rest)| (value.into(), rest))
}

/// The value of nothing, or of a point and digits.
pub(super) fn fraction(text: &str) -> Decoded<f64> {
    match text {
        "" | "." => Ok(0.0),
        _ if text.starts_with('.') => text.parse().map_err(|_| Fault::Syntax),
        _ => Err(Fault::Syntax),
    }
}

pub(super) fn fraction_micros(text: &str) -> Decoded<i64> {
    Ok((fraction(text)? * SECOND as f64).round_ties_even() as i64)
}

/// Reads `h:m`, `h:m:s[.f]` or `m:s.f`, with no limit on hours. `minutes_first` makes `a:b` mean `m:s`.
pub(super) fn clock(text: &str, minutes_first: bool) -> Decoded<Clock> {
    let (first, rest) = leading::<i64>(text)?;
    let (second, rest) = leading_field(rest.strip_prefix(':').ok_or(Fault::Syntax)?)?;
    let clock = if let Some(rest) = rest.strip_prefix(':') {
        let (third, rest) = leading_field(rest)?;
        Clock { hour: first, minute: second, second: third, micro: fraction_micros(rest)? }
    } else if rest.is_empty() && !minutes_first {
        Clock { hour: first, minute: second, second: 0, micro: 0 }
    } else {
        Clock { hour: 0, minute: first, second, micro: fraction_micros(rest)? }
    };
    if clock.minute > 59 || clock.second > 60 { Err(Fault::FieldRange) } else { Ok(clock) }
}
