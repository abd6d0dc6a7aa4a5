//! Gives each distinct string a small number, so that string keys group like integers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, ByteView, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::hash::{INLINE_BYTES, as_bytes, hash_view};
use super::{Bounds, Column, Data, Ints, Offset, with_offsets};

const NULL_ID: u32 = u32::MAX;
const UNSEEN: u32 = u32::MAX - 1;
/// Buffers stop doubling at this size, so that growing never copies much.
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Interner {
    /// The high half of each string's hash, and its id.
    ids: HashTable<(u32, u32)>,
    /// Arrow's string views, into `buffers`.
    views: Vec<u128>,
    buffers: Vec<Vec<u8>>,
    buffered: usize,
    /// The dictionary last seen, and the id of each of its entries that has been used.
    translation: Option<(ArrayRef, Vec<u32>)>,
    holds_binary: bool,
}

impl Interner {
    /// The ids of a column of strings or bytes.
    pub fn intern(&mut self, column: &Column) -> Ints {
        let mut ids = match &column.vector.data {
            Data::Dictionary(_, entries) if self.is_worth_translating(entries, column.len()) => {
                self.translate(&column.codes().expect("a dictionary has codes"), entries)
            }
            _ => {
                let strings = self.bytes_of(&column.array());
                (0..strings.len()).map(|row| self.id(&strings, row)).collect()
            }
        };
        let bounds = Bounds::numbering(self.views.len(), ids.contains(&NULL_ID));
        if bounds.nullable {
            ids.iter_mut().for_each(|id| *id = (*id).min(bounds.null_code() as u32));
        }
        Ints { offsets: u32::wrap(ids), bounds }
    }

    /// The strings that `ids`, in any bounds that hold them, stand for. Only text may have been interned.
    pub fn into_text(mut self, ids: Ints) -> Data {
        assert!(!self.holds_binary);
        let bounds = Bounds::numbering(self.views.len(), ids.bounds.nullable);
        let mut codes = vec![0; ids.len()];
        ids.recode(&bounds, 0, &mut codes);
        let entries = self.views.len();
        self.views.resize(bounds.max_code() as usize + 1, 0);
        let nulls =
            (entries < self.views.len()).then(|| (0..self.views.len()).map(|id| id < entries).collect::<NullBuffer>());
        let buffers: Vec<Buffer> = self.buffers.into_iter().map(Buffer::from_vec).collect();
        // SAFETY: every view was copied from a string array, or rebuilt to point at a copy of its bytes.
        let entries = unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls) };
        Data::Dictionary(Ints::from_codes(&codes, bounds), Arc::new(entries))
    }

    pub fn memory(&self) -> usize {
        self.ids.allocation_size() + self.views.capacity() * size_of::<u128>() + self.buffered
    }

    fn bytes_of(&mut self, array: &ArrayRef) -> BinaryViewArray {
        self.holds_binary |= array.data_type() != &arrow::datatypes::DataType::Utf8View;
        as_bytes(array)
    }

    fn is_worth_translating(&self, entries: &ArrayRef, rows: usize) -> bool {
        entries.len() <= rows * 16 || self.translation.as_ref().is_some_and(|(last, _)| Arc::ptr_eq(last, entries))
    }

    fn translate(&mut self, codes: &Ints, entries: &ArrayRef) -> Vec<u32> {
        let known = self.translation.take().filter(|(last, _)| Arc::ptr_eq(last, entries));
        let mut table = known.map_or_else(|| vec![UNSEEN; entries.len()], |(_, table)| table);
        let mut ids: Vec<u32> =
            with_offsets!(&codes.offsets, codes => codes.iter().map(|code| table[code.wide() as usize]).collect());
        if ids.contains(&UNSEEN) {
            let strings = self.bytes_of(entries);
            for (id, &code) in ids.iter_mut().zip(&codes.positions()).filter(|(id, _)| **id == UNSEEN) {
                let code = code as usize;
                if table[code] == UNSEEN {
                    table[code] = self.id(&strings, code);
                }
                *id = table[code];
            }
        }
        self.translation = Some((entries.clone(), table));
        ids
    }

    #[inline]
    fn id(&mut self, strings: &BinaryViewArray, row: usize) -> u32 {
        if strings.is_null(row) {
            return NULL_ID;
        }
        let view = strings.views()[row];
        let tag = (hash_view(strings, row) >> 32) as u32;
        let spread = |tag: u32| u64::from(tag) << 32 | u64::from(tag);
        let is_equal = |&(other_tag, id): &(u32, u32)| {
            other_tag == tag && {
                let other = self.views[id as usize];
                if view as u32 <= INLINE_BYTES {
                    return other == view;
                }
                let ByteView { buffer_index, offset, length, .. } = other.into();
                length == view as u32
                    && self.buffers[buffer_index as usize][offset as usize..][..length as usize] == *strings.value(row)
            }
        };
        match self.ids.entry(spread(tag), is_equal, |&(tag, _)| spread(tag)) {
            Entry::Occupied(entry) => entry.get().1,
            Entry::Vacant(entry) => {
                let id = entry.insert((tag, self.views.len() as u32)).get().1;
                let view = if view as u32 <= INLINE_BYTES { view } else { self.copy(view, strings.value(row)) };
                self.views.push(view);
                id
            }
        }
    }

    fn copy(&mut self, view: u128, bytes: &[u8]) -> u128 {
        if self.buffers.last().is_none_or(|buffer| buffer.capacity() - buffer.len() < bytes.len()) {
            let capacity = self.buffered.clamp(1024, BUFFER_BYTES).max(bytes.len());
            self.buffers.push(Vec::with_capacity(capacity));
            self.buffered += capacity;
        }
        let index = self.buffers.len() - 1;
        let offset = self.buffers[index].len();
        self.buffers[index].extend_from_slice(bytes);
        ByteView::from(view).with_buffer_index(index as u32).with_offset(offset as u32).as_u128()
    }
}
