//! The functions of the catalog and the session. Those that need neither are computed here.

mod identifier;
pub mod keywords;
mod question;

use arrow::array::ArrayRef;
use oribi_types::column::{from_values, value_at};
use oribi_types::numeric::Numeric;
use oribi_types::{Error, Field, Result, Type, Value, error};

pub use identifier::{quote_identifier, split_identifiers};
pub use question::{Question, Securable};

use crate::registry::{Registry, SetCall};
use crate::{SetParts, SetRows};

/// The number by which the catalog knows UTF-8.
pub const UTF8: i32 = 6;

/// Each describes a kind of object that Oribi has none of, and so gives what PostgreSQL gives for a missing one.
const ABOUT_ABSENT_OBJECTS: [&str; 12] = [
    "pg_get_triggerdef(oid, bool = false) -> text",
    "pg_get_ruledef(oid, bool = false) -> text",
    "pg_get_statisticsobjdef(oid) -> text",
    "pg_get_statisticsobjdef_columns(oid) -> text",
    "pg_get_partkeydef(oid) -> text",
    "pg_get_partition_constraintdef(oid) -> text",
    "pg_get_serial_sequence(text, text) -> text",
    "pg_get_function_sqlbody(oid) -> text",
    "pg_indexam_has_property(oid, text) -> bool",
    "pg_index_column_has_property(regclass, int4, text) -> bool",
    "pg_tablespace_size(oid) -> int8",
    "pg_relation_filepath(regclass) -> text",
];

pub(crate) fn register(r: &mut Registry) {
    r.asking(question::register);
    for signature in ABOUT_ABSENT_OBJECTS {
        r.scalar(signature, |c| c.map0(|| Value::Null)).stable();
    }
    r.set("pg_partition_ancestors(regclass) -> table(relid regclass)", |_| Ok(Box::new(std::iter::empty())));
    r.scalar("pg_indexes_size(regclass) -> int8", |c| c.map0(|| 0i64));
    r.scalar("pg_stat_get_numscans(oid) -> int8", |c| c.map0(|| 0i64));
    r.scalar("pg_tablespace_location(oid) -> text", |c| c.map0(|| ""));
    r.scalar("pg_relation_is_publishable(regclass) -> bool", |c| c.map0(|| false));
    r.scalar("pg_is_in_recovery() -> bool", |c| c.map0(|| false));
    // Nobody waits for a lock.
    r.scalar("pg_blocking_pids(int4) -> int4[]", |c| c.map0(Vec::<Value>::new));
    // A session is shown no temporary schema but its own.
    r.scalar("pg_is_other_temp_schema(oid) -> bool", |c| c.map0(|| false));
    // Pools call it between uses. No advisory lock can have been taken.
    r.scalar("pg_advisory_unlock_all() -> void", |c| c.map0(|| ""));
    // Objects of these kinds are all in `pg_catalog`, which is always searched.
    for kind in [
        "collation",
        "operator",
        "opclass",
        "opfamily",
        "conversion",
        "statistics_obj",
        "ts_config",
        "ts_dict",
        "ts_parser",
        "ts_template",
    ] {
        r.scalar(format!("pg_{kind}_is_visible(oid) -> bool"), |c| c.map0(|| true));
    }
    // The catalog holds expressions as their SQL.
    r.scalar("pg_get_expr(text, oid, bool = false) -> text", |c| c.map1(|sql: &str| sql));

    r.scalar("getdatabaseencoding() -> name", |c| c.map0(|| "UTF8"));
    r.scalar("pg_encoding_to_char(int4) -> name", |c| {
        c.map1(|number: i32| ENCODINGS.iter().find(|known| known.0 == number).map_or("", |known| known.1))
    });
    r.scalar("pg_char_to_encoding(name) -> int4", |c| {
        let find = |name: String| ENCODINGS.iter().find(|known| known.1 == name).map_or(-1, |known| known.0);
        c.map1(|name: &str| find(name.to_ascii_uppercase().replace('-', "")))
    });
    r.scalar("quote_ident(text) -> text", |c| c.map1(|name: &str| quote_identifier(name)));
    r.scalar("parse_ident(str text, strict bool = true) -> text[]", |c| {
        c.map2(|text: &str, strict: bool| identifier::parse(text, strict))
    });
    r.scalar("pg_size_pretty(int8) -> text", |c| c.map1(|bytes: i64| pretty_size(bytes.into())));
    r.scalar("pg_size_pretty(numeric) -> text", |c| {
        c.map1(|bytes: Numeric| match bytes.trunc(0).to_scaled(0) {
            Some(whole) if whole.unsigned_abs() >= SMALLEST_IN_KILOBYTES => pretty_size(whole),
            _ => format!("{bytes} bytes"),
        })
    });
    r.scalar("pg_size_bytes(text) -> int8", |c| c.map1(size_in_bytes));
    r.set(
        "pg_get_keywords() -> table(word text, catcode char, barelabel bool, catdesc text, baredesc text)",
        list_keywords,
    );
    r.set("_pg_expandarray(anyarray) -> table(x anyelement, n int4)", expand_array);
    r.set("pg_options_to_table(text[]) -> table(option_name text, option_value text)", |call| {
        rows_of_each(call, |options| {
            let texts = elements(&options[0]).iter().filter_map(|option| match option {
                Value::Text(text) => Some(text.splitn(2, '=').map(|part| Value::Text(part.into()))),
                _ => None,
            });
            texts.map(|parts| parts.chain([Value::Null]).take(2).collect()).collect()
        })
    });
}

