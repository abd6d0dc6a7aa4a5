//! What the binder asks of the catalog.

use std::sync::Arc;

use oribi_snapshot::{LiteralStyle, Oid, Table};
use oribi_types::{Result, Type};

use crate::sql::QualifiedName;

/// `within` is the view or function in whose body a name appears, or `None` in the statement itself. Names in
/// a view are found as they were when it was made, and checked against the privileges of its owner.
pub trait Catalog {
    fn relation(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Option<Relation>>;

    /// Fails unless the table or view may be read.
    fn check_select(&self, relation: Oid, within: Option<Oid>) -> Result<()>;

    /// The overloads of a function written in SQL.
    fn functions(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Vec<SqlFunction>>;

    /// Fails unless the function may be called.
    fn check_execute(&self, function: Oid, within: Option<Oid>) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct Relation {
    pub schema: String,
    pub kind: RelationKind,
    /// The positions of its columns, if there is one.
    pub primary_key: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum RelationKind {
    Table(Arc<Table>),
    /// `columns` name the first columns of the query `sql`; any after them are left out.
    View {
        oid: Oid,
        columns: Vec<String>,
        sql: Arc<str>,
        style: Option<LiteralStyle>,
    },
}

/// A function whose body is one query, which takes the place of each call.
#[derive(Clone, Debug)]
pub struct SqlFunction {
    pub oid: Oid,
    /// Each with its name, or an empty one. The body may also call them `$1`, `$2` and so on.
    pub parameters: Vec<(String, Type)>,
    /// The SQL of the last parameters' defaults.
    pub defaults: Vec<Arc<str>>,
    /// A record for a function that returns several columns.
    pub result: Type,
    pub returns_set: bool,
    pub strict: bool,
    pub sql: Arc<str>,
}
