//! Nodes that die, hang or stop in the middle of a query.

use std::thread;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use oribi_sql_tests::workload::{Layout, tpch};
use oribi_sql_tests::{Client, Cluster, Server, SqlError, Trial, eventually, trial, trials};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{CREATE_ITEMS, DISTRIBUTED, LONG};
use crate::Options;
use crate::server::Background;

const LOST_NODE: &str = "58000";
const OPEN: &str = "oribi_cluster_queries_open";
/// A broadcast, a shuffle and many rows for each that is read.
const PAIRS: &str = "SELECT l_orderkey, l_linenumber, s_suppkey, md5(l_comment || s_name) AS digest \
    FROM items JOIN orders ON l_orderkey = o_orderkey JOIN supplier ON l_suppkey % 32 = s_suppkey % 32";
/// Sockets that may be opening or closing at the moment that they are counted.
const SPARE_DESCRIPTORS: usize = 12;

pub fn trials(options: &Options) -> Vec<Trial> {
    let mut trials = trials!("cluster/failure":
        cancel_reaches_every_node, workers_outlive_their_coordinator, a_draining_worker_finishes);
    let (seed, count) = (options.seed, options.count.unwrap_or(100) as usize);
    trials.push(trial("cluster/failure/strikes/brief", move || strikes(6, seed)));
    trials.push(trial("cluster/failure/strikes/long", move || strikes(count, seed)).with_ignored_flag(true));
    trials
}

fn start() -> Result<Cluster> {
    let lake = tpch::WORKLOAD.lake(tpch::WORKLOAD.test_scale, Layout::Scattered)?;
    let cluster = Cluster::start(Server::builder().lake(lake).args(DISTRIBUTED).args(["--threads", "1"]), 3)?;
    cluster[0].connect()?.execute(CREATE_ITEMS)?;
    Ok(cluster)
}

fn run_everywhere(cluster: &Cluster) -> Result<Background> {
    let running = Background::start(cluster[0].connect()?, LONG, &cluster[0].connect()?, "")?;
    eventually("every node has a part", || Ok(cluster.metrics(OPEN)?.iter().all(|&open| open == 1.0)))?;
    Ok(running)
}

fn cancel_reaches_every_node() -> Result<()> {
    let cluster = start()?;
    run_everywhere(&cluster)?.cancel(&cluster[0].connect()?)?;
    cluster.check_idle()?;
    ensure!(cluster[1].connect()?.error(&format!("SET statement_timeout = 300; {LONG}"))?.code == "57014");
    cluster.check_idle()?;

    // A load balancer may hand the protocol's cancel request to any node.
    let client = cluster[0].connect()?;
    let token = client.driver().cancel_token();
    let running = Background::start(client, LONG, &cluster[0].connect()?, "")?;
    cluster[0].connect()?.block_on(async {
        let elsewhere = tokio::net::TcpStream::connect(("127.0.0.1", cluster[2].port())).await?;
        anyhow::Ok(token.cancel_query_raw(elsewhere, tokio_postgres::NoTls).await?)
    })?;
    ensure!(running.outcome() == "57014");
    cluster.finish()
}

fn workers_outlive_their_coordinator() -> Result<()> {
    let mut cluster = start()?;
    let running = run_everywhere(&cluster)?;
    let coordinator = cluster.remove(0);
    coordinator.signal("STOP")?;
    cluster.check_idle()?;
    drop(coordinator);
    ensure!(running.outcome() == SqlError::NO_ANSWER);

    let running = run_everywhere(&cluster)?;
    cluster.remove(0);
    ensure!(running.outcome() == SqlError::NO_ANSWER);
    cluster.finish()
}

