//! The values that queries and tables are made of.

use super::tree::{ATOM, Node, Ty};

/// A type, its tame values and its extreme ones, each list with `|` between its items.
///
/// No two tame values are equal but spelled differently, and their sums are exact, so every plan gives one answer.
const VALUES: &[(Ty, &str, &str)] = &[
    ("bool", "true|false", "true"),
    ("int2", "0|1|2|-1|5", "32767|-32768|100|-7"),
    ("int4", "0|1|2|3|-1|7", "2147483647|-2147483648|255|256|65536|-13|12|31|2024"),
    ("int8", "0|1|2|3|-2|300", "9223372036854775807|-9223372036854775808|4294967296|-2147483649|1000000007"),
    ("float4", "0|1|0.5|-2.25", "NaN|Infinity|-Infinity|-0|3.4e38|1e-38|0.1|16777216|2.5"),
    ("float8", "0|1|2|0.5|-2.25", "NaN|Infinity|-Infinity|-0|1.7e308|5e-324|0.1|1e15|2.5|-3.5|90|9007199254740993"),
    (
        "numeric",
        "0|1|2|0.5|-2.25|3.75",
        "1.00|0.000|2.5|-0.5|0.0000000001|123456.789|99999999999999999999999999999999999999|-9223372036854775809|\
         0.333333333333333333333333|1000000|NaN|Infinity|-Infinity",
    ),
    (
        "text",
        "a|b|ab|B||a long string of words|a long string of bytes",
        " |  padded  |é|日本語|Straße 😀|a,b,,c|it's|back\\slash|50%_off|Hello wORLD-x9|12|-1.50|t|2024-02-29|\"q\"|a.b",
    ),
    ("varchar", "a|b|ab|c", "|ab |é|12"),
    ("bpchar", "a|b|ab", "|a  | a|é "),
    ("bytea", "\\x|\\x00|abc", "\\xff00fe|\\xc3a9|\\x5c27|\\x0102030405060708090a0b0c0d"),
    (
        "date",
        "2024-01-01|2024-02-29|2023-12-31",
        "1970-01-01|1969-12-31|0001-01-01|9999-12-31|2021-01-03|2018-11-04|2024-03-10|infinity|-infinity",
    ),
    ("time", "00:00|12:30:15|06:00", "23:59:59.999999|24:00|00:00:00.5"),
    (
        "timestamp",
        "2024-01-01 00:00|2024-02-29 12:30:15|2023-12-31 23:00",
        "1969-12-31 23:59:59.999999|0001-01-01 00:00|2024-03-10 02:30|2024-11-03 01:30|2000-01-31 05:06:07.089|\
         infinity|-infinity",
    ),
    (
        "timestamptz",
        "2024-01-01 00:00+00|2024-02-29 12:30:15-08|2023-07-01 01:00+05:30",
        "1969-12-31 23:59:59.5+00|2024-03-10 07:00+00|2024-11-03 05:30+00|1900-06-15 12:00+00|infinity|-infinity",
    ),
    (
        "interval",
        "0|1 day|2 hours|1 mon|-90 minutes",
        "24 hours|30 days|1 year -1 day|-1 year -2 mons +3 days -04:05:06.789|0.000001 seconds|1000 years|36:00:01.5",
    ),
    (
        "uuid",
        "00000000-0000-0000-0000-000000000000|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "ffffffff-ffff-ffff-ffff-ffffffffffff|7fffffff-ffff-ffff-ffff-ffffffffffff",
    ),
    ("json", JSON, EXTREME_JSON),
    ("jsonb", JSON, EXTREME_JSON),
    ("int4[]", "{}|{1}|{1,2,3}|{2,NULL,2}", "{NULL}|{2147483647,-2147483648}|{3,1,0,7,1}"),
    ("text[]", "{}|{a}|{a,b}|{a,0}", "{NULL,a}|{\"\",\"a b\",\"NULL\"}|{b,1,a,é}|{1}"),
    ("numeric[]", "{}|{1,0.5}", "{1.00,NULL,-2.25}"),
    ("float8[]", "{0.5}|{0,0.25,1}", "{NULL,0.9}|{}"),
];

