//! Hive partitions: the `key=value` folders between a table's root and its files.

use std::collections::HashMap;

use oribi_snapshot::{ColumnSource, Table, TableColumn, TableData};
use oribi_storage::join;
use oribi_types::text::{self, Style};
use oribi_types::{Result, Type, Value, bail, error};
use percent_encoding::percent_decode_str;

use super::ExternalSource;
use super::folder::is_under;

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// Other writers' spellings of NULL, which in a text column are just text.
const OTHER_NULLS: [&str; 3] = ["", "NULL", "null"];
const INFERRED_TYPES: [Type; 5] = [Type::Int4, Type::Int8, Type::Date, Type::Timestamp, Type::Bool];

pub struct Partitioning {
    keys: Vec<Key>,
    /// For each file, the position of its folder among each key's values.
    folders: Vec<usize>,
}

struct Key {
    name: String,
    ty: Type,
    values: Vec<Value>,
}

/// A folder's URL, and the keys and values on the way to it.
struct Folder<'a> {
    url: &'a str,
    pairs: Vec<(String, String)>,
}

impl Partitioning {
    /// `columns` are the table's other columns, which may include a key and so tell its type.
    pub fn of(source: &ExternalSource, files: &[&str], columns: &[TableColumn]) -> Result<Partitioning> {
        let mut positions = HashMap::new();
        let mut folders = Vec::new();
        let mut folder_of_file = Vec::with_capacity(files.len());
        for file in files {
            let url = file.rsplit_once('/').map_or("", |(folder, _)| folder);
            let position = *positions.entry(url).or_insert(folders.len());
            if position == folders.len() {
                folders.push(Folder::parse(url, &source.url)?);
            }
            folder_of_file.push(position);
        }
        let mut declared = source.partitions.clone().unwrap_or_default();
        if source.partitions.is_none() {
            for (name, _) in folders.iter().flat_map(|folder| &folder.pairs) {
                if !declared.iter().any(|(known, _)| same_name(known, name)) {
                    declared.push((name.clone(), None));
                }
            }
        }
        let key = |(name, ty): (String, Option<Type>)| {
            let texts = folders.iter().map(|folder| folder.value(&name)).collect::<Result<Vec<_>>>()?;
            let suits = |ty: &Type| source.columns.is_some() || texts.iter().all(|text| parse(text, ty).is_ok());
            let stored = columns.iter().find(|column| same_name(&column.name, &name)).map(|column| column.ty.clone());
            let ty = ty.or(stored.filter(suits)).unwrap_or_else(|| infer(&texts));
            let values = texts.iter().zip(&folders).map(|(text, folder)| {
                parse(text, &ty).map_err(|cause| {
                    let message = format!("partition \"{name}\" of folder \"{}\": {cause}", folder.url);
                    oribi_types::Error::new(cause.state, message)
                })
            });
            Ok(Key { values: values.collect::<Result<_>>()?, name, ty })
        };
        Ok(Partitioning { keys: declared.into_iter().map(key).collect::<Result<_>>()?, folders: folder_of_file })
    }

    /// A key takes the place of a column of its name, and otherwise comes last.
    pub fn add_columns(&self, columns: &mut Vec<TableColumn>, declared: bool) {
        for (index, Key { name, ty, values }) in self.keys.iter().enumerate() {
            let (source, nullable) = (ColumnSource::Partition(index), declared || values.iter().any(Value::is_null));
            match columns.iter_mut().find(|column| same_name(&column.name, name)) {
                Some(column) => (column.ty, column.nullable, column.source) = (ty.clone(), nullable, source),
                None => columns.push(TableColumn { name: name.clone(), ty: ty.clone(), nullable, source }),
            }
        }
    }

    /// Whether a table with these columns has the same keys, of types that hold these values.
    pub fn suits(&self, columns: &[TableColumn]) -> bool {
        let suits = |(index, key): (usize, &Key)| {
            columns.iter().any(|column| {
                column.source == ColumnSource::Partition(index)
                    && same_name(&column.name, &key.name)
                    && column.ty == key.ty
                    && (column.nullable || !key.values.iter().any(Value::is_null))
            })
        };
        self.keys.iter().enumerate().all(suits)
    }

