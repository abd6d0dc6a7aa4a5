//! Between arrays and delimited strings.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListBuilder, StringViewBuilder};
use oribi_types::array::unwrap;
use oribi_types::{Result, Value, text};

use super::Elements;
use crate::kernel::Call;
use crate::registry::Registry;
use crate::scalar::string::split;
use crate::set::rows;

pub fn register(r: &mut Registry) {
    r.scalar("array_to_string(anyarray, text, text = null) -> text", join).lenient().stable().prints();
    r.scalar("string_to_array(text, text, text = null) -> text[]", to_arrays).lenient();
    r.set("string_to_table(text, text, text = null) -> setof text", |call| {
        call.each_lenient(|_, arguments| {
            let [text, delimiter, null] = [0, 1, 2]
                .map(|index| if let Value::Text(text) = &arguments[index] { Some(text.as_str()) } else { None });
            let mut values = Vec::new();
            each_field(text.unwrap_or_default(), delimiter, null, |field| {
                values.push(field.map_or(Value::Null, |field| Value::Text(field.to_owned())));
            });
            rows(values)
        })
    })
    .lenient();
}

/// NULL elements are left out unless there is a text for them.
fn join(call: &Call) -> Result<ArrayRef> {
    let (arrays, elements) = (&call.arguments[0], Elements::new(call, 0));
    let (delimiters, null_texts) = (call.reader::<Option<&str>>(1), call.reader::<Option<&str>>(2));
    let write = text::writer(elements.values(), unwrap(&call.types[0]).1, call.style());
    call.map_rows(|row| {
        let delimiter = delimiters.get(row).filter(|_| arrays.array.is_valid(arrays.index(row)))?;
        let (mut joined, null_text) = (Vec::new(), null_texts.get(row));
        let shown = elements.range(row).filter(|index| null_text.is_some() || elements.values().is_valid(*index));
        for (position, index) in shown.enumerate() {
            joined.extend(if position > 0 { delimiter } else { "" }.as_bytes());
            match null_text {
                Some(text) if elements.values().is_null(index) => joined.extend(text.as_bytes()),
                _ => write(index, &mut joined),
            }
        }
        Some(String::from_utf8_lossy(&joined).into_owned())
    })
}

fn to_arrays<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let [texts, delimiters, nulls] = [0, 1, 2].map(|argument| call.reader::<Option<&str>>(argument));
    let mut arrays = ListBuilder::with_capacity(StringViewBuilder::new(), call.rows);
    for row in 0..call.rows {
        let text = texts.get(row);
        each_field(text.unwrap_or_default(), delimiters.get(row), nulls.get(row), |field| {
            arrays.values().append_option(field)
        });
        arrays.append(text.is_some());
    }
    Ok(Arc::new(arrays.finish()))
}

/// A NULL delimiter splits into characters, and an empty one not at all. A field that is `null` is given as none.
fn each_field(text: &str, delimiter: Option<&str>, null: Option<&str>, mut visit: impl FnMut(Option<&str>)) {
    let visit = |field: &str| visit(Some(field).filter(|field| Some(*field) != null));
    match delimiter {
        _ if text.is_empty() => {}
        Some(delimiter) => split(text, delimiter).for_each(visit),
        None => text.split_inclusive(|_| true).for_each(visit),
    }
}
