//! Functions on character strings.

use arrow::array::ArrayRef;
use oribi_types::{Result, bail};

use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("substring(text, int4) -> text", substring).alias("substr");
    r.scalar("substring(text, int4, int4) -> text", substring).alias("substr");
}

/// The byte offset after `count` characters, or the end.
pub fn offset_of(text: &str, count: usize) -> usize {
    match text.as_bytes().get(..count) {
        None => text.len(),
        Some(start) if start.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
    }
}

/// How many units to skip and then to take, for a one-based `start` that may lie before the string.
pub fn span(start: i32, length: Option<i32>) -> Result<(usize, usize)> {
    let skip = i64::from(start) - 1;
    let take = match length {
        Some(..0) => bail!(SubstringError, "negative substring length not allowed"),
        Some(length) => (i64::from(length) + skip.min(0)).max(0) as usize,
        None => usize::MAX,
    };
    Ok((skip.max(0) as usize, take))
}

fn substring<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (start, length) = (call.reader::<i32>(1), call.optional::<i32>(2));
    call.map_slices(|row, text| {
        let (skip, take) = span(start.get(row), length(row))?;
        let rest = &text[offset_of(text, skip)..];
        Ok(&rest[..offset_of(rest, take)])
    })
}
