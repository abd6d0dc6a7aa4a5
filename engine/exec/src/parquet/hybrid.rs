//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and definition levels.

use arrow::buffer::BooleanBuffer;
use parquet::errors::Result;

use super::bits::{Unpacker, extract, varint, window};
use super::flat::Picks;
use super::malformed;
use crate::simd::multiversion;

/// Values that a run writes whatever its length, so that most runs need no loop.
pub const STRIDE: usize = 32;

enum Run<'a> {
    Repeated(u32),
    /// The slice runs on to the end of the page.
    Packed(&'a [u8]),
}

/// Visits the runs that hold the first `count` values, each with its length.
#[inline(always)]
fn runs<'a>(mut input: &'a [u8], width: usize, mut count: usize, mut visit: impl FnMut(Run<'a>, usize)) -> Result<()> {
    let short = || malformed("a page holds too few values");
    while count > 0 {
        let header = varint(&mut input).and_then(|header| u32::try_from(header).ok()).ok_or_else(short)? as usize;
        let (run, length, bytes) = if header & 1 == 1 {
            // The last run is padded to a multiple of eight values, but some writers leave the padding out.
            let length = count.min(header / 2 * 8);
            (Run::Packed(input), length, (length * width).div_ceil(8))
        } else {
            let bytes = width.div_ceil(8);
            let value = u64::from_le_bytes(window(input, 0)) & ((1 << (8 * bytes)) - 1);
            (Run::Repeated(value as u32), count.min(header / 2), bytes)
        };
        input = input.get(bytes..).ok_or_else(short)?;
        visit(run, length);
        count -= length;
    }
    Ok(())
}

fn decode(input: &[u8], width: usize, picks: Picks, output: &mut Vec<u32>) -> Result<()> {
    let Some(mut wanted) = picks.positions else {
        let start = output.len();
        output.resize(start + picks.count + STRIDE, 0);
        let decoded = decode_all(input, width, picks.count, &mut output[start..]);
        output.truncate(start + picks.count);
        return decoded;
    };
    let mut start = picks.first;
    runs(input, width, picks.count, |run, length| {
        let end = start + length;
        if wanted.first().is_none_or(|&next| next as usize >= end) {
            start = end;
            return;
        }
        let within = wanted[..length.min(wanted.len())].partition_point(|&position| (position as usize) < end);
        let (positions, rest) = wanted.split_at(within);
        match run {
            Run::Repeated(value) => output.resize(output.len() + within, value),
            Run::Packed(packed) => pick(packed, width, positions, start, output),
        }
        (wanted, start) = (rest, end);
    })
}

multiversion! {
    /// `output` has [`STRIDE`] places to spare.
    fn decode_all(input: &[u8], width: usize, count: usize, output: &mut [u32]) -> Result<()> {
        let (unpacker, mut filled) = (Unpacker::new(width), 0);
        runs(input, width, count, #[inline(always)] |run, length| {
            let rest = &mut output[filled..];
            match run {
                Run::Repeated(value) if length <= STRIDE => rest[..STRIDE].fill(value),
                Run::Repeated(value) => rest[..length].fill(value),
                Run::Packed(packed) => unpacker.unpack(packed, length, rest),
            }
            filled += length;
        })
    }

    fn are_below(codes: &[u32], entries: usize) -> bool {
        let mut greatest = 0;
        for &code in codes {
            greatest = greatest.max(code);
        }
        codes.is_empty() || (greatest as usize) < entries
    }
}

fn pick(packed: &[u8], width: usize, positions: &[u32], first: usize, output: &mut Vec<u32>) {
    output.extend(positions.iter().map(move |&position| extract(packed, width, position as usize - first)));
}

/// Appends the picked codes of a dictionary-encoded page. Each is below `entries`.
pub fn codes(page: &[u8], picks: Picks, entries: usize, output: &mut Vec<u32>) -> Result<()> {
    let (&width, input) = page.split_first().ok_or_else(|| malformed("a page is empty"))?;
    if u32::from(width) > u32::BITS {
        return Err(malformed("a page's codes are too wide"));
    }
    let start = output.len();
    decode(input, width.into(), picks, output)?;
    if are_below(&output[start..], entries) { Ok(()) } else { Err(malformed("a code lies outside its dictionary")) }
}

/// Which of a page's rows have a value, unless all do.
pub fn validity(levels: &[u8], defined: u32, rows: usize) -> Result<Option<BooleanBuffer>> {
    let width = (u32::BITS - defined.leading_zeros()) as usize;
    if width > 1 {
        let mut unpacked = Vec::new();
        decode(levels, width, Picks::all(rows), &mut unpacked)?;
        let has_nulls = unpacked.iter().fold(false, |any, level| any | (*level != defined));
        return Ok(has_nulls.then(|| BooleanBuffer::collect_bool(rows, |row| unpacked[row] == defined)));
    }
    // All are taken to be valid, so that runs of valid rows cost nothing.
    let (mut words, mut row, mut any_null) = (vec![u64::MAX; rows / 64 + 2], 0, 0);
    runs(levels, width, rows, |run, length| {
        let mut done = if matches!(run, Run::Repeated(1)) { length } else { 0 };
        while done < length {
            let valid = if let Run::Packed(bits) = run { u64::from_le_bytes(window(bits, done / 8)) } else { 0 };
            let (nulls, at) = (!valid & u64::MAX >> 64_usize.saturating_sub(length - done), row + done);
            words[at / 64] ^= nulls << (at % 64);
            words[at / 64 + 1] ^= nulls >> 1 >> (63 - at % 64);
            (any_null, done) = (any_null | nulls, done + 64);
        }
        row += length;
    })?;
    Ok((any_null != 0).then(|| BooleanBuffer::new(words.into(), 0, rows)))
}
