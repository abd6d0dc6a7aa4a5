//! Numbers the distinct rows of integer keys, in order of first appearance.
//!
//! The keys are packed into as few words as the values seen so far allow, and found again by the
//! cheapest means that works: by comparing with the last while they ascend, in an array while their
//! range is small, and otherwise in a hash table.

use crate::data::hash::mix;
use crate::data::hash_index::{HashIndex, PREFETCH_DISTANCE, UNKNOWN};
use crate::data::{BATCH_ROWS, Bounds, Ints, mask};
use crate::simd::prefetch;

const MAX_ARRAY_BITS: u32 = 22;
/// An array may have this many entries for each row seen, which bounds the cost of clearing it.
const ARRAY_ENTRIES_PER_ROW: usize = 32;

#[derive(Default)]
pub(super) struct Numbering {
    fields: Vec<Field>,
    /// Words for each group.
    width: usize,
    /// Bits used in the last word.
    bits: u32,
    words: Vec<u64>,
    index: Index,
    rows_seen: usize,
}

struct Field {
    bounds: Bounds,
    word: usize,
    shift: u32,
}

#[derive(Default)]
enum Index {
    #[default]
    Ascending,
    /// Each word's group plus one, so that zero is empty.
    Array(Vec<u32>),
    Hashed(HashIndex),
}

impl Numbering {
    pub fn len(&self) -> usize {
        self.words.len() / self.width.max(1)
    }

    pub fn memory(&self) -> usize {
        let index = match &self.index {
            Index::Ascending => 0,
            Index::Array(entries) => size_of_val(entries.as_slice()),
            Index::Hashed(index) => index.memory(),
        };
        index + self.words.capacity() * size_of::<u64>()
    }

    pub fn is_hashed(&self) -> bool {
        matches!(self.index, Index::Hashed(_))
    }

    /// Whether key number `key` can take on values within `bounds`.
    pub fn can_hold(&self, key: usize, bounds: &Bounds) -> bool {
        self.fields.get(key).is_none_or(|field| field.bounds.union(bounds).is_some())
    }

    /// The first key of the last group, if no group has a greater one than a later group has.
    pub fn ascends_to(&self) -> Option<i64> {
        let field = self.fields.first()?;
        let mut codes = self.words.iter().skip(field.word).step_by(self.width).map(field.decoder());
        let is_sorted = matches!(self.index, Index::Ascending) || codes.clone().is_sorted();
        let last = codes.next_back().filter(|&code| is_sorted && code <= field.bounds.span)?;
        Some(field.bounds.base.wrapping_add_unsigned(last))
    }

    /// Each key's value for each group.
    pub fn keys(&self) -> Vec<Ints> {
        let key = |field: &Field| {
            let codes = match self.width {
                1 => self.words.iter().map(field.decoder()).collect(),
                width => self.words.chunks_exact(width).map(|words| &words[field.word]).map(field.decoder()).collect(),
            };
            Ints::tightened(codes, field.bounds)
        };
        self.fields.iter().map(key).collect()
    }

    /// The number of each row's group. Every key must be one that it [`can_hold`](Self::can_hold).
    pub fn assign(&mut self, keys: &[Ints]) -> Vec<u32> {
        let fits = |(field, key): (&Field, &Ints)| field.bounds.contains(&key.bounds);
        if self.fields.is_empty() || !self.fields.iter().zip(keys).all(fits) {
            self.lay_out(keys);
        }
        let words = self.pack(keys);
        let mut groups = vec![0; keys[0].len()];
        self.rows_seen += groups.len();
        let still_ascends = || self.width == 1 && words.is_sorted() && self.words.last() <= words.first();
        match self.index {
            Index::Ascending if still_ascends() => {}
            Index::Array(_) => {}
            Index::Hashed(_) if !self.suits_array() => {}
            _ => self.reindex(),
        }
        self.number(&words, &mut groups);
        groups
    }

    /// Widens the fields to hold `keys` too. A field that grows at least doubles, so this is rare.
    fn lay_out(&mut self, keys: &[Ints]) {
        let known = self.keys();
        let old = std::mem::take(&mut self.fields);
        (self.width, self.bits) = (1, 0);
        // The first key goes highest, so that rows in its order have ascending words.
        for (index, key) in keys.iter().enumerate().rev() {
            let bounds = match old.get(index) {
                Some(field) if field.bounds.contains(&key.bounds) => field.bounds,
                Some(field) => padded(field.bounds.union(&key.bounds).expect("the caller has checked")),
                None => padded(key.bounds),
            };
            if self.bits + bounds.bits() > u64::BITS {
                (self.width, self.bits) = (self.width + 1, 0);
            }
            self.fields.insert(0, Field { bounds, word: self.width - 1, shift: self.bits % u64::BITS });
            self.bits += bounds.bits();
        }
        if !self.words.is_empty() {
            self.words = self.pack(&known);
            if !matches!(self.index, Index::Ascending) || self.width > 1 {
                self.reindex();
            }
        }
    }

