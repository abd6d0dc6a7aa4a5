//! The last row of a full Top-N, and which other rows sort before it.
//!
//! Vectorised, each key looks only at the rows that tie on those before it. Where many do, gathering them costs more
//! than reading the next key for all, so one compiled loop compares that many leading keys first.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Scalar};
use arrow::compute::kernels::cmp::{gt, lt, not_distinct};
use oribi_codegen::Value;
use oribi_functions::ColumnId;
use oribi_planner::plan::SortKey;
use oribi_types::Result;

use crate::data::{Batch, Column, Data, Offsets, Positions, gather, integers, mask};
use crate::expression::{Program, Site, Truth};

/// Gathering one row of a key costs as much as a compiled loop takes for this many bytes of it.
const GATHER_BYTES: usize = 96;

pub(super) struct Threshold {
    keys: Vec<Key>,
    /// How many leading keys many rows have had to be compared by.
    busy_keys: usize,
}

struct Key {
    id: ColumnId,
    descending: bool,
    nulls_first: bool,
    value: ArrayRef,
    /// The last dictionary seen, with its entries that sort before the value, and those that tie with it.
    dictionary: Option<(ArrayRef, [Truth; 2])>,
}

impl Threshold {
    pub fn new(keys: &[(ColumnId, SortKey)], batch: &Batch, row: usize) -> Threshold {
        let key = |&(id, SortKey { descending, nulls_first, .. }): &(ColumnId, SortKey)| Key {
            id,
            descending,
            nulls_first,
            value: batch.column(id).slice(row, 1).array(),
            dictionary: None,
        };
        Threshold { keys: keys.iter().map(key).collect(), busy_keys: 0 }
    }

    /// The first key, if it is an integer.
    pub fn first_integer(&self) -> Option<i128> {
        self.keys.first()?.integer()
    }

    /// The rows that sort before it.
    pub fn contenders(&mut self, site: &Site, batch: &Batch) -> Result<Positions> {
        let (mut kept, mut tied) = (Vec::new(), self.screen(site, batch)?);
        for (index, key) in self.keys.iter_mut().enumerate() {
            let rows = tied.as_ref().map_or(batch.rows, Positions::len);
            if rows == 0 {
                break;
            }
            let column = batch.column(key.id);
            if column
                .vector
                .data
                .codes()
                .is_some_and(|codes| rows * GATHER_BYTES > batch.rows * codes.memory() / codes.len())
            {
                self.busy_keys = self.busy_keys.max(index + 1);
            }
            let compared = key.compare(&tied.as_ref().map_or_else(|| column.clone(), |tied| column.select(tied)))?;
            let [before, ties] = compared.map(|mask| {
                let rows = mask::positions(&mask);
                tied.as_ref().map_or_else(|| rows.clone(), |tied| gather(tied, &rows).into())
            });
            kept.extend_from_slice(&before);
            tied = Some(ties);
        }
        kept.sort();
        Ok(kept.into())
    }

    /// The rows that the busy keys do not rule out, if there is a quick way to tell.
    fn screen(&mut self, site: &Site, batch: &Batch) -> Result<Option<Positions>> {
        if let Some(rows) = self.keys.first().and_then(|first| first.by_first_bytes(batch.column(first.id))) {
            return Ok(Some(rows));
        } else if !site.is_wanted(batch.rows) {
            return Ok(None);
        }
        let (mut program, mut compared) = (Program::new(batch), Vec::new());
        for key in self.keys.iter_mut().take(self.busy_keys) {
            let Some(comparison) = key.lower(&mut program, batch.column(key.id))? else { break };
            compared.push(comparison);
        }
        if compared.is_empty() {
            return Ok(None);
        }
        let if_all_tie = program.truth(compared.len() < self.keys.len());
        let term =
            compared.iter().rfold(if_all_tie, |later, &[before, ties]| program.first_or_then(before, ties, later));
        Ok(program.store(site, term)?.map(|passes| match &passes.offsets {
            Offsets::U8(mask) => mask::positions(mask),
            _ => unreachable!("a boolean is stored as a byte"),
        }))
    }
}

impl Key {
    fn integer(&self) -> Option<i128> {
        integers(&self.value).flatten().next()
    }

