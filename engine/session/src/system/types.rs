//! `pg_type`, `pg_cast` and `pg_collation`.

use oribi_functions::system::split_identifiers;
use oribi_functions::{Coercion, Parameter, coercion};
use oribi_planner::sql::parse_type;
use oribi_snapshot::{Oid, SUPERUSER};
use oribi_types::{Error, Result, Type};

use super::directory::Directory;
use super::layout::{PG_CATALOG, Rows, row};

const DEFAULT_COLLATION: Oid = 100;
const C_COLLATION: Oid = 950;
/// The OIDs of the types' input and output functions begin here.
const CODEC_OIDS: Oid = 11_000;
const CAST_OIDS: Oid = 10_000;
const CODEC_SUFFIXES: [&str; 4] = ["in", "out", "recv", "send"];

/// Types that only describe a function's parameters or result.
const PSEUDO_TYPES: [(Oid, &str, Option<Parameter>); 10] = [
    (2275, "cstring", None),
    (2276, "any", Some(Parameter::Any)),
    (2277, "anyarray", Some(Parameter::AnyArray)),
    (2281, "internal", None),
    (2283, "anyelement", Some(Parameter::AnyElement)),
    (2776, "anynonarray", Some(Parameter::AnyNonArray)),
    (2279, "trigger", None),
    (3838, "event_trigger", None),
    (5077, "anycompatible", Some(Parameter::AnyCompatible)),
    (5078, "anycompatiblearray", Some(Parameter::AnyCompatibleArray)),
];

pub fn parameter_oid(parameter: &Parameter) -> Oid {
    match parameter {
        Parameter::Exact(ty) => ty.oid(),
        Parameter::Record => Type::Record([].into()).oid(),
        _ => PSEUDO_TYPES.iter().find(|pseudo| pseudo.2.as_ref() == Some(parameter)).map_or(0, |pseudo| pseudo.0),
    }
}

/// The OID of the type that `text` names, in any spelling.
pub fn type_oid(text: &str) -> Result<Oid> {
    let name = split_identifiers(text, '.').unwrap_or_default();
    let is_named = |pseudo: &str| name == [pseudo] || name == ["pg_catalog", pseudo];
    match PSEUDO_TYPES.iter().find(|pseudo| is_named(pseudo.1)) {
        Some(pseudo) => Ok(pseudo.0),
        // The error's position is in `text`, and would point to the wrong place in the statement.
        None => parse_type(text).map(|ty| ty.oid()).map_err(|error| Error::new(error.state, &error.message)),
    }
}

/// The SQL name of a type, with its modifier if one is given.
pub fn type_name(oid: Oid, modifier: Option<i32>) -> Option<String> {
    match (Type::from_oid(oid), modifier) {
        // Plain `character` would mean a length of one.
        (Some(Type::Char(_)), Some(..0)) => Some("bpchar".to_owned()),
        (Some(ty), _) => Some(ty.with_modifier(modifier.unwrap_or(-1)).to_string()),
        (None, _) if oid == 2276 => Some("\"any\"".to_owned()),
        (None, _) => PSEUDO_TYPES.iter().find(|pseudo| pseudo.0 == oid).map(|pseudo| pseudo.1.to_owned()),
    }
}

fn array_of(ty: &Type) -> Option<Type> {
    Some(Type::array_of(ty.clone())).filter(|array| array.oid() != 0)
}

/// The OIDs of the functions that read and write a type as text and as binary. Drivers know arrays by theirs.
fn codec_oids(ty: &Type) -> [Oid; 4] {
    match Type::all().position(|known| known == ty) {
        Some(index) => [0, 1, 2, 3].map(|codec| CODEC_OIDS + 4 * index as Oid + codec),
        None => [750, 751, 2400, 2401],
    }
}

/// Those functions, each with its OID, name, parameter and result.
pub fn codecs() -> impl Iterator<Item = (Oid, String, Oid, Oid)> {
    let any_array = Type::array_of(Type::Text);
    Type::all().cloned().chain([any_array]).flat_map(|ty| {
        use Type::*;
        let (stem, oid) = match &ty {
            Array(_) => ("array_".to_owned(), parameter_oid(&Parameter::AnyArray)),
            Json | Jsonb | Date | Time | Timestamp | Timestamptz | Interval | Numeric | Uuid | Void | Record(_) => {
                (ty.catalog_name() + "_", ty.oid())
            }
            _ => (ty.catalog_name(), ty.oid()),
        };
        let (cstring, internal) = (PSEUDO_TYPES[0].0, PSEUDO_TYPES[3].0);
        let signatures = [(cstring, oid), (oid, cstring), (internal, oid), (oid, Bytea.oid())];
        let codecs = codec_oids(&ty).into_iter().zip(CODEC_SUFFIXES).zip(signatures);
        codecs.map(move |((oid, suffix), (parameter, result))| (oid, format!("{stem}{suffix}"), parameter, result))
    })
}

