//! Runs one generated query everywhere, and shrinks it if the answers differ.

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;
use tokio_postgres::types::Type;

use super::tree::{Key, Node};
use super::{Sort, large};
use crate::answer::{Agreement, compare, decimals_agree, floats_agree};
use crate::{Client, Mode, Postgres, Rows, Server, SqlError};

/// Longer results are not compared.
const MAX_ROWS: usize = 30_000;
const QUERY_CANCELED: &str = "57014";
const OUT_OF_MEMORY: &str = "53200";
/// How many smaller queries are tried for one failure.
const MAX_SHRINK_STEPS: usize = 400;

pub struct Case {
    pub query: Node,
    pub family: Family,
    /// Statements that change the session first, each with its semicolon.
    pub settings: &'static str,
}

impl Case {
    fn run(&self, client: &Client, sql: &str) -> Result<Rows, SqlError> {
        if self.settings.is_empty() {
            return client.query(sql);
        }
        let rows = client.execute(&format!("BEGIN; {}", self.settings)).and_then(|_| client.query(sql));
        client.execute("ROLLBACK").and(rows)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// One call on columns and constants: both servers must raise the same error, or none.
    Call,
    /// Calls within calls, where a server may skip a part that would fail.
    NestedCalls,
    /// Holds the key of its `ORDER BY`. Plans may differ in the overflows that they meet, and in the scale of a `numeric`.
    Relational(Key),
}

pub enum Verdict {
    SameRows,
    SameError,
    /// PostgreSQL's error leaves nothing to compare.
    Skipped,
    /// Oribi says that it lacks a feature, memory or time.
    Refused(String),
    Differs(Difference),
}

pub struct Difference {
    /// Stays the same while a failure shrinks.
    pub kind: String,
    pub detail: String,
}

impl Difference {
    /// The reason that `known.txt` gives for it.
    pub fn known_reason(&self, query: &Node) -> Option<&'static str> {
        let query = query.to_string();
        include_str!("known.txt").split("\n\n").find_map(|paragraph| {
            let mut lines = paragraph.lines();
            let reason = lines.next()?.strip_prefix("# ")?;
            let patterns = lines.map(|line| Regex::new(line).expect("the pattern is valid"));
            patterns
                .tuples()
                .any(|(sql, detail)| sql.is_match(&query) && detail.is_match(&self.detail))
                .then_some(reason)
        })
    }
}

pub struct Judge {
    pub postgres: Client,
    pub oribi: Vec<(Mode, Client)>,
}

impl Judge {
    /// Makes the tables on both servers.
    pub fn new(server: &Server, sort: Sort) -> Result<Judge> {
        let connect = |mode| Ok((mode, server.connect_in(mode)?));
        let judge = Judge {
            postgres: Postgres::database()?,
            oribi: Mode::CORE
                .into_iter()
                .chain((sort == Sort::Large).then_some(Mode::SPILLING))
                .map(connect)
                .collect::<Result<_>>()?,
        };
        for statement in sort.setup() {
            judge.postgres.execute(&statement)?;
            // Most rows go to files, and those of one table stay in the commit log.
            let mode = if statement.starts_with("INSERT INTO sparse") { Mode::DEFAULT } else { Mode::ALL_OFF };
            server.connect_in(mode)?.execute(&statement)?;
        }
        if sort == Sort::Large {
            judge.postgres.execute(&large::indexes().join(";"))?;
        }
        judge.postgres.execute("ANALYZE; SET max_parallel_workers_per_gather = 0")?;
        Ok(judge)
    }

    /// From now on, a query that is slow on either server is passed over.
    pub fn limit_time(&self) -> Result<()> {
        self.postgres.execute("SET statement_timeout = '300ms'")?;
        for (_, client) in &self.oribi {
            client.execute("SET statement_timeout = '5s'")?;
        }
        Ok(())
    }

    /// Oribi runs the query in each mode that `wanted` accepts.
    pub fn judge(&self, case: &Case, wanted: impl Fn(Mode) -> bool) -> (Verdict, Mode) {
        let sql = case.query.to_string();
        let expected = self.postgres.describe(&sql).and_then(|types| Ok((types, case.run(&self.postgres, &sql)?)));
        let mut last = (Verdict::Skipped, Mode::DEFAULT);
        if expected.as_ref().map_or_else(|error| error.code == QUERY_CANCELED, |(_, rows)| rows.rows.len() > MAX_ROWS) {
            return last;
        }
        for (mode, client) in self.oribi.iter().filter(|(mode, _)| wanted(*mode)) {
            let actual = case.run(client, &sql).and_then(|rows| match *mode == Mode::DEFAULT {
                true => Ok((Some(client.describe(&sql)?), rows)),
                false => Ok((None, rows)),
            });
            last = match (&actual, &expected) {
                (Ok((types, rows)), Ok(expected)) => (compare_rows(case, types.as_deref(), rows, expected), *mode),
                (Err(error), _) if matches!(&*error.code, QUERY_CANCELED | OUT_OF_MEMORY) => {
                    (Verdict::Refused(format!("{} in mode {}", error.code, mode.name)), *mode)
                }
                (Err(error), Ok(_)) if self.is_from_a_skipped_part(case, error) => (Verdict::Skipped, *mode),
                _ => (compare_errors(case.family, actual.as_ref().err(), expected.as_ref().err()), *mode),
            };
            if !matches!(last.0, Verdict::SameRows | Verdict::SameError) {
                break;
            }
        }
        last
    }

