//! `CREATE TABLE` in all its forms.

use std::sync::Arc;

use oribi_types::{Error, Field, Result, Type, bail, error};

use super::{
    ColumnDefinition, ColumnType, Constraint, CreateExternalTable, CreateTable, Including, Rule, TableElement,
    TableQuery,
};
use crate::bind;
use crate::sql::ast::SelectItem::{ExprWithAlias, UnnamedExpr};
use crate::sql::{QualifiedName, Reader, ast, fold, type_name};

impl CreateTable {
    /// Takes the `INTO` out of a `SELECT INTO`, and gives the statement that it stands for.
    pub(in crate::sql) fn select_into(query: &mut Arc<ast::Query>) -> Result<Option<CreateTable>> {
        let Some(mut body) = Arc::get_mut(query).map(|query| &mut *query.body) else { return Ok(None) };
        let into = loop {
            match body {
                ast::SetExpr::Select(select) => break select.into.take(),
                ast::SetExpr::SetOperation { left, .. } => body = left,
                ast::SetExpr::Query(inner) => body = &mut inner.body,
                _ => break None,
            }
        };
        let Some(into) = into else { return Ok(None) };
        let name = match into.targets.as_slice() {
            [ast::Expr::Identifier(name)] => QualifiedName::new(vec![fold(name)])?,
            [ast::Expr::CompoundIdentifier(parts)] => QualifiedName::new(parts.iter().map(fold).collect())?,
            _ => bail!(SyntaxError, "SELECT INTO takes the name of one table"),
        };
        let query = Some(TableQuery { names: Vec::new(), query: query.clone(), with_data: true });
        let (elements, partitioned_by) = (Vec::new(), Vec::new());
        Ok(Some(CreateTable { name, temporary: into.temporary, if_not_exists: false, elements, partitioned_by, query }))
    }
}

impl TableQuery {
    /// Whether the query's column at `index`, of `count`, is written as a cast, which declares its type.
    pub fn casts(&self, index: usize, count: usize) -> bool {
        let ast::SetExpr::Select(select) = &*self.query.body else { return false };
        let is_star = |item: &ast::SelectItem| !matches!(item, UnnamedExpr(_) | ExprWithAlias { .. });
        let items = &select.projection;
        // A star stands for any number of columns, so an item is found from whichever end has none.
        let item = match (items.iter().position(is_star), items.iter().rev().position(is_star)) {
            (Some(before), Some(after)) if index >= before => {
                items.iter().nth_back(count - 1 - index).filter(|_| count - 1 - index < after)
            }
            _ => items.get(index),
        };
        matches!(item, Some(UnnamedExpr(ast::Expr::Cast { .. }) | ExprWithAlias { expr: ast::Expr::Cast { .. }, .. }))
    }
}

