//! What one node has committed, every node sees. Only a remote warehouse has leases, so these are on S3.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use oribi_sql_tests::s3::{self, BUCKET, Proxy, S3};
use oribi_sql_tests::{Client, Cluster, Server, Trial, eventually};

use super::on_s3;

const ROUNDS_BETWEEN_PAUSES: usize = 37;
const ROUNDS_BETWEEN_OUTSIDERS: usize = 23;

pub fn trials() -> Vec<Trial> {
    vec![
        s3::trial("cluster/catalog/brief", |s3| {
            leases_spare_reads(s3)?;
            refresh_announces_a_new_table()?;
            racing_writers_lose_nothing(s3)?;
            never_stale(s3, 40)
        }),
        s3::trial("cluster/catalog/long", |s3| never_stale(s3, 1000)).with_ignored_flag(true),
    ]
}

/// A statement, and a query that gives the number of its round only once it has been committed.
fn change(round: usize) -> (String, String) {
    let (write, read) = match round % 8 {
        0 => ("INSERT INTO t VALUES (#)", "SELECT max(n) FROM t"),
        1 => ("CREATE TABLE t# AS SELECT # AS n", "TABLE t#"),
        2 => ("CREATE OR REPLACE VIEW v AS SELECT # AS n", "TABLE v"),
        3 => ("CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT #'", "SELECT f()"),
        4 => ("CREATE ROLE r#", "SELECT # FROM pg_roles WHERE rolname = 'r#'"),
        5 => ("SET LOCAL oribi.inline_rows = off; INSERT INTO t VALUES (#)", "SELECT max(n) FROM t"),
        6 => (
            "TRUNCATE s; INSERT INTO s SELECT n % # FROM generate_series(1, 100 * #) n; INSERT INTO s \
             SELECT NULL FROM generate_series(1, #); COMMENT ON TABLE s IS '#'",
            "SELECT count(*) - count(n) FROM s WHERE obj_description('s'::regclass) = '#'",
        ),
        _ => ("COPY (SELECT # AS n) TO '@/#.parquet' (FORMAT parquet); REFRESH e", "SELECT max(n) FROM e"),
    };
    let fill = |sql: &str| sql.replace('#', &round.to_string()).replace('@', &format!("s3://{BUCKET}/external"));
    (fill(write), fill(read))
}

fn never_stale(s3: &S3, rounds: usize) -> Result<()> {
    let builder = on_s3(s3.port(), "rounds").args(["--refresh-interval", "0"]);
    let (cluster, outsider) = (Cluster::start(builder.clone(), 3)?, builder.start()?);
    let mut clients: Vec<Client> = cluster.iter().map(Server::connect).try_collect()?;
    let outside = outsider.connect()?;
    clients[0].execute(&format!("COPY (SELECT 0 AS n) TO 's3://{BUCKET}/external/0.parquet' (FORMAT parquet)"))?;
    clients[0].execute(&format!("CREATE EXTERNAL TABLE e LOCATION 's3://{BUCKET}/external'"))?;
    clients[0].execute("CREATE TABLE t (n int); CREATE TABLE s (n int)")?;
    for (node, client) in clients.iter().enumerate() {
        client.execute(&format!("CREATE TEMPORARY TABLE own AS SELECT {node} AS n"))?;
    }
    for round in 1..=rounds {
        let (write, read) = change(round);
        let (writer, reader) = (round % 3, (round + 1 + round / 3 % 2) % 3);
        let pauses = round % ROUNDS_BETWEEN_PAUSES == 0;
        if pauses {
            cluster[reader].signal("STOP")?;
        }
        if round % ROUNDS_BETWEEN_OUTSIDERS == 0 { &outside } else { &clients[writer] }.execute(&write)?;
        // The query of a paused node is waiting in its socket when it wakes, beside the news of the commit.
        let client = &mut clients[reader];
        let seen = thread::scope(|scope| {
            let reading = scope.spawn(move || client.value(&read));
            if pauses {
                thread::sleep(Duration::from_millis(50));
                cluster[reader].signal("CONT")?;
            }
            reading.join().expect("the client does not panic")
        });
        let seen = seen.with_context(|| format!("after {write}"))?;
        ensure!(seen == round.to_string(), "node {reader} saw {seen} after {write}");
    }

    clients[1].execute("ANALYZE s")?;
    let statistics = "SELECT round(null_frac::numeric, 2) FROM pg_stats WHERE tablename = 's'";
    for (node, client) in clients.iter().enumerate() {
        ensure!(client.value(statistics)? == "0.01");
        ensure!(client.value("TABLE own")? == node.to_string());
    }
    cluster.finish()
}

/// Records then reach a node out of order.
fn racing_writers_lose_nothing(s3: &S3) -> Result<()> {
    const INSERTS: usize = 20;
    let cluster = Cluster::start(on_s3(s3.port(), "race"), 3)?;
    cluster[0].connect()?.execute("CREATE TABLE t (node int)")?;
    let insert = |node: usize| {
        let (writer, reader) = (cluster[node].connect()?, cluster[(node + 1) % 3].connect()?);
        for rows in 1..=INSERTS {
            writer.execute(&format!("INSERT INTO t VALUES ({node})"))?;
            ensure!(reader.value(&format!("SELECT count(*) FROM t WHERE node = {node}"))? == rows.to_string());
        }
        Ok(())
    };
    thread::scope(|scope| {
        let writers = [0, 1, 2].map(|node| scope.spawn(move || insert(node)));
        writers.into_iter().try_for_each(|writer| writer.join().expect("the client does not panic"))
    })?;
    cluster.finish()
}

fn refresh_announces_a_new_table() -> Result<()> {
    let lake = tempfile::tempdir()?;
    let mut cluster = Cluster::start(Server::builder().lake(lake.path()).args(["--refresh-interval", "0"]), 1)?;
    let file = lake.path().join("new.parquet");
    Server::builder()
        .start()?
        .connect()?
        .execute(&format!("COPY (SELECT 7) TO '{}' (FORMAT parquet)", file.display()))?;
    cluster.add(&[])?;
    ensure!(cluster[0].connect()?.error("TABLE new")?.code == "42P01");
    cluster[1].connect()?.execute("REFRESH new")?;
    ensure!(cluster[0].connect()?.value("TABLE new")? == "7");
    cluster.finish()
}

/// Without this, the rounds would pass as well if no lease were ever used.
fn leases_spare_reads(s3: &S3) -> Result<()> {
    let proxy = Proxy::start(s3.port(), Duration::ZERO, 0.0)?;
    let mut cluster = Cluster::start(on_s3(s3.port(), "leases"), 1)?;
    let reader = s3::configure(cluster.builder(), proxy.port()).start()?;
    let (writing, reading) = (cluster[0].connect()?, reader.connect()?);
    writing.execute("CREATE TABLE t (n int)")?;
    let mut rows = 0;
    eventually("a commit is read with no request to the store", || {
        proxy.take_reads();
        rows += writing.execute("INSERT INTO t VALUES (1)")?;
        ensure!(reading.value("SELECT count(*) FROM t")? == rows.to_string());
        Ok(proxy.take_reads().is_empty())
    })?;

    cluster[0].kill();
    reading.execute("INSERT INTO t VALUES (1)")?;
    reader.signal("TERM")?;
    eventually("no lease is left", || Ok(s3.list("leases/_cluster/leases/")?.is_empty()))
}
