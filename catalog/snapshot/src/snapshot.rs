//! One version of the catalog.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use oribi_types::{Error, Result};
use rpds::{RedBlackTreeMapSync as Map, RedBlackTreeSetSync as Set};

use crate::contents::Contents;
use crate::{Analysis, Class, Discovered, Object, Oid, Part, Privilege, Table, TableData};

/// The parent of databases and roles.
pub const ROOT: Oid = 0;
/// The name of the first database and of the first superuser.
pub const DEFAULT_NAME: &str = "oribi";
pub const DEFAULT_DATABASE: Oid = 5;
pub const SUPERUSER: Oid = 10;
/// `public` in the default database, where lake tables appear.
pub const DEFAULT_SCHEMA: Oid = 2200;
/// The schema of a session's temporary objects. No other session sees it.
pub const TEMPORARY_SCHEMA: Oid = 16380;
/// Created objects take multiples of four in this range. Built-in objects lie below, and lake tables above.
pub const LOGGED_OIDS: Range<Oid> = 16384..1 << 30;

/// Cloning takes constant time, and a change logarithmic time.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(crate) version: u64,
    pub(crate) stamp: u64,
    pub(crate) warehouse: Arc<str>,
    pub(crate) objects: Map<Oid, Arc<Object>>,
    pub(crate) names: Set<(Oid, Class, String, Oid)>,
    /// Each object that stored SQL names, with the object that holds the SQL.
    pub(crate) uses: Set<(Oid, Oid)>,
    pub(crate) contents: Map<Oid, Arc<Contents>>,
    /// By object and column key.
    pub(crate) comments: Map<(Oid, Option<String>), String>,
    /// Object, grantee and privilege.
    pub(crate) grants: Set<(Oid, Oid, Privilege)>,
    pub(crate) analyses: Map<Oid, Arc<Analysis>>,
    /// When each file that older versions may still read stopped being referenced.
    pub(crate) retired: Map<String, i64>,
    pub(crate) vacuum_cutoff: i64,
    pub(crate) discovered: Arc<Discovered>,
}

impl Snapshot {
    /// Version zero, with no objects.
    pub fn empty(warehouse: &str) -> Snapshot {
        Snapshot { warehouse: warehouse.into(), ..Snapshot::default() }
    }

    /// The number of the last commit that it includes.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Equal only for snapshots that are the same in all respects: what a cached plan checks.
    pub fn stamp(&self) -> u64 {
        self.stamp
    }

