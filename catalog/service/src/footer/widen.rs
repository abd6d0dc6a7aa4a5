//! Files of one table may disagree on a column's type, and a declaration may differ from them all.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use oribi_types::datetime::checked_timestamp;
use oribi_types::text::{self, Style};
use oribi_types::{Field, Layout, Result, Type, Value, column, error};

use super::leaf::each;

/// The digits before and after the point of an integer or decimal type.
fn digits(ty: &Type) -> Option<(u8, u8)> {
    match *ty {
        Type::Int2 => Some((5, 0)),
        Type::Int4 => Some((10, 0)),
        Type::Int8 => Some((19, 0)),
        Type::Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
        _ => None,
    }
}

/// The type that holds the values of both, if there is one.
pub fn common_type(a: &Type, b: &Type) -> Option<Type> {
    one_way(a, b).or_else(|| one_way(b, a))
}

fn one_way(narrow: &Type, wide: &Type) -> Option<Type> {
    use Type::*;
    Some(match (narrow, wide) {
        _ if narrow == wide => wide.clone(),
        (Unknown, _)
        | (Int2, Int4 | Int8)
        | (Int4, Int8)
        | (Int2 | Int4 | Int8 | Decimal { .. }, Numeric)
        | (Date, Timestamp | Timestamptz)
        | (Timestamp, Timestamptz)
        | (Bytea | Json, Text) => wide.clone(),
        (Int2 | Int4 | Int8 | Float4, Float4 | Float8) => Float8,
        (_, Decimal { .. }) => {
            let ((whole, scale), (other_whole, other_scale)) = (digits(narrow)?, digits(wide)?);
            let scale = scale.max(other_scale);
            let precision = whole.max(other_whole) + scale;
            if precision > Type::MAX_DECIMAL_PRECISION { Numeric } else { Decimal { precision, scale } }
        }
        (Array(a), Array(b)) => Type::array_of(common_type(a, b)?),
        (Record(first), Record(second)) => {
            let mut fields: Vec<Field> = first.to_vec();
            for field in second.iter() {
                let exact = first.iter().position(|known| known.name == field.name);
                let folded = || first.iter().position(|known| known.name.to_lowercase() == field.name.to_lowercase());
                match exact.or_else(folded) {
                    Some(index) => fields[index].ty = common_type(&fields[index].ty, &field.ty)?,
                    None => fields.push(field.clone()),
                }
            }
            Record(fields.into())
        }
        _ => return None,
    })
}

/// Gives values of a scalar type as values of another, or fails on one that the other cannot hold.
pub fn widen(array: ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    use Type::*;
    match (from, to) {
        _ if from == to => Ok(array),
        (Text | Json, Text | Varchar(None) | Char(None) | InternalChar)
        | (Timestamp | Timestamptz, Timestamp | Timestamptz) => Ok(array),
        (Text, &Varchar(Some(limit))) if array.as_string_view().lengths().all(|bytes| bytes <= limit) => Ok(array),
        (Text, &Char(Some(length))) if all_of_length(&array, length as usize) => Ok(array),
        (Int8, Oid | Reg(_)) => Ok(array),
        (Text, Bytea) => Ok(Arc::new(array.as_string_view().clone().to_binary_view())),
        (Bytea, _) => match array.as_binary_view().clone().to_string_view() {
            Ok(texts) => widen(Arc::new(texts), &Text, to),
            Err(_) => Err(error!(CharacterNotInRepertoire, "invalid byte sequence for encoding \"UTF8\"")),
        },
        (Float4, Float8) => each::<Float32Type, Float64Type>(&array, |value| Some(value.into())),
        (Date, Timestamp | Timestamptz) => each::<Int32Type, Int64Type>(&array, |days| match days {
            i32::MIN => Some(i64::MIN),
            i32::MAX => Some(i64::MAX),
            days => checked_timestamp(days.into(), 0).ok(),
        }),
        (Int2 | Int4 | Int8, Float8) => each::<Decimal128Type, Float64Type>(&wide_integers(array, from)?, |value| {
            Some(value as f64).filter(|&float| float as i128 == value)
        }),
        _ => match (digits(from), digits(to)) {
            (Some((_, scale)), Some((whole, wanted))) if scale <= wanted => {
                rescale(&wide_integers(array, from)?, wanted - scale, whole + wanted, to.layout())
            }
            _ => through_text(&array, from, to),
        },
    }
}

fn all_of_length(texts: &ArrayRef, characters: usize) -> bool {
    let length = |text: &str| if text.is_ascii() { text.len() } else { text.chars().count() };
    texts.as_string_view().iter().flatten().all(|text| length(text) == characters)
}

fn wide_integers(array: ArrayRef, ty: &Type) -> Result<ArrayRef> {
    match ty.layout() {
        Layout::I16 => each::<Int16Type, Decimal128Type>(&array, |value| Some(value.into())),
        Layout::I32 => each::<Int32Type, Decimal128Type>(&array, |value| Some(value.into())),
        Layout::I64 => each::<Int64Type, Decimal128Type>(&array, |value| Some(value.into())),
        _ => Ok(array),
    }
}

fn rescale(array: &ArrayRef, shift: u8, precision: u8, layout: Layout) -> Result<ArrayRef> {
    match layout {
        Layout::I16 => each::<Decimal128Type, Int16Type>(array, |value| value.try_into().ok()),
        Layout::I32 => each::<Decimal128Type, Int32Type>(array, |value| value.try_into().ok()),
        Layout::I64 => each::<Decimal128Type, Int64Type>(array, |value| value.try_into().ok()),
        _ => {
            let (factor, limit) = (10i128.pow(shift.into()), 10u128.pow((precision - shift).into()));
            each::<Decimal128Type, Decimal128Type>(array, |v| (v.unsigned_abs() < limit).then(|| v * factor))
        }
    }
}

fn through_text(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    let style = Style::default();
    let convert = |value: Value| match value {
        Value::Null => Ok(Value::Null),
        Value::Text(text) => text::parse(&text, to, &style),
        value => text::parse(&text::format(&value, from, &style), to, &style),
    };
    let values = column::to_values(array).into_iter().map(convert).collect::<Result<Vec<_>>>()?;
    Ok(column::from_values(to, &values))
}
