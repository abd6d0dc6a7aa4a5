//! The stored form of `jsonb`, in which every part of a value is itself a value, reached without parsing.
//!
//! A value is its [`Kind`] in one byte and then: a string's bytes, a [`Numeric`]'s encoding, a boolean's byte, or a
//! container. A container is its depth (`u16`), its number of items (`u32`), where each item ends (`u32`s), and the
//! items. An object's items are all its keys, sorted by length and then bytes, and then all its values.

use std::borrow::Cow;

use super::{Document, Kind, MAX_DEPTH, position, too_deep, write_string};
use crate::numeric::Numeric;
use crate::{Result, bail};

const HEADER: usize = 7;
const MAX_BYTES: usize = (1 << 28) - 1;

pub fn null() -> Vec<u8> {
    Jsonb::NULL.0.to_vec()
}

pub fn boolean(value: bool) -> Vec<u8> {
    vec![Kind::Boolean as u8, value.into()]
}

pub fn string(text: &str) -> Vec<u8> {
    [&[Kind::String as u8], text.as_bytes()].concat()
}

/// The number must be finite.
pub fn number(value: &Numeric) -> Vec<u8> {
    let mut bytes = vec![Kind::Number as u8];
    value.encode(&mut bytes);
    bytes
}

pub fn array(elements: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
    container(Kind::Array, &elements.iter().map(AsRef::as_ref).collect::<Vec<_>>())
}

/// The last of several members with one key wins.
pub fn object(members: Vec<(impl AsRef<str>, impl AsRef<[u8]>)>) -> Result<Vec<u8>> {
    sorted_object(members.iter().rev().map(|(key, value)| (key.as_ref().as_bytes(), value.as_ref())).collect())
}

fn sorted_object(mut members: Vec<(&[u8], &[u8])>) -> Result<Vec<u8>> {
    members.sort_by_key(|(key, _)| (key.len(), *key));
    members.dedup_by_key(|(key, _)| *key);
    let items: Vec<_> = members.iter().map(|member| member.0).chain(members.iter().map(|member| member.1)).collect();
    container(Kind::Object, &items)
}

fn container(kind: Kind, items: &[&[u8]]) -> Result<Vec<u8>> {
    let values = if kind == Kind::Object { &items[items.len() / 2..] } else { items };
    let depth = 1 + values.iter().map(|value| Jsonb(value).depth()).max().unwrap_or(0);
    let size = HEADER + items.iter().map(|item| 4 + item.len()).sum::<usize>();
    if usize::from(depth) > MAX_DEPTH {
        return Err(too_deep());
    } else if size > MAX_BYTES {
        bail!(ProgramLimitExceeded, "total size of jsonb elements exceeds the maximum of {MAX_BYTES} bytes");
    }
    let mut bytes = Vec::with_capacity(size);
    bytes.push(kind as u8);
    bytes.extend(depth.to_le_bytes());
    bytes.extend((items.len() as u32).to_le_bytes());
    let mut end = 0;
    for item in items {
        end += item.len() as u32;
        bytes.extend(end.to_le_bytes());
    }
    items.iter().for_each(|item| bytes.extend_from_slice(item));
    Ok(bytes)
}

/// Bytes that this module built.
#[derive(Clone, Copy, Debug)]
pub struct Jsonb<'a>(pub &'a [u8]);

impl AsRef<[u8]> for Jsonb<'_> {
    fn as_ref(&self) -> &[u8] {
        self.0
    }
}

fn utf8(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("jsonb is built from strings")
}

impl<'a> Jsonb<'a> {
    pub const NULL: Self = Jsonb(&[Kind::Null as u8]);

    fn depth(self) -> u16 {
        if self.kind().is_scalar() { 0 } else { u16::from_le_bytes([self.0[1], self.0[2]]) }
    }

    #[inline]
    fn word(self, at: usize) -> usize {
        u32::from_le_bytes([self.0[at], self.0[at + 1], self.0[at + 2], self.0[at + 3]]) as usize
    }

