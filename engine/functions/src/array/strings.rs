//! Between arrays and delimited strings.

use arrow::array::{Array, ArrayRef};
use oribi_types::array::unwrap;
use oribi_types::{Result, Value, text};

use super::Elements;
use crate::kernel::Call;
use crate::registry::Registry;
use crate::set::rows;

pub fn register(r: &mut Registry) {
    r.scalar("array_to_string(anyarray, text, text = null) -> text", join).lenient().stable().prints();
    r.scalar("string_to_array(text, text, text = null) -> text[]", |c| c.map_values(|arguments| Ok(split(&arguments))))
        .lenient();
    r.set("string_to_table(text, text, text = null) -> setof text", |call| {
        call.each_lenient(|_, arguments| rows(super::items(split(&arguments))))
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

/// A NULL delimiter splits into characters, and an empty one not at all.
fn split(arguments: &[Value]) -> Value {
    let Value::Text(text) = &arguments[0] else { return Value::Null };
    let field =
        |text: &str| Some(Value::Text(text.to_owned())).filter(|field| *field != arguments[2]).unwrap_or(Value::Null);
    Value::List(match &arguments[1] {
        _ if text.is_empty() => Vec::new(),
        Value::Text(delimiter) if delimiter.is_empty() => vec![field(text)],
        Value::Text(delimiter) => text.split(delimiter.as_str()).map(field).collect(),
        _ => text.split_inclusive(|_| true).map(field).collect(),
    })
}