    /// The integers that sort before the value, and those that tie with it.
    fn ranges(&self) -> [(i128, i128); 2] {
        const NONE: (i128, i128) = (1, 0);
        match self.integer() {
            None => [if self.nulls_first { NONE } else { (i128::MIN, i128::MAX) }, NONE],
            Some(value) if self.descending => [(value.saturating_add(1), i128::MAX), (value, value)],
            Some(value) => [(i128::MIN, value.saturating_sub(1)), (value, value)],
        }
    }

    /// Whether a NULL sorts before the value, and whether it ties with it.
    fn for_null(&self) -> [bool; 2] {
        [self.nulls_first && self.value.is_valid(0), self.value.is_null(0)]
    }

    /// For a dictionary that is known, or is short beside the `rows` that use it.
    fn truths(&mut self, entries: &ArrayRef, rows: usize) -> Result<Option<&[Truth; 2]>> {
        self.dictionary.take_if(|(known, _)| !Arc::ptr_eq(known, entries));
        if self.dictionary.is_none() && entries.len() <= rows * 4 {
            self.dictionary = Some((entries.clone(), self.compare_array(entries)?.map(Truth::of)));
        }
        Ok(self.dictionary.as_ref().map(|(_, truths)| truths))
    }

    /// The rows of plain text that are not ruled out by their first four bytes, which each view has at hand.
    fn by_first_bytes(&self, column: &Column) -> Option<Positions> {
        let first_bytes = |view: &u128| ((view >> 32) as u32).swap_bytes() ^ if self.descending { u32::MAX } else { 0 };
        let limit = first_bytes(&self.value.as_string_view_opt().filter(|value| value.is_valid(0))?.views()[0]);
        let texts = matches!(column.vector.data, Data::Array(_))
            .then(|| column.array())
            .filter(|texts| texts.null_count() == 0)?;
        let passes: Vec<u8> =
            texts.as_string_view().views().iter().map(|view| u8::from(first_bytes(view) <= limit)).collect();
        Some(mask::positions(&passes))
    }

    /// Masks of the rows that sort before the value, and of those that tie with it.
    fn compare(&mut self, column: &Column) -> Result<[Vec<u8>; 2]> {
        let mut masks = [vec![1; column.len()], vec![1; column.len()]];
        match (&column.vector.data, column.codes()) {
            (Data::Ints(..), Some(ints)) => {
                for (mask, (low, high)) in masks.iter_mut().zip(self.ranges()) {
                    mask::keep_between(&ints, low, high, mask);
                }
                Ok(self.with_nulls(masks, ints.nulls().as_ref()))
            }
            (Data::Dictionary(_, entries), Some(codes)) if let Some(truths) = self.truths(entries, codes.len())? => {
                masks.iter_mut().zip(truths).for_each(|(mask, truth)| truth.keep(&codes, mask));
                Ok(masks)
            }
            _ => self.compare_array(&column.array()),
        }
    }

    fn compare_array(&self, array: &ArrayRef) -> Result<[Vec<u8>; 2]> {
        let (mut before, mut ties) = (vec![1; array.len()], vec![1; array.len()]);
        let (value, precedes) = (Scalar::new(&self.value), if self.descending { gt } else { lt });
        if self.value.is_valid(0) {
            mask::keep_true(&precedes(array, &value)?, &mut before);
        } else if self.nulls_first {
            before.fill(0);
        }
        mask::keep_true(&not_distinct(array, &value)?, &mut ties);
        Ok(self.with_nulls([before, ties], array.nulls()))
    }

    fn with_nulls(&self, mut masks: [Vec<u8>; 2], nulls: Option<&arrow::buffer::NullBuffer>) -> [Vec<u8>; 2] {
        if let Some(nulls) = nulls {
            for (mask, holds) in masks.iter_mut().zip(self.for_null()) {
                (!nulls.inner()).set_indices().for_each(|row| mask[row] = holds.into());
            }
        }
        masks
    }

    /// [`compare`](Self::compare), as operations of a loop.
    fn lower(&mut self, program: &mut Program, column: &Column) -> Result<Option<[Value; 2]>> {
        Ok(match &column.vector.data {
            Data::Ints(..) => {
                let [before, ties] = [0, 1].map(|side| {
                    let (low, high) = self.ranges()[side];
                    program.between(self.id, low, high).map(|term| program.or_if_null(term, self.for_null()[side]))
                });
                before.zip(ties).map(Into::into)
            }
            Data::Dictionary(_, entries) => {
                let truths = self.truths(entries, column.len())?;
                truths.map(|truths| truths.each_ref().map(|truth| program.is_among(column, truth)))
            }
            Data::Array(_) => None,
        })
    }
}
