//! Turns a block of `COPY` rows into arrays. It runs on the query threads.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use oribi_planner::sql::copy::{CopyFormat, CopyOptions};
use oribi_types::column::from_values;
use oribi_types::text::{self, Style};
use oribi_types::{Error, Result, Type, Value, bail, binary, error};

use super::fields;
use super::frame::Block;

/// The most characters of the data that an error repeats.
const MAX_SHOWN: usize = 100;

pub struct Parser {
    pub table: String,
    pub options: CopyOptions,
    pub columns: Vec<InputColumn>,
    pub style: Style,
}

pub struct InputColumn {
    pub name: String,
    pub ty: Type,
    /// Whether the marker of NULL is read as a string, and whether it is NULL even in quotes.
    pub force_not_null: bool,
    pub force_null: bool,
}

pub struct Parsed {
    pub columns: Vec<ArrayRef>,
    /// Of each row.
    pub lines: Vec<u64>,
}

enum Builder {
    /// Most of most files, and needs no conversion.
    Text(StringViewBuilder),
    Values(Vec<Value>),
}

fn shown(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * MAX_SHOWN + 1)]).replace('\0', "\u{FFFD}");
    match text.char_indices().nth(MAX_SHOWN) {
        Some((end, _)) => format!("\"{}...\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}

impl Parser {
    pub fn place(&self, line: u64) -> String {
        format!("COPY {}, line {line}", self.table)
    }

    pub fn parse(&self, block: &Block) -> Result<Parsed> {
        let builder = |column: &InputColumn| match column.ty {
            Type::Text | Type::Varchar(None) => Builder::Text(StringViewBuilder::with_capacity(block.rows.len())),
            _ => Builder::Values(Vec::with_capacity(block.rows.len())),
        };
        let (mut builders, mut scratch): (Vec<_>, _) = (self.columns.iter().map(builder).collect(), Vec::new());
        for (range, line) in &block.rows {
            let row = &block.bytes[range.clone()];
            self.row(row, *line, &mut builders, &mut scratch).map_err(|error| self.in_row(error, row, *line))?;
        }
        let finish = |(builder, column): (Builder, &InputColumn)| match builder {
            Builder::Text(mut strings) => Arc::new(strings.finish()) as ArrayRef,
            Builder::Values(values) => from_values(&column.ty, &values),
        };
        let lines = block.rows.iter().map(|(_, line)| *line).collect();
        Ok(Parsed { columns: builders.into_iter().zip(&self.columns).map(finish).collect(), lines })
    }

    /// Checks that a header row has the names of the columns.
    pub fn match_header(&self, row: &[u8], line: u64) -> Result<()> {
        let mut names = Vec::new();
        let mut check = || {
            fields::split(row, &self.options, &mut Vec::new(), &mut |name| {
                names.push(text::from_utf8(name.unwrap_or(self.options.null.as_bytes()))?.to_owned());
                Ok(())
            })?;
            let (got, expected) = (names.len(), self.columns.len());
            if got != expected {
                bail!(BadCopyFileFormat, "wrong number of fields in header line: got {got}, expected {expected}");
            }
            match (1..).zip(names.iter().zip(&self.columns)).find(|(_, (name, column))| **name != column.name) {
                Some((field, (name, InputColumn { name: expected, .. }))) => bail!(
                    BadCopyFileFormat,
                    "column name mismatch in header line field {field}: got \"{name}\", expected \"{expected}\""
                ),
                None => Ok(()),
            }
        };
        check().map_err(|error| self.in_row(error, row, line))
    }

    fn in_row(&self, error: Error, row: &[u8], line: u64) -> Error {
        match self.options.format {
            _ if error.context.is_some() => error,
            CopyFormat::Binary => error.with_context(self.place(line)),
            _ => error.with_context(format!("{}: {}", self.place(line), shown(row))),
        }
    }

    fn row(&self, row: &[u8], line: u64, builders: &mut [Builder], scratch: &mut Vec<u8>) -> Result<()> {
        let (is_binary, expected) = (self.options.format == CopyFormat::Binary, self.columns.len());
        if is_binary && usize::from(u16::from_be_bytes([row[0], row[1]])) != expected {
            bail!(
                BadCopyFileFormat,
                "row field count is {}, expected {expected}",
                i16::from_be_bytes([row[0], row[1]])
            );
        } else if row.is_empty() && expected == 0 {
            return Ok(());
        }
        // As in PostgreSQL, a fault in the row's shape is reported before one in a value.
        let (mut count, mut bad_value) = (0, None);
        fields::split(row, &self.options, scratch, &mut |field| {
            let Some(column) = self.columns.get(count) else {
                bail!(BadCopyFileFormat, "extra data after last expected column")
            };
            if bad_value.is_none() {
                bad_value = self.value(field, column, &mut builders[count]).err().map(|error| {
                    let value =
                        field.filter(|_| !is_binary).map_or_else(String::new, |field| format!(": {}", shown(field)));
                    error.with_context(format!("{}, column {}{value}", self.place(line), column.name))
                });
            }
            count += 1;
            Ok(())
        })?;
        let missing = self
            .columns
            .get(count)
            .map(|column| error!(BadCopyFileFormat, "missing data for column \"{}\"", column.name));
        match bad_value.or(missing) {
            Some(error) if count < expected => Err(self.explain_short_row(error, row)),
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// The usual causes of a row with too few fields.
    fn explain_short_row(&self, error: Error, row: &[u8]) -> Error {
        let would_do = |delimiter: u8| {
            delimiter != self.options.delimiter && memchr::memchr_iter(delimiter, row).count() + 1 >= self.columns.len()
        };
        match [(b';', "';'"), (b'\t', "E'\\t'"), (b',', "','"), (b'|', "'|'")].iter().find(|(byte, _)| would_do(*byte))
        {
            Some((_, text)) => {
                error.with_hint(format!("The line has too few fields. The data may need DELIMITER {text}."))
            }
            None if row.is_empty() => error.with_hint("The line is empty."),
            None => error,
        }
    }

    fn value(&self, field: Option<&[u8]>, column: &InputColumn, builder: &mut Builder) -> Result<()> {
        let null = self.options.null.as_bytes();
        let field = match field {
            None if column.force_not_null => Some(null),
            Some(field) if column.force_null && field == null => None,
            field => field,
        };
        match (builder, field) {
            (Builder::Text(strings), field) => strings.append_option(field.map(text::from_utf8).transpose()?),
            (Builder::Values(values), None) => values.push(Value::Null),
            (Builder::Values(values), Some(bytes)) if self.options.format == CopyFormat::Binary => {
                values.push(binary::parse(bytes, &column.ty)?);
            }
            (Builder::Values(values), Some(bytes)) => {
                values.push(text::parse(text::from_utf8(bytes)?, &column.ty, &self.style)?)
            }
        }
        Ok(())
    }
}
