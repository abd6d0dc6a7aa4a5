//! The shapes of expressions: PostgreSQL's signatures for the functions that Oribi lists, and its special syntax.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::tree::{ATOM, Ty};
use super::values::types;
use crate::Client;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Set,
    /// Its text lacks the closing parenthesis, so that an `ORDER BY` can follow.
    Aggregate,
    OrderedSet,
    Window,
}

#[derive(Clone)]
pub struct Form {
    /// What its overloads have in common.
    pub name: String,
    pub kind: Kind,
    /// In the notation of `forms.txt`.
    pub template: String,
    pub result: Ty,
    pub precedence: u8,
    pub is_total: bool,
}

/// The types of the tables that relational queries read.
pub const RELATIONAL_TYPES: [Ty; 11] =
    ["bool", "int2", "int4", "int8", "numeric", "float8", "text", "varchar", "date", "timestamp", "int4[]"];

const TOTAL_FUNCTIONS: &str = "+ - * = <> < <= > >= || abs length upper lower cardinality floor sign";

/// What a polymorphic function is tried on.
const ELEMENT_TYPES: [Ty; 3] = ["int4", "text", "numeric"];

/// Functions whose answer depends on the moment, the session or the server. Names are cut short to cover families.
const UNREPEATABLE: &str = "pg_ _pg_ has_ current_ session_ getdatabaseencoding getpgusername version now \
    statement_timestamp transaction_timestamp txid_ inet_ obj_description col_description shobj_description format_type \
    row_security_active to_reg";

/// The vocabulary of an argument, by the function's name (or its start) and the argument's position and type.
const HINTS: &[(&str, usize, Ty, &str)] = &[
    ("date_trunc", 0, "text", "'{field}'"),
    ("date_trunc", 2, "text", "{zone}"),
    ("date_part", 0, "text", "'{field}'"),
    ("extract", 0, "text", "'{field}'"),
    ("timezone", 0, "text", "{zone}"),
    ("make_timestamptz", 6, "text", "{zone}"),
    ("to_date", 0, "text", "to_char({date}, {time_format})"),
    ("to_date", 1, "text", "{time_format}"),
    ("to_timestamp", 0, "text", "to_char({timestamp}, {time_format})"),
    ("to_timestamp", 1, "text", "{time_format}"),
    ("to_number", 0, "text", "to_char({numeric}, {number_format})"),
    ("to_number", 1, "text", "{number_format}"),
    ("regexp_", 1, "text", "{regex}"),
    ("regexp_replace", 2, "text", "{replacement}"),
    ("regexp_", 2, "text", "{flags}"),
    ("regexp_", 3, "text", "{flags}"),
    ("regexp_", 4, "text", "{flags}"),
    ("regexp_", 5, "text", "{flags}"),
    ("~~", 1, "text", "{like}"),
    ("!~~", 1, "text", "{like}"),
    ("~", 1, "text", "{regex}"),
    ("!~", 1, "text", "{regex}"),
    ("encode", 1, "text", "{encoding}"),
    ("decode", 1, "text", "{encoding}"),
    ("convert", 1, "text", "{charset}"),
    ("convert", 2, "text", "{charset}"),
    ("format", 0, "text", "{format}"),
    ("repeat", 1, "int4", "{small}"),
    ("lpad", 1, "int4", "{small}"),
    ("rpad", 1, "int4", "{small}"),
    ("factorial", 0, "int8", "{small}"),
    ("array_fill", 1, "int4[]", "ARRAY[{small}]"),
    ("array_fill", 2, "int4[]", "ARRAY[1]"),
    ("percentile_", 0, "float8", "{fraction}"),
    ("percentile_", 0, "float8[]", "ARRAY[{fraction}, {fraction}]"),
];

