//! The binder's view of the catalog's own objects, and of who may use them.

use oribi_planner::bind::{self, Relation, RelationKind};
use oribi_planner::sql::QualifiedName;
use oribi_snapshot::{Namespace, Object, Oid, Privilege, Reference, SqlFunction};
use oribi_types::Result;

pub struct Resolver<'a> {
    pub names: Namespace<'a>,
}

pub fn parts(name: &QualifiedName) -> Vec<String> {
    name.database.iter().chain(&name.schema).chain([&name.name]).cloned().collect()
}

pub fn callable(oid: Oid, function: &SqlFunction) -> bind::SqlFunction {
    bind::SqlFunction {
        oid,
        parameters: function.parameters.iter().map(|field| (field.name.clone(), field.ty.clone())).collect(),
        defaults: function.defaults.iter().map(|text| text.as_str().into()).collect(),
        result: function.returns.clone(),
        returns_set: function.returns_set,
        strict: function.strict,
        sql: function.body.text.as_str().into(),
    }
}

/// The positions of the key's columns, in the table as it is or as `reference` sees it.
fn primary_key(object: &Object, reference: Option<&Reference>) -> Option<Vec<usize>> {
    let table = object.as_managed()?;
    let keys = &table.uniques.iter().find(|unique| unique.primary)?.columns;
    let Some(Reference { columns, .. }) = reference else { return Some(table.positions(keys)) };
    keys.iter().map(|key| columns.iter().position(|column| column.key == *key)).collect()
}

impl Resolver<'_> {
    /// A relation as it is, or as it was when `reference` was made.
    fn describe(&self, object: &Object, reference: Option<&Reference>) -> Result<Relation> {
        let snapshot = self.names.snapshot;
        let kind = match (object.as_view(), reference) {
            (Some(view), _) => {
                let columns = match reference {
                    Some(reference) => reference.columns.iter().map(|column| column.name.clone()).collect(),
                    None => view.columns.iter().map(|column| column.name.clone()).collect(),
                };
                let (sql, style) = (view.query.text.as_str().into(), view.query.style.clone());
                RelationKind::View { oid: object.oid, columns, sql, style }
            }
            (None, Some(reference)) => RelationKind::Table(snapshot.referenced_table(object, reference)?),
            (None, None) => RelationKind::Table(snapshot.table(object)?),
        };
        let schema = reference.and_then(|reference| reference.name.iter().nth_back(1));
        let schema = schema.or_else(|| snapshot.object(object.parent).map(|schema| &schema.name));
        Ok(Relation {
            schema: schema.cloned().unwrap_or_default(),
            kind,
            primary_key: primary_key(object, reference).unwrap_or_default(),
        })
    }

    fn require(&self, role: Oid, oid: Oid, privilege: Privilege) -> Result<()> {
        let snapshot = self.names.snapshot;
        snapshot.object(oid).map_or(Ok(()), |object| snapshot.require(role, object, privilege))
    }
}

impl bind::Catalog for Resolver<'_> {
    fn relation(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Option<Relation>> {
        let found = match within {
            Some(within) => self.names.snapshot.referenced_relation(within, &parts(name))?.map(|(o, r)| (o, Some(r))),
            None => self.names.relation(&parts(name))?.map(|object| (object, None)),
        };
        found.map(|(object, reference)| self.describe(object, reference)).transpose()
    }

    /// As in PostgreSQL, a view reads with its owner's privileges, and a function with its caller's.
    fn check_select(&self, relation: Oid, within: Option<Oid>) -> Result<()> {
        let view = within.and_then(|oid| self.names.snapshot.object(oid)).filter(|object| object.as_view().is_some());
        self.require(view.map_or(self.names.role, |view| view.owner), relation, Privilege::Select)
    }

    fn functions(&self, name: &QualifiedName, within: Option<Oid>) -> Result<Vec<bind::SqlFunction>> {
        let found = match within {
            Some(within) => self.names.snapshot.referenced_functions(within, &parts(name)),
            None => self.names.functions(&parts(name))?,
        };
        Ok(found.into_iter().filter_map(|object| Some(callable(object.oid, object.as_function()?))).collect())
    }

    fn check_execute(&self, function: Oid, _within: Option<Oid>) -> Result<()> {
        self.require(self.names.role, function, Privilege::Execute)
    }
}
