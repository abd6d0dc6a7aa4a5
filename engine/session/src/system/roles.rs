//! The tables of `pg_catalog` that describe roles and databases.

use oribi_functions::system::UTF8;
use oribi_snapshot::{Class, Object, ROOT, Role, SUPERUSER};

use super::directory::Directory;
use super::layout::{Rows, row};
use super::relations::DEFAULT_TABLESPACE;

fn roles<'a>(directory: Directory<'a>) -> impl Iterator<Item = (&'a Object, &'a Role)> {
    directory.children(ROOT, Class::Role).filter_map(|object| Some((object, object.as_role()?)))
}

fn password<'a>(role: &'a Role, rows: &Rows) -> Option<&'a str> {
    if rows.table.is_secret() { role.verifier.as_deref() } else { Some("********") }
}

/// And `pg_authid`.
pub fn pg_roles(directory: Directory, rows: &mut Rows) {
    for (object, role) in roles(directory) {
        let password = password(role, rows);
        row!(rows, oid: object.oid, rolname: &object.name, rolsuper: role.superuser, rolinherit: true,
            rolcreaterole: role.superuser, rolcreatedb: role.create_database, rolcanlogin: role.login,
            rolreplication: false, rolbypassrls: false, rolconnlimit: -1, rolpassword: password);
    }
}

/// And `pg_shadow`.
pub fn pg_user(directory: Directory, rows: &mut Rows) {
    for (object, role) in roles(directory).filter(|(_, role)| role.login) {
        let password = password(role, rows);
        row!(rows, usename: &object.name, usesysid: object.oid, usecreatedb: role.create_database,
            usesuper: role.superuser, userepl: false, usebypassrls: false, passwd: password);
    }
}

pub fn pg_group(directory: Directory, rows: &mut Rows) {
    for (group, _) in roles(directory).filter(|(_, role)| !role.login) {
        let members: Vec<_> = directory.snapshot.grants(group.oid).map(|(member, _)| member).collect();
        row!(rows, groname: &group.name, grosysid: group.oid, grolist: members);
    }
}

pub fn pg_auth_members(directory: Directory, rows: &mut Rows) {
    for (group, _) in roles(directory) {
        for (member, _) in directory.snapshot.grants(group.oid) {
            row!(rows, roleid: group.oid, member: member, grantor: SUPERUSER);
        }
    }
}

pub fn pg_database(directory: Directory, rows: &mut Rows) {
    for database in directory.children(ROOT, Class::Database) {
        row!(rows, oid: database.oid, datname: &database.name, datdba: database.owner, encoding: UTF8,
            datlocprovider: 'c', datallowconn: true, datconnlimit: -1, dattablespace: DEFAULT_TABLESPACE,
            datcollate: "C", datctype: "C.UTF-8", datacl: directory.acl(database.oid));
    }
}
