//! Sorts rows a machine word at a time, with no comparator.
//!
//! Neighbouring integer and dictionary keys are packed into one order-preserving word, and strings
//! give seven bytes per word. Only rows that tie on a word go on to the next.

use arrow::array::{Array, BinaryViewArray};
use oribi_planner::plan::SortKey;

use crate::data::hash::as_bytes;
use crate::data::{Column, Data, Ints, Positions, integers};

/// The working memory of a sort: a word and a row number, the packed keys, and the result.
pub(super) const BYTES_PER_ROW: usize = 32;
const BYTES_PER_WORD: usize = 7;
/// The counters of one radix pass fit in the CPU's first cache.
const DIGIT_BITS: u32 = 12;
/// Past four passes, or with few rows, comparing is quicker.
const RADIX_MAX_BITS: u32 = 4 * DIGIT_BITS;
const RADIX_MIN_ROWS: usize = 2048;

/// A key's comparable values, and its direction.
pub(crate) struct SortColumn {
    data: Data,
    descending: bool,
    nulls_first: bool,
}

enum Level {
    Words { words: Vec<u64>, bits: u32 },
    Strings { strings: BinaryViewArray, descending: bool },
}

#[derive(Default)]
struct Levels(Vec<Level>);

impl SortColumn {
    pub fn new(column: &Column, key: &SortKey) -> SortColumn {
        SortColumn { data: column.data(), descending: key.descending, nulls_first: key.nulls_first }
    }

    pub fn ascending(column: &Column) -> SortColumn {
        SortColumn { data: column.data(), descending: false, nulls_first: false }
    }
}

/// The rows in the order of `keys`. Rows that tie keep their order.
pub(crate) fn order(keys: &[SortColumn], rows: usize) -> Positions {
    let mut levels = Levels::default();
    keys.iter().for_each(|key| levels.add(key));
    if let [Level::Words { words, bits: bits @ ..=RADIX_MAX_BITS }] = levels.0.as_slice()
        && rows >= RADIX_MIN_ROWS
    {
        return radix_order(words, *bits).into();
    }
    // The word is the high half and the row the low half.
    let mut items: Vec<u128> = (0..rows as u128).collect();
    let mut pending = vec![(0..rows, 0, 0)];
    while let Some((range, depth, offset)) = pending.pop() {
        let Some(level) = levels.0.get(depth) else { continue };
        let part = &mut items[range.clone()];
        part.iter_mut().for_each(|item| {
            *item = u128::from(level.word(*item as u32 as usize, offset)) << 64 | *item as u32 as u128
        });
        part.sort_unstable();
        if depth + 1 == levels.0.len() && matches!(level, Level::Words { .. }) {
            continue;
        }
        let mut start = range.start;
        for tie in part.chunk_by(|a, b| a >> 64 == b >> 64) {
            if tie.len() > 1 {
                let goes_on = level.goes_on(tie[0] as u32 as usize, offset);
                let (depth, offset) = if goes_on { (depth, offset + BYTES_PER_WORD) } else { (depth + 1, 0) };
                pending.push((start..start + tie.len(), depth, offset));
            }
            start += tie.len();
        }
    }
    items.into_iter().map(|item| item as u32).collect()
}

