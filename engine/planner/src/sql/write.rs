//! `INSERT`, `UPDATE`, `DELETE` and `MERGE`, and their grammar.

use std::sync::Arc;

use oribi_snapshot::Privilege;
use oribi_types::{Error, Result, error};
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{QualifiedName, Reader, ast};

const VERBS: [&str; 4] = ["insert", "update", "delete", "merge"];

pub struct Write {
    pub with: Option<ast::With>,
    pub table: QualifiedName,
    /// Of the table's name.
    pub position: usize,
    pub alias: Option<String>,
    pub action: Action,
    pub returning: Vec<ast::SelectItem>,
}

pub enum Action {
    /// No `source` is `DEFAULT VALUES`. To `overwrite` is to replace the partitions that are written.
    Insert {
        columns: Vec<ColumnName>,
        source: Option<Arc<ast::Query>>,
        overwrite: bool,
        on_conflict: Option<Box<OnConflict>>,
    },
    Update {
        assignments: Vec<Assignment>,
        from: Vec<ast::TableWithJoins>,
        filter: Option<ast::Expr>,
    },
    Delete {
        using: Vec<ast::TableWithJoins>,
        filter: Option<ast::Expr>,
    },
    Merge {
        source: Box<ast::TableWithJoins>,
        on: ast::JoinConstraint,
        clauses: Vec<MergeClause>,
    },
}

pub struct ColumnName {
    pub name: String,
    pub position: usize,
}

/// No `value` is `DEFAULT`.
pub struct Assignment {
    pub column: ColumnName,
    pub value: Option<ast::Expr>,
}

/// No `assignments` is `DO NOTHING`.
pub struct OnConflict {
    pub arbiter: Arbiter,
    pub assignments: Vec<Assignment>,
    pub filter: Option<ast::Expr>,
}

/// The key on which rows conflict.
pub enum Arbiter {
    Any,
    Columns(Vec<ColumnName>),
    Constraint(String),
}

pub struct MergeClause {
    pub matched: bool,
    pub condition: Option<ast::Expr>,
    pub action: MergeAction,
}

pub enum MergeAction {
    Insert { columns: Vec<ColumnName>, values: Vec<Option<ast::Expr>> },
    Update(Vec<Assignment>),
    Delete,
    Nothing,
}

impl Action {
    /// What it needs on its table, besides `SELECT` if it reads the table's columns.
    pub fn privileges(&self) -> Vec<Privilege> {
        let of_clause = |clause: &MergeClause| match clause.action {
            MergeAction::Insert { .. } => Some(Privilege::Insert),
            MergeAction::Update(_) => Some(Privilege::Update),
            MergeAction::Delete => Some(Privilege::Delete),
            MergeAction::Nothing => None,
        };
        match self {
            Action::Insert { on_conflict: Some(clause), .. } if !clause.assignments.is_empty() => {
                vec![Privilege::Insert, Privilege::Update]
            }
            Action::Insert { overwrite: false, .. } => vec![Privilege::Insert],
            Action::Insert { overwrite: true, .. } => vec![Privilege::Insert, Privilege::Delete],
            Action::Update { .. } => vec![Privilege::Update],
            Action::Delete { .. } => vec![Privilege::Delete],
            Action::Merge { clauses, .. } => clauses.iter().filter_map(of_clause).collect(),
        }
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Action::Insert { .. } => "INSERT",
            Action::Update { .. } => "UPDATE",
            Action::Delete { .. } => "DELETE",
            Action::Merge { .. } => "MERGE",
        }
    }
}

