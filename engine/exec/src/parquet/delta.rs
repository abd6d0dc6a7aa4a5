//! `DELTA_BINARY_PACKED`: blocks of bit-packed differences.

use parquet::errors::Result;

use super::bits::{Unpacker, varint, window};
use super::malformed;

/// Takes `count` values off the front of `input`. Those of a 32-bit column are right in their low bits.
pub fn decode(input: &mut &[u8], count: usize) -> Result<Vec<u64>> {
    values(input, count).ok_or_else(|| malformed("a page's deltas are invalid"))
}

fn zigzag(input: &mut &[u8]) -> Option<u64> {
    varint(input).map(|value| value >> 1 ^ (value & 1).wrapping_neg())
}

fn values(input: &mut &[u8], count: usize) -> Option<Vec<u64>> {
    let mut size = || u32::try_from(varint(input)?).ok().map(|size| size as usize);
    let (block, miniblocks) = (size()?, size()?);
    let miniblock = block.checked_div(miniblocks).filter(|length| *length > 0 && length % 8 == 0)?;
    size().filter(|&total| total == count)?;
    let mut value = zigzag(input)?;
    let mut values = Vec::with_capacity(count);
    values.extend((count > 0).then_some(value));
    let mut unpackers: [Option<Unpacker>; u32::BITS as usize + 1] = std::array::from_fn(|_| None);
    let mut deltas = Vec::new();
    while values.len() < count {
        let least = zigzag(input)?;
        for &width in input.split_off(..miniblocks)? {
            let (width, length) = (usize::from(width), miniblock.min(count - values.len()));
            if length == 0 {
                break;
            }
            if width > u64::BITS as usize || (length * width).div_ceil(8) > input.len() {
                return None;
            }
            let next = |delta: u64| {
                value = value.wrapping_add(delta.wrapping_add(least));
                value
            };
            match unpackers.get_mut(width) {
                Some(unpacker) => {
                    deltas.resize(length.next_multiple_of(8), 0);
                    unpacker.get_or_insert_with(|| Unpacker::new(width)).unpack(input, length, &mut deltas);
                    values.extend(deltas[..length].iter().map(|&delta| u64::from(delta)).map(next));
                }
                None => values.extend((0..length).map(|index| extract_wide(input, width, index)).map(next)),
            }
            *input = input.get(miniblock / 8 * width..).unwrap_or_default();
        }
    }
    Some(values)
}

fn extract_wide(packed: &[u8], width: usize, index: usize) -> u64 {
    let bit = index * width;
    (u128::from_le_bytes(window(packed, bit / 8)) >> (bit % 8) & ((1 << width) - 1)) as u64
}
