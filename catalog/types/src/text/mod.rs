//! The text form of values.

mod float;
mod string;

use std::num::IntErrorKind;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};

pub use float::parse as parse_float;
pub use string::{fit, from_utf8, internal_char, internal_char_code, parse_escaped, parse_hex};

use crate::column::from_values;
use crate::numeric::Numeric;
pub use crate::style::{DateFormat, DateOrder, DateStyle, IntervalStyle, Style};
use crate::{Error, Result, Type, Value, array, datetime, error, json, record, uuid};

/// Appends the form of one row, which is not NULL, of the column that the writer was made for.
pub type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Reads a value, and holds it to the type's length or precision.
pub fn parse(text: &str, ty: &Type, style: &Style) -> Result<Value> {
    Ok(match ty {
        Type::Bool => Value::Bool(parse_bool(text).ok_or_else(|| Error::invalid_text(ty, text))?),
        Type::Int2 | Type::Int4 | Type::Int8 | Type::Oid | Type::Reg(_) => Value::Int(parse_integer(text, ty)?),
        Type::Float4 | Type::Float8 => Value::Float(float::parse(text, ty)?),
        Type::Decimal { precision, scale } => Value::Wide(Numeric::parse(text)?.to_decimal(*precision, *scale)?),
        Type::Numeric => Numeric::parse(text)?.into(),
        Type::Void => Value::Text(String::new()),
        Type::Unknown | Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name | Type::InternalChar => {
            Value::Text(fit(text, ty, false)?.into_owned())
        }
        Type::Bytea => Value::Bytes(text.strip_prefix("\\x").map_or_else(|| parse_escaped(text), parse_hex)?),
        Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz | Type::Interval => {
            datetime::parse(text, ty, style)?
        }
        Type::Uuid => Value::Wide(uuid::parse(text)?),
        Type::Json => json::validate(text).map(|()| Value::Text(text.to_owned()))?,
        Type::Jsonb => Value::Bytes(json::jsonb_from_text(text)?),
        Type::Jsonpath => Value::Text(json::path::Path::parse(text)?.to_string()),
        Type::Array(_) => array::parse(text, ty, style)?,
        Type::Record(_) => return Err(Error::unsupported("input of anonymous composite types")),
    })
}

/// The text of a value that is not NULL.
pub fn format(value: &Value, ty: &Type, style: &Style) -> String {
    let mut text = Vec::new();
    writer(&from_values(ty, [value]), ty, style)(0, &mut text);
    String::from_utf8(text).expect("text forms are UTF-8")
}

pub fn writer<'a>(array: &'a dyn Array, ty: &'a Type, style: &'a Style) -> Writer<'a> {
    fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
        out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }
    let extra_digits = style.extra_float_digits;
    match ty {
        Type::Bool => {
            let array = array.as_boolean();
            Box::new(|row, out| out.push(if array.value(row) { b't' } else { b'f' }))
        }
        Type::Int2 => each::<Int16Type>(array, integer),
        Type::Int4 => each::<Int32Type>(array, integer),
        Type::Int8 | Type::Oid | Type::Reg(_) => each::<Int64Type>(array, integer),
        Type::Float4 => {
            each::<Float32Type>(array, move |value, out| float::write(value.into(), true, extra_digits, out))
        }
        Type::Float8 => each::<Float64Type>(array, move |value, out| float::write(value, false, extra_digits, out)),
        Type::Decimal { scale, .. } => {
            each::<Decimal128Type>(array, |value, out| Numeric::from_scaled(value, (*scale).into()).write(out))
        }
        Type::Numeric => each_bytes(array, |bytes, out| Numeric::decode(bytes).write(out)),
        Type::Bytea => each_bytes(array, |bytes, out| {
            out.extend(b"\\x");
            out.extend(hex::encode(bytes).bytes());
        }),
        Type::Date => each::<Int32Type>(array, |value, out| datetime::write(value.into(), ty, style, out)),
        Type::Time | Type::Timestamp | Type::Timestamptz => {
            each::<Int64Type>(array, |value, out| datetime::write(value.into(), ty, style, out))
        }
        Type::Interval => each::<Decimal128Type>(array, |value, out| datetime::write(value, ty, style, out)),
        Type::Uuid => each::<Decimal128Type>(array, uuid::write),
        Type::Jsonb => each_bytes(array, |bytes, out| json::Jsonb(bytes).write(out)),
        Type::Array(element) => array::text_writer(array, element, style),
        Type::Record(fields) => record::text_writer(array, fields, style),
        _ => verbatim(array),
    }
}

/// A writer for an array of fixed-width values.
pub(crate) fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write: impl Fn(T::Native, &mut Vec<u8>) + 'a,
) -> Writer<'a> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |row, out| write(values[row], out))
}

pub(crate) fn each_bytes(array: &dyn Array, write: fn(&[u8], &mut Vec<u8>)) -> Writer<'_> {
    let array = array.as_binary_view();
    Box::new(move |row, out| write(array.value(row), out))
}

/// A writer for strings that go out as they are stored.
pub(crate) fn verbatim(array: &dyn Array) -> Writer<'_> {
    let array = array.as_string_view();
    Box::new(|row, out| out.extend_from_slice(array.value(row).as_bytes()))
}

/// Without the white space, as C knows it, that may surround a value.
pub fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\n', '\r', '\x0b', '\x0c'])
}

/// Any start of a word for true or false that leaves no doubt.
pub fn parse_bool(text: &str) -> Option<bool> {
    const WORDS: [(&str, bool); 8] = [
        ("true", true),
        ("yes", true),
        ("on", true),
        ("1", true),
        ("false", false),
        ("no", false),
        ("off", false),
        ("0", false),
    ];
    let text = trim(text);
    let mut matches =
        WORDS.iter().filter(|(word, _)| word.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text)));
    matches.next().filter(|_| matches.next().is_none()).map(|(_, value)| *value)
}

/// Reads an integer or an OID of type `ty`.
pub fn parse_integer(text: &str, ty: &Type) -> Result<i64> {
    let out_of_range = || error!(NumericValueOutOfRange, "value \"{text}\" is out of range for type {ty}");
    let value = trim(text).parse::<i64>().map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => out_of_range(),
        _ => Error::invalid_text(ty, text),
    })?;
    let fitting = match ty {
        Type::Int2 => i16::try_from(value).map(i64::from),
        Type::Int4 => i32::try_from(value).map(i64::from),
        Type::Int8 => Ok(value),
        _ => u32::try_from(value).or_else(|_| i32::try_from(value).map(i32::cast_unsigned)).map(i64::from),
    };
    fitting.map_err(|_| out_of_range())
}
