//! Runtime filters: what they leave unread, and what the planner expects of them.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use oribi_sql_tests::plans::{error, explained, nodes, scan};
use oribi_sql_tests::{Server, trials};
use serde_json::Value;
use tempfile::TempDir;

use super::write;

pub fn trials() -> Vec<Trial> {
    trials!("planning/filters": a_calendar_prunes_sales_and_their_cost, strings_skip_partitions_and_row_groups, every_type_of_key_filters)
}

/// What a scan says that runtime filters did: `count(scan, "Files skipped")`.
fn count(scan: &Value, what: &str) -> u64 {
    let counts = scan.as_object().into_iter().flatten().filter(|(key, _)| key.starts_with(&format!("{what} by RF")));
    counts.filter_map(|(_, count)| count.as_str()?.parse::<u64>().ok()).sum()
}

/// The shape of TPC-DS Q3: a year of daily partitions, one month of each year of a long calendar, and a few of many items.
/// The sales of those items are fewer than the calendar's days, so only skipping partitions makes it right to build those.
fn a_calendar_prunes_sales_and_their_cost() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    client.execute(
        "CREATE TABLE sales PARTITIONED BY (day) AS
             SELECT i * 7 % 2003 AS item, i AS price, 20000 + i % 360 AS day FROM generate_series(1, 180000) i;
         CREATE TABLE days AS SELECT i AS id, i / 30 % 12 AS month, i / 360 AS year FROM generate_series(1, 36000) i;
         CREATE TABLE items AS SELECT i AS id, i * 31 % 199 AS maker, 'brand' || i % 7 AS brand FROM generate_series(0, 2002) i",
    )?;
    let sql = "SELECT year, brand, sum(price) FROM days, sales, items
               WHERE days.id = day AND items.id = item AND maker = 128 AND month = 11 GROUP BY 1, 2";
    let cost = |plan: &Value| plan["Plan"]["Total Cost"].as_f64().context("no cost");
    // From footers alone, and then with what the first run has read.
    for _ in 0..2 {
        client.execute("SET oribi.runtime_filters = on")?;
        let with = explained(&client, "ANALYZE", sql)?;
        let sales = scan(&with, "sales")?;
        ensure!(error(sales) < 3.0 && sales["Unfiltered Rows"] == 180_000, "{with:#}");
        ensure!(count(sales, "Files skipped") == 330 && sales["Row groups read"] == "30", "{with:#}");
        client.execute("SET oribi.runtime_filters = off")?;
        let without = explained(&client, "COSTS", sql)?;
        ensure!(cost(&with)? * 5.0 < cost(&without)?, "{with:#}\n{without:#}");
    }
    server.finish()
}

fn strings_skip_partitions_and_row_groups() -> Result<()> {
    let (lake, writer) = (TempDir::new()?, Server::builder().start()?);
    let client = writer.connect()?;
    for (number, country) in ["de", "fr", "it", "jp", "__HIVE_DEFAULT_PARTITION__"].into_iter().enumerate() {
        let rows = format!("SELECT '{number}-' || i % 500 AS city FROM generate_series(1, 2000) i");
        write(&client, lake.path(), &format!("visits/country={country}/0"), &rows)?;
    }
    let places =
        "SELECT 'fr' AS code, '1-' || i AS name, i FROM generate_series(0, 399) i UNION ALL SELECT NULL, NULL, 0";
    write(&client, lake.path(), "places", places)?;
    let server = Server::builder().lake(lake.path()).start()?;
    let client = server.connect()?;
    for (condition, rows, skipped) in [
        ("country = code AND i = 0", 2000, "Files skipped"),
        // A list of strings, and then their range.
        ("city = name AND i < 3", 12, "Row groups skipped"),
        ("city = name AND i < 300", 1200, "Row groups skipped"),
    ] {
        let plan = explained(&client, "ANALYZE", &format!("SELECT 1 FROM visits, places WHERE {condition}"))?;
        ensure!(plan["Plan"]["Actual Rows"] == rows && count(scan(&plan, "visits")?, skipped) == 4, "{plan:#}");
    }
    server.finish()
}

/// Where a type has several forms of one value, the two sides use different ones.
fn every_type_of_key_filters() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    for (many, few) in [
        ("'key ' || i", "'key ' || i"),
        ("('a long key, kept out of line: ' || i)::varchar(50)", "'a long key, kept out of line: ' || i"),
        ("i::char(9)", "i::char(9)"),
        ("(i || '.50')::numeric", "(i || '.5')::numeric"),
        ("-(i::float8)", "0 - i::float8"),
        ("(i * 1e30)::numeric(38)", "(i * 1e30)::numeric(38)"),
        ("md5(i::text)::uuid", "md5(i::text)::uuid"),
        ("i::text::bytea", "i::text::bytea"),
        ("i * interval '24 hours'", "i * interval '1 day'"),
    ] {
        client.execute(&format!(
            "DROP TABLE IF EXISTS many, few;
             CREATE TABLE many AS SELECT {many} AS k FROM generate_series(0, 4999) i UNION ALL SELECT NULL;
             CREATE TABLE few AS SELECT {few} AS k, i FROM generate_series(0, 4999, 100) i UNION ALL SELECT NULL, 0"
        ))?;
        let plan = explained(&client, "ANALYZE", "SELECT 1 FROM many JOIN few USING (k) WHERE i < 4000")?;
        let joined = nodes(&plan).into_iter().find(|node| node["Node Type"] == "Join").context("no join")?;
        ensure!(joined["Actual Rows"] == 40 && count(scan(&plan, "many")?, "Rows dropped") > 4800, "{many}: {plan:#}");
    }
    server.finish()
}
