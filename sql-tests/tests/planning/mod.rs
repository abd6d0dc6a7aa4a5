//! What plans save in reading, measured on a partitioned lake, and what `EXPLAIN` says of it.

mod estimates;
mod filters;
mod statistics;

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use libtest_mimic::Trial;
use oribi_sql_tests::plans::{explained, nodes, scan};
use oribi_sql_tests::{Client, Server, trials};
use tempfile::TempDir;

pub fn trials() -> Vec<Trial> {
    let own = trials!("planning": metadata_queries_read_nothing, inexact_footers_answer_nothing, runtime_filters_skip_partitions, explain_options_apply, explain_says_what_never_ran, planning_obeys_the_timeout);
    [own, estimates::trials(), filters::trials(), statistics::trials()].into_iter().flatten().collect()
}

fn write(client: &Client, lake: &Path, file: &str, query: &str) -> Result<()> {
    client.execute(&format!("COPY ({query}) TO '{}/{file}.parquet' (FORMAT parquet)", lake.display()))?;
    Ok(())
}

/// Sales on ten days, of which the last has a file but no rows, and a calendar with many more.
fn serve() -> Result<(Server, TempDir)> {
    let (lake, writer) = (TempDir::new()?, Server::builder().start()?);
    let client = writer.connect()?;
    let copy = |query: &str, file: &str| write(&client, lake.path(), file, query);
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

fn runtime_filters_skip_partitions() -> Result<()> {
    let (server, _lake) = serve()?;
    let (client, sql) = (server.connect()?, "SELECT sum(item) FROM sales JOIN days ON day = id WHERE id + 0 = 5");
    let plan = explained(&client, "ANALYZE", sql)?;
    let sales = scan(&plan, "sales")?;
    ensure!(sales["Actual Rows"] == 100 && sales["Files skipped"] == "9", "{sales:#}");
    ensure!(
        sales["Unfiltered Rows"] == 900 && sales["Plan Rows"].as_u64().is_some_and(|rows| (34..=300).contains(&rows)),
        "{sales:#}"
    );
    client.execute("SET oribi.runtime_filters = off")?;
    let plan = explained(&client, "ANALYZE", sql)?;
    ensure!(scan(&plan, "sales")?["Actual Rows"] == 900, "{plan:#}");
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
        ensure!(explained(&client, with, "SELECT 1")?["Plan"].get(key).is_some(), "{with} gives no {key}");
        ensure!(explained(&client, without, "SELECT 1")?["Plan"].get(key).is_none(), "{without} gives {key}");
    }
    server.finish()
}

fn explain_says_what_never_ran() -> Result<()> {
    let (server, _lake) = serve()?;
    let (client, sql) = (server.connect()?, "SELECT sum(item) FROM sales JOIN days ON day = id WHERE id + 0 = -5");
    let plan = explained(&client, "ANALYZE", sql)?;
    let skipped = nodes(&plan).into_iter().filter(|node| node["Actual Loops"] == 0).collect_vec();
    ensure!(skipped == [scan(&plan, "sales")?], "{plan:#}");
    let lines = client.lines(&format!("EXPLAIN ANALYZE {sql}"))?;
    ensure!(
        lines.iter().any(|line| line.contains("Scan on sales") && line.ends_with("(never executed)")),
        "{lines:#?}"
    );
    server.finish()
}

/// `EXPLAIN` never waits for anything, so only the planner itself can notice.
fn planning_obeys_the_timeout() -> Result<()> {
    let (server, _lake) = serve()?;
    let client = server.connect()?;
    let joins = (1..60).map(|i| format!("JOIN days d{i} ON d{i}.id = d0.id + {i}")).join(" ");
    let sql =
        format!("EXPLAIN {}", std::iter::repeat_n(format!("SELECT 1 FROM days d0 {joins}"), 10).join(" UNION ALL "));
    client.execute("SET statement_timeout = 1")?;
    ensure!(client.error(&sql)?.code == "57014");
    server.finish()
}
