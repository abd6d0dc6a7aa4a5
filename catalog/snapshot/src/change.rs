//! The steps from one version of the catalog to the next.

use std::sync::Arc;

use oribi_types::{Result, Value, bail, error};
use serde::{Deserialize, Serialize};

use crate::contents::Contents;
use crate::{
    Analysis, ColumnStatistics, DEFAULT_DATABASE, DEFAULT_NAME, DEFAULT_SCHEMA, Definition, LOGGED_OIDS, Object, Oid,
    PUBLIC, Part, PartId, Privilege, ROOT, Role, SUPERUSER, Snapshot, Survey,
};

/// One commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub version: u64,
    /// Microseconds since 1970.
    pub time: i64,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Create(Arc<Object>),
    /// Replaces the object of the same OID.
    Alter(Arc<Object>),
    /// Takes its rows, comments, grants and statistics with it.
    Drop(Oid),
    /// The `statistics` of the parts are by slot.
    AddParts {
        table: Oid,
        parts: Vec<Arc<Part>>,
        statistics: Vec<ColumnStatistics>,
    },
    RemoveParts {
        table: Oid,
        parts: Vec<PartId>,
    },
    /// The column is given by its key.
    Comment {
        object: Oid,
        column: Option<String>,
        text: Option<String>,
    },
    Grant {
        object: Oid,
        grantee: Oid,
        privilege: Privilege,
    },
    Revoke {
        object: Oid,
        grantee: Oid,
        privilege: Privilege,
    },
    Analyze {
        table: Oid,
        columns: Vec<(String, ColumnStatistics)>,
        #[serde(default)]
        survey: Arc<Survey>,
    },
    /// Tells every node to list the files of a lake or external table again, or just those of a `partition`.
    Refresh {
        table: Oid,
        partition: Vec<(String, Value)>,
    },
    /// Files retired or begun before `cutoff` may now be deleted, unless a table holds them.
    Vacuum {
        cutoff: i64,
    },
    /// Carries a retired file across a checkpoint.
    Retire {
        path: String,
        time: i64,
    },
}

impl Change {
    /// What a new warehouse starts with.
    pub fn bootstrap() -> Vec<Change> {
        let role = Role { superuser: true, login: true, create_database: true, verifier: None };
        let definition = Definition::Role(role);
        let superuser =
            Object { oid: SUPERUSER, parent: ROOT, name: DEFAULT_NAME.into(), owner: SUPERUSER, definition };
        let mut changes = vec![Change::Create(Arc::new(superuser))];
        changes.extend(Change::create_database(DEFAULT_NAME, SUPERUSER, DEFAULT_DATABASE, DEFAULT_SCHEMA));
        changes
    }

    /// A database with its schema `public`, and PostgreSQL's default privileges.
    pub fn create_database(name: &str, owner: Oid, database: Oid, public: Oid) -> Vec<Change> {
        let create = |oid, parent, name: &str, definition| {
            Change::Create(Arc::new(Object { oid, parent, name: name.into(), owner, definition }))
        };
        let grant = |object, privilege| Change::Grant { object, grantee: PUBLIC, privilege };
        vec![
            create(database, ROOT, name, Definition::Database),
            create(public, database, "public", Definition::Schema),
            grant(database, Privilege::Connect),
            grant(database, Privilege::Temporary),
            grant(public, Privilege::Usage),
        ]
    }

    /// The object that it changes.
    pub fn subject(&self) -> Option<Oid> {
        match self {
            Change::Create(object) | Change::Alter(object) => Some(object.oid),
            Change::Drop(oid)
            | Change::Refresh { table: oid, .. }
            | Change::AddParts { table: oid, .. }
            | Change::RemoveParts { table: oid, .. }
            | Change::Analyze { table: oid, .. }
            | Change::Comment { object: oid, .. }
            | Change::Grant { object: oid, .. }
            | Change::Revoke { object: oid, .. } => Some(*oid),
            Change::Vacuum { .. } | Change::Retire { .. } => None,
        }
    }
}

impl Snapshot {
    /// The version after `delta`.
    pub fn after(&self, delta: &Delta) -> Result<Snapshot> {
        let mut next = self.clone();
        for change in &delta.changes {
            next.apply(change, delta.time)?;
        }
        next.version = delta.version;
        next.restamp();
        Ok(next)
    }