const JSON: &str = r#"{"a": 1}|[1, 2, 3]|{"a": {"b": [1, null]}, "b": "x"}|"a"|["a", "b"]"#;
const EXTREME_JSON: &str =
    r#"null|true|{}|[]|1.50|-1e3|{"b":1,"a":null,"b":2}|[[], {"a": null}, "é\n\"", [1, [2]]]|{"ab": 0, "B": false}"#;

/// Arguments with a language of their own, and those that set how much work a call does.
const VOCABULARIES: &[(&str, &str)] = &[
    ("small", "0|1|2|3|5|-1|12"),
    ("fraction", "0|0.25|0.5|0.9|1"),
    (
        "field",
        "microseconds|milliseconds|second|minute|hour|day|week|month|quarter|year|decade|century|millennium|epoch|\
         dow|isodow|doy|isoyear|julian|timezone|timezone_hour",
    ),
    ("zone", "'UTC'|'America/New_York'|'Asia/Kolkata'|'Australia/Lord_Howe'|'PST'|'+03'|'UTC+5:30'"),
    ("like", r"'%'|'a%'|'%b'|'_'|'%o%s'|'A_'|''|'50\%\_%'|'%é%'|'__語'|'%string of%'"),
    (
        "regex",
        r"'a'|'^a.*s$'|'(a)(b)?'|'\s+'|''|'[[:upper:]]'|'(\w+) (\w+)'|'o.*?s'|'\d{1,2}'|'b*'|'\mo'|'(.)\1'|'[^a-z]'|'.(?=b)'",
    ),
    ("flags", "'g'|'i'|'gi'|''|'n'|'x'"),
    ("replacement", r"''|'x'|'<\1>'|'\&\&'|'\\'"),
    ("encoding", "'hex'|'base64'|'escape'"),
    ("charset", "'UTF8'"),
    ("format", "'%s'|'%I and %L'|'%2$s %1$s'|'%5s,%-5s.'|'%%'|'%*s'"),
    (
        "time_format",
        "'YYYY-MM-DD'|'HH24:MI:SS.US'|'FMDay, FMDDth Month YYYY'|'IYYY-IW-ID'|'HH12 AM TZ OF'|'DDD Q WW W D J CC'|\
         'Mon dy Y,YYY BC RM'|'\"at\" SSSS MS FF2'",
    ),
    ("number_format", "'999'|'FM9990.00'|'9G999D99S'|'0999.9MI'|'99.99PR'|'9.99EEEE'|'RN'|'FM999th'|'99V9'|'SG999.'"),
];

pub fn types() -> impl Iterator<Item = Ty> + Clone {
    VALUES.iter().map(|(ty, ..)| *ty)
}

pub fn values(ty: Ty, extreme: bool) -> Vec<&'static str> {
    let (_, tame, extremes) = VALUES.iter().find(|(name, ..)| *name == ty).expect("forms use only these types");
    if extreme { extremes } else { tame }.split('|').collect()
}

pub fn vocabulary(name: &str) -> Option<Vec<&'static str>> {
    VOCABULARIES.iter().find(|(known, _)| *known == name).map(|(_, words)| words.split('|').collect())
}

pub fn quote(value: Option<&str>) -> String {
    value.map_or("NULL".into(), |value| format!("'{}'", value.replace('\'', "''")))
}

/// A constant with exactly this type, as plainly as it can be written.
pub fn literal(value: Option<&str>, ty: Ty) -> Node {
    let plain = value.filter(|value| match ty {
        "bool" => true,
        "int4" => *value != "-2147483648",
        "numeric" => value.contains('.'),
        _ => false,
    });
    match plain {
        Some(negative) if negative.starts_with('-') => Node::from(negative).typed(ty, 13),
        Some(plain) => Node::from(plain).typed(ty, ATOM),
        None => Node::from(format!("{}::{ty}", quote(value))).typed(ty, ATOM - 1),
    }
}