    /// The words of each row in turn.
    fn pack(&self, keys: &[Ints]) -> Vec<u64> {
        let rows = keys[0].len();
        let mut columns = vec![0; rows * self.width];
        for (field, key) in self.fields.iter().zip(keys) {
            key.recode(&field.bounds, field.shift, &mut columns[field.word * rows..][..rows]);
        }
        if self.width == 1 {
            return columns;
        }
        let mut words = vec![0; columns.len()];
        for (word, column) in columns.chunks(rows.max(1)).enumerate() {
            words.iter_mut().skip(word).step_by(self.width).zip(column).for_each(|(to, from)| *to = *from);
        }
        words
    }

    fn suits_array(&self) -> bool {
        self.width == 1 && self.bits <= MAX_ARRAY_BITS && 1 << self.bits <= self.rows_seen * ARRAY_ENTRIES_PER_ROW
    }

    fn reindex(&mut self) {
        let groups = self.len();
        self.index = if self.suits_array() {
            Index::Array(vec![0; 1 << self.bits])
        } else {
            Index::Hashed(HashIndex::default())
        };
        let words = std::mem::take(&mut self.words);
        self.words.reserve(words.len());
        self.number(&words, &mut vec![0; groups]);
    }

    fn number(&mut self, words: &[u64], groups: &mut [u32]) {
        match &mut self.index {
            Index::Ascending => number_runs(&mut self.words, words, groups),
            Index::Array(entries) => {
                for (group, &word) in groups.iter_mut().zip(words) {
                    let entry = &mut entries[word as usize];
                    if *entry == 0 {
                        self.words.push(word);
                        *entry = self.words.len() as u32;
                    }
                    *group = *entry - 1;
                }
            }
            Index::Hashed(index) => {
                for (words, groups) in words.chunks(BATCH_ROWS * self.width).zip(groups.chunks_mut(BATCH_ROWS)) {
                    match self.width {
                        1 => number_hashed(&mut self.words, index, 1, words, groups),
                        2 => number_hashed(&mut self.words, index, 2, words, groups),
                        width => number_hashed(&mut self.words, index, width, words, groups),
                    }
                }
            }
        }
    }
}

impl Field {
    /// From a word to this field's code.
    fn decoder(&self) -> impl Fn(&u64) -> u64 + Clone {
        let (shift, bits) = (self.shift, u64::MAX.unbounded_shr(u64::BITS - self.bounds.bits()));
        move |word| word >> shift & bits
    }
}

/// Uses every code that the bits of `bounds` allow, with the slack on both sides but not below zero.
fn padded(bounds: Bounds) -> Bounds {
    let codes = u64::MAX.unbounded_shr(u64::BITS - bounds.bits());
    let span = i128::from((codes - u64::from(bounds.nullable)).min(u64::MAX - 1));
    let floor = if bounds.base >= 0 { 0 } else { i64::MIN.into() };
    let min = (bounds.min() - (span - i128::from(bounds.span)) / 2).max(floor).min(i128::from(i64::MAX) - span);
    Bounds { base: min as i64, span: span as u64, nullable: bounds.nullable }
}

fn number_runs(known: &mut Vec<u64>, words: &[u64], groups: &mut [u32]) {
    let Some(&first) = words.first() else { return };
    if known.last() != Some(&first) {
        known.push(first);
    }
    let (mut group, mut last) = (known.len() - 1, first);
    known.resize(known.len() + words.len(), 0);
    for (number, &word) in groups.iter_mut().zip(words) {
        group += usize::from(word != last);
        (known[group], *number, last) = (word, group as u32, word);
    }
    known.truncate(group + 1);
}

/// Inlined so that a constant `width` unrolls.
#[inline(always)]
fn number_hashed(known: &mut Vec<u64>, index: &mut HashIndex, width: usize, words: &[u64], groups: &mut [u32]) {
    let hash = |key: &[u64]| key.iter().fold(0, |hash: u64, word| mix(hash.rotate_left(23) ^ word));
    let differs = |a: &[u64], b: &[u64]| a.iter().zip(b).fold(0, |bits, (a, b)| bits | a ^ b) != 0;
    let hashes: Vec<u64> = words.chunks_exact(width).map(hash).collect();
    groups.copy_from_slice(&index.guess(&hashes));
    let mut is_wrong = vec![1; groups.len()];
    if let Some(last) = (known.len() / width).checked_sub(1) {
        let guessed = |row: usize| &known[last.min(groups[row] as usize) * width..][..width];
        for (row, (is_wrong, key)) in is_wrong.iter_mut().zip(words.chunks_exact(width)).enumerate() {
            prefetch(&guessed((row + PREFETCH_DISTANCE).min(groups.len() - 1))[0]);
            *is_wrong = u8::from((groups[row] == UNKNOWN) | differs(guessed(row), key));
        }
    }
    let rows = mask::positions(&is_wrong);
    index.reserve(rows.len());
    for (position, &row) in rows.iter().enumerate() {
        index.prefetch(hashes[rows[(position + PREFETCH_DISTANCE / 2).min(rows.len() - 1)] as usize]);
        let key = &words[row as usize * width..][..width];
        let group = index.number(hashes[row as usize], |group| !differs(&known[group * width..][..width], key));
        if group * width == known.len() {
            known.extend_from_slice(key);
        }
        groups[row as usize] = group as u32;
    }
}
