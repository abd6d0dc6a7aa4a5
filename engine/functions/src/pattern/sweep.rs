//! Looks for one literal in many strings at once.
//!
//! A column's strings mostly lie side by side, and one search through kilobytes is several times
//! quicker than a search of each short string.

use arrow::array::{ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use memchr::memmem::Finder;

/// How far one search runs past the string that started it.
const REACH_BYTES: usize = 8192;
/// Strings further apart than this were selected from among others, which are not worth searching.
const MAX_GAP_BYTES: usize = 64;

pub(super) struct Sweep<'a> {
    literal: &'a Finder<'a>,
    strings: &'a StringViewArray,
    buffer: u32,
    /// Bytes of that buffer within which the literal does not lie whole.
    clear: std::ops::Range<usize>,
    previous_end: usize,
}

impl<'a> Sweep<'a> {
    /// `literal` must not be empty.
    pub fn new(literal: &'a Finder<'a>, strings: &'a StringViewArray) -> Self {
        Sweep { literal, strings, buffer: 0, clear: 0..0, previous_end: 0 }
    }

    /// `false` only if the string in `row` does not contain the literal.
    #[inline]
    pub fn may_contain(&mut self, row: usize) -> bool {
        let ByteView { length, buffer_index, offset, .. } = self.strings.views()[row].into();
        if length <= MAX_INLINE_VIEW_LEN {
            return true;
        }
        let (start, end) = (offset as usize, offset as usize + length as usize);
        let follows = start.wrapping_sub(std::mem::replace(&mut self.previous_end, end)) <= MAX_GAP_BYTES;
        if buffer_index == self.buffer && self.clear.start <= start && end <= self.clear.end {
            return false;
        }
        if !follows {
            return true;
        }
        let bytes = &self.strings.data_buffers()[buffer_index as usize];
        let reach = bytes.len().min(end + REACH_BYTES);
        let found = self.literal.find(&bytes[start..reach]);
        (self.buffer, self.clear) =
            (buffer_index, start..found.map_or(reach, |at| start + at + self.literal.needle().len() - 1));
        end > self.clear.end
    }
}
