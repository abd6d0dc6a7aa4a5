//! A row's join keys as one word, so that there is one kind of table for all of them.

use std::sync::Arc;

use oribi_types::Result;

use super::Joiner;
use crate::data::hash::hash_rows;
use crate::data::{Batch, Bounds, Column, Data, NO_CODE, concat, mask};
use crate::piece::parts;

/// Consecutive build rows, with their keys side by side.
pub(super) struct Chunk {
    pub first_row: usize,
    pub keys: Batch,
    ranges: Vec<Range>,
}

/// The values of one key.
#[derive(Clone, Copy)]
pub(super) enum Range {
    Integers(Bounds),
    OnlyNulls,
    Other,
}

pub(super) enum Coding {
    /// Each key's code within the build side's bounds, at a shift. Equal words are equal keys.
    Packed { fields: Vec<(Bounds, u32)>, max_word: u64 },
    /// Rows with equal words have their keys compared.
    Hashed,
}

impl Chunk {
    pub fn new(joiner: &Joiner, first_row: usize, batches: &[Batch]) -> Result<Arc<Chunk>> {
        let mut keys = Batch::new(batches.iter().map(|batch| batch.rows).sum(), []);
        let mut ranges = Vec::new();
        for key in &joiner.keys {
            let data = concat(&parts(batches, key.id))?;
            ranges.push(match &data {
                Data::Ints(ints, _) => ints.exact_bounds().map_or(Range::OnlyNulls, Range::Integers),
                _ => Range::Other,
            });
            keys = keys.with(key.id, data);
        }
        Ok(Arc::new(Chunk { first_row, keys, ranges }))
    }
}

impl Range {
    /// The range of key number `key` over all chunks.
    pub fn of(chunks: &[Arc<Chunk>], key: usize) -> Range {
        let union = |all, range| match (all, range) {
            (Range::Other, _) | (_, Range::Other) => Range::Other,
            (Range::OnlyNulls, Range::OnlyNulls) => Range::OnlyNulls,
            (Range::OnlyNulls, Range::Integers(bounds)) | (Range::Integers(bounds), Range::OnlyNulls) => {
                Range::Integers(Bounds { nullable: true, ..bounds })
            }
            (Range::Integers(all), Range::Integers(bounds)) => all.union(&bounds).map_or(Range::Other, Range::Integers),
        };
        chunks.iter().map(|chunk| chunk.ranges[key]).reduce(union).unwrap_or(Range::Other)
    }
}

impl Coding {
    pub fn choose(joiner: &Joiner, chunks: &[Arc<Chunk>]) -> Coding {
        let (mut fields, mut max_word, mut shift) = (Vec::new(), 0, 0);
        // The first key goes highest, so that rows in its order have ascending words.
        for (index, key) in joiner.keys.iter().enumerate().rev() {
            let Range::Integers(bounds) = Range::of(chunks, index) else { return Coding::Hashed };
            let bounds = Bounds { nullable: bounds.nullable && key.plan.nulls_equal, ..bounds };
            let fits_alone = joiner.keys.len() == 1 && bounds.max_code() < NO_CODE;
            if shift + bounds.bits() >= u64::BITS && !fits_alone {
                return Coding::Hashed;
            }
            fields.insert(0, (bounds, shift));
            max_word |= bounds.max_code() << shift;
            shift += bounds.bits();
        }
        Coding::Packed { fields, max_word }
    }

    /// A row that can match nothing has [`NO_CODE`].
    pub fn words(&self, joiner: &Joiner, batch: &Batch) -> Vec<u64> {
        let columns = joiner.keys.iter().map(|key| batch.column(key.id));
        if let Coding::Packed { fields, .. } = self {
            let mut words = vec![0; batch.rows];
            columns.zip(fields).for_each(|(column, (bounds, shift))| column.recode(bounds, *shift, &mut words));
            return words;
        }
        let mut words = hash_rows(batch.rows, columns.clone());
        words.iter_mut().for_each(|word| *word >>= 1);
        for (column, _) in columns.zip(&joiner.keys).filter(|(_, key)| !key.plan.nulls_equal) {
            null_rows(column).iter().for_each(|&row| words[row as usize] = NO_CODE);
        }
        words
    }
}

pub(crate) fn null_rows(column: &Column) -> crate::data::Positions {
    let may_have_nulls = match &column.vector.data {
        Data::Ints(ints, _) => ints.bounds.nullable,
        Data::Dictionary(_, values) | Data::Array(values) => values.null_count() > 0,
    };
    let nulls = may_have_nulls.then(|| column.array().nulls().cloned()).flatten();
    mask::positions(&nulls.iter().flatten().map(|valid| u8::from(!valid)).collect::<Vec<_>>())
}
