//! `json_to_record(document) AS t(a int, b text)` and its relatives, whose columns the query itself defines.

use oribi_functions::{Expr, Function, syntax as build};
use oribi_types::{Result, Type, bail};

use super::scope::{Clause, Range};
use super::type_name::{self, TypeName};
use super::{Attribute, Binder, call, coerce};
use crate::plan::Plan;
use crate::sql::ast::{self, FunctionArg};
use crate::sql::{self, fold};

/// The type that such a function reads, and whether it reads an array of objects.
pub(super) fn kind(name: &str) -> Option<(Type, bool)> {
    let (ty, suffix) = name.split_once("_to_record")?;
    let known = matches!(ty, "json" | "jsonb") && matches!(suffix, "" | "set");
    Some((Type::from_catalog_name(ty).filter(|_| known)?, suffix == "set"))
}

impl Binder<'_> {
    pub(super) fn json_records(
        &mut self,
        (ty, is_set): (Type, bool),
        arguments: &[FunctionArg],
        ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<(Plan, Range)> {
        let [FunctionArg::Unnamed(argument)] = arguments else {
            bail!(UndefinedFunction, "{ty}_to_record takes one argument");
        };
        let typed = |alias: &&ast::TableAlias| {
            !alias.columns.is_empty() && alias.columns.iter().all(|column| column.data_type.is_some())
        };
        let Some(alias) = alias.filter(typed).filter(|_| !ordinality) else {
            bail!(
                SyntaxError,
                "a column definition list, without ORDINALITY, is required for functions returning \"record\""
            );
        };
        let objects = self.in_clause(Clause::FromFunction, |binder| {
            let document = binder.operand(call::expression(argument)?)?;
            let arguments = vec![binder.require(document, &ty, "the function")?, Expr::boolean(is_set)];
            binder.set_call(Function::find("json_records", &[ty.clone(), Type::Bool])?, arguments)
        })?;
        let object = objects.columns[0].expr();
        let mut attributes: Vec<Attribute> = Vec::new();
        for (name, written) in
            alias.columns.iter().filter_map(|column| Some((fold(&column.name), column.data_type.as_ref()?)))
        {
            if attributes.iter().any(|attribute| attribute.name == name) {
                bail!(DuplicateColumn, "column name \"{name}\" specified more than once");
            }
            let TypeName { ty, adjustment } = type_name::resolve(&sql::reread_type(written)?)?;
            attributes.push(Attribute::new(
                &name,
                coerce::adjusted(build::json_column(object.clone(), &name, ty)?, adjustment)?,
            ));
        }
        Ok((self.set_rows(vec![objects], None)?, Range::new(fold(&alias.name), attributes)))
    }
}
