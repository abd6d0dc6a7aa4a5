//! The JSON text of SQL values, as `to_json` gives it.

use arrow::array::{Array, AsArray};

use crate::array::items;
use crate::column::value_at;
use crate::text::{self, Style, Writer};
use crate::{Type, datetime};

pub fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    // One pass with no exit tells that most strings need no escape.
    if !text.iter().fold(false, |any, &byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        out.extend_from_slice(text);
        return out.push(b'"');
    }
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            b'\x08' => out.extend(b"\\b"),
            b'\x0c' => out.extend(b"\\f"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            ..b' ' => out.extend(format!("\\u{byte:04x}").as_bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

/// Unlike other writers, this takes NULL rows too. `separator` goes between the outermost items.
pub fn writer<'a>(array: &'a dyn Array, ty: &'a Type, separator: &'a str, style: &'a Style) -> Writer<'a> {
    let write = valid_writer(array, ty, separator.as_bytes(), style);
    Box::new(move |row, out| if array.is_null(row) { out.extend(b"null") } else { write(row, out) })
}

fn valid_writer<'a>(array: &'a dyn Array, ty: &'a Type, separator: &'a [u8], style: &'a Style) -> Writer<'a> {
    match ty {
        Type::Json | Type::Jsonb => text::writer(array, ty, style),
        Type::Bool => Box::new(|row, out| out.extend(array.as_boolean().value(row).to_string().as_bytes())),
        Type::Date | Type::Timestamp | Type::Timestamptz => Box::new(|row, out| {
            out.push(b'"');
            datetime::write_xsd(value_at(array, row).as_integer().unwrap_or(0) as i64, ty, &style.time_zone, out);
            out.push(b'"');
        }),
        Type::Array(element) => {
            let write = writer(array.as_list::<i32>().values(), element, ",", style);
            Box::new(move |row, out| {
                out.push(b'[');
                for (position, index) in items(array, row).enumerate() {
                    out.extend(if position > 0 { separator } else { b"" });
                    write(index, out);
                }
                out.push(b']');
            })
        }
        Type::Record(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let writers: Vec<_> = columns.map(|(column, field)| writer(column, &field.ty, ",", style)).collect();
            Box::new(move |row, out| {
                out.push(b'{');
                for (position, (field, write)) in fields.iter().zip(&writers).enumerate() {
                    out.extend(if position > 0 { separator } else { b"" });
                    write_string(field.name.as_bytes(), out);
                    out.push(b':');
                    write(row, out);
                }
                out.push(b'}');
            })
        }
        _ => {
            let write = text::writer(array, ty, style);
            let number =
                ty.is_integer() || matches!(ty, Type::Float4 | Type::Float8 | Type::Decimal { .. } | Type::Numeric);
            Box::new(move |row, out| {
                let start = out.len();
                write(row, out);
                // NaN and the infinities, which end in a letter, are not JSON numbers.
                if !number || !out.last().is_some_and(u8::is_ascii_digit) {
                    write_string(&out.split_off(start), out);
                }
            })
        }
    }
}
