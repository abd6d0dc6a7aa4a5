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

fn queries() -> Result<Vec<Query>> {
    let path = cached("tpcds-queries.json", |path| {
        Ok(fs::write(path, output_of(python().arg(source_folder().join("workloads/tpcds/texts.py")))?)?)
    })?;
    let texts: Vec<String> = serde_json::from_slice(&fs::read(path)?)?;
    let query = |(number, sql): (usize, String)| {
        // Peers divide in floating point, where 41 / 40 falls just short of 1.025 and would round down.
        let peer_sql = sql.replace("round(", "round(1e-10 + ");
        Query { peer_sql, ..Query::new(format!("q{number}"), sql) }
    };
    Ok((1..).zip(texts).map(query).collect())
}
