//! A private version of the catalog, and the changes that will make it public.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use oribi_snapshot::{Change, Definition, LOGGED_OIDS, Object, Oid, PartId, Premise, Snapshot, TEMPORARY_SCHEMA};
use oribi_storage::Scratch;
use oribi_types::{Result, Value};
use parking_lot::Mutex;

use crate::Catalog;
use crate::catalog::now;

/// The temporary objects of one session. They are never logged, and their files go when this does.
#[derive(Default)]
pub struct Temporary {
    /// A snapshot that has them, with the stamp of the shared snapshot that it extends.
    pub(crate) objects: Mutex<Option<(u64, Arc<Snapshot>)>>,
    pub(crate) files: Arc<Scratch>,
    /// Whether a commit has left some of the files unused.
    pub(crate) has_unused_files: bool,
}

/// Reads one snapshot and its own changes. Dropping it rolls it back.
pub struct Transaction {
    catalog: Arc<Catalog>,
    base: Arc<Snapshot>,
    current: Arc<Snapshot>,
    /// Those to log, which leaves out the changes to temporary objects.
    changes: Vec<Change>,
    premises: Vec<Premise>,
    changed: bool,
    retired_temporary_files: bool,
    temporary_files: Arc<Scratch>,
}

#[derive(Clone)]
pub struct Savepoint {
    snapshot: Arc<Snapshot>,
    changes: usize,
    premises: usize,
}

/// An id that sorts after every other that this process has made.
pub fn new_part_id() -> PartId {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(now(), Ordering::Relaxed);
    PartId { written: LAST.fetch_add(1, Ordering::Relaxed), nonce: rand::random() }
}

impl Transaction {
    pub(crate) fn new(catalog: Arc<Catalog>, base: Arc<Snapshot>, temporary: &Temporary) -> Transaction {
        let mut current = base.clone();
        if let Some((stamp, extended)) = &mut *temporary.objects.lock() {
            if *stamp != base.stamp() {
                Arc::make_mut(&mut current).adopt_temporary(extended);
                (*stamp, *extended) = (base.stamp(), current);
            }
            current = extended.clone();
        }
        let temporary_files = temporary.files.clone();
        Transaction {
            catalog,
            base,
            current,
            changes: Vec::new(),
            premises: Vec::new(),
            changed: false,
            retired_temporary_files: false,
            temporary_files,
        }
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.current
    }

    /// The shared version that it began on.
    pub fn base(&self) -> &Snapshot {
        &self.base
    }

    /// The tables to which it has added rows that are in no file.
    pub fn tables_with_inline_rows(&self) -> HashSet<Oid> {
        let inlined = |change: &Change| match change {
            Change::AddParts { table, parts, .. } if parts.iter().any(|part| part.file().is_none()) => Some(*table),
            _ => None,
        };
        self.changes.iter().filter_map(inlined).collect()
    }

    pub fn has_changes(&self) -> bool {
        self.changed
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { snapshot: self.current.clone(), changes: self.changes.len(), premises: self.premises.len() }
    }

    pub fn restore(&mut self, savepoint: &Savepoint) {
        self.current = savepoint.snapshot.clone();
        self.changes.truncate(savepoint.changes);
        self.premises.truncate(savepoint.premises);
    }

    /// After an error the transaction must be rolled back, or restored to a savepoint.
    pub fn apply(&mut self, change: Change) -> Result<()> {
        let is_temporary = |snapshot: &Snapshot| change.subject().is_some_and(|oid| snapshot.is_temporary(oid));
        let was_temporary = is_temporary(&self.current);
        if let Change::Drop(table) | Change::RemoveParts { table, .. } = &change {
            self.retired_temporary_files |=
                was_temporary && self.current.parts(*table).any(|part| part.file().is_some());
        }
        Arc::make_mut(&mut self.current).apply(&change, now())?;
        self.changed = true;
        if !was_temporary && !is_temporary(&self.current) {
            self.changes.push(change);
        }
        Ok(())
    }

    /// Makes the commit fail if another transaction adds to, or removes from, what `premise` names.
    pub fn rely_on(&mut self, premise: Premise) {
        self.premises.push(premise);
    }

    /// Random, so that transactions in different processes need not agree on one.
    pub fn new_oid(&self) -> Oid {
        let mut candidates = std::iter::repeat_with(|| rand::random_range(LOGGED_OIDS) & !3);
        candidates.find(|oid| self.current.object(*oid).is_none()).unwrap_or_default()
    }

    /// The folder for a managed table's files, in the form of [`StoredFile::path`](oribi_snapshot::StoredFile::path).
    pub fn folder(&self, table: Oid) -> Result<String> {
        let root =
            if self.current.is_temporary(table) { self.temporary_files.url() } else { self.catalog.data_folder() };
        Ok(format!("{}/{table}", root?))
    }

    /// Lists a lake or external table, or one partition of it, again: here and, once committed, on every other node.
    pub async fn refresh(&mut self, table: &Object, partition: Vec<(String, Value)>) -> Result<()> {
        self.catalog.refresh(table, &partition).await?;
        self.rediscover().await;
        self.apply(Change::Refresh { table: table.oid, partition })
    }

    /// Creates an external table, whose files must be readable.
    pub async fn create_external(&mut self, table: Arc<Object>) -> Result<()> {
        if let Definition::External(external) = &table.definition {
            self.catalog.follow(external).await?;
        }
        self.apply(Change::Create(table))?;
        self.rediscover().await;
        Ok(())
    }

    /// Lists every lake and external table again.
    pub async fn refresh_lake(&mut self) -> Result<()> {
        self.catalog.lake.refresh().await?;
        self.rediscover().await;
        Ok(())
    }

    /// Takes in the lake as this node now knows it, and the external tables that this transaction created.
    async fn rediscover(&mut self) {
        let discovered = self.catalog.discovered(&self.current).await;
        Arc::make_mut(&mut self.current).set_discovered(discovered);
    }

    /// Makes the changes durable and visible together, or fails with 40001 if they conflict with another's.
    pub async fn commit(self, temporary: &mut Temporary) -> Result<()> {
        if !self.changes.is_empty() {
            self.catalog.commit(&self.base, netted(self.changes), &self.premises).await?;
        }
        temporary.has_unused_files |= self.retired_temporary_files;
        if self.changed {
            // No snapshot has the stamp zero, so the next transaction takes the objects out of this one.
            *temporary.objects.get_mut() =
                self.current.object(TEMPORARY_SCHEMA).is_some().then(|| (0, self.current.clone()));
        }
        Ok(())
    }
}

/// `changes` without the parts that they both add and remove, which no other transaction will ever see.
fn netted(mut changes: Vec<Change>) -> Vec<Change> {
    let (mut added, mut passing) = (HashSet::new(), HashSet::<PartId>::new());
    for change in &changes {
        match change {
            Change::AddParts { parts, .. } => added.extend(parts.iter().map(|part| part.id)),
            Change::RemoveParts { parts, .. } => passing.extend(parts.iter().filter(|id| added.contains(id))),
            _ => {}
        }
    }
    changes.retain_mut(|change| match change {
        Change::AddParts { parts, .. } => {
            parts.retain(|part| !passing.contains(&part.id));
            !parts.is_empty()
        }
        Change::RemoveParts { parts, .. } => {
            parts.retain(|id| !passing.contains(id));
            !parts.is_empty()
        }
        _ => true,
    });
    changes
}
