//! Judges one record by what the server said.

use std::fmt;

use itertools::Itertools;
use sqllogictest::{ExpectedError, QueryExpect, Record, SortMode, StatementExpect};

use super::values::{Letter, Strictness, digest, is_digest, spell};
use crate::answer::{Agreement, compare};
use crate::{Row, Rows, SqlError};

/// How much of a statement a failure quotes.
const QUOTED_CHARACTERS: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// Other rows than were expected, or rows where an error was.
    WrongAnswer,
    /// XX000, or no answer at all.
    Bug,
    /// An error where rows, or another error, were expected.
    ClearError,
}

pub(super) struct Failure {
    pub fault: Fault,
    pub detail: String,
    pub location: String,
    sql: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sql = self.sql.split_whitespace().join(" ");
        write!(f, "{}: {sql:.QUOTED_CHARACTERS$}\n    {}", self.location, self.detail)
    }
}

pub(super) fn check(
    record: &Record<Letter>,
    result: &Result<Rows, SqlError>,
    strictness: Strictness,
) -> Option<Failure> {
    let (Record::Statement { loc, sql, .. } | Record::Query { loc, sql, .. }) = record else { return None };
    let (fault, detail) = match (result, expected_error(record)) {
        (Err(error), _) if error.is_bug() => (Fault::Bug, error.to_string()),
        (Err(error), Some(expected)) if expected.is_match(&error.message, Some(&error.code)) => return None,
        (Err(error), Some(expected)) => (Fault::ClearError, format!("{error} (expected {expected})")),
        (Err(error), None) => (Fault::ClearError, error.to_string()),
        (Ok(rows), Some(expected)) => {
            let first = spell(&rows.rows, None).first().map(|row| row.join(", ")).unwrap_or_default();
            (Fault::WrongAnswer, format!("gave ({first}), expected {expected}"))
        }
        (Ok(rows), None) => (Fault::WrongAnswer, difference(record, rows, strictness)?),
    };
    Some(Failure { fault, detail, location: loc.to_string(), sql: sql.clone() })
}

pub(super) fn expected_error(record: &Record<Letter>) -> Option<&ExpectedError> {
    match record {
        Record::Statement { expected: StatementExpect::Error(error), .. }
        | Record::Query { expected: QueryExpect::Error(error), .. } => Some(error),
        _ => None,
    }
}

fn difference(record: &Record<Letter>, rows: &Rows, strictness: Strictness) -> Option<String> {
    let (letters, order, lines) = match record {
        Record::Query { expected: QueryExpect::Results { types, sort_mode, results, .. }, .. } => {
            (types, *sort_mode, results)
        }
        Record::Statement { expected: StatementExpect::Count(count), .. } if *count != rows.count => {
            return Some(format!("affected {} rows, expected {count}", rows.count));
        }
        _ => return None,
    };
    if rows.columns.len() != letters.len() {
        return Some(format!("gave {} columns, expected {}", rows.columns.len(), letters.len()));
    }
    let actual = spell(&rows.rows, order);
    if is_digest(lines) {
        let digest = digest(&actual);
        return (digest != lines[0]).then(|| format!("gave {digest}, expected {}", lines[0]));
    }
    let actual: Vec<Row> = actual.into_iter().map(|row| row.into_iter().map(Some).collect()).collect();
    let expected: Vec<Row> = lines.iter().map(|line| line.split('\t').map(|v| Some(v.to_owned())).collect()).collect();
    match compare(&actual, &expected, |column, actual, expected| letters[column].accepts(actual, expected, strictness))
    {
        Agreement::Same => None,
        Agreement::Reordered if order == Some(SortMode::RowSort) => None,
        Agreement::Reordered => Some("gave the right rows in the wrong order".into()),
        Agreement::Different(difference) => Some(difference),
    }
}
