//! Gathers and joins string arrays without the cost, in Arrow's kernels, of copying their lists of buffers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ByteView, GenericByteViewArray, MAX_INLINE_VIEW_LEN, NullBufferBuilder};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::ByteViewType;
use foldhash::HashMap;

use super::gather;

pub(super) fn take<T: ByteViewType>(array: &GenericByteViewArray<T>, positions: &[u32]) -> ArrayRef {
    let (views, buffers, nulls) = array.clone().into_parts();
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0).map(|nulls| {
        NullBuffer::new(BooleanBuffer::collect_bool(positions.len(), |row| nulls.is_valid(positions[row] as usize)))
    });
    // SAFETY: these are the array's own views, over its own buffers.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(gather(&views, positions).into(), buffers, nulls) })
}

/// A buffer that several of `parts` share is listed once.
pub(super) fn concat<T: ByteViewType>(parts: &[ArrayRef]) -> ArrayRef {
    let rows = parts.iter().map(|part| part.len()).sum();
    let (mut views, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
    let (mut buffers, mut places): (Vec<Buffer>, HashMap<_, u32>) = Default::default();
    let (mut listed, mut moved): (&[Buffer], Vec<u32>) = Default::default();
    for part in parts.iter().map(|part| part.as_byte_view::<T>()) {
        if !std::ptr::eq(listed, part.data_buffers()) {
            listed = part.data_buffers();
            let place = |buffer: &Buffer| {
                *places.entry((buffer.as_ptr(), buffer.len())).or_insert_with(|| {
                    buffers.push(buffer.clone());
                    buffers.len() as u32 - 1
                })
            };
            moved = listed.iter().map(place).collect();
        }
        views.extend(part.views().iter().map(|&view| match ByteView::from(view) {
            long if long.length > MAX_INLINE_VIEW_LEN => {
                long.with_buffer_index(moved[long.buffer_index as usize]).as_u128()
            }
            _ => view,
        }));
        match part.nulls() {
            Some(valid) => nulls.append_buffer(valid),
            None => nulls.append_n_non_nulls(part.len()),
        }
    }
    // SAFETY: each view points at the same bytes as before, under its buffer's new index.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views.into(), buffers, nulls.finish()) })
}
