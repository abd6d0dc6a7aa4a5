//! Maps, and whatever else nested is wanted as JSON.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use oribi_catalog::footer::{Shape, widen};
use oribi_types::text::{self, Style};
use oribi_types::{Result, Type, json};

use super::nested::{conform, field};

/// One document for each row. The keys of a map become text.
pub fn documents(array: ArrayRef, shape: &Shape, ty: &Type) -> Result<ArrayRef> {
    let style = Style::default();
    let column = |array, shape: &Shape| {
        let ty = shape.settled_type();
        conform(array, shape, &ty).map(|array| (array, ty))
    };
    let texts = match shape {
        Shape::Map(keys, values) => {
            let maps = array.as_map();
            let (keys, key_type) = column(field(maps.entries(), 0)?, keys)?;
            let (values, value_type) = column(field(maps.entries(), 1)?, values)?;
            let write_key = text::writer(&keys, &key_type, &style);
            let write_value = json::writer(&values, &value_type, ",", &style);
            write_rows(&array, &|row, out| {
                let entries = maps.value_offsets()[row] as usize..maps.value_offsets()[row + 1] as usize;
                out.push(b'{');
                for entry in entries.clone() {
                    out.extend((entry > entries.start).then_some(b','));
                    let mut key = Vec::new();
                    if keys.is_valid(entry) {
                        write_key(entry, &mut key)
                    } else {
                        key.extend(b"null")
                    }
                    json::write_string(&key, out);
                    out.push(b':');
                    write_value(entry, out);
                }
                out.push(b'}');
            })
        }
        _ => {
            let (array, stored) = column(array, shape)?;
            write_rows(&array, &json::writer(&array, &stored, ",", &style))
        }
    };
    widen(texts, &Type::Bytea, ty)
}

fn write_rows(array: &dyn Array, write: &dyn Fn(usize, &mut Vec<u8>)) -> ArrayRef {
    let document = |row| {
        let mut text = Vec::new();
        write(row, &mut text);
        text
    };
    Arc::new((0..array.len()).map(|row| array.is_valid(row).then(|| document(row))).collect::<BinaryViewArray>())
}
