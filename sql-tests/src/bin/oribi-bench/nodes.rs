//! Times a workload on clusters of several sizes, all on this machine, beside one node of the same kind.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use itertools::Itertools;
use oribi_sql_tests::answer::{Agreement, compare, same_as_peer};
use oribi_sql_tests::workload::Query;
use oribi_sql_tests::{Client, Cluster, Rows, Server};

use crate::measure::{Method, fastest};
use crate::report::geometric_mean;

/// A shuffle and a gather of next to nothing, so that all its time is that of starting and ending tasks.
const EMPTY_HANDED: &str = "SELECT count(*) FROM (SELECT DISTINCT n FROM few) numbers";
const START_RUNS: usize = 101;

struct Measured {
    nodes: usize,
    results: Vec<Rows>,
    /// What crosses between nodes when each query runs once.
    shuffled_bytes: f64,
    cached_bytes: f64,
    start_time: Duration,
}

pub fn run(lake: &Path, queries: &[Query], sizes: &[usize], method: &Method) -> Result<()> {
    let sizes = std::iter::once(1).chain(sizes.iter().copied()).unique();
    let all: Vec<_> = sizes.map(|nodes| measure(lake, queries, nodes, method)).try_collect()?;
    let row = |label: &str, cell: &dyn Fn(&Measured) -> String| {
        println!("{label:>16}{}", all.iter().map(|measured| format!("{:>12}", cell(measured))).format(""));
    };
    let milliseconds = |rows: &Rows| rows.elapsed.as_secs_f64() * 1e3;
    let mean = |measured: &Measured| {
        geometric_mean(&measured.results.iter().map(|rows| Some(milliseconds(rows))).collect_vec()).unwrap_or(f64::NAN)
    };
    row("nodes", &|it| it.nodes.to_string());
    for (index, query) in queries.iter().enumerate() {
        row(&query.name, &|it| format!("{:.1}", milliseconds(&it.results[index])));
    }
    row("geometric mean", &|it| format!("{:.1}", mean(it)));
    row("speed-up", &|it| format!("{:.2}x", mean(&all[0]) / mean(it)));
    row("shuffled", &|it| ByteSize(it.shuffled_bytes as u64).to_string());
    row("cached", &|it| ByteSize(it.cached_bytes as u64).to_string());
    row("query start-up", &|it| format!("{:.1}", it.start_time.as_secs_f64() * 1e3));
    for (measured, (index, query)) in all[1..].iter().cartesian_product(queries.iter().enumerate()) {
        let agreement = compare(&measured.results[index].rows, &all[0].results[index].rows, same_as_peer);
        ensure!(!matches!(agreement, Agreement::Different(_)), "{} differs on {} nodes", query.name, measured.nodes);
    }
    Ok(())
}

fn measure(lake: &Path, queries: &[Query], nodes: usize, method: &Method) -> Result<Measured> {
    // The nodes share this machine's memory.
    let (threads, memory) = (method.resources.threads, method.resources.memory.as_u64() / nodes as u64);
    let builder =
        Server::builder().lake(lake).args(["--threads", &threads.to_string(), "--memory", &memory.to_string()]);
    let cluster = Cluster::start(builder, nodes)?;
    let total = |metric| cluster.iter().map(|node| node.metric(metric)).sum::<Result<f64>>();
    let (client, mut results, mut shuffled_bytes) = (cluster[0].connect()?, Vec::new(), 0.0);
    for query in queries {
        (0..method.warmups).try_for_each(|_| client.query(&query.sql).map(drop))?;
        let before = total("oribi_cluster_received_bytes_total")?;
        results.push(fastest(method.runs, || Ok(client.query(&query.sql)?)).context(query.name.clone())?);
        shuffled_bytes += (total("oribi_cluster_received_bytes_total")? - before) / method.runs as f64;
    }
    let cached_bytes = total(r#"oribi_cache_bytes{tier="column"}"#)?;
    Ok(Measured { nodes, results, shuffled_bytes, cached_bytes, start_time: start_time(&client)? })
}

/// The median.
fn start_time(client: &Client) -> Result<Duration> {
    client.execute("CREATE TABLE few AS SELECT n FROM generate_series(1, 100) n; SET oribi.distribution = always")?;
    let times: Vec<_> = (0..START_RUNS).map(|_| client.query(EMPTY_HANDED).map(|rows| rows.elapsed)).try_collect()?;
    times.into_iter().sorted().nth(START_RUNS / 2).context("there were no runs")
}
