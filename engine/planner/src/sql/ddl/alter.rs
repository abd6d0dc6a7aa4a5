//! `ALTER`.

use oribi_types::{Error, Result};

use super::{Alteration, Ddl, Kind};
use crate::sql::Reader;

impl Reader<'_> {
    pub(super) fn alter(&mut self, kind: Kind) -> Result<Ddl> {
        let start = self.mark();
        if kind == Kind::Role {
            let role = self.role_name()?;
            self.refuse(&["set", "reset", "in database", "add user", "drop user"], "ALTER ROLE")?;
            if !self.at("rename") {
                return Ok(Ddl::AlterRole { role, options: self.role_options()? });
            }
            self.rewind(start);
        }
        let if_exists = self.keyword("if exists");
        _ = kind == Kind::Table && self.keyword("only");
        let target = self.target(kind)?;
        Ok(Ddl::Alter { target, if_exists, actions: self.list(|reader| reader.alteration(kind))? })
    }

    fn alteration(&mut self, kind: Kind) -> Result<Alteration> {
        let is_relation = matches!(kind, Kind::Table | Kind::View);
        Ok(if self.keyword("rename to") {
            Alteration::Rename(self.identifier()?)
        } else if self.keyword("owner to") {
            Alteration::Owner(self.role_name()?)
        } else if (is_relation || kind == Kind::Function) && self.keyword("set schema") {
            Alteration::SetSchema(self.identifier()?)
        } else if is_relation && self.keyword("rename") {
            self.refuse(&["constraint"], "ALTER TABLE RENAME")?;
            self.keyword("column");
            let from = self.identifier()?;
            self.expect("to")?;
            Alteration::RenameColumn { from, to: self.identifier()? }
        } else if kind == Kind::Table && self.keyword("add") {
            self.addition()?
        } else if kind == Kind::Table && self.keyword("drop") {
            self.removal()?
        } else if kind == Kind::Table && self.keyword("alter") {
            self.column_alteration()?
        } else {
            return Err(self.other_alteration(&format!("ALTER {}", kind.name().to_uppercase()))?);
        })
    }

    fn other_alteration(&mut self, statement: &str) -> Result<Error> {
        let position = self.position();
        Ok(Error::unsupported(format!("{statement} ... {}", self.word()?.to_uppercase())).at(position))
    }

    /// `PARTITION` is not reserved, so it may also name a column.
    fn at_partition(&mut self) -> bool {
        let start = self.mark();
        let found = self.keyword("partition") && self.at_symbol("(");
        self.rewind(start);
        found
    }

    fn addition(&mut self) -> Result<Alteration> {
        if let Some(constraint) = self.table_constraint()? {
            return Ok(Alteration::AddConstraint(constraint));
        }
        self.keyword("column");
        let if_not_exists = self.keyword("if not exists");
        if self.at_partition() {
            let values = self.partition()?;
            self.refuse(&["location"], "ADD PARTITION")?;
            return Ok(Alteration::AddPartition { values, if_not_exists });
        }
        Ok(Alteration::AddColumn { column: self.column_definition()?, if_not_exists })
    }

    fn removal(&mut self) -> Result<Alteration> {
        let constraint = !self.keyword("column") && self.keyword("constraint");
        let if_exists = self.keyword("if exists");
        if self.at_partition() {
            return Ok(Alteration::DropPartition { values: self.partition()?, if_exists });
        }
        let (name, cascade) = (self.identifier()?, self.cascade());
        Ok(if constraint {
            Alteration::DropConstraint { name, if_exists }
        } else {
            Alteration::DropColumn { name, if_exists, cascade }
        })
    }

    fn column_alteration(&mut self) -> Result<Alteration> {
        self.keyword("column");
        let column = self.identifier()?;
        Ok(if self.keyword("set data type") || self.keyword("type") {
            let ty = self.column_type()?;
            Alteration::SetType { column, ty, using: self.keyword("using").then(|| self.expression()).transpose()? }
        } else if let Ok(set) = self.one_of(&[("set default", true), ("drop default", false)]) {
            Alteration::SetDefault { column, default: set.then(|| self.sourced(Self::expression)).transpose()? }
        } else if let Ok(not_null) = self.one_of(&[("set not null", true), ("drop not null", false)]) {
            Alteration::SetNotNull { column, not_null }
        } else {
            return Err(self.other_alteration("ALTER COLUMN")?);
        })
    }
}
