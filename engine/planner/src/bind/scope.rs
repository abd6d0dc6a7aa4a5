//! What is in scope: a level for each enclosing `SELECT`, with the ranges of its `FROM` clause.

use indexmap::IndexMap;
use oribi_functions::{ColumnId, Expr};
use oribi_snapshot::{LiteralStyle, Oid};
use oribi_types::{Result, bail};

use super::cte::Cte;
use super::twins::Twins;
use super::window::WindowDefinition;
use super::{Attribute, Binder, Operand};
use crate::plan::{AggregateCall, SharedId, SortKey};
use crate::sql::{self, ast, fold};

/// A view or a function's body has a scope of its own.
#[derive(Default)]
pub struct Scope {
    /// The outermost first.
    pub levels: Vec<Level>,
    pub ctes: Vec<Cte>,
    /// The view or function whose body this is.
    pub within: Option<Oid>,
    /// How the literals of stored SQL read, whatever the session's settings are now.
    pub style: Option<LiteralStyle>,
    /// That function's arguments, by name.
    pub arguments: Vec<(String, Expr)>,
}

#[derive(Default)]
pub struct Level {
    pub ranges: Vec<Range>,
    /// How many of the first ranges cannot be named from here.
    pub hidden: usize,
    pub clause: Clause,
    pub aggregates: IndexMap<AggregateCall, ColumnId, foldhash::fast::RandomState>,
    /// For each ordered-set aggregate, how many of its arguments are direct.
    pub direct_arguments: foldhash::HashMap<ColumnId, usize>,
    /// Whether `GROUP BY` or `DISTINCT` will look for equal expressions.
    pub compares_expressions: bool,
    pub twins: Twins,
    /// Whether a whole row was wanted of an optional range that has no `presence`.
    pub lacks_presence: bool,
    /// The calls of `GROUPING`.
    pub groupings: Vec<(ColumnId, Vec<Operand>)>,
    pub windows: Vec<(String, WindowDefinition)>,
    /// Window and set-returning calls, so that one written twice is made once.
    pub calls: Vec<ColumnId>,
    /// The `ORDER BY` of the subquery that is all of `FROM`, which `array_agg` and the like follow.
    pub input_order: Vec<SortKey>,
}

/// One table, subquery, function or join.
#[derive(Default)]
pub struct Range {
    /// Empty where it has none.
    pub name: String,
    /// For a table or view without an alias.
    pub schema: Option<String>,
    /// For a table, the value of `tableoid`.
    pub table: Option<Oid>,
    /// The attributes that determine all the others, if any are known to.
    pub primary_key: Vec<usize>,
    pub attributes: Vec<Attribute>,
    /// How many of the last attributes `*` leaves out.
    pub pseudo_columns: usize,
    /// Its columns can only be named with its own name before them, because a join with `USING` has them now.
    pub is_merged: bool,
    /// It is a function with one column, for which its name also stands.
    pub is_scalar: bool,
    /// An outer join may find no row of it.
    pub is_optional: bool,
    /// A column that is NULL only where that happens.
    pub presence: Option<Expr>,
    /// It reads the recursive query that is being bound.
    pub is_recursion: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Clause {
    #[default]
    From,
    JoinCondition,
    FromFunction,
    Where,
    GroupBy,
    Having,
    /// The select list, `ORDER BY` and `DISTINCT ON`.
    Output,
    Filter,
    Window,
    Frame,
    Limit,
    Values,
    Update,
    Returning,
    Row,
    Constant,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub level: usize,
    pub what: Used,
    pub at: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Used {
    Column { range: usize, attribute: usize },
    Aggregate,
    Window,
    Set,
    Subquery,
    Recursion(SharedId),
}

impl Clause {
    pub fn name(self) -> &'static str {
        match self {
            Clause::From => "FROM clause of their own query level",
            Clause::JoinCondition => "JOIN conditions",
            Clause::FromFunction => "functions in FROM",
            Clause::Where => "WHERE",
            Clause::GroupBy => "GROUP BY",
            Clause::Having => "HAVING",
            Clause::Output => "SELECT",
            Clause::Filter => "FILTER",
            Clause::Window => "window definitions",
            Clause::Frame => "window frames",
            Clause::Limit => "LIMIT",
            Clause::Values => "VALUES",
            Clause::Update => "UPDATE",
            Clause::Returning => "RETURNING",
            Clause::Row => "expressions over one row",
            Clause::Constant => "constant expressions",
        }
    }
}

impl Range {
    pub fn new(name: impl Into<String>, attributes: Vec<Attribute>) -> Self {
        Range { name: name.into(), attributes, ..Range::default() }
    }

    /// The attributes that `*` stands for.
    pub fn columns(&self) -> &[Attribute] {
        &self.attributes[..self.attributes.len() - self.pseudo_columns]
    }

    pub fn aliased(mut self, alias: Option<&ast::TableAlias>) -> Result<Self> {
        let Some(alias) = alias else { return Ok(self) };
        (self.name, self.schema) = (fold(&alias.name), None);
        let (available, specified) = (self.columns().len(), alias.columns.len());
        if specified > available {
            let name = self.name;
            bail!(
                InvalidColumnReference,
                "table \"{name}\" has {available} columns available but {specified} columns specified"
            );
        }
        for (attribute, column) in self.attributes.iter_mut().zip(&alias.columns) {
            if column.data_type.is_some() {
                let misplaced = "a column definition list is only allowed for functions returning \"record\"";
                return Err(oribi_types::error!(SyntaxError, "{misplaced}").at(sql::position(column.name.span)));
            }
            attribute.name = fold(&column.name);
        }
        Ok(self)
    }
}

impl Binder<'_> {
    pub(super) fn level(&mut self) -> &mut Level {
        self.scope.levels.last_mut().expect("expressions are bound within a level")
    }

    pub(super) fn depth(&self) -> usize {
        self.scope.levels.len().saturating_sub(1)
    }

    pub(super) fn in_level<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scope.levels.push(Level { clause, ..Level::default() });
        let result = bind(self);
        self.scope.levels.pop();
        result
    }

    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.level().clause, clause);
        let result = bind(self);
        self.level().clause = outer;
        result
    }

    /// Binds with the first `hidden` ranges of this level out of sight.
    pub(super) fn hiding<T>(&mut self, hidden: usize, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.level().hidden, hidden);
        let result = bind(self);
        self.level().hidden = outer;
        result
    }

    /// Binds the stored text of a view or function, which sees nothing of the statement around it.
    pub(super) fn in_body<T>(&mut self, scope: Scope, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (outer, uses) = (std::mem::replace(&mut self.scope, scope), self.uses.len());
        let result = bind(self);
        self.scope = outer;
        self.uses.truncate(uses);
        result.map_err(oribi_types::Error::without_position)
    }

    pub(super) fn record(&mut self, what: Used, at: usize) {
        self.uses.push(Use { level: self.depth(), what, at });
    }

    /// The first use by this level, after the first `since` uses, that passes `test`.
    pub(super) fn used(&self, since: usize, test: impl Fn(Used) -> bool) -> Option<Use> {
        self.uses[since..].iter().find(|found| found.level == self.depth() && test(found.what)).copied()
    }

    /// The first use since `since` of a column of one of this level's `ranges`.
    pub(super) fn used_ranges(&self, since: usize, ranges: std::ops::Range<usize>) -> Option<Use> {
        self.used(since, |what| matches!(what, Used::Column { range, .. } if ranges.contains(&range)))
    }
}
