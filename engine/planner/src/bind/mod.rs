//! Resolves names and types.

mod catalog;

use std::sync::Arc;

use oribi_functions::Context;
use oribi_snapshot::Oid;
use oribi_types::{Result, Type, Value};

pub use catalog::{Catalog, Relation, RelationKind, SqlFunction};

use crate::plan::{Branch, Ids};
use crate::sql::ast;

/// Binds a query. Parameters that are [`Type::Unknown`] or beyond `parameters` take their types from their use.
pub fn bind(
    _query: &ast::Query,
    _catalog: &dyn Catalog,
    _parameters: &[Type],
    _context: &Arc<dyn Context>,
) -> Result<BoundQuery> {
    unimplemented!()
}

/// The values of expressions that read no column, such as the arguments of `EXECUTE`, assigned to `types`.
pub fn constants(
    _expressions: &[ast::Expr],
    _types: &[Type],
    _catalog: &dyn Catalog,
    _context: &Arc<dyn Context>,
) -> Result<Vec<Value>> {
    unimplemented!()
}

pub fn named_type(_name: &ast::DataType) -> Result<Type> {
    unimplemented!()
}

#[derive(Clone, Debug)]
pub struct BoundQuery {
    pub root: Branch,
    /// One for each of the root's columns.
    pub fields: Vec<OutputField>,
    pub parameters: Vec<Type>,
    pub ids: Ids,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputField {
    pub name: String,
    pub ty: Type,
    /// The table and one-based column number, where the field is a plain column.
    pub origin: Option<(Oid, i16)>,
}
