//! Skips files by their partition values, and row groups by their footers.

use std::cmp::Ordering;
use std::sync::Arc;

use oribi_functions::{ColumnId, Comparison, Expr, ExprKind, compares_as_stored};
use oribi_planner::plan::ScanField;
use oribi_snapshot::{ColumnSource, DataFile};
use oribi_types::{Value, column};

use super::Scanner;
use super::row_group::{OpenFile, Origin};
use crate::data::{Batch, Positions, gather};
use crate::expression::{Filter, Frontier, RuntimeFilter};
use crate::meter::Meter;

/// What one row group's footer says of a column.
#[derive(Default)]
pub(super) struct Summary {
    bounds: Option<(Value, Value)>,
    has_no_null: bool,
    has_only_nulls: bool,
}

impl Scanner {
    /// Runs the filters that read only partition columns, with a row for each file. No file is opened.
    pub(super) fn matching_files(&self, files: &[Arc<DataFile>]) -> Vec<usize> {
        let mut partitions = Batch::new(files.len(), []);
        for scanned in &self.columns {
            if let ScanField::Table { index, .. } = scanned.field
                && let ColumnSource::Partition(key) = self.table.columns[index].source
            {
                let values = column::from_values(&scanned.column.ty, files.iter().map(|file| &file.partition[key]));
                partitions = partitions.with(scanned.column.id, values);
            }
        }
        let is_partition = |id: &ColumnId| partitions.get(*id).is_some();
        let predicates =
            self.predicates.iter().filter(|test| !test.is_volatile() && test.columns().iter().all(is_partition));
        let mut kept: Positions = (0..files.len() as u32).collect();
        let mut narrow = |predicates: &[Expr], runtime_filters| {
            let (filter, before) =
                (Filter::new(&self.query, &Meter::default(), predicates, runtime_filters), kept.len());
            // An error may belong to a partition that has no row to raise it; the rows will tell.
            if let Ok(Some(passed)) = filter.select_in(&partitions.clone().keep(&kept)) {
                kept = gather(&kept, &passed).into();
            }
            before - kept.len()
        };
        narrow(&predicates.cloned().collect::<Vec<_>>(), Vec::new());
        for filter in self.runtime_filters.iter().filter(|filter| is_partition(&filter.column)) {
            self.meter.count_for(filter.id, "Files skipped", narrow(&[], vec![filter.clone()]));
        }
        kept.iter().map(|&file| file as usize).collect()
    }
}

impl OpenFile {
    pub(super) fn may_match(&self, row_group: usize) -> bool {
        let summary = |id| self.summary(row_group, id);
        let Scanner { predicates, runtime_filters, frontier, meter, .. } = &*self.scanner;
        let has_key = |filter: &RuntimeFilter| {
            let Summary { bounds, has_only_nulls, .. } = summary(filter.column);
            let has_key = !has_only_nulls && bounds.is_none_or(|bounds| filter.keys.may_have_between(&bounds));
            meter.count_for(filter.id, "Row groups skipped", usize::from(!has_key));
            has_key
        };
        let may_get_in = |(id, frontier): &(_, Arc<Frontier>)| {
            let (summary, Some((low, high))) = (summary(*id), frontier.range()) else { return true };
            (frontier.keeps_nulls && !summary.has_no_null) || summary.has_integer(|min, max| low <= max && min <= high)
        };
        predicates.iter().all(|predicate| may_be_true(predicate, &summary))
            && runtime_filters.iter().all(has_key)
            && frontier.iter().all(may_get_in)
    }

    fn summary(&self, row_group: usize, id: ColumnId) -> Summary {
        match &self.origins[self.scanner.position(id)] {
            Origin::Stored(column) => {
                let nulls = self.parquet.null_count(row_group, column);
                Summary {
                    bounds: self.parquet.bounds(row_group, column),
                    has_no_null: nulls == Some(0),
                    has_only_nulls: nulls == Some(self.parquet.rows(row_group) as u64),
                }
            }
            Origin::Constant(Value::Null) => Summary::of_nulls(),
            Origin::Constant(value) => {
                Summary { bounds: Some((value.clone(), value.clone())), has_no_null: true, has_only_nulls: false }
            }
            Origin::RowNumber => Summary::default(),
        }
    }
}

pub(super) fn may_be_true(predicate: &Expr, summary: &dyn Fn(ColumnId) -> Summary) -> bool {
    let of = |expr: &Expr| expr.as_column().map(summary).unwrap_or_default();
    match &predicate.kind {
        ExprKind::And(terms) => terms.iter().all(|term| may_be_true(term, summary)),
        ExprKind::Or(terms) => terms.iter().any(|term| may_be_true(term, summary)),
        ExprKind::IsNull(input) => !of(input).has_no_null,
        ExprKind::Not(input) => !matches!(&input.kind, ExprKind::IsNull(input) if of(input).has_only_nulls),
        ExprKind::InList { input, values } => {
            let summary = of(input);
            values.iter().any(|value| summary.admits(input, Comparison::Equal, value))
        }
        ExprKind::Compare(comparison, left, right) => match (left.as_literal(), right.as_literal()) {
            (None, Some(value)) => of(left).admits(left, *comparison, value),
            (Some(value), None) => of(right).admits(right, comparison.mirrored(), value),
            _ => true,
        },
        _ => true,
    }
}

impl Summary {
    /// Whether some row might have a wanted value, given whether there is one between two bounds.
    pub fn has_integer(&self, is_wanted_between: impl Fn(i128, i128) -> bool) -> bool {
        let bounds = self.bounds.as_ref().and_then(|(min, max)| min.as_integer().zip(max.as_integer()));
        !self.has_only_nulls && bounds.is_none_or(|(min, max)| is_wanted_between(min, max))
    }

    pub fn of_nulls() -> Summary {
        Summary { has_only_nulls: true, ..Summary::default() }
    }

    pub fn between(bounds: (Value, Value)) -> Summary {
        Summary { bounds: Some(bounds), ..Summary::default() }
    }

    /// Whether some row might have `column <comparison> value`.
    fn admits(&self, column: &Expr, comparison: Comparison, value: &Value) -> bool {
        if matches!(comparison, Comparison::Distinct | Comparison::NotDistinct) {
            return true;
        }
        let order = |bound: &Value| match (bound, value) {
            (Value::Float(bound), Value::Float(value)) => bound.partial_cmp(value),
            _ if !compares_as_stored(&column.ty) => None,
            (Value::Text(bound), Value::Text(value)) => Some(bound.cmp(value)),
            (Value::Bytes(bound), Value::Bytes(value)) => Some(bound.cmp(value)),
            (Value::Bool(bound), Value::Bool(value)) => Some(bound.cmp(value)),
            _ => Some(bound.as_integer()?.cmp(&value.as_integer()?)),
        };
        let (min, max) = self.bounds.as_ref().map_or((None, None), |(min, max)| (order(min), order(max)));
        !self.has_only_nulls
            && match comparison {
                Comparison::Less => min.is_none_or(Ordering::is_lt),
                Comparison::LessOrEqual => min.is_none_or(Ordering::is_le),
                Comparison::Greater => max.is_none_or(Ordering::is_gt),
                Comparison::GreaterOrEqual => max.is_none_or(Ordering::is_ge),
                Comparison::NotEqual => min != Some(Ordering::Equal) || max != Some(Ordering::Equal),
                _ => min.is_none_or(Ordering::is_le) && max.is_none_or(Ordering::is_ge),
            }
    }
}
