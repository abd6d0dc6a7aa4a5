//! The limits of a pool hold for all coordinators together.

use anyhow::{Result, ensure};
use oribi_sql_tests::{Client, Cluster, Server, Trial, eventually, trials, workload};

use super::LONG;
use crate::server::Background;

const SHORT: &str = "SELECT sum(n_nationkey) FROM nation";

pub fn trials() -> Vec<Trial> {
    trials!("cluster/pools": share_slots_and_queue, share_memory, never_overlap, show_and_cancel_statements_of_other_nodes)
}

fn start(pool: &str) -> Result<Cluster> {
    let builder = Server::builder().lake(workload::named("tpch")?.test_lake()?);
    Cluster::start(builder.args(["--pool", pool, "--threads", "1", "--set", "oribi.distribution=off"]), 3)
}

fn run_long(node: &Server) -> Result<Background> {
    let running = Background::start(node.connect()?, LONG, &node.connect()?, "")?;
    eventually("it has started", || Ok(node.metric("oribi_memory_reserved_bytes")? > 0.0))?;
    Ok(running)
}

fn queue(node: &Server, sql: &'static str, wait_event: &str) -> Result<Background> {
    Background::start(node.connect()?, sql, &node.connect()?, wait_event)
}

fn share_slots_and_queue() -> Result<()> {
    let mut cluster = start("default:running=1,short=0,queue=2")?;
    let running = run_long(&cluster[0])?;
    let (first, second) = (queue(&cluster[1], LONG, "PoolRunning")?, queue(&cluster[2], SHORT, "PoolRunning")?);
    ensure!(cluster[0].connect()?.error(SHORT)?.code == "53400");
    let queued_cost = |node: &Server| node.metric("oribi_queued_cost{group=\"default\"}");
    ensure!(queued_cost(&cluster[0])? == 0.0 && queued_cost(&cluster[1])? > 1000.0 * queued_cost(&cluster[2])?);

    running.cancel(&cluster[0].connect()?)?;
    eventually("the first has started", || Ok(queued_cost(&cluster[1])? == 0.0))?;
    ensure!(cluster[2].metric("oribi_queries_queued")? == 1.0);
    // A node that dies frees its slots.
    cluster.remove(1);
    ensure!(second.outcome() == "ok" && first.outcome() != "ok");
    cluster.finish()
}

fn share_memory() -> Result<()> {
    let cluster = start("default:memory=6MB")?;
    let running = run_long(&cluster[0])?;
    queue(&cluster[1], LONG, "PoolMemory")?.cancel(&cluster[1].connect()?)?;
    running.cancel(&cluster[0].connect()?)?;
    cluster.finish()
}

fn show_and_cancel_statements_of_other_nodes() -> Result<()> {
    let cluster = start("default:running=1")?;
    let (running, queued) = (run_long(&cluster[0])?, queue(&cluster[1], LONG, "PoolRunning")?);
    let client = cluster[2].connect()?;
    let long = "FROM oribi_cluster_queries JOIN oribi_nodes ON node = address WHERE query LIKE 'SELECT count%'";
    let shown = client.lines(&format!("SELECT slot, wait_event {long} ORDER BY 1"))?;
    ensure!(shown == ["0\tNULL", "1\tPoolRunning"], "{shown:?}");
    let ids = client.lines(&format!("SELECT id {long} ORDER BY slot DESC"))?;

    client.execute("CREATE USER ann PASSWORD 'a'")?;
    let ann = cluster[2].connect_as("ann", "a")?;
    ensure!(ann.lines(&format!("SELECT id {long}"))?.is_empty());
    for (id, statement) in ids.iter().zip([queued, running]) {
        let cancel = format!("SELECT oribi_cancel_query({id})");
        ensure!(ann.error(&cancel)?.code == "42501");
        ensure!(client.value(&cancel)? == "t" && statement.outcome() == "57014");
    }
    cluster.finish()
}

/// Queries that arrive at the same moment on different nodes must not each take the last slot.
fn never_overlap() -> Result<()> {
    const SPAN: &str = "SELECT min(extract(epoch FROM clock_timestamp()))::numeric(16, 6), max(pg_sleep(0.0002)::text), \
        max(extract(epoch FROM clock_timestamp()))::numeric(16, 6) FROM nation WHERE n_name <> ''";
    let cluster = start("default:running=1,short=0")?;
    let spans = |client: Client| (0..20).map(|_| client.value(SPAN)).collect::<Result<Vec<_>>>();
    let clients = cluster.iter().chain(cluster.iter()).map(Server::connect).collect::<Result<Vec<_>, _>>()?;
    let threads: Vec<_> = clients.into_iter().map(|client| std::thread::spawn(move || spans(client))).collect();
    let mut all = Vec::new();
    for thread in threads {
        all.extend(thread.join().expect("the client does not panic")?);
    }
    all.sort();
    let times: Vec<&str> = all.iter().flat_map(|span| span.split_whitespace()).collect();
    ensure!(times.chunks(2).all(|span| span[0] < span[1]), "a query took no time: {all:?}");
    ensure!(times.is_sorted(), "two queries ran at once: {all:?}");
    cluster.finish()
}
