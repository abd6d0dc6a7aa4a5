//! The `reg*` types: between the name of an object and its OID.

use itertools::Itertools;
use oribi_functions::system::{quote_identifier, split_identifiers};
use oribi_snapshot::{Class, Oid};
use oribi_types::{RegKind, Result, bail, error};

use super::directory::Directory;
use super::keys::Key;
use super::types::{type_name, type_oid};

impl Directory<'_> {
    /// Reads a `reg*` value: a name, an OID in digits, or `-` for none.
    pub fn oid_of(self, kind: RegKind, text: &str) -> Result<Oid> {
        match text.parse() {
            _ if text == "-" => Ok(0),
            Ok(oid) => Ok(oid),
            Err(_) => self.find(kind, text),
        }
    }

    pub fn find(self, kind: RegKind, text: &str) -> Result<Oid> {
        let parts = |text| {
            let parts = split_identifiers(text, '.').filter(|parts| !parts.is_empty());
            parts.ok_or_else(|| error!(InvalidName, "invalid name syntax"))
        };
        let single =
            |text| parts(text)?.into_iter().exactly_one().map_err(|_| error!(InvalidName, "invalid name syntax"));
        match kind {
            RegKind::Type => type_oid(text),
            RegKind::Class => {
                let name = parts(text)?;
                if let (Some(schema), _) = self.names.split(&name)? {
                    self.schema_oid(schema)?;
                }
                let missing = || error!(UndefinedTable, "relation \"{}\" does not exist", name.join("."));
                let schema = self.names.split(&name)?.0;
                let is_named = |key: &Key| {
                    name.last() == Some(&key.unique.name)
                        && schema
                            .map_or_else(|| self.is_visible(key.relation), |schema| schema == key.relation.schema.name)
                };
                let index = || self.keys().find(is_named).map(Key::index_oid);
                self.relation_named(&name)?.or_else(index).ok_or_else(missing)
            }
            RegKind::Namespace => self.schema_oid(&single(text)?),
            RegKind::Role => self.role_oid(&single(text)?),
            RegKind::Proc => self.find_routine(&parts(text)?, None, text),
            RegKind::Procedure => {
                let Some((name, types)) = text.trim_end().strip_suffix(')').and_then(|open| open.split_once('('))
                else {
                    bail!(InvalidTextRepresentation, "expected a function's name and its arguments in parentheses");
                };
                let mut depth = 0;
                let types = types.split(|next| {
                    depth += i32::from(next == '(') - i32::from(next == ')');
                    next == ',' && depth == 0
                });
                let types = types.filter(|ty| !ty.trim().is_empty()).map(type_oid);
                self.find_routine(&parts(name)?, Some(&types.collect::<Result<Vec<_>>>()?), text)
            }
        }
    }

    pub fn schema_oid(self, name: &str) -> Result<Oid> {
        self.schema_named(name).ok_or_else(|| error!(InvalidSchemaName, "schema \"{name}\" does not exist"))
    }

    pub fn role_oid(self, name: &str) -> Result<Oid> {
        let role = self.snapshot.role(name).ok_or_else(|| error!(UndefinedObject, "role \"{name}\" does not exist"))?;
        Ok(role.oid)
    }

    fn find_routine(self, name: &[String], types: Option<&[Oid]>, text: &str) -> Result<Oid> {
        let (schema, last) = self.names.split(name)?;
        let schema = schema.map(|schema| self.schema_oid(schema)).transpose()?;
        let mut found = self.routines().filter(|routine| {
            routine.name == last
                && schema.map_or_else(|| self.is_routine_visible(routine), |schema| routine.schema == schema)
                && types.is_none_or(|types| routine.parameters.iter().map(|(_, ty)| ty).eq(types))
        });
        match (found.next(), found.next()) {
            (Some(routine), None) => Ok(routine.oid),
            (None, _) => bail!(UndefinedFunction, "function \"{text}\" does not exist"),
            _ => bail!(AmbiguousFunction, "more than one function named \"{text}\""),
        }
    }

    /// Prints a `reg*` value: as a name that finds the object again, or in digits if there is no such object.
    pub fn name_of(self, kind: RegKind, oid: Oid) -> String {
        let qualified = |schema: &str, name: &str, visible: bool| match visible {
            true => quote_identifier(name),
            false => format!("{}.{}", quote_identifier(schema), quote_identifier(name)),
        };
        let name = match kind {
            _ if oid == 0 => Some("-".to_owned()),
            RegKind::Type => type_name(oid, None),
            RegKind::Class => {
                let index =
                    || self.keys().find(|key| key.index_oid() == oid).map(|key| (key.relation, &*key.unique.name));
                let found = self.relation(oid).map(|found| (found, found.name)).or_else(index);
                found.map(|(relation, name)| qualified(relation.schema.name, name, self.is_visible(relation)))
            }
            RegKind::Namespace => self.schema(oid).map(|schema| quote_identifier(schema.name)),
            RegKind::Role => self.object(oid, Class::Role).map(|role| quote_identifier(&role.name)),
            RegKind::Proc | RegKind::Procedure => self.routine(oid).and_then(|routine| {
                let name =
                    qualified(self.schema(routine.schema)?.name, &routine.name, self.is_routine_visible(&routine));
                let mut types = routine.parameters.iter().filter_map(|(_, ty)| type_name(*ty, None));
                Some(if kind == RegKind::Proc { name } else { format!("{name}({})", types.join(",")) })
            }),
        };
        name.unwrap_or_else(|| oid.to_string())
    }
}
