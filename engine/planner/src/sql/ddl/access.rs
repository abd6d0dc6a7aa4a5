//! Roles, `GRANT` and `REVOKE`.

use oribi_snapshot::Privilege;
use oribi_types::{Error, Result, error};

use super::{Ddl, Granted, Kind, RoleName, RoleOptions};
use crate::sql::Reader;

const PRIVILEGES: [(&str, Privilege); 13] = [
    ("select", Privilege::Select),
    ("insert", Privilege::Insert),
    ("update", Privilege::Update),
    ("delete", Privilege::Delete),
    ("truncate", Privilege::Truncate),
    ("references", Privilege::References),
    ("trigger", Privilege::Trigger),
    ("execute", Privilege::Execute),
    ("usage", Privilege::Usage),
    ("create", Privilege::Create),
    ("temporary", Privilege::Temporary),
    ("temp", Privilege::Temporary),
    ("connect", Privilege::Connect),
];

/// What every role is like.
const FIXED_ATTRIBUTES: [&str; 4] = ["inherit", "nocreaterole", "noreplication", "nobypassrls"];
const OTHER_ATTRIBUTES: [&str; 7] =
    ["noinherit", "createrole", "replication", "bypassrls", "connection limit", "valid until", "admin"];

impl Reader<'_> {
    pub(super) fn role_name(&mut self) -> Result<RoleName> {
        Ok(if self.keyword("current_user") || self.keyword("current_role") {
            RoleName::Current
        } else if self.keyword("session_user") {
            RoleName::Session
        } else {
            RoleName::Named(self.identifier()?)
        })
    }

    pub(super) fn role_options(&mut self) -> Result<RoleOptions> {
        let mut options = RoleOptions::default();
        self.keyword("with");
        while !self.at_end() {
            self.refuse(&OTHER_ATTRIBUTES, "a role")?;
            let position = self.position();
            let repeated = if let Ok(on) = self.one_of(&[("superuser", true), ("nosuperuser", false)]) {
                options.superuser.replace(on).is_some()
            } else if let Ok(on) = self.one_of(&[("login", true), ("nologin", false)]) {
                options.login.replace(on).is_some()
            } else if let Ok(on) = self.one_of(&[("createdb", true), ("nocreatedb", false)]) {
                options.create_database.replace(on).is_some()
            } else if self.keyword("password") || self.keyword("encrypted password") {
                let password = if self.keyword("null") { None } else { Some(self.string()?) };
                options.password.replace(password).is_some()
            } else if self.keyword("in role") || self.keyword("in group") {
                !std::mem::replace(&mut options.member_of, self.list(Self::role_name)?).is_empty()
            } else if self.keyword("role") || self.keyword("user") {
                !std::mem::replace(&mut options.members, self.list(Self::role_name)?).is_empty()
            } else if FIXED_ATTRIBUTES.iter().any(|attribute| self.keyword(attribute)) {
                false
            } else {
                return Err(self.unexpected());
            };
            if repeated {
                return Err(error!(SyntaxError, "conflicting or redundant options").at(position));
            }
        }
        Ok(options)
    }

    pub(super) fn grant(&mut self, revoke: bool) -> Result<Ddl> {
        let (statement, preposition) = if revoke { ("REVOKE", "from") } else { ("GRANT", "to") };
        self.refuse(&["grant option for", "admin option for"], statement)?;
        let start = self.mark();
        let privileges = if self.keyword("all privileges") || self.keyword("all") {
            Ok(None)
        } else {
            self.list(|reader| reader.one_of(&PRIVILEGES)).map(Some)
        };
        let (privileges, on) = match privileges {
            Ok(_) if self.at_symbol("(") => {
                return Err(Error::unsupported("a privilege on a column").at(self.position()));
            }
            Ok(privileges) if self.keyword("on") => (privileges, self.granted(statement)?),
            _ => {
                self.rewind(start);
                (Some(vec![Privilege::Member]), Granted::Objects(self.list(|reader| reader.target(Kind::Role))?))
            }
        };
        self.expect(preposition)?;
        let roles = self.list(|reader| {
            reader.keyword("group");
            reader.role_name()
        })?;
        self.refuse(&["with grant option", "with admin option", "granted by"], statement)?;
        // Only owners grant, so no grant hangs on another.
        _ = revoke && self.cascade();
        Ok(Ddl::Grant { revoke, privileges, on, roles })
    }

    fn granted(&mut self, statement: &str) -> Result<Granted> {
        let everything = [
            ("all tables in schema", Kind::Table),
            ("all functions in schema", Kind::Function),
            ("all routines in schema", Kind::Function),
        ];
        if let Ok(kind) = self.one_of(&everything) {
            return Ok(Granted::AllInSchemas(kind, self.list(Self::identifier)?));
        }
        self.refuse(&["all sequences", "all procedures", "sequence", "procedure", "tablespace", "foreign"], statement)?;
        let kinds = [
            ("table", Kind::Table),
            ("schema", Kind::Schema),
            ("database", Kind::Database),
            ("function", Kind::Function),
            ("routine", Kind::Function),
        ];
        let kind = self.one_of(&kinds).unwrap_or(Kind::Table);
        Ok(Granted::Objects(self.list(|reader| reader.target(kind))?))
    }
}
