//! Estimates for scans: from footers at first, and from distinct counts and a sample once columns have been read.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use oribi_functions::{ColumnId, Evaluator, Expr};
use oribi_snapshot::{ColumnStatistics, TableData};
use oribi_types::{Type, Value};

use super::selectivity::{backed_off, position, tested_column};
use super::{Basis, Estimator, Facts, Source, clamped};
use crate::plan::{Scan, ScanField};

/// Fewer survivors than this say only that a filter is selective, not how much.
const TRUSTED_SURVIVORS: usize = 4;

impl Estimator<'_> {
    pub(super) fn scan(&mut self, scan: &Scan) -> f64 {
        let total = clamped(scan.table.rows() as f64);
        let mut source = self.new_source(total);
        let mut samples = Vec::new();
        for scanned in &scan.columns {
            let mut facts = Facts::guessed(source);
            if let ScanField::Table { index, path } = &scanned.field
                && path.is_empty()
                && !matches!(scanned.column.ty, Type::Array(_) | Type::Record(_))
            {
                if let TableData::Files(files) = &scan.table.data
                    && let Some(statistics) = files.statistics.get(*index)
                {
                    facts = from_footers(statistics, &scanned.column.ty, source);
                }
                if let Some(observed) = self.observations.column(&scan.table, *index) {
                    facts = with_count(facts, observed.distinct, &scanned.column.ty);
                    samples.push((scanned.column.id, observed.sample));
                }
            }
            self.record(scanned.column.id, facts);
        }
        if scan.filters.is_empty() {
            return total;
        }

        let groups = self.by_column(&scan.filters);
        let survivors: Vec<_> = groups.iter().map(|(filters, _)| self.survivors(filters, &samples)).collect();
        let measured = |estimate: f64, survivors: &BooleanBuffer| {
            let (count, size) = (survivors.count_set_bits(), survivors.len() as f64);
            if count >= TRUSTED_SURVIVORS || size >= total {
                count as f64 / size
            } else {
                estimate.min((count + 1) as f64 / size)
            }
        };
        let each = groups.iter().zip(&survivors);
        let each: Vec<_> =
            each.map(|((_, guess), rows)| rows.as_ref().map_or(*guess, |it| measured(*guess, it))).collect();
        let together = survivors.into_iter().reduce(|a, b| Some(&a? & &b?)).flatten();
        let selectivity = match together {
            Some(survivors) => measured(each.iter().product(), &survivors),
            None => backed_off(each.clone()),
        };
        source.rows = clamped(total * selectivity);
        source.focus = each.iter().copied().fold(1.0, f64::min);

        for scanned in &scan.columns {
            let id = scanned.column.id;
            let Some(&facts) = self.column(id) else { continue };
            let own = groups.iter().position(|(filters, _)| tested_column(filters[0]) == Some(id));
            let share = own.map_or(1.0, |group| (each[group] / facts.non_null).min(1.0));
            let (values, rows) = (clamped(facts.distinct * share), clamped(total * share));
            // A value stays unless the other filters drop every one of its rows.
            let distinct = values * (1.0 - (1.0 - (source.rows / rows).min(1.0)).powf(rows / values));
            let non_null = if own.is_some() { 1.0 } else { facts.non_null };
            self.record(id, Facts { share, distinct: clamped(distinct), non_null, source, ..facts });
        }
        source.rows
    }

    /// The rows of the sample that pass all of `filters`, if it has their columns and they do not fail on it.
    fn survivors(&self, filters: &[&Expr], samples: &[(ColumnId, ArrayRef)]) -> Option<BooleanBuffer> {
        let rows = samples.first().map(|(_, sample)| sample.len()).filter(|rows| *rows > 0)?;
        let sample = |column| samples.iter().find(|(id, sample)| *id == column && sample.len() == rows);
        let passes = |filter: &&Expr| {
            filter.columns().into_iter().try_for_each(|column| sample(column).map(drop))?;
            let column = |column| sample(column).map_or_else(|| unreachable!("checked above"), |(_, it)| it.clone());
            let result = Evaluator::new(filter, self.context).ok()?.evaluate(rows, &column).ok()?;
            let result = result.as_boolean();
            Some(result.nulls().map_or_else(|| result.values().clone(), |valid| result.values() & valid.inner()))
        };
        filters.iter().map(passes).reduce(|a, b| Some(&a? & &b?))?
    }
}

fn from_footers(statistics: &ColumnStatistics, ty: &Type, source: Source) -> Facts {
    let mut facts = Facts::guessed(source);
    facts.non_null = statistics.nulls.map_or(1.0, |nulls| (1.0 - nulls as f64 / source.rows).clamp(1e-6, 1.0));
    facts.range = statistics.bounds.as_ref().and_then(|(low, high)| position(low).zip(position(high)));
    let room = match (&statistics.bounds, facts.range) {
        (Some((low, high)), _) if low == high => Some(1.0),
        (_, Some((low, high))) if ty.orders_as_integer() => Some(high - low + 1.0),
        (Some((Value::Bool(_), _)), _) => Some(2.0),
        _ => None,
    };
    if let Some(room) = room {
        facts.domain = clamped(room.min(source.rows * facts.non_null));
        (facts.basis, facts.distinct) = (Basis::Bounded, facts.domain);
    }
    statistics.distinct.map_or(facts, |distinct| with_count(facts, distinct, ty))
}

/// A count comes from a sketch, so within its error the number of rows, or of integers in the range, is the better figure.
fn with_count(facts: Facts, count: u64, ty: &Type) -> Facts {
    const SKETCH_ERROR: f64 = 0.06;
    let span = facts.range.filter(|_| ty.orders_as_integer()).map_or(f64::MAX, |(low, high)| high - low + 1.0);
    let room = span.min(facts.source.unfiltered_rows * facts.non_null);
    let domain = clamped(if count as f64 > room * (1.0 - SKETCH_ERROR) { room } else { count as f64 });
    Facts { domain, distinct: domain, basis: Basis::Counted, ..facts }
}