    pub fn values(&self, file: usize) -> Vec<Value> {
        self.keys.iter().map(|key| key.values[self.folders[file]].clone()).collect()
    }
}

impl<'a> Folder<'a> {
    fn parse(url: &'a str, root: &str) -> Result<Folder<'a>> {
        let decode = |text| match percent_decode_str(text).decode_utf8() {
            Ok(text) => Ok(text.into_owned()),
            Err(_) => Err(error!(CharacterNotInRepertoire, "the escapes in folder \"{url}\" are not valid UTF-8")),
        };
        let mut pairs: Vec<(String, String)> = Vec::new();
        for (key, value) in url.get(root.len()..).unwrap_or("").split('/').filter_map(|name| name.split_once('=')) {
            let key = decode(key)?;
            if pairs.iter().any(|(known, _)| same_name(known, &key)) {
                bail!(DuplicateColumn, "folder \"{url}\" names partition column \"{key}\" twice");
            }
            if !key.is_empty() {
                pairs.push((key, decode(value)?));
            }
        }
        Ok(Folder { url, pairs })
    }

    fn value(&self, key: &str) -> Result<&str> {
        let value = self.pairs.iter().find(|(name, _)| same_name(name, key)).map(|(_, value)| value.as_str());
        value.ok_or_else(|| {
            error!(InvalidTableDefinition, "the files in \"{}\" have no value for partition column \"{key}\"", self.url)
                .with_hint(format!("Every file of the table must be under a folder named {key}=VALUE."))
        })
    }
}

/// The folder under `root` that holds all of a partition, if its name is beyond doubt.
pub fn folder_of(root: &str, table: &Table, partition: &[(String, Value)]) -> Option<String> {
    let TableData::Files(files) = &table.data else { return None };
    let mut folder = root.to_owned();
    let mut values = Vec::new();
    for index in 0..partition.len() {
        let column = table.columns.iter().find(|column| column.source == ColumnSource::Partition(index))?;
        let (_, value) = partition.iter().find(|(name, _)| *name == column.name)?;
        let text =
            if value.is_null() { HIVE_NULL.to_owned() } else { text::format(value, &column.ty, &Style::default()) };
        // Writers differ in what they escape.
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)).then_some(())?;
        folder = join(&folder, &format!("{}={text}", column.name));
        values.push(value.clone());
    }
    let mut known = files.files.iter().filter(|file| file.partition.starts_with(&values));
    known.all(|file| is_under(&file.url, &folder)).then_some(folder)
}

fn same_name(a: &str, b: &str) -> bool {
    a == b || a.to_lowercase() == b.to_lowercase()
}

fn is_null(text: &str, ty: &Type) -> bool {
    text == HIVE_NULL || !matches!(ty, Type::Text | Type::Varchar(_) | Type::Char(_)) && OTHER_NULLS.contains(&text)
}

fn parse(text: &str, ty: &Type) -> Result<Value> {
    if is_null(text, ty) { Ok(Value::Null) } else { text::parse(text, ty, &Style::default()) }
}

/// The first type that loses nothing: `007` stays text, since as a number it would print as `7`.
fn infer(texts: &[&str]) -> Type {
    let style = Style::default();
    let fits = |ty: &Type| {
        let prints_as_written = |text: &&str| match ty {
            Type::Bool => ["true", "false"].contains(&text.to_ascii_lowercase().as_str()),
            _ => text::parse(text, ty, &style).is_ok_and(|value| text::format(&value, ty, &style) == *text),
        };
        let mut values = texts.iter().copied().filter(|text| !is_null(text, ty)).peekable();
        values.peek().is_some() && values.all(|text| prints_as_written(&text))
    };
    INFERRED_TYPES.into_iter().find(fits).unwrap_or(Type::Text)
}
