//! Functions, built in or written in SQL: `pg_proc` and the tables and definitions that follow from it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use oribi_functions::system::quote_identifier;
use oribi_functions::{Function, FunctionKind, Parameter, Volatility};
use oribi_snapshot::{Class, Object, Oid, SUPERUSER};
use oribi_types::text::{self, Style};
use oribi_types::{Field, Type};

use super::directory::Directory;
use super::layout::{PG_CATALOG, Rows, row};
use super::types::{codecs, parameter_oid, type_name};

/// The OIDs of the registry's functions begin here. They may change from one release to the next.
const BUILT_IN_OIDS: Oid = 6200;
const INTERNAL_LANGUAGE: Oid = 12;
const SQL_LANGUAGE: Oid = 14;

#[derive(Default)]
pub struct Routine {
    pub oid: Oid,
    pub name: String,
    pub schema: Oid,
    pub owner: Oid,
    /// `prokind`.
    kind: char,
    /// The name of each, which may be empty, and its type.
    pub parameters: Vec<(String, Oid)>,
    /// The SQL of the defaults of the last parameters.
    defaults: Vec<String>,
    variadic: bool,
    pub result: Oid,
    /// The named columns of a function that returns a table.
    columns: Vec<(String, Oid)>,
    returns_set: bool,
    pub strict: bool,
    pub volatility: char,
    /// `None` for one that is built in.
    pub body: Option<String>,
}

static BUILT_IN: LazyLock<BTreeMap<Oid, Arc<Routine>>> = LazyLock::new(|| {
    let listed = Function::all().filter(|function| !function.is_internal() && !function.is_operator());
    let codecs = codecs().map(|(oid, name, parameter, result)| Routine {
        parameters: vec![(String::new(), parameter)],
        result,
        ..Routine::system(oid, name)
    });
    listed.map(Routine::built_in).chain(codecs).map(|routine| (routine.oid, Arc::new(routine))).collect()
});

impl Routine {
    fn system(oid: Oid, name: String) -> Routine {
        let (schema, owner) = (PG_CATALOG, SUPERUSER);
        Routine { oid, name, schema, owner, kind: 'f', strict: true, volatility: 'i', ..Routine::default() }
    }

    fn built_in(function: Function) -> Routine {
        let names =
            function.parameter_names().iter().map(|name| name.to_string()).chain(std::iter::repeat(String::new()));
        let defaults = function.defaults().iter().map(|default| match default.as_literal() {
            Some(value) if !value.is_null() => {
                format!("'{}'::{}", text::format(value, &default.ty, &Style::default()), default.ty)
            }
            _ => "NULL".to_owned(),
        });
        Routine {
            kind: match function.kind() {
                FunctionKind::Scalar | FunctionKind::Set => 'f',
                FunctionKind::Aggregate | FunctionKind::OrderedSet { .. } => 'a',
                FunctionKind::Window => 'w',
            },
            parameters: names.zip(function.parameters().iter().map(parameter_oid)).collect(),
            defaults: defaults.collect(),
            variadic: function.is_variadic(),
            result: parameter_oid(function.result()),
            returns_set: function.kind() == FunctionKind::Set,
            strict: function.is_strict(),
            volatility: match function.volatility() {
                Volatility::Immutable => 'i',
                Volatility::Stable => 's',
                Volatility::Volatile => 'v',
            },
            ..Routine::system(BUILT_IN_OIDS + function.index(), function.name().to_owned())
        }
    }

    fn created(object: &Object) -> Option<Arc<Routine>> {
        let function = object.as_function()?;
        let typed = |field: &Field| (field.name.clone(), field.ty.oid());
        Some(Arc::new(Routine {
            schema: object.parent,
            owner: object.owner,
            parameters: function.parameters.iter().map(typed).collect(),
            defaults: function.defaults.clone(),
            result: function.returns.oid(),
            columns: if let Type::Record(fields) = &function.returns {
                fields.iter().map(typed).collect()
            } else {
                Vec::new()
            },
            returns_set: function.returns_set,
            strict: function.strict,
            volatility: function.volatility,
            body: Some(function.body.text.clone()),
            ..Routine::system(object.oid, object.name.clone())
        }))
    }

    pub fn arguments(&self, with_defaults: bool) -> String {
        let required = self.parameters.len() - self.defaults.len();
        let mut arguments = self.parameters.iter().enumerate().map(|(index, parameter)| {
            let mode = if self.variadic && index + 1 == self.parameters.len() { "VARIADIC " } else { "" };
            let default = index.checked_sub(required).filter(|_| with_defaults);
            let default = default.map(|index| format!(" DEFAULT {}", self.defaults[index])).unwrap_or_default();
            format!("{mode}{}{default}", declared(parameter))
        });
        arguments.join(", ")
    }

    pub fn result_text(&self) -> String {
        match (&self.columns[..], self.returns_set) {
            ([], false) => type_name(self.result, None).unwrap_or_default(),
            ([], true) => format!("SETOF {}", type_name(self.result, None).unwrap_or_default()),
            (columns, _) => format!("TABLE({})", columns.iter().map(declared).join(", ")),
        }
    }

