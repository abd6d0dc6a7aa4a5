//! The text and binary forms of records.

use arrow::array::{Array, AsArray};

use crate::array::write_with_length;
use crate::text::{self, Style, Writer};
use crate::{Field, binary};

pub(crate) fn text_writer<'a>(array: &'a dyn Array, fields: &'a [Field], style: &'a Style) -> Writer<'a> {
    let columns = array.as_struct().columns();
    let writers: Vec<_> =
        columns.iter().zip(fields).map(|(column, field)| text::writer(column, &field.ty, style)).collect();
    Box::new(move |row, out| {
        out.push(b'(');
        for (index, (column, write)) in columns.iter().zip(&writers).enumerate() {
            out.extend((index > 0).then_some(b','));
            if column.is_valid(row) {
                let start = out.len();
                write(row, out);
                if out.len() == start || out[start..].iter().any(|byte| b"\"\\(), \t\n\r\x0b\x0c".contains(byte)) {
                    crate::array::quote(start, |special| special, out);
                }
            }
        }
        out.push(b')');
    })
}

pub(crate) fn binary_writer<'a>(array: &'a dyn Array, fields: &'a [Field]) -> Writer<'a> {
    let columns = array.as_struct().columns();
    let writers: Vec<_> = columns.iter().zip(fields).map(|(column, field)| binary::writer(column, &field.ty)).collect();
    Box::new(move |row, out| {
        out.extend((fields.len() as u32).to_be_bytes());
        for ((column, write), field) in columns.iter().zip(&writers).zip(fields) {
            out.extend(field.ty.oid().to_be_bytes());
            write_with_length(column.is_valid(row).then_some(row), write, out);
        }
    })
}
