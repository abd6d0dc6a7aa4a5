//! Parts of strings, taken without copying them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ByteView, StringViewArray, make_view};
use arrow::buffer::NullBuffer;
use oribi_types::Result;

use super::INLINE_BYTES;

/// The part that `cut` takes of each string, but for rows that are NULL in the array or in `nulls`.
pub fn slices<'a>(
    strings: &'a StringViewArray,
    nulls: Option<&NullBuffer>,
    mut cut: impl FnMut(usize, &'a str) -> Result<&'a str>,
) -> Result<ArrayRef> {
    let nulls = NullBuffer::union(strings.nulls(), nulls);
    let mut views = vec![0; strings.len()];
    for (row, view) in views.iter_mut().enumerate() {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            continue;
        }
        let whole = strings.value(row);
        let part = cut(row, whole)?;
        *view = if part.len() <= INLINE_BYTES {
            make_view(part.as_bytes(), 0, 0)
        } else {
            let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
            assert!(start <= whole.len() && part.len() <= whole.len() - start, "a slice lies within its string");
            let ByteView { buffer_index, offset, .. } = ByteView::from(strings.views()[row]);
            make_view(part.as_bytes(), buffer_index, offset + start as u32)
        };
    }
    // SAFETY: each view was made from a `str` that it either holds or, as asserted, points to in these buffers.
    Ok(Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), strings.data_buffers().to_vec(), nulls) }))
}