    /// Whether PostgreSQL raises the same error for a part of the expression, which it did not happen to evaluate.
    fn is_from_a_skipped_part(&self, case: &Case, error: &SqlError) -> bool {
        let fails_alike = |part: &Node| self.postgres.query(&part.to_string()).is_err_and(|own| own.code == error.code);
        case.family == Family::NestedCalls && case.query.with_each_part().iter().any(fails_alike)
    }

    /// The smallest query found that differs in the same way.
    pub fn shrink(&self, mut case: Case, mut difference: Difference, mode: Mode) -> (Node, Difference) {
        let (mut steps, mut position, mut shrank) = (0, 0, false);
        while steps < MAX_SHRINK_STEPS {
            let length = case.query.to_string().len();
            let candidates = case.query.smaller().enumerate().skip(position);
            let found = candidates
                .filter(|(_, query)| query.to_string().len() < length)
                .take(MAX_SHRINK_STEPS - steps)
                .find_map(|(index, query)| {
                    steps += 1;
                    let smaller = Case { query, ..case };
                    match self.judge(&smaller, |wanted| wanted == mode).0 {
                        Verdict::Differs(found) if found.kind == difference.kind => Some((index, smaller, found)),
                        _ => None,
                    }
                });
            match found {
                // What failed to shrink it a moment ago is tried again only on the next pass.
                Some(found) => ((position, case, difference), shrank) = (found, true),
                None if shrank => (position, shrank) = (0, false),
                None => break,
            }
        }
        (case.query, difference)
    }
}

fn differs(kind: impl Into<String>, detail: impl Into<String>) -> Verdict {
    Verdict::Differs(Difference { kind: kind.into(), detail: detail.into() })
}

fn compare_errors(family: Family, actual: Option<&SqlError>, expected: Option<&SqlError>) -> Verdict {
    match (actual, expected) {
        (Some(error), _) if error.is_bug() => differs(&error.code, error.to_string()),
        (Some(error), Some(expected)) if error.code == expected.code => Verdict::SameError,
        (Some(error), _) if error.code == "0A000" => Verdict::Refused(error.message.clone()),
        (_, Some(_)) if family != Family::Call => Verdict::Skipped,
        (Some(error), Some(expected)) => differs("other error", format!("{error}; expected {expected}")),
        (None, Some(expected)) => differs("no error", format!("no error; expected {expected}")),
        (Some(error), None) if matches!(family, Family::Relational(_)) && matches!(&*error.code, "22003" | "22008") => {
            Verdict::Skipped
        }
        (Some(error), None) => differs(&error.code, error.to_string()),
        (None, None) => Verdict::SameRows,
    }
}

fn compare_rows(
    case: &Case,
    types: Option<&[Type]>,
    actual: &Rows,
    (expected_types, expected): &(Vec<Type>, Rows),
) -> Verdict {
    if let Some(types) = types.filter(|types| types != expected_types) {
        return differs("types", format!("types {types:?}; expected {expected_types:?}"));
    }
    let same = |column: usize, actual: &str, expected: &str| {
        actual == expected
            || match expected_types[column] {
                Type::FLOAT4 => floats_agree(actual, expected, 1e-6, 0.0),
                Type::FLOAT8 => floats_agree(actual, expected, 1e-12, 0.0),
                Type::NUMERIC => matches!(case.family, Family::Relational(_)) && decimals_agree(actual, expected),
                _ => false,
            }
    };
    let is_ordered = matches!(case.family, Family::Relational(order) if case.query.keys().contains(&order));
    match compare(&actual.rows, &expected.rows, same) {
        Agreement::Different(detail) => differs("rows", detail),
        Agreement::Reordered if is_ordered => differs("order", "the right rows in the wrong order"),
        _ if actual.columns != expected.columns => {
            differs("names", format!("names {:?}; expected {:?}", actual.columns, expected.columns))
        }
        _ => Verdict::SameRows,
    }
}
