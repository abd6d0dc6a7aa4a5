//! Times writing a table beside DuckDB, and shows how the catalog's costs grow.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use oribi_sql_tests::workload::{self, Layout};
use oribi_sql_tests::{Server, output_of, python};

const SIZES: [usize; 2] = [10, 10_000];
/// Of operations that take about a millisecond, of which the median counts.
const REPEATS: usize = 51;

const DUCKDB: &str = r#"
import os, sys, time, duckdb
source, target, threads = sys.argv[1:]
database = duckdb.connect(config={"threads": int(threads), "autoinstall_known_extensions": False})
database.execute("SET enable_progress_bar = false")
start = time.perf_counter()
database.execute(f"COPY (FROM '{source}') TO '{target}' (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 3)")
print(time.perf_counter() - start, os.path.getsize(target))
"#;

pub fn run(scale: f64, threads: usize, runs: usize) -> Result<()> {
    lineitem(&workload::named("tpch")?.lake(scale, Layout::Generated)?, threads, runs)?;
    partitions()?;
    start_up()
}

/// Each run is on a new process, so that both engines decode the source.
fn lineitem(lake: &Path, threads: usize, runs: usize) -> Result<()> {
    let mut best = [(f64::INFINITY, 0); 2];
    for _ in 0..runs {
        let server = Server::builder().lake(lake).args(["--threads", &threads.to_string()]).start()?;
        let seconds = server.connect()?.query("CREATE TABLE copy AS SELECT * FROM lineitem")?.elapsed.as_secs_f64();
        best[0] = (best[0].0.min(seconds), size_of_folder(&server.folder().join("warehouse/_data"))?);
        let paths = [lake.join("lineitem.parquet"), server.folder().join("duckdb.parquet")];
        let output = output_of(python().args(["-c", DUCKDB]).args(paths).arg(threads.to_string()))?;
        let (seconds, bytes) = output.trim().split_once(' ').context("DuckDB gave no time")?;
        best[1] = (best[1].0.min(seconds.parse()?), bytes.parse()?);
    }
    for (engine, (seconds, bytes)) in ["Oribi", "DuckDB"].into_iter().zip(best) {
        println!("lineitem written by {engine}: {seconds:.2} s, {:.1} MB", bytes as f64 / 1e6);
    }
    Ok(())
}

fn size_of_folder(folder: &Path) -> Result<u64> {
    let size = |entry: std::fs::DirEntry| {
        if entry.path().is_dir() { size_of_folder(&entry.path()) } else { Ok(entry.metadata()?.len()) }
    };
    folder.read_dir()?.map(|entry| size(entry?)).sum()
}

/// In milliseconds.
fn median(count: usize, mut time: impl FnMut(usize) -> Result<Duration>) -> Result<f64> {
    let mut times = (0..count).map(&mut time).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[count / 2].as_secs_f64() * 1e3)
}

/// The managed table's folder is also an external table, so each new partition is both written and discovered.
fn partitions() -> Result<()> {
    for size in SIZES {
        let server = Server::builder().args(["--refresh-interval", "0"]).start()?;
        let client = server.connect()?;
        client.execute(&format!(
            "CREATE TABLE t PARTITIONED BY (k) AS SELECT g AS v, g AS k FROM generate_series(1, {size}) g"
        ))?;
        let folder = server.folder().join("warehouse/_data").join(client.value("SELECT 't'::regclass::oid")?);
        client.execute(&format!("CREATE EXTERNAL TABLE e LOCATION '{}'", folder.display()))?;
        let time = |sql: String| Ok(client.query(&sql)?.elapsed);
        let insert = median(REPEATS, |new| time(format!("INSERT INTO t VALUES (0, {})", size + 1 + new)))?;
        let refresh = median(REPEATS, |new| time(format!("REFRESH e PARTITION (k = {})", size + 1 + new)))?;
        println!("one more partition on {size}: INSERT {insert:.2} ms, REFRESH {refresh:.2} ms");
    }
    Ok(())
}

fn start_up() -> Result<()> {
    let mut server = Server::builder().start()?;
    server.connect()?.execute("CREATE TABLE t AS SELECT 0 AS n")?;
    for commits in SIZES {
        let client = server.connect()?;
        let update = median(commits, |_| Ok(client.query("UPDATE t SET n = n + 1")?.elapsed))?;
        let start = median(REPEATS, |_| {
            server.kill();
            let start = Instant::now();
            server.restart().map(|()| start.elapsed())
        })?;
        println!("after {commits} more commits of {update:.2} ms each, a start takes {start:.1} ms");
    }
    Ok(())
}
