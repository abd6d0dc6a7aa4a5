//! The statements that define objects, as they were written.

use std::sync::Arc;

use oribi_snapshot::{Privilege, SqlFunction};
use oribi_types::{Field, Type};

use crate::sql::{QualifiedName, ast};

/// Syntax with its source text, which is what the catalog stores.
pub struct Sourced<T> {
    pub syntax: T,
    pub text: String,
}

pub enum Ddl {
    CreateDatabase {
        name: String,
        owner: Option<RoleName>,
    },
    /// Without a `name`, it takes its owner's.
    CreateSchema {
        name: Option<String>,
        owner: Option<RoleName>,
        if_not_exists: bool,
    },
    CreateTable(CreateTable),
    CreateExternalTable(CreateExternalTable),
    CreateView(CreateView),
    CreateFunction(CreateFunction),
    CreateRole {
        name: String,
        options: RoleOptions,
    },
    AlterRole {
        role: RoleName,
        options: RoleOptions,
    },
    Alter {
        target: Target,
        if_exists: bool,
        actions: Vec<Alteration>,
    },
    Drop {
        targets: Vec<Target>,
        if_exists: bool,
        cascade: bool,
    },
    Comment {
        target: Target,
        column: Option<String>,
        text: Option<String>,
    },
    /// No `privileges` means `ALL`. A role is granted as [`Privilege::Member`].
    Grant {
        revoke: bool,
        privileges: Option<Vec<Privilege>>,
        on: Granted,
        roles: Vec<RoleName>,
    },
    Truncate(Vec<QualifiedName>),
    Refresh {
        table: QualifiedName,
        partition: Vec<(String, ast::Expr)>,
    },
    /// `VACUUM`, `ANALYZE` or both. No `tables` means all; each comes with the columns to analyse, or none for all.
    Maintain {
        tables: Vec<(QualifiedName, Vec<String>)>,
        vacuum: Option<Vacuum>,
        analyze: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Database,
    Schema,
    Table,
    View,
    Function,
    Role,
}

/// An existing object.
pub struct Target {
    pub kind: Kind,
    pub name: QualifiedName,
    /// Those of a function, where they are written.
    pub parameters: Option<Vec<Type>>,
}

pub enum RoleName {
    Named(String),
    Current,
    Session,
}

pub struct CreateTable {
    pub name: QualifiedName,
    pub temporary: bool,
    pub if_not_exists: bool,
    pub elements: Vec<TableElement>,
    /// A column with a type is added to the table, as in Impala.
    pub partitioned_by: Vec<(String, Option<Type>)>,
    pub query: Option<TableQuery>,
}

pub struct TableQuery {
    pub names: Vec<String>,
    pub query: Arc<ast::Query>,
    pub with_data: bool,
}

pub enum TableElement {
    Column(Box<ColumnDefinition>),
    Constraint(Constraint),
    Like { table: QualifiedName, including: Including },
}

/// What `LIKE` copies besides the columns.
#[derive(Clone, Copy, Default)]
pub struct Including {
    pub defaults: bool,
    pub checks: bool,
    pub uniques: bool,
}

pub struct ColumnType {
    pub ty: Type,
    /// As in [`oribi_snapshot::Column`].
    pub rounding: Option<String>,
}

pub struct ColumnDefinition {
    pub name: String,
    pub ty: ColumnType,
    pub not_null: bool,
    pub default: Option<Sourced<ast::Expr>>,
    pub constraints: Vec<Constraint>,
}

pub struct Constraint {
    pub name: Option<String>,
    pub rule: Rule,
}

pub enum Rule {
    Check(Box<Sourced<ast::Expr>>),
    Unique { primary: bool, columns: Vec<String> },
}

pub struct CreateExternalTable {
    pub name: QualifiedName,
    pub if_not_exists: bool,
    pub columns: Option<Vec<Field>>,
    pub partitions: Option<Vec<(String, Option<Type>)>>,
    pub location: String,
}

pub struct CreateView {
    pub name: QualifiedName,
    pub replace: bool,
    pub temporary: bool,
    pub columns: Vec<String>,
    pub query: Sourced<Arc<ast::Query>>,
}

pub struct CreateFunction {
    pub name: QualifiedName,
    pub replace: bool,
    /// What its names refer to is not yet recorded.
    pub function: SqlFunction,
}

/// Only what is given changes.
#[derive(Default)]
pub struct RoleOptions {
    pub superuser: Option<bool>,
    pub login: Option<bool>,
    pub create_database: Option<bool>,
    pub password: Option<Option<String>>,
    pub member_of: Vec<RoleName>,
    pub members: Vec<RoleName>,
}

pub enum Alteration {
    Rename(String),
    Owner(RoleName),
    SetSchema(String),
    RenameColumn { from: String, to: String },
    AddColumn { column: ColumnDefinition, if_not_exists: bool },
    DropColumn { name: String, if_exists: bool, cascade: bool },
    SetType { column: String, ty: ColumnType, using: Option<ast::Expr> },
    SetDefault { column: String, default: Option<Sourced<ast::Expr>> },
    SetNotNull { column: String, not_null: bool },
    AddConstraint(Constraint),
    DropConstraint { name: String, if_exists: bool },
    AddPartition { values: Vec<(String, ast::Expr)>, if_not_exists: bool },
    DropPartition { values: Vec<(String, ast::Expr)>, if_exists: bool },
}

pub enum Granted {
    Objects(Vec<Target>),
    AllInSchemas(Kind, Vec<String>),
}

pub struct Vacuum {
    /// Rewrites every file, and not only the small ones.
    pub full: bool,
    pub retain_hours: Option<f64>,
}

pub(super) const KINDS: [(&str, Kind); 10] = [
    ("database", Kind::Database),
    ("schema", Kind::Schema),
    ("table", Kind::Table),
    ("external table", Kind::Table),
    ("view", Kind::View),
    ("function", Kind::Function),
    ("routine", Kind::Function),
    ("role", Kind::Role),
    ("user", Kind::Role),
    ("group", Kind::Role),
];

impl Ddl {
    /// The query that fills a new table.
    pub fn query(&self) -> Option<&ast::Query> {
        if let Ddl::CreateTable(table) = self { Some(&table.query.as_ref()?.query) } else { None }
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS.iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name)
    }
}
