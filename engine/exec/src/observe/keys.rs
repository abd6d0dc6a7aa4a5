//! What only all the rows of some columns can tell: which combinations they have, and whether a column repeats.

use std::collections::BTreeMap;

use oribi_planner::optimize::KeySample;
use oribi_snapshot::FileSet;
use oribi_types::Result;

use super::{Cached, Finding, batches};
use crate::data::hash::hash_rows;
use crate::data::{Column, integers};
use crate::join::null_rows;

const SAMPLED_KEYS: usize = 1024;
/// A column that does not ascend is checked for repeats only if it has no more rows than this, at eight bytes each.
const MAX_SORTED_ROWS: u64 = 1 << 22;

/// One hash for each row that has no NULL.
pub(super) fn hashes(columns: &[Column]) -> Vec<u64> {
    let hashes = hash_rows(columns[0].len(), columns);
    let mut is_kept = vec![true; hashes.len()];
    columns.iter().for_each(|column| null_rows(column).iter().for_each(|&row| is_kept[row as usize] = false));
    hashes.into_iter().zip(is_kept).filter_map(|(hash, is_kept)| is_kept.then_some(hash)).collect()
}

impl Finding for KeySample {
    const NEEDS_ALL_ROWS: bool = true;

    fn measure(_: &FileSet, columns: &[Cached]) -> Result<Option<KeySample>> {
        if columns.iter().any(|cached| cached.blocks.is_empty()) {
            return Ok(None);
        }
        let each =
            columns.iter().map(|cached| cached.blocks.iter().flat_map(|block| batches(block, &cached.column.ty)));
        let mut each: Vec<_> = each.collect();
        let (mut counts, mut limit, mut rows) = (BTreeMap::<u64, u64>::new(), u64::MAX, 0);
        while let Some(batch) = each.iter_mut().map(Iterator::next).collect::<Option<Result<Vec<_>>>>() {
            let hashes = hashes(&batch?);
            rows += hashes.len() as u64;
            for hash in hashes {
                if hash < limit {
                    *counts.entry(hash).or_default() += 1;
                }
                if counts.len() > SAMPLED_KEYS {
                    limit = counts.pop_last().map_or(limit, |(hash, _)| hash);
                }
            }
        }
        Ok(Some(KeySample { counts: counts.into_iter().collect(), limit, rows }))
    }
}

/// Proof that no two rows of a table agree on a column, where NULL agrees with NULL.
#[derive(Clone)]
pub(super) struct Uniqueness;

impl Finding for Uniqueness {
    const NEEDS_ALL_ROWS: bool = true;

    fn measure(files: &FileSet, columns: &[Cached]) -> Result<Option<Uniqueness>> {
        let Cached { column, blocks, rows, .. } = &columns[0];
        // Inline rows and partition keys are in no block.
        if *rows != files.rows {
            return Ok(None);
        }
        let values = || blocks.iter().flat_map(|block| batches(block, &column.ty));
        let mut last = None;
        let mut ascends = |batch: Result<Column>| {
            batch.is_ok_and(|batch| integers(&batch.array()).all(|value| std::mem::replace(&mut last, value) < value))
        };
        if column.ty.orders_as_integer() && values().all(&mut ascends) {
            return Ok(Some(Uniqueness));
        }
        if *rows > MAX_SORTED_ROWS {
            return Ok(None);
        }
        // Equal values have equal hashes, so a collision can only withhold the proof.
        let mut hashes = Vec::new();
        for batch in values() {
            let batch = batch?;
            hashes.extend(hash_rows(batch.len(), [&batch]));
        }
        hashes.sort_unstable();
        Ok(hashes.is_sorted_by(u64::lt).then_some(Uniqueness))
    }
}
