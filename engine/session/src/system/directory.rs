//! The schemas and relations of a session's database: the system's and the snapshot's, seen alike.

use std::hash::{DefaultHasher, Hash, Hasher};

use oribi_functions::system::quote_identifier;
use oribi_snapshot::{
    Check, Class, Definition, LOGGED_OIDS, Namespace, Object, Oid, PUBLIC, PartRows, Privilege, SUPERUSER, Snapshot,
    TableData,
};
use oribi_types::{Result, Type};

use super::layout::{PG_CATALOG, SCHEMAS, SystemTable, TABLES, schema_named};

#[derive(Clone, Copy)]
pub struct Directory<'a> {
    pub names: Namespace<'a>,
    pub snapshot: &'a Snapshot,
}

#[derive(Clone, Copy)]
pub struct Schema<'a> {
    pub oid: Oid,
    pub name: &'a str,
    pub owner: Oid,
}

#[derive(Clone, Copy)]
pub struct Relation<'a> {
    pub oid: Oid,
    pub name: &'a str,
    pub schema: Schema<'a>,
    pub owner: Oid,
    pub is_view: bool,
    /// `None` for the system's own.
    pub object: Option<&'a Object>,
}

pub struct Attribute<'a> {
    pub name: String,
    pub number: usize,
    pub ty: Type,
    pub nullable: bool,
    pub default: Option<&'a str>,
}

impl<'a> Directory<'a> {
    pub fn new(names: Namespace<'a>) -> Self {
        Directory { names, snapshot: names.snapshot }
    }

