//! Prints times, ratios and disagreements.

use bytesize::ByteSize;
use itertools::Itertools;
use oribi_sql_tests::answer::{Agreement, compare, same_as_peer};
use oribi_sql_tests::peer::PeerKind;
use oribi_sql_tests::workload::Query;

use crate::contender::Contender;
use crate::measure::Measurement;

/// What Impala has published as the gain of the same ideas: the workload, the setting, and a query or else all of them.
const IMPALA_GAINS: &[(&str, &str, Option<&str>, f64)] = &[
    ("tpch", "runtime_filters", None, 2.2),
    ("tpch", "runtime_filters", Some("q17"), 23.0),
    ("tpch", "join_reordering", Some("q8"), 8.0),
    ("tpch", "codegen", Some("q1"), 3.0),
    ("dashboard", "codegen", Some("sorted_page"), 1.72),
];

/// The first measurement is of Oribi with its default settings.
pub struct Report<'a> {
    pub queries: &'a [Query],
    pub measurements: &'a [Measurement<'a>],
}

impl Measurement<'_> {
    fn milliseconds(&self) -> Vec<Option<f64>> {
        self.results.iter().map(|result| Some(result.as_ref().ok()?.elapsed.as_secs_f64() * 1e3)).collect()
    }

    /// How many times as fast as `other` this was, on each query that both answered.
    fn speedups(&self, other: &Measurement) -> Vec<Option<f64>> {
        self.milliseconds().into_iter().zip(other.milliseconds()).map(|(own, other)| Some(other? / own?)).collect()
    }

    fn is_oribi(&self) -> bool {
        matches!(self.contender, Contender::Oribi(_))
    }
}

impl Report<'_> {
    pub fn print_times(&self) {
        let names = self.queries.iter().map(|query| query.name.as_str());
        let labels = ["query"].into_iter().chain(names).chain([
            "geometric mean",
            "total",
            "resident",
            "process peak",
            "queries a second",
        ]);
        let mut columns = vec![labels.map(str::to_owned).collect_vec()];
        columns.extend(self.measurements.iter().map(|measurement| self.column(measurement)));
        let widths = columns.iter().map(|column| column.iter().map(String::len).max().unwrap_or(0)).collect_vec();
        for row in (0..columns[0].len()).filter(|row| columns[1..].iter().any(|column| !column[*row].is_empty())) {
            let cells = columns.iter().zip(&widths).map(|(column, width)| format!("{:>width$}", column[row]));
            println!("{}", cells.format("   "));
        }

        let (variants, peers): (Vec<_>, Vec<_>) = self.measurements.iter().partition(|m| m.is_oribi());
        for (variant, peer) in variants.into_iter().cartesian_product(peers) {
            let speedups = variant.speedups(peer);
            let compared = speedups.iter().zip(self.queries).filter_map(|(speedup, query)| Some(((*speedup)?, query)));
            let worst = compared.sorted_by(|a, b| a.0.total_cmp(&b.0)).take(3);
            println!(
                "{} is {:.2}x as fast as {} over {} queries; least {}",
                variant.contender,
                geometric_mean(&speedups).unwrap_or(f64::NAN),
                peer.contender,
                speedups.iter().flatten().count(),
                worst.map(|(speedup, query)| format!("{} {speedup:.2}x", query.name)).join(", "),
            );
        }
    }

    /// For each setting that was timed off by itself, prints what it gains beside what Impala's does.
    pub fn print_gains(&self, workload: &str) {
        for (_, setting, only, published) in IMPALA_GAINS.iter().filter(|(name, ..)| *name == workload) {
            let is_off = |measurement: &&Measurement| measurement.contender.to_string() == format!("{setting}=off");
            let Some(without) = self.measurements.iter().find(is_off) else { continue };
            let gains = self.measurements[0].speedups(without).into_iter().zip(self.queries);
            let gains = gains.filter(|(_, query)| only.is_none_or(|only| only == query.name)).map(|(gain, _)| gain);
            if let Some(gain) = geometric_mean(&gains.collect_vec()) {
                let scope = only.map_or_else(|| format!("{} queries", self.queries.len()), str::to_owned);
                println!("{setting} gains {gain:.2}x on {scope}; Impala published {published}x");
            }
        }
    }

    /// Times, each beside how many times as fast Oribi's default was.
    fn column(&self, measurement: &Measurement) -> Vec<String> {
        let baseline = &self.measurements[0];
        let cell = |value: Option<f64>, ratio: Option<f64>| match (value, ratio) {
            (Some(value), Some(ratio)) if !std::ptr::eq(measurement, baseline) => format!("{value:.1} {ratio:5.2}x"),
            (Some(value), _) => format!("{value:.1}"),
            (None, _) => "failed".to_owned(),
        };
        let (times, speedups) = (measurement.milliseconds(), baseline.speedups(measurement));
        let mut column = vec![measurement.contender.to_string()];
        column.extend(times.iter().zip(&speedups).map(|(time, speedup)| cell(*time, *speedup)));
        column.push(cell(geometric_mean(&times), geometric_mean(&speedups)));
        let total = |measurement: &Measurement| measurement.milliseconds().into_iter().sum::<Option<f64>>();
        column.push(cell(total(measurement), total(measurement).zip(total(baseline)).map(|(own, base)| own / base)));
        let size = |bytes: Option<u64>| bytes.map_or(String::new(), |bytes| ByteSize(bytes).to_string());
        column.extend([measurement.resident_bytes, measurement.peak_bytes].map(size));
        let throughput = |rate: f64| cell(Some(rate), baseline.queries_per_second.map(|baseline| baseline / rate));
        column.push(measurement.queries_per_second.map_or(String::new(), throughput));
        column
    }

    /// Prints each error, and each answer that is not DuckDB's (or without it, Oribi's). Counts those of Oribi.
    pub fn print_faults(&self) -> usize {
        let is_duckdb = |measurement: &&Measurement| {
            matches!(measurement.contender, Contender::Peer(PeerKind::DuckdbParquet | PeerKind::DuckdbTables))
        };
        let reference = self.measurements.iter().find(is_duckdb).unwrap_or(&self.measurements[0]);
        let mut faults = 0;
        for measurement in self.measurements {
            for ((query, result), expected) in self.queries.iter().zip(&measurement.results).zip(&reference.results) {
                let fault = match (result, expected) {
                    (Err(error), _) => format!("{error:#}"),
                    (Ok(_), Err(_)) => continue,
                    (Ok(actual), Ok(expected)) => match compare(&actual.rows, &expected.rows, same_as_peer) {
                        Agreement::Same | Agreement::Reordered => continue,
                        Agreement::Different(how) => format!("differs from {}: {how}", reference.contender),
                    },
                };
                println!("{} {}: {:.300}", measurement.contender, query.name, fault.replace('\n', " "));
                faults += usize::from(measurement.is_oribi());
            }
        }
        faults
    }

    pub fn csv_rows(&self) -> impl Iterator<Item = String> {
        self.measurements.iter().flat_map(|measurement| {
            let times = self.queries.iter().zip(measurement.milliseconds());
            times.filter_map(|(query, time)| Some(format!("{},{},{:.3}", query.name, measurement.contender, time?)))
        })
    }
}

pub fn geometric_mean(values: &[Option<f64>]) -> Option<f64> {
    let logarithms = values.iter().flatten().map(|value| value.ln()).collect_vec();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}
