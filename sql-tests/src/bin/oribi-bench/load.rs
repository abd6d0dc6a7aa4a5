//! Times what decides how the server feels under load: fairness, cancels, and aggregation that cannot reduce.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::workload::{self, Layout};
use oribi_sql_tests::{Client, Server};

const SHORT: &str = "SELECT l_returnflag, sum(l_extendedprice * l_tax) FROM lineitem GROUP BY 1";
const LONG: &str =
    "SELECT count(*) FROM lineitem a JOIN lineitem b ON a.l_suppkey = b.l_suppkey AND a.l_partkey < b.l_orderkey";
const NEARLY_UNIQUE: &str =
    "SELECT max(n) FROM (SELECT sum(l_quantity) AS n FROM lineitem GROUP BY l_partkey, l_shipdate) groups";
const SHORT_RUNS: usize = 500;
const CANCELS: usize = 10;

pub fn run(scale: f64, threads: usize, runs: usize) -> Result<()> {
    let lake = workload::named("tpch")?.lake(scale, Layout::Generated)?;
    let server = Server::builder().lake(lake).args(["--threads", &threads.to_string()]).start()?;
    let client = server.connect()?;
    for setting in ["on", "off"] {
        client.execute(&format!("SET oribi.pass_through = {setting}"))?;
        let times = (0..=runs).map(|_| Ok(client.query(NEARLY_UNIQUE)?.elapsed)).collect::<Result<Vec<_>>>()?;
        let plan = client.lines(&format!("EXPLAIN ANALYZE {NEARLY_UNIQUE}"))?;
        let memory = plan.iter().find_map(|line| line.strip_prefix("Peak Memory: ")).context("no peak memory")?;
        println!("nearly unique key, pass-through {setting}: {:.1?}, {memory}", times.iter().min().context("no runs")?);
    }
    println!("short query alone: {}", percentiles(&client)?);

    let (other, is_over) = (server.connect()?, AtomicBool::new(false));
    let cancel = format!("SELECT pg_cancel_backend({})", other.value("SELECT pg_backend_pid()")?);
    std::thread::scope(|scope| {
        scope.spawn(|| while other.query(LONG).is_ok() && !is_over.load(Relaxed) {});
        let measured = percentiles(&client);
        is_over.store(true, Relaxed);
        client.execute(&cancel)?;
        measured.map(|measured| println!("short query beside a long one: {measured}"))
    })?;

    let mut slowest = Duration::ZERO;
    for round in 0..CANCELS {
        let patience = Duration::from_millis(20 + 50 * round as u64);
        client.execute(&format!("SET statement_timeout = {}", patience.as_millis()))?;
        let start = Instant::now();
        ensure!(client.error(LONG)?.code == "57014", "the long query was not cancelled");
        while server.metric("oribi_memory_reserved_bytes")? > 0.0 {}
        slowest = slowest.max(start.elapsed().saturating_sub(patience));
    }
    println!("from a timeout until all memory is free: at most {slowest:.1?}");
    Ok(())
}

fn percentiles(client: &Client) -> Result<String> {
    let mut times = (0..SHORT_RUNS).map(|_| Ok(client.query(SHORT)?.elapsed)).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(format!("median {:.1?}, 99th percentile {:.1?}", times[SHORT_RUNS / 2], times[SHORT_RUNS * 99 / 100]))
}
