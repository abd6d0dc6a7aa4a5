//! What a session keeps by name: prepared statements, and portals, of which cursors are one kind.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use futures::lock::Mutex;
use oribi_planner::bind::{BoundQuery, OutputField};
use oribi_planner::sql::Statement;
use oribi_types::{Result, Type, Value, bail, error};

use crate::backend;
use crate::client::{Cells, Client, ResultColumn, Rows};
use crate::cursor::Cursor;
use crate::facts::Facts;
use crate::job::{Answer, Tag};
use crate::settings::Values;

const MAX_PREPARED_STATEMENTS: usize = 10_000;
const MAX_PORTALS: usize = 1000;

pub struct Prepared {
    /// `None` for a text without one.
    pub statement: Option<Statement>,
    pub text: Arc<str>,
    pub parameters: Vec<Type>,
    /// `None` if it returns no rows.
    pub fields: Option<Vec<OutputField>>,
    /// Its query as last bound, which serves until the catalog or a setting changes.
    pub bound: RefCell<Option<Binding>>,
    pub from_sql: bool,
    pub created: i64,
}

pub struct Binding {
    pub query: BoundQuery,
    pub stamp: u64,
    pub values: Arc<Values>,
}

pub struct Portal {
    pub text: Arc<str>,
    pub columns: Option<Rc<[ResultColumn]>>,
    pub state: State,
    pub hold: bool,
    pub scroll: bool,
    pub created: i64,
    /// Orders it among the portals and savepoints of the open transaction. Zero once that has committed.
    pub serial: u64,
}

#[derive(Clone)]
pub enum State {
    /// With the values of the parameters and their types.
    Bound(Rc<Prepared>, Rc<(Vec<Value>, Vec<Type>)>),
    Running(Reader),
    Done,
}

impl Portal {
    pub fn new(text: Arc<str>, columns: Option<Rc<[ResultColumn]>>, state: State) -> Portal {
        Portal { text, columns, state, hold: false, scroll: false, created: backend::now(), serial: 0 }
    }
}

pub fn result_columns(fields: &[OutputField], binary: impl Fn(usize) -> bool) -> Rc<[ResultColumn]> {
    fields
        .iter()
        .enumerate()
        .map(|(index, field)| ResultColumn { field: field.clone(), binary: binary(index) })
        .collect()
}

/// The rows of a statement that has started.
#[derive(Clone)]
pub struct Reader {
    pub cursor: Rc<Mutex<Cursor>>,
    tag: Tag,
    facts: Arc<Facts>,
}

impl Reader {
    pub fn new(answer: Answer, facts: Arc<Facts>, scroll: bool) -> Reader {
        Reader { cursor: Rc::new(Mutex::new(Cursor::new(answer.batches, scroll))), tag: answer.tag, facts }
    }

    /// Sends up to `limit` rows. Gives the command tag if they ran out first.
    pub async fn send(
        &self,
        columns: &[ResultColumn],
        limit: Option<u64>,
        client: &mut dyn Client,
    ) -> Result<Option<String>> {
        let (mut cursor, limit, mut sent) = (self.cursor.lock().await, limit.unwrap_or(u64::MAX), 0);
        while sent < limit {
            let Some(batch) = cursor.forward(limit - sent).await? else {
                return Ok(Some(match &self.tag {
                    Tag::Fixed(tag) => tag.clone(),
                    Tag::Counted(command) => format!("{command} {sent}"),
                }));
            };
            self.facts.session.backend.check()?;
            let arrays = batch.columns().iter().zip(columns).map(|(array, column)| match column.binary {
                true => Ok((array.clone(), column.field.ty.clone())),
                false => self.facts.printable(array, &column.field.ty),
            });
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            let style = &self.facts.values.style;
            let cells =
                arrays.iter().zip(columns).map(|((array, ty), column)| Cells::new(array, ty, column.binary, style));
            client.rows(&Rows { count: batch.num_rows(), columns: cells.collect() }).await?;
            sent += batch.num_rows() as u64;
            self.facts.session.backend.record().inspect(|record| record.add_rows(batch.num_rows()));
        }
        Ok(None)
    }
}

/// The unnamed statement and the unnamed portal have the empty name, and are replaced without complaint.
#[derive(Default)]
pub struct Named {
    pub statements: HashMap<String, Rc<Prepared>>,
    pub portals: HashMap<String, Portal>,
    /// That of the newest portal.
    pub serial: u64,
}

impl Named {
    pub fn statement(&self, name: &str) -> Result<&Rc<Prepared>> {
        self.statements.get(name).ok_or_else(|| match name {
            "" => error!(InvalidSqlStatementName, "unnamed prepared statement does not exist"),
            _ => error!(InvalidSqlStatementName, "prepared statement \"{name}\" does not exist"),
        })
    }

    /// `noun` is what the client knows it as: a portal or a cursor.
    pub fn portal(&self, noun: &str, name: &str) -> Result<&Portal> {
        self.portals.get(name).ok_or_else(|| error!(InvalidCursorName, "{noun} \"{name}\" does not exist"))
    }

    pub fn add_statement(&mut self, name: &str, prepared: Prepared) -> Result<()> {
        if !name.is_empty() && self.statements.contains_key(name) {
            bail!(DuplicatePreparedStatement, "prepared statement \"{name}\" already exists");
        }
        if !name.is_empty() && self.statements.len() >= MAX_PREPARED_STATEMENTS {
            bail!(ProgramLimitExceeded, "a session may have at most {MAX_PREPARED_STATEMENTS} prepared statements");
        }
        self.statements.insert(name.to_owned(), Rc::new(prepared));
        Ok(())
    }

    pub fn add_portal(&mut self, name: &str, portal: Portal) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(name) {
            bail!(DuplicateCursor, "cursor \"{name}\" already exists");
        }
        if !name.is_empty() && self.portals.len() >= MAX_PORTALS {
            bail!(ProgramLimitExceeded, "a session may have at most {MAX_PORTALS} open cursors");
        }
        self.serial += 1;
        self.portals.insert(name.to_owned(), Portal { serial: self.serial, ..portal });
        Ok(())
    }

    /// A cursor `WITH HOLD` needs nothing done to it: its query goes on reading the snapshot that it began with.
    pub fn commit(&mut self) {
        self.portals.retain(|_, portal| portal.hold);
        self.portals.values_mut().for_each(|portal| portal.serial = 0);
    }

    /// Closes the portals that are newer than `serial`.
    pub fn roll_back(&mut self, serial: u64) {
        self.portals.retain(|_, portal| portal.serial <= serial);
    }
}
