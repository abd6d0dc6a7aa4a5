//! Writers that are killed, and processes that race, on local disk and on S3.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::s3::{self, S3};
use oribi_sql_tests::{Client, Server, ServerBuilder, SqlError, Trial, trial};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::assert_gives;

/// `$ORIBI_TEST_KILLS` asks for more.
const KILLS: usize = 6;
const WRITERS: u64 = 2;

type Test = fn(ServerBuilder) -> Result<()>;

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (name, test) in [("kills", kills as Test), ("race", race)] {
        trials.push(trial(format!("tables/{name}_on_disk"), move || {
            let warehouse = tempfile::tempdir()?;
            test(Server::builder().warehouse(warehouse.path()))
        }));
        let on_s3 = trial(format!("tables/{name}_on_s3"), move || {
            let store = S3::start(&s3::program().context("SeaweedFS is not installed")?)?;
            test(s3::configure(Server::builder(), store.port()).warehouse(format!("s3://{}/warehouse", s3::BUCKET)))
        });
        trials.push(on_s3.with_ignored_flag(s3::program().is_none()));
    }
    trials
}

/// Batches of one row stay in the log, and larger ones go to files.
fn rows_of(batch: u64) -> u64 {
    [1, 3, 700, 2500][batch as usize / WRITERS as usize % 4]
}

/// One transaction that adds rows to two tables, rewrites what it added, and replaces a view.
fn write(client: &Client, writer: u64, batch: u64) -> Result<u64, SqlError> {
    let rows = rows_of(batch);
    client.execute(&format!(
        "BEGIN;
         INSERT INTO items SELECT {batch}, g, false FROM generate_series(1, {rows}) g;
         UPDATE items SET done = true WHERE batch = {batch};
         INSERT INTO batches VALUES ({batch}, {writer});
         CREATE OR REPLACE VIEW last_{writer} AS SELECT {batch} AS batch;
         COMMIT"
    ))
}

fn kills(builder: ServerBuilder) -> Result<()> {
    let kills = std::env::var("ORIBI_TEST_KILLS").map_or(Ok(KILLS), |kills| kills.parse())?;
    let (mut server, mut random) = (builder.start()?, StdRng::seed_from_u64(3));
    server.connect()?.execute(
        "CREATE TABLE items (batch int, n int, done bool); CREATE TABLE batches (batch int, writer int) PARTITIONED BY (writer)",
    )?;
    let (mut acknowledged, mut next) = (BTreeSet::new(), 0);
    for _ in 0..kills {
        let clients: Vec<_> = (0..WRITERS).map(|_| server.connect()).collect::<Result<_, _>>()?;
        let run = |(writer, client): (u64, Client)| {
            thread::spawn(move || {
                let mut batches = (next + writer..).step_by(WRITERS as usize);
                let mut done = Vec::new();
                loop {
                    let batch = batches.next().unwrap_or_default();
                    match write(&client, writer, batch) {
                        Ok(_) => done.push(batch),
                        Err(error) => return (done, batch, error),
                    }
                }
            })
        };
        let writers: Vec<_> = (0..).zip(clients).map(run).collect();
        thread::sleep(Duration::from_micros(random.random_range(0..250_000)));
        server.restart()?;
        let mut unanswered = BTreeSet::new();
        for writer in writers {
            let (done, last, error) = writer.join().ok().context("a writer panicked")?;
            ensure!(error.code == SqlError::NO_ANSWER, "batch {last}: {error}");
            acknowledged.extend(done);
            unanswered.insert(last);
            next = next.max((last + 1).next_multiple_of(WRITERS));
        }
        let stored = whole_batches(&server.connect()?)?;
        ensure!(stored.is_superset(&acknowledged), "lost {:?}", &acknowledged - &stored);
        ensure!((&stored - &acknowledged).is_subset(&unanswered), "gained {:?}", &stored - &acknowledged);
        acknowledged = stored;
    }
    ensure!(!acknowledged.is_empty(), "no commit was ever made");
    println!("{} commits outlasted {kills} kills", acknowledged.len());
    server.finish()
}

/// The batches that are visible, each of which must be so in full.
fn whole_batches(client: &Client) -> Result<BTreeSet<u64>> {
    let listed = client.lines("SELECT batch FROM batches ORDER BY batch")?;
    let batches: Vec<u64> = listed.iter().map(|batch| batch.parse()).collect::<Result<_, _>>()?;
    let whole = |&batch: &u64| format!("{batch}\t{}\t{}\tt", rows_of(batch), (1..=rows_of(batch)).sum::<u64>());
    let expected = batches.iter().map(whole).collect::<Vec<_>>().join("\n");
    assert_gives(client, "SELECT batch, count(*), sum(n), bool_and(done) FROM items GROUP BY 1 ORDER BY 1", &expected)?;
    for writer in 0..WRITERS {
        let view = client.value(&format!("SELECT batch FROM last_{writer}")).ok();
        let last = batches.iter().rfind(|batch| *batch % WRITERS == writer).map(u64::to_string);
        ensure!(view == last, "the view has batch {view:?} and the tables {last:?}");
    }
    Ok(batches.into_iter().collect())
}

/// Two servers start on one empty warehouse at once, and then commit as fast as they can.
fn race(builder: ServerBuilder) -> Result<()> {
    const COMMITS: usize = 60;
    let servers = both(|_| builder.clone().start())?;
    servers[0].connect()?.execute("CREATE TABLE log (server int, n int); CREATE TABLE counter AS SELECT 0 AS n")?;
    both(|index| {
        let client = servers[index].connect()?;
        for n in 0..COMMITS {
            client.execute(&format!("INSERT INTO log VALUES ({index}, {n}); CREATE TABLE t_{index}_{n} ()"))?;
            while let Err(error) = client.execute("UPDATE counter SET n = n + 1") {
                ensure!(error.code == "40001", "{error}");
            }
        }
        Ok(())
    })?;
    for server in servers {
        let counts = "SELECT count(*), count(DISTINCT (server, n)), (SELECT n FROM counter),
            (SELECT count(*) FROM pg_tables WHERE tablename LIKE 't\\_%') FROM log";
        assert_gives(&server.connect()?, counts, &vec![(2 * COMMITS).to_string(); 4].join("\t"))?;
        ensure!(server.metric("oribi_catalog_version")? == (2 + 4 * COMMITS) as f64);
        server.finish()?;
    }
    Ok(())
}

fn both<T: Send>(work: impl Fn(usize) -> Result<T> + Sync) -> Result<[T; 2]> {
    thread::scope(|scope| {
        let other = scope.spawn(|| work(1));
        Ok([work(0)?, other.join().ok().context("a thread panicked")??])
    })
}
