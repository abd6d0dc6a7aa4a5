//! Rewrites a script with the answers that PostgreSQL gives.

use std::fs;

use anyhow::{Result, bail};
use itertools::Itertools;
use sqllogictest::{ExpectedError, QueryExpect, Record, StatementExpect};

use super::check::check;
use super::values::{Letter, Strictness, digest, spell};
use super::{Script, Sessions};
use crate::{Client, Mode, Rows};

impl Script {
    /// Takes each answer from PostgreSQL, and from Oribi only those that PostgreSQL is not asked for.
    pub fn record(mut self) -> Result<()> {
        let is_sql = |record: &Record<Letter>| matches!(record, Record::Statement { .. } | Record::Query { .. });
        let mut pending: Vec<bool> = self.records.iter().map(is_sql).collect();
        if self.runs_on_postgres() {
            self.record_from(Sessions::postgres()?, &mut pending)?;
        }
        if pending.contains(&true) {
            let server = self.start_server()?;
            self.record_from(Sessions::oribi(&server, Mode::DEFAULT)?, &mut pending)?;
        }
        Ok(())
    }

    fn record_from(&mut self, mut sessions: Sessions, pending: &mut [bool]) -> Result<()> {
        let mut hash_threshold = usize::MAX;
        for (record, pending) in self.records.iter_mut().zip(pending) {
            if let Record::HashThreshold { threshold, .. } = record {
                hash_threshold = *threshold as usize;
            }
            let Some((client, sql)) = sessions.target(record)? else { continue };
            let result = client.query(sql);
            if !std::mem::take(pending) {
                continue;
            }
            let stands = check(record, &result, Strictness::Text).is_none();
            match (record, result) {
                (record, Err(error)) if error.is_bug() => bail!("{error}, from:\n{record}"),
                (_, Err(_)) | (Record::Statement { .. }, _) if stands => {}
                (Record::Statement { expected, .. }, Err(error)) => {
                    println!("recorded as an error: {error}");
                    *expected = StatementExpect::Error(ExpectedError::SqlState(error.code));
                }
                (Record::Query { expected, .. }, Err(error)) => {
                    println!("recorded as an error: {error}");
                    *expected = QueryExpect::Error(ExpectedError::SqlState(error.code));
                }
                (Record::Statement { expected: StatementExpect::Count(count), .. }, Ok(rows)) => *count = rows.count,
                (Record::Statement { expected, .. }, Ok(_)) => *expected = StatementExpect::Ok,
                (Record::Query { expected, sql, .. }, Ok(rows)) => {
                    *expected = results(expected, letters(client, sql, &rows), &rows, hash_threshold);
                }
                _ => {}
            }
        }
        Ok(fs::write(&self.path, self.records.iter().join("\n").trim_end().to_owned() + "\n")?)
    }
}

fn letters(client: &Client, sql: &str, rows: &Rows) -> Vec<Letter> {
    // Several statements cannot be prepared, and trying would abort an open transaction.
    let types = (!sql.trim_end_matches(';').contains(';')).then(|| client.describe(sql).ok()).flatten();
    match types {
        Some(types) if types.len() == rows.columns.len() => types.iter().map(Letter::of).collect(),
        _ => vec![Letter::Text; rows.columns.len()],
    }
}

/// Keeps what the script's author chose: the sort mode, and any `Q`.
fn results(old: &QueryExpect<Letter>, mut types: Vec<Letter>, rows: &Rows, threshold: usize) -> QueryExpect<Letter> {
    let mut sort_mode = None;
    if let QueryExpect::Results { types: old_types, sort_mode: old_mode, .. } = old {
        sort_mode = *old_mode;
        for (letter, old) in types.iter_mut().zip(old_types).filter(|(_, old)| **old == Letter::Quotient) {
            *letter = *old;
        }
    }
    let spelled = spell(&rows.rows, sort_mode);
    let results = match spelled.len() * types.len() > threshold {
        true => vec![digest(&spelled)],
        false => spelled.iter().map(|row| row.join("\t")).collect(),
    };
    QueryExpect::Results { types, sort_mode, result_mode: None, label: None, results }
}
