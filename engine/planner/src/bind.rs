//! Resolves names and types.

use oribi_snapshot::Oid;
use oribi_types::Type;

use crate::plan::{Branch, Ids};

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