    /// The statement that would create it.
    pub fn definition(&self, schema: &str) -> String {
        let volatility = [('i', " IMMUTABLE"), ('s', " STABLE")].iter().find(|known| known.0 == self.volatility);
        let traits = [volatility.map_or("", |known| known.1), if self.strict { " STRICT" } else { "" }].concat();
        let (language, body) = self.body.as_ref().map_or(("internal", &self.name), |body| ("sql", body));
        let mut quote = "$function".to_owned();
        while body.contains(&quote) {
            quote.push('x');
        }
        format!(
            "CREATE OR REPLACE FUNCTION {}.{}({})\n RETURNS {}\n LANGUAGE {language}\n{traits}{}AS {quote}${body}{quote}$\n",
            quote_identifier(schema),
            quote_identifier(&self.name),
            self.arguments(true),
            self.result_text(),
            if traits.is_empty() { "" } else { "\n" },
        )
    }
}

fn declared((name, ty): &(String, Oid)) -> String {
    let ty = type_name(*ty, None).unwrap_or_default();
    if name.is_empty() { ty } else { format!("{} {ty}", quote_identifier(name)) }
}

impl<'a> Directory<'a> {
    pub fn routines(self) -> impl Iterator<Item = Arc<Routine>> + 'a {
        BUILT_IN.values().cloned().chain(self.objects(Class::Function).filter_map(Routine::created))
    }

    pub fn routine(self, oid: Oid) -> Option<Arc<Routine>> {
        BUILT_IN.get(&oid).cloned().or_else(|| Routine::created(self.snapshot.object(oid)?))
    }

    pub fn is_routine_visible(self, routine: &Routine) -> bool {
        let found = || self.names.functions(std::slice::from_ref(&routine.name)).unwrap_or_default();
        routine.schema == PG_CATALOG || found().iter().any(|object| object.oid == routine.oid)
    }
}

pub fn pg_proc(directory: Directory, rows: &mut Rows) {
    for routine in directory.routines() {
        let Routine { parameters, columns, .. } = &*routine;
        let all = || parameters.iter().chain(columns);
        let names =
            Some(all().map(|(name, _)| name).collect_vec()).filter(|names| names.iter().any(|name| !name.is_empty()));
        let is_table = !columns.is_empty();
        let modes = parameters.iter().map(|_| 'i').chain(columns.iter().map(|_| 't'));
        row!(rows, oid: routine.oid, proname: &routine.name, pronamespace: routine.schema, proowner: routine.owner,
            prolang: if routine.body.is_some() { SQL_LANGUAGE } else { INTERNAL_LANGUAGE }, procost: 1.0,
            prorows: if routine.returns_set { 1000.0 } else { 0.0 }, prokind: routine.kind,
            provariadic: parameters.last().filter(|_| routine.variadic).map_or(0, |last| last.1),
            proisstrict: routine.strict, proretset: routine.returns_set, provolatile: routine.volatility,
            proparallel: 's', pronargs: parameters.len(), pronargdefaults: routine.defaults.len(),
            prorettype: routine.result, proargtypes: parameters.iter().map(|(_, ty)| ty).join(" "),
            proallargtypes: is_table.then(|| all().map(|(_, ty)| *ty).collect_vec()),
            proargmodes: is_table.then(|| modes.collect_vec()), proargnames: names,
            proargdefaults: Some(routine.defaults.join(", ")).filter(|defaults| !defaults.is_empty()),
            prosrc: routine.body.as_ref().unwrap_or(&routine.name));
    }
}

pub fn pg_aggregate(_: Directory, rows: &mut Rows) {
    for function in Function::all().filter(|function| !function.is_internal()) {
        let (kind, direct) = match function.kind() {
            FunctionKind::Aggregate => ('n', 0),
            FunctionKind::OrderedSet { direct } => ('o', direct),
            _ => continue,
        };
        row!(rows, aggfnoid: BUILT_IN_OIDS + function.index(), aggkind: kind, aggnumdirectargs: direct,
            aggfinalmodify: 'r', aggmfinalmodify: 'r');
    }
}

pub fn pg_operator(_: Directory, rows: &mut Rows) {
    for operator in Function::all().filter(|function| function.is_operator() && !function.is_internal()) {
        let (left, right): (Option<&Parameter>, _) = match operator.parameters() {
            [right] => (None, right),
            [left, right] => (Some(left), right),
            _ => continue,
        };
        row!(rows, oid: BUILT_IN_OIDS + operator.index(), oprname: operator.name(), oprnamespace: PG_CATALOG,
            oprowner: SUPERUSER, oprkind: if left.is_some() { 'b' } else { 'l' }, oprleft: left.map_or(0, parameter_oid),
            oprright: parameter_oid(right), oprresult: parameter_oid(operator.result()));
    }
}

pub fn pg_language(_: Directory, rows: &mut Rows) {
    row!(rows, oid: INTERNAL_LANGUAGE, lanname: "internal", lanowner: SUPERUSER);
    row!(rows, oid: SQL_LANGUAGE, lanname: "sql", lanowner: SUPERUSER, lanpltrusted: true);
}