    pub(crate) fn restamp(&mut self) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        self.stamp = NEXT.fetch_add(1, Ordering::Relaxed);
    }

    pub fn warehouse(&self) -> &str {
        &self.warehouse
    }

    /// Where a [`StoredFile::path`](crate::StoredFile::path) leads.
    pub fn url(&self, path: &str) -> String {
        if path.starts_with('/') { path.to_owned() } else { format!("{}/{path}", self.warehouse) }
    }

    pub fn set_discovered(&mut self, discovered: Discovered) {
        self.discovered = Arc::new(discovered);
        self.restamp();
    }

    pub fn object(&self, oid: Oid) -> Option<&Arc<Object>> {
        self.objects.get(&oid).or_else(|| self.discovered.objects.get(&oid))
    }

    /// Every object but lake tables.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
    }

    /// The objects of one name: at most one, unless they are functions. Lake tables are not among them.
    pub fn named(&self, parent: Oid, class: Class, name: &str) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        let key = |oid| (parent, class, name.to_owned(), oid);
        self.names.range(key(Oid::MIN)..=key(Oid::MAX)).map(|(.., oid)| &self.objects[oid])
    }

    /// A created relation hides a lake table of its name.
    pub fn find(&self, parent: Oid, class: Class, name: &str) -> Option<&Arc<Object>> {
        self.named(parent, class, name).next().or_else(|| {
            let oid =
                self.discovered.names.get(name).filter(|_| (parent, class) == (DEFAULT_SCHEMA, Class::Relation))?;
            self.object(*oid)
        })
    }

    pub fn database(&self, name: &str) -> Option<&Arc<Object>> {
        self.find(ROOT, Class::Database, name)
    }

    pub fn role(&self, name: &str) -> Option<&Arc<Object>> {
        self.find(ROOT, Class::Role, name)
    }

    /// Databases and roles under [`ROOT`], the schemas of a database, or the relations and functions of a schema.
    pub fn children(&self, parent: Oid) -> impl Iterator<Item = &Arc<Object>> {
        let first = (parent, Class::Database, String::new(), Oid::MIN);
        let logged = self.names.range(first..).take_while(move |key| key.0 == parent).map(|key| &self.objects[&key.3]);
        let lake = self.discovered.names.iter().take_while(move |_| parent == DEFAULT_SCHEMA);
        let shown = lake.filter(move |(name, _)| self.named(parent, Class::Relation, name).next().is_none());
        logged.chain(shown.map(|(_, oid)| &self.discovered.objects[oid]))
    }

    /// The objects whose stored SQL names this one.
    pub fn dependents(&self, oid: Oid) -> impl Iterator<Item = &Arc<Object>> {
        self.uses.range((oid, Oid::MIN)..=(oid, Oid::MAX)).map(|(_, user)| &self.objects[user])
    }

    pub fn is_temporary(&self, oid: Oid) -> bool {
        oid == TEMPORARY_SCHEMA || self.objects.get(&oid).is_some_and(|object| object.parent == TEMPORARY_SCHEMA)
    }

    /// The comment on an object, or on its column of this name.
    pub fn comment(&self, oid: Oid, column: Option<&str>) -> Option<&str> {
        let object = self.object(oid)?;
        self.comments.get(&(oid, column.map(|name| object.column_key(name).to_owned()))).map(String::as_str)
    }

    pub(crate) fn comments_on(&self, oid: Oid) -> impl Iterator<Item = (&(Oid, Option<String>), &String)> {
        self.comments.range((oid, None)..).take_while(move |(key, _)| key.0 == oid)
    }

    /// The parts of a managed table, oldest first.
    pub fn parts(&self, table: Oid) -> impl DoubleEndedIterator<Item = &Arc<Part>> {
        self.contents.get(&table).into_iter().flat_map(|contents| contents.parts.values())
    }

    /// The number of a managed table's rows that are in no file, and their size.
    pub fn inline_size(&self, table: Oid) -> (u64, u64) {
        self.contents.get(&table).map_or((0, 0), |contents| (contents.inline_rows, contents.inline_bytes))
    }

    /// The files that only older versions refer to, and that `VACUUM` still protects.
    pub fn retained_paths(&self) -> impl Iterator<Item = &str> {
        self.retired.keys().map(String::as_str)
    }

    /// What a scan of a managed, external or lake table reads.
    pub fn table(&self, object: &Object) -> Result<Arc<Table>> {
        let (oid, name) = (object.oid, || object.name.clone());
        if let (Some(managed), Some(contents)) = (object.as_managed(), self.contents.get(&oid)) {
            return Ok(contents.table(|| {
                let data = TableData::Files(Arc::new(contents.file_set(managed, self)));
                let table = Table { oid, name: name(), columns: managed.table_columns(), data };
                match self.analysis(oid) {
                    Some(analysis) => analysis.apply(object, table),
                    None => table,
                }
            }));
        }
        let table = self.discovered.tables.get(&oid).cloned();
        let table =
            table.ok_or_else(|| Error::internal(format!("{} {} has no files", object.kind(), object.name)))??;
        Ok(match self.analysis(oid) {
            Some(analysis) => analysis.apply_to_discovered(object, table),
            None if table.oid == oid => table,
            None => Arc::new(Table { oid, name: name(), ..Table::clone(&table) }),
        })
    }

    /// What `ANALYZE` last found.
    pub fn analysis(&self, table: Oid) -> Option<&Analysis> {
        self.analyses.get(&table).map(|analysis| &**analysis)
    }

    /// Adds the temporary objects of `other`.
    pub fn adopt_temporary(&mut self, other: &Snapshot) {
        for object in other.objects.get(&TEMPORARY_SCHEMA).into_iter().chain(other.children(TEMPORARY_SCHEMA)) {
            let oid = object.oid;
            self.link(object.clone());
            if let Some(contents) = other.contents.get(&oid) {
                self.contents.insert_mut(oid, contents.clone());
            }
            if let Some(analysis) = other.analyses.get(&oid) {
                self.analyses.insert_mut(oid, analysis.clone());
            }
            other.comments_on(oid).for_each(|(key, text)| self.comments.insert_mut(key.clone(), text.clone()));
            other.grants(oid).for_each(|(grantee, privilege)| self.grants.insert_mut((oid, grantee, privilege)));
        }
        self.restamp();
    }

    pub(crate) fn link(&mut self, object: Arc<Object>) {
        self.names.insert_mut((object.parent, object.class(), object.name.clone(), object.oid));
        object.references().for_each(|reference| self.uses.insert_mut((reference.oid, object.oid)));
        self.objects.insert_mut(object.oid, object);
    }

    pub(crate) fn unlink(&mut self, oid: Oid) -> Option<Arc<Object>> {
        let object = self.objects.get(&oid)?.clone();
        self.names.remove_mut(&(object.parent, object.class(), object.name.clone(), oid));
        for reference in object.references() {
            self.uses.remove_mut(&(reference.oid, oid));
        }
        self.objects.remove_mut(&oid);
        Some(object)
    }
}
