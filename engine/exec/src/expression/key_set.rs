//! Runtime filters: the keys of a join's build side, in a form that a scan can test cheaply.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::AsArray;
use arrow::compute::{max_string_view, min_string_view};
use oribi_functions::{ColumnId, compares_as_stored};
use oribi_planner::plan::RuntimeFilterId;
use oribi_types::{Layout, Result, Type, Value};

use super::comparable_column;
use crate::data::hash::{hash_rows, mix};
use crate::data::{BATCH_ROWS, Bounds, Column, Ints, NO_CODE, Offset, with_offsets};
use crate::join::null_rows;
use crate::memory::Reservation;
use crate::meter::Meter;
use crate::query::Query;
use crate::simd::{keep_set_bits, multiversion};

/// A Bloom filter for more keys misses the CPU's cache as often as the join table does.
const MAX_BLOOM_KEYS: usize = 1 << 24;
/// Of more strings than this, only the least and the greatest are kept for comparing with footers.
const MAX_LISTED_KEYS: usize = 256;
/// About 0.5% of absent keys pass at this density, with four bits set per key.
const BLOOM_BITS_PER_KEY: usize = 16;
/// So many stay in the CPU's nearest cache, and let hardly anything pass a filter of few keys.
const MIN_BLOOM_WORDS: usize = 512;
/// Looking for a key within a row group's range gives up past this many bits.
const MAX_SEARCHED_BITS: u64 = 1 << 20;

/// As wide as a vector register, so that one can be loaded at any code.
const PADDING_WORDS: usize = 4;

/// A join's keys, and the column of a scan that they filter.
#[derive(Clone)]
pub(crate) struct RuntimeFilter {
    pub id: RuntimeFilterId,
    pub column: ColumnId,
    pub keys: Arc<KeySet>,
}

/// Says for sure that a value is not among the keys. NULL never is.
pub(crate) struct KeySet {
    members: Members,
    _reservation: Option<Reservation>,
}

enum Members {
    WholeRange(Bounds),
    /// A bit for each key's code in the bounds.
    Exactly(Bounds, Arc<Bitmap>),
    /// A Bloom filter of those codes.
    Probably(Bounds, Arc<Bitmap>),
    /// A Bloom filter of the hashes of keys that are not integers of 64 bits.
    Hashed(Type, Arc<Bitmap>, Option<Strings>),
}

/// Text keys, in ascending order.
enum Strings {
    Listed(Vec<Value>),
    Between(String, String),
}

/// Bits that threads set together and then only read.
pub(crate) struct Bitmap(Box<[AtomicU64]>);

impl Bitmap {
    /// One bit for each code up to `max_code`, and last words that stay clear for every other.
    pub fn of_codes(max_code: u64) -> Bitmap {
        Bitmap::of_words(max_code as usize / 64 + 1 + PADDING_WORDS)
    }

    /// Whether a bit for each code up to `max_code` is cheap, beside the rows that will set and test them.
    pub fn is_affordable(query: &Query, max_code: u64, keys: usize, tested_rows: u64) -> bool {
        let words = (keys as u64 * 4 + tested_rows / 32).min(query.working_memory() as u64 / 8);
        max_code / 64 <= words.max(1024)
    }

