//! Whether a transaction's changes still hold after the commits that it did not see.
//!
//! Under snapshot isolation two transactions conflict when they change the same thing. [`Snapshot::apply`] already
//! refuses a taken name, a missing parent and a part removed twice; what it cannot see is checked here.

use std::collections::HashSet;

use oribi_types::{Result, Type, Value, bail};

use crate::{Change, Delta, Managed, Oid, Part, PartId, PartRows, Snapshot, Unique};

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
        let added_to: HashSet<_> = delta
            .changes
            .iter()
            .filter_map(|change| if let Change::AddParts { table, .. } = change { Some(*table) } else { None })
            .collect();
        if premises.iter().any(|premise| premise.parts(base) != premise.parts(self))
            || added_to.into_iter().any(|table| self.may_share_a_key(base, &next, table))
        {
            bail!(SerializationFailure, "could not serialize access due to concurrent update");
        }
        Ok(next)
    }

    /// Whether a row that `next` adds could have the key of one that was added since `base`.
    fn may_share_a_key(&self, base: &Snapshot, next: &Snapshot, oid: Oid) -> bool {
        let Some(table) = next.object(oid).and_then(|object| object.as_managed()) else { return false };
        table.uniques.iter().any(|unique| {
            let theirs = keys(table, unique, self.parts_since(base, oid));
            let ours = keys(table, unique, next.parts_since(self, oid));
            match (theirs, ours) {
                (Some(theirs), Some(ours)) => !theirs.is_disjoint(&ours),
                (Some(known), None) | (None, Some(known)) => !known.is_empty(),
                (None, None) => true,
            }
        })
    }

    fn parts_since(&self, older: &Snapshot, table: Oid) -> impl Iterator<Item = &Part> {
        self.parts(table).map(|part| &**part).filter(move |part| !older.has_part(table, part.id))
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

/// The keys without a NULL of the rows of some parts. `None` if they cannot be compared here, for being in a file or
/// of a type whose equal values can be stored differently.
fn keys<'a>(
    table: &Managed,
    unique: &Unique,
    parts: impl Iterator<Item = &'a Part>,
) -> Option<HashSet<Vec<&'a Value>>> {
    let (columns, slots) = (table.positions(&unique.columns), table.column_slots());
    let is_plain = |ty: &Type| ty.orders_as_integer() || matches!(ty, Type::Text | Type::Varchar(_) | Type::Uuid);
    let are_plain = columns.iter().all(|&column| is_plain(&table.columns[column].ty));
    let key = |row: &'a Vec<Value>| {
        columns
            .iter()
            .map(|&column| row.get(slots[column]).filter(|value| **value != Value::Null))
            .collect::<Option<_>>()
    };
    let mut keys = HashSet::new();
    for part in parts {
        match &part.rows {
            PartRows::Inline(rows) if are_plain => keys.extend(rows.iter().filter_map(key)),
            _ => return None,
        }
    }
    Some(keys)
}
