//! Files from the Parquet project's own collection, against what other readers find in them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use oribi_sql_tests::answer::decimals_equal;
use oribi_sql_tests::{Client, Server, Trial, trial_if_shared};
use serde_json::Value as Json;

use super::{all, expect};

pub fn trials() -> Vec<Trial> {
    vec![trial_if_shared("lake/other_writers_files_read_right", "conformance/parquet", check_folder)]
}

fn check_folder(folder: &Path) -> Result<()> {
    let server = Server::builder().lake(folder).start()?;
    let client = server.connect()?;
    let names: Vec<_> = fs::read_dir(folder)?.map_ok(|entry| entry.file_name().display().to_string()).try_collect()?;
    let tables: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(".json")).collect();
    ensure!(!tables.is_empty(), "there are no files");
    all(tables.into_iter().map(|table| {
        let expected = serde_json::from_slice(&fs::read(folder.join(format!("{table}.json")))?)?;
        check_table(&client, table, &expected).context(table.to_owned())
    }))?;
    server.finish()
}

fn check_table(client: &Client, table: &str, expected: &Json) -> Result<()> {
    expect(client, &format!("SELECT count(*) FROM \"{table}\""), &expected["row_count"].to_string())?;
    let rows = expected.get("rows").unwrap_or(&expected["first_rows"]).as_array().context("no rows")?;
    for (index, column) in expected["columns"].as_array().context("no columns")?.iter().enumerate() {
        let name = format!("\"{}\"", column["name"].as_str().context("no name")?);
        let check = |expression: String, wanted: Vec<&Json>| {
            let sql = format!("SELECT coalesce(to_json({expression})::text, 'null') FROM \"{table}\"");
            let actual: Vec<Json> = client.lines(&sql)?.iter().map(|line| serde_json::from_str(line)).try_collect()?;
            let agrees = actual.len() >= wanted.len() && actual.iter().zip(&wanted).all(|(a, b)| same(a, b));
            ensure!(agrees, "{sql}: got {:?}, not {wanted:?}", &actual[..actual.len().min(wanted.len())]);
            Ok(())
        };
        check(name.clone(), rows.iter().map(|row| &row[index]).collect())?;
        let aggregates = [
            ("count", format!("count({name})")),
            ("min", format!("min({name})")),
            ("max", format!("max({name})")),
            ("sum", format!("sum({name})")),
            ("distinct", format!("count(DISTINCT {name})")),
            ("true", format!("count(*) FILTER (WHERE {name})")),
        ];
        for (key, expression) in aggregates {
            column.get(key).map_or(Ok(()), |wanted| check(expression, vec![wanted]))?;
        }
    }
    Ok(())
}

/// The expected form has decimals and timestamps as strings, and maps as lists of pairs.
fn same(actual: &Json, expected: &Json) -> bool {
    let text = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    match (actual, expected) {
        (Json::Number(a), Json::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Json::Number(a), Json::String(b)) => decimals_equal(&a.to_string(), b),
        (Json::String(a), Json::String(b)) => {
            a == b || a.replacen('T', " ", 1) == b.trim_end_matches('0') || a.replacen('T', " ", 1) == *b
        }
        (Json::Array(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && b.iter().all(|(key, b)| a.get(key).is_some_and(|a| same(a, b)))
        }
        (Json::Object(a), Json::Array(pairs)) => {
            a.len() == pairs.len() && pairs.iter().all(|pair| a.get(&text(&pair[0])).is_some_and(|a| same(a, &pair[1])))
        }
        _ => actual == expected,
    }
}
