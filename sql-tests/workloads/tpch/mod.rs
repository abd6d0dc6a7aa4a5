//! TPC-H. The templates and the answers at scale 1 come from the `tpchgen` crate.

use anyhow::{Context, Result};
use tpchgen::q_and_a::{answers_sf1, queries};

use super::{Query, Workload, generate_tpc};
use crate::Row;
use crate::answer::{Agreement, compare, floats_agree};

pub static WORKLOAD: Workload = Workload {
    name: "tpch",
    test_scale: 0.01,
    generate: |scale, folder| generate_tpc("tpch", scale, folder),
    queries: |scale| (1..=22).map(|number| query(number, scale)).collect(),
};

/// The specification's validation values for each query's `:1`, `:2` and so on.
const PARAMETERS: [&[&str]; 22] = [
    &["90"],
    &["15", "BRASS", "EUROPE"],
    &["BUILDING", "1995-03-15"],
    &["1993-07-01"],
    &["ASIA", "1994-01-01"],
    &["1994-01-01", "0.06", "24"],
    &["FRANCE", "GERMANY"],
    &["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
    &["green"],
    &["1993-10-01"],
    &["GERMANY", ":fraction"],
    &["MAIL", "SHIP", "1994-01-01"],
    &["special", "requests"],
    &["1995-09-01"],
    &["1996-01-01"],
    &["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"],
    &["Brand#23", "MED BOX"],
    &["300"],
    &["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"],
    &["forest", "1994-01-01", "CANADA"],
    &["SAUDI ARABIA"],
    &["13", "31", "23", "29", "30", "18", "17"],
];

/// Gives the template of query `number` its parameters and its row limit, which the specification lists beside it.
pub(super) fn complete(template: &str, number: usize, scale: f64) -> Query {
    // From the last, so that `:1` does not match the start of `:10`.
    let values = PARAMETERS[number - 1].iter().enumerate().rev();
    let sql = values.fold(template.to_owned(), |sql, (index, value)| sql.replace(&format!(":{}", index + 1), value));
    let limit = match number {
        2 | 18 | 21 => "\nlimit 100",
        3 => "\nlimit 10",
        10 => "\nlimit 20",
        _ => "",
    };
    let sql = sql.replace(":fraction", &format!("{:.10}", 0.0001 / scale)) + limit;
    Query { has_ties: number == 11, ..Query::new(format!("q{number}"), sql) }
}

fn query(number: usize, scale: f64) -> Result<Query> {
    let template = queries::query(number as i32).context("TPC-H has 22 queries")?.trim().trim_end_matches(';');
    let template = match number {
        1 => template.replace("day (3)", "day"),
        15 => view_as_common_table(&template.replace(":s", "")).context("query 15 creates a view and reads it")?,
        _ => template.to_owned(),
    };
    Ok(complete(&template, number, scale))
}

fn view_as_common_table(sql: &str) -> Option<String> {
    let mut statements = sql.split(';');
    let (name, definition) = statements.next()?.strip_prefix("create view")?.split_once(" as\n")?;
    Some(format!("with{name} as (\n{definition}){}", statements.next()?))
}

/// Compares the rows of a query at scale 1 with the published answer, which is padded and rounded to two places.
pub fn compare_with_published(query: &Query, rows: &[Row]) -> Result<Agreement> {
    let number = query.name.trim_start_matches('q').parse()?;
    let lines = answers_sf1::answer(number).context("TPC-H has 22 queries")?.trim().lines().skip(1);
    let published: Vec<Row> = lines.map(|line| line.split('|').map(|v| Some(v.trim().to_owned())).collect()).collect();
    Ok(compare(rows, &published, |column, actual, expected| match (number, column) {
        // The crate's copy of this column has lost the last two digits of each key.
        (11, 0) => actual.get(..actual.len().saturating_sub(2)) == Some(expected),
        // The published 348406.02 is three cents short of the exact quotient.
        (17, 0) => floats_agree(actual, expected, 0.0, 0.04),
        _ => actual.trim() == expected || floats_agree(actual, expected, 0.0, 0.0051),
    }))
}
