//! What plans save in reading, measured on a partitioned lake, and what `EXPLAIN` says of it.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use oribi_sql_tests::{Client, Server, trials};
use serde_json::Value;
use tempfile::TempDir;

pub fn trials() -> Vec<Trial> {
    trials!("planning": metadata_queries_read_nothing, inexact_footers_answer_nothing, runtime_filters_skip_partitions, explain_options_apply)
}

/// Sales on ten days, of which the last has a file but no rows, and a calendar with many more.
fn serve() -> Result<(Server, TempDir)> {
    let (lake, writer) = (TempDir::new()?, Server::builder().start()?);
    let client = writer.connect()?;
    let copy = |query: &str, file: &str| {
        client.execute(&format!("COPY ({query}) TO '{}/{file}.parquet' (FORMAT parquet)", lake.path().display()))
    };
    for day in 1..=10 {
        let rows = format!(
            "SELECT nullif(i, 7) + {day} AS item, CASE i WHEN 5 THEN 'NaN' ELSE i::float8 END AS weight, repeat('x', 9000) || i AS note
             FROM generate_series(1, 100) i WHERE {day} < 10"
        );
        copy(&rows, &format!("sales/day={day}/0"))?;
    }
    copy("SELECT i::bigint AS id, i % 5 = 0 AS holiday FROM generate_series(1, 1000) i", "days")?;
    Ok((Server::builder().lake(lake.path()).start()?, lake))
}

fn metadata_queries_read_nothing() -> Result<()> {
    let (server, _lake) = serve()?;
    let (client, read) = (server.connect()?, || server.metric("oribi_storage_read_bytes_total"));
    let cases = [
        ("SELECT count(*), count(item), min(item), max(item) FROM sales", "900\t891\t2\t109"),
        ("SELECT min(day), max(day), count(DISTINCT day), count(*) FROM sales WHERE day > 2", "3\t9\t7\t700"),
        ("SELECT day % 2, count(*) FILTER (WHERE day < 4) FROM sales GROUP BY 1 ORDER BY 1", "0\t100\n1\t200"),
        ("SELECT DISTINCT day FROM sales WHERE day > 8", "9"),
        ("SELECT count(*), max(day) FROM sales WHERE day = 10", "0\tNULL"),
    ];
    let before = read()?;
    for setting in ["on", "off"] {
        client.execute(&format!("SET oribi.metadata_queries = {setting}"))?;
        for (sql, expected) in cases {
            let found = client.lines(sql)?.join("\n");
            ensure!(found == expected, "{sql} gave {found} with metadata {setting}");
        }
        ensure!((read()? == before) == (setting == "on"), "{} bytes read with metadata {setting}", read()? - before);
    }
    server.finish()
}

/// Footers leave NaN out of a float's bounds, and cut long strings short.
fn inexact_footers_answer_nothing() -> Result<()> {
    let (server, _lake) = serve()?;
    let client = server.connect()?;
    ensure!(client.value("SELECT max(weight) FROM sales")? == "NaN");
    ensure!(client.value("SELECT right(max(note), 3) FROM sales")? == "x99");
    server.finish()
}

fn explained(client: &Client, options: &str, sql: &str) -> Result<Value> {
    let document: Value = serde_json::from_str(&client.value(&format!("EXPLAIN ({options}, FORMAT JSON) {sql}"))?)?;
    Ok(document[0]["Plan"].clone())
}

fn scan<'a>(plan: &'a Value, table: &str) -> Option<&'a Value> {
    if plan["Relation Name"] == table {
        Some(plan)
    } else {
        plan["Plans"].as_array()?.iter().find_map(|input| scan(input, table))
    }
}

fn runtime_filters_skip_partitions() -> Result<()> {
    let (server, _lake) = serve()?;
    let (client, sql) = (server.connect()?, "SELECT sum(item) FROM sales JOIN days ON day = id WHERE id + 0 = 5");
    let plan = explained(&client, "ANALYZE", sql)?;
    let sales = scan(&plan, "sales").context("no scan of sales")?;
    ensure!(sales["Actual Rows"] == 100 && sales["Files skipped"] == "9", "{sales:#}");
    ensure!(
        sales["Unfiltered Rows"] == 900 && sales["Plan Rows"].as_u64().is_some_and(|rows| (34..=300).contains(&rows)),
        "{sales:#}"
    );
    client.execute("SET oribi.runtime_filters = off")?;
    let plan = explained(&client, "ANALYZE", sql)?;
    ensure!(scan(&plan, "sales").is_some_and(|sales| sales["Actual Rows"] == 900), "{plan:#}");
    server.finish()
}

fn explain_options_apply() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    for (with, without, key) in [
        ("COSTS", "COSTS OFF", "Total Cost"),
        ("ANALYZE", "ANALYZE, TIMING OFF", "Actual Time"),
        ("VERBOSE", "COSTS", "Output"),
    ] {
        ensure!(explained(&client, with, "SELECT 1")?.get(key).is_some(), "{with} gives no {key}");
        ensure!(explained(&client, without, "SELECT 1")?.get(key).is_none(), "{without} gives {key}");
    }
    server.finish()
}