const ENCODINGS: [(i32, &str); 3] = [(0, "SQL_ASCII"), (UTF8, "UTF8"), (8, "LATIN1")];
const SIZE_UNITS: [&str; 5] = ["kB", "MB", "GB", "TB", "PB"];
const SMALLEST_IN_KILOBYTES: u128 = 10 * 1024;

/// Uses the first unit in which the size, rounded, is below 10240.
fn pretty_size(bytes: i128) -> String {
    let (sign, mut halves) = (if bytes < 0 { "-" } else { "" }, bytes.unsigned_abs() >> 9);
    if bytes.unsigned_abs() < SMALLEST_IN_KILOBYTES {
        return format!("{bytes} bytes");
    }
    let mut units = SIZE_UNITS.as_slice();
    while units.len() > 1 && halves.div_ceil(2) >= SMALLEST_IN_KILOBYTES {
        (halves, units) = (halves >> 10, &units[1..]);
    }
    format!("{sign}{} {}", halves.div_ceil(2), units[0])
}

fn size_in_bytes(text: &str) -> Result<i64> {
    let invalid = || error!(InvalidParameterValue, "invalid size: \"{text}\"");
    let number = text.trim_ascii().trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &text.trim_ascii()[number.len()..];
    let mut units = ["bytes"].iter().chain(&SIZE_UNITS);
    let power = units.position(|known| unit.is_empty() || known.eq_ignore_ascii_case(unit)).ok_or_else(invalid)?;
    let number = Numeric::parse(number).ok().filter(Numeric::is_finite).ok_or_else(invalid)?;
    let bytes = number.mul(&Numeric::from(1_i64 << (10 * power)))?.to_scaled(0);
    bytes.and_then(|bytes| i64::try_from(bytes).ok()).ok_or_else(|| Error::out_of_range(&Type::Int8))
}

fn elements(array: &Value) -> &[Value] {
    if let Value::List(elements) = array { elements } else { &[] }
}

fn list_keywords(call: SetCall) -> Result<SetParts> {
    rows_of_each(call, |_| {
        let classes = keywords::CLASSES.iter();
        let mut words: Vec<_> = classes.flat_map(|class| class.0.split(' ').map(move |word| (word, class))).collect();
        words.sort_unstable();
        let row = |(word, (_, code, class)): (&str, &(&str, char, &str))| {
            let bare = !keywords::needs_as(word);
            let label = if bare { "can be bare label" } else { "requires AS" };
            let text = |text: &str| Value::Text(text.to_owned());
            vec![text(word), text(&code.to_string()), Value::Bool(bare), text(class), text(label)]
        };
        words.into_iter().map(row).collect()
    })
}

fn expand_array(call: SetCall) -> Result<SetParts> {
    rows_of_each(call, |array| {
        elements(&array[0]).iter().zip(1..).map(|(x, n)| vec![x.clone(), Value::Int(n)]).collect()
    })
}

/// Gives one part for each call.
fn rows_of_each(call: SetCall, rows_of: fn(&[Value]) -> Vec<Vec<Value>>) -> Result<SetParts> {
    let types: Vec<Type> = call.columns.into_iter().map(|Field { ty, .. }| ty).collect();
    Ok(Box::new((0..call.rows).map(move |row| {
        let rows = rows_of(&call.arguments.iter().map(|array| value_at(array, row)).collect::<Vec<_>>());
        let column = |(index, ty)| -> ArrayRef { from_values(ty, rows.iter().map(|row: &Vec<Value>| &row[index])) };
        Ok(SetRows { calls: vec![row as u32; rows.len()], columns: types.iter().enumerate().map(column).collect() })
    })))
}
