//! When two answers are the same.

use itertools::Itertools;
use num_bigint::BigInt;

use crate::Row;

/// Two engines' answers to one query, compared.
#[derive(Debug, PartialEq, Eq)]
pub enum Agreement {
    Same,
    /// The same rows, as when `ORDER BY` leaves ties.
    Reordered,
    Different(String),
}

/// Compares rows in order, and failing that as multisets.
pub fn compare(actual: &[Row], expected: &[Row], same: impl Fn(usize, &str, &str) -> bool) -> Agreement {
    let same_row = |actual: &Row, expected: &Row| {
        actual.len() == expected.len()
            && actual.iter().zip(expected).enumerate().all(|(column, values)| match values {
                (Some(actual), Some(expected)) => same(column, actual, expected),
                (actual, expected) => actual == expected,
            })
    };
    if actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| same_row(a, e)) {
        return Agreement::Same;
    }
    // Once sorted, a row's match is nearly always the last one left, even where their digits differ a little.
    let mut missing: Vec<&Row> = expected.iter().sorted().collect();
    let counts = format!("{} rows for {}", actual.len(), expected.len());
    for row in actual.iter().sorted().rev() {
        let Some(matched) = missing.iter().rposition(|candidate| same_row(row, candidate)) else {
            let likeness = |other: &&&Row| row.iter().zip(other.iter()).filter(|(a, b)| a == b).count();
            let nearest = missing.iter().max_by_key(likeness).map_or("none".into(), |row| show(row));
            return Agreement::Different(format!("{counts}; unexpected {}; nearest expected {nearest}", show(row)));
        };
        missing.remove(matched);
    }
    match missing.first() {
        Some(row) => Agreement::Different(format!("{counts}; missing {}", show(row))),
        None => Agreement::Reordered,
    }
}

fn show(row: &Row) -> String {
    format!("({})", row.iter().map(|value| value.as_deref().unwrap_or("NULL")).join(", "))
}

/// For peers, which divide and average in floating point. Integers must match exactly.
pub fn same_as_peer(_column: usize, actual: &str, expected: &str) -> bool {
    let is_integer = |text: &str| text.parse::<i128>().is_ok();
    actual == expected
        || (!(is_integer(actual) && is_integer(expected)) && floats_agree(actual, expected, 1e-12, 1e-12))
}

/// Whether two finite numbers are within a relative or an absolute error of each other.
pub fn floats_agree(a: &str, b: &str, relative: f64, absolute: f64) -> bool {
    let (Ok(a), Ok(b)) = (a.parse::<f64>(), b.parse::<f64>()) else { return false };
    a.is_finite() && b.is_finite() && (a - b).abs() <= absolute.max(relative * a.abs().max(b.abs()))
}

/// Whether two decimals have one value, whatever their trailing zeros.
pub fn decimals_equal(a: &str, b: &str) -> bool {
    aligned(a, b, 0).is_some_and(|(a, b, _)| a == b)
}

/// Whether two decimals agree to 16 significant digits, or to 16 places.
pub fn decimals_agree(a: &str, b: &str) -> bool {
    aligned(a, b, 16).is_some_and(|(a, b, scale)| {
        let ten = BigInt::from(10).into_parts().1;
        let (_, difference) = (&a - &b).into_parts();
        difference <= ten.pow(scale as u32 - 16) || difference * ten.pow(15) <= *a.magnitude().max(b.magnitude())
    })
}

/// Two decimals as integers of one scale, with that scale.
fn aligned(a: &str, b: &str, least_scale: usize) -> Option<(BigInt, BigInt, usize)> {
    let [a, b] = [a, b].map(|text| text.split_once('.').unwrap_or((text, "")));
    let scale = least_scale.max(a.1.len()).max(b.1.len());
    let scaled = |(whole, fraction): (&str, &str)| format!("{whole}{fraction:0<scale$}").parse().ok();
    Some((scaled(a)?, scaled(b)?, scale))
}
