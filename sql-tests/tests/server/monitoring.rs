//! The system views of activity, the metrics and the log.

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::{Client, Server, Trial, eventually, trials, workload};
use serde_json::Value;

use super::{Background, ENDLESS};

const JOIN: &str = "SELECT n_name FROM nation JOIN region ON n_regionkey = r_regionkey WHERE r_name = 'ASIA'";
const ENDLESS_SCAN: &str =
    "SELECT count(*) FROM lineitem a, lineitem b, lineitem c WHERE a.l_tax + b.l_tax > c.l_tax + 1";
const SPILLS: &str =
    "SELECT count(*) FROM (SELECT md5(n::text) FROM generate_series(1, 200000) n ORDER BY 1 OFFSET 1) s";

pub fn trials() -> Vec<Trial> {
    trials!(
        "server/monitoring": records_statements, shows_queries_under_way, keeps_roles_apart, hides_passwords,
        bounds_the_history, logs_with_the_ids_of_the_view, metrics_move,
    )
}

fn serve(arguments: &[&str]) -> Result<(Server, Client)> {
    let server = Server::builder().lake(workload::named("tpch")?.test_lake()?).args(arguments).start()?;
    let client = server.connect()?;
    Ok((server, client))
}

/// `columns` of the last statement with this text, as one value.
fn last(client: &Client, columns: &str, sql: &str) -> Result<String> {
    client.value(&format!(
        "SELECT concat_ws(' ', {columns}) FROM oribi_queries WHERE query = $${sql}$$ ORDER BY id DESC LIMIT 1"
    ))
}

fn plan(client: &Client, sql: &str) -> Result<Value> {
    let id = last(client, "id", sql)?;
    Ok(serde_json::from_str::<Value>(&client.value(&format!("SELECT oribi_query_plan({id})"))?)?[0]["Plan"].take())
}

fn records_statements() -> Result<()> {
    let (server, client) = serve(&[])?;
    client.execute("SET application_name = 'report'")?;
    client.execute(JOIN)?;
    let facts = "user_name, database, application, pool, state, rows, cpu_ms > 0, memory_bytes > 0, ended > started";
    assert_eq!(last(&client, facts, JOIN)?, "oribi oribi report default finished 5 t t t");
    let measured = plan(&client, JOIN)?;
    ensure!(measured["Actual Rows"] == 5 && measured.to_string().contains("Runtime Filters"), "{measured}");

    let write = "CREATE TABLE copied AS TABLE nation";
    client.block_on(client.driver().execute(write, &[]))?;
    assert_eq!(last(&client, "state, rows, has_plan", write)?, "finished 25 t");
    client.error("SELECT 1 / 0")?;
    assert_eq!(last(&client, "state, sqlstate, error", "SELECT 1 / 0")?, "failed 22012 division by zero");

    client.execute(&format!("SET oribi.profiling = off; {JOIN}"))?;
    let estimated = plan(&client, JOIN)?;
    ensure!(estimated["Actual Rows"].is_null() && estimated["Plan Rows"].is_u64(), "{estimated}");
    server.finish()
}