impl Reader<'_> {
    /// Whether a write is next, perhaps behind a `WITH`.
    pub(super) fn at_write(&mut self) -> bool {
        let (start, mut depth) = (self.mark(), 0);
        if self.at("with") {
            // The statement proper begins after a closing parenthesis that neither `AS` nor a comma follows.
            while !self.at_end() {
                let closes = self.at_symbol(")");
                depth += i32::from(self.at_symbol("(")) - i32::from(closes);
                self.advance();
                if closes && depth == 0 && !self.at("as") && !self.at_symbol(",") {
                    break;
                }
            }
        }
        let found = VERBS.iter().any(|verb| self.at(verb));
        self.rewind(start);
        found
    }

    pub(super) fn write(&mut self) -> Result<Write> {
        let with = self.keyword("with").then(|| self.common_tables()).transpose()?;
        let verb = self.word()?;
        let overwrite = verb == "insert" && self.keyword("overwrite");
        match verb.as_str() {
            _ if overwrite => _ = self.keyword("table"),
            "insert" | "merge" => self.expect("into")?,
            "delete" => self.expect("from")?,
            _ => {}
        }
        let position = self.position();
        let table = self.table_name()?;
        let has_alias = self.keyword("as") || verb != "insert" && !self.at("set") && self.at_identifier();
        let alias = has_alias.then(|| self.identifier()).transpose()?;
        let action = match verb.as_str() {
            "insert" => self.insert(overwrite)?,
            "update" => {
                Action::Update { assignments: self.assignments()?, from: self.tables("from")?, filter: self.filter()? }
            }
            "delete" => Action::Delete { using: self.tables("using")?, filter: self.filter()? },
            _ => self.merge()?,
        };
        let returns = verb != "merge" && self.keyword("returning");
        let returning =
            if returns { self.list(|reader| reader.library(Parser::parse_select_item))? } else { Vec::new() };
        Ok(Write { with, table, position, alias, action, returning })
    }

    fn at_identifier(&mut self) -> bool {
        let start = self.mark();
        let found = self.identifier().is_ok();
        self.rewind(start);
        found
    }

    fn common_tables(&mut self) -> Result<ast::With> {
        let recursive = self.keyword("recursive");
        let cte_tables = self.list(|reader| reader.library(Parser::parse_cte))?;
        Ok(ast::With { with_token: AttachedToken::empty(), recursive, cte_tables })
    }

    fn column_name(&mut self) -> Result<ColumnName> {
        let (position, name) = (self.position(), self.identifier()?);
        if self.at_symbol(".") || *self.peek() == Token::LBracket {
            return Err(Error::unsupported("assignment to part of a column").at(position));
        }
        Ok(ColumnName { name, position })
    }

    /// A list of columns, if that and not a query in parentheses is next.
    pub(super) fn column_names(&mut self) -> Result<Vec<ColumnName>> {
        let start = self.mark();
        let listed = self.symbol("(") && !self.at_query();
        self.rewind(start);
        if listed { self.parenthesized(Self::column_name) } else { Ok(Vec::new()) }
    }

    fn insert(&mut self, overwrite: bool) -> Result<Action> {
        let columns = self.column_names()?;
        self.refuse(&["overriding", "partition"], "INSERT")?;
        let source = if columns.is_empty() && self.keyword("default values") { None } else { Some(self.query()?) };
        let on_conflict = (!overwrite && self.keyword("on conflict")).then(|| self.on_conflict()).transpose()?;
        Ok(Action::Insert { columns, source, overwrite, on_conflict: on_conflict.map(Box::new) })
    }

    fn on_conflict(&mut self) -> Result<OnConflict> {
        let position = self.position();
        let arbiter = if self.keyword("on constraint") {
            Arbiter::Constraint(self.identifier()?)
        } else if self.at_symbol("(") {
            let unread = |_| Error::unsupported("ON CONFLICT on anything but a list of columns").at(position);
            Arbiter::Columns(self.parenthesized(Self::column_name).map_err(unread)?)
        } else {
            Arbiter::Any
        };
        self.refuse(&["where"], "the key of ON CONFLICT")?;
        if self.keyword("do nothing") {
            return Ok(OnConflict { arbiter, assignments: Vec::new(), filter: None });
        }
        self.expect("do update")?;
        if matches!(arbiter, Arbiter::Any) {
            let error =
                error!(SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name");
            return Err(error.at(position));
        }
        Ok(OnConflict { arbiter, assignments: self.assignments()?, filter: self.filter()? })
    }

    fn value(&mut self) -> Result<Option<ast::Expr>> {
        if self.keyword("default") { Ok(None) } else { self.expression().map(Some) }
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("set")?;
        Ok(self.list(Self::assignment)?.into_iter().flatten().collect())
    }

    fn assignment(&mut self) -> Result<Vec<Assignment>> {
        if !self.at_symbol("(") {
            let column = self.column_name()?;
            self.expect_symbol("=")?;
            return Ok(vec![Assignment { column, value: self.value()? }]);
        }
        let columns = self.parenthesized(Self::column_name)?;
        self.expect_symbol("=")?;
        self.keyword("row");
        let position = self.position();
        self.expect_symbol("(")?;
        self.refuse(&["select", "with"], "an assignment to several columns")?;
        let values = self.list(Self::value)?;
        self.expect_symbol(")")?;
        if values.len() != columns.len() {
            return Err(error!(SyntaxError, "number of columns does not match number of values").at(position));
        }
        Ok(columns.into_iter().zip(values).map(|(column, value)| Assignment { column, value }).collect())
    }

    fn tables(&mut self, keyword: &str) -> Result<Vec<ast::TableWithJoins>> {
        if self.keyword(keyword) {
            self.list(|reader| reader.library(Parser::parse_table_and_joins))
        } else {
            Ok(Vec::new())
        }
    }

    fn filter(&mut self) -> Result<Option<ast::Expr>> {
        self.refuse(&["where current of"], "UPDATE or DELETE")?;
        self.keyword("where").then(|| self.expression()).transpose()
    }

    fn merge(&mut self) -> Result<Action> {
        self.expect("using")?;
        let source = Box::new(self.library(Parser::parse_table_and_joins)?);
        self.expect("on")?;
        let (on, mut clauses) = (self.expression()?, Vec::<MergeClause>::new());
        while clauses.is_empty() || self.at("when") {
            let position = self.position();
            let clause = self.merge_clause()?;
            if clauses.iter().any(|earlier| earlier.matched == clause.matched && earlier.condition.is_none()) {
                let error = error!(SyntaxError, "unreachable WHEN clause specified after unconditional WHEN clause");
                return Err(error.at(position));
            }
            clauses.push(clause);
        }
        Ok(Action::Merge { source, on: ast::JoinConstraint::On(on), clauses })
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        self.expect("when")?;
        let matched = self.one_of(&[("matched", true), ("not matched", false)])?;
        self.refuse(&["by source", "by target"], "MERGE")?;
        let condition = self.keyword("and").then(|| self.expression()).transpose()?;
        self.expect("then")?;
        let action = if self.keyword("do nothing") {
            MergeAction::Nothing
        } else if !matched {
            self.expect("insert")?;
            let (columns, mut values) = (self.column_names()?, Vec::new());
            if !columns.is_empty() || !self.keyword("default values") {
                self.expect("values")?;
                values = self.parenthesized(Self::value)?;
            }
            MergeAction::Insert { columns, values }
        } else if self.keyword("delete") {
            MergeAction::Delete
        } else {
            self.expect("update")?;
            MergeAction::Update(self.assignments()?)
        };
        Ok(MergeClause { matched, condition, action })
    }
}