fn a_draining_worker_finishes() -> Result<()> {
    let mut cluster = start()?;
    let (client, other) = (cluster[0].connect()?, cluster[1].connect()?);
    let expected: u64 = client.value(&format!("SELECT count(*) FROM ({PAIRS}) t"))?.parse()?;
    // Rows have been sent, so the query could not run again.
    client.execute(&format!("BEGIN; DECLARE c CURSOR FOR {PAIRS}; FETCH 1 FROM c"))?;
    let leaving = cluster.remove(2);
    leaving.signal("TERM")?;
    cluster.await_whole()?;
    ensure!(other.value("SELECT sum(n_nationkey) FROM nation")? == "300");
    thread::sleep(std::time::Duration::from_secs(1));
    ensure!(leaving.metric(OPEN)? == 1.0);
    ensure!(client.execute("MOVE ALL IN c")? == expected - 1);
    client.execute("COMMIT")?;
    eventually("it has stopped", || Ok(leaving.metric(OPEN).is_err()))?;
    cluster.finish()
}

fn descriptors(node: &Server) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", node.pid())).map_or(0, Iterator::count)
}

fn sorted_lines(client: &Client, sql: &str) -> Result<Vec<String>, SqlError> {
    Ok(client.lines(sql)?.into_iter().sorted().collect())
}

/// Kills or pauses a worker at a random moment of a read that gives its rows at the end, a read that streams them,
/// or a write.
fn strikes(count: usize, seed: u64) -> Result<()> {
    let mut cluster = start()?;
    let (mut client, mut random) = (cluster[0].connect()?, StdRng::seed_from_u64(seed));
    client.execute(&format!("CREATE TABLE copies AS {PAIRS}"))?;
    let summary = |rows: &str| format!("SELECT count(*), count(DISTINCT digest), sum(s_suppkey) FROM {rows}");
    let statements = [summary(&format!("({PAIRS}) t")), PAIRS.to_owned(), format!("INSERT INTO copies {PAIRS}")];
    let mut expected = Vec::new();
    for sql in &statements {
        let start = Instant::now();
        expected.push((sorted_lines(&client, sql)?, start.elapsed()));
    }
    let (descriptors_before, mut outcomes) = (descriptors(&cluster[0]), Vec::new());
    for strike in 0..count {
        let (kind, signal, victim) = (strike % 3, ["KILL", "STOP"][strike % 2], random.random_range(1..3));
        let (sql, (rows, time)) = (&statements[kind], &expected[kind]);
        client.execute("TRUNCATE copies")?;
        let (sender, delay) = (&mut client, time.mul_f64(random.random_range(0.0..0.5)));
        let answer = thread::scope(|scope| {
            let running = scope.spawn(move || sorted_lines(sender, sql));
            eventually("it has a part", || Ok(running.is_finished() || cluster[victim].metric(OPEN)? > 0.0))?;
            thread::sleep(delay);
            cluster[victim].signal(signal)?;
            anyhow::Ok(running.join().expect("the client does not panic"))
        })?;
        let copied = client.value(&summary("copies"))?;
        match &answer {
            Ok(answer) => ensure!(answer == rows, "strike {strike} gave a wrong answer of {} rows", answer.len()),
            Err(error) if error.code == LOST_NODE && kind > 0 => {}
            Err(error) => bail!("strike {strike} ({signal}) gave {error}"),
        }
        let whole = if kind == 2 && answer.is_ok() { &expected[0].0[0] } else { "0\t0\tNULL" };
        ensure!(copied == whole, "strike {strike} left {copied} in the table");
        outcomes.push((["summary", "stream", "insert"][kind], signal, if answer.is_ok() { "right" } else { "error" }));

        if signal == "KILL" { cluster[victim].restart() } else { cluster[victim].signal("CONT") }?;
        cluster.await_whole()?;
        cluster.check_idle()?;
    }
    println!("{:?}", outcomes.iter().counts().into_iter().sorted().collect_vec());
    eventually("its sockets are closed", || Ok(descriptors(&cluster[0]) <= descriptors_before + SPARE_DESCRIPTORS))?;
    cluster.finish()
}
