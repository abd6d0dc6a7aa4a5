//! How far the planner's estimates of joins are from the rows that they give, and how long it takes.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use oribi_sql_tests::Server;
use oribi_sql_tests::plans::Estimates;
use oribi_sql_tests::workload::Query;

use crate::report::geometric_mean;

pub fn run(lake: &Path, queries: &[Query], warmups: usize) -> Result<()> {
    let server = Server::builder().lake(lake).start()?;
    let estimates = Estimates::measure(&server.connect()?, queries, warmups)?;
    let (joins, median, high) = (estimates.errors.len(), estimates.percentile(0.5), estimates.percentile(0.95));
    println!("{joins} joins: the median error is {median:.2}x, and the 95th percentile {high:.1}x");
    let worst = estimates.errors.iter().rev().unique_by(|(_, name)| name).take(5);
    println!("worst: {}", worst.map(|(error, name)| format!("{name} {error:.0}x")).join(", "));
    let milliseconds = estimates.milliseconds.into_iter().map(Some).collect_vec();
    println!("planning takes {:.2} ms (geometric mean)", geometric_mean(&milliseconds).unwrap_or(f64::NAN));
    server.finish()
}
