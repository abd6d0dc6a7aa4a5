//! Many connections, too little memory, cancels, dropped sockets and injected faults, all at once.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use oribi_sql_tests::answer::{Agreement, compare, same_as_peer};
use oribi_sql_tests::workload::{self, Query};
use oribi_sql_tests::{Client, Row, Server, SqlError, Trial, trial};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use tokio_postgres::NoTls;

const CONNECTIONS: u64 = 200;
const FAULTS: &str = "read=997,write=7,reserve=9973,spill=101,compile=5";
/// Cancelled, an injected I/O error, out of memory, and a conflict between writers.
const EXPECTED_ERRORS: [&str; 4] = ["57014", "58030", "53200", "40001"];
const METRICS_LIMIT: Duration = Duration::from_secs(1);

pub fn trials() -> Vec<Trial> {
    vec![
        trial("stress/brief", || stress(Duration::from_secs(10), None)),
        trial("stress/long", || stress(Duration::from_secs(900), Some(METRICS_LIMIT))).with_ignored_flag(true),
    ]
}

struct Case {
    schema: &'static str,
    query: Query,
    answer: Vec<Row>,
}

#[derive(Debug, Default)]
struct Tally {
    answered: AtomicU64,
    refused: AtomicU64,
    inserted: AtomicU64,
}

/// A limit on `/metrics` only means something on a machine that runs no other test.
fn stress(duration: Duration, metrics_limit: Option<Duration>) -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let builder =
        Server::builder().warehouse(warehouse.path()).args(["--memory", "256MiB", "--max-connections", "1000"]);
    let cases = prepare(builder.clone().start()?)?;
    let server = builder.clone().env("ORIBI_FAULTS", FAULTS).start()?;
    let (tally, is_over, start) = (Tally::default(), AtomicBool::new(false), Instant::now());
    let mut slowest = Duration::ZERO;
    std::thread::scope(|scope| {
        let (server, cases, tally, is_over) = (&server, &cases, &tally, &is_over);
        let user = |seed| scope.spawn(move || use_server(server, cases, tally, is_over, seed));
        let users: Vec<_> = (0..CONNECTIONS).map(user).collect();
        let mut scraped = Ok(());
        while scraped.is_ok() && start.elapsed() < duration && !users.iter().any(|user| user.is_finished()) {
            let asked = Instant::now();
            scraped = server.http_get("/metrics").map(drop);
            slowest = slowest.max(asked.elapsed());
            std::thread::sleep(Duration::from_millis(100));
        }
        is_over.store(true, Relaxed);
        users.into_iter().try_for_each(|user| user.join().expect("a client panicked")).and(scraped)
    })?;
    println!("{tally:?}; /metrics took at most {slowest:?}");
    ensure!(metrics_limit.is_none_or(|limit| slowest <= limit), "/metrics took {slowest:?}");
    ensure!(tally.answered.load(Relaxed) > 0 && tally.refused.load(Relaxed) > 0, "too little happened: {tally:?}");
    ensure!(server.metric("oribi_spilled_bytes_total")? > 0.0, "nothing spilled");
    server.finish()?;
    let stored = builder.start()?.connect()?.value("SELECT count(*) FROM log")?;
    ensure!(stored == tally.inserted.load(Relaxed).to_string(), "{stored} rows are stored after {tally:?}");
    Ok(())
}

/// Gives each workload a schema, since both have a table `customer`.
fn prepare(server: Server) -> Result<Vec<Case>> {
    let (client, mut cases) = (server.connect()?, Vec::new());
    client.execute("CREATE TABLE log (n int)")?;
    for schema in ["tpch", "tpcds"] {
        let workload = workload::named(schema)?;
        client.execute(&format!("CREATE SCHEMA {schema}"))?;
        for entry in std::fs::read_dir(workload.test_lake()?)? {
            let path = entry?.path();
            let name = path.file_stem().context("a table has no name")?.display();
            let location = path.display().to_string().replace('\'', "''");
            client.execute(&format!("CREATE EXTERNAL TABLE {schema}.{name} LOCATION '{location}'"))?;
        }
        let queries = workload.queries(workload.test_scale, &[])?;
        let answers = workload.answers(workload.test_scale, &queries)?;
        cases.extend(queries.into_iter().zip(answers).map(|(query, answer)| Case { schema, query, answer }));
    }
    Ok(cases)
}

fn use_server(server: &Server, cases: &[Case], tally: &Tally, is_over: &AtomicBool, seed: u64) -> Result<()> {
    let (mut random, mut client) = (StdRng::seed_from_u64(seed), server.connect()?);
    while !is_over.load(Relaxed) {
        let Case { schema, query, answer } = cases.choose(&mut random).context("there are no queries")?;
        let [memory, codegen] =
            [["0", "0", "2MB"], ["on", "off", "always"]].map(|values| values[random.random_range(0..3)]);
        let settings =
            format!("SET search_path = {schema}; SET oribi.query_memory = '{memory}'; SET oribi.codegen = {codegen}");
        client.execute(&settings)?;
        let patience = Duration::from_millis(random.random_range(0..1000));
        let outcome = match random.random_range(0..20) {
            0 => insert(&client, tally),
            action @ 1..=4 => {
                let outcome = interrupt(&client, &query.sql, patience, action > 2);
                // A cancel that comes late would strike this session's next statement.
                client = server.connect()?;
                outcome
            }
            _ => match client.query(&query.sql).map(|result| compare(&result.rows, answer, same_as_peer)) {
                Ok(Agreement::Different(difference)) => bail!("{schema} {} after {settings}: {difference}", query.name),
                outcome => outcome.map(drop),
            },
        };
        match outcome {
            Ok(()) => tally.answered.fetch_add(1, Relaxed),
            Err(error) if EXPECTED_ERRORS.contains(&error.code.as_str()) => tally.refused.fetch_add(1, Relaxed),
            Err(error) => bail!("{schema} {} after {settings}: {error}", query.name),
        };
    }
    Ok(())
}

fn insert(client: &Client, tally: &Tally) -> Result<(), SqlError> {
    tally.inserted.fetch_add(client.execute("INSERT INTO public.log SELECT generate_series(1, 5000)")?, Relaxed);
    Ok(())
}

/// Gives up on a query after `patience`: by a cancel, or by leaving it for the caller to hang up on.
fn interrupt(client: &Client, sql: &str, patience: Duration, cancels: bool) -> Result<(), SqlError> {
    client.block_on(async {
        let mut query = std::pin::pin!(client.driver().simple_query(sql));
        match tokio::time::timeout(patience, &mut query).await {
            Ok(outcome) => drop(outcome?),
            Err(_) if cancels => {
                client.driver().cancel_token().cancel_query(NoTls).await?;
                query.await?;
            }
            Err(_) => {}
        }
        Ok(())
    })
}
