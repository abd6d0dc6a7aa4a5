//! Every encoding under every kind of selection, pruning by index, and damaged bytes.

use std::fs;

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use oribi_sql_tests::{Client, Mode, Server, Trial, trials};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::{all, expect, generated};

const COLUMNS: [&str; 15] =
    ["id", "dice", "one", "small", "int", "key", "big", "real", "double", "d5", "d18", "d25", "tag", "note", "bytes"];
const FORMS: [&str; 12] = [
    "dictionary",
    "plain",
    "overflowed",
    "second_version",
    "deltas",
    "rare",
    "brotli",
    "lz4",
    "uncompressed",
    "large_pages",
    "duckdb_v1",
    "duckdb_v2",
];
/// All rows, scattered ones, a few, whole pages, pages in part, and the last row.
const SELECTIONS: [&str; 7] = [
    "true",
    "dice < 250",
    "dice < 9",
    "id BETWEEN 333 AND 665",
    "id BETWEEN 700 AND 1100 AND dice < 200",
    "id = 2999",
    "tag = 'é'",
];
const DAMAGED_FILES: usize = 300;

pub fn trials() -> Vec<Trial> {
    trials!("lake": both_decoders_agree, large_row_groups_read_right, indexes_prune, damage_is_an_error_that_names_the_file)
}

/// Lists go through the parquet crate's reader, and flat columns through ours.
fn both_decoders_agree() -> Result<()> {
    let server = Server::builder().lake(generated("forms")?).start()?;
    let client = server.connect_in(Mode::UNCACHED)?;
    let unwrapped = |table, form: fn(&str) -> String| {
        format!(
            "(SELECT {} FROM {table}) t",
            COLUMNS.iter().map(|name| format!("{} AS \"{name}\"", form(name))).join(", ")
        )
    };
    let reference = unwrapped("in_lists", |name| format!("\"{name}\"[1]"));
    let tables = [&FORMS.map(str::to_owned)[..], &[unwrapped("in_struct", |name| format!("(r).\"{name}\""))]].concat();
    for selection in SELECTIONS {
        let rows = |table: &str| client.lines(&format!("SELECT * FROM {table} WHERE {selection} ORDER BY id"));
        let expected = rows(&reference)?;
        ensure!(!expected.is_empty(), "{selection} selects nothing");
        all(tables.iter().map(|table| {
            let actual = rows(table).with_context(|| format!("{table} where {selection}"))?;
            let difference =
                actual.iter().zip_longest(&expected).find(|pair| pair.clone().both().is_none_or(|(a, b)| a != b));
            ensure!(difference.is_none(), "{table} where {selection}: {difference:?}");
            Ok(())
        }))?;
    }
    server.finish()
}

/// Each filter runs three times: on the few rows that are left, while the cache fills, and from the cache.
fn large_row_groups_read_right() -> Result<()> {
    const COMPUTED: &str = "(SELECT id, CASE WHEN id % 17 > 0 THEN id * 7 % 256 END AS dice, 't' || id % 11 AS tag
        FROM generate_series(0, 699999) id) t";
    let server = Server::builder().lake(generated("forms")?).start()?;
    let client = server.connect()?;
    for filter in ["dice = 255 AND tag > 't5' AND id / 3 > 99", "dice IS NULL", "true"] {
        let sql = |table| {
            format!(
                "SELECT tag, count(dice), sum(id * dice), max(id) FROM {table} WHERE {filter} GROUP BY 1 ORDER BY 1"
            )
        };
        let expected = client.lines(&sql(COMPUTED))?;
        for run in 1..=3 {
            ensure!(client.lines(&sql("large_groups"))? == expected, "run {run} of {filter} differs");
        }
    }
    server.finish()
}

fn rows_scanned(client: &Client, sql: &str) -> Result<u64> {
    let plan = client.lines(&format!("EXPLAIN ANALYZE {sql}"))?.join("\n");
    let (_, rest) = plan.split_once("Rows scanned").with_context(|| plan.clone())?;
    let digits = rest.trim_start_matches([':', '=', ' ']).chars().take_while(|c| c.is_ascii_digit() || *c == ',');
    Ok(digits.filter(char::is_ascii_digit).collect::<String>().parse()?)
}

fn indexes_prune() -> Result<()> {
    let server = Server::builder().lake(generated("forms")?).start()?;
    let client = server.connect_in(Mode::UNCACHED)?;
    let check = |sql: String, answer, scanned| {
        expect(&client, &sql, answer)?;
        let actual = rows_scanned(&client, &sql)?;
        ensure!(actual == scanned, "{sql} scanned {actual} rows, not {scanned}");
        Ok(())
    };
    let sought = iproduct!(["by_dictionary", "by_bloom"], ["n = 12", "s IN ('m2', 'q')", "d = 0.12"]);
    all(sought.map(|(table, test)| check(format!("SELECT sum(n) FROM {table} WHERE {test}"), "6000", 1500)))?;
    check("SELECT sum(id), count(dice) FROM overflowed WHERE id BETWEEN 700 AND 701".into(), "1401|2", 333)?;

    // Part of a row group must never be cached as the whole.
    let cached = server.connect()?;
    for sql in ["SELECT count(dice) FROM overflowed WHERE id = 700"; 3] {
        expect(&cached, sql, "1")?;
        expect(&cached, "SELECT count(dice), sum(id) FROM overflowed", "3000|4498500")?;
    }
    server.finish()
}

fn damage_is_an_error_that_names_the_file() -> Result<()> {
    let (sources, lake) = (generated("forms")?, tempfile::tempdir()?);
    let mut random = StdRng::seed_from_u64(6);
    for (number, form) in (0..DAMAGED_FILES).zip(["dictionary", "deltas", "second_version"].iter().cycle()) {
        let mut bytes = fs::read(sources.join(format!("small_{form}.parquet")))?;
        for _ in 0..random.random_range(1..12) {
            let position = random.random_range(0..bytes.len());
            bytes[position] = random.random();
        }
        fs::write(lake.path().join(format!("t{number}.parquet")), bytes)?;
    }
    let server = Server::builder().lake(lake.path()).start()?;
    let client = server.connect_in(Mode::UNCACHED)?;
    let mut refused = 0;
    // Damage to a value or a name, which no reader can see, leaves the query to succeed or to miss a column.
    all(iproduct!(0..DAMAGED_FILES, ["", "WHERE id > 140"]).map(|(number, filter)| {
        let Err(error) = client.query(&format!("SELECT * FROM t{number} {filter}")) else { return Ok(()) };
        refused += 1;
        let named = error.message.contains(&format!("t{number}.parquet")) || error.code.starts_with("42");
        ensure!(named && !error.is_bug(), "t{number}: {error}");
        Ok(())
    }))?;
    ensure!(refused > DAMAGED_FILES / 4, "only {refused} queries noticed the damage");
    server.finish()
}