const SIGNATURES: &str = "
    SELECT proname, CASE WHEN proretset THEN 's' WHEN aggkind = 'n' THEN 'a' ELSE coalesce(aggkind, prokind) END,
           (SELECT typname FROM pg_type WHERE oid = prorettype),
           (SELECT string_agg(typname, ' ' ORDER BY n) FROM unnest(proargtypes) WITH ORDINALITY a (oid, n)
            JOIN pg_type USING (oid)),
           provariadic <> 0
    FROM pg_proc LEFT JOIN pg_aggregate ON aggfnoid = oid
    WHERE pronamespace = 'pg_catalog'::regnamespace AND provolatile <> 'v'
      AND oid NOT IN (SELECT typsend FROM pg_type) AND oid NOT IN (SELECT castfunc FROM pg_cast WHERE castsource = casttarget)
    UNION ALL
    SELECT oprname, 'p', result.typname, concat_ws(' ', l.typname, r.typname), false
    FROM pg_operator LEFT JOIN pg_type l ON l.oid = oprleft, pg_type r, pg_type result
    WHERE r.oid = oprright AND result.oid = oprresult AND oprname !~ '^(~[<>]=?~|@@|@[?])$'
    UNION ALL
    SELECT 'cast', 'c', t.typname, s.typname, false FROM pg_type s, pg_type t
    WHERE s.oid <> t.oid AND ('text' IN (s.typname, t.typname) OR (s.oid, t.oid) IN (SELECT castsource, casttarget FROM pg_cast))
    ORDER BY 1, 4, 3";

pub fn load(postgres: &Client, oribi: &Client) -> Result<Vec<Form>> {
    let listed: BTreeSet<String> = oribi.lines("SELECT proname FROM pg_proc")?.into_iter().collect();
    let mut forms = special_syntax()?;
    for line in postgres.lines(SIGNATURES)? {
        let (name, kind, result, parameters, variadic) = line.split('\t').collect_tuple().context("five columns")?;
        let is_unrepeatable = UNREPEATABLE.split_whitespace().any(|start| name.starts_with(start))
            || (name == "age" && !parameters.contains(' '));
        let needs_row_type = name.contains("_populate_");
        if !matches!(kind, "p" | "c") && (is_unrepeatable || needs_row_type || !listed.contains(name)) {
            continue;
        }
        let parameters = parameters.split(' ').filter(|parameter| *parameter != "NULL").collect_vec();
        let signature = Signature { name, kind, result, parameters, is_variadic: variadic == "t" };
        let elements = if line.contains("anyarray") || line.contains("anycompatiblearray") {
            ELEMENT_TYPES.to_vec()
        } else {
            types().filter(|ty| !ty.ends_with("[]")).collect()
        };
        let instances = elements.into_iter().filter_map(|element| signature.form(element));
        forms.extend(instances.unique_by(|form| form.template.clone()));
    }
    Ok(forms)
}

fn special_syntax() -> Result<Vec<Form>> {
    let mut forms = Vec::new();
    for line in include_str!("forms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (usage, result, precedence, template) = line.splitn(4, ' ').collect_tuple().context(line)?;
        // `json` has no equality, and an array of arrays is not an array of its elements' type.
        let suits = |ty: &Ty| *ty != "json" && !(ty.ends_with("[]") && template.contains("ARRAY[{T"));
        let instances = if template.contains("{T") { usize::MAX } else { 1 };
        for ty in types().filter(suits).take(instances) {
            forms.push(Form {
                name: template.to_owned(),
                kind: Kind::Scalar,
                template: template.replace("{T", &format!("{{{ty}")),
                result: if result == "T" { ty } else { result },
                precedence: precedence.parse()?,
                is_total: usage == "total" && RELATIONAL_TYPES.contains(&ty),
            });
        }
    }
    Ok(forms)
}

/// A row of [`SIGNATURES`].
struct Signature<'a> {
    name: &'a str,
    kind: &'a str,
    result: &'a str,
    parameters: Vec<&'a str>,
    is_variadic: bool,
}

