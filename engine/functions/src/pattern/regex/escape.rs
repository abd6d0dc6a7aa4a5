//! Backslash escapes and bracket expressions. Classes hold only ASCII, as in PostgreSQL's `C` locale.

use oribi_types::{Error, Result};
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Look};

use super::invalid;
use super::parse::Parser;

pub enum Escape {
    Character(char),
    Class(ClassUnicode),
    Assertion(Look),
    BackReference(usize),
}

pub fn class_of(ranges: &[(char, char)]) -> ClassUnicode {
    ClassUnicode::new(ranges.iter().map(|(start, end)| ClassUnicodeRange::new(*start, *end)))
}

fn named_class(name: &str) -> Result<ClassUnicode> {
    Ok(class_of(match name {
        "alnum" => &[('0', '9'), ('A', 'Z'), ('a', 'z')],
        "alpha" => &[('A', 'Z'), ('a', 'z')],
        "ascii" => &[('\0', '\x7f')],
        "blank" => &[('\t', '\t'), (' ', ' ')],
        "cntrl" => &[('\0', '\x1f'), ('\x7f', '\u{9f}')],
        "digit" => &[('0', '9')],
        "graph" => &[('!', '~')],
        "lower" => &[('a', 'z')],
        "print" => &[(' ', '~')],
        "punct" => &[('!', '/'), (':', '@'), ('[', '`'), ('{', '~')],
        "space" => &[('\t', '\r'), (' ', ' ')],
        "upper" => &[('A', 'Z')],
        "word" => &[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')],
        "xdigit" => &[('0', '9'), ('A', 'F'), ('a', 'f')],
        _ => return Err(invalid("invalid character class")),
    }))
}

fn bad_escape() -> Error {
    invalid("invalid escape \\ sequence")
}

fn unbalanced() -> Error {
    invalid("brackets [] not balanced")
}

impl Parser<'_> {
    /// Takes up to `most` digits. A number too large for the result gives the largest there is.
    pub fn digits(&mut self, radix: u32, most: usize) -> Option<u32> {
        let digits;
        (digits, self.rest) =
            self.rest.split_at(self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        (!digits.is_empty()).then(|| u32::from_str_radix(digits, radix).unwrap_or(u32::MAX))
    }

    /// What follows a backslash.
    pub fn escape(&mut self) -> Result<Escape> {
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            return self.numeric_escape();
        }
        let letter = self.next().ok_or_else(bad_escape)?;
        let class = |name| {
            let mut class = named_class(name)?;
            if letter.is_ascii_uppercase() {
                class.negate();
            }
            Ok(Escape::Class(class))
        };
        Ok(Escape::Character(match letter {
            'd' | 'D' => return class("digit"),
            's' | 'S' => return class("space"),
            'w' | 'W' => return class("word"),
            'A' => return Ok(Escape::Assertion(Look::Start)),
            'Z' => return Ok(Escape::Assertion(Look::End)),
            'm' => return Ok(Escape::Assertion(Look::WordStartAscii)),
            'M' => return Ok(Escape::Assertion(Look::WordEndAscii)),
            'y' => return Ok(Escape::Assertion(Look::WordAscii)),
            'Y' => return Ok(Escape::Assertion(Look::WordAsciiNegate)),
            'a' => '\x07',
            'b' => '\x08',
            'B' => '\\',
            'c' => char::from(self.next().ok_or_else(bad_escape)? as u8 & 0x1f),
            'e' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            'u' | 'U' | 'x' => {
                let (length, before) = (if letter == 'u' { 4 } else { 8 }, self.rest.len());
                let code = self.digits(16, if letter == 'x' { usize::MAX } else { length });
                let complete = letter == 'x' || before - self.rest.len() == length;
                code.filter(|_| complete).and_then(char::from_u32).ok_or_else(bad_escape)?
            }
            _ if letter.is_ascii_alphabetic() => return Err(bad_escape()),
            _ => letter,
        }))
    }

    /// One digit refers back, and so do more if there are that many groups; anything else is octal.
    fn numeric_escape(&mut self) -> Result<Escape> {
        let start = self.rest;
        let number = self.digits(10, usize::MAX).unwrap_or_default() as usize;
        if !start.starts_with('0') && (start.len() - self.rest.len() == 1 || number < self.closed.len()) {
            return Ok(Escape::BackReference(number));
        }
        self.rest = start;
        let code = self.digits(8, if start.starts_with(['0', '1', '2', '3']) { 3 } else { 2 });
        code.and_then(char::from_u32).map(Escape::Character).ok_or_else(bad_escape)
    }

    /// The members of a bracket expression, from after its `[` or `[^`.
    pub fn bracket(&mut self) -> Result<ClassUnicode> {
        let (mut ranges, mut first) = (Vec::new(), true);
        while first || !self.eat("]") {
            let joins = |rest: &str| rest.starts_with('-') && !rest.starts_with("-]");
            if !std::mem::take(&mut first) && joins(self.rest) {
                return Err(invalid("invalid character range"));
            }
            match self.member()? {
                Escape::Character(start) if joins(self.rest) && self.eat("-") => match self.member()? {
                    Escape::Character(end) if start <= end => ranges.push(ClassUnicodeRange::new(start, end)),
                    _ => return Err(invalid("invalid character range")),
                },
                Escape::Character(c) => ranges.push(ClassUnicodeRange::new(c, c)),
                Escape::Class(class) => ranges.extend(class.iter()),
                Escape::Assertion(_) | Escape::BackReference(_) => return Err(bad_escape()),
            }
        }
        Ok(ClassUnicode::new(ranges))
    }

    fn member(&mut self) -> Result<Escape> {
        for (opening, closing) in [("[:", ":]"), ("[.", ".]"), ("[=", "=]")] {
            if self.eat(opening) {
                let name;
                (name, self.rest) = self.rest.split_once(closing).ok_or_else(unbalanced)?;
                return match name.parse::<char>() {
                    _ if opening == "[:" => named_class(name).map(Escape::Class),
                    Ok(only) => Ok(Escape::Character(only)),
                    Err(_) => Err(Error::unsupported("a named collating element in a regular expression")),
                };
            }
        }
        match self.next().ok_or_else(unbalanced)? {
            '\\' => self.escape(),
            c => Ok(Escape::Character(c)),
        }
    }
}
