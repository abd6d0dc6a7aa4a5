//! Masks: a byte per row, 1 to keep it and 0 to drop it. Bytes let plain loops become vector compares.

use arrow::array::{Array, BooleanArray};

use super::{Ints, Offset, Positions, with_offsets};
use crate::simd::multiversion;

/// For each byte, the positions of its set bits.
static SET_BITS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bit, mut found) = (0, 0);
        while bit < 8 {
            table[byte][found] = bit;
            found += byte >> bit & 1;
            bit += 1;
        }
        byte += 1;
    }
    table
};

/// The positions of the rows kept.
pub(crate) fn positions(mask: &[u8]) -> Positions {
    let kept = count(mask);
    // Eight positions are written at a time, however few of them count.
    let mut positions = vec![0; kept + 8];
    compress(mask, &mut positions);
    positions.truncate(kept);
    positions.into()
}

/// Keeps the values from `low` to `high`.
pub(crate) fn keep_between(ints: &Ints, low: i128, high: i128, mask: &mut [u8]) {
    match ints.bounds.codes_between(low, high) {
        Some((first, span)) => with_offsets!(&ints.offsets, codes => keep_range(codes, first, span, mask)),
        None => mask.fill(0),
    }
}

/// Drops the rows that are false or NULL.
pub(crate) fn keep_true(truth: &BooleanArray, mask: &mut [u8]) {
    let truth = truth.nulls().map_or_else(|| truth.values().clone(), |valid| truth.values() & valid.inner());
    for (mask, word) in mask.chunks_mut(64).zip(truth.bit_chunks().iter_padded()) {
        keep_bits(word, mask);
    }
}

multiversion! {
    fn keep_bits(word: u64, mask: &mut [u8]) {
        for (bit, keep) in mask.iter_mut().enumerate() {
            *keep &= (word >> (bit & 63)) as u8 & 1;
        }
    }

    pub(crate) fn count(mask: &[u8]) -> usize {
        // Eight byte-wide counters per word, emptied before they can overflow.
        let (words, rest) = mask.as_chunks::<8>();
        let mut total: usize = rest.iter().map(|&keep| usize::from(keep)).sum();
        for block in words.chunks(224) {
            let mut counters = 0;
            for word in block {
                counters += u64::from_le_bytes(*word);
            }
            total += counters.to_le_bytes().into_iter().map(usize::from).sum::<usize>();
        }
        total
    }

    fn compress(mask: &[u8], positions: &mut [u32]) {
        let (blocks, rest) = mask.as_chunks::<64>();
        let mut found = 0;
        for (index, block) in blocks.iter().enumerate() {
            let mut bits = 0_u64;
            for (bit, &keep) in block.iter().enumerate() {
                bits |= u64::from(keep != 0) << bit;
            }
            let start = index as u32 * 64;
            let kept = bits.count_ones() as usize;
            if kept <= 4 {
                for position in &mut positions[found..found + 4] {
                    *position = start + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                found += kept;
                continue;
            }
            for (eighth, byte) in bits.to_le_bytes().into_iter().enumerate() {
                let eight = SET_BITS[usize::from(byte)].map(|bit| start + eighth as u32 * 8 + bit);
                positions[found..found + 8].copy_from_slice(&eight);
                found += byte.count_ones() as usize;
            }
        }
        for (index, &keep) in rest.iter().enumerate() {
            positions[found] = (blocks.len() * 64 + index) as u32;
            found += usize::from(keep);
        }
    }

    /// Keeps the codes from `first` to `first + span`.
    fn keep_range<O: Offset>(codes: &[O], first: u64, span: u64, mask: &mut [u8]) {
        let (first, span) = (O::narrow(first), O::narrow(span));
        for (keep, code) in mask.iter_mut().zip(codes) {
            *keep &= u8::from(code.minus(first) <= span);
        }
    }

    /// Keeps the codes whose bit is set.
    pub(crate) fn keep_among_bits<O: Offset>(codes: &[O], bits: u64, mask: &mut [u8]) {
        for (keep, code) in mask.iter_mut().zip(codes) {
            *keep &= (bits >> (code.wide() % 64)) as u8;
        }
    }

    /// Keeps the codes whose being among `few` equals `wanted`.
    pub(crate) fn keep_few<O: Offset>(codes: &[O], few: [u64; 4], wanted: bool, mask: &mut [u8]) {
        let [a, b, c, d] = few.map(O::narrow);
        for (keep, &code) in mask.iter_mut().zip(codes) {
            *keep &= u8::from(((code == a) | (code == b) | (code == c) | (code == d)) == wanted);
        }
    }
}

/// Keeps the codes whose entry in `table`, itself a mask, is kept.
pub(crate) fn keep_listed<O: Offset>(codes: &[O], table: &[u8], mask: &mut [u8]) {
    for (keep, code) in mask.iter_mut().zip(codes) {
        *keep &= table[code.wide() as usize];
    }
}
