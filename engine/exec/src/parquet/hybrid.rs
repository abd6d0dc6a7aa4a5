//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and definition levels.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use parquet::errors::Result;

use super::bits::{Unpacker, extract, varint, window};
use super::flat::Picks;
use super::malformed;

enum Run<'a> {
    Repeated(u32),
    /// The slice runs on to the end of the page.
    Packed(&'a [u8]),
}

/// Visits the runs that hold the first `count` values, each with its length.
#[inline]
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
        let unpacker = Unpacker::new(width);
        return runs(input, width, picks.count, |run, length| match run {
            Run::Repeated(value) => output.resize(output.len() + length, value),
            Run::Packed(packed) => unpacker.unpack(packed, length, output),
        });
    };
    let mut start = picks.first;
    runs(input, width, picks.count, |run, length| {
        let end = start + length;
        let within = wanted[..length.min(wanted.len())].partition_point(|&position| (position as usize) < end);
        let (positions, rest) = wanted.split_at(within);
        match run {
            Run::Repeated(value) => output.resize(output.len() + within, value),
            Run::Packed(packed) => pick(packed, width, positions, start, output),
        }
        (wanted, start) = (rest, end);
    })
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
    // The top bit of the difference, or of the code, is set just when the code is too great.
    let last = (entries as u32).wrapping_sub(1);
    match output[start..].iter().fold(0, |bits, &code| bits | code | last.wrapping_sub(code)) >> 31 == 1 {
        true => Err(malformed("a code lies outside its dictionary")),
        false => Ok(()),
    }
}

/// Which of a page's rows have a value, unless its levels simply say that all do.
pub fn validity(levels: &[u8], defined: u32, rows: usize) -> Result<Option<BooleanBuffer>> {
    let width = (u32::BITS - defined.leading_zeros()) as usize;
    let mut all = true;
    runs(levels, width, rows, |run, _| all &= matches!(run, Run::Repeated(level) if level == defined))?;
    if all {
        return Ok(None);
    }
    if width > 1 {
        let mut unpacked = Vec::new();
        decode(levels, width, Picks::all(rows), &mut unpacked)?;
        return Ok(Some(BooleanBuffer::collect_bool(rows, |row| unpacked[row] == defined)));
    }
    let mut valid = BooleanBufferBuilder::new(rows);
    runs(levels, width, rows, |run, length| match run {
        Run::Repeated(level) => valid.append_n(length, level == defined),
        Run::Packed(bits) => valid.append_packed_range(0..length, bits),
    })?;
    Ok(Some(valid.finish()))
}