impl Reader<'_> {
    pub(super) fn create_table(&mut self, temporary: bool) -> Result<CreateTable> {
        let if_not_exists = self.keyword("if not exists");
        let name = self.qualified_name()?;
        self.refuse(&["of", "partition of"], "CREATE TABLE")?;
        let (start, mut elements) = (self.mark(), None);
        let names = self.optional_names().or_else(|_| {
            self.rewind(start);
            elements = Some(self.possibly_empty(Self::table_element)?);
            Ok::<_, Error>(Vec::new())
        })?;
        let partitioned_by = self.partitioned_by()?.unwrap_or_default();
        for already_so in ["stored as parquet", "without oids", "on commit preserve rows"] {
            self.keyword(already_so);
        }
        if self.at("partition by") {
            let error = Error::unsupported("PARTITION BY").at(self.position());
            return Err(error.with_hint("With PARTITIONED BY (column, ...) each value has its own partition."));
        }
        self.refuse(
            &["inherits", "using", "with", "on commit", "tablespace", "stored as", "location"],
            "CREATE TABLE",
        )?;
        let mut query = None;
        if elements.is_none() {
            self.expect("as")?;
            self.refuse(&["execute"], "CREATE TABLE AS")?;
            let source = self.query()?;
            query = Some(TableQuery {
                names,
                query: source,
                with_data: self.keyword("with data") || !self.keyword("with no data"),
            });
        }
        Ok(CreateTable {
            name,
            temporary,
            if_not_exists,
            elements: elements.unwrap_or_default(),
            partitioned_by,
            query,
        })
    }

    pub(super) fn create_external_table(&mut self) -> Result<CreateExternalTable> {
        let if_not_exists = self.keyword("if not exists");
        let name = self.qualified_name()?;
        let field = |reader: &mut Self| {
            let field = Field { name: reader.identifier()?, ty: reader.exact_type()? };
            reader.refuse(&["not null", "default", "check", "primary key", "unique"], "an external table")?;
            Ok(field)
        };
        let columns = self.at_symbol("(").then(|| self.parenthesized(field)).transpose()?;
        let partitions = self.partitioned_by()?;
        if !self.keyword("stored as parquet") && self.keyword("stored as") {
            return Err(Error::unsupported(format!("STORED AS {}", self.word()?.to_uppercase())));
        }
        self.expect("location")?;
        Ok(CreateExternalTable { name, if_not_exists, columns, partitions, location: self.string()? })
    }

    /// A list in parentheses that may have no items.
    pub(super) fn possibly_empty<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_symbol("(")?;
        let items = if self.at_symbol(")") { Vec::new() } else { self.list(item)? };
        self.expect_symbol(")")?;
        Ok(items)
    }

    #[expect(clippy::type_complexity, reason = "the form in which the catalog stores it")]
    fn partitioned_by(&mut self) -> Result<Option<Vec<(String, Option<Type>)>>> {
        let column = |reader: &mut Self| {
            let name = reader.identifier()?;
            Ok((name, (!reader.at_symbol(",") && !reader.at_symbol(")")).then(|| reader.exact_type()).transpose()?))
        };
        self.keyword("partitioned by").then(|| self.parenthesized(column)).transpose()
    }

    fn table_element(&mut self) -> Result<TableElement> {
        if self.keyword("like") {
            return Ok(TableElement::Like { table: self.qualified_name()?, including: self.including()? });
        }
        match self.table_constraint()? {
            Some(constraint) => Ok(TableElement::Constraint(constraint)),
            None => self.column_definition().map(|column| TableElement::Column(column.into())),
        }
    }

    fn including(&mut self) -> Result<Including> {
        let mut including = Including::default();
        while let Ok(wanted) = self.one_of(&[("including", true), ("excluding", false)]) {
            self.refuse(&["comments"], "CREATE TABLE LIKE")?;
            match self.word()?.as_str() {
                "all" => including = Including { defaults: wanted, checks: wanted, uniques: wanted },
                "defaults" => including.defaults = wanted,
                "constraints" => including.checks = wanted,
                "indexes" => including.uniques = wanted,
                // No table has any of these.
                "compression" | "generated" | "identity" | "statistics" | "storage" => {}
                _ => {
                    self.back();
                    return Err(self.unexpected());
                }
            }
        }
        Ok(including)
    }

    pub(super) fn table_constraint(&mut self) -> Result<Option<Constraint>> {
        let name = self.constraint_name()?;
        match self.rule(None)? {
            None if name.is_some() => Err(self.unexpected()),
            rule => Ok(rule.map(|rule| Constraint { name, rule })),
        }
    }

    fn constraint_name(&mut self) -> Result<Option<String>> {
        self.keyword("constraint").then(|| self.identifier()).transpose()
    }

    /// The rest of a constraint, which follows the definition of a `column` or stands alone.
    fn rule(&mut self, column: Option<&str>) -> Result<Option<Rule>> {
        self.refuse(&["foreign key", "references", "exclude using"], "a table")
            .map_err(|error| error.with_hint("Only NOT NULL, CHECK, PRIMARY KEY and UNIQUE are enforced."))?;
        let rule = if let Ok(primary) = self.one_of(&[("primary key", true), ("unique", false)]) {
            self.refuse(&["nulls not distinct", "using index"], "a constraint")?;
            _ = !primary && self.keyword("nulls distinct");
            let columns = match column {
                Some(column) => vec![column.to_owned()],
                None => self.parenthesized(Self::identifier)?,
            };
            Rule::Unique { primary, columns }
        } else if self.keyword("check") {
            self.expect_symbol("(")?;
            let condition = self.sourced(Self::expression)?;
            self.expect_symbol(")")?;
            Rule::Check(Box::new(condition))
        } else {
            return Ok(None);
        };
        for already_so in ["not deferrable", "initially immediate"] {
            self.keyword(already_so);
        }
        let options = ["not valid", "no inherit", "deferrable", "initially deferred", "include", "with", "using index"];
        self.refuse(&options, "a constraint")?;
        Ok(Some(rule))
    }

    pub(super) fn column_type(&mut self) -> Result<ColumnType> {
        let position = self.position();
        let (name, text) = self.with_text(|reader| reader.library(type_name::read))?;
        let column_type =
            || Ok(ColumnType { ty: bind::named_type(&name)?, rounding: bind::rounds(&name)?.then_some(text) });
        column_type().map_err(|error: Error| error.at(position))
    }

    /// The type of values that are not rounded on their way in, as those in the files of an external table.
    fn exact_type(&mut self) -> Result<Type> {
        match self.column_type()? {
            ColumnType { ty, rounding: None } => Ok(ty),
            ColumnType { rounding: Some(text), .. } => Err(Error::unsupported(format!("type {text} for this column"))),
        }
    }

    pub(super) fn column_definition(&mut self) -> Result<ColumnDefinition> {
        let name = self.identifier()?;
        self.refuse(&["serial", "smallserial", "bigserial", "serial2", "serial4", "serial8"], "a table")?;
        let (ty, mut not_null, mut default, mut constraints) = (self.column_type()?, None, None, Vec::new());
        loop {
            let (position, constraint) = (self.position(), self.constraint_name()?);
            self.refuse(&["generated", "compression"], "a table")?;
            if let Ok(wanted) = self.one_of(&[("not null", true), ("null", false)]) {
                if not_null.replace(wanted) == Some(!wanted) {
                    let error = error!(SyntaxError, "conflicting NULL/NOT NULL declarations for column \"{name}\"");
                    return Err(error.at(position));
                }
            } else if self.keyword("default") {
                if default.replace(self.sourced(Self::expression)?).is_some() {
                    return Err(
                        error!(SyntaxError, "multiple default values specified for column \"{name}\"").at(position)
                    );
                }
            } else if self.keyword("collate") {
                let collation = self.qualified_name()?.name;
                if !["C", "POSIX", "default", "ucs_basic"].contains(&collation.as_str()) {
                    return Err(Error::unsupported(format!("collation \"{collation}\"")).at(position));
                }
            } else if let Some(rule) = self.rule(Some(&name))? {
                constraints.push(Constraint { name: constraint, rule });
            } else if constraint.is_some() {
                return Err(self.unexpected());
            } else {
                return Ok(ColumnDefinition { name, ty, not_null: not_null == Some(true), default, constraints });
            }
        }
    }
}
