//! Decodes byte strings: as codes while every page has them, and otherwise as views into the pages.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, DictionaryArray, Int32Array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use bytes::Bytes;
use oribi_catalog::footer::is_coded;
use parquet::basic::Encoding;
use parquet::errors::Result;

use super::bits::{spread_codes, window};
use super::flat::{Decoder, Picks, spread};
use super::pages::Page;
use super::{delta, hybrid, malformed};

/// The longest string that a view holds within itself.
const INLINE_BYTES: usize = arrow::array::MAX_INLINE_VIEW_LEN as usize;
const LENGTH_BYTES: usize = 4;
/// Picking fewer than one string in this many, it is cheaper to check each than the whole page.
const SPARSE: usize = 16;

/// For each inline length, the bits of a view that are in use.
static INLINE_MASKS: [u128; INLINE_BYTES + 1] = {
    let mut masks = [0; INLINE_BYTES + 1];
    let mut length = 0;
    while length <= INLINE_BYTES {
        masks[length] = u128::MAX >> (8 * (INLINE_BYTES - length));
        length += 1;
    }
    masks
};

pub struct Strings {
    rows: usize,
    /// Whether the column is text, and all that views point to has proved to be UTF-8.
    text: bool,
    buffers: Vec<Buffer>,
    entries: Vec<u128>,
    /// Codes that come after all of `views`.
    codes: Vec<u32>,
    views: Vec<u128>,
}

/// Arrow's view of the `length` bytes at `start` of the page that is buffer number `buffer`.
#[inline]
fn view(page: &[u8], buffer: usize, start: usize, length: usize) -> u128 {
    let inline = u128::from_le_bytes(window(page, start)) << 32 | length as u128;
    if length <= INLINE_BYTES {
        inline & INLINE_MASKS[length]
    } else {
        u128::from(inline as u64) | (buffer as u128) << 64 | (start as u128) << 96
    }
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.is_ascii() || str::from_utf8(bytes).is_ok()
}

impl Strings {
    pub fn new(rows: usize, text: bool) -> Strings {
        Strings { rows, text, buffers: Vec::new(), entries: Vec::new(), codes: Vec::new(), views: Vec::new() }
    }

    /// Each string comes after its length.
    fn plain(&mut self, bytes: Bytes, picks: Picks, views: &mut Vec<u128>) -> Result<()> {
        let (page, buffer) = (&bytes[..], self.buffers.len());
        let sparse = picks.positions.is_some_and(|positions| positions.len() * SPARSE < picks.count);
        let (mut text, mut intact) = (self.text, true);
        let (mut next, mut end, mut unchecked) = (0, 0, 0);
        picks.collect(views, |index| {
            let mut start = end;
            while next <= index {
                let length = u32::from_le_bytes(window(page, end)) as usize;
                start = end + LENGTH_BYTES;
                if start + length > page.len() {
                    (intact, next) = (false, usize::MAX);
                    return 0;
                }
                // A length below 128 is ASCII, so it can be checked along with the strings that it separates.
                if length >= 0x80 && !sparse {
                    text = text && is_text(&page[unchecked..end]);
                    unchecked = start;
                }
                (next, end) = (next + 1, start + length);
            }
            if sparse {
                text = text && is_text(&page[start..end]);
            }
            view(page, buffer, start, end - start)
        });
        self.text = text && (sparse || is_text(&page[unchecked..end]));
        self.buffers.push(bytes.into());
        if intact { Ok(()) } else { Err(malformed("a string runs past the end of its page")) }
    }

    /// All the lengths come first, as deltas.
    fn lengths_first(&mut self, bytes: Bytes, picks: Picks, views: &mut Vec<u128>) -> Result<()> {
        let (mut page, buffer) = (&bytes[..], self.buffers.len());
        let mut ends = delta::decode(&mut page, picks.count)?;
        let mut total = 0;
        for end in &mut ends {
            total += u64::from(*end as u32);
            *end = total;
        }
        let strings = page.get(..total as usize).ok_or_else(|| malformed("a string runs past the end of its page"))?;
        let divides_well = |all: &str| ends.iter().all(|&end| all.is_char_boundary(end as usize));
        self.text = self.text && (strings.is_ascii() || str::from_utf8(strings).is_ok_and(divides_well));
        picks.collect(views, |index| {
            let start = index.checked_sub(1).map_or(0, |previous| ends[previous]);
            view(page, buffer, start as usize, (ends[index] - start) as usize)
        });
        self.buffers.push(bytes.slice_ref(page).into());
        Ok(())
    }

    fn resolve_codes(&mut self) {
        self.views.reserve(self.rows.saturating_sub(self.views.len()));
        let entries = &self.entries[..];
        self.views.extend(self.codes.drain(..).map(|code| entries[code as usize]));
    }

    fn array(buffers: Vec<Buffer>, text: bool, views: ScalarBuffer<u128>, nulls: Option<NullBuffer>) -> ArrayRef {
        // SAFETY: every view is zero, or was made by `view` from a range checked to lie in its buffer.
        let bytes = unsafe { BinaryViewArray::new_unchecked(views, buffers, nulls) };
        // SAFETY: `text` is still set only if each of those ranges was checked to be UTF-8.
        if text { Arc::new(unsafe { bytes.to_string_view_unchecked() }) } else { Arc::new(bytes) }
    }
}

impl Decoder for Strings {
    fn supports(&self, encoding: Encoding) -> bool {
        is_coded(encoding) || matches!(encoding, Encoding::PLAIN | Encoding::DELTA_LENGTH_BYTE_ARRAY)
    }

    fn dictionary(&mut self, page: Page) -> Result<()> {
        if page.count > page.values.len() / LENGTH_BYTES {
            return Err(malformed("a dictionary holds too few values"));
        }
        let mut entries = Vec::new();
        self.plain(page.values, Picks::all(page.count), &mut entries)?;
        self.entries = entries;
        Ok(())
    }

    fn values(&mut self, page: Page, picks: Picks) -> Result<()> {
        if is_coded(page.encoding) {
            self.codes.reserve(self.rows + hybrid::STRIDE - self.views.len() - self.codes.len());
            return hybrid::codes(&page.values, picks, self.entries.len(), &mut self.codes);
        }
        self.resolve_codes();
        let mut views = std::mem::take(&mut self.views);
        match page.encoding {
            Encoding::PLAIN => self.plain(page.values, picks, &mut views)?,
            Encoding::DELTA_LENGTH_BYTE_ARRAY => self.lengths_first(page.values, picks, &mut views)?,
            _ => return Err(malformed("a page has an encoding that its footer does not list")),
        }
        self.views = views;
        Ok(())
    }

    fn finish(mut self: Box<Self>, nulls: Option<NullBuffer>) -> ArrayRef {
        if !self.views.is_empty() || self.codes.is_empty() {
            self.resolve_codes();
            return Strings::array(self.buffers, self.text, spread(self.views, nulls.as_ref()), nulls);
        }
        let keys = Int32Array::new(spread_codes(self.codes, nulls.as_ref()).into_inner().into(), nulls);
        let entries = Strings::array(self.buffers, self.text, self.entries.into(), None);
        // SAFETY: `hybrid::codes` checked each code against the dictionary, which cannot change after data.
        Arc::new(unsafe { DictionaryArray::new_unchecked(keys, entries) })
    }
}
