//! What each kind of statement returns, and what it does.

use std::rc::Rc;
use std::sync::Arc;

use futures::TryStreamExt;
use oribi_functions::system::quote_identifier;
use oribi_planner::bind::{self, OutputField};
use oribi_planner::sql::{Direction, Discard, Statement, ast};
use oribi_types::{Error, Result, SqlState, Type, Value, bail, error};

use crate::client::{Client, Severity};
use crate::cursor;
use crate::facts::Facts;
use crate::job::{Answer, Job, Outcome, Tag, computed_field, notify};
use crate::portal::{Portal, Prepared, Reader, State, result_columns};
use crate::query;
use crate::session::Session;
use crate::settings::{DEFINITIONS, Definition, Kind, Values};
use crate::system::Names;
use crate::transaction::Block;
use crate::{ddl, write};

/// A statement with the values of its parameters.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub statement: &'a Statement,
    pub text: &'a str,
    /// Where its bound query may be kept.
    pub prepared: Option<&'a Prepared>,
    pub parameters: &'a [Value],
    pub types: &'a [Type],
}

impl<'a> Invocation<'a> {
    pub fn of(prepared: &'a Prepared, parameters: &'a [Value]) -> Result<Self> {
        let Some(statement) = &prepared.statement else { bail!(SyntaxError, "the prepared statement is empty") };
        Ok(Invocation {
            statement,
            text: &prepared.text,
            prepared: Some(prepared),
            parameters,
            types: &prepared.parameters,
        })
    }
}

impl Session {
    /// Fills in the parameters and fields of `prepared`.
    pub(crate) fn describe(&self, statement: &Statement, facts: &Arc<Facts>, prepared: &mut Prepared) -> Result<()> {
        let names = Names::new(facts, facts.names(), &self.named);
        prepared.fields = match statement {
            Statement::Query(query) | Statement::Declare { query, .. } => {
                let bound = query::bind(query, &names, facts, &prepared.parameters, Some(prepared))?;
                prepared.parameters = bound.parameters;
                Some(bound.fields).filter(|_| matches!(statement, Statement::Query(_)))
            }
            Statement::Write(statement) => {
                let (_, bound) = write::bind(statement, facts.names(), &names, &prepared.parameters, &facts.context())?;
                prepared.parameters.clone_from(&bound.query.parameters);
                Some(bound.returning().to_vec()).filter(|fields| !fields.is_empty())
            }
            Statement::Ddl(statement) => {
                if let Some(query) = statement.query() {
                    prepared.parameters =
                        bind::bind_stored(query, &names, &prepared.parameters, &facts.context())?.parameters;
                }
                None
            }
            Statement::Explain { statement, options } => {
                self.describe(statement, facts, prepared)?;
                Some(query::explain_fields(options))
            }
            Statement::Show(name) => Some(shown_fields(&facts.values, name.as_deref())?),
            Statement::Execute { name, .. } => self.named.statements.get(name).and_then(|named| named.fields.clone()),
            Statement::Fetch { .. } => self.fetched_fields(statement),
            _ => None,
        };
        Ok(())
    }

