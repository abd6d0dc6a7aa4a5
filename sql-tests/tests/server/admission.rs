//! Pools.

use std::fs;

use anyhow::{Result, ensure};
use oribi_sql_tests::{Server, ServerBuilder, Trial, trials, workload};

use super::{Background, eventually};

/// Long by the planner's estimate, and in fact.
const LONG: &str = "SELECT count(*) FROM lineitem a, lineitem b, lineitem c WHERE a.l_tax + b.l_tax > c.l_tax + 1";
const SHORT: &str = "SELECT sum(n_nationkey) FROM nation";

pub fn trials() -> Vec<Trial> {
    trials!("server/admission": queues_in_order, short_queries_pass, memory_holds_back, roles_keep_to_their_pools, sighup_changes_limits)
}

fn builder() -> Result<ServerBuilder> {
    Ok(Server::builder().lake(workload::named("tpch")?.test_lake()?))
}

fn queues_in_order() -> Result<()> {
    let server = builder()?
        .args(["--pool", "default:running=1,short=0,queue=2", "--pool", "hasty:running=1,wait=20ms"])
        .start()?;
    let client = server.connect()?;
    let running = Background::start(server.connect()?, LONG, &client, "")?;
    eventually("it has started", || Ok(server.metric("oribi_memory_reserved_bytes")? > 0.0))?;
    let first = Background::start(server.connect()?, LONG, &client, "PoolRunning")?;
    let second = Background::start(server.connect()?, SHORT, &client, "PoolQueue")?;
    ensure!(server.metric("oribi_queries_queued")? == 2.0);
    ensure!(client.error(SHORT)?.code == "53400");
    first.cancel(&client)?;
    running.cancel(&client)?;
    ensure!(second.outcome() == "ok");

    // A client that pauses in its rows holds no place.
    let paused = server.connect()?;
    paused.execute("BEGIN; DECLARE c CURSOR FOR TABLE lineitem; FETCH 1 FROM c")?;
    ensure!(client.value(SHORT)? == "300");
    drop(paused);

    let hasty = server.connect()?;
    for each in [&hasty, &client] {
        each.execute("SET oribi.pool = hasty")?;
    }
    eventually("nothing runs", || Ok(server.metric("oribi_memory_reserved_bytes")? == 0.0))?;
    let running = Background::start(hasty, LONG, &client, "")?;
    eventually("it has started", || Ok(server.metric("oribi_memory_reserved_bytes")? > 0.0))?;
    ensure!(client.error(LONG)?.message.contains("after waiting 20ms in pool \"hasty\""));
    running.cancel(&client)?;
    ensure!(server.metric("oribi_queries_queued")? == 0.0);
    server.finish()
}

fn short_queries_pass() -> Result<()> {
    let server = builder()?.args(["--pool", "default:running=1"]).start()?;
    let client = server.connect()?;
    let running = Background::start(server.connect()?, LONG, &client, "")?;
    eventually("it has started", || Ok(server.metric("oribi_memory_reserved_bytes")? > 0.0))?;
    let queued = Background::start(server.connect()?, LONG, &client, "PoolRunning")?;
    ensure!(client.value(SHORT)? == "300");
    queued.cancel(&client)?;
    running.cancel(&client)?;
    server.finish()
}

fn memory_holds_back() -> Result<()> {
    let server = builder()?.args(["--pool", "default:memory=6MB"]).start()?;
    let client = server.connect()?;
    let running = Background::start(server.connect()?, LONG, &client, "")?;
    eventually("it has started", || Ok(server.metric("oribi_memory_reserved_bytes")? > 0.0))?;
    Background::start(server.connect()?, LONG, &client, "PoolMemory")?.cancel(&client)?;
    running.cancel(&client)?;
    server.finish()
}

fn roles_keep_to_their_pools() -> Result<()> {
    let server = builder()?.args(["--pool", "etl:roles=loaders"]).start()?;
    server.connect()?.execute(
        "CREATE ROLE loaders; CREATE USER ann PASSWORD 'a'; CREATE USER bob PASSWORD 'b';
         GRANT loaders TO ann; GRANT SELECT ON nation TO ann, bob",
    )?;
    for (user, password, forbidden) in [("ann", "a", "default"), ("bob", "b", "etl")] {
        let client = server.connect_as(user, password)?;
        ensure!(client.value(SHORT)? == "300");
        ensure!(client.error(&format!("SET oribi.pool = '{forbidden}'; {SHORT}"))?.code == "42501");
        ensure!(client.error(&format!("SET oribi.pool = absent; {SHORT}"))?.code == "42704");
    }
    server.finish()
}

fn sighup_changes_limits() -> Result<()> {
    let config = tempfile::NamedTempFile::new()?;
    fs::write(&config, "pool = ['default:running=1,short=0']")?;
    let server = builder()?.env("ORIBI_CONFIG", config.path()).start()?;
    let client = server.connect()?;
    let running = Background::start(server.connect()?, LONG, &client, "")?;
    eventually("it has started", || Ok(server.metric("oribi_memory_reserved_bytes")? > 0.0))?;
    let queued = Background::start(server.connect()?, SHORT, &client, "PoolRunning")?;
    fs::write(&config, "pool = ['default:running=none']")?;
    server.signal("HUP")?;
    eventually("the slip is logged", || Ok(server.log().contains("the pools stay as they were")))?;
    fs::write(&config, "pool = ['default:running=2,short=0']")?;
    server.signal("HUP")?;
    ensure!(queued.outcome() == "ok");
    running.cancel(&client)?;
    server.finish()
}
