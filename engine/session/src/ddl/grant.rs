//! `GRANT` and `REVOKE`.

use std::sync::Arc;

use oribi_planner::sql::ddl::{Granted, Kind, RoleName, Target};
use oribi_snapshot::{Change, Class, Object, PUBLIC, Privilege};
use oribi_types::{Error, Result, bail};

use super::lookup;
use crate::job::Job;

pub fn is_membership(privileges: Option<&[Privilege]>) -> bool {
    privileges == Some(&[Privilege::Member])
}

/// The privileges that mean something for a class of object.
fn applicable(class: Class) -> &'static [Privilege] {
    use Privilege::*;
    match class {
        Class::Database => &[Create, Temporary, Connect],
        Class::Schema => &[Usage, Create],
        Class::Role => &[Member],
        Class::Relation => &[Insert, Select, Update, Delete, Truncate, References, Trigger],
        Class::Function => &[Execute],
    }
}

pub fn grant(
    job: &mut Job,
    revoke: bool,
    privileges: Option<&[Privilege]>,
    on: &Granted,
    roles: &[RoleName],
) -> Result<()> {
    let grantee = |name: &RoleName| match name {
        RoleName::Named(name) if name == "public" && !is_membership(privileges) => Ok(None),
        name => lookup::role(job, name).map(Some),
    };
    let grantees: Vec<_> = roles.iter().map(grantee).collect::<Result<_>>()?;
    for object in objects(job, on)? {
        let (snapshot, applicable) = (job.names().snapshot, applicable(object.class()));
        match object.class() {
            Class::Role => snapshot.require_superuser(job.facts.role, "grant or revoke roles")?,
            _ => snapshot.require_owner(job.facts.role, &object)?,
        }
        for &privilege in privileges.unwrap_or(applicable) {
            if !applicable.contains(&privilege) {
                bail!(InvalidGrantOperation, "invalid privilege type {} for {}", privilege.name(), object.kind());
            }
            for role in &grantees {
                let grantee = role.as_ref().map_or(PUBLIC, |role| role.oid);
                match role {
                    Some(member) if privilege == Privilege::Member && !revoke => add_member(job, &object, member)?,
                    Some(_) if privilege != Privilege::Member && grantee == object.owner && revoke => {
                        return Err(Error::unsupported("revoking a privilege from an object's owner"));
                    }
                    Some(_) if privilege != Privilege::Member && grantee == object.owner => {}
                    _ if revoke => job.transaction.apply(Change::Revoke { object: object.oid, grantee, privilege })?,
                    _ => job.transaction.apply(Change::Grant { object: object.oid, grantee, privilege })?,
                }
            }
        }
    }
    Ok(())
}

pub fn add_member(job: &mut Job, group: &Object, member: &Object) -> Result<()> {
    if job.names().snapshot.is_member(group.oid, member.oid) {
        bail!(InvalidGrantOperation, "role \"{}\" is a member of role \"{}\"", group.name, member.name);
    }
    job.transaction.apply(Change::Grant { object: group.oid, grantee: member.oid, privilege: Privilege::Member })
}

fn objects(job: &Job, on: &Granted) -> Result<Vec<Arc<Object>>> {
    match on {
        Granted::Objects(targets) => {
            let find = |target: &Target| match target.kind {
                Kind::Table => lookup::relation(job, &target.name),
                _ => lookup::target(job, target),
            };
            targets.iter().map(find).collect()
        }
        Granted::AllInSchemas(kind, schemas) => {
            let (class, mut objects) =
                (if *kind == Kind::Table { Class::Relation } else { Class::Function }, Vec::new());
            for schema in schemas {
                let members = job.names().snapshot.children(lookup::schema(job, schema)?.oid);
                objects.extend(members.filter(|member| member.class() == class).cloned());
            }
            Ok(objects)
        }
    }
}
