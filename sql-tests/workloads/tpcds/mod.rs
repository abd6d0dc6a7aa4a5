//! TPC-DS.

use std::fs;

use anyhow::Result;

use super::{Query, Workload, cached, generate_tpc};
use crate::{output_of, python, source_folder};

pub static WORKLOAD: Workload = Workload {
    name: "tpcds",
    test_scale: 0.1,
    generate: |scale, folder| generate_tpc("tpcds", scale, folder),
    queries: |_| queries(),
};

/// The queries whose `ORDER BY` does not settle the order of their rows.
const TIES: &[usize] = &[];

fn queries() -> Result<Vec<Query>> {
    let path = cached("tpcds-queries.json", |path| {
        Ok(fs::write(path, output_of(python().arg(source_folder().join("workloads/tpcds/texts.py")))?)?)
    })?;
    let texts: Vec<String> = serde_json::from_slice(&fs::read(path)?)?;
    let query = |(number, sql)| Query { has_ties: TIES.contains(&number), ..Query::new(format!("q{number}"), sql) };
    Ok((1..).zip(texts).map(query).collect())
}
