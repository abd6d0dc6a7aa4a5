//! Damaged text and bytes never panic a parser, and whatever one accepts survives both forms.

use oribi_types::column::from_values;
use oribi_types::text::{self, Style};
use oribi_types::{SqlState, Type, Value, binary};
use rand::prelude::*;

const ROUNDS: usize = 1500;
const NOISE: &[&str] = &[
    "0",
    "1",
    "9",
    "99999999999",
    "-",
    "+",
    ".",
    "e",
    "E",
    " ",
    ":",
    "/",
    ",",
    "\\",
    "\"",
    "{",
    "}",
    "[",
    "]",
    "x",
    "é",
    "𝄞",
];

fn samples() -> Vec<(Type, Vec<&'static str>)> {
    let numbers = vec!["0", "-1.50", "32767", "1e3", " 12.5e-4 ", "NaN", "-Infinity", "9223372036854775807", "1e23"];
    let strings = vec!["", "abc", "héllo  ", "\\101"];
    let moments = vec!["2024-02-29 12:34:56.789+05:30", "Jan 8 1999 04:05 PM", "infinity", "0044-03-15 BC", "24:00"];
    let documents = vec![r#"{"a": [1, 2.50, null], "b": "\u00e9\n"}"#, "-1e2", "[[], {}]"];
    let decimal = Type::Decimal { precision: 9, scale: 2 };
    let of = |types: Vec<Type>, texts: Vec<&'static str>| types.into_iter().map(move |ty| (ty, texts.clone()));
    [
        of(vec![Type::Bool], vec!["t", "off", " yes "]),
        of(
            vec![Type::Int2, Type::Int4, Type::Int8, Type::Oid, Type::Float4, Type::Float8, Type::Numeric, decimal],
            numbers,
        ),
        of(vec![Type::Text, Type::Varchar(Some(5)), Type::Char(Some(5)), Type::Name, Type::InternalChar], strings),
        of(vec![Type::Bytea], vec!["\\x00ff 10", "a\\\\b\\001"]),
        of(vec![Type::Date, Type::Time, Type::Timestamp, Type::Timestamptz], moments),
        of(vec![Type::Interval], vec!["1 year 2 mons -3 days 04:05:06.7", "P1Y2M3DT4H", "1.5 weeks ago"]),
        of(vec![Type::Uuid], vec!["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]),
        of(vec![Type::Json, Type::Jsonb], documents),
        of(
            vec![Type::Jsonpath],
            vec![r#"strict $.a[0 to last] ? (@ > -1.5 && @."\u00e9" starts with $x)"#, "$.**{2}.size() % 2"],
        ),
        of(
            vec![Type::array_of(Type::Text), Type::array_of(Type::Numeric)],
            vec!["{}", "{1,NULL,\"2.0\"}", r#"{"a \"b", c}"#],
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Inserts, deletes or replaces up to three items.
fn damage<T>(items: &mut Vec<T>, rng: &mut StdRng, noise: impl Fn(&mut StdRng) -> Vec<T>) {
    for _ in 0..rng.random_range(0..=3) {
        let start = rng.random_range(0..=items.len());
        let end = items.len().min(start + rng.random_range(0..=1));
        let inserted = if rng.random_bool(0.7) { noise(rng) } else { Vec::new() };
        items.splice(start..end, inserted);
    }
}

pub fn to_binary(value: &Value, ty: &Type) -> Vec<u8> {
    let mut bytes = Vec::new();
    binary::writer(&from_values(ty, [value]), ty)(0, &mut bytes);
    bytes
}

fn assert_round_trips(value: &Value, ty: &Type) {
    let style = Style::default();
    let printed = text::format(value, ty, &style);
    let reprinted = |read: oribi_types::Result<Value>| read.map(|value| text::format(&value, ty, &style));
    assert_eq!(reprinted(text::parse(&printed, ty, &style)).as_ref(), Ok(&printed), "text of {ty}");
    assert_eq!(reprinted(binary::parse(&to_binary(value, ty), ty)).as_ref(), Ok(&printed), "binary of {ty}");
}

#[test]
fn damaged_input_is_refused_or_round_trips() {
    let mut rng = StdRng::seed_from_u64(1);
    for (ty, texts) in samples() {
        let mut accepted = 0;
        for _ in 0..ROUNDS {
            let mut chars: Vec<char> = texts.choose(&mut rng).unwrap().chars().collect();
            damage(&mut chars, &mut rng, |rng| NOISE.choose(rng).unwrap().chars().collect());
            let from_text = text::parse(&String::from_iter(chars), &ty, &Style::default());
            let mut bytes = from_text.as_ref().map(|value| to_binary(value, &ty)).unwrap_or_default();
            damage(&mut bytes, &mut rng, |rng| vec![*[0, 1, 0x7f, 0x80, 0xff, rng.random()].choose(rng).unwrap()]);
            for parsed in [from_text, binary::parse(&bytes, &ty)] {
                match parsed {
                    Ok(value) => {
                        assert_round_trips(&value, &ty);
                        accepted += 1;
                    }
                    Err(error) => assert_ne!(error.state, SqlState::InternalError, "{ty}: {error}"),
                }
            }
        }
        assert!(accepted > ROUNDS / 20, "only {accepted} inputs of {ty} were valid");
    }
}

#[test]
fn every_float_reads_back_exactly() {
    let (mut rng, style) = (StdRng::seed_from_u64(2), Style::default());
    for _ in 0..10 * ROUNDS {
        let round = f64::from(rng.random_range(1..1000)) * 10_f64.powi(rng.random_range(-8..30));
        let floats = [
            (f64::from_bits(rng.random()), Type::Float8),
            (f32::from_bits(rng.random()).into(), Type::Float4),
            (round, Type::Float8),
            ((round as f32).into(), Type::Float4),
        ];
        for (float, ty) in floats.into_iter().filter(|(float, _)| !float.is_nan()) {
            let printed = text::format(&Value::Float(float), &ty, &style);
            assert_eq!(text::parse(&printed, &ty, &style), Ok(Value::Float(float)), "{printed}");
        }
    }
}

#[test]
fn identities_lead_back_to_their_types() {
    let arrays = Type::all().map(|ty| Type::array_of(ty.clone())).filter(|array| array.oid() != 0);
    for ty in Type::all().cloned().chain(arrays).chain(samples().into_iter().map(|(ty, _)| ty)) {
        assert_eq!(Type::from_oid(ty.oid()).map(|base| base.with_modifier(ty.modifier())), Some(ty.clone()));
        assert_eq!(Type::from_catalog_name(&ty.catalog_name()), Some(ty.unmodified()));
    }
}
