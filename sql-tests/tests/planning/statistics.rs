//! What `ANALYZE` stores, and what is learnt without it.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use oribi_sql_tests::plans::{explained, scan};
use oribi_sql_tests::{Client, Server, trials};
use tempfile::TempDir;

use super::write;

pub fn trials() -> Vec<Trial> {
    trials!("planning/statistics": analyze_reads_only_new_partitions, part_of_a_table_speaks_for_the_rest)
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