    /// Runs any statement but those that control the transaction.
    pub(crate) async fn run(
        &mut self,
        invocation: &Invocation<'_>,
        facts: &Arc<Facts>,
        client: &mut dyn Client,
    ) -> Result<Outcome> {
        self.open().stale = true;
        let tag = match invocation.statement {
            Statement::Set { name, values, local } => {
                if *local && self.block() == Block::None {
                    let warning = error!(NoActiveSqlTransaction, "SET LOCAL can only be used in transaction blocks");
                    notify(client, &facts.values, Severity::Warning, &warning);
                }
                let text = values.as_ref().map(|values| setting_text(name, values)).transpose()?;
                self.set(name, text.as_deref(), *local).await.map(|()| "SET")?
            }
            Statement::Reset(Some(name)) => self.set(name, None, false).await.map(|()| "RESET")?,
            Statement::Reset(None) => self.shared.settings.lock().reset_all().map(|()| "RESET")?,
            Statement::Show(name) => return show(&facts.values, name.as_deref()),
            Statement::Prepare { name, types, statement } => {
                let prepared = self.analyze(Some(statement.statement.clone()), invocation.text, types.clone()).await?;
                self.named.add_statement(name, Prepared { from_sql: true, ..prepared }).map(|()| "PREPARE")?
            }
            Statement::Execute { name, arguments } => {
                let (prepared, parameters) = self.arguments(name, arguments, facts)?;
                return self.run_job(&Invocation::of(&prepared, &parameters)?, facts, client).await;
            }
            Statement::Explain { statement, options } => {
                let Statement::Execute { name, arguments } = &**statement else {
                    return self.run_job(invocation, facts, client).await;
                };
                let (prepared, parameters) = self.arguments(name, arguments, facts)?;
                let inner = Invocation::of(&prepared, &parameters)?;
                let statement = Statement::Explain { statement: Box::new(inner.statement.clone()), options: *options };
                return self.run_job(&Invocation { statement: &statement, ..inner }, facts, client).await;
            }
            Statement::Deallocate(Some(name)) => {
                self.named.statement(name)?;
                self.close_statement(name);
                "DEALLOCATE"
            }
            Statement::Deallocate(None) => {
                self.named.statements.retain(|name, _| name.is_empty());
                "DEALLOCATE ALL"
            }
            &Statement::Declare { ref name, ref query, binary, scroll, hold } => {
                if !hold && self.block() == Block::None {
                    bail!(NoActiveSqlTransaction, "DECLARE CURSOR can only be used in transaction blocks");
                }
                let answer = query::start(query, invocation.prepared, &self.job(invocation, facts, client)?)?;
                let columns = result_columns(&answer.fields, |_| binary);
                let state = State::Running(Reader::new(answer, facts.clone(), scroll));
                let portal = Portal::new(invocation.text.into(), Some(columns), state);
                self.named.add_portal(name, Portal { hold, scroll, ..portal }).map(|()| "DECLARE CURSOR")?
            }
            Statement::Fetch { cursor, direction, discard } => return self.fetch(cursor, *direction, *discard).await,
            Statement::Close(Some(name)) => {
                self.named.portal("cursor", name)?;
                self.close_portal(name);
                "CLOSE CURSOR"
            }
            Statement::Close(None) => {
                self.named.portals.clear();
                "CLOSE CURSOR ALL"
            }
            Statement::Discard(what) => self.discard(*what).await?,
            // Nothing is ever listened to.
            Statement::Unlisten => "UNLISTEN",
            _ => return self.run_job(invocation, facts, client).await,
        };
        Ok(Outcome::done(tag))
    }

