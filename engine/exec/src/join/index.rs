//! From a key's word to the build rows that have it. All threads build one index together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::data::NO_CODE;
use crate::data::hash::mix;
use crate::expression::Bitmap;
use crate::simd::{multiversion, prefetch};

/// No row.
pub(super) const NONE: u32 = u32::MAX;
/// Rows between asking for a slot's cache line and reading it.
const PREFETCH_DISTANCE: usize = 16;

pub(super) struct Index {
    slots: Slots,
    /// For each row, the next with its word. Empty where words are known not to repeat.
    next: Box<[AtomicU32]>,
    has_repeats: AtomicBool,
}

enum Slots {
    /// A bit per word in range, and the count of bits before each 64: a word's rank is its slot.
    /// With no `rows`, its slot is its row.
    Ranked { bitmap: Arc<Bitmap>, ranks: Box<[u32]>, rows: Box<[AtomicU32]> },
    /// Open addressing, with linear probing.
    Hashed(Box<[Entry]>),
}

struct Entry {
    word: AtomicU64,
    row: AtomicU32,
}

fn no_rows(count: usize) -> Box<[AtomicU32]> {
    (0..count).map(|_| AtomicU32::new(NONE)).collect()
}

fn capacity(rows: usize) -> usize {
    (rows * 7 / 4 + 2).next_power_of_two()
}

impl Index {
    /// For the words in `bitmap`, each of which is in the row of its rank; or whose rows are never asked for.
    pub fn ranked(bitmap: Arc<Bitmap>) -> Index {
        let mut before = 0;
        let rank = |word: &AtomicU64| {
            let rank = before;
            before += word.load(Relaxed).count_ones();
            rank
        };
        let ranks = bitmap.words().iter().map(rank).collect();
        let slots = Slots::Ranked { bitmap, ranks, rows: no_rows(0) };
        Index { slots, next: no_rows(0), has_repeats: AtomicBool::new(false) }
    }

    /// For `rows` rows yet to be inserted, which have the `words` distinct words of `bitmap`.
    pub fn dense(bitmap: Arc<Bitmap>, words: usize, rows: usize, has_repeats: bool) -> Index {
        let mut index = Index::ranked(bitmap);
        if let Slots::Ranked { rows, .. } = &mut index.slots {
            *rows = no_rows(words);
        }
        Index { next: no_rows(if has_repeats { rows } else { 0 }), ..index }
    }

    pub fn hashed(rows: usize) -> Index {
        let entry = |_| Entry { word: AtomicU64::new(NO_CODE), row: AtomicU32::new(NONE) };
        let slots = Slots::Hashed((0..capacity(rows)).map(entry).collect());
        Index { slots, next: no_rows(rows), has_repeats: AtomicBool::new(false) }
    }

    /// Chains these of its rows, which all have one word, in this order.
    pub fn rechain(&self, rows: &[u32]) {
        for (&row, &next) in rows.iter().zip(rows.iter().skip(1).chain([&NONE])) {
            self.next[row as usize].store(next, Relaxed);
        }
    }

    pub fn hashed_memory(rows: usize) -> usize {
        capacity(rows) * size_of::<Entry>() + rows * size_of::<u32>()
    }

    pub fn has_repeats(&self) -> bool {
        self.has_repeats.load(Relaxed)
    }

    /// Adds consecutive rows. It goes backwards, so that each chain of rows ascends.
    pub fn insert(&self, first_row: usize, words: &[u64]) {
        let mut has_repeats = false;
        let mut link = |head: &AtomicU32, row: usize| {
            if self.next.is_empty() {
                return head.store(row as u32, Relaxed);
            }
            let next = head.swap(row as u32, Relaxed);
            self.next[row].store(next, Relaxed);
            has_repeats |= next != NONE;
        };
        match &self.slots {
            Slots::Ranked { bitmap, ranks, rows } => {
                let mut slots = vec![0; words.len()];
                rank(words, bitmap.words(), ranks, &mut slots);
                for (row, slot) in slots.into_iter().enumerate().rev().filter(|(_, slot)| *slot != NONE) {
                    link(&rows[slot as usize], first_row + row);
                }
            }
            Slots::Hashed(entries) => {
                for (row, &word) in words.iter().enumerate().rev().filter(|(_, word)| **word != NO_CODE) {
                    prefetch(&entries[home(words[row.saturating_sub(PREFETCH_DISTANCE)], entries)]);
                    link(&claim(entries, word).row, first_row + row);
                }
            }
        }
        if has_repeats {
            self.has_repeats.store(true, Relaxed);
        }
    }

    /// The first row with each word, or [`NONE`].
    pub fn find(&self, words: &[u64]) -> Vec<u32> {
        let mut found = vec![0; words.len()];
        match &self.slots {
            Slots::Ranked { bitmap, ranks, rows } => {
                rank(words, bitmap.words(), ranks, &mut found);
                if let Some(last) = rows.len().checked_sub(1) {
                    for slot in &mut found {
                        let row = rows[(*slot as usize).min(last)].load(Relaxed);
                        *slot = std::hint::select_unpredictable(*slot == NONE, NONE, row);
                    }
                }
            }
            Slots::Hashed(entries) => look_up(words, entries, &mut found),
        }
        found
    }

    #[inline]
    pub fn next(&self, row: u32) -> u32 {
        self.next.get(row as usize).map_or(NONE, |next| next.load(Relaxed))
    }
}

#[inline(always)]
fn home(word: u64, entries: &[Entry]) -> usize {
    (mix(word) >> (entries.len().leading_zeros() + 1)) as usize
}

fn claim(entries: &[Entry], word: u64) -> &Entry {
    let mut slot = home(word, entries);
    loop {
        let entry = &entries[slot];
        let mut held = entry.word.load(Relaxed);
        if held == NO_CODE {
            held = entry.word.compare_exchange(NO_CODE, word, Relaxed, Relaxed).map_or_else(|other| other, |_| word);
        }
        if held == word {
            return entry;
        }
        slot = (slot + 1) & (entries.len() - 1);
    }
}

multiversion! {
    fn rank(words: &[u64], bits: &[AtomicU64], ranks: &[u32], slots: &mut [u32]) {
        let (Some(last), ranks) = (bits.len().checked_sub(1), &ranks[..bits.len()]) else { return };
        for (slot, &word) in slots.iter_mut().zip(words) {
            let index = (word as usize / 64).min(last);
            // The word's own bit ends up highest, above those that count towards its rank.
            let up_to = bits[index].load(Relaxed) << (!word % 64);
            let rank = (ranks[index] + up_to.count_ones()).wrapping_sub(1);
            *slot = rank | !((up_to as i64 >> 63) as u32);
        }
    }

    fn look_up(words: &[u64], entries: &[Entry], found: &mut [u32]) {
        let homes: Vec<usize> = words.iter().map(|&word| home(word, entries)).collect();
        for (row, (found, &word)) in found.iter_mut().zip(words).enumerate() {
            prefetch(&entries[homes[(row + PREFETCH_DISTANCE).min(homes.len() - 1)]]);
            let mut slot = homes[row];
            // An empty entry has no row, so it answers for an absent word as well.
            while { let held = entries[slot].word.load(Relaxed); (held != word) & (held != NO_CODE) } {
                slot = (slot + 1) & (entries.len() - 1);
            }
            *found = entries[slot].row.load(Relaxed);
        }
    }
}