    /// Makes one change. Statements check theirs first, so one that does not fit has lost a race: error 40001.
    pub fn apply(&mut self, change: &Change, time: i64) -> Result<()> {
        self.restamp();
        if let (Some(oid), false) = (change.subject(), matches!(change, Change::Create(_))) {
            self.expect(oid)?;
        }
        match change {
            Change::Create(object) => {
                if self.objects.contains_key(&object.oid) {
                    bail!(SerializationFailure, "another transaction took the OID of \"{}\"", object.name);
                }
                self.place(object)?;
                if object.as_managed().is_some() {
                    self.contents.insert_mut(object.oid, Arc::default());
                }
            }
            Change::Alter(object) => {
                self.unlink(object.oid);
                self.place(object)?;
                self.forget_built_table(object.oid);
            }
            Change::Drop(oid) => self.remove(*oid, time)?,
            Change::AddParts { table, parts, statistics } => {
                if parts.iter().any(|part| part.file().is_some() && part.id.written < self.vacuum_cutoff) {
                    bail!(SerializationFailure, "a VACUUM may have deleted files that this transaction wrote");
                }
                let contents = self.contents_mut(*table)?;
                parts.iter().for_each(|part| contents.add(part.clone()));
                contents.widen(statistics);
            }
            Change::RemoveParts { table, parts } => {
                for id in parts {
                    let Some(part) = self.contents_mut(*table)?.remove(*id) else {
                        bail!(SerializationFailure, "could not serialize access due to concurrent update");
                    };
                    self.retire(&part, time);
                }
            }
            Change::Comment { object, column, text: Some(text) } => {
                self.comments.insert_mut((*object, column.clone()), text.clone());
            }
            Change::Comment { object, column, text: None } => _ = self.comments.remove_mut(&(*object, column.clone())),
            Change::Grant { object, grantee, privilege } => {
                self.expect(*grantee)?;
                self.grants.insert_mut((*object, *grantee, *privilege));
            }
            Change::Revoke { object, grantee, privilege } => {
                _ = self.grants.remove_mut(&(*object, *grantee, *privilege))
            }
            Change::Analyze { table, columns, survey } => {
                self.analyses.insert_mut(*table, Arc::new(Analysis::new(columns.clone(), survey.clone())));
                self.forget_built_table(*table);
            }
            Change::Refresh { .. } => {}
            Change::Vacuum { cutoff } => {
                self.vacuum_cutoff = self.vacuum_cutoff.max(*cutoff);
                let kept = self.retired.iter().filter(|(_, time)| *time >= cutoff);
                self.retired = kept.map(|(path, time)| (path.clone(), *time)).collect();
            }
            Change::Retire { path, time } => self.retired.insert_mut(path.clone(), *time),
        }
        Ok(())
    }

    /// The changes that build this version from nothing: a checkpoint.
    pub fn rebuilding_changes(&self) -> Vec<Change> {
        let mut changes = self.creations();
        for (table, contents) in &self.contents {
            let parts = contents.parts.values().cloned().collect();
            changes.push(Change::AddParts { table: *table, parts, statistics: contents.statistics.clone() });
        }
        for ((object, column), text) in &self.comments {
            changes.push(Change::Comment { object: *object, column: column.clone(), text: Some(text.clone()) });
        }
        changes.extend(self.grants.iter().map(|&(object, grantee, privilege)| Change::Grant {
            object,
            grantee,
            privilege,
        }));
        for (&table, analysis) in &self.analyses {
            changes.push(Change::Analyze { table, columns: analysis.columns.clone(), survey: analysis.survey.clone() });
        }
        changes.extend(self.retired.iter().map(|(path, time)| Change::Retire { path: path.clone(), time: *time }));
        changes.push(Change::Vacuum { cutoff: self.vacuum_cutoff });
        changes
    }

    /// Roles and then databases, schemas and their members, so that owners and parents come first.
    fn creations(&self) -> Vec<Change> {
        let mut objects: Vec<_> = self.objects.values().cloned().collect();
        objects.sort_by_key(|object| (object.as_role().is_none(), object.class()));
        objects.into_iter().map(Change::Create).collect()
    }

    /// Built-in objects and lake tables come and go without the log, so only created ones are checked.
    fn expect(&self, oid: Oid) -> Result<()> {
        if LOGGED_OIDS.contains(&oid) && !self.objects.contains_key(&oid) {
            bail!(SerializationFailure, "another transaction dropped an object that this one needs");
        }
        Ok(())
    }

    fn place(&mut self, object: &Arc<Object>) -> Result<()> {
        if object.parent != ROOT && !self.objects.contains_key(&object.parent) {
            bail!(SerializationFailure, "another transaction dropped the place of \"{}\"", object.name);
        }
        if self.named(object.parent, object.class(), &object.name).any(|other| other.collides_with(object)) {
            bail!(SerializationFailure, "another transaction created {} \"{}\"", object.kind(), object.name);
        }
        self.expect(object.owner)?;
        self.link(object.clone());
        Ok(())
    }

    fn remove(&mut self, oid: Oid, time: i64) -> Result<()> {
        if let Some(child) = self.children(oid).find(|child| child.definition != Definition::Lake) {
            bail!(SerializationFailure, "another transaction created {} \"{}\"", child.kind(), child.name);
        }
        if self.unlink(oid).is_some_and(|object| object.as_role().is_some()) {
            if let Some(owned) = self.objects().find(|object| object.owner == oid) {
                bail!(SerializationFailure, "another transaction gave \"{}\" to a dropped role", owned.name);
            }
            self.grants = self.grants.iter().filter(|grant| grant.1 != oid).copied().collect();
        }
        let before = self.clone();
        before.parts(oid).for_each(|part| self.retire(part, time));
        before.comments_on(oid).for_each(|(key, _)| _ = self.comments.remove_mut(key));
        before.grants(oid).for_each(|(grantee, privilege)| _ = self.grants.remove_mut(&(oid, grantee, privilege)));
        self.contents.remove_mut(&oid);
        self.analyses.remove_mut(&oid);
        Ok(())
    }

    fn retire(&mut self, part: &Part, time: i64) {
        if let Some(file) = part.file() {
            self.retired.insert_mut(file.path.clone(), time);
        }
    }

    fn contents_mut(&mut self, table: Oid) -> Result<&mut Contents> {
        let contents = self.contents.get_mut(&table).ok_or_else(|| error!(DataCorrupted, "{table} is not a table"))?;
        Ok(Arc::make_mut(contents))
    }

    fn forget_built_table(&mut self, table: Oid) {
        if let Some(contents) = self.contents.get_mut(&table) {
            *contents = Arc::new(Contents::clone(contents));
        }
    }
}
