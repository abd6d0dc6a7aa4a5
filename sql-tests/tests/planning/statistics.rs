//! What `ANALYZE` stores, and what is learnt without it.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use oribi_sql_tests::plans::{error, explained, nodes, scan};
use oribi_sql_tests::{Client, Server, trials};
use serde_json::Value;
use tempfile::TempDir;

use super::write;

pub fn trials() -> Vec<Trial> {
    trials!("planning/statistics": analyze_reads_only_new_partitions, part_of_a_table_speaks_for_the_rest, samples_of_keys_tell_unrelated_tables, rows_in_runs_go_together, only_a_proved_key_spares_grouping)
}

/// Each day has 1,000 visitors of its own, who come five times. Half of the visits are to one page.
fn add_day(client: &Client, lake: &TempDir, day: u32) -> Result<()> {
    let rows = format!(
        "SELECT md5((i % 1000 + {day} * 1000)::text) AS visitor, CASE WHEN i % 2 = 0 THEN 'home' ELSE 'p' || i % 400 END AS page
         FROM generate_series(1, 5000) i"
    );
    write(client, lake.path(), &format!("visits/day={day}/0"), &rows)
}

/// Checks the estimates of the distinct visitors and of the visits to the one page, which footers cannot tell.
fn check_estimates(client: &Client, days: f64, tolerance: f64) -> Result<()> {
    let visitors = explained(client, "COSTS", "SELECT DISTINCT visitor FROM visits")?;
    let visits = explained(client, "COSTS", "SELECT 1 FROM visits WHERE page = 'home'")?;
    for (node, rows) in [(&visitors["Plan"], days * 1000.0), (scan(&visits, "visits")?, days * 2500.0)] {
        let estimate = node["Plan Rows"].as_f64().context("no estimate")?;
        ensure!((estimate / rows - 1.0).abs() < tolerance, "{estimate} for {rows} rows: {node:#}");
    }
    Ok(())
}

fn analyze_reads_only_new_partitions() -> Result<()> {
    let (lake, writer) = (TempDir::new()?, Server::builder().start()?);
    (1..=8).try_for_each(|day| add_day(&writer.connect()?, &lake, day))?;
    let mut server = Server::builder().lake(lake.path()).start()?;
    // Restarting empties the caches, so what is known afterwards comes from the catalog.
    let mut analyze = |days: f64| {
        server.restart()?;
        let before = server.metric(r#"oribi_cache_misses_total{tier="column"}"#).unwrap_or(0.0);
        server.connect()?.execute("COMPUTE INCREMENTAL STATS visits")?;
        let blocks = server.metric(r#"oribi_cache_misses_total{tier="column"}"#)? - before;
        server.restart()?;
        check_estimates(&server.connect()?, days, 0.2)?;
        anyhow::Ok(blocks)
    };
    let for_eight = analyze(8.0)?;
    ensure!(for_eight > 0.0 && analyze(8.0)? == 0.0);
    (9..=12).try_for_each(|day| add_day(&writer.connect()?, &lake, day))?;
    ensure!(analyze(12.0)? == for_eight / 2.0);
    // Too much has gone for the sketches to stand.
    (1..=4).try_for_each(|day| std::fs::remove_dir_all(lake.path().join(format!("visits/day={day}"))))?;
    ensure!(analyze(8.0)? == for_eight);
    server.finish()
}

fn part_of_a_table_speaks_for_the_rest() -> Result<()> {
    let (lake, writer) = (TempDir::new()?, Server::builder().start()?);
    (1..=8).try_for_each(|day| add_day(&writer.connect()?, &lake, day))?;
    let server = Server::builder().lake(lake.path()).start()?;
    let client = server.connect()?;
    ensure!(check_estimates(&client, 8.0, 0.2).is_err(), "the footers alone were enough");
    client.execute("SELECT max(visitor || page) FROM visits WHERE day <= 2")?;
    check_estimates(&client, 8.0, 0.2)?;
    server.finish()
}

/// The measured plan of a query that has run often enough for its columns to have been observed.
fn warmed(client: &Client, sql: &str) -> Result<Value> {
    (0..2).try_for_each(|_| client.execute(sql).map(drop))?;
    explained(client, "ANALYZE", sql)
}

fn of_kind<'a>(plan: &'a Value, kind: &str) -> Vec<&'a Value> {
    nodes(plan).into_iter().filter(|node| node["Node Type"].as_str().is_some_and(|it| it.ends_with(kind))).collect()
}

/// Returns are of sales, and wishes are not, though both have the same counts of customers and items.
fn samples_of_keys_tell_unrelated_tables() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    client.execute(
        "CREATE TABLE sales AS SELECT i % 2999 AS customer, i % 1009 AS item FROM generate_series(1, 40000) i;
         CREATE TABLE returns AS SELECT i % 2999 AS customer, i % 1009 AS item FROM generate_series(1, 40000, 4) i;
         CREATE TABLE wishes AS SELECT i % 2999 AS customer, i * i % 7919 % 1009 AS item FROM generate_series(1, 40000, 4) i",
    )?;
    for table in ["returns", "wishes"] {
        let plan = warmed(&client, &format!("SELECT count(*) FROM sales JOIN {table} USING (customer, item)"))?;
        ensure!(error(of_kind(&plan, "Join")[0]) < 3.0, "{plan:#}");
    }
    server.finish()
}

/// Each order has 20 lines with one customer and one shop. So a shop keeps few customers, and an item keeps most.
fn rows_in_runs_go_together() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    client.execute(
        "CREATE TABLE lines AS
         SELECT i / 20 * 37 % 2003 AS customer, i / 20 % 10 AS shop, i % 10 AS item FROM generate_series(1, 40000) i ORDER BY i",
    )?;
    for column in ["shop", "item"] {
        let plan = warmed(&client, &format!("SELECT DISTINCT customer FROM lines WHERE {column} = 3"))?;
        ensure!(error(&plan["Plan"]) < 1.5, "{plan:#}");
    }
    server.finish()
}

fn only_a_proved_key_spares_grouping() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    client.execute(
        "CREATE TABLE customers AS SELECT i * 7 % 3001 AS id, 'c' || i % 1500 AS name FROM generate_series(1, 3000) i;
         CREATE TABLE orders AS SELECT i % 2500 AS customer, nullif(i % 7, 0) AS price FROM generate_series(1, 50000) i",
    )?;
    let totals = |key: &str| {
        format!(
            "SELECT {key} AS id, name, sum(price), count(price), count(price) FILTER (WHERE name < 'c2'), max(price)
             FROM customers LEFT JOIN orders ON customer = id GROUP BY 1, 2 ORDER BY 1, 2"
        )
    };
    // A repeat among the inline rows, the same in a file, none, and two NULLs.
    for (change, aggregates) in [
        ("SELECT 1", 1),
        ("INSERT INTO customers VALUES (7, 'c1')", 2),
        ("VACUUM FULL customers", 2),
        ("DELETE FROM customers WHERE id = 7", 1),
        ("UPDATE customers SET id = NULL, name = 'c0' WHERE id IN (14, 21)", 2),
    ] {
        client.execute(change)?;
        let plan = warmed(&client, &totals("id"))?;
        ensure!(of_kind(&plan, "Aggregate").len() == aggregates, "after {change}: {plan:#}");
        ensure!(client.lines(&totals("id"))? == client.lines(&totals("id + 0"))?, "after {change}");
    }
    server.finish()
}
