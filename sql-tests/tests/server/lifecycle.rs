//! Logins, limits, timeouts, signals and metrics.

use std::io::Read;
use std::net::{Ipv4Addr, TcpStream};

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::{Server, Trial, output_of, trials};

use super::{Background, ENDLESS, PATIENCE, eventually};

pub fn trials() -> Vec<Trial> {
    trials!("server": refuses_bad_logins, requires_tls, limits_clients, times_out, shows_and_stops_only_ones_own, drains, counts_statements)
}

fn refusal(server: &Server, user: &str, password: &str) -> Result<String> {
    Ok(server.connect_as(user, password).err().context("the login succeeded")?.code)
}

fn refuses_bad_logins() -> Result<()> {
    let server = Server::builder().start()?;
    server
        .connect()?
        .execute("CREATE USER ann PASSWORD 'sésame'; CREATE ROLE barred PASSWORD 'b'; CREATE USER bare")?;
    ensure!(server.connect_as("ann", "sésame")?.value("SELECT current_user")? == "ann");
    for user in ["oribi", "ann", "bare", "nobody"] {
        ensure!(refusal(&server, user, "wrong")? == "28P01", "{user}");
    }
    ensure!(refusal(&server, "barred", "b")? == "28000");
    let psql = |name, value| -> Result<String> {
        let output = server.psql().env(name, value).args(["-Atc", "SHOW search_path"]).output()?;
        Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
    };
    ensure!(psql("PGDATABASE", "absent")?.contains("database \"absent\" does not exist"));
    ensure!(psql("PGOPTIONS", "-c no_such=1")?.contains("unrecognized configuration parameter"));
    ensure!(psql("PGOPTIONS", r"-c search_path=a,\ b --work-mem=1MB")? == "a, b\n");
    server.finish()
}

fn requires_tls() -> Result<()> {
    let server = Server::builder().args(["--require-tls", "all"]).start()?;
    ensure!(server.connect().is_err_and(|error| error.code == "28000"));
    ensure!(output_of(server.psql().env("PGSSLMODE", "require").args(["-Atc", "SELECT 1"]))? == "1\n");
    server.finish()
}

fn limits_clients() -> Result<()> {
    let server = Server::builder().args(["--max-connections", "2", "--max-message", "64KiB"]).start()?;
    let (first, second) = (server.connect()?, server.connect()?);
    ensure!(server.connect().is_err_and(|error| error.code == "53300"));
    ensure!(first.value(&format!("SELECT length('{}')", "x".repeat(60_000)))? == "60000");
    ensure!(first.query(&format!("SELECT length('{}')", "x".repeat(70_000))).is_err());
    eventually("its place is free", || Ok(server.connect().is_ok()))?;
    ensure!(second.value("SELECT 1")? == "1");
    server.finish()?;

    let server = Server::builder().args(["--login-timeout", "0.1"]).start()?;
    let mut silent = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port()))?;
    silent.set_read_timeout(Some(PATIENCE))?;
    ensure!(silent.read(&mut [0])? == 0);
    server.finish()
}

fn times_out() -> Result<()> {
    let server = Server::builder().args(["--set", "statement_timeout=50ms"]).start()?;
    let client = server.connect()?;
    for sql in [ENDLESS, "SELECT pg_sleep(600)", "SELECT generate_series(1, 1000000000000000)"] {
        ensure!(client.error(sql)?.message == "canceling statement due to statement timeout", "{sql}");
    }
    for sql in ["SET idle_session_timeout = 20", "SET idle_in_transaction_session_timeout = 20; BEGIN"] {
        let idler = server.connect()?;
        idler.execute(sql)?;
        eventually(sql, || Ok(server.metric("oribi_connections")? == 1.0))?;
    }
    server.finish()
}

fn shows_and_stops_only_ones_own() -> Result<()> {
    let server = Server::builder().start()?;
    let root = server.connect()?;
    root.execute("CREATE USER ann PASSWORD 'a'; CREATE USER bob PASSWORD 'b'")?;
    let (ann, bob) = (server.connect_as("ann", "a")?, server.connect_as("bob", "b")?);
    let running = Background::start(server.connect_as("ann", "a")?, ENDLESS, &root, "")?;
    let shown = format!("SELECT query FROM pg_stat_activity WHERE pid = {}", running.pid);
    ensure!(ann.value(&shown)? == ENDLESS && bob.value(&shown)? == "<insufficient privilege>");
    let terminate = format!("SELECT pg_terminate_backend({})", running.pid);
    for sql in [&terminate, "TABLE pg_authid", "TABLE pg_shadow", "SET ROLE ann", "SET SESSION AUTHORIZATION oribi"] {
        ensure!(bob.error(sql)?.code == "42501", "{sql}");
    }
    ensure!(bob.error("SELECT set_config('role', 'oribi', false)")?.code == "42501");
    ensure!(bob.value("SELECT DISTINCT rolpassword FROM pg_roles")? == "********");
    // A session is its role, and not whoever has its name.
    root.execute("ALTER ROLE bob RENAME TO robert; CREATE ROLE bob SUPERUSER")?;
    ensure!(bob.value("RESET SESSION AUTHORIZATION; SELECT current_user")? == "robert");
    ensure!(ann.value(&terminate)? == "t" && running.outcome() != "ok");
    server.finish()
}

fn drains() -> Result<()> {
    let mut server = Server::builder().start()?;
    let (idle, writer) = (server.connect()?, server.connect()?);
    writer.execute("BEGIN; CREATE TABLE kept AS SELECT 1 AS n")?;
    server.signal("TERM")?;
    eventually("the idle session ends", || Ok(idle.query("SELECT 1").is_err()))?;
    ensure!(server.http_get("/health").is_err_and(|error| error.to_string().contains("503")));
    ensure!(server.connect().is_err_and(|error| error.code == "57P03"));
    writer.execute("INSERT INTO kept VALUES (2); COMMIT")?;
    eventually("the server ends", || Ok(server.http_get("/metrics").is_err()))?;
    server.restart()?;
    ensure!(server.connect()?.value("SELECT sum(n) FROM kept")? == "3");

    let server = Server::builder().args(["--drain-timeout", "0.1"]).start()?;
    let running = Background::start(server.connect()?, ENDLESS, &server.connect()?, "")?;
    server.signal("TERM")?;
    ensure!(running.outcome() == "57P01");
    Ok(())
}

fn counts_statements() -> Result<()> {
    let server = Server::builder().args(["--log-format", "json"]).start()?;
    let names = "queries_running queries_queued query_duration_seconds_count memory_reserved_bytes spilled_bytes_total \
        storage_read_bytes_total codegen_compilations_total catalog_version cluster_nodes";
    let tiered = ["hits_total", "misses_total", "bytes"].into_iter();
    let tiered = tiered.flat_map(|name| ["disk", "column"].map(|tier| format!("cache_{name}{{tier=\"{tier}\"}}")));
    for name in names.split(' ').map(str::to_owned).chain(tiered) {
        server.metric(&format!("oribi_{name}"))?;
    }
    let client = server.connect()?;
    client.execute("SET log_min_duration_statement = 10; SELECT pg_sleep(0.02)")?;
    client.error("SELEC")?;
    client.error("SET statement_timeout = 1; SELECT pg_sleep(600)")?;
    for (state, count) in [("finished", 3.0), ("failed", 1.0), ("cancelled", 1.0)] {
        ensure!(server.metric(&format!("oribi_queries_total{{state=\"{state}\"}}"))? == count, "{state}");
    }
    ensure!(server.log().contains(r#""sql":"SELECT pg_sleep(0.02)""#), "{}", server.log());
    server.finish()
}
