//! The estimates and join orders of whole workloads.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use libtest_mimic::Trial;
use oribi_sql_tests::plans::{Estimates, explained, nodes};
use oribi_sql_tests::workload::{self, Workload};
use oribi_sql_tests::{Client, Server, trial};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use regex::Regex;

const SHUFFLES: u64 = 3;
/// Subqueries that are computed together have their filters in the written order, which can shift an estimate.
const COST_TOLERANCE: f64 = 0.05;

pub fn trials() -> Vec<Trial> {
    let shuffled = |name| {
        trial(format!("planning/shuffled_from/{name}"), move || from_lists_have_no_order(workload::named(name)?))
    };
    vec![trial("planning/joins_are_estimated", joins_are_estimated), shuffled("tpch"), shuffled("tpcds")]
}

fn joins_are_estimated() -> Result<()> {
    let workload = workload::named("tpcds")?;
    let server = Server::builder().lake(workload.test_lake()?).start()?;
    let estimates = Estimates::measure(&server.connect()?, &workload.queries(workload.test_scale, &[])?, 2)?;
    let (median, high) = (estimates.percentile(0.5), estimates.percentile(0.95));
    let worst = estimates.errors.iter().rev().take(50).map(|(error, name)| format!("{name} {error:.0}")).join(", ");
    ensure!(estimates.errors.len() > 300 && median < 2.0 && high < 20.0, "{median} and {high}; the worst are {worst}");
    server.finish()
}

fn from_lists_have_no_order(workload: &Workload) -> Result<()> {
    let server = Server::builder().lake(workload.test_lake()?).start()?;
    let (client, queries) = (server.connect()?, workload.queries(workload.test_scale, &[])?);
    let token = Regex::new(r#"--.*|'[^']*'|"[^"]*"|[\w.]+|[<>=!|:]+|\S"#)?;
    let (mut changed, mut differing) = (0, Vec::new());
    for query in &queries {
        let tokens =
            token.find_iter(&query.sql).map(|token| token.as_str()).filter(|it| !it.starts_with("--")).collect_vec();
        let (order, cost) = shape(&client, &query.sql)?;
        for seed in 0..SHUFFLES {
            let sql = shuffled(&mut tokens.iter().copied(), &mut StdRng::seed_from_u64(seed));
            changed += usize::from(sql.split_whitespace().join("") != tokens.concat().split_whitespace().join(""));
            let (new_order, new_cost) = shape(&client, &sql)?;
            if new_order != order || (new_cost / cost - 1.0).abs() > COST_TOLERANCE {
                differing.push(format!("{} with seed {seed}, at {new_cost} for {cost}", query.name));
            }
        }
    }
    ensure!(
        changed > queries.len() && differing.is_empty(),
        "of {changed} shuffled queries, {differing:?} have other plans"
    );
    server.finish()
}

/// Each scan and join in order, and the cost of the whole.
fn shape(client: &Client, sql: &str) -> Result<(Vec<String>, f64)> {
    let plan = explained(client, "COSTS", sql)?;
    let nodes = nodes(&plan).into_iter().filter(|node| node["Node Type"] == "Scan" || node.get("Keys").is_some());
    let order = nodes.map(|node| format!("{} {}", node["Node Type"], node["Relation Name"])).collect();
    Ok((order, plan["Plan"]["Total Cost"].as_f64().context("no cost")?))
}

/// The text up to the parenthesis that closes it, with the items of each `FROM` list in a random order.
fn shuffled(tokens: &mut dyn Iterator<Item = &str>, random: &mut StdRng) -> String {
    const ENDS: [&str; 9] = ["where", "group", "having", "order", "limit", "union", "intersect", "except", ";"];
    let mut parts = Vec::new();
    while let Some(token) = tokens.next().filter(|token| *token != ")") {
        parts.push(if token == "(" { format!("({})", shuffled(tokens, random)) } else { token.to_owned() });
    }
    let mut text = Vec::new();
    for (index, clause) in parts.split(|part| part.eq_ignore_ascii_case("from")).enumerate() {
        let end = clause.iter().position(|part| ENDS.contains(&part.to_lowercase().as_str())).unwrap_or(clause.len());
        let (list, rest) = clause.split_at(if index == 0 { 0 } else { end });
        let mut items = list.split(|part| part == ",").map(|item| item.join(" ")).collect_vec();
        items.shuffle(random);
        text.push(format!("{} {}", items.join(", "), rest.join(" ")));
    }
    let from = parts.iter().find(|part| part.eq_ignore_ascii_case("from"));
    text.join(&format!(" {} ", from.map_or("", String::as_str)))
}
