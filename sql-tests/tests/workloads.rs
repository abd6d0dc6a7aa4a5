//! Each workload, in each layout and mode: small against DuckDB, and at scale 1 against published answers too.

use anyhow::{Result, ensure};
use itertools::iproduct;
use oribi_sql_tests::answer::{Agreement, compare, same_as_peer};
use oribi_sql_tests::workload::{self, Layout, Query, Workload, nested, tpch};
use oribi_sql_tests::{Client, Mode, Row, Server, Trial, output_of, trial};

use crate::Options;

/// A column enters the cache on its second use, so the third run is the first to read it all from there.
const RUNS: usize = 3;

const CODEGEN_AND_CACHE: [Mode; 6] = [
    Mode::DEFAULT,
    Mode::CODEGEN_OFF,
    Mode::CODEGEN_ALWAYS,
    Mode::UNCACHED,
    Mode::UNCACHED_VECTORISED,
    Mode::UNCACHED_COMPILED,
];

pub fn trials(options: &Options) -> Vec<Trial> {
    let mut trials = Vec::new();
    // The written order of these queries' joins has cross products of whole tables.
    let modes = Mode::ALL.into_iter().filter(|mode| mode.reorders_joins());
    for (&workload, layout, mode) in iproduct!(workload::ALL, [Layout::Generated, Layout::Scattered], modes) {
        let is_core = match layout {
            Layout::Generated => [Mode::DEFAULT, Mode::CODEGEN_OFF, Mode::CODEGEN_ALWAYS].contains(&mode),
            Layout::Scattered => [Mode::DEFAULT, Mode::UNCACHED].contains(&mode),
        };
        let (name, only) =
            (format!("workloads/{}/{}/{}", workload.name, layout.name(), mode.name), options.only.clone());
        let test = trial(name, move || agrees_with_duckdb(workload, workload.test_scale, layout, mode, &only));
        trials.push(test.with_ignored_flag(!is_core));
    }
    for (&workload, mode) in iproduct!(workload::ALL, CODEGEN_AND_CACHE) {
        let (name, only) = (format!("scale_1/{}/{}", workload.name, mode.name), options.only.clone());
        let test = trial(name, move || agrees_with_duckdb(workload, 1.0, Layout::Generated, mode, &only));
        trials.push(test.with_ignored_flag(true));
    }
    for (workload, mode) in iproduct!([&tpch::WORKLOAD, &nested::WORKLOAD], CODEGEN_AND_CACHE) {
        let (name, only) = (format!("published/{}/{}", workload.name, mode.name), options.only.clone());
        let test = trial(name, move || psql_gets_published_answers(workload, mode, &only));
        trials.push(test.with_ignored_flag(workload.name != tpch::WORKLOAD.name));
    }
    trials
}

fn agrees_with_duckdb(workload: &Workload, scale: f64, layout: Layout, mode: Mode, only: &[String]) -> Result<()> {
    let server = Server::builder().lake(workload.lake(scale, layout)?).start()?;
    let client = server.connect_in(mode)?;
    let runs = if mode.caches_columns() { RUNS } else { 1 };
    each_agrees_with_duckdb(&client, runs, workload, scale, only)?;
    server.finish()
}

pub fn each_agrees_with_duckdb(
    client: &Client,
    runs: usize,
    workload: &Workload,
    scale: f64,
    only: &[String],
) -> Result<()> {
    let queries = workload.queries(scale, only)?;
    let answers = workload.answers(scale, &queries)?;
    check_each(&queries, |index, query| {
        (0..runs)
            .try_for_each(|_| require(query, compare(&client.query(&query.sql)?.rows, &answers[index], same_as_peer)))
    })
}

fn psql_gets_published_answers(workload: &Workload, mode: Mode, only: &[String]) -> Result<()> {
    let server = Server::builder().lake(workload.lake(1.0, Layout::Generated)?).start()?;
    check_each(&workload.queries(1.0, only)?, |_, query| {
        let mut psql = server.psql();
        psql.args(["--quiet", "--tuples-only", "--no-align"]);
        psql.args(mode.settings.iter().map(|(name, value)| format!("--command=SET {name} = '{value}'")));
        let printed = output_of(psql.arg("--command").arg(&query.sql))?;
        let rows: Vec<Row> =
            printed.lines().map(|line| line.split('|').map(|v| Some(v.to_owned())).collect()).collect();
        require(query, tpch::compare_with_published(query, &rows)?)
    })?;
    server.finish()
}

/// Checks every query, however many fail.
fn check_each(queries: &[Query], check: impl Fn(usize, &Query) -> Result<()>) -> Result<()> {
    let failure = |(index, query): (usize, &Query)| Some(format!("{}: {:#}", query.name, check(index, query).err()?));
    let failures: Vec<String> = queries.iter().enumerate().filter_map(failure).collect();
    ensure!(failures.is_empty(), "{} of {} failed\n{}", failures.len(), queries.len(), failures.join("\n"));
    Ok(())
}

fn require(query: &Query, agreement: Agreement) -> Result<()> {
    match agreement {
        Agreement::Same => Ok(()),
        Agreement::Reordered if query.has_ties => Ok(()),
        Agreement::Reordered => anyhow::bail!("the right rows in the wrong order"),
        Agreement::Different(difference) => anyhow::bail!(difference),
    }
}
