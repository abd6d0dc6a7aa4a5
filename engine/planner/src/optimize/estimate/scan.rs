//! Estimates for scans: from footers at first, and from distinct counts and a sample once columns have been read.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use itertools::Itertools;
use oribi_functions::{ColumnId, Evaluator, Expr};
use oribi_snapshot::{ColumnStatistics, TableData};
use oribi_types::column::from_values;
use oribi_types::{Type, Value};

use super::selectivity::{backed_off, position, tested_column};
use super::{Basis, Estimator, Facts, Source, clamped};
use crate::plan::{ColumnSet, Scan, ScanColumn, ScanField};

/// Fewer survivors than this say only that a filter is selective, not how much.
const TRUSTED_SURVIVORS: usize = 4;

/// A column's values in some rows.
struct Sample {
    column: ColumnId,
    values: ArrayRef,
    /// Samples of the same part have the same rows.
    part: Option<u64>,
}

/// The rows of a sample that pass some filters.
struct Survivors {
    rows: BooleanBuffer,
    part: Option<u64>,
}

impl Survivors {
    fn and(&self, other: &Survivors) -> Option<Survivors> {
        let is_aligned = self.part == other.part && self.rows.len() == other.rows.len();
        is_aligned.then(|| Survivors { rows: &self.rows & &other.rows, part: self.part })
    }

    /// Their share of a table of `total` rows, of which there is another `estimate`.
    fn share(&self, estimate: f64, total: f64) -> f64 {
        let (count, size) = (self.rows.count_set_bits(), self.rows.len() as f64);
        if count >= TRUSTED_SURVIVORS || size >= total {
            count as f64 / size
        } else {
            estimate.min((count + 1) as f64 / size)
        }
    }
}

impl Estimator<'_> {
    pub(super) fn scan(&mut self, scan: &mut Scan) -> f64 {
        let total = clamped(scan.table.rows() as f64);
        let mut source = self.new_source(total);
        let samples = self.describe_columns(scan, source);
        if scan.filters.is_empty() {
            return total;
        }

        let groups = self.by_column(&scan.filters);
        let survivors: Vec<_> = groups.iter().map(|(filters, _)| self.survivors(filters, &samples)).collect();
        let each = groups.iter().zip(&survivors);
        let each: Vec<_> =
            each.map(|((_, guess), rows)| rows.as_ref().map_or(*guess, |it| it.share(*guess, total))).collect();
        let together = survivors.into_iter().reduce(|a, b| a?.and(&b?)).flatten();
        let selectivity =
            together.map_or_else(|| backed_off(each.clone()), |it| it.share(each.iter().product(), total));
        source.rows = clamped(total * selectivity);
        source.focus = each.iter().copied().fold(1.0, f64::min);
        let skips_files = |filters: &[&Expr]| filters[0].columns().into_iter().all(|id| scan.is_partition_key(id));
        let of_files = groups.iter().zip(&each).filter(|((filters, _), _)| skips_files(filters));
        let read_share = of_files.map(|(_, share)| share).product::<f64>().max(selectivity);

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
        scan.read_share = read_share;
        source.rows
    }

    /// Records the facts of a scan's columns before its filters, and gives samples of those that the filters read.
    fn describe_columns(&mut self, scan: &Scan, source: Source) -> Vec<Sample> {
        let mut filtered = ColumnSet::default();
        scan.filters.iter().for_each(|filter| filtered.add_reads(filter));
        let (mut observed, mut stored) = (Vec::new(), Vec::new());
        for ScanColumn { column, field } in &scan.columns {
            let mut facts = Facts::guessed(source);
            if let (ScanField::Table { index, path }, TableData::Files(files)) = (field, &scan.table.data)
                && path.is_empty()
                && !matches!(column.ty, Type::Array(_) | Type::Record(_))
            {
                let (statistics, is_filtered) = (files.statistics.get(*index), filtered.contains(column.id));
                let analyzed = statistics.and_then(|statistics| statistics.sample.as_deref());
                facts = statistics.map_or(facts, |statistics| from_footers(statistics, &column.ty, source));
                stored.extend(analyzed.filter(|_| is_filtered).map(|values| (column, values)));
                // `ANALYZE` saw all of the table, and the cache may not have.
                let observation = self.observations.column(&scan.table, *index);
                if let Some(observation) = observation.filter(|it| it.part.is_none() || analyzed.is_none()) {
                    facts = with_count(facts, observation.distinct, &column.ty);
                    let sample = Sample { column: column.id, values: observation.sample, part: observation.part };
                    observed.extend(is_filtered.then_some(sample));
                }
            }
            self.record(column.id, facts);
        }
        if observed.len() >= stored.len() {
            return observed;
        }
        stored
            .into_iter()
            .map(|(it, values)| Sample { column: it.id, values: from_values(&it.ty, values), part: None })
            .collect()
    }

    /// `None` unless the samples have the same rows of all that `filters` read, and those do not fail on them.
    fn survivors(&self, filters: &[&Expr], samples: &[Sample]) -> Option<Survivors> {
        let passes = |filter: &Expr| {
            // Running it could have an effect, or take any time.
            (!filter.is_volatile()).then_some(())?;
            let sample = |column| samples.iter().find(|sample| sample.column == column);
            let read = filter.columns().into_iter().map(sample).collect::<Option<Vec<_>>>()?;
            let (rows, part) =
                read.iter().map(|it| (it.values.len(), it.part)).all_equal_value().ok().filter(|it| it.0 > 0)?;
            let column = |column| sample(column).map_or_else(|| unreachable!("checked above"), |it| it.values.clone());
            let result = Evaluator::new(filter, self.context).ok()?.evaluate(rows, &column).ok()?;
            let result = result.as_boolean();
            let rows = result.nulls().map_or_else(|| result.values().clone(), |valid| result.values() & valid.inner());
            Some(Survivors { rows, part })
        };
        filters.iter().map(|filter| passes(filter)).reduce(|a, b| a?.and(&b?))?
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
