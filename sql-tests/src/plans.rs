//! Plans as `EXPLAIN` gives them, and how good their estimates are.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::Client;
use crate::workload::Query;

/// The document of `EXPLAIN` with these options.
pub fn explained(client: &Client, options: &str, sql: &str) -> Result<Value> {
    let document: Value = serde_json::from_str(&client.value(&format!("EXPLAIN ({options}, FORMAT JSON) {sql}"))?)?;
    Ok(document[0].clone())
}

/// Every node of a document's plan, each before its inputs.
pub fn nodes(document: &Value) -> Vec<&Value> {
    let (mut nodes, mut pending) = (Vec::new(), vec![&document["Plan"]]);
    while let Some(node) = pending.pop() {
        nodes.push(node);
        pending.extend(node["Plans"].as_array().into_iter().flatten().rev());
    }
    nodes
}

pub fn scan<'a>(document: &'a Value, table: &str) -> Result<&'a Value> {
    let found = nodes(document).into_iter().find(|node| node["Relation Name"] == table);
    found.with_context(|| format!("no scan of {table} in {document:#}"))
}

/// How many times too high or too low a node's estimate was. No rows count as one.
pub fn error(node: &Value) -> f64 {
    let [estimated, actual] = ["Plan Rows", "Actual Rows"].map(|key| node[key].as_f64().unwrap_or(0.0).max(1.0));
    (estimated / actual).max(actual / estimated)
}

/// The estimates of a workload's joins.
pub struct Estimates {
    /// The [`error`] of each join that ran, and the name of its query, in ascending order.
    pub errors: Vec<(f64, String)>,
    /// The time that planning each query took.
    pub milliseconds: Vec<f64>,
}

impl Estimates {
    /// Runs each query so many times first.
    pub fn measure(client: &Client, queries: &[Query], warmups: usize) -> Result<Estimates> {
        for query in std::iter::repeat_n(queries, warmups).flatten() {
            client.execute(&query.sql)?;
        }
        let (mut errors, mut milliseconds) = (Vec::new(), Vec::new());
        for query in queries {
            let document = explained(client, "ANALYZE, SUMMARY", &query.sql)?;
            let is_join = |node: &&Value| node["Node Type"].as_str().is_some_and(|kind| kind.ends_with("Join"));
            let joins = nodes(&document).into_iter().filter(is_join).filter(|node| node["Actual Loops"] != 0);
            errors.extend(joins.map(|join| (error(join), query.name.clone())));
            milliseconds.extend(document["Planning Time"].as_f64());
        }
        errors.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Estimates { errors, milliseconds })
    }

    /// The error that this share of the joins does not exceed.
    pub fn percentile(&self, share: f64) -> f64 {
        let rank = (self.errors.len() as f64 * share).ceil() as usize;
        self.errors.get(rank.saturating_sub(1)).map_or(1.0, |(error, _)| *error)
    }
}