/// A counting sort on each digit of `words`, from the lowest.
fn radix_order(words: &[u64], bits: u32) -> Vec<u32> {
    let mut order: Vec<u32> = (0..words.len() as u32).collect();
    if words.is_sorted() {
        return order;
    }
    let (mut sorted, digit_bits) = (vec![0; words.len()], bits.div_ceil(bits.div_ceil(DIGIT_BITS)));
    for shift in (0..bits).step_by(digit_bits as usize) {
        let digit = |word: u64| (word >> shift) as usize & ((1 << digit_bits) - 1);
        let mut next = vec![0_u32; 1 << digit_bits];
        words.iter().for_each(|&word| next[digit(word)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &row in &order {
            let next = &mut next[digit(words[row as usize])];
            sorted[*next as usize] = row;
            *next += 1;
        }
        std::mem::swap(&mut order, &mut sorted);
    }
    order
}

impl Levels {
    fn add(&mut self, key: &SortColumn) {
        let array = match &key.data {
            Data::Ints(ints, _) => return self.add_ints(ints, key),
            Data::Dictionary(codes, entries) if entries.len() * 2 <= codes.len() && entries.data_type().is_string() => {
                return self.add_ints(&ranks(&as_bytes(entries)).take(&codes.positions()), key);
            }
            other => other.to_array(),
        };
        if let Some(ints) = Ints::from_array(&array) {
            return self.add_ints(&ints, key);
        }
        if let Some(nulls) = array.nulls() {
            self.add_words(nulls.iter().map(|valid| u64::from(valid == key.nulls_first)).collect(), 1);
        }
        if !array.data_type().is_primitive() {
            // Side by side, the strings stay in the CPU's cache from one word to the next.
            return self.0.push(Level::Strings {
                strings: as_bytes(&Data::Array(array).trimmed().to_array()),
                descending: key.descending,
            });
        }
        let flip = if key.descending { u128::MAX >> 1 } else { 1 << 127 };
        for shift in [64, 0] {
            self.add_words(
                integers(&array).map(|value| ((value.unwrap_or(0) as u128 ^ flip) >> shift) as u64).collect(),
                64,
            );
        }
    }

    fn add_ints(&mut self, ints: &Ints, key: &SortColumn) {
        let bounds = ints.bounds;
        let mut words = vec![0; ints.len()];
        ints.recode(&bounds, 0, &mut words);
        let nulls_first = key.nulls_first && bounds.nullable;
        if key.descending || nulls_first {
            let null = if nulls_first { 0 } else { bounds.null_code() };
            let value = |code| if key.descending { bounds.span - code } else { code } + u64::from(nulls_first);
            words.iter_mut().for_each(|word| *word = if *word > bounds.span { null } else { value(*word) });
        }
        self.add_words(words, bounds.bits());
    }

    fn add_words(&mut self, added: Vec<u64>, added_bits: u32) {
        match self.0.last_mut() {
            Some(Level::Words { words, bits }) if *bits + added_bits <= u64::BITS => {
                words.iter_mut().zip(added).for_each(|(word, added)| *word = word.unbounded_shl(added_bits) | added);
                *bits += added_bits;
            }
            _ => self.0.push(Level::Words { words: added, bits: added_bits }),
        }
    }
}

impl Level {
    #[inline]
    fn word(&self, row: usize, offset: usize) -> u64 {
        match self {
            Level::Words { words, .. } => words[row],
            Level::Strings { strings, .. } if strings.is_null(row) => 0,
            Level::Strings { strings, descending } => {
                // The last byte is the length, so that a string comes before its extensions.
                let rest = &strings.value(row)[offset..];
                let word = match rest.first_chunk::<8>() {
                    Some(bytes) => u64::from_be_bytes(*bytes) & !0xFF | 8,
                    None => rest
                        .iter()
                        .zip((1..8).rev())
                        .fold(rest.len() as u64, |word, (&byte, place)| word | u64::from(byte) << (8 * place)),
                };
                if *descending { !word } else { word }
            }
        }
    }

    /// Whether rows that tie with `row` at `offset` have more of this key to compare.
    fn goes_on(&self, row: usize, offset: usize) -> bool {
        matches!(self, Level::Strings { strings, .. } if strings.is_valid(row) && strings.value(row).len() > offset + BYTES_PER_WORD)
    }
}

/// For each entry of a dictionary, a number in the entries' order.
fn ranks(entries: &BinaryViewArray) -> Ints {
    let key =
        SortColumn { data: Data::Array(std::sync::Arc::new(entries.clone())), descending: false, nulls_first: false };
    let sorted = order(&[key], entries.len());
    let mut ranks = vec![0_u32; entries.len()];
    for (rank, equal) in sorted.chunk_by(|&a, &b| entries.value(a as usize) == entries.value(b as usize)).enumerate() {
        equal.iter().for_each(|&entry| ranks[entry as usize] = rank as u32);
    }
    Ints::from_values(&ranks, entries.nulls()).expect("ranks have 32 bits")
}