    fn of_hashes(keys: usize) -> Bitmap {
        Bitmap::of_words((keys * BLOOM_BITS_PER_KEY).div_ceil(64).next_power_of_two().max(MIN_BLOOM_WORDS))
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

    fn insert_hashes(&self, codes: &[u64]) {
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
    /// The set of `keys`, which are the comparable values of a `ty`, and will be asked about some `tested_rows`.
    /// There is none if they are too many.
    pub async fn of(
        query: &Query,
        meter: &Meter,
        ty: &Type,
        keys: Vec<Column>,
        tested_rows: u64,
    ) -> Result<Option<KeySet>> {
        let rows: usize = keys.iter().map(Column::len).sum();
        let bounds = meter.time(|| integer_bounds(ty, &keys));
        let dense = bounds.filter(|bounds| Bitmap::is_affordable(query, bounds.span, rows, tested_rows));
        if dense.is_none() && rows > MAX_BLOOM_KEYS {
            return Ok(None);
        }
        let bitmap = Arc::new(dense.map_or_else(|| Bitmap::of_hashes(rows), |bounds| Bitmap::of_codes(bounds.span)));
        let mut reservation = query.reservation();
        reservation.grow(bitmap.memory())?;
        let strings =
            (ty.layout() == Layout::Text && compares_as_stored(ty)).then(|| meter.time(|| Strings::of(&keys, rows)));
        let filled = bitmap.clone();
        let fill = move |keys: Column| {
            for start in (0..keys.len()).step_by(BATCH_ROWS) {
                let keys = keys.slice(start, BATCH_ROWS.min(keys.len() - start));
                let codes = codes(&keys, bounds.as_ref());
                if dense.is_some() { filled.insert_codes(&codes) } else { filled.insert_hashes(&codes) }
            }
            Ok(())
        };
        query.parallel(rows, meter, keys, fill).await?;
        let members = match (dense, bounds) {
            (Some(bounds), _) => KeySet::exact(bounds, bitmap).members,
            (None, Some(bounds)) => Members::Probably(bounds, bitmap),
            (None, None) => Members::Hashed(ty.clone(), bitmap, strings.flatten()),
        };
        Ok(Some(KeySet { members, _reservation: Some(reservation) }))
    }

    /// Shares a join table's `bitmap`, which has a bit for each key's code in `bounds`.
    pub fn exact(bounds: Bounds, bitmap: Arc<Bitmap>) -> KeySet {
        let is_full = bitmap.count() as u64 > bounds.span;
        let members = if is_full { Members::WholeRange(bounds) } else { Members::Exactly(bounds, bitmap) };
        KeySet { members, _reservation: None }
    }

    /// The range of integer keys, outside which [`keep`](Self::keep) need not drop anything.
    pub fn bounds(&self) -> Option<&Bounds> {
        match &self.members {
            Members::WholeRange(bounds) | Members::Exactly(bounds, _) | Members::Probably(bounds, _) => Some(bounds),
            Members::Hashed(..) => None,
        }
    }

    /// Whether [`keep`](Self::keep) can drop any value within the bounds.
    pub fn has_gaps(&self) -> bool {
        !matches!(self.members, Members::WholeRange(_))
    }

    /// Every key, if they are a few strings.
    pub fn listed(&self) -> Option<&[Value]> {
        if let Members::Hashed(.., Some(Strings::Listed(keys))) = &self.members { Some(keys) } else { None }
    }

    pub fn may_have_between(&self, (low, high): &(Value, Value)) -> bool {
        if let (Members::Hashed(.., Some(strings)), Value::Text(low), Value::Text(high)) = (&self.members, low, high) {
            return strings.may_have_between(low, high);
        }
        let (Some(bounds), Some(low), Some(high)) = (self.bounds(), low.as_integer(), high.as_integer()) else {
            return true;
        };
        match (bounds.codes_between(low, high), &self.members) {
            (None, _) => false,
            (Some((first, span)), Members::Exactly(_, bitmap)) if span < MAX_SEARCHED_BITS => {
                bitmap.has_any(first..=first + span)
            }
            (Some((only, 0)), Members::Probably(_, bitmap)) => {
                let (word, bits) = bloom_bits(only, bitmap.0.len());
                bitmap.0[word].load(Relaxed) & bits == bits
            }
            _ => true,
        }
    }

    /// Drops values that are in the gaps. NULLs and values out of bounds may stay.
    pub fn keep(&self, column: Column, mask: &mut [u8]) -> Result<()> {
        let delta = |ints: &Ints, bounds: &Bounds| ints.bounds.base.wrapping_sub(bounds.base) as u64;
        match &self.members {
            Members::Exactly(bounds, bitmap) if let Some(ints) = column.ints() => {
                with_offsets!(&ints.offsets, codes => {
                    let done = keep_set_bits(codes, delta(&ints, bounds), &bitmap.0, mask);
                    keep_set(&codes[done..], delta(&ints, bounds), &bitmap.0, &mut mask[done..]);
                })
            }
            Members::Probably(bounds, bitmap) if let Some(ints) = column.ints() => {
                with_offsets!(&ints.offsets, codes => keep_hashed(codes, delta(&ints, bounds), &bitmap.0, mask))
            }
            Members::Hashed(ty, bitmap, _) => keep_hashed(&hashes(&comparable_column(column, ty)?), 0, &bitmap.0, mask),
            _ => {}
        }
        Ok(())
    }
}

/// The exact range of the keys, if they are integers of at most 64 bits and not all NULL.
fn integer_bounds(ty: &Type, keys: &[Column]) -> Option<Bounds> {
    let mut all: Option<Bounds> = None;
    for keys in keys.iter().filter(|_| ty.orders_as_integer()) {
        if let Some(bounds) = keys.ints()?.exact_bounds() {
            all = Some(Bounds { nullable: false, ..bounds.union(&all.unwrap_or(bounds))? });
        }
    }
    all
}

/// Each key's code within `bounds`, or without those its hash. That of NULL is [`NO_CODE`].
fn codes(keys: &Column, bounds: Option<&Bounds>) -> Vec<u64> {
    let Some(bounds) = bounds else {
        let mut hashes = hashes(keys);
        null_rows(keys).iter().for_each(|&row| hashes[row as usize] = NO_CODE);
        return hashes;
    };
    let mut codes = vec![0; keys.len()];
    keys.recode(bounds, 0, &mut codes);
    codes
}

/// None of them is [`NO_CODE`].
fn hashes(keys: &Column) -> Vec<u64> {
    hash_rows(keys.len(), [keys]).into_iter().map(|hash| hash >> 1).collect()
}

impl Strings {
    fn of(keys: &[Column], rows: usize) -> Option<Strings> {
        let arrays: Vec<_> = keys.iter().map(Column::array).collect();
        let arrays = arrays.iter().map(|array| array.as_string_view());
        if rows > MAX_LISTED_KEYS {
            let least = arrays.clone().filter_map(min_string_view).min()?;
            return Some(Strings::Between(least.to_owned(), arrays.filter_map(max_string_view).max()?.to_owned()));
        }
        let sorted: std::collections::BTreeSet<&str> = arrays.flatten().flatten().collect();
        Some(Strings::Listed(sorted.into_iter().map(|key| Value::Text(key.to_owned())).collect()))
    }

    fn may_have_between(&self, low: &String, high: &String) -> bool {
        match self {
            Strings::Between(least, greatest) => least <= high && low <= greatest,
            Strings::Listed(keys) => {
                let first = keys.partition_point(|key| matches!(key, Value::Text(key) if key < low));
                matches!(keys.get(first), Some(Value::Text(key)) if key <= high)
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
