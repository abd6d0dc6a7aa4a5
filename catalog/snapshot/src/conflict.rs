//! Whether a transaction's changes still hold after the commits that it did not see.
//!
//! Under snapshot isolation two transactions conflict when they change the same thing. [`Snapshot::apply`] already
//! refuses a taken name, a missing parent and a part removed twice; what it cannot see is checked here.

use std::collections::HashSet;

use oribi_types::{Result, Value, bail};

use crate::{Change, Delta, Oid, PartId, Snapshot};

/// Something that a transaction relied on beyond what it changed: that nobody else adds rows to a table.
#[derive(Clone, Debug)]
pub struct Premise {
    pub table: Oid,
    /// Only these partitions matter, if any are given.
    pub partitions: Option<HashSet<Vec<Value>>>,
}

impl Premise {
    fn parts(&self, snapshot: &Snapshot) -> Vec<PartId> {
        snapshot.part_ids(self.table, self.partitions.as_ref())
    }
}

impl Snapshot {
    /// The version after `delta`, whose changes were made on the older `base`, or error 40001.
    pub fn rebase(&self, base: &Snapshot, delta: &mut Delta, premises: &[Premise]) -> Result<Snapshot> {
        // Two transactions that drop the same thing agree, as when both cascade to one view.
        let is_gone = |oid: &Oid| base.objects.contains_key(oid) && !self.objects.contains_key(oid);
        delta.changes.retain(|change| !matches!(change, Change::Drop(oid) if is_gone(oid)));
        let next = self.after(delta)?;
        if base.version == self.version {
            return Ok(next);
        }
        for change in &delta.changes {
            match change {
                Change::Create(object) | Change::Alter(object) => {
                    for oid in object.references().map(|reference| reference.oid).chain([object.oid]) {
                        self.require_unchanged(base, oid)?;
                    }
                    self.require_no_new_dependents(base, object.oid)?;
                }
                Change::Drop(oid) => {
                    self.require_unchanged(base, *oid)?;
                    self.require_no_new_dependents(base, *oid)?;
                }
                Change::AddParts { table, .. } => self.require_unchanged(base, *table)?,
                _ => {}
            }
        }
        if premises.iter().any(|premise| premise.parts(base) != premise.parts(self)) {
            bail!(SerializationFailure, "could not serialize access due to concurrent update");
        }
        Ok(next)
    }

    fn require_unchanged(&self, base: &Snapshot, oid: Oid) -> Result<()> {
        match base.objects.get(&oid) {
            Some(object) if self.objects.get(&oid) != Some(object) => {
                bail!(SerializationFailure, "another transaction changed {} \"{}\"", object.kind(), object.name)
            }
            _ => Ok(()),
        }
    }

    fn require_no_new_dependents(&self, base: &Snapshot, oid: Oid) -> Result<()> {
        match self.dependents(oid).find(|user| base.objects.get(&user.oid) != Some(user)) {
            Some(user) => bail!(SerializationFailure, "another transaction changed {} \"{}\"", user.kind(), user.name),
            None => Ok(()),
        }
    }
}