    fn job<'a>(
        &'a mut self,
        invocation: &Invocation<'a>,
        facts: &Arc<Facts>,
        client: &'a mut dyn Client,
    ) -> Result<Job<'a>> {
        let open = self.transaction.as_mut().ok_or_else(|| Error::internal("a statement outside any transaction"))?;
        open.queried = true;
        Ok(Job {
            engine: &self.shared.engine,
            in_block: open.block != Block::None,
            transaction: open.catalog.as_mut().ok_or_else(|| Error::internal("a statement without a snapshot"))?,
            client,
            facts: facts.clone(),
            context: facts.context(),
            parameters: invocation.parameters,
            parameter_types: invocation.types,
            named: &self.named,
        })
    }

    /// Runs a statement that reads or changes tables.
    async fn run_job(
        &mut self,
        invocation: &Invocation<'_>,
        facts: &Arc<Facts>,
        client: &mut dyn Client,
    ) -> Result<Outcome> {
        let job = &mut self.job(invocation, facts, client)?;
        match invocation.statement {
            Statement::Query(query) => query::run(query, invocation.prepared, job).await.map(Outcome::Rows),
            Statement::Explain { statement, options } => query::explain(statement, options, job).await,
            // Boxed, or every query would carry and copy the state of the largest of these.
            Statement::Write(statement) => {
                Box::pin(write::restarting(job, async |job| write::run(statement, job).await)).await
            }
            Statement::Copy(statement) => Box::pin(write::copy::run(statement, job)).await,
            Statement::Ddl(statement) => {
                Box::pin(write::restarting(job, async |job| ddl::run(statement, job).await)).await
            }
            Statement::Unsupported(error) => Err(error.clone()),
            _ => Err(Error::unsupported("EXECUTE of a statement that acts on the session")),
        }
    }

    /// The statement that `EXECUTE` names, and the values of its parameters.
    fn arguments(&self, name: &str, arguments: &[ast::Expr], facts: &Arc<Facts>) -> Result<(Rc<Prepared>, Vec<Value>)> {
        let prepared = self.named.statement(name)?.clone();
        let (wanted, given) = (prepared.parameters.len(), arguments.len());
        if wanted != given {
            let error = error!(SyntaxError, "wrong number of parameters for prepared statement \"{name}\"");
            return Err(error.with_detail(format!("Expected {wanted} parameters but got {given}.")));
        }
        let names = Names::new(facts, facts.names(), &self.named);
        let values = bind::constants(arguments, &prepared.parameters, &names, &facts.context())?;
        Ok((prepared, values))
    }

    /// The columns of the cursor that a `FETCH` reads, if it is one and the cursor exists.
    fn fetched_columns(&self, statement: &Statement) -> Option<&[crate::ResultColumn]> {
        let Statement::Fetch { cursor, discard: false, .. } = statement else { return None };
        self.named.portals.get(cursor)?.columns.as_deref()
    }

    pub(crate) fn fetched_fields(&self, statement: &Statement) -> Option<Vec<OutputField>> {
        Some(self.fetched_columns(statement)?.iter().map(|column| column.field.clone()).collect())
    }

    pub(crate) fn fetches_binary(&self, statement: &Statement) -> bool {
        self.fetched_columns(statement).is_some_and(|columns| columns.iter().all(|column| column.binary))
    }

    async fn fetch(&self, name: &str, direction: Direction, discard: bool) -> Result<Outcome> {
        let Portal { state: State::Running(reader), columns: Some(columns), .. } = self.named.portal("cursor", name)?
        else {
            return Err(Error::new(SqlState::ObjectNotInPrerequisiteState, format!("portal \"{name}\" cannot be run")));
        };
        let batches = cursor::fetch(reader.cursor.clone(), direction);
        if discard {
            let moved = batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await?;
            return Ok(Outcome::Done(format!("MOVE {moved}")));
        }
        let fields = columns.iter().map(|column| column.field.clone()).collect();
        Ok(Outcome::Rows(Answer { fields, batches, tag: Tag::Counted("FETCH") }))
    }

    async fn discard(&mut self, what: Discard) -> Result<&'static str> {
        match what {
            Discard::Plans => {
                self.named.statements.values().for_each(|prepared| drop(prepared.bound.take()));
                return Ok("DISCARD PLANS");
            }
            Discard::Sequences => return Ok("DISCARD SEQUENCES"),
            Discard::All if self.block() != Block::None => {
                bail!(ActiveSqlTransaction, "DISCARD ALL cannot run inside a transaction block")
            }
            Discard::Temporary if self.block() != Block::None => {
                return Err(Error::unsupported("DISCARD TEMP inside a transaction block"));
            }
            Discard::All | Discard::Temporary => self.commit().await?,
        }
        self.temporary = Default::default();
        if what == Discard::Temporary {
            return Ok("DISCARD TEMP");
        }
        self.named.portals.clear();
        self.named.statements.retain(|name, _| name.is_empty());
        self.set("session_authorization", None, false).await?;
        self.set("role", None, false).await?;
        self.shared.settings.lock().reset_all()?;
        Ok("DISCARD ALL")
    }
}

/// The one text that the `values` of a `SET` stand for.
fn setting_text(name: &str, values: &[String]) -> Result<String> {
    match (Definition::find(name).map(|definition| definition.kind), values) {
        (Some(Kind::Names), _) => Ok(values.iter().map(|name| quote_identifier(name)).collect::<Vec<_>>().join(", ")),
        (Some(Kind::DateStyle), _) | (_, [_]) => Ok(values.join(", ")),
        _ => bail!(InvalidParameterValue, "SET {name} takes only one argument"),
    }
}

fn shown_fields(values: &Values, name: Option<&str>) -> Result<Vec<OutputField>> {
    Ok(match name {
        Some(name) => vec![computed_field(&values.show(name)?.0, Type::Text)],
        None => ["name", "setting", "description"].map(|name| computed_field(name, Type::Text)).into(),
    })
}

fn show(values: &Values, name: Option<&str>) -> Result<Outcome> {
    let mut rows = match name {
        Some(name) => vec![vec![values.show(name)?.1]],
        None => DEFINITIONS.iter().map(|each| vec![each.name, values.get(each.name), each.description]).collect(),
    };
    rows.sort_by_key(|row| row[0].to_ascii_lowercase());
    Outcome::text(shown_fields(values, name)?, &rows, "SHOW")
}