fn shows_queries_under_way() -> Result<()> {
    let (server, client) = serve(&["--pool", "default:running=1,short=0"])?;
    let running = Background::start(server.connect()?, ENDLESS_SCAN, &client, "")?;
    eventually("it has started", || Ok(last(&client, "cpu_ms > 0", ENDLESS_SCAN)? == "t"))?;
    let queued = Background::start(server.connect()?, JOIN, &client, "PoolRunning")?;
    assert_eq!(last(&client, "state, wait_event, pool, ended IS NULL", JOIN)?, "queued PoolRunning default t");
    assert_eq!(client.value("SELECT (running, queued, max_running) FROM oribi_pools")?, "(1,1,1)");
    assert_eq!((server.metric("oribi_queries_running")?, server.metric("oribi_queries_queued")?), (1.0, 1.0));
    ensure!(plan(&client, JOIN)?["Plan Rows"].is_u64());
    let time = || last(&client, "cpu_ms", ENDLESS_SCAN);
    let (time_before, plan_before) = (time()?, plan(&client, ENDLESS_SCAN)?);
    eventually("it goes on", || Ok(time()? != time_before && plan(&client, ENDLESS_SCAN)? != plan_before))?;

    let cancel = format!("SELECT oribi_cancel_query({})", last(&client, "id", ENDLESS_SCAN)?);
    assert_eq!(
        (client.value(&cancel)?, running.outcome(), queued.outcome()),
        ("t".into(), "57014".into(), "ok".into())
    );
    assert_eq!(client.value(&cancel)?, "f");
    assert_eq!(last(&client, "state, sqlstate, has_plan", ENDLESS_SCAN)?, "cancelled 57014 t");
    assert_eq!(last(&client, "state, queued_ms > 0, queued_ms < duration_ms", JOIN)?, "finished t t");
    assert_eq!(server.metric("oribi_queries_running")?, 0.0);
    server.finish()
}

fn keeps_roles_apart() -> Result<()> {
    let (server, root) = serve(&[])?;
    root.execute("CREATE USER ann PASSWORD 'a'; CREATE USER bob PASSWORD 'b'; CREATE ROLE oribi_monitor")?;
    let (bob, running) = (server.connect_as("bob", "b")?, server.connect_as("ann", "a")?);
    let running = Background::start(running, ENDLESS, &root, "")?;
    eventually("it has a plan", || Ok(last(&root, "has_plan", ENDLESS)? == "t"))?;
    let id = last(&root, "id", ENDLESS)?;
    let sees = format!("SELECT (count(*), oribi_query_plan({id}) IS NOT NULL) FROM oribi_queries WHERE id = {id}");
    let cancel = format!("SELECT oribi_cancel_query({id})");
    assert_eq!((bob.value(&sees)?, bob.error(&cancel)?.code), ("(0,f)".into(), "42501".into()));
    assert_eq!(bob.value("SELECT string_agg(DISTINCT user_name, ',') FROM oribi_queries")?, "bob");
    assert_eq!(bob.error("SET log_min_duration_statement = -1")?.code, "42501");

    root.execute("GRANT oribi_monitor TO bob")?;
    assert_eq!((bob.value(&sees)?, bob.error(&cancel)?.code), ("(1,t)".into(), "42501".into()));
    root.execute("REVOKE oribi_monitor FROM bob; GRANT ann TO bob")?;
    assert_eq!((bob.value(&sees)?, bob.value(&cancel)?), ("(1,t)".into(), "t".into()));
    assert_eq!(running.outcome(), "57014");
    server.finish()
}

fn hides_passwords() -> Result<()> {
    let (server, client) = serve(&["--log", "trace"])?;
    let watcher = server.connect()?;
    let long = format!("/* {} */ ALTER USER ann PASSWORD hunter2", "é".repeat(20_000));
    for sql in [
        "CREATE USER ann PASSWORD 'hunter2'",
        "alter role ann with encrypted password /* new */ $$hunter2$$",
        "SELECT 1; ALTER USER ann PASSWORD E'hunter2'; SELECT 2",
        "CREATE USER bob PASSWORD 'hunter2' VALID UNTIL 'infinity'",
        "ALTER USER ann PASSWORD hunter2",
        "ALTER USER ann PASSWORD \"hunter2\"",
        "ALTER USER ann PASSWORD 'hunter2",
        "ALTRE USER ann PASSWORD 'hunter2'",
        "CREATE USER cid IDENTIFIED BY 'hunter2'",
        "DO $$ BEGIN CREATE ROLE dee PASSWORD 'hunter2'; END $$",
        "EXPLAIN ALTER USER ann PASSWORD 'hunter2'",
        &long,
    ] {
        // Whether each runs is beside the point, in either protocol.
        drop(client.block_on(client.driver().execute(sql, &[])));
        drop(client.execute(sql));
        let shown =
            watcher.lines("SELECT q::text FROM oribi_queries q UNION ALL SELECT query FROM pg_stat_activity")?;
        ensure!(!shown.concat().contains("hunter2"), "{sql:.100}");
    }
    assert_eq!(last(&watcher, "count(*) OVER ()", "CREATE USER ann PASSWORD <hidden>")?, "2");
    let log = server.log();
    ensure!(log.contains("PASSWORD <hidden>"));
    assert_eq!(log.lines().find(|line| line.contains("hunter2")), None);

    // The word hides nothing in a statement that sets no password.
    let harmless = "SELECT user, 'x' AS password /* ALTER ROLE */ FROM region";
    client.execute(harmless)?;
    assert_eq!(last(&client, "rows", harmless)?, "5");
    server.finish()
}