/// How PostgreSQL would store a type: what `pg_type` and `pg_attribute` both say of it.
pub struct Storage {
    pub by_value: bool,
    pub alignment: char,
    pub strategy: char,
    pub collation: Oid,
}

pub fn storage(ty: &Type) -> Storage {
    let length = ty.length();
    let element = if let Type::Array(element) = ty { Some(storage(element)) } else { None };
    let alignment = match (ty, length) {
        (Type::Array(_), _) if element.as_ref().is_some_and(|element| element.alignment == 'd') => 'd',
        (Type::Interval | Type::Record(_), _) | (_, 8) => 'd',
        (_, 2) => 's',
        (_, 4 | -1) => 'i',
        _ => 'c',
    };
    let strategy = match (ty, length) {
        (Type::Numeric | Type::Decimal { .. }, _) => 'm',
        (_, -1) => 'x',
        _ => 'p',
    };
    let collation = match ty {
        Type::Name => C_COLLATION,
        Type::Text | Type::Varchar(_) | Type::Char(_) => DEFAULT_COLLATION,
        _ => element.map_or(0, |element| element.collation),
    };
    Storage { by_value: (1..=8).contains(&length), alignment, strategy, collation }
}

fn category(ty: &Type) -> char {
    use Type::*;
    match ty {
        Array(element) if matches!(**element, Record(_)) => 'P',
        Array(_) => 'A',
        Bool => 'B',
        Date | Time | Timestamp | Timestamptz => 'D',
        Int2 | Int4 | Int8 | Float4 | Float8 | Decimal { .. } | Numeric | Oid | Reg(_) => 'N',
        Void | Record(_) => 'P',
        Text | Varchar(_) | Char(_) | Name => 'S',
        Interval => 'T',
        Unknown => 'X',
        InternalChar => 'Z',
        _ => 'U',
    }
}

pub fn pg_type(_: Directory, rows: &mut Rows) {
    for ty in Type::all().flat_map(|ty| [Some(ty.clone()), array_of(ty)]).flatten() {
        let (stored, category, [input, output, receive, send]) = (storage(&ty), category(&ty), codec_oids(&ty));
        let (element, array) = match &ty {
            Type::Array(element) => (element.oid(), 0),
            _ => (0, array_of(&ty).map_or(0, |array| array.oid())),
        };
        let preferred =
            matches!(ty, Type::Bool | Type::Text | Type::Oid | Type::Float8 | Type::Timestamptz | Type::Interval);
        row!(rows, oid: ty.oid(), typname: ty.catalog_name(), typnamespace: PG_CATALOG, typowner: SUPERUSER,
            typlen: ty.length(), typbyval: stored.by_value, typtype: if "PX".contains(category) { 'p' } else { 'b' },
            typcategory: category, typispreferred: preferred, typisdefined: true, typdelim: ',', typelem: element,
            typarray: array, typinput: input, typoutput: output, typreceive: receive, typsend: send,
            typalign: stored.alignment, typstorage: stored.strategy, typtypmod: -1, typcollation: stored.collation);
    }
    for (oid, name, _) in PSEUDO_TYPES {
        row!(rows, oid: oid, typname: name, typnamespace: PG_CATALOG, typowner: SUPERUSER, typlen: 4, typbyval: true,
            typtype: 'p', typcategory: 'P', typisdefined: true, typdelim: ',', typalign: 'i', typstorage: 'p',
            typtypmod: -1);
    }
}

pub fn pg_cast(_: Directory, rows: &mut Rows) {
    let pairs = Type::all().flat_map(|from| Type::all().map(move |to| (from, to)));
    // Every type casts to and from strings through its text form, which PostgreSQL does not list.
    let pairs = pairs.filter(|(from, to)| from != to && **from != Type::Unknown && from.is_string() == to.is_string());
    for (oid, (from, to, context)) in (CAST_OIDS..).zip(pairs.filter_map(|(a, b)| Some((a, b, coercion(a, b)?)))) {
        let context = match context {
            Coercion::Implicit => 'i',
            Coercion::Assignment => 'a',
            Coercion::Explicit => 'e',
        };
        row!(rows, oid: oid, castsource: from.oid(), casttarget: to.oid(), castcontext: context, castmethod: 'i');
    }
}

pub fn pg_collation(_: Directory, rows: &mut Rows) {
    for (oid, name) in [(DEFAULT_COLLATION, "default"), (C_COLLATION, "C"), (951, "POSIX")] {
        let locale = Some(name).filter(|_| oid != DEFAULT_COLLATION);
        row!(rows, oid: oid, collname: name, collnamespace: PG_CATALOG, collowner: SUPERUSER,
            collprovider: if locale.is_some() { 'c' } else { 'd' }, collisdeterministic: true, collencoding: -1,
            collcollate: locale, collctype: locale);
    }
}
