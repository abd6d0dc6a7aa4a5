//! Times one contender on one workload.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use oribi_sql_tests::Rows;
use oribi_sql_tests::peer::Resources;
use oribi_sql_tests::workload::Query;

use crate::contender::Contender;

pub struct Method {
    pub resources: Resources,
    pub runs: usize,
    pub warmups: usize,
    pub fresh: bool,
    pub clients: Option<usize>,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.fresh { "first runs on a new process" } else { "warm runs" };
        let Resources { threads, memory } = self.resources;
        write!(f, "{threads} threads, {memory}, milliseconds, best of {} {state}", self.runs)
    }
}

pub struct Measurement<'a> {
    pub contender: &'a Contender,
    /// The fastest run of each query.
    pub results: Vec<Result<Rows>>,
    pub resident_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub queries_per_second: Option<f64>,
}

pub fn measure<'a>(
    contender: &'a Contender,
    lake: &Path,
    queries: &[Query],
    method: &Method,
) -> Result<Measurement<'a>> {
    let start = || contender.start(lake, method.resources);
    let mut measurement = Measurement {
        contender,
        results: Vec::new(),
        resident_bytes: None,
        peak_bytes: None,
        queries_per_second: None,
    };
    if method.fresh {
        measurement.results = queries.iter().map(|query| fastest(method.runs, || start()?.run(query))).collect();
        return Ok(measurement);
    }
    let mut engine = start()?;
    for query in queries {
        let warmed = (0..method.warmups).try_for_each(|_| engine.run(query).map(drop));
        measurement.results.push(warmed.and_then(|()| fastest(method.runs, || engine.run(query))));
    }
    measurement.resident_bytes = engine.resident_bytes().filter(|bytes| *bytes > 0);
    measurement.peak_bytes = engine.peak_bytes();
    if let Some(clients) = method.clients {
        let elapsed = engine.run_load(queries, clients, method.runs).with_context(|| contender.to_string())?;
        measurement.queries_per_second = Some((clients * method.runs * queries.len()) as f64 / elapsed.as_secs_f64());
    }
    Ok(measurement)
}

pub fn fastest(runs: usize, mut run: impl FnMut() -> Result<Rows>) -> Result<Rows> {
    let runs = (0..runs).map(|_| run()).collect::<Result<Vec<_>>>()?;
    runs.into_iter().min_by_key(|rows| rows.elapsed).context("there were no runs")
}
