//! The steps of the extended query protocol. After an error in any, the caller calls [`Session::abort`].

use std::rc::Rc;

use oribi_functions::Context;
use oribi_functions::system::Question;
use oribi_planner::sql::{self, Statement};
use oribi_types::{Result, Type, Value, array, bail, binary, error, text};

use crate::client::{Argument, Client, ResultColumn};
use crate::command::Invocation;
use crate::facts::Facts;
use crate::history::Running;
use crate::job::Outcome;
use crate::portal::{Portal, Prepared, Reader, State, result_columns};
use crate::session::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Complete,
    /// The row limit was reached, and the portal can go on.
    Suspended,
}

/// The columns of a result, or `None` for a statement without one.
type Columns = Option<Rc<[ResultColumn]>>;

impl Session {
    /// A parameter whose type OID is zero, or left out, takes its type from its use.
    pub async fn prepare(&mut self, name: &str, sql: &str, type_oids: &[u32]) -> Result<()> {
        if name.is_empty() {
            self.named.statements.remove("");
        }
        self.show_activity(sql.into());
        let (backend, timeout) = (self.backend().clone(), self.statement_timeout());
        let work = async {
            let mut script = sql::parse(sql)?;
            if script.len() > 1 {
                bail!(SyntaxError, "cannot insert multiple commands into a prepared statement");
            }
            let types = type_oids.iter().map(|&oid| match oid {
                0 => Ok(Type::Unknown),
                _ => Type::from_oid(oid).ok_or_else(|| error!(UndefinedObject, "type with OID {oid} does not exist")),
            });
            let prepared =
                self.analyze(script.pop().map(|parsed| parsed.statement), sql, types.collect::<Result<_>>()?);
            let prepared = prepared.await?;
            self.named.add_statement(name, prepared)
        };
        backend.guard(timeout, work).await.inspect_err(|error| self.record_failure(sql, error))
    }

