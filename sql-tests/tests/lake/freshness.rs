//! Lakes that change under a running server.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use oribi_sql_tests::{Client, Mode, Server, Trial, trials};

use super::{expect, expect_error, generated};

const PATIENCE: Duration = Duration::from_secs(20);

pub fn trials() -> Vec<Trial> {
    trials!("lake":
        changes_appear_by_themselves,
        a_replaced_file_is_never_served_stale,
        only_new_footers_are_read,
        one_partition_can_be_refreshed,
        a_warehouse_is_not_a_table,
        a_broken_link_fails_only_its_table,
    )
}

/// A file of one row whose `id` is 0 or 1. Both have the same size.
pub fn one_row(id: usize) -> Result<Vec<u8>> {
    Ok(fs::read(generated("awkward")?.join(format!("padded/hour={}/part-0.parquet", ["07", "11"][id])))?)
}

fn put(lake: &Path, path: &str, content: Vec<u8>) -> Result<()> {
    let path = lake.join(path);
    fs::create_dir_all(path.parent().unwrap_or(lake))?;
    Ok(fs::write(path, content)?)
}

fn eventually(client: &Client, sql: &str, expected: &str) -> Result<()> {
    let start = Instant::now();
    while expect(client, sql, expected).is_err() && start.elapsed() < PATIENCE {
        sleep(Duration::from_millis(20));
    }
    expect(client, sql, expected)
}

fn serve(lake: &Path, refresh_interval: &str) -> Result<Server> {
    Server::builder().lake(lake).args(["--refresh-interval", refresh_interval]).start()
}

fn changes_appear_by_themselves() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let lake = folder.path();
    put(lake, "t/k=1/a.parquet", one_row(1)?)?;
    let server = serve(lake, "0.1")?;
    let client = server.connect()?;
    // A file that is still being written harms nothing.
    put(lake, "t/k=1/b.parquet", one_row(1)?[..50].to_vec())?;
    put(lake, "t/k=2/a.parquet", one_row(1)?)?;
    eventually(&client, "SELECT sum(id), sum(k) FROM t", "2|3")?;
    put(lake, "t/k=1/b.parquet", one_row(1)?)?;
    eventually(&client, "SELECT sum(id), sum(k) FROM t", "3|4")?;
    put(lake, "t/k=__HIVE_DEFAULT_PARTITION__/a.parquet", one_row(1)?)?;
    eventually(&client, "SELECT count(*) FROM t WHERE k IS NULL", "1")?;
    put(lake, "t/k=x/a.parquet", fs::read(generated("awkward")?.join("added/b.parquet"))?)?;
    eventually(&client, "SELECT note FROM t WHERE k = 'x'", "new")?;
    put(lake, "u.parquet", one_row(0)?)?;
    eventually(&client, "SELECT id FROM u", "0")?;
    fs::remove_dir_all(lake.join("t"))?;
    eventually(&client, "SELECT count(*) FROM pg_class WHERE relname = 't'", "0")?;
    server.finish()
}

fn a_replaced_file_is_never_served_stale() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (lake, file) = (folder.path(), folder.path().join("t/a.parquet"));
    put(lake, "t/a.parquet", one_row(0)?)?;
    put(lake, "t/b.parquet", one_row(1)?)?;
    let server = serve(lake, "0")?;
    let (cached, uncached) = (server.connect()?, server.connect_in(Mode::UNCACHED)?);
    (0..3).try_for_each(|_| expect(&cached, "SELECT sum(id) FROM t", "1"))?;

    let modified = fs::metadata(&file)?.modified()?;
    fs::write(&file, one_row(1)?)?;
    fs::File::open(&file)?.set_modified(modified)?;
    cached.execute("REFRESH t")?;
    expect(&cached, "SELECT sum(id) FROM t", "2")?;

    // A query that meets a change runs again by itself.
    fs::write(&file, one_row(0)?)?;
    expect(&uncached, "SELECT sum(id) FROM t", "1")?;
    fs::remove_file(lake.join("t/b.parquet"))?;
    expect(&uncached, "SELECT sum(id) FROM t", "0")?;
    expect(&cached, "SELECT sum(id) FROM t", "0")?;
    expect(&cached, "SELECT max(id) FROM t", "0")?;
    server.finish()
}

fn only_new_footers_are_read() -> Result<()> {
    let (folder, file) = (tempfile::tempdir()?, one_row(1)?);
    (0..200).try_for_each(|k| put(folder.path(), &format!("t/k={k}/a.parquet"), file.clone()))?;
    let server = serve(folder.path(), "0")?;
    let client = server.connect()?;
    let before = server.metric("oribi_storage_read_bytes_total")?;
    put(folder.path(), "t/k=77/b.parquet", file.clone())?;
    client.execute("REFRESH t")?;
    let read = server.metric("oribi_storage_read_bytes_total")? - before;
    ensure!(read == file.len() as f64, "{read} bytes were read for a file of {}", file.len());
    expect(&client, "SELECT count(*), sum(k) FROM t WHERE k = 77", "2|154")?;
    server.finish()
}

fn one_partition_can_be_refreshed() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let add = |path| put(folder.path(), path, one_row(1)?);
    add("t/k=1/a.parquet")?;
    let server = serve(folder.path(), "0")?;
    let client = server.connect()?;
    ["t/k=1/b.parquet", "t/k=10/a.parquet", "t/k=2/a.parquet"].into_iter().try_for_each(add)?;
    client.execute("REFRESH t PARTITION (k = 1)")?;
    expect(&client, "SELECT count(*), sum(k) FROM t", "2|2")?;
    client.execute("REFRESH t PARTITION (k = 10)")?;
    expect(&client, "SELECT count(*), sum(k) FROM t", "3|12")?;
    expect(&client, "SELECT min(k), max(k), count(k) FROM t", "1|10|3")?;
    fs::remove_dir_all(folder.path().join("t/k=1"))?;
    client.execute("REFRESH t PARTITION (k = 1)")?;
    expect(&client, "SELECT count(*) FROM t WHERE k IN (1, 10)", "1")?;
    server.finish()
}

fn a_broken_link_fails_only_its_table() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let lake = folder.path();
    put(lake, "good/a.parquet", one_row(1)?)?;
    put(lake, "bad/a.parquet", one_row(1)?)?;
    for (target, link) in [("a.parquet", "good/b.parquet"), ("gone", "bad/b.parquet"), ("loop", "loop")] {
        symlink(target, lake.join(link))?;
    }
    fs::write(lake.join(OsStr::from_bytes(b"caf\xe9.txt")), "")?;
    let server = serve(lake, "0")?;
    let client = server.connect()?;
    expect(&client, "SELECT sum(id) FROM good", "2")?;
    expect_error(&client, "SELECT sum(id) FROM bad", "58P01", "b.parquet")?;
    server.finish()
}

fn a_warehouse_is_not_a_table() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut server = Server::builder().lake(folder.path()).warehouse(folder.path().join("house")).start()?;
    put(folder.path(), "house/data/a.parquet", one_row(1)?)?;
    server.restart()?;
    expect_error(&server.connect()?, "SELECT * FROM house", "42P01", "house")?;
    server.finish()
}
