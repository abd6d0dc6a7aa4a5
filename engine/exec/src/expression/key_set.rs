//! Runtime filters: the keys of a join's build side, in a form that a scan can test cheaply.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::data::hash::mix;
use crate::data::{Bounds, Ints, NO_CODE, Offset, with_offsets};
use crate::simd::{keep_set_bits, multiversion};

/// About 0.5% of absent keys pass at this density, with four bits set per key.
const BLOOM_BITS_PER_KEY: usize = 16;
/// Looking for a key within a row group's range gives up past this many bits.
const MAX_SEARCHED_BITS: u64 = 1 << 20;

/// As wide as a vector register, so that one can be loaded at any code.
const PADDING_WORDS: usize = 4;

/// Says for sure that an integer is not among the keys.
pub(crate) struct KeySet {
    /// NULL is never a member.
    pub bounds: Bounds,
    members: Members,
}

enum Members {
    WholeRange,
    Exactly(Arc<Bitmap>),
    Probably(Arc<Bitmap>),
}

/// Bits that threads set together and then only read.
pub(crate) struct Bitmap(Box<[AtomicU64]>);

impl Bitmap {
    /// One bit for each code up to `max_code`, and last words that stay clear for every other.
    pub fn of_codes(max_code: u64) -> Bitmap {
        Bitmap::of_words(max_code as usize / 64 + 1 + PADDING_WORDS)
    }

    pub fn of_hashes(keys: usize) -> Bitmap {
        Bitmap::of_words((keys * BLOOM_BITS_PER_KEY).div_ceil(64).next_power_of_two())
    }

    fn of_words(words: usize) -> Bitmap {
        Bitmap((0..words).map(|_| AtomicU64::new(0)).collect())
    }

    pub fn words(&self) -> &[AtomicU64] {
        &self.0
    }

    pub fn memory(&self) -> usize {
        size_of_val(self.words())
    }

    pub fn insert_codes(&self, codes: &[u64]) {
        // Neighbouring keys share a word, and so one atomic write.
        for run in codes.chunk_by(|a, b| a / 64 == b / 64).filter(|run| run[0] != NO_CODE) {
            self.set(run[0] as usize / 64, run.iter().fold(0, |bits, code| bits | 1 << (code % 64)));
        }
    }

    pub fn insert_hashes(&self, codes: &[u64]) {
        for &code in codes.iter().filter(|&&code| code != NO_CODE) {
            let (word, bits) = bloom_bits(code, self.0.len());
            self.set(word, bits);
        }
    }

    fn set(&self, word: usize, bits: u64) {
        if self.0[word].load(Relaxed) & bits != bits {
            self.0[word].fetch_or(bits, Relaxed);
        }
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum()
    }

    fn has_any(&self, codes: RangeInclusive<u64>) -> bool {
        let (first, last) = (*codes.start() as usize, *codes.end() as usize);
        (first / 64..=last / 64).any(|word| {
            let from = if word == first / 64 { u64::MAX << (first % 64) } else { u64::MAX };
            let to = if word == last / 64 { u64::MAX >> (63 - last % 64) } else { u64::MAX };
            self.0[word].load(Relaxed) & from & to != 0
        })
    }
}

impl KeySet {
    /// `bitmap` has a bit for each key's code in `bounds`.
    pub fn exact(bounds: Bounds, bitmap: Arc<Bitmap>) -> KeySet {
        let is_full = bitmap.count() as u64 > bounds.span;
        KeySet { bounds, members: if is_full { Members::WholeRange } else { Members::Exactly(bitmap) } }
    }

    /// `bitmap` has the hash of each key's code in `bounds`.
    pub fn approximate(bounds: Bounds, bitmap: Arc<Bitmap>) -> KeySet {
        KeySet { bounds, members: Members::Probably(bitmap) }
    }

    /// Whether [`keep`](Self::keep) can drop any value within the bounds.
    pub fn has_gaps(&self) -> bool {
        !matches!(self.members, Members::WholeRange)
    }

    pub fn may_have_between(&self, low: i128, high: i128) -> bool {
        match (self.bounds.codes_between(low, high), &self.members) {
            (None, _) => false,
            (Some((first, span)), Members::Exactly(bitmap)) if span < MAX_SEARCHED_BITS => {
                bitmap.has_any(first..=first + span)
            }
            (Some((only, 0)), Members::Probably(bitmap)) => {
                let (word, bits) = bloom_bits(only, bitmap.0.len());
                bitmap.0[word].load(Relaxed) & bits == bits
            }
            _ => true,
        }
    }

    /// Drops values that are in the gaps. NULLs and values out of bounds may stay.
    pub fn keep(&self, ints: &Ints, mask: &mut [u8]) {
        let delta = ints.bounds.base.wrapping_sub(self.bounds.base) as u64;
        match &self.members {
            Members::WholeRange => {}
            Members::Exactly(bitmap) => with_offsets!(&ints.offsets, codes => {
                let done = keep_set_bits(codes, delta, &bitmap.0, mask);
                keep_set(&codes[done..], delta, &bitmap.0, &mut mask[done..]);
            }),
            Members::Probably(bitmap) => {
                with_offsets!(&ints.offsets, codes => keep_hashed(codes, delta, &bitmap.0, mask))
            }
        }
    }
}

/// All of a key's bits are in one word, so that a test is one load.
#[inline(always)]
fn bloom_bits(code: u64, words: usize) -> (usize, u64) {
    let hash = mix(code);
    let bit = |shift: u32| 1 << (hash >> shift & 63);
    ((hash >> 38) as usize & (words - 1), bit(14) | bit(20) | bit(26) | bit(32))
}

multiversion! {
    fn keep_set<O: Offset>(codes: &[O], delta: u64, words: &[AtomicU64], mask: &mut [u8]) {
        let Some(last) = words.len().checked_sub(1) else { return };
        for (keep, code) in mask.iter_mut().zip(codes) {
            let code = code.wide().wrapping_add(delta);
            *keep &= (words[(code as usize / 64).min(last)].load(Relaxed) >> (code % 64)) as u8;
        }
    }

    fn keep_hashed<O: Offset>(codes: &[O], delta: u64, words: &[AtomicU64], mask: &mut [u8]) {
        for (keep, code) in mask.iter_mut().zip(codes) {
            let (word, bits) = bloom_bits(code.wide().wrapping_add(delta), words.len());
            *keep &= u8::from(words[word].load(Relaxed) & bits == bits);
        }
    }
}
