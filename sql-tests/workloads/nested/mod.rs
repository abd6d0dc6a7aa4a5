//! TPC-H with its child tables nested in their parents: customers hold orders, which hold line items; suppliers hold
//! their parts; regions hold nations. The questions, and so the answers, are those of flat TPC-H.

use std::path::Path;

use anyhow::Result;
use regex::{Captures, Regex};

use super::{Layout, Query, Workload, named_queries, run_generator, tpch};

pub static WORKLOAD: Workload = Workload { name: "nested", test_scale: 0.01, generate, queries };

fn generate(scale: f64, folder: &Path) -> Result<()> {
    run_generator("nested/generate.py", tpch::WORKLOAD.lake(scale, Layout::Generated)?, folder)
}

fn queries(scale: f64) -> Result<Vec<Query>> {
    let query = |(number, template): (usize, Query)| {
        let query = tpch::complete(&template.sql, number, scale);
        Ok(Query { peer_sql: without_paths(&query.sql)?, ..query })
    };
    (1..).zip(named_queries(include_str!("queries.sql"))).map(query).collect()
}

/// Peers have no paths in `FROM`. They get `unnest` in select lists, which DuckDB runs far faster than a lateral join:
/// `customer c, c.c_orders o` becomes `(SELECT *, unnest(c_orders) AS o FROM customer) c`.
fn without_paths(sql: &str) -> Result<String> {
    const PATH: &str = r"\w+\.(c_orders|o_lineitems|s_partsupps|r_nations) (\w+)";
    let path = Regex::new(PATH)?;
    let joined = Regex::new(&format!(r"(customer|supplier|region) (\w+)((?:, {PATH})+)"))?;
    let sql = joined.replace_all(sql, |chain: &Captures| {
        let (mut relation, mut parent) = (chain[1].to_owned(), String::new());
        for step in path.captures_iter(&chain[3]) {
            relation = format!("(SELECT *, unnest({parent}{}) AS {} FROM {relation})", &step[1], &step[2]);
            parent = format!("{}.", &step[2]);
        }
        format!("{relation} {}", &chain[2])
    });
    let correlated = |path: &Captures| format!("(SELECT unnest({})", path[0].replace(' ', ") AS "));
    Ok(path.replace_all(&sql, correlated).into_owned())
}
