//! `CREATE ROLE` and `ALTER ROLE`.

use std::sync::Arc;

use oribi_planner::sql::ddl::{RoleName, RoleOptions};
use oribi_snapshot::{Change, Definition, Object, ROOT, Role, SUPERUSER};
use oribi_types::{Error, Result, bail};

use super::{grant, lookup};
use crate::engine::Verifier;
use crate::job::Job;

/// A login to the console costs the server this many hashes. Clients use 4,096.
const MAX_ITERATIONS: usize = 1_000_000;

pub fn create(job: &mut Job, name: &str, options: &RoleOptions) -> Result<()> {
    job.names().snapshot.require_superuser(job.facts.role, "create roles")?;
    let role = lookup::draft(job, ROOT, name, Definition::Role(changed(Role::default(), options)?));
    let role = Arc::new(Object { owner: SUPERUSER, ..role });
    lookup::require_free(job, &role)?;
    job.transaction.apply(Change::Create(role.clone()))?;
    for group in &options.member_of {
        grant::add_member(job, &*lookup::role(job, group)?, &role)?;
    }
    options.members.iter().try_for_each(|member| grant::add_member(job, &role, &*lookup::role(job, member)?))
}

pub fn alter(job: &mut Job, name: &RoleName, options: &RoleOptions) -> Result<()> {
    let object = lookup::role(job, name)?;
    let only_password = [options.superuser, options.login, options.create_database] == [None; 3];
    if !only_password || object.oid != job.facts.role {
        job.names().snapshot.require_superuser(job.facts.role, "alter roles")?;
    }
    if !options.members.is_empty() || !options.member_of.is_empty() {
        bail!(SyntaxError, "ALTER ROLE does not change membership: use GRANT");
    } else if object.oid == SUPERUSER && [options.superuser, options.login].contains(&Some(false)) {
        bail!(InsufficientPrivilege, "role \"{}\" must remain a superuser that can log in", object.name);
    }
    let role = changed(object.as_role().cloned().unwrap_or_default(), options)?;
    job.transaction
        .apply(Change::Alter(Arc::new(Object { definition: Definition::Role(role), ..Object::clone(&object) })))
}

fn changed(role: Role, options: &RoleOptions) -> Result<Role> {
    Ok(Role {
        superuser: options.superuser.unwrap_or(role.superuser),
        login: options.login.unwrap_or(role.login),
        create_database: options.create_database.unwrap_or(role.create_database),
        verifier: match &options.password {
            None => role.verifier,
            Some(password) => password.as_deref().filter(|password| !password.is_empty()).map(verifier).transpose()?,
        },
    })
}

/// Clients such as psql's `\password` send the verifier in the password's place.
fn verifier(password: &str) -> Result<String> {
    let is_hex = |digest: &str| digest.len() == 32 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    if password.strip_prefix("md5").is_some_and(is_hex) {
        return Err(Error::unsupported("an MD5 password"));
    }
    Ok(match Verifier::parse(password) {
        Some(Verifier { iterations, .. }) if iterations > MAX_ITERATIONS => {
            bail!(ProgramLimitExceeded, "a SCRAM verifier may have at most {MAX_ITERATIONS} iterations")
        }
        Some(_) => password.to_owned(),
        None => postgres_protocol::password::scram_sha_256(password.as_bytes()),
    })
}
