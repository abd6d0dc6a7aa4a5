//! Parquet as other tools leave it, on every store.

mod cases;
mod conformance;
mod decoding;
mod freshness;
mod s3;
mod stand_ins;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use oribi_sql_tests::{Client, Trial};

pub fn trials() -> Vec<Trial> {
    let areas =
        [cases::trials, conformance::trials, decoding::trials, freshness::trials, s3::trials, stand_ins::trials];
    areas.into_iter().flat_map(|trials| trials()).collect()
}

/// The lake that a script in `lakes/` writes. It is shared, so tests change only copies.
fn generated(script: &str) -> Result<PathBuf> {
    oribi_sql_tests::workload::scripted_lake(script)
}

/// Checks the rows of a query, given with `|` between cells and `;` between rows.
fn expect(client: &Client, sql: &str, expected: &str) -> Result<()> {
    let actual = client.lines(sql).map_err(|error| anyhow::anyhow!("{sql}: {error}"))?.join(";").replace('\t', "|");
    ensure!(actual == expected, "{sql}: got {actual}, not {expected}");
    Ok(())
}

fn expect_error(client: &Client, sql: &str, code: &str, mention: &str) -> Result<()> {
    let error = client.error(sql)?;
    ensure!(error.code == code && error.message.contains(mention), "{sql}: got {error}, not {code} on {mention}");
    Ok(())
}

/// Fails with every failure, so that one run shows them all.
fn all(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
