//! Gives each distinct string a small number, so that string keys group like integers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::DataType;

use super::hash::{as_bytes, hash_strings};
use super::hash_index::{HashIndex, PREFETCH_DISTANCE, UNKNOWN};
use super::{BATCH_ROWS, Bounds, Column, Data, Ints, Offset, Positions, Rows, gather, mask};
use crate::simd::prefetch;

/// Stands for NULL among the views. No string has it: an empty one is all zeros.
const NULL_VIEW: u128 = 1 << 127;
/// Buffers stop doubling at this size, so that growing never copies much.
const BUFFER_BYTES: usize = 1 << 20;

/// Strings are numbered in order of first appearance, and NULL is numbered like any of them.
#[derive(Default)]
pub(crate) struct Interner {
    index: HashIndex,
    stored: Stored,
    /// The strings that the last column chose among, and the id of each that has been used.
    translation: Option<(ArrayRef, Vec<u32>)>,
    holds_binary: bool,
}

/// Arrow's string views, and the buffers that they point into.
#[derive(Default)]
struct Stored {
    views: Vec<u128>,
    buffers: Vec<Vec<u8>>,
    buffered: usize,
}

impl Interner {
    pub fn len(&self) -> usize {
        self.stored.views.len()
    }

    pub fn memory(&self) -> usize {
        self.index.memory() + self.stored.views.capacity() * size_of::<u128>() + self.stored.buffered
    }

    /// The ids of a column of comparable values.
    pub fn intern(&mut self, column: &Column) -> Ints {
        let choices = match (&column.vector.data, &column.rows) {
            (Data::Dictionary(_, entries), _) => column.codes().map(|codes| (entries, codes.positions())),
            // The rows of a join's table repeat as a dictionary's entries do; those that a filter kept ascend.
            (Data::Array(values), Rows::At(rows)) if !rows.is_sorted_by(|a, b| a < b) => Some((values, rows.clone())),
            _ => None,
        };
        let ids = choices.and_then(|(entries, chosen)| self.translate(entries, &chosen));
        let ids = ids.unwrap_or_else(|| self.ids(&column.array()));
        Ints { offsets: u32::wrap(ids), bounds: Bounds::numbering(self.len(), false) }
    }

    /// The strings that `ids`, in any bounds that hold them, stand for. Only text may have been interned.
    pub fn into_text(self, ids: &Ints) -> Data {
        let bounds = Bounds::numbering(self.len(), false);
        let mut codes = vec![0; ids.len()];
        ids.recode(&bounds, 0, &mut codes);
        Data::Dictionary(Ints::from_codes(&codes, bounds), self.into_entries())
    }

