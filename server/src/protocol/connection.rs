//! The conversation after login: the simple and the extended query protocol.

use std::time::Duration;

use oribi_session::{Argument, Client, Progress, ResultColumn, Session, Severity, TransactionStatus};
use oribi_types::{Error, Result, SqlState, Type, bail};
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{Bind, BindComplete, CloseComplete, ParseComplete, PortalSuspended};
use pgwire::messages::response::{self, ReadyForQuery};
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend};

use super::responder::Responder;
use super::socket::{Received, Socket, lost};

/// How long a client that is being disconnected has to take the reason.
const FAREWELL: Duration = Duration::from_secs(1);

const STATEMENT: u8 = b'S';
const PORTAL: u8 = b'P';

pub async fn converse(socket: &Socket, session: Session) {
    let backend = session.backend().clone();
    let mut connection = Connection { socket, session, skipping: false };
    let hang_up = async {
        socket.closed().await;
        backend.terminate(lost());
        std::future::pending().await
    };
    // The watch goes first, so that whatever it reads is seen by the conversation in the same turn.
    let outcome = tokio::select! {
        biased;
        never = hang_up => never,
        outcome = connection.run() => outcome,
    };
    // A client that has said goodbye and hung up may still be reading, and would take an error amiss.
    if let Some(error) = outcome.err().filter(|error| error.state != SqlState::ConnectionFailure) {
        Responder(socket).error(Severity::Fatal, &error);
        let _ = tokio::time::timeout(FAREWELL, socket.close()).await;
    }
}

struct Connection<'a> {
    socket: &'a Socket,
    session: Session,
    /// Whether an error in the extended protocol is making it skip to the next `Sync`.
    skipping: bool,
}

/// What follows a message, once it has been dealt with.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Continue,
    Flush,
    Ready,
}

impl Connection<'_> {
    /// An error ends the connection.
    async fn run(&mut self) -> Result<()> {
        let mut then = Then::Ready;
        loop {
            if then == Then::Ready {
                self.ready();
            }
            let socket = self.socket;
            let next = async {
                if then == Then::Continue {
                    socket.flush_if_full().await?
                } else {
                    socket.flush().await?
                }
                socket.receive().await
            };
            let received = self.session.wait_for_client(next).await?;
            then = match received {
                Received::Message(Frontend::Query(_) | Frontend::Sync(_)) => Then::Ready,
                Received::Invalid { kind: b'Q' | b'F', .. } => Then::Ready,
                Received::Message(Frontend::Flush(_)) => Then::Flush,
                _ => Then::Continue,
            };
            let outcome = match received {
                Received::Message(Frontend::Terminate(_)) => return Ok(()),
                Received::Message(Frontend::Sync(_)) => {
                    self.skipping = false;
                    self.session.sync().await
                }
                _ if self.skipping => {
                    then = Then::Continue;
                    Ok(())
                }
                Received::Message(message) => self.handle(message).await,
                Received::Invalid { error, .. } => Err(error),
            };
            if let Err(error) = outcome {
                self.fail(error)?;
                if then != Then::Ready {
                    self.skipping = true;
                    then = Then::Flush;
                }
            }
        }
    }

    async fn handle(&mut self, message: Frontend) -> Result<()> {
        let (socket, session) = (self.socket, &mut self.session);
        let client = &mut Responder(socket);
        match message {
            Frontend::Query(query) => session.query(&query.query, client).await?,
            Frontend::Parse(parse) => {
                session.prepare(name(&parse.name), &parse.query, &parse.type_oids).await?;
                socket.send(Backend::ParseComplete(ParseComplete::new()));
            }
            Frontend::Bind(bind) => {
                let (portal, statement) = (name(&bind.portal_name), name(&bind.statement_name));
                session.bind(portal, statement, &arguments(&bind)?, &binary(&bind.result_column_format_codes)?).await?;
                socket.send(Backend::BindComplete(BindComplete::new()));
            }
            Frontend::Describe(describe) if describe.target_type == STATEMENT => {
                let (parameters, columns) = session.describe_statement(name(&describe.name))?;
                let types = parameters.iter().map(Type::oid).collect();
                socket.send(Backend::ParameterDescription(ParameterDescription::new(types)));
                describe_rows(socket, columns.as_deref());
            }
            Frontend::Describe(describe) if describe.target_type == PORTAL => {
                describe_rows(socket, session.describe_portal(name(&describe.name))?.as_deref());
            }
            Frontend::Execute(execute) => {
                let limit = u64::try_from(execute.max_rows).ok().filter(|&rows| rows > 0);
                if session.execute(name(&execute.name), limit, client).await? == Progress::Suspended {
                    socket.send(Backend::PortalSuspended(PortalSuspended::new()));
                }
            }
            Frontend::Close(close) if matches!(close.target_type, STATEMENT | PORTAL) => {
                match close.target_type {
                    STATEMENT => session.close_statement(name(&close.name)),
                    _ => session.close_portal(name(&close.name)),
                }
                socket.send(Backend::CloseComplete(CloseComplete::new()));
            }
            // A client goes on sending the data of a `COPY` until it sees that it failed.
            Frontend::Flush(_) | Frontend::CopyData(_) | Frontend::CopyDone(_) | Frontend::CopyFail(_) => {}
            _ => bail!(ProtocolViolation, "unexpected frontend message"),
        }
        Ok(())
    }

    /// Reports an error, unless the session cannot go on after it.
    fn fail(&mut self, error: Error) -> Result<()> {
        self.session.abort();
        if let Some(reason) = self.session.backend().termination() {
            return Err(reason);
        }
        Responder(self.socket).error(Severity::Error, &error);
        Ok(())
    }

    fn ready(&mut self) {
        for (name, value) in self.session.changed_settings() {
            self.socket.send(Backend::ParameterStatus(ParameterStatus::new(name.to_owned(), value)));
        }
        self.socket.send(Backend::ReadyForQuery(ReadyForQuery::new(match self.session.ready() {
            TransactionStatus::Idle => response::TransactionStatus::Idle,
            TransactionStatus::Open => response::TransactionStatus::Transaction,
            TransactionStatus::Failed => response::TransactionStatus::Error,
        })));
    }
}

/// The unnamed statement and portal have the empty name.
fn name(name: &Option<String>) -> &str {
    name.as_deref().unwrap_or_default()
}

fn describe_rows(socket: &Socket, columns: Option<&[ResultColumn]>) {
    match columns {
        Some(columns) => Responder(socket).describe(columns),
        None => socket.send(Backend::NoData(NoData::new())),
    }
}

fn binary(format_codes: &[i16]) -> Result<Vec<bool>> {
    let binary = format_codes.iter().map(|&code| match code {
        0 | 1 => Ok(code == 1),
        _ => bail!(InvalidParameterValue, "unsupported format code: {code}"),
    });
    binary.collect()
}

fn arguments(bind: &Bind) -> Result<Vec<Argument<'_>>> {
    let (formats, count) = (binary(&bind.parameter_format_codes)?, bind.parameters.len());
    if formats.len() > 1 && formats.len() != count {
        bail!(ProtocolViolation, "bind message has {} parameter formats but {count} parameters", formats.len());
    }
    let formats = formats.into_iter().cycle().chain(std::iter::repeat(false));
    let arguments = bind.parameters.iter().zip(formats).map(|(bytes, binary)| match bytes {
        None => Argument::Null,
        Some(bytes) if binary => Argument::Binary(bytes),
        Some(bytes) => Argument::Text(bytes),
    });
    Ok(arguments.collect())
}
