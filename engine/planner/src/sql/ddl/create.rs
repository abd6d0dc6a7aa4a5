//! `CREATE`, and its forms for databases, schemas and views.

use oribi_types::{Error, Result};

use super::{CreateView, Ddl};
use crate::sql::Reader;

impl Reader<'_> {
    pub(super) fn create(&mut self) -> Result<Option<Ddl>> {
        let replace = self.keyword("or replace");
        let scoped = self.keyword("local") || self.keyword("global");
        let temporary = self.keyword("temporary") || self.keyword("temp");
        if scoped && !temporary {
            return Err(self.unexpected());
        }
        // `UNLOGGED` only gives leave to lose the rows in a crash.
        let table = !replace && (self.keyword("table") || !temporary && self.keyword("unlogged table"));
        Ok(Some(if table {
            Ddl::CreateTable(self.create_table(temporary)?)
        } else if self.keyword("view") {
            self.create_view(replace, temporary)?
        } else if !temporary && self.keyword("function") {
            Ddl::CreateFunction(self.create_function(replace)?)
        } else if replace && self.at("table") {
            return Err(self.unexpected());
        } else if replace || temporary || self.at("user mapping") {
            return Ok(None);
        } else if self.keyword("external table") {
            Ddl::CreateExternalTable(self.create_external_table()?)
        } else if self.keyword("database") {
            self.create_database()?
        } else if self.keyword("schema") {
            self.create_schema()?
        } else if self.at("role") || self.at("user") || self.at("group") {
            let login = self.word()? == "user";
            let (name, mut options) = (self.identifier()?, self.role_options()?);
            options.login.get_or_insert(login);
            Ddl::CreateRole { name, options }
        } else {
            return Ok(None);
        }))
    }

    fn create_database(&mut self) -> Result<Ddl> {
        let (name, mut owner) = (self.identifier()?, None);
        self.keyword("with");
        while !self.at_end() {
            let position = self.position();
            let option = if self.keyword("connection limit") { "connection limit".to_owned() } else { self.word()? };
            self.symbol("=");
            if option == "owner" {
                owner = Some(self.role_name()?);
                continue;
            }
            let value = self.option_value()?;
            match (option.as_str(), value.to_ascii_lowercase().as_str()) {
                (_, "default")
                | ("encoding", "utf8" | "utf-8" | "unicode")
                | ("template", "template0" | "template1")
                | ("locale" | "lc_collate" | "lc_ctype", "c" | "posix")
                | ("connection limit", "-1") => {}
                _ => return Err(Error::unsupported(format!("a database with {option} {value}")).at(position)),
            }
        }
        Ok(Ddl::CreateDatabase { name, owner })
    }

    fn create_schema(&mut self) -> Result<Ddl> {
        let if_not_exists = self.keyword("if not exists");
        let name = if self.at("authorization") { None } else { Some(self.identifier()?) };
        let owner = if self.keyword("authorization") { Some(self.role_name()?) } else { None };
        self.refuse(&["create", "grant"], "CREATE SCHEMA")?;
        Ok(Ddl::CreateSchema { name, owner, if_not_exists })
    }

    fn create_view(&mut self, replace: bool, temporary: bool) -> Result<Ddl> {
        let (name, columns) = (self.qualified_name()?, self.optional_names()?);
        self.refuse(&["with"], "CREATE VIEW")?;
        self.expect("as")?;
        let query = self.sourced(Self::query)?;
        self.refuse(&["with check option", "with local check option", "with cascaded check option"], "CREATE VIEW")?;
        Ok(Ddl::CreateView(CreateView { name, replace, temporary, columns, query }))
    }
}