    /// Makes a portal. `binary` has a format for each result column, one for all, or none for text.
    pub async fn bind(
        &mut self,
        name: &str,
        statement: &str,
        arguments: &[Argument<'_>],
        binary: &[bool],
    ) -> Result<()> {
        let prepared = self.named.statement(statement)?.clone();
        let (given, wanted) = (arguments.len(), prepared.parameters.len());
        if given != wanted {
            let statement = format!("prepared statement \"{statement}\"");
            bail!(ProtocolViolation, "bind message supplies {given} parameters, but {statement} requires {wanted}");
        }
        if let Some(statement) = &prepared.statement {
            self.require_usable(Some(statement))?;
        }
        let fields = match &prepared.statement {
            // The cursor of this name may be another by now.
            Some(fetch @ Statement::Fetch { .. }) => self.fetched_fields(fetch),
            _ => prepared.fields.clone(),
        };
        if let Some(fields) = fields.as_ref().filter(|fields| binary.len() > 1 && binary.len() != fields.len()) {
            let (formats, columns) = (binary.len(), fields.len());
            bail!(ProtocolViolation, "bind message has {formats} result formats but query has {columns} columns");
        }
        self.show_activity(prepared.text.clone());
        self.open();
        let (mut values, mut types) = (Vec::with_capacity(given), Vec::with_capacity(given));
        if given > 0 {
            let (backend, timeout) = (self.backend().clone(), self.statement_timeout());
            let work = async {
                let facts = self.facts().await?;
                for (number, (argument, ty)) in (1..).zip(arguments.iter().zip(&prepared.parameters)) {
                    let ty = with_dimensions_of(argument, ty)?;
                    let value = read_argument(argument, &ty, &facts);
                    types.push(ty);
                    values.push(value.map_err(|error| error.with_context(format!("portal parameter ${number}")))?);
                }
                Ok(())
            };
            backend.guard(timeout, work).await.inspect_err(|error| self.record_failure(&prepared.text, error))?;
        }
        let is_binary = |column| binary.get(column).or(binary.first()).is_some_and(|&binary| binary);
        let columns = fields.map(|fields| result_columns(&fields, is_binary));
        self.named.add_portal(
            name,
            Portal::new(prepared.text.clone(), columns, State::Bound(prepared, (values, types).into())),
        )
    }

    pub fn describe_statement(&self, name: &str) -> Result<(Vec<Type>, Columns)> {
        let prepared = self.named.statement(name)?;
        Ok((prepared.parameters.clone(), prepared.fields.as_ref().map(|fields| result_columns(fields, |_| false))))
    }

    pub fn describe_portal(&self, name: &str) -> Result<Columns> {
        Ok(self.named.portal("portal", name)?.columns.clone())
    }

    /// Sends up to `limit` rows of a portal and, unless it is suspended, its command tag.
    pub async fn execute(&mut self, name: &str, limit: Option<u64>, client: &mut dyn Client) -> Result<Progress> {
        let portal = self.named.portal("portal", name)?;
        let (text, columns, state) = (portal.text.clone(), portal.columns.clone(), portal.state.clone());
        let statement = match &state {
            State::Bound(prepared, _) if prepared.statement.is_none() => {
                return client.complete(None).map(|()| Progress::Complete);
            }
            State::Bound(prepared, _) => prepared.statement.as_ref(),
            _ => None,
        };
        self.require_usable(statement)?;
        self.show_activity(text.clone());
        let running = Running::start(&self.shared, &text);
        let tag = if let Some(Statement::Transaction(control)) = statement {
            self.set_state(name, State::Done);
            self.control(control, client).await.map(|tag| Some(tag.to_owned()))
        } else {
            let (backend, timeout) = (self.backend().clone(), self.statement_timeout());
            let columns = columns.as_deref().unwrap_or_default();
            backend.guard(timeout, self.advance(name, &state, columns, limit, client)).await
        };
        running.end(tag.as_ref().map(Option::as_deref));
        match tag? {
            Some(tag) => client.complete(Some(&tag)).map(|()| Progress::Complete),
            None => Ok(Progress::Suspended),
        }
    }

    async fn advance(
        &mut self,
        name: &str,
        state: &State,
        columns: &[ResultColumn],
        limit: Option<u64>,
        client: &mut dyn Client,
    ) -> Result<Option<String>> {
        let (prepared, parameters) = match state {
            State::Bound(prepared, parameters) => (prepared, parameters),
            State::Running(reader) => return reader.send(columns, limit, client).await,
            State::Done => bail!(ObjectNotInPrerequisiteState, "portal \"{name}\" cannot be run"),
        };
        self.set_state(name, State::Done);
        let (values, types) = &**parameters;
        let mut invocation = Invocation::of(prepared, values)?;
        let facts = self.facts_for(invocation.statement).await?;
        if *types != prepared.parameters {
            (invocation.types, invocation.prepared) = (types, None);
        }
        let answer = match self.run(&invocation, &facts, client).await? {
            Outcome::Done(tag) => return Ok(Some(tag)),
            Outcome::Rows(answer) => answer,
        };
        // The client decodes the rows by the types that it was told.
        if !answer.fields.iter().map(|field| field.ty.oid()).eq(columns.iter().map(|column| column.field.ty.oid())) {
            bail!(FeatureNotSupported, "cached plan must not change result type");
        }
        let columns = result_columns(&answer.fields, |column| columns[column].binary);
        let reader = Reader::new(answer, facts, false);
        if let Some(portal) = self.named.portals.get_mut(name) {
            (portal.columns, portal.state) = (Some(columns.clone()), State::Running(reader.clone()));
        }
        reader.send(&columns, limit, client).await
    }

    fn set_state(&mut self, name: &str, state: State) {
        if let Some(portal) = self.named.portals.get_mut(name) {
            portal.state = state;
        }
    }

    pub fn close_statement(&mut self, name: &str) {
        self.named.statements.remove(name);
    }

    pub fn close_portal(&mut self, name: &str) {
        self.named.portals.remove(name);
    }

    /// Ends a series of messages, and commits what they did unless a block is open.
    pub async fn sync(&mut self) -> Result<()> {
        self.autocommit().await
    }

    /// Finds the types of a statement's parameters and results.
    pub(crate) async fn analyze(
        &mut self,
        statement: Option<Statement>,
        text: &str,
        types: Vec<Type>,
    ) -> Result<Prepared> {
        let mut prepared = Prepared {
            statement: None,
            text: text.into(),
            parameters: types,
            fields: None,
            bound: Default::default(),
            from_sql: false,
            created: crate::backend::now(),
        };
        if let Some(statement) = &statement {
            self.require_usable(Some(statement))?;
            if !matches!(statement, Statement::Transaction(_)) {
                let facts = self.facts_for(statement).await?;
                self.describe(statement, &facts, &mut prepared)?;
            }
        }
        Ok(Prepared { statement, ..prepared })
    }
}

/// An array's dimensions are part of its type here but not of its OID, so each value brings its own.
fn with_dimensions_of(argument: &Argument, ty: &Type) -> Result<Type> {
    match (argument, ty) {
        (Argument::Text(bytes), Type::Array(_)) => Ok(array::literal_type(text::from_utf8(bytes)?, ty)),
        (Argument::Binary([0, 0, 0, dimensions @ 1..=u8::MAX, ..]), Type::Array(_)) => {
            array::wrap(array::unwrap(ty).1.clone(), usize::from(*dimensions))
        }
        _ => Ok(ty.clone()),
    }
}

fn read_argument(argument: &Argument, ty: &Type, facts: &Facts) -> Result<Value> {
    match (argument, ty) {
        (Argument::Null, _) => Ok(Value::Null),
        (Argument::Binary(bytes), _) => binary::parse(bytes, ty),
        (Argument::Text(bytes), Type::Reg(kind)) => {
            facts.ask(Question::OidOf(*kind), &[Value::Text(text::from_utf8(bytes)?.to_owned())])
        }
        (Argument::Text(bytes), _) => text::parse(text::from_utf8(bytes)?, ty, facts.style()),
    }
}
