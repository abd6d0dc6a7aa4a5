//! Names as one session sees them.

use std::sync::Arc;

use oribi_types::{Result, bail, error};

use crate::{Class, Object, Oid, Privilege, Snapshot, TEMPORARY_SCHEMA};

/// Names are lists of one to three parts, already folded to lower case where they were not quoted.
/// `pg_catalog` and `information_schema` are not in the snapshot: the caller looks there first.
#[derive(Clone, Copy)]
pub struct Namespace<'a> {
    pub snapshot: &'a Snapshot,
    pub database: Oid,
    pub role: Oid,
    /// It may hold `$user` and `pg_temp`.
    pub search_path: &'a [String],
}

impl<'a> Namespace<'a> {
    pub fn schema(&self, name: &str) -> Option<&'a Arc<Object>> {
        self.snapshot.find(self.database, Class::Schema, name)
    }

    pub fn existing_schema(&self, name: &str) -> Result<&'a Arc<Object>> {
        self.schema(name).ok_or_else(|| error!(InvalidSchemaName, "schema \"{name}\" does not exist"))
    }

    /// The schemas of the search path that exist and that the role may use.
    pub fn path(&self) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        let this = *self;
        let schemas = self.search_path.iter().filter_map(move |name| match name.as_str() {
            "$user" => this.schema(&this.snapshot.object(this.role)?.name),
            name => this.schema(name),
        });
        schemas.filter(move |schema| this.may_use(schema))
    }

    fn may_use(&self, schema: &Object) -> bool {
        schema.oid == TEMPORARY_SCHEMA || self.snapshot.has_privilege(self.role, schema, Privilege::Usage)
    }

    /// The schema, if one is written, and the last part.
    pub fn split<'n>(&self, name: &'n [String]) -> Result<(Option<&'n str>, &'n str)> {
        match name {
            [last] => Ok((None, last)),
            [schema, last] => Ok((Some(schema), last)),
            [database, schema, last] if self.snapshot.database(database).is_some_and(|d| d.oid == self.database) => {
                Ok((Some(schema), last))
            }
            [_, _, _] => {
                bail!(FeatureNotSupported, "cross-database references are not implemented: \"{}\"", name.join("."))
            }
            _ => bail!(SyntaxError, "improper qualified name (too many dotted names): {}", name.join(".")),
        }
    }

    /// Where to look for a name that is qualified by `schema`, or not at all.
    fn searched(&self, schema: Option<&str>) -> Result<Vec<Oid>> {
        match schema.map(|name| self.schema(name)) {
            None => Ok(self.path().map(|schema| schema.oid).collect()),
            Some(None) => Ok(Vec::new()),
            Some(Some(schema)) if self.may_use(schema) => Ok(vec![schema.oid]),
            Some(Some(schema)) => bail!(InsufficientPrivilege, "permission denied for schema {}", schema.name),
        }
    }

    /// A table or view. The caller checks the privileges on it.
    pub fn relation(&self, name: &[String]) -> Result<Option<&'a Arc<Object>>> {
        let (schema, last) = self.split(name)?;
        let mut schemas = self.searched(schema)?;
        if schema.is_none() && !schemas.contains(&TEMPORARY_SCHEMA) {
            schemas.insert(0, TEMPORARY_SCHEMA);
        }
        Ok(schemas.into_iter().find_map(|schema| self.snapshot.find(schema, Class::Relation, last)))
    }

    pub fn existing_relation(&self, name: &[String]) -> Result<&'a Arc<Object>> {
        self.relation(name)?.ok_or_else(|| error!(UndefinedTable, "relation \"{}\" does not exist", name.join(".")))
    }

    /// The overloads of a SQL function that no earlier schema of the path hides.
    pub fn functions(&self, name: &[String]) -> Result<Vec<&'a Arc<Object>>> {
        let (schema, last) = self.split(name)?;
        let mut found: Vec<&Arc<Object>> = Vec::new();
        for schema in self.searched(schema)? {
            for function in self.snapshot.named(schema, Class::Function, last) {
                if !found.iter().any(|earlier| earlier.collides_with(function)) {
                    found.push(function);
                }
            }
        }
        Ok(found)
    }
}
