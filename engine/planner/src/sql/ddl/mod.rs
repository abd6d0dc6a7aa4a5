//! Statements that define objects, and their grammar.

mod access;
mod alter;
mod create;
mod function;
mod syntax;
mod table;

use std::sync::Arc;

use oribi_types::{Error, Result};

pub use self::syntax::*;
use super::{QualifiedName, Reader, Statement, ast};

impl Reader<'_> {
    /// The next statement, if it reads, writes or defines objects. Otherwise nothing is consumed.
    pub(super) fn table_statement(&mut self) -> Result<Option<Statement>> {
        Ok(Some(if self.at_write() {
            Statement::Write(Arc::new(self.write()?))
        } else if self.at_query() {
            let mut query = self.query()?;
            match CreateTable::select_into(&mut query)? {
                Some(table) => Statement::Ddl(Arc::new(Ddl::CreateTable(table))),
                None => Statement::Query(query),
            }
        } else if self.keyword("copy") {
            Statement::Copy(Arc::new(self.copy()?))
        } else {
            return Ok(self.ddl()?.map(|ddl| Statement::Ddl(Arc::new(ddl))));
        }))
    }

    fn ddl(&mut self) -> Result<Option<Ddl>> {
        let start = self.mark();
        let ddl = if self.keyword("create") {
            self.create()?
        } else if self.keyword("alter") {
            self.kind().map(|kind| self.alter(kind)).transpose()?
        } else if self.keyword("drop") {
            self.kind().map(|kind| self.drop(kind)).transpose()?
        } else if self.keyword("comment on") {
            Some(self.comment()?)
        } else if self.keyword("grant") {
            Some(self.grant(false)?)
        } else if self.keyword("revoke") {
            Some(self.grant(true)?)
        } else if self.keyword("truncate") {
            Some(self.truncate()?)
        } else if !self.at("refresh materialized view") && self.keyword("refresh") {
            let table = self.qualified_name()?;
            Some(Ddl::Refresh { table, partition: if self.at("partition") { self.partition()? } else { Vec::new() } })
        } else if self.keyword("vacuum") {
            Some(self.maintain(Some(Vacuum { full: false, retain_hours: None }))?)
        } else if ["analyze", "analyse", "compute stats", "compute incremental stats"].iter().any(|w| self.keyword(w)) {
            Some(self.maintain(None)?)
        } else {
            None
        };
        if ddl.is_none() {
            self.rewind(start);
        }
        Ok(ddl)
    }

    /// Fails if any of these phrases is next.
    pub(super) fn refuse(&self, phrases: &[&str], context: &str) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => {
                Err(Error::unsupported(format!("{} in {context}", phrase.to_uppercase())).at(self.position()))
            }
            None => Ok(()),
        }
    }

    pub(super) fn optional_names(&mut self) -> Result<Vec<String>> {
        if self.at_symbol("(") { self.parenthesized(Self::identifier) } else { Ok(Vec::new()) }
    }

    fn sourced<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<Sourced<T>> {
        self.with_text(read).map(|(syntax, text)| Sourced { syntax, text })
    }

    fn kind(&mut self) -> Option<Kind> {
        if self.at("user mapping") { None } else { self.one_of(&KINDS).ok() }
    }

    fn target(&mut self, kind: Kind) -> Result<Target> {
        let name = match kind {
            Kind::Database | Kind::Schema | Kind::Role => QualifiedName::new(vec![self.identifier()?])?,
            Kind::Table | Kind::View | Kind::Function => self.qualified_name()?,
        };
        let parameters = (kind == Kind::Function && self.at_symbol("(")).then(|| self.parameter_types()).transpose()?;
        Ok(Target { kind, name, parameters })
    }

    fn cascade(&mut self) -> bool {
        !self.keyword("restrict") && self.keyword("cascade")
    }

    fn partition(&mut self) -> Result<Vec<(String, ast::Expr)>> {
        self.expect("partition")?;
        self.parenthesized(|reader| {
            let column = reader.identifier()?;
            reader.expect_symbol("=")?;
            Ok((column, reader.expression()?))
        })
    }

    fn drop(&mut self, kind: Kind) -> Result<Ddl> {
        let if_exists = self.keyword("if exists");
        let targets = self.list(|reader| reader.target(kind))?;
        // For a database, `FORCE` stands where `CASCADE` would.
        let force = kind == Kind::Database && (self.keyword("with") || self.at_symbol("("));
        if force {
            self.parenthesized(|reader| reader.expect("force"))?;
        }
        Ok(Ddl::Drop { targets, if_exists, cascade: force || kind != Kind::Database && self.cascade() })
    }

    fn comment(&mut self) -> Result<Ddl> {
        let (target, column) = if self.keyword("column") {
            let mut parts = vec![self.identifier()?];
            self.expect_symbol(".")?;
            let mut column = self.word()?;
            while self.symbol(".") {
                parts.push(std::mem::replace(&mut column, self.word()?));
            }
            (Target { kind: Kind::Table, name: QualifiedName::new(parts)?, parameters: None }, Some(column))
        } else {
            let position = self.position();
            let Some(kind) = self.kind() else {
                return Err(Error::unsupported(format!("COMMENT ON {}", self.word()?.to_uppercase())).at(position));
            };
            (self.target(kind)?, None)
        };
        self.expect("is")?;
        let text = if self.keyword("null") { None } else { Some(self.string()?).filter(|text| !text.is_empty()) };
        Ok(Ddl::Comment { target, column, text })
    }

    fn truncate(&mut self) -> Result<Ddl> {
        self.keyword("table");
        let tables = self.list(Self::table_name)?;
        // There are no sequences to restart, and no foreign keys to follow.
        _ = self.keyword("restart identity") || self.keyword("continue identity");
        self.cascade();
        Ok(Ddl::Truncate(tables))
    }

    /// No table inherits from another, so `ONLY` and `*` mean the same.
    pub(super) fn table_name(&mut self) -> Result<QualifiedName> {
        let only = self.keyword("only");
        let name = self.qualified_name()?;
        _ = !only && self.symbol("*");
        Ok(name)
    }

    fn maintain(&mut self, mut vacuum: Option<Vacuum>) -> Result<Ddl> {
        let mut options = Vec::new();
        if self.at_symbol("(") {
            options = self.parenthesized(|reader| Ok((reader.word()?, reader.optional_boolean()?)))?;
        }
        for word in ["full", "freeze", "verbose", "analyze", "analyse"] {
            options.extend(self.keyword(word).then(|| (word.to_owned(), true)));
        }
        let mut analyze = vacuum.is_none();
        for (option, on) in options {
            match (option.as_str(), &mut vacuum) {
                ("full", Some(vacuum)) => vacuum.full = on,
                ("analyze" | "analyse", Some(_)) => analyze = on,
                // No row ages, no table is locked, and there is no more to tell.
                ("freeze", Some(_)) | ("skip_locked" | "verbose", _) => {}
                _ => return Err(Error::unsupported(format!("option \"{option}\" of VACUUM or ANALYZE"))),
            }
        }
        let mut tables = Vec::new();
        if !self.at_end() && !self.at("retain") {
            tables = self.list(|reader| Ok((reader.qualified_name()?, reader.optional_names()?)))?;
        }
        if let Some(vacuum) = vacuum.as_mut().filter(|_| self.keyword("retain")) {
            let negative = self.unexpected();
            vacuum.retain_hours = Some(self.number()?.parse().ok().filter(|hours| *hours >= 0.0).ok_or(negative)?);
            self.expect("hours")?;
        }
        Ok(Ddl::Maintain { tables, vacuum, analyze })
    }

    /// The value of an option in a list, which is true if it is left out.
    pub(super) fn optional_boolean(&mut self) -> Result<bool> {
        if self.at_symbol(",") || self.at_symbol(")") {
            return Ok(true);
        }
        let other = self.unexpected();
        match self.option_value()?.to_ascii_lowercase().as_str() {
            "true" | "on" | "1" => Ok(true),
            "false" | "off" | "0" => Ok(false),
            _ => Err(other),
        }
    }
}
