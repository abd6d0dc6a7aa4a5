//! A blocking client that sees values as their text.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use itertools::Itertools;
use tokio::runtime::Runtime;
use tokio_postgres::error::ErrorPosition;
use tokio_postgres::types::Type;
use tokio_postgres::{Config, NoTls, SimpleQueryMessage};

/// How long a statement may take before the test gives up on it.
const PATIENCE: Duration = Duration::from_secs(300);

pub type Row = Vec<Option<String>>;

/// The result of a query's last statement.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// The number in the command tag.
    pub count: u64,
    /// From sending the query to holding all of its rows.
    pub elapsed: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlError {
    /// The SQLSTATE, or [`SqlError::NO_ANSWER`].
    pub code: String,
    pub message: String,
    pub position: Option<u32>,
}

impl SqlError {
    /// The code for a connection that broke or hung.
    pub const NO_ANSWER: &str = "08006";

    /// Whether this can only be a fault of the server, whatever was sent to it.
    pub fn is_bug(&self) -> bool {
        self.code == "XX000" || self.code == Self::NO_ANSWER
    }

    fn no_answer(message: impl fmt::Display) -> Self {
        SqlError { code: Self::NO_ANSWER.into(), message: message.to_string(), position: None }
    }
}

impl From<tokio_postgres::Error> for SqlError {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(report) = error.as_db_error() else {
            return SqlError::no_answer(format_args!("{:#}", anyhow::Error::new(error)));
        };
        let position = match report.position() {
            Some(ErrorPosition::Original(position)) => Some(*position),
            _ => None,
        };
        SqlError { code: report.code().code().into(), message: report.message().into(), position }
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, self.message)
    }
}

impl std::error::Error for SqlError {}

/// One connection, to Oribi or to PostgreSQL.
pub struct Client {
    driver: tokio_postgres::Client,
    runtime: Runtime,
    config: Config,
}

impl Client {
    pub(crate) fn connect(config: Config) -> Result<Client, SqlError> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(SqlError::no_answer)?;
        let (driver, connection) = runtime.block_on(patiently(config.connect(NoTls)))?;
        runtime.spawn(connection);
        Ok(Client { driver, runtime, config })
    }

    /// A new session as the same user, on the same database.
    pub fn another(&self) -> Result<Client, SqlError> {
        Client::connect(self.config.clone())
    }

    /// Runs statements by the simple protocol.
    pub fn query(&self, sql: &str) -> Result<Rows, SqlError> {
        let start = Instant::now();
        let messages = self.block_on(patiently(self.driver.simple_query(sql)))?;
        let elapsed = start.elapsed();
        let (mut last, mut current) = (Rows::default(), Rows::default());
        for message in messages {
            match message {
                SimpleQueryMessage::RowDescription(columns) => {
                    current.columns = columns.iter().map(|column| column.name().to_owned()).collect();
                }
                SimpleQueryMessage::Row(row) => {
                    current.rows.push((0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect());
                }
                SimpleQueryMessage::CommandComplete(count) => last = Rows { count, ..std::mem::take(&mut current) },
                _ => {}
            }
        }
        Ok(Rows { elapsed, ..last })
    }

    /// Runs statements, and gives the number of rows that the last one affected.
    pub fn execute(&self, sql: &str) -> Result<u64, SqlError> {
        Ok(self.query(sql)?.count)
    }

    /// Each row as one line, with tabs between its values and `NULL` for none.
    pub fn lines(&self, sql: &str) -> Result<Vec<String>, SqlError> {
        let line = |row: &Row| row.iter().map(|value| value.as_deref().unwrap_or("NULL")).join("\t");
        Ok(self.query(sql)?.rows.iter().map(line).collect())
    }

    /// The line of a query that gives exactly one row.
    pub fn value(&self, sql: &str) -> Result<String> {
        match <[String; 1]>::try_from(self.lines(sql)?) {
            Ok([line]) => Ok(line),
            Err(lines) => bail!("expected one row, not {}, from: {sql}", lines.len()),
        }
    }

    /// The error of a statement that must fail, though not by a bug.
    pub fn error(&self, sql: &str) -> Result<SqlError> {
        match self.query(sql) {
            Ok(_) => bail!("expected an error from: {sql}"),
            Err(error) if error.is_bug() => bail!("{error}, from: {sql}"),
            Err(error) => Ok(error),
        }
    }

    /// The types of a query's columns, without running it.
    pub fn describe(&self, sql: &str) -> Result<Vec<Type>, SqlError> {
        let statement = self.block_on(patiently(self.driver.prepare(sql)))?;
        Ok(statement.columns().iter().map(|column| column.type_().clone()).collect())
    }

    /// For the extended protocol and `COPY`. Its futures make progress only inside [`block_on`](Self::block_on).
    pub fn driver(&self) -> &tokio_postgres::Client {
        &self.driver
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }
}

async fn patiently<T>(request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T, SqlError> {
    Ok(tokio::time::timeout(PATIENCE, request).await.map_err(SqlError::no_answer)??)
}
