//! Snappy decompression, which is most of the work of reading a typical file.
//!
//! Parquet's pages make for very short elements in no predictable order. So the main loop treats literals and
//! copies alike, without a branch between them, and moves a fixed number of bytes whatever the element's length.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use bytes::Bytes;

use super::bits::varint;

/// The most that one element of three bytes expands to.
const LONGEST_COPY: usize = 64;
/// What the main loop moves at once.
const STRIDE: usize = 16;
const WORD: usize = 8;
/// The main loop stops this far from the end of its input and output.
const MARGIN: usize = 2 * LONGEST_COPY;

/// For each tag: the element's length, the offset bits in the tag, and a mask for those after it. An element
/// that the main loop cannot handle has the length `u16::MAX`.
static TAGS: [(u16, u16, u32); 256] = {
    let mut tags = [(u16::MAX, 0, 0); 256];
    let mut tag = 0;
    while tag < 256 {
        let high = tag as u16 >> 2;
        match tag & 3 {
            0 if high < 60 => tags[tag] = (high + 1, 0, 0),
            1 => tags[tag] = (high % 8 + 4, high / 8 * 256, 0xff),
            2 => tags[tag] = (high + 1, 0, 0xffff),
            _ => {}
        }
        tag += 1;
    }
    tags
};

/// `None` if `compressed` is not a valid stream. `words` hints that it holds numbers of eight bytes.
pub fn decompress(compressed: &Bytes, words: bool) -> Option<Bytes> {
    let mut input = &compressed[..];
    let length = usize::try_from(varint(&mut input)?).ok().filter(|length| length / LONGEST_COPY <= input.len())?;
    // Bit-packed pages rarely compress, and then need no copy.
    if let Some((Element::Literal(all), [])) = element(input) {
        return (all.len() == length).then(|| compressed.slice_ref(all));
    }
    let mut output = Vec::with_capacity(length);
    let pairs = (words && input.len() < length / 8 * 7).then(|| pair_sizes(input));
    while !input.is_empty() {
        input = short_elements(input, pairs.as_ref().map(|all| &all[all.len() - input.len()..]), &mut output);
        let (next, rest) = element(input)?;
        input = rest;
        match next {
            Element::Literal(bytes) => output.extend_from_slice(bytes),
            Element::Copy { offset, length } => {
                let (start, end) = (output.len().checked_sub(offset).filter(|_| offset > 0)?, output.len() + length);
                while output.len() < end {
                    output.extend_from_within(start..output.len().min(start + end - output.len()));
                }
            }
        }
        if output.len() > length {
            return None;
        }
    }
    (output.len() == length).then(|| output.into())
}

enum Element<'a> {
    Literal(&'a [u8]),
    Copy { offset: usize, length: usize },
}

/// The next element, and the input after it.
#[inline]
fn element(input: &[u8]) -> Option<(Element<'_>, &[u8])> {
    let (&tag, rest) = input.split_first()?;
    let number = |width| {
        let (bytes, rest) = rest.split_at_checked(width)?;
        Some((bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)), rest))
    };
    let high = usize::from(tag >> 2);
    match tag & 3 {
        0 => {
            let (last, rest) = if high < 60 { (high, rest) } else { number(high - 59)? };
            rest.split_at_checked(last + 1).map(|(bytes, rest)| (Element::Literal(bytes), rest))
        }
        1 => number(1).map(|(low, rest)| (Element::Copy { offset: high / 8 * 256 + low, length: high % 8 + 4 }, rest)),
        kind => number(1 << (kind - 1)).map(|(offset, rest)| (Element::Copy { offset, length: high + 1 }, rest)),
    }
}

