//! The grammar of statements that act on the session.

use oribi_types::{Error, Result, bail, error};
use sqlparser::tokenizer::Token;

use super::{Direction, Discard, ExplainOptions, Isolation, Reader, Statement, Transaction, TransactionModes};
use crate::explain::Format;

/// The first words of PostgreSQL's statements, other than those that [`Reader::statement`] always reads.
const OTHER_COMMANDS: &str = "alter analyse analyze call checkpoint cluster comment copy create delete do drop grant \
    import insert listen load lock merge notify reassign refresh reindex revoke security truncate update vacuum";

/// Settings that have a spelling of their own.
const SETTING_PHRASES: [(&str, &str); 3] = [
    ("time zone", "timezone"),
    ("transaction isolation level", "transaction_isolation"),
    ("session authorization", "session_authorization"),
];

impl Reader<'_> {
    pub fn statement(&mut self) -> Result<Statement> {
        if let Some(statement) = self.table_statement()? {
            return Ok(statement);
        }
        if let Some(transaction) = self.transaction()? {
            return Ok(Statement::Transaction(transaction));
        }
        Ok(if self.keyword("explain") {
            self.explain()?
        } else if self.at("set constraints") || self.at("set transaction snapshot") || self.at("prepare transaction") {
            self.unsupported_statement()?
        } else if self.keyword("set") {
            self.set()?
        } else if self.keyword("reset") {
            Statement::Reset(self.all_or(Self::setting_name)?)
        } else if self.keyword("show") {
            Statement::Show(self.all_or(Self::setting_name)?)
        } else if self.keyword("prepare") {
            self.prepare()?
        } else if self.keyword("execute") {
            let name = self.identifier()?;
            let arguments = if self.at_symbol("(") { self.parenthesized(Self::expression)? } else { Vec::new() };
            Statement::Execute { name, arguments: arguments.into() }
        } else if self.keyword("deallocate") {
            self.keyword("prepare");
            Statement::Deallocate(self.all_or(Self::identifier)?)
        } else if self.keyword("declare") {
            self.declare()?
        } else if self.keyword("fetch") {
            self.fetch(false)?
        } else if self.keyword("move") {
            self.fetch(true)?
        } else if self.keyword("close") {
            Statement::Close(self.all_or(Self::identifier)?)
        } else if self.keyword("discard") {
            Statement::Discard(self.one_of(&[
                ("all", Discard::All),
                ("plans", Discard::Plans),
                ("sequences", Discard::Sequences),
                ("temporary", Discard::Temporary),
                ("temp", Discard::Temporary),
            ])?)
        } else if self.keyword("unlisten") {
            if !self.symbol("*") {
                self.identifier()?;
            }
            Statement::Unlisten
        } else if OTHER_COMMANDS.split(' ').any(|command| self.at(command)) {
            self.unsupported_statement()?
        } else {
            return Err(self.unexpected());
        })
    }

    pub fn at_query(&self) -> bool {
        self.at_symbol("(") || ["select", "with", "values", "table"].iter().any(|word| self.at(word))
    }

    /// The value that goes with the first phrase that is next.
    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        choices
            .iter()
            .find(|(phrase, _)| self.keyword(phrase))
            .map(|(_, value)| *value)
            .ok_or_else(|| self.unexpected())
    }

    /// Skips a statement, and names it by its first words.
    fn unsupported_statement(&mut self) -> Result<Statement> {
        let position = self.position();
        let mut command = self.word()?;
        if ["alter", "create", "drop", "prepare", "set"].contains(&command.as_str()) {
            self.keyword("or replace");
            while ["unique", "materialized", "recursive", "default", "temp", "temporary"]
                .iter()
                .any(|word| self.at(word))
            {
                command = format!("{command} {}", self.word()?);
            }
            command = format!("{command} {}", self.word()?);
        }
        while !self.at_end() {
            self.advance();
        }
        let error = Error::unsupported(command.to_uppercase()).at(position);
        Ok(Statement::Unsupported(match command.as_str() {
            "create index" => error.with_hint("Scans skip files and row groups by their statistics, with no index."),
            "create unique index" => error.with_hint("Use ALTER TABLE ... ADD UNIQUE."),
            "create materialized view" => error.with_hint("Use CREATE TABLE AS, and INSERT OVERWRITE to refresh it."),
            _ => error,
        }))
    }

    fn all_or(&mut self, name: fn(&mut Self) -> Result<String>) -> Result<Option<String>> {
        if self.keyword("all") { Ok(None) } else { name(self).map(Some) }
    }

    fn explain(&mut self) -> Result<Statement> {
        let mut options = ExplainOptions {
            analyze: false,
            verbose: false,
            costs: true,
            timing: true,
            summary: false,
            format: Format::Text,
        };
        let mut summary = None;
        if self.symbol("(") {
            if self.at_query() {
                self.back();
            } else {
                self.list(|reader| reader.explain_option(&mut options, &mut summary))?;
                self.expect_symbol(")")?;
            }
        } else {
            options.analyze = self.keyword("analyze") || self.keyword("analyse");
            options.verbose = self.keyword("verbose");
        }
        options.summary = summary.unwrap_or(options.analyze);
        Ok(Statement::Explain { statement: Box::new(self.plannable(&["execute", "declare", "create"])?), options })
    }

    fn explain_option(&mut self, options: &mut ExplainOptions, summary: &mut Option<bool>) -> Result<()> {
        let position = self.position();
        let name = self.word()?;
        let value = if self.at_symbol(",") || self.at_symbol(")") { "on".to_owned() } else { self.option_value()? };
        let flag = || match value.to_ascii_lowercase().as_str() {
            "on" | "true" | "1" => Ok(true),
            "off" | "false" | "0" => Ok(false),
            _ => Err(error!(SyntaxError, "{name} requires a Boolean value")),
        };
        match (name.as_str(), value.as_str()) {
            ("analyze" | "analyse", _) => options.analyze = flag()?,
            ("verbose", _) => options.verbose = flag()?,
            ("costs", _) => options.costs = flag()?,
            ("timing", _) => options.timing = flag()?,
            ("summary", _) => *summary = Some(flag()?),
            // There are no shared buffers, log records or planner settings to show, which leaves these empty.
            ("buffers" | "wal" | "settings", _) => _ = flag()?,
            ("format", "text") => options.format = Format::Text,
            ("format", "json") => options.format = Format::Json,
            ("format", "xml" | "yaml") => {
                return Err(Error::unsupported(format!("EXPLAIN format {value}")).at(position));
            }
            ("format", _) => {
                bail!(InvalidParameterValue, "unrecognized value for EXPLAIN option \"format\": \"{value}\"")
            }
            _ => return Err(error!(SyntaxError, "unrecognized EXPLAIN option \"{name}\"").at(position)),
        }
        Ok(())
    }

    /// A query, a write, or a statement that begins with one of `others`.
    fn plannable(&mut self, others: &[&str]) -> Result<Statement> {
        let allowed =
            self.at_query() || ["insert", "update", "delete", "merge"].iter().chain(others).any(|word| self.at(word));
        if allowed { self.statement() } else { Err(self.unexpected()) }
    }

    fn setting_name(&mut self) -> Result<String> {
        if let Some((_, name)) = SETTING_PHRASES.iter().find(|(phrase, _)| self.keyword(phrase)) {
            return Ok((*name).to_owned());
        }
        let mut name = self.identifier()?;
        while self.symbol(".") {
            name = format!("{name}.{}", self.word()?);
        }
        Ok(name.to_ascii_lowercase())
    }

    fn set(&mut self) -> Result<Statement> {
        let local = self.keyword("local");
        if !local && !self.at("session authorization") && !self.at("session characteristics") {
            self.keyword("session");
        }
        let session = self.keyword("session characteristics as transaction");
        if session || self.keyword("transaction") {
            return Ok(Statement::Transaction(Transaction::Set { modes: self.transaction_modes()?, session }));
        }
        let is_zone = self.at("time zone");
        let is_phrase = is_zone || self.at("session authorization");
        let mut name = self.setting_name()?;
        if is_phrase || !(self.keyword("to") || self.symbol("=")) {
            match name.as_str() {
                "names" => name = "client_encoding".to_owned(),
                "schema" => name = "search_path".to_owned(),
                _ if is_phrase || name == "role" => {}
                _ => return Err(self.unexpected()),
            }
        }
        let values = if self.keyword("default") || is_zone && self.keyword("local") {
            None
        } else if is_zone && self.keyword("interval") {
            let offset = format!("INTERVAL '{}'", self.string()?);
            _ = self.keyword("hour to minute") || self.keyword("hour");
            Some(vec![offset])
        } else {
            Some(self.list(Self::option_value)?)
        };
        Ok(Statement::Set { name, values, local })
    }

    fn transaction(&mut self) -> Result<Option<Transaction>> {
        let noise = |reader: &mut Self| _ = reader.keyword("work") || reader.keyword("transaction");
        let chain = |reader: &mut Self| !reader.keyword("and no chain") && reader.keyword("and chain");
        let savepoint = |reader: &mut Self| {
            reader.keyword("savepoint");
            reader.identifier()
        };
        Ok(Some(if self.at("commit prepared") || self.at("rollback prepared") {
            return Err(Error::unsupported("two-phase commit").at(self.position()));
        } else if self.keyword("begin") {
            noise(self);
            Transaction::Begin { modes: self.transaction_modes()?, start: false }
        } else if self.keyword("start transaction") {
            Transaction::Begin { modes: self.transaction_modes()?, start: true }
        } else if self.keyword("commit") || self.keyword("end") {
            noise(self);
            Transaction::Commit { chain: chain(self) }
        } else if self.keyword("rollback") || self.keyword("abort") {
            noise(self);
            if self.keyword("to") {
                Transaction::RollbackTo(savepoint(self)?)
            } else {
                Transaction::Rollback { chain: chain(self) }
            }
        } else if self.keyword("savepoint") {
            Transaction::Savepoint(self.identifier()?)
        } else if self.keyword("release") {
            Transaction::Release(savepoint(self)?)
        } else {
            return Ok(None);
        }))
    }

    fn transaction_modes(&mut self) -> Result<TransactionModes> {
        let mut modes = TransactionModes::default();
        while !self.at_end() {
            if self.keyword("isolation level") {
                modes.isolation = Some(self.one_of(&[
                    ("read uncommitted", Isolation::ReadUncommitted),
                    ("read committed", Isolation::ReadCommitted),
                    ("repeatable read", Isolation::RepeatableRead),
                    ("serializable", Isolation::Serializable),
                ])?);
            } else if self.keyword("read") {
                modes.read_only = Some(self.one_of(&[("only", true), ("write", false)])?);
            } else {
                modes.deferrable = Some(self.one_of(&[("deferrable", true), ("not deferrable", false)])?);
            }
            self.symbol(",");
        }
        Ok(modes)
    }

    fn prepare(&mut self) -> Result<Statement> {
        let name = self.identifier()?;
        let types = if self.at_symbol("(") { self.parenthesized(Self::type_name)? } else { Vec::new() };
        self.expect("as")?;
        let (statement, text) = self.with_text(|reader| reader.plannable(&[]))?;
        Ok(Statement::Prepare { name, types, statement: Box::new(super::Parsed { statement, text }) })
    }

    fn declare(&mut self) -> Result<Statement> {
        let name = self.identifier()?;
        let (mut binary, mut scroll) = (false, false);
        while !self.keyword("cursor") {
            if self.keyword("binary") {
                binary = true;
            } else if !self.keyword("insensitive") && !self.keyword("asensitive") {
                scroll = self.one_of(&[("scroll", true), ("no scroll", false)])?;
            }
        }
        let hold = !self.keyword("without hold") && self.keyword("with hold");
        self.expect("for")?;
        Ok(Statement::Declare { name, query: self.query()?, binary, scroll, hold })
    }

    fn fetch(&mut self, discard: bool) -> Result<Statement> {
        let direction = if self.keyword("prior") {
            Direction::Backward(Some(1))
        } else if self.keyword("first") {
            Direction::Absolute(1)
        } else if self.keyword("last") {
            Direction::Absolute(-1)
        } else if self.keyword("absolute") {
            Direction::Absolute(self.integer()?)
        } else if self.keyword("relative") {
            Direction::Relative(self.integer()?)
        } else {
            let backward = !self.keyword("next") && !self.keyword("forward") && self.keyword("backward");
            let count = match self.keyword("all") {
                true => None,
                false if matches!(self.peek(), Token::Word(_)) => Some(1),
                false => Some(self.integer()?),
            };
            let toward =
                if backward == count.is_some_and(|count| count < 0) { Direction::Forward } else { Direction::Backward };
            toward(count.map(i64::unsigned_abs))
        };
        _ = self.keyword("from") || self.keyword("in");
        Ok(Statement::Fetch { cursor: self.identifier()?, direction, discard })
    }
}