    /// The string of each id. Only text may have been interned.
    pub fn into_entries(self) -> ArrayRef {
        assert!(!self.holds_binary);
        let Stored { mut views, buffers, .. } = self.stored;
        let nulls = views.iter().position(|&view| view == NULL_VIEW).map(|null| {
            views[null] = 0;
            NullBuffer::new(BooleanBuffer::collect_bool(views.len(), |id| id != null))
        });
        let buffers: Vec<Buffer> = buffers.into_iter().map(Buffer::from_vec).collect();
        // SAFETY: every view was copied from a string array, or rebuilt to point at a copy of its bytes.
        Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers, nulls) })
    }

    /// Looks up each of `entries` once, however often it is chosen; unless they are many, and new.
    fn translate(&mut self, entries: &ArrayRef, chosen: &Positions) -> Option<Vec<u32>> {
        let known = self.translation.take().filter(|(last, _)| Arc::ptr_eq(last, entries));
        if known.is_none() && entries.len() > chosen.len() * 16 {
            self.translation = Some((entries.clone(), Vec::new()));
            return None;
        }
        let mut table = known.map(|(_, table)| table).unwrap_or_default();
        table.resize(entries.len(), UNKNOWN);
        let mut ids = gather(&table, chosen);
        if ids.contains(&UNKNOWN) {
            let is_first =
                |entry: &u32| table[*entry as usize] == UNKNOWN && std::mem::take(&mut table[*entry as usize]) != 0;
            let unseen: Positions = chosen.iter().copied().filter(is_first).collect();
            let new = self.ids(&Data::Array(entries.clone()).take(&unseen).to_array());
            unseen.iter().zip(new).for_each(|(&entry, id)| table[entry as usize] = id);
            ids = gather(&table, chosen);
        }
        self.translation = Some((entries.clone(), table));
        Some(ids)
    }

    fn ids(&mut self, array: &ArrayRef) -> Vec<u32> {
        self.holds_binary |= array.data_type() != &DataType::Utf8View;
        let (strings, mut ids) = (as_bytes(array), Vec::with_capacity(array.len()));
        for start in (0..strings.len()).step_by(BATCH_ROWS) {
            ids.extend(self.ids_of_batch(&strings.slice(start, BATCH_ROWS.min(strings.len() - start))));
        }
        ids
    }

    fn ids_of_batch(&mut self, strings: &BinaryViewArray) -> Vec<u32> {
        let hashes = hash_strings(strings);
        let mut views = strings.views().to_vec();
        strings
            .nulls()
            .into_iter()
            .for_each(|valid| (!valid.inner()).set_indices().for_each(|row| views[row] = NULL_VIEW));
        let mut ids = self.index.guess(&hashes);
        let mut is_wrong = vec![1; ids.len()];
        if let Some(last) = self.len().checked_sub(1) {
            let guessed: Vec<u128> = ids.iter().map(|&id| self.stored.views[last.min(id as usize)]).collect();
            for (row, is_wrong) in is_wrong.iter_mut().enumerate() {
                self.stored.prefetch(guessed[(row + PREFETCH_DISTANCE / 2).min(guessed.len() - 1)]);
                *is_wrong =
                    u8::from(ids[row] == UNKNOWN || !self.stored.equals(guessed[row], views[row], strings, row));
            }
        }
        let rows = mask::positions(&is_wrong);
        self.index.reserve(rows.len());
        for row in rows.iter().map(|&row| row as usize) {
            let stored = &self.stored;
            let id = self.index.number(hashes[row], |id| stored.equals(stored.views[id], views[row], strings, row));
            if id == self.len() {
                self.stored.push(views[row], strings, row);
            }
            ids[row] = id as u32;
        }
        ids
    }
}

impl Stored {
    #[inline(always)]
    fn bytes(&self, long: ByteView) -> &[u8] {
        &self.buffers[long.buffer_index as usize][long.offset as usize..][..long.length as usize]
    }

    #[inline(always)]
    fn prefetch(&self, view: u128) {
        if view as u32 > MAX_INLINE_VIEW_LEN
            && let [first, .., last] = self.bytes(view.into())
        {
            prefetch(first);
            prefetch(last);
        }
    }

    /// Whether `own` is the string at `row`, whose view is `other`.
    #[inline(always)]
    fn equals(&self, own: u128, other: u128, strings: &BinaryViewArray, row: usize) -> bool {
        if other as u32 <= MAX_INLINE_VIEW_LEN {
            return own == other;
        }
        own as u64 == other as u64 && self.bytes(own.into()) == strings.value(row)
    }

    fn push(&mut self, view: u128, strings: &BinaryViewArray, row: usize) {
        if view as u32 <= MAX_INLINE_VIEW_LEN {
            return self.views.push(view);
        }
        let bytes = strings.value(row);
        if self.buffers.last().is_none_or(|buffer| buffer.capacity() - buffer.len() < bytes.len()) {
            let capacity = self.buffered.clamp(1024, BUFFER_BYTES).max(bytes.len());
            self.buffers.push(Vec::with_capacity(capacity));
            self.buffered += capacity;
        }
        let index = self.buffers.len() - 1;
        let offset = self.buffers[index].len();
        self.buffers[index].extend_from_slice(bytes);
        self.views.push(ByteView::from(view).with_buffer_index(index as u32).with_offset(offset as u32).as_u128());
    }
}