/// For each position, the bytes that a literal of up to four and the copy after it would take if they started
/// there. Working that out for all at once, in vectors, leaves just one load between a pair and the next.
fn pair_sizes(input: &[u8]) -> Vec<u8> {
    let mut sizes = vec![0; input.len()];
    let count = input.len().saturating_sub(5);
    let from = |start: usize| &input[start.min(input.len())..][..count];
    let (tags, after) = (from(0), [from(2), from(3), from(4), from(5)]);
    for (at, size) in sizes[..count].iter_mut().enumerate() {
        let extra = tags[at] >> 2 & 3;
        let copy_if = |length: u8| after[usize::from(length)][at] & u8::from(extra == length).wrapping_neg();
        *size = extra + 3 + ((copy_if(0) | copy_if(1) | copy_if(2) | copy_if(3)) & 3);
    }
    sizes
}

/// Decodes up to the first element that is long, overlaps its own output, is invalid or is near an end.
/// `pairs` has the [`pair_sizes`] of `input`.
fn short_elements<'a>(input: &'a [u8], pairs: Option<&[u8]>, output: &mut Vec<u8>) -> &'a [u8] {
    let (input_end, output_end) = (input.len().saturating_sub(MARGIN), output.capacity().saturating_sub(MARGIN));
    let (source, target) = (input.as_ptr(), output.as_mut_ptr());
    let (mut read, mut written) = (0, output.len());
    // SAFETY: each step starts at least `MARGIN` from the end of both buffers, and touches no more than
    // `LONGEST_COPY + 2` bytes of either. A copy's `length` bytes lie within what has been written, as
    // `length <= offset <= written`. Bytes moved beyond `length` are untyped, and never counted as written.
    unsafe {
        let mut tag = usize::from(input.first().copied().unwrap_or(0));
        while read < input_end && written < output_end {
            // Such a number is usually a few new bytes and then a copy of its high ones. One load holds both.
            if let Some(pairs) = pairs
                && tag & !0b1100 == 0
            {
                let window = u64::from_le_bytes(source.add(read).cast::<[u8; 8]>().read());
                let new = (tag >> 2) + 1;
                let copy = (window >> 16 >> (tag * 2)) as usize;
                let (length, offset, mask) = TAGS[copy & 0xff];
                let (length, offset) = (new + usize::from(length), usize::from(offset) + (copy >> 8 & mask as usize));
                if length <= new + WORD && length <= offset && offset <= written {
                    let to = target.add(written);
                    let old = to.add(new).sub(offset).cast::<MaybeUninit<[u8; WORD]>>().read();
                    to.cast::<[u8; 4]>().write(((window >> 8) as u32).to_le_bytes());
                    to.add(new).cast::<MaybeUninit<[u8; WORD]>>().write(old);
                    written += length;
                    read += usize::from(pairs[read]);
                    tag = usize::from(source.add(read).read());
                    continue;
                }
            }
            let (length, offset, mask) = TAGS[tag];
            let length = usize::from(length);
            let trailer = u32::from_le_bytes(source.add(read + 1).cast::<[u8; 4]>().read());
            let offset = usize::from(offset) + (trailer & mask) as usize;
            let literal = tag & 3 == 0;
            if length > select_unpredictable(literal, LONGEST_COPY, offset) || offset > written || length > LONGEST_COPY
            {
                break;
            }
            let to = target.add(written);
            let from = select_unpredictable(literal, source.add(read + 1), to.sub(offset).cast_const());
            std::ptr::copy(from, to, STRIDE);
            if length > STRIDE {
                std::ptr::copy(from.add(STRIDE), to.add(STRIDE), LONGEST_COPY - STRIDE);
            }
            written += length;
            // Loading both possible next tags keeps the chain from one tag to the next short.
            let (after_literal, after_copy) = (read + 2 + (tag >> 2), read + 1 + (tag & 3));
            let tags = (source.add(after_literal).read_volatile(), source.add(after_copy).read_volatile());
            tag = select_unpredictable(literal, usize::from(tags.0), usize::from(tags.1));
            read = select_unpredictable(literal, after_literal, after_copy);
        }
        output.set_len(written);
    }
    &input[read..]
}
