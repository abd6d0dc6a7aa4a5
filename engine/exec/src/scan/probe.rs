//! Pruning that costs a read: by Bloom filter, by dictionary, and by page index.

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, Ordering};

use oribi_functions::{Comparison, Expr, ExprKind, compares_as_stored};
use oribi_types::{Result, Value};

use super::prune::{Summary, may_be_true};
use super::row_group::{OpenFile, Origin};
use crate::parquet::FileColumn;

/// How many row groups of local files are probed in vain before a scan gives up. Each success buys as many.
const PATIENCE: isize = 4;
/// Fetching less than this from a remote store takes no longer than asking whether to.
const MIN_REMOTE_BYTES: u64 = 4 << 20;
/// A row group is read in part only if the part is this many times smaller.
const MIN_NARROWING: usize = 2;

/// Whether probing has paid off in one scan.
pub(super) struct Probes(AtomicIsize);

impl Default for Probes {
    fn default() -> Self {
        Probes(AtomicIsize::new(PATIENCE))
    }
}

impl OpenFile {
    /// The rows of a row group outside which none can match. Without `in_part`, that is all of them or none.
    pub(super) async fn candidate_rows(&self, row_group: usize, in_part: bool) -> Result<Range<usize>> {
        let (all, patience) = (self.parquet.rows(row_group), &self.scanner.probes.0);
        // What is asked of a remote store never depends on timing, so the next run finds it in the disk cache.
        let local = self.parquet.is_local();
        if local && patience.load(Ordering::Relaxed) <= 0 {
            return Ok(0..all);
        }
        let bytes: u64 = self.stored().map(|(_, column)| self.parquet.stored_bytes(row_group, column)).sum();
        let worthwhile = local || bytes >= MIN_REMOTE_BYTES;
        let mut rows = 0..all;
        for (position, column) in self.stored() {
            if !rows.is_empty() && (worthwhile || self.parquet.has_bloom_filter(row_group, column)) {
                let own = self.probe(row_group, position, column, in_part && worthwhile).await?;
                rows = rows.start.max(own.start)..rows.end.min(own.end);
            }
        }
        let paid = rows.len() * MIN_NARROWING <= all;
        patience.fetch_add(if paid { PATIENCE } else { -1 }, Ordering::Relaxed);
        Ok(if paid { rows } else { 0..all })
    }

    fn stored(&self) -> impl Iterator<Item = (usize, &FileColumn)> {
        self.origins.iter().enumerate().filter_map(|(position, origin)| match origin {
            Origin::Stored(column) => Some((position, column)),
            _ => None,
        })
    }

    async fn probe(
        &self,
        row_group: usize,
        position: usize,
        column: &FileColumn,
        by_page: bool,
    ) -> Result<Range<usize>> {
        let id = self.scanner.columns[position].column.id;
        // Only predicates that summaries can decide, and that no NULL passes.
        let rejects_null = |predicate: &&Expr| !may_be_true(predicate, &|_| Summary::of_nulls());
        let predicates: Vec<_> = self
            .scanner
            .predicates
            .iter()
            .filter(|predicate| predicate.columns() == [id])
            .filter(rejects_null)
            .collect();
        let keys: Vec<_> = self.scanner.runtime_filters.iter().filter(|filter| filter.column == id).collect();
        let sought = predicates.iter().filter_map(|predicate| sought_values(predicate));
        let sought: Vec<_> = sought.chain(keys.iter().filter_map(|filter| filter.keys.listed())).collect();
        for values in sought {
            if !self.parquet.may_contain(row_group, column, values).await? {
                return Ok(0..0);
            }
        }
        if !by_page || predicates.is_empty() && keys.is_empty() {
            return Ok(0..self.parquet.rows(row_group));
        }
        let test = |bounds: &(Value, Value)| {
            predicates.iter().all(|predicate| may_be_true(predicate, &|_| Summary::between(bounds.clone())))
                && keys.iter().all(|filter| filter.keys.may_have_between(bounds))
        };
        self.parquet.matching_rows(row_group, column, &test).await
    }
}

/// The values of which a column must hold one, for `=` and `IN`.
fn sought_values(predicate: &Expr) -> Option<&[Value]> {
    let (column, values) = match &predicate.kind {
        ExprKind::InList { input, values } => (input, values.as_slice()),
        ExprKind::Compare(Comparison::Equal, left, right) => match left.as_literal() {
            Some(value) => (right, std::slice::from_ref(value)),
            None => (left, std::slice::from_ref(right.as_literal()?)),
        },
        _ => return None,
    };
    (column.as_column().is_some() && compares_as_stored(&column.ty)).then_some(values)
}
