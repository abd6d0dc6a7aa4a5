//! How a script spells rows, and when a value matches the one it has.

use itertools::Itertools;
use md5::{Digest, Md5};
use sqllogictest::{ColumnType, SortMode};
use tokio_postgres::types::Type;

use crate::Row;
use crate::answer::{decimals_agree, decimals_equal, floats_agree};

/// A column's letter in a `query` line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Letter {
    Boolean,
    Integer,
    Numeric,
    /// A `numeric` whose last digits depend on how it was computed.
    Quotient,
    Real,
    Text,
}

const LETTERS: [(char, Letter); 6] = [
    ('B', Letter::Boolean),
    ('I', Letter::Integer),
    ('N', Letter::Numeric),
    ('Q', Letter::Quotient),
    ('R', Letter::Real),
    ('T', Letter::Text),
];

impl ColumnType for Letter {
    fn from_char(value: char) -> Option<Self> {
        LETTERS.iter().find(|(symbol, _)| *symbol == value).map(|(_, letter)| *letter)
    }

    fn to_char(&self) -> char {
        LETTERS[*self as usize].0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// A `numeric` must have PostgreSQL's scale too.
    Text,
    /// Its trailing zeros do not count.
    Value,
}

impl Letter {
    pub fn of(ty: &Type) -> Letter {
        match *ty {
            Type::BOOL => Letter::Boolean,
            Type::INT2 | Type::INT4 | Type::INT8 => Letter::Integer,
            Type::NUMERIC => Letter::Numeric,
            Type::FLOAT4 | Type::FLOAT8 => Letter::Real,
            _ => Letter::Text,
        }
    }

    pub fn accepts(self, actual: &str, expected: &str, strictness: Strictness) -> bool {
        actual == expected
            || match self {
                Letter::Numeric => strictness == Strictness::Value && decimals_equal(actual, expected),
                Letter::Quotient => decimals_agree(actual, expected),
                Letter::Real => floats_agree(actual, expected, 1e-12, 0.0),
                Letter::Boolean | Letter::Integer | Letter::Text => false,
            }
    }
}

/// The values of each row as a script spells them, in the order that it lists them.
pub(super) fn spell(rows: &[Row], order: Option<SortMode>) -> Vec<Vec<String>> {
    let rows = rows.iter().map(|row| row.iter().map(|value| spell_value(value.as_deref())).collect::<Vec<_>>());
    match order {
        None | Some(SortMode::NoSort) => rows.collect(),
        Some(SortMode::RowSort) => rows.sorted().collect(),
        Some(SortMode::ValueSort) => rows.flatten().sorted().map(|value| vec![value]).collect(),
    }
}

/// Makes visible what a text file would lose: control characters, and spaces at an end or in a run.
fn spell_value(value: Option<&str>) -> String {
    let characters: Vec<char> = match value {
        None => return "NULL".into(),
        Some("") => return "(empty)".into(),
        Some(text) => text.chars().collect(),
    };
    let is_blank = |index: usize| characters.get(index).is_none_or(|character| *character == ' ');
    let mut spelled = String::new();
    for (index, &character) in characters.iter().enumerate() {
        match character {
            ' ' if is_blank(index.wrapping_sub(1)) || is_blank(index + 1) => spelled.push('␣'),
            _ if character.is_ascii_control() => spelled.push_str(&format!("\\x{:02x}", character as u32)),
            _ => spelled.push(character),
        }
    }
    spelled
}

/// The one line that stands for a long result.
pub(super) fn digest(rows: &[Vec<String>]) -> String {
    let text: String = rows.iter().flatten().flat_map(|value| [value, "\n"]).collect();
    format!("{} values hashing to {}", rows.iter().flatten().count(), hex::encode(Md5::digest(text)))
}

pub(super) fn is_digest(lines: &[String]) -> bool {
    matches!(lines, [line] if line.contains(" values hashing to "))
}