impl Signature<'_> {
    /// Gives nothing if it involves a type that has no values here.
    fn form(&self, element: Ty) -> Option<Form> {
        let mut parameters: Vec<Ty> =
            self.parameters.iter().map(|name| resolve(name, element)).collect::<Option<_>>()?;
        if self.is_variadic && self.kind != "h" {
            let item = resolve(parameters.pop()?.trim_end_matches("[]"), element)?;
            parameters.extend([if item == element { "text" } else { item }, item]);
        }
        let result = if self.kind == "s" && self.result == "record" { "text" } else { resolve(self.result, element)? };
        let is_total = TOTAL_FUNCTIONS.split(' ').any(|name| name == self.name)
            && parameters.iter().chain([&result]).all(|ty| RELATIONAL_TYPES.contains(ty))
            && !self.parameters.contains(&"anynonarray");
        let (kind, precedence, template) = self.template(&parameters, result)?;
        Some(Form { name: self.name.to_owned(), kind, template, result, precedence, is_total })
    }

    fn template(&self, parameters: &[Ty], result: Ty) -> Option<(Kind, u8, String)> {
        let name = self.name;
        let argument = |position: usize, precedence: u8| {
            let ty = parameters[position];
            let hint = HINTS.iter().find(|hint| name.starts_with(hint.0) && (hint.1, hint.2) == (position, ty));
            match (name, position, hint) {
                ("to_char", 1, _) if parameters[0].starts_with("time") || parameters[0] == "interval" => {
                    "{time_format}".into()
                }
                ("to_char", 1, _) => "{number_format}".into(),
                ("generate_series", ..) if !ty.starts_with("time") && ty != "interval" => format!("({{small}})::{ty}"),
                ("generate_series", 0, _) => format!("'2024-01-31'::{ty}"),
                ("generate_series", 1, _) => format!("'2024-01-31'::{ty} + {{small}} * interval '5 days'"),
                ("generate_series", ..) => "{small} * interval '1 day 1 hour'".into(),
                (.., Some(hint)) => hint.3.to_owned(),
                _ => format!("{{{ty}:{precedence}}}"),
            }
        };
        let arguments = (0..parameters.len()).map(|position| argument(position, 0)).collect_vec();
        // Those that are also keywords are called by their quoted names.
        let call = match name {
            "extract" | "position" | "overlaps" | "normalize" | "numeric" | "time" | "timestamp" | "interval"
            | "varchar" => format!("\"{name}\"({}", arguments.join(", ")),
            _ => format!("{name}({}", arguments.join(", ")),
        };
        Some(match (self.kind, parameters.len()) {
            ("f", _) => (Kind::Scalar, ATOM, call + ")"),
            ("s", _) => (Kind::Set, ATOM, call + ")"),
            ("w", _) => (Kind::Window, ATOM, call + ")"),
            ("a", 1..) => (Kind::Aggregate, ATOM, call),
            ("h", _) => {
                let ty = parameters[0];
                (Kind::OrderedSet, ATOM, format!("{name}({{constant {ty}}}) WITHIN GROUP (ORDER BY {{{ty}}})"))
            }
            ("o", _) => {
                let (sorted, direct) = arguments.split_last()?;
                (Kind::OrderedSet, ATOM, format!("{name}({}) WITHIN GROUP (ORDER BY {sorted})", direct.concat()))
            }
            ("c", _) => (Kind::Scalar, ATOM - 1, format!("{}::{result}", argument(0, ATOM - 1))),
            ("p", 1) if matches!(name, "+" | "-") => (Kind::Scalar, 13, format!("{name} {}", argument(0, 13))),
            ("p", 1) => (Kind::Scalar, 7, format!("{name} {}", argument(0, 8))),
            ("p", _) => {
                let precedence = operator_precedence(name);
                // Comparisons do not associate; the other operators do, to the left.
                let left = argument(0, precedence + u8::from(precedence == 5));
                (Kind::Scalar, precedence, format!("{left} {name} {}", argument(1, precedence + 1)))
            }
            _ => return None,
        })
    }
}

fn operator_precedence(name: &str) -> u8 {
    match name {
        "=" | "<>" | "<" | "<=" | ">" | ">=" => 5,
        "+" | "-" => 8,
        "*" | "/" | "%" => 9,
        "^" => 10,
        _ => 7,
    }
}

/// The type for a name in `pg_type`, where polymorphic types stand for `element`.
fn resolve(name: &str, element: Ty) -> Option<Ty> {
    let name = match name {
        "any" | "anyelement" | "anynonarray" | "anycompatible" => element.to_owned(),
        "anyarray" | "anycompatiblearray" => format!("{element}[]"),
        _ => name.strip_prefix('_').map_or(name.to_owned(), |element| format!("{element}[]")),
    };
    types().find(|ty| *ty == name)
}
