//! Hashes that depend on values alone, however a column happens to hold them.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, ByteView, MAX_INLINE_VIEW_LEN};
use arrow::datatypes::DataType;
use foldhash::fast::RandomState;

use super::hash_index::PREFETCH_DISTANCE;
use super::{Bounds, Column, Data, Offset, gather, integers, with_offsets};
use crate::simd::{multiversion, prefetch};

const NULL_HASH: u64 = 0x6A09_E667_F3BC_C908;
/// 2^64 over the golden ratio.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

/// Seeded per process, so that no file can be made whose strings all collide.
static STRINGS: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A bijection whose high bits depend on every bit of `word`.
#[inline(always)]
pub(crate) fn mix(word: u64) -> u64 {
    let word = word.wrapping_mul(GOLDEN);
    (word ^ word >> 32).wrapping_mul(GOLDEN)
}

/// One hash per row of `columns`, which hold comparable values.
pub(crate) fn hash_rows<'a>(rows: usize, columns: impl IntoIterator<Item = &'a Column>) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    for column in columns {
        match column.data() {
            Data::Ints(ints, _) => with_offsets!(&ints.offsets, offsets => absorb(offsets, &ints.bounds, &mut hashes)),
            Data::Dictionary(codes, entries) if entries.len() < rows => {
                absorb_words(&gather(&words(&entries), &codes.positions()), &mut hashes);
            }
            other => absorb_words(&words(&other.to_array()), &mut hashes),
        }
    }
    hashes
}

/// Any comparable array as byte strings that are equal where its values are.
pub(crate) fn as_bytes(array: &ArrayRef) -> BinaryViewArray {
    match array.data_type() {
        DataType::Utf8View => array.as_string_view().clone().to_binary_view(),
        DataType::BinaryView => array.as_binary_view().clone(),
        _ => integers(array).map(|value| value.map(i128::to_le_bytes)).collect(),
    }
}

pub(super) fn hash_strings(strings: &BinaryViewArray) -> Vec<u64> {
    let (state, buffers) = (&*STRINGS, strings.data_buffers());
    let views = strings.views();
    let hash = |(row, &view): (usize, &u128)| {
        // After a join or a partitioning the strings are scattered.
        let ahead = ByteView::from(views[(row + PREFETCH_DISTANCE / 2).min(views.len() - 1)]);
        if ahead.length > MAX_INLINE_VIEW_LEN {
            let bytes = &buffers[ahead.buffer_index as usize][ahead.offset as usize..];
            prefetch(&bytes[0]);
            prefetch(&bytes[ahead.length as usize - 1]);
        }
        let (mut hasher, ByteView { length, buffer_index, offset, .. }) = (state.build_hasher(), view.into());
        if length <= MAX_INLINE_VIEW_LEN {
            hasher.write_u128(view);
        } else {
            hasher.write(&buffers[buffer_index as usize][offset as usize..][..length as usize]);
        }
        hasher.finish()
    };
    let mut hashes: Vec<u64> = views.iter().enumerate().map(hash).collect();
    if let Some(valid) = strings.nulls() {
        (!valid.inner()).set_indices().for_each(|row| hashes[row] = NULL_HASH);
    }
    hashes
}

/// One word per value: an integer that fits is its own.
fn words(array: &ArrayRef) -> Vec<u64> {
    if matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView) {
        return hash_strings(&as_bytes(array));
    }
    let word = |value: i128| {
        i64::try_from(value).map_or_else(|_| mix((value >> 64) as u64) ^ value as u64, |value| value as u64)
    };
    integers(array).map(|value| value.map_or(NULL_HASH, word)).collect()
}

multiversion! {
    fn absorb<O: Offset>(offsets: &[O], bounds: &Bounds, hashes: &mut [u64]) {
        let (base, span) = (bounds.base as u64, bounds.span);
        for (hash, offset) in hashes.iter_mut().zip(offsets) {
            let word = if offset.wide() > span { NULL_HASH } else { offset.wide().wrapping_add(base) };
            *hash = mix(hash.rotate_left(23) ^ word);
        }
    }

    fn absorb_words(words: &[u64], hashes: &mut [u64]) {
        for (hash, word) in hashes.iter_mut().zip(words) {
            *hash = mix(hash.rotate_left(23) ^ word);
        }
    }
}
