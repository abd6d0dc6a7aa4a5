//! sqllogictest scripts: ours in `scripts/`, and other people's conformance suites.
//!
//! The `sqllogictest` crate reads and writes them. They are run here, because its runner stops at the first failure
//! and cannot tell a wrong answer from a clear error.

mod check;
pub mod conformance;
mod record;
mod values;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use sqllogictest::{Condition, Connection, Record};

use self::check::{Failure, check};
pub use self::values::{Letter, Strictness};
use crate::{Client, Cluster, Mode, Postgres, Rows, Server, ServerBuilder, SqlError, workload};

/// How many of a script's failures are shown.
const FAILURES_SHOWN: usize = 25;

#[derive(Clone)]
pub struct Script {
    path: PathBuf,
    records: Vec<Record<Letter>>,
}

impl Script {
    pub fn read(path: &Path) -> Result<Script> {
        let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Script { path: path.to_owned(), records: sqllogictest::parse_with_name(&text, name)? })
    }

    /// The value of a `# name: value` comment at the top of the file.
    fn directive(&self, name: &str) -> Option<&str> {
        let Some(Record::Comment(lines)) = self.records.first() else { return None };
        lines.iter().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn runs_on_postgres(&self) -> bool {
        self.directive("only").is_none() && self.directive("lake").is_none()
    }

    pub fn runs_in(&self, mode: Mode) -> bool {
        mode == Mode::DEFAULT || self.directive("only") != Some(Mode::DEFAULT.name)
    }

    /// Runs the script on a new server.
    pub fn check_oribi(&self, mode: Mode) -> Result<()> {
        let server = self.start_server()?;
        self.check_all(Sessions::oribi(&server, mode)?)?;
        server.finish()
    }

    /// Runs the script on a new cluster of `builder`'s servers.
    pub fn check_cluster(&self, builder: ServerBuilder, nodes: usize) -> Result<()> {
        let cluster = Cluster::start(self.with_lake(builder)?, nodes)?;
        self.check_all(Sessions::oribi(&cluster[0], Mode::DISTRIBUTED)?)?;
        cluster.finish()
    }

    /// Checks that the recorded answers are PostgreSQL's.
    pub fn check_postgres(&self) -> Result<()> {
        self.check_all(Sessions::postgres()?)
    }

    fn start_server(&self) -> Result<Server> {
        self.with_lake(Server::builder())?.start()
    }

    fn with_lake(&self, builder: ServerBuilder) -> Result<ServerBuilder> {
        Ok(match self.directive("lake") {
            Some(name) => builder.lake(workload::named(name)?.test_lake()?),
            None => builder,
        })
    }

    fn check_all(&self, mut sessions: Sessions) -> Result<()> {
        let outcomes = self.run(&mut sessions, Strictness::Text, |_| true)?;
        let failures: Vec<Failure> = outcomes.into_iter().flatten().collect();
        let shown = failures.iter().take(FAILURES_SHOWN).join("\n");
        ensure!(failures.is_empty(), "{} failed\n{shown}", failures.len());
        Ok(())
    }

    /// Gives each record that was run its failure, if any.
    fn run(
        &self,
        sessions: &mut Sessions,
        strictness: Strictness,
        mut wanted: impl FnMut(&Record<Letter>) -> bool,
    ) -> Result<Vec<Option<Failure>>> {
        let mut outcomes = Vec::new();
        for record in self.records.iter().filter(|record| wanted(record)) {
            let Some(result) = sessions.run(record)? else { continue };
            outcomes.push(check(record, &result, strictness));
            if result.is_err_and(|error| error.code == SqlError::NO_ANSWER) {
                break;
            }
        }
        Ok(outcomes)
    }
}

/// The connections of one run of a script, and the labels that `onlyif` and `skipif` see.
struct Sessions {
    default: Client,
    named: HashMap<String, Client>,
    labels: Vec<&'static str>,
}

impl Sessions {
    fn oribi(server: &Server, mode: Mode) -> Result<Sessions> {
        Ok(Sessions { default: server.connect_in(mode)?, named: HashMap::new(), labels: vec!["oribi", mode.name] })
    }

    fn postgres() -> Result<Sessions> {
        Ok(Sessions { default: Postgres::database()?, named: HashMap::new(), labels: vec!["postgres"] })
    }

    /// The connection and the SQL of a record, unless there is nothing to run here.
    fn target<'a>(&mut self, record: &'a Record<Letter>) -> Result<Option<(&Client, &'a str)>> {
        let (conditions, connection, sql) = match record {
            Record::Statement { conditions, connection, sql, .. }
            | Record::Query { conditions, connection, sql, .. } => (conditions, connection, sql),
            Record::Comment(_) | Record::Newline | Record::HashThreshold { .. } => return Ok(None),
            Record::Condition(_) | Record::Connection(_) => return Ok(None),
            other => bail!("scripts cannot use `{other}`"),
        };
        let applies = conditions.iter().all(|condition| match condition {
            Condition::OnlyIf { label } => self.labels.contains(&label.as_str()),
            Condition::SkipIf { label } => !self.labels.contains(&label.as_str()),
        });
        let client = match connection {
            Connection::Default => &self.default,
            Connection::Named(name) => match self.named.entry(name.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.default.another()?),
            },
        };
        Ok(applies.then_some((client, sql)))
    }

    fn run(&mut self, record: &Record<Letter>) -> Result<Option<Result<Rows, SqlError>>> {
        Ok(self.target(record)?.map(|(client, sql)| client.query(sql)))
    }
}

/// Every `.slt` file under a folder, in order, with its name: its path from there, less the extension.
pub fn find(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if path.is_dir() {
            found.extend(find(&path)?.into_iter().map(|(inner, path)| (format!("{name}/{inner}"), path)));
        } else if path.extension().is_some_and(|extension| extension == "slt") {
            found.push((name, path));
        }
    }
    found.sort();
    Ok(found)
}