    #[inline]
    fn item(self, index: usize) -> &'a [u8] {
        let base = HEADER + 4 * self.word(3);
        let start = if index == 0 { 0 } else { self.word(HEADER + 4 * (index - 1)) };
        &self.0[base + start..base + self.word(HEADER + 4 * index)]
    }

    /// The number of elements or members; zero for a scalar.
    pub fn count(self) -> usize {
        match self.kind() {
            Kind::Array => self.word(3),
            Kind::Object => self.word(3) / 2,
            _ => 0,
        }
    }

    /// An array's elements, or an object's values.
    pub fn values(self) -> impl Iterator<Item = Jsonb<'a>> + Clone {
        let first = if self.kind() == Kind::Object { self.count() } else { 0 };
        (first..first + self.count()).map(move |index| Jsonb(self.item(index)))
    }

    /// An object's members; nothing for any other kind.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Jsonb<'a>)> {
        let count = if self.kind() == Kind::Object { self.count() } else { 0 };
        (0..count).map(move |index| utf8(self.item(index))).zip(self.values())
    }

    pub fn get(self, key: &str) -> Option<Jsonb<'a>> {
        let count = if self.kind() == Kind::Object { self.count() } else { 0 };
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            let found = self.item(middle);
            match (found.len(), found).cmp(&(key.len(), key.as_bytes())) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(Jsonb(self.item(count + middle))),
            }
        }
        None
    }

    pub fn as_str(self) -> Option<&'a str> {
        (self.kind() == Kind::String).then(|| utf8(&self.0[1..]))
    }

    pub fn as_number(self) -> Option<Numeric> {
        (self.kind() == Kind::Number).then(|| Numeric::decode(&self.0[1..]))
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then(|| self.0[1] != 0)
    }

    pub fn write(self, out: &mut Vec<u8>) {
        self.write_indented(None, out);
    }

    /// The text, with each item on its own line if `pretty`.
    pub fn format(self, pretty: bool) -> String {
        let mut text = Vec::new();
        self.write_indented(pretty.then_some(0), &mut text);
        utf8(&text).to_owned()
    }

    fn write_indented(self, level: Option<usize>, out: &mut Vec<u8>) {
        let brackets = match self.kind() {
            Kind::Null => return out.extend(b"null"),
            Kind::String => return write_string(&self.0[1..], out),
            Kind::Number => return Numeric::decode(&self.0[1..]).write(out),
            Kind::Boolean => return out.extend(if self.0[1] != 0 { "true" } else { "false" }.as_bytes()),
            Kind::Array => b"[]",
            Kind::Object => b"{}",
        };
        let new_line = |level: Option<usize>, out: &mut Vec<u8>| {
            if let Some(level) = level {
                out.push(b'\n');
                out.resize(out.len() + 4 * level, b' ');
            }
        };
        let inner = level.map(|level| level + 1);
        out.push(brackets[0]);
        for (index, value) in self.values().enumerate() {
            if index > 0 {
                out.extend(if level.is_some() { "," } else { ", " }.as_bytes());
            }
            new_line(inner, out);
            if self.kind() == Kind::Object {
                write_string(self.item(index), out);
                out.extend(b": ");
            }
            value.write_indented(inner, out);
        }
        new_line(level, out);
        out.push(brackets[1]);
    }

    /// Bytes whose order is the values' order.
    pub fn sort_key(self) -> Vec<u8> {
        let mut key = Vec::new();
        // PostgreSQL puts an empty array, at the top only, before everything else.
        if self.kind() != Kind::Array || self.count() > 0 {
            self.append_key(&mut key);
        }
        key
    }

    fn append_key(self, key: &mut Vec<u8>) {
        key.push(self.0[0]);
        if let Some(number) = self.as_number() {
            return number.append_key(key);
        } else if self.kind().is_scalar() {
            key.extend(&self.0[1..]);
            return key.push(0);
        }
        key.extend((self.count() as u32).to_be_bytes());
        for (index, value) in self.values().enumerate() {
            if self.kind() == Kind::Object {
                key.extend(self.item(index));
                key.push(0);
            }
            value.append_key(key);
        }
    }
}

impl<'a> Document<'a> for Jsonb<'a> {
    #[inline]
    fn kind(self) -> Kind {
        [Kind::Null, Kind::String, Kind::Number, Kind::Boolean, Kind::Array, Kind::Object][usize::from(self.0[0])]
    }

    fn elements(self) -> Result<Vec<Self>> {
        Ok(if self.kind() == Kind::Array { self.values().collect() } else { Vec::new() })
    }

    fn members(self) -> Result<Vec<(Cow<'a, str>, Self)>> {
        Ok(self.entries().map(|(key, value)| (key.into(), value)).collect())
    }

    fn member(self, key: &str) -> Result<Option<Self>> {
        Ok(self.get(key))
    }

    fn element(self, index: i64) -> Result<Option<Self>> {
        let count = if self.kind() == Kind::Array { self.count() } else { 0 };
        Ok(position(index, count).map(|position| Jsonb(self.item(position))))
    }

    fn to_text(self) -> Result<Option<Cow<'a, str>>> {
        Ok((self.kind() != Kind::Null).then(|| self.as_str().map_or_else(|| self.format(false).into(), Cow::from)))
    }
}
