//! Making documents from SQL values. Each is written as `json` text, from which `jsonb` is then read.

use arrow::array::{Array, ArrayRef};
use oribi_types::array::{shape, unwrap};
use oribi_types::json::{self, jsonb_from_text};
use oribi_types::text::{Style, Writer};
use oribi_types::{Result, Type, Value, bail};

use crate::aggregate::AggregateCall;
use crate::array::leaves;
use crate::kernel::Call;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    for json in ["json", "jsonb"] {
        r.scalar(format!("to_{json}(anyelement) -> {json}"), convert).stable().prints();
        for parameters in ["", "variadic any"] {
            r.scalar(format!("{json}_build_array({parameters}) -> {json}"), build_array).lenient().stable().prints();
            r.scalar(format!("{json}_build_object({parameters}) -> {json}"), build_object).lenient().stable().prints();
        }
        for parameters in ["text[]", "text[], text[]"] {
            r.scalar(format!("{json}_object({parameters}) -> {json}"), object_of_texts).prepare(match json {
                "json" => |arguments| Ok((arguments, Type::Json)),
                _ => |arguments| Ok((arguments, Type::Jsonb)),
            });
        }
        r.aggregate(format!("{json}_agg(anyelement) -> {json}"), |a| a.collect(gather_array)).prints();
        r.aggregate(format!("{json}_object_agg(any, any) -> {json}"), |a| a.collect(gather_object)).prints();
    }
    r.scalar("array_to_json(anyarray, bool = false) -> json", convert).stable().prints();
    r.scalar("row_to_json(record, bool = false) -> json", convert).stable().prints();
}

fn finish(text: &[u8], ty: &Type) -> Result<Value> {
    let text = str::from_utf8(text).expect("text forms are UTF-8");
    Ok(if *ty == Type::Jsonb { Value::Bytes(jsonb_from_text(text)?) } else { Value::Text(text.to_owned()) })
}

fn documents(call: &Call, write: &dyn Fn(usize, &mut Vec<u8>) -> Result<()>) -> Result<ArrayRef> {
    let mut text = Vec::new();
    call.map_rows(|row| {
        text.clear();
        write(row, &mut text).and_then(|()| finish(&text, call.result))
    })
}

/// Writes `count` items between the first and last of `punctuation`, with the second between each two.
fn write_list(
    count: usize,
    punctuation: [&str; 3],
    out: &mut Vec<u8>,
    item: impl Fn(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.extend(punctuation[0].as_bytes());
    for index in 0..count {
        out.extend(if index > 0 { punctuation[1] } else { "" }.as_bytes());
        item(index, out)?;
    }
    out.extend(punctuation[2].as_bytes());
    Ok(())
}

/// A column whose rows are written as values or as keys.
struct Source<'a> {
    array: &'a ArrayRef,
    ty: &'a Type,
    write: Writer<'a>,
}

impl<'a> Source<'a> {
    fn new(array: &'a ArrayRef, ty: &'a Type, style: &'a Style) -> Self {
        Source { array, ty, write: json::writer(array, ty, ",", style) }
    }

    fn arguments(call: &Call<'a>) -> Vec<Self> {
        call.arguments.iter().zip(call.types).map(|(datum, ty)| Source::new(&datum.array, ty, call.style())).collect()
    }

    fn value(&self, index: usize, out: &mut Vec<u8>) -> Result<()> {
        (self.write)(index, out);
        Ok(())
    }

    fn key(&self, index: usize, out: &mut Vec<u8>) -> Result<()> {
        if self.array.is_null(index) {
            bail!(InvalidParameterValue, "object key must not be null");
        } else if matches!(self.ty, Type::Array(_) | Type::Record(_) | Type::Json | Type::Jsonb) {
            bail!(InvalidParameterValue, "key value must be scalar, not array, composite, or json");
        }
        let start = out.len();
        (self.write)(index, out);
        if out[start] != b'"' {
            out.insert(start, b'"');
            out.push(b'"');
        }
        out.extend(b" : ");
        Ok(())
    }
}

