//! A real S3 server, the disk cache in front of it, and a network that misbehaves.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use oribi_sql_tests::answer::{Agreement, compare, same_as_peer};
use oribi_sql_tests::s3::{self, BUCKET, Proxy, S3};
use oribi_sql_tests::workload::{Layout, tpch};
use oribi_sql_tests::{Mode, Server, ServerBuilder, Trial};

use super::freshness::one_row;
use super::{all, cases, expect, generated};

const LONG_LISTING: usize = 1200;

/// Starting SeaweedFS takes seconds, so a trial is several checks of one.
pub fn trials() -> Vec<Trial> {
    vec![
        s3::trial("lake/s3/folders", |s3| all([awkward_tables(s3), long_listing(s3), changed_files(s3), secrets(s3)])),
        s3::trial("lake/s3/tpch", |s3| Tpch::upload(s3, tpch::WORKLOAD.test_scale)?.check()),
        s3::trial("lake/s3/scale_1", |s3| Tpch::upload(s3, 1.0)?.check()).with_ignored_flag(true),
    ]
}

fn server(port: u16, prefix: &str) -> ServerBuilder {
    s3::configure(Server::builder(), port).lake(format!("s3://{BUCKET}/{prefix}")).args(["--refresh-interval", "0"])
}

fn awkward_tables(s3: &S3) -> Result<()> {
    s3.upload(&generated("awkward")?, "awkward")?;
    let server = server(s3.port(), "awkward").start()?;
    cases::check(&server.connect()?)?;
    server.finish()
}

fn long_listing(s3: &S3) -> Result<()> {
    let file = one_row(1)?;
    for number in 0..LONG_LISTING {
        s3.put(&format!("long/flat/{number}.parquet"), file.clone())?;
        s3.put(&format!("long/split/k={}{}/{number}.parquet", number / 20, ["", "-é"][number % 2]), file.clone())?;
    }
    let proxy = Proxy::start(s3.port(), Duration::ZERO, 0.0)?;
    let server = server(proxy.port(), "long").start()?;
    let client = server.connect()?;
    expect(&client, "SELECT count(*) FROM flat", "1200")?;
    expect(&client, "SELECT count(*), count(DISTINCT k) FROM split", "1200|120")?;
    s3.put("long/split/k=7/new.parquet", file)?;
    proxy.take_reads();
    client.execute("REFRESH split")?;
    let reads = proxy.take_reads();
    ensure!(matches!(&reads[..], [only] if only.contains("new.parquet")), "one new file cost {reads:?}");
    server.finish()
}

fn changed_files(s3: &S3) -> Result<()> {
    for name in ["a", "b", "c"] {
        s3.put(&format!("changing/t/{name}.parquet"), one_row(0)?)?;
    }
    for disk_cache in ["1MiB", "0"] {
        s3.put("changing/t/a.parquet", one_row(0)?)?;
        let server = server(s3.port(), "changing").args(["--disk-cache", disk_cache]).start()?;
        let client = server.connect_in(Mode::UNCACHED)?;
        expect(&client, "SELECT sum(id) FROM t", "0")?;
        s3.put("changing/t/a.parquet", one_row(1)?)?;
        // Without a cache, the read itself meets the change.
        if disk_cache != "0" {
            client.execute("REFRESH t")?;
        }
        expect(&client, "SELECT sum(id) FROM t", "1")?;
        if disk_cache == "0" {
            s3.delete("changing/t/b.parquet")?;
            expect(&client, "SELECT sum(id), count(id) FROM t", "1|2")?;
        }
        server.finish()?;
    }
    Ok(())
}

fn secrets(s3: &S3) -> Result<()> {
    const WRONG: &str = "a-wrong-secret";
    let refused = server(s3.port(), "awkward").env("AWS_SECRET_ACCESS_KEY", WRONG).start();
    let log = format!("{:#}", refused.err().context("a wrong key was accepted")?);
    ensure!(log.contains("s3://lake/awkward") && !log.contains(WRONG) && !log.contains(s3::ACCESS_KEY), "{log}");
    let embedded = s3::configure(Server::builder(), s3.port()).lake(format!("s3://key:{WRONG}@{BUCKET}/x")).start();
    let log = format!("{:#}", embedded.err().context("a password in a URL was accepted")?);
    ensure!(log.contains("password") && !log.contains(WRONG), "{log}");
    Ok(())
}

struct Tpch<'a> {
    s3: &'a S3,
    scale: f64,
    bytes: u64,
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(fs::read_dir(folder)?.map_ok(|entry| entry.path()).try_collect()?)
}