    /// The name of a role or a database.
    pub fn name(self, oid: Oid) -> Option<&'a str> {
        self.snapshot.object(oid).map(|object| object.name.as_str())
    }

    pub fn database(self) -> Option<&'a str> {
        self.name(self.names.database)
    }

    pub fn children(self, parent: Oid, class: Class) -> impl Iterator<Item = &'a Object> {
        self.snapshot.children(parent).map(|object| &**object).filter(move |object| object.class() == class)
    }

    /// The relations or the functions that have been created or found in this database.
    pub fn objects(self, class: Class) -> impl Iterator<Item = &'a Object> {
        self.children(self.names.database, Class::Schema).flat_map(move |schema| self.children(schema.oid, class))
    }

    pub fn object(self, oid: Oid, class: Class) -> Option<&'a Object> {
        self.snapshot.object(oid).map(|object| &**object).filter(|object| object.class() == class)
    }

    pub fn schemas(self) -> impl Iterator<Item = Schema<'a>> {
        let created = self.children(self.names.database, Class::Schema).map(|schema| schema.oid);
        SCHEMAS.iter().map(|schema| schema.0).chain(created).filter_map(move |oid| self.schema(oid))
    }

    pub fn schema(self, oid: Oid) -> Option<Schema<'a>> {
        if let Some(&(_, name)) = SCHEMAS.iter().find(|schema| schema.0 == oid) {
            return Some(Schema { oid, name, owner: SUPERUSER });
        }
        let schema = self.object(oid, Class::Schema).filter(|schema| schema.parent == self.names.database)?;
        Some(Schema { oid, name: &schema.name, owner: schema.owner })
    }

    pub fn schema_named(self, name: &str) -> Option<Oid> {
        schema_named(name).or_else(|| Some(self.names.schema(name)?.oid))
    }

    /// The schemas of the search path that exist, without those that are searched though it does not name them.
    pub fn path(self) -> Vec<Schema<'a>> {
        let mut path: Vec<Schema> = Vec::new();
        for entry in self.names.search_path {
            let alone = Namespace { search_path: std::slice::from_ref(entry), ..self.names };
            let oid = schema_named(entry).or_else(|| Some(alone.path().next()?.oid));
            path.extend(oid.filter(|&oid| path.iter().all(|known| known.oid != oid)).and_then(|oid| self.schema(oid)));
        }
        path
    }

    /// The system's table that `name` means, unless it means another or none.
    pub fn system_table(self, name: &[String]) -> Result<Option<&'static SystemTable>> {
        let (schema, last) = self.names.split(name)?;
        if let Some(schema) = schema {
            return Ok(schema_named(schema).and_then(|schema| SystemTable::named(schema, last)));
        }
        if !TABLES.iter().any(|table| table.name == last) {
            return Ok(None);
        }
        let mut path: Vec<_> = self.path().iter().map(|schema| schema.oid).collect();
        if !path.contains(&PG_CATALOG) {
            path.insert(0, PG_CATALOG);
        }
        let created = self.names.relation(name)?.map(|object| object.parent);
        // A temporary table comes first without being on the path.
        let before = created.map_or(path.len(), |schema| path.iter().position(|&oid| oid == schema).unwrap_or(0));
        Ok(path[..before].iter().find_map(|&schema| SystemTable::named(schema, last)))
    }

    pub fn relation_named(self, name: &[String]) -> Result<Option<Oid>> {
        match self.system_table(name)? {
            Some(table) => Ok(Some(table.oid)),
            None => Ok(self.names.relation(name)?.map(|object| object.oid)),
        }
    }

    pub fn relations(self) -> impl Iterator<Item = Relation<'a>> {
        let system = TABLES.iter().filter_map(move |table| self.relation(table.oid));
        system.chain(self.user_relations())
    }

    pub fn user_relations(self) -> impl Iterator<Item = Relation<'a>> {
        self.objects(Class::Relation).filter_map(move |object| self.relation(object.oid))
    }

    pub fn relation(self, oid: Oid) -> Option<Relation<'a>> {
        if let Some(object) = self.object(oid, Class::Relation) {
            let (schema, is_view) = (self.schema(object.parent)?, object.as_view().is_some());
            return Some(Relation {
                oid,
                name: &object.name,
                schema,
                owner: object.owner,
                is_view,
                object: Some(object),
            });
        }
        let &SystemTable { name, schema, is_view, .. } = SystemTable::with_oid(oid)?;
        Some(Relation { oid, name, schema: self.schema(schema)?, owner: SUPERUSER, is_view, object: None })
    }

    pub fn is_visible(self, relation: Relation) -> bool {
        self.relation_named(&[relation.name.to_owned()]) == Ok(Some(relation.oid))
    }

    /// A lake table whose files cannot be read has no columns; a query of it says why.
    pub fn attributes(self, relation: Relation<'a>) -> Vec<Attribute<'a>> {
        let attribute = |(index, (name, ty, nullable, default)): (usize, (&String, &Type, bool, Option<&'a str>))| {
            Attribute { name: name.clone(), number: index + 1, ty: ty.clone(), nullable, default }
        };
        let table;
        let columns: Vec<_> = match relation.object.map(|object| (object, &object.definition)) {
            Some((_, Definition::View(view))) => view.columns.iter().map(|c| (&c.name, &c.ty, true, None)).collect(),
            Some((_, Definition::Table(managed))) => {
                let columns = managed.columns.iter();
                columns.map(|c| (&c.name, &c.ty, c.nullable, c.default.as_ref().map(|sql| sql.text.as_str()))).collect()
            }
            Some((object, _)) => {
                table = self.snapshot.table(object);
                table.iter().flat_map(|table| &table.columns).map(|c| (&c.name, &c.ty, c.nullable, None)).collect()
            }
            None => {
                let columns = SystemTable::with_oid(relation.oid).into_iter().flat_map(|table| &table.columns);
                columns.map(|c| (&c.name, &c.ty, c.nullable, None)).collect()
            }
        };
        columns.into_iter().enumerate().map(attribute).collect()
    }

    /// The rows and bytes of a table that is not the system's.
    pub fn size(self, object: &Object) -> Option<(u64, u64)> {
        if object.as_managed().is_some() {
            let add = |(rows, bytes), part: &std::sync::Arc<oribi_snapshot::Part>| match &part.rows {
                PartRows::File(file) => (rows + file.rows, bytes + file.size),
                PartRows::Inline(_) => (rows, bytes),
            };
            return Some(self.snapshot.parts(object.oid).fold(self.snapshot.inline_size(object.oid), add));
        }
        match &self.snapshot.table(object).ok()?.data {
            TableData::Files(files) => Some((files.rows, files.files.iter().map(|file| file.size).sum())),
            TableData::Rows(_) => None,
        }
    }

    /// Whether the session's role has any privilege on a relation, which is when `information_schema` shows it.
    pub fn is_accessible(self, relation: Relation) -> bool {
        match relation.object {
            Some(object) => {
                let holds = |&privilege| self.snapshot.has_privilege(self.names.role, object, privilege);
                privileges(Class::Relation).iter().any(holds)
            }
            None => self.may_read_system_table(self.names.role, relation.oid),
        }
    }

    pub fn may_read_system_table(self, role: Oid, table: Oid) -> bool {
        !SystemTable::with_oid(table).is_some_and(SystemTable::is_secret) || self.snapshot.is_superuser(role)
    }

    /// Each grantee of an object with its privileges, the owner first.
    pub fn grants(self, object: &Object) -> Vec<(Oid, Vec<Privilege>)> {
        let mut grants = vec![(object.owner, privileges(object.class()).to_vec())];
        for (grantee, privilege) in self.snapshot.grants(object.oid).filter(|grant| grant.0 != object.owner) {
            match grants.last_mut().filter(|last| last.0 == grantee) {
                Some((_, privileges)) => privileges.push(privilege),
                None => grants.push((grantee, vec![privilege])),
            }
        }
        grants
    }

    /// The `aclitem`s of an object, or `None` if nothing has been granted.
    pub fn acl(self, oid: Oid) -> Option<Vec<String>> {
        let object = self.snapshot.object(oid)?;
        let name = |role| self.name(role).filter(|_| role != PUBLIC).map(quote_identifier).unwrap_or_default();
        let item = |(grantee, privileges): (Oid, Vec<Privilege>)| {
            let letters: String = privileges.into_iter().filter_map(Privilege::letter).collect();
            format!("{}={letters}/{}", name(grantee), name(object.owner))
        };
        Some(self.grants(object).into_iter().map(item).collect::<Vec<_>>()).filter(|items| items.len() > 1)
    }

    /// Each `CHECK` constraint, with its OID and its table.
    pub fn checks(self) -> impl Iterator<Item = (Oid, Relation<'a>, &'a Check)> {
        self.user_relations().flat_map(|relation| {
            let checks = relation.object.and_then(Object::as_managed).into_iter().flat_map(|table| &table.checks);
            checks.map(move |check| (member_oid(relation.oid, &check.name), relation, check))
        })
    }
}

/// The privileges that an object of a class can have.
pub fn privileges(class: Class) -> &'static [Privilege] {
    use Privilege::*;
    match class {
        Class::Relation => &[Insert, Select, Update, Delete, Truncate, References, Trigger],
        Class::Schema => &[Usage, Create],
        Class::Database => &[Create, Temporary, Connect],
        Class::Function => &[Execute],
        Class::Role => &[Member, Usage],
    }
}

/// The OID of a part of an object, such as a constraint. No object has one of these.
pub fn member_oid(object: Oid, name: &str) -> Oid {
    let mut hasher = DefaultHasher::new();
    (object, name).hash(&mut hasher);
    (LOGGED_OIDS.start + hasher.finish() as Oid % LOGGED_OIDS.len() as Oid) | 3
}
