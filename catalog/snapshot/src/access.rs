//! Who may do what.

use oribi_types::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::{Object, Oid, Snapshot};

/// The grantee that stands for every role.
pub const PUBLIC: Oid = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Privilege {
    Insert,
    Select,
    Update,
    Delete,
    Truncate,
    References,
    Trigger,
    Execute,
    Usage,
    Create,
    Temporary,
    Connect,
    /// On a role: its grantee has all that the role has.
    Member,
}

impl Privilege {
    /// Its letter in an `aclitem`.
    pub fn letter(self) -> Option<char> {
        "arwdDxtXUCTc".chars().nth(self as usize)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

impl Snapshot {
    /// The grantees and privileges of an object. Its owner has every privilege without a grant.
    pub fn grants(&self, object: Oid) -> impl Iterator<Item = (Oid, Privilege)> {
        let all = (object, Oid::MIN, Privilege::Insert)..=(object, Oid::MAX, Privilege::Member);
        self.grants.range(all).map(|&(_, grantee, privilege)| (grantee, privilege))
    }

    /// Each object on which a role has been granted something.
    pub fn granted_to(&self, role: Oid) -> impl Iterator<Item = (Oid, Privilege)> {
        self.grants.iter().filter(move |grant| grant.1 == role).map(|&(object, _, privilege)| (object, privilege))
    }

    pub fn is_superuser(&self, role: Oid) -> bool {
        self.object(role).and_then(|object| object.as_role()).is_some_and(|role| role.superuser)
    }

    /// Whether `role` is `group`, or has been granted it through any chain of roles.
    pub fn is_member(&self, role: Oid, group: Oid) -> bool {
        let mut members = vec![group];
        let mut next = 0;
        while let Some(&member) = members.get(next) {
            if member == role {
                return true;
            }
            for (grantee, _) in self.grants(member) {
                if !members.contains(&grantee) {
                    members.push(grantee);
                }
            }
            next += 1;
        }
        false
    }

    /// Whether `role` may act as `other`, and so as the owner of what `other` owns.
    pub fn acts_as(&self, role: Oid, other: Oid) -> bool {
        self.is_superuser(role) || self.is_member(role, other)
    }

    pub fn has_privilege(&self, role: Oid, object: &Object, privilege: Privilege) -> bool {
        let holds = |(grantee, granted)| granted == privilege && (grantee == PUBLIC || self.is_member(role, grantee));
        self.acts_as(role, object.owner) || self.grants(object.oid).any(holds)
    }

    pub fn require(&self, role: Oid, object: &Object, privilege: Privilege) -> Result<()> {
        if !self.has_privilege(role, object, privilege) {
            bail!(InsufficientPrivilege, "permission denied for {} {}", object.kind(), object.name);
        }
        Ok(())
    }

    pub fn require_owner(&self, role: Oid, object: &Object) -> Result<()> {
        if !self.acts_as(role, object.owner) {
            bail!(InsufficientPrivilege, "must be owner of {} {}", object.kind(), object.name);
        }
        Ok(())
    }

    pub fn require_superuser(&self, role: Oid, action: &str) -> Result<()> {
        if !self.is_superuser(role) {
            bail!(InsufficientPrivilege, "must be superuser to {action}");
        }
        Ok(())
    }
}
