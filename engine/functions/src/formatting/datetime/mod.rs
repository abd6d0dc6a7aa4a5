//! Templates for dates and times, such as `YYYY-MM-DD HH24:MI`.

mod read;
mod write;

use oribi_types::Result;

use super::take_literal;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    for ty in ["timestamp", "timestamptz", "interval"] {
        r.scalar(format!("to_char({ty}, text) -> text"), write::to_char).stable();
    }
    r.scalar("to_date(text, text) -> date", read::to_date).stable();
    r.scalar("to_timestamp(text, text) -> timestamptz", read::to_timestamp).stable();
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Hour12,
    Hour24,
    Minute,
    Second,
    /// So many digits of a second; `FF3`, unlike `MS`, also rounds what is read.
    Fraction {
        digits: u8,
        rounds: bool,
    },
    SecondOfDay,
    Meridiem,
    Era,
    Century,
    /// The last so many digits; 4 is all of them.
    Year(u8),
    YearWithComma,
    IsoYear(u8),
    Quarter,
    Month,
    MonthName {
        short: bool,
    },
    RomanMonth,
    Week,
    IsoWeek,
    WeekOfMonth,
    Day,
    DayOfYear,
    IsoDayOfYear,
    DayName {
        short: bool,
    },
    Weekday,
    IsoWeekday,
    Julian,
    ZoneName,
    ZoneHour,
    ZoneMinute,
    ZoneOffset,
    /// `FX`: from here on, input must match the template character for character.
    Exact,
}

const fn fraction(digits: u8, rounds: bool) -> Field {
    Field::Fraction { digits, rounds }
}

/// A pattern comes before any that it begins with.
#[rustfmt::skip]
const PATTERNS: &[(&str, Field)] = {
    use Field::*;
    &[
        ("HH24", Hour24), ("HH12", Hour12), ("HH", Hour12), ("MI", Minute),
        ("SSSSS", SecondOfDay), ("SSSS", SecondOfDay), ("SS", Second),
        ("MS", fraction(3, false)), ("US", fraction(6, false)),
        ("FF1", fraction(1, true)), ("FF2", fraction(2, true)), ("FF3", fraction(3, true)),
        ("FF4", fraction(4, true)), ("FF5", fraction(5, true)), ("FF6", fraction(6, true)),
        ("AM", Meridiem), ("PM", Meridiem), ("A.M.", Meridiem), ("P.M.", Meridiem),
        ("AD", Era), ("BC", Era), ("A.D.", Era), ("B.C.", Era), ("CC", Century),
        ("Y,YYY", YearWithComma), ("YYYY", Year(4)), ("YYY", Year(3)), ("YY", Year(2)), ("Y", Year(1)),
        ("IDDD", IsoDayOfYear), ("ID", IsoWeekday), ("IW", IsoWeek),
        ("IYYY", IsoYear(4)), ("IYY", IsoYear(3)), ("IY", IsoYear(2)), ("I", IsoYear(1)),
        ("Q", Quarter), ("MM", Month), ("MONTH", MonthName { short: false }), ("MON", MonthName { short: true }),
        ("RM", RomanMonth), ("WW", Week), ("W", WeekOfMonth),
        ("DAY", DayName { short: false }), ("DY", DayName { short: true }),
        ("DDD", DayOfYear), ("DD", Day), ("D", Weekday), ("J", Julian),
        ("TZH", ZoneHour), ("TZM", ZoneMinute), ("TZ", ZoneName), ("OF", ZoneOffset), ("FX", Exact),
    ]
};

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Upper,
    Lower,
    Capitalised,
}

#[derive(Clone, Copy)]
struct Pattern {
    field: Field,
    name: &'static str,
    case: Case,
    /// `FM`: no padding.
    compact: bool,
    /// `TM`, which in the `C` locale only drops the padding of names.
    translated: bool,
    /// `TH`, and whether it is in capitals.
    ordinal: Option<bool>,
}

#[derive(Clone)]
enum Piece {
    Pattern(Pattern),
    /// Unquoted white space or punctuation.
    Separator(char),
    Text(char),
}

fn take_either(template: &mut &str, uppercase: &str, lowercase: &str) -> Option<bool> {
    let is_uppercase = template.starts_with(uppercase);
    *template = template.strip_prefix(if is_uppercase { uppercase } else { lowercase })?;
    Some(is_uppercase)
}

fn case_of(written: &str, name: &str, field: Field) -> Option<Case> {
    let is_lowercase = |text: &str| !text.bytes().any(|byte| byte.is_ascii_uppercase());
    match field {
        _ if !written.eq_ignore_ascii_case(name) => None,
        _ if written == name => Some(Case::Upper),
        _ if is_lowercase(written) => Some(Case::Lower),
        Field::MonthName { .. } | Field::DayName { .. } if is_lowercase(&written[1..]) => Some(Case::Capitalised),
        _ => None,
    }
}

fn compile(mut template: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    while !template.is_empty() {
        let compact = take_either(&mut template, "FM", "fm").is_some();
        let translated = !compact && take_either(&mut template, "TM", "tm").is_some();
        let found = PATTERNS
            .iter()
            .find_map(|&(name, field)| Some((name, field, case_of(template.get(..name.len())?, name, field)?)));
        if let Some((name, field, case)) = found {
            template = &template[name.len()..];
            let ordinal = take_either(&mut template, "TH", "th");
            template = template.strip_prefix("SP").filter(|_| ordinal.is_none()).unwrap_or(template);
            pieces.push(Piece::Pattern(Pattern { field, name, case, compact, translated, ordinal }));
        } else {
            let (text, quoted) = take_literal(&mut template);
            pieces.extend(
                text.chars().map(|c| if !quoted && is_separator(c) { Piece::Separator(c) } else { Piece::Text(c) }),
            );
        }
    }
    Ok(pieces)
}

fn is_separator(c: char) -> bool {
    c.is_ascii_punctuation() || c.is_ascii_whitespace()
}