fn bytes_in(folder: &Path) -> Result<u64> {
    Ok(files_in(folder)?.iter().flat_map(fs::metadata).map(|metadata| metadata.len()).sum())
}

impl Tpch<'_> {
    fn upload(s3: &S3, scale: f64) -> Result<Tpch<'_>> {
        let lake = tpch::WORKLOAD.lake(scale, Layout::Generated)?;
        s3.upload(&lake, "tpch")?;
        Ok(Tpch { s3, scale, bytes: bytes_in(&lake)? })
    }

    fn check(&self) -> Result<()> {
        self.cached_once().context("a large cache")?;
        self.small_cache().context("a small cache")?;
        self.unusable_cache().context("an unusable cache")?;
        self.faulty_network().context("a faulty network")
    }

    fn run(&self, server: &Server, mode: Mode) -> Result<()> {
        let (queries, client) = (tpch::WORKLOAD.queries(self.scale, &[])?, server.connect_in(mode)?);
        for (query, answer) in queries.iter().zip(tpch::WORKLOAD.answers(self.scale, &queries)?) {
            let rows = client.query(&query.sql).with_context(|| query.name.clone())?.rows;
            ensure!(
                !matches!(compare(&rows, &answer, same_as_peer), Agreement::Different(_)),
                "{} is wrong",
                query.name
            );
        }
        Ok(())
    }

    fn cached_once(&self) -> Result<()> {
        let proxy = Proxy::start(self.s3.port(), Duration::from_millis(5), 0.0)?;
        let mut server = server(proxy.port(), "tpch").start()?;
        // Queries that miss a block together fetch it once.
        proxy.take_reads();
        let count =
            || expect(&server.connect_in(Mode::UNCACHED)?, "SELECT sum(length(l_comment)) > 0 FROM lineitem", "t");
        thread::scope(|scope| {
            all([(); 4].map(|()| scope.spawn(count)).map(|thread| thread.join().expect("no panic")))
        })?;
        let reads = proxy.take_reads();
        ensure!(!reads.is_empty() && reads.iter().all_unique(), "four queries made the requests {reads:?}");

        self.run(&server, Mode::DEFAULT)?;
        ensure!(!proxy.take_reads().is_empty() && server.metric(r#"oribi_cache_misses_total{tier="disk"}"#)? > 0.0);
        self.run(&server, Mode::UNCACHED)?;
        server.restart()?;
        self.run(&server, Mode::DEFAULT)?;
        let reads = proxy.take_reads();
        ensure!(reads.is_empty(), "later runs read {reads:?}");
        ensure!(server.metric("oribi_storage_read_bytes_total")? == 0.0);
        ensure!(server.metric(r#"oribi_cache_hits_total{tier="disk"}"#)? > 0.0);

        for (number, block) in files_in(&server.folder().join("cache/blocks"))?.into_iter().enumerate() {
            let mut bytes = fs::read(&block)?;
            let middle = bytes.len() / 2;
            if number % 2 == 0 {
                bytes[middle] ^= 1
            } else {
                bytes.truncate(middle)
            }
            fs::write(block, bytes)?;
        }
        self.run(&server, Mode::UNCACHED).context("damaged blocks")?;
        server.finish()
    }

    fn small_cache(&self) -> Result<()> {
        let bound = self.bytes / 4;
        let server = server(self.s3.port(), "tpch").args(["--disk-cache".to_owned(), bound.to_string()]).start()?;
        self.run(&server, Mode::UNCACHED)?;
        let held = bytes_in(&server.folder().join("cache/blocks"))?;
        let counted = server.metric(r#"oribi_cache_bytes{tier="disk"}"#)?;
        ensure!(
            held > 0 && held <= bound && counted <= bound as f64,
            "it holds {held} of {bound}, and counts {counted}"
        );
        server.finish()
    }

    fn unusable_cache(&self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("blocks"), "not a folder")?;
        let server = server(self.s3.port(), "tpch").args([Path::new("--cache-dir"), folder.path()]).start()?;
        self.run(&server, Mode::DEFAULT)?;
        server.finish()
    }

    fn faulty_network(&self) -> Result<()> {
        let proxy = Proxy::start(self.s3.port(), Duration::ZERO, 0.05)?;
        let server =
            server(proxy.port(), "tpch").args(["--disk-cache", "0"]).env("ORIBI_STORE_TIMEOUT", "1").start()?;
        self.run(&server, Mode::UNCACHED)?;
        ensure!(proxy.has_tried_every_fault() && server.metric("oribi_storage_retries_total")? >= 4.0);
        server.finish()
    }
}
