//! Estimates for scans: from footers at first, and from distinct counts and a sample once columns have been read.

use oribi_functions::{ColumnId, Comparison, Expr, ExprKind};
use oribi_snapshot::{ColumnStatistics, TableData};
use oribi_types::column::from_values;
use oribi_types::{Type, Value};

use super::samples::{Draw, Sample};
use super::selectivity::{backed_off, position, tested_column};
use super::{Basis, Estimator, Facts, Origin, Runs, Source, clamped};
use crate::plan::{ColumnSet, Scan, ScanColumn, ScanField};

impl Estimator<'_> {
    pub(super) fn scan(&mut self, scan: &mut Scan) -> f64 {
        let total = clamped(scan.table.rows() as f64);
        let source = self.new_source(total);
        let samples = self.describe_columns(scan, source);
        let groups = self.by_column(&scan.filters);
        self.samples.extend(samples);
        if scan.filters.is_empty() {
            return total;
        }

        let survivors = |filters: &[&Expr]| filters.iter().map(|it| self.survivors(it)).reduce(|a, b| a?.and(&b?))?;
        let survivors: Vec<_> = groups.iter().map(|(filters, _)| survivors(filters)).collect();
        let each = groups.iter().zip(&survivors);
        let each: Vec<_> = each.map(|((_, guess), rows)| rows.as_ref().map_or(*guess, |it| it.share(*guess))).collect();
        let together = survivors.into_iter().reduce(|a, b| a?.and(&b?)).flatten();
        let selectivity = together.map_or_else(|| backed_off(each.clone()), |it| it.share(each.iter().product()));
        let source =
            Source { rows: clamped(total * selectivity), focus: each.iter().copied().fold(1.0, f64::min), ..source };
        let groups: Vec<_> = groups.into_iter().map(|(filters, _)| filters).zip(each).collect();
        self.apply_filters(scan, &groups, source);

        let skips_files = |filters: &[&Expr]| filters[0].columns().into_iter().all(|id| scan.is_partition_key(id));
        let of_files = groups.iter().filter(|(filters, _)| skips_files(filters)).map(|(_, share)| share);
        scan.read_share = of_files.product::<f64>().max(selectivity);
        source.rows
    }

    /// Records the facts of a scan's columns before its filters, and gives their samples.
    fn describe_columns(&mut self, scan: &Scan, source: Source) -> Vec<(ColumnId, Sample)> {
        let mut filtered = ColumnSet::default();
        scan.filters.iter().for_each(|filter| filtered.add_reads(filter));
        self.tables.insert(source.id, scan.table.clone());
        let (mut observed, mut stored) = (Vec::new(), Vec::new());
        for ScanColumn { column, field } in &scan.columns {
            let mut facts = Facts::guessed(source);
            if let (ScanField::Table { index, path }, TableData::Files(files)) = (field, &scan.table.data)
                && path.is_empty()
                && !matches!(column.ty, Type::Array(_) | Type::Record(_))
            {
                let statistics = files.statistics.get(*index);
                let analyzed = statistics.and_then(|statistics| statistics.sample.as_deref());
                facts = statistics.map_or(facts, |statistics| from_footers(statistics, &column.ty, source));
                stored.extend(analyzed.filter(|_| filtered.contains(column.id)).map(|values| (column, values)));
                // `ANALYZE` saw all of the table, and the cache may not have.
                let observation = self.observations.column(&scan.table, *index);
                if let Some(observation) = observation.filter(|it| it.part.is_none() || analyzed.is_none()) {
                    facts = with_count(facts, observation.distinct, &column.ty);
                    facts.runs = Runs { length: observation.run, among: source.rows };
                    observed.push((column.id, observation.sample, observation.part));
                }
                facts.origin = Some(Origin { scan: source.id, index: *index });
            }
            self.samples.remove(&column.id);
            self.record(column.id, facts);
        }
        if observed.iter().filter(|(id, ..)| filtered.contains(*id)).count() < stored.len() {
            observed =
                stored.into_iter().map(|(column, values)| (column.id, from_values(&column.ty, values), None)).collect();
        }
        let draw = |size, part| Draw { scan: source.id, part, size, table_rows: scan.table.rows() };
        observed.into_iter().map(|(id, values, part)| (id, Sample { draw: draw(values.len(), part), values })).collect()
    }

    /// Records what is left of each column after the `groups` of filters, each with its selectivity, which leave `source`.
    fn apply_filters(&mut self, scan: &Scan, groups: &[(Vec<&Expr>, f64)], source: Source) {
        let run = |filter: &Expr| {
            filter
                .columns()
                .into_iter()
                .map(|id| self.column(id).map_or(1.0, |it| it.runs.length))
                .fold(f64::MAX, f64::min)
        };
        let runs: Vec<_> = groups.iter().map(|(filters, _)| run(filters[0])).collect();
        for id in scan.columns.iter().map(|scanned| scanned.column.id) {
            let Some(mut facts) = self.column(id).copied() else { continue };
            let mut rows = source.unfiltered_rows;
            if let Some((filters, share)) = groups.iter().find(|(filters, _)| tested_column(filters[0]) == Some(id)) {
                let listed = filters.iter().filter_map(|filter| listed_values(filter)).reduce(f64::min);
                facts.share = listed.map_or(share / facts.non_null, |listed| listed / facts.domain).min(1.0);
                facts.distinct = listed.map_or(clamped(facts.distinct * facts.share), |it| it.min(facts.distinct));
                (facts.non_null, rows) = (1.0, clamped(rows * share));
                facts.runs.among = rows;
            }
            for ((_, share), run) in groups.iter().zip(&runs).filter(|((it, _), _)| tested_column(it[0]) != Some(id)) {
                // Filters that overlap leave more than the product of their shares.
                let share = share.max(source.rows / rows);
                (facts, rows) = (facts.thinned(rows, share, *run), clamped(rows * share));
            }
            self.record(id, Facts { distinct: facts.distinct_in(source.rows), source, ..facts });
        }
    }
}

/// How many values an `=` or an `IN` lets through.
fn listed_values(filter: &Expr) -> Option<f64> {
    match &filter.kind {
        ExprKind::Compare(Comparison::Equal, ..) => Some(1.0),
        ExprKind::InList { values, .. } => Some(values.len().max(1) as f64),
        _ => None,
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