/// A second argument asks for a line for each outermost item.
fn convert(call: &Call) -> Result<ArrayRef> {
    let datum = &call.arguments[0];
    let writers = [",", ",\n "].map(|separator| json::writer(&datum.array, &call.types[0], separator, call.style()));
    let pretty = (call.arguments.len() > 1).then(|| call.reader::<bool>(1));
    documents(call, &|row, out| {
        writers[usize::from(pretty.as_ref().is_some_and(|pretty| pretty.get(row)))](datum.index(row), out);
        Ok(())
    })
}

fn build_array(call: &Call) -> Result<ArrayRef> {
    let sources = Source::arguments(call);
    documents(call, &|row, out| {
        write_list(sources.len(), ["[", ", ", "]"], out, |at, out| {
            sources[at].value(call.arguments[at].index(row), out)
        })
    })
}

fn build_object(call: &Call) -> Result<ArrayRef> {
    let sources = Source::arguments(call);
    if !sources.len().is_multiple_of(2) {
        bail!(InvalidParameterValue, "argument list must have even number of elements");
    }
    documents(call, &|row, out| {
        write_list(sources.len() / 2, ["{", ", ", "}"], out, |pair, out| {
            sources[2 * pair].key(call.arguments[2 * pair].index(row), out)?;
            sources[2 * pair + 1].value(call.arguments[2 * pair + 1].index(row), out)
        })
    })
}

/// From keys and values that alternate, stand in rows of two, or come in two arrays.
fn object_of_texts(call: &Call) -> Result<ArrayRef> {
    if call.types.iter().any(|ty| unwrap(ty).0 + call.types.len() > 3) {
        bail!(ArraySubscriptError, "wrong number of array subscripts");
    }
    call.map_values(|arrays| {
        let shapes: Vec<_> = arrays.iter().zip(call.types).map(|(array, ty)| shape(array, ty)).collect();
        let lists: Vec<_> = arrays.into_iter().zip(call.types).map(|(array, ty)| leaves(array, ty)).collect();
        let pairs: Vec<(&Value, &Value)> = match (&lists[..], &shapes[0][..]) {
            ([keys, values], _) if keys.len() == values.len() => keys.iter().zip(values).collect(),
            ([_, _], _) => bail!(ArraySubscriptError, "mismatched array dimensions"),
            (_, [_, columns]) if *columns != 2 => bail!(ArraySubscriptError, "array must have two columns"),
            _ if lists[0].len() % 2 == 1 => bail!(ArraySubscriptError, "array must have even number of elements"),
            _ => lists[0].chunks_exact(2).map(|pair| (&pair[0], &pair[1])).collect(),
        };
        let mut text = Vec::new();
        write_list(pairs.len(), ["{", ", ", "}"], &mut text, |index, out| {
            let (Value::Text(key), value) = pairs[index] else {
                bail!(NullValueNotAllowed, "null value not allowed for object key");
            };
            json::write_string(key.as_bytes(), out);
            out.extend(b" : ");
            match value {
                Value::Text(value) => json::write_string(value.as_bytes(), out),
                _ => out.extend(b"null"),
            }
            Ok(())
        })?;
        finish(&text, call.result)
    })
}

fn gather_array(call: &AggregateCall, arguments: &[ArrayRef]) -> Result<Value> {
    let source = Source::new(&arguments[0], &call.types[0], call.context.style());
    let structured = matches!(source.ty, Type::Array(_) | Type::Record(_));
    gather(call, source.array.len(), ["[", ", ", "]"], &|row, out| {
        out.extend(if structured && row > 0 && source.array.is_valid(row) { "\n " } else { "" }.as_bytes());
        source.value(row, out)
    })
}

fn gather_object(call: &AggregateCall, arguments: &[ArrayRef]) -> Result<Value> {
    let [keys, values] = [0, 1].map(|side| Source::new(&arguments[side], &call.types[side], call.context.style()));
    gather(call, keys.array.len(), ["{ ", ", ", " }"], &|row, out| {
        keys.key(row, out).and_then(|()| values.value(row, out))
    })
}

fn gather(
    call: &AggregateCall,
    rows: usize,
    punctuation: [&str; 3],
    item: &dyn Fn(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<Value> {
    if rows == 0 {
        return Ok(Value::Null);
    }
    let mut text = Vec::new();
    write_list(rows, punctuation, &mut text, item)?;
    finish(&text, &call.result)
}