fn bounds_the_history() -> Result<()> {
    let (server, client) = serve(&[])?;
    client.execute(JOIN)?;
    client.error("TABLE missing")?;
    client.execute(&"SELECT 1;".repeat(1000))?;
    let kept = "SELECT (count(*), min(id), count(error)) FROM oribi_queries WHERE ended IS NOT NULL";
    assert_eq!(client.value(kept)?, "(1001,2,1)");
    for _ in 0..300 {
        client.error("TABLE missing")?;
    }
    client.execute(&"SELECT 1;".repeat(1000))?;
    assert_eq!(client.value(kept)?, "(1200,1104,200)");
    server.finish()
}

fn logs_with_the_ids_of_the_view() -> Result<()> {
    let (server, client) = serve(&["--log-format", "json", "--set", "log_min_duration_statement=20"])?;
    let slow = "SELECT pg_sleep(0.03)\n  AS \"a line\nof its own\"";
    client.execute(slow)?;
    client.execute("SET log_min_duration_statement = '1h'; SELECT 'quick'")?;
    let log = server.log();
    let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let line = lines.find(|line| line["fields"]["sql"] == slow).with_context(|| log.clone())?;
    let fields = ["message", "query_id", "pid", "user", "state", "rows"].map(|name| line["fields"][name].to_string());
    let expected = last(&client, "'slow statement', id, pid, user_name, state, rows", slow)?;
    assert_eq!(fields.join(" ").replace('"', ""), expected);
    ensure!(!log.contains("quick"), "{log}");
    server.finish()
}

/// The tests of S3 move those of the disk cache.
fn metrics_move() -> Result<()> {
    let (server, client) = serve(&[])?;
    let scan = "SELECT sum(l_extendedprice * l_tax) FROM lineitem";
    let spills = format!("SET oribi.query_memory = '8MB'; {SPILLS}");
    for (series, sql) in [
        ("oribi_storage_read_bytes_total", "TABLE region"),
        ("oribi_query_duration_seconds_sum", "SELECT 1"),
        ("oribi_cache_misses_total{tier=\"column\"}", "TABLE nation"),
        ("oribi_cache_bytes{tier=\"column\"}", scan),
        ("oribi_cache_hits_total{tier=\"column\"}", scan),
        ("oribi_codegen_compilations_total", "SET oribi.codegen = always; SELECT sum(l_tax * l_tax + 1) FROM lineitem"),
        ("oribi_catalog_version", "CREATE TABLE t (n int)"),
        ("oribi_spilled_bytes_total", &spills),
    ] {
        let before = server.metric(series)?;
        client.execute(sql)?;
        ensure!(server.metric(series)? > before, "{series}");
    }
    assert_eq!(last(&client, "spilled_bytes", SPILLS)?.parse::<f64>()?, server.metric("oribi_spilled_bytes_total")?);
    let hits =
        client.value("SELECT hits FROM oribi_caches WHERE tier = 'column' AND bytes BETWEEN 1 AND capacity_bytes")?;
    assert_eq!(hits.parse::<f64>()?, server.metric("oribi_cache_hits_total{tier=\"column\"}")?);
    server.finish()
}
