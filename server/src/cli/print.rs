//! Results on standard output, as a table, CSV or JSON.

use std::io::{ErrorKind, Write};

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use itertools::Itertools;
use oribi_session::{Client, ResultColumn, Rows, Severity};
use oribi_types::{Error, Result, Type, error};
use tokio::io::AsyncReadExt;
use unicode_width::UnicodeWidthStr;

use super::options::Format;

/// A table's rows are aligned this many at a time, so that a large result streams.
const TABLE_PAGE_ROWS: usize = 10_000;
const CHUNK_BYTES: usize = 64 * 1024;

type Row = Vec<Option<String>>;

pub struct Printer {
    format: Format,
    /// The result being printed, if any.
    result: Option<Printing>,
    /// Whether the statement wrote `COPY` data, which its tag must not follow.
    copied: bool,
    text: Vec<u8>,
    statements: usize,
}

struct Printing {
    columns: Vec<(String, Type)>,
    rows: usize,
    /// A table's rows that wait to be aligned, and the widths of its columns so far.
    page: Vec<Row>,
    widths: Vec<usize>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Printer { format, result: None, copied: false, text: Vec::new(), statements: 0 }
    }

    /// How many have completed.
    pub fn statements(&self) -> usize {
        self.statements
    }

    fn flush(&mut self) -> Result<()> {
        super::progress::erase();
        let mut output = std::io::stdout().lock();
        let written = output.write_all(&self.text).and_then(|()| output.flush());
        self.text.clear();
        written.map_err(|cause| match cause.kind() {
            ErrorKind::BrokenPipe => error!(ConnectionFailure, "standard output was closed"),
            _ => error!(IoError, "could not write to standard output: {cause}"),
        })
    }
}

impl Printing {
    fn names(&self) -> Row {
        self.columns.iter().map(|(name, _)| Some(name.clone())).collect()
    }

    /// The text that `row` adds now.
    fn add(&mut self, row: Row, format: Format) -> String {
        self.rows += 1;
        match format {
            Format::Csv if self.rows == 1 => csv_line(&self.names()) + &csv_line(&row),
            Format::Csv => csv_line(&row),
            Format::Json => {
                let members = self.columns.iter().zip(row).map(|((name, ty), cell)| {
                    format!("{}:{}", serde_json::Value::from(name.as_str()), json_value(cell, ty))
                });
                format!("{}\n{{{}}}", if self.rows == 1 { "[" } else { "," }, members.format(","))
            }
            Format::Table => {
                self.page.push(row);
                if self.page.len() == TABLE_PAGE_ROWS { self.table_page() } else { String::new() }
            }
        }
    }

    fn finish(mut self, format: Format) -> String {
        match (format, self.rows) {
            (Format::Csv, 0) => csv_line(&self.names()),
            (Format::Csv, _) => String::new(),
            (Format::Json, 0) => "[]\n".to_owned(),
            (Format::Json, _) => "\n]\n".to_owned(),
            (Format::Table, rows) => format!("{}({rows} row{})\n", self.table_page(), if rows == 1 { "" } else { "s" }),
        }
    }

    fn table_page(&mut self) -> String {
        let page = std::mem::take(&mut self.page);
        let names = self.names();
        for row in page.iter().chain([&names]) {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.iter().flat_map(|text| text.lines()).map(str::width).fold(*width, usize::max);
            }
        }
        let mut text = String::new();
        if page.len() == self.rows {
            text += &self.table_lines(&names);
            text += &self.widths.iter().map(|width| "-".repeat(width + 2)).join("+");
            text.push('\n');
        }
        text.extend(page.iter().map(|row| self.table_lines(row)));
        text
    }

    /// A row takes as many lines as its tallest cell.
    fn table_lines(&self, row: &Row) -> String {
        let cells: Vec<Vec<_>> = row.iter().map(|cell| cell.iter().flat_map(|text| text.lines()).collect()).collect();
        let mut text = String::new();
        for line in 0..cells.iter().map(Vec::len).fold(1, usize::max) {
            let mut padded = cells.iter().zip(&self.widths).zip(&self.columns).map(|((lines, width), (_, ty))| {
                let cell = lines.get(line).copied().unwrap_or_default();
                let padding = " ".repeat(width - cell.width());
                if is_number(ty) { format!(" {padding}{cell} ") } else { format!(" {cell}{padding} ") }
            });
            text += padded.join("|").trim_end();
            text.push('\n');
        }
        text
    }
}

fn is_number(ty: &Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Float4 | Type::Float8 | Type::Decimal { .. } | Type::Numeric | Type::Oid)
}

/// NULL is nothing at all, so an empty string is quoted.
fn csv_line(row: &Row) -> String {
    let mut cells = row.iter().map(|cell| match cell {
        Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
            format!("\"{}\"", text.replace('"', "\"\""))
        }
        _ => cell.clone().unwrap_or_default(),
    });
    cells.join(",") + "\n"
}

fn json_value(cell: Option<String>, ty: &Type) -> String {
    match (cell, ty) {
        (None, _) => "null".to_owned(),
        (Some(text), Type::Bool) => (text == "t").to_string(),
        (Some(text), Type::Json | Type::Jsonb) => text,
        // NaN and the infinities are not JSON numbers.
        (Some(text), _) if is_number(ty) && text.ends_with(|last: char| last.is_ascii_digit()) => text,
        (Some(text), _) => serde_json::Value::from(text).to_string(),
    }
}

#[async_trait(?Send)]
impl Client for Printer {
    fn describe(&mut self, columns: &[ResultColumn]) {
        let columns: Vec<_> =
            columns.iter().map(|column| (column.field.name.clone(), column.field.ty.clone())).collect();
        self.result = Some(Printing { widths: vec![0; columns.len()], columns, rows: 0, page: Vec::new() });
    }

    async fn rows(&mut self, rows: &Rows<'_>) -> Result<()> {
        let result = self.result.as_mut().ok_or_else(|| Error::internal("rows before their description"))?;
        let mut cell = Vec::new();
        for row in 0..rows.count {
            let cells = rows.columns.iter().map(|column| {
                cell.clear();
                column.write(row, &mut cell).then(|| String::from_utf8_lossy(&cell).into_owned())
            });
            self.text.extend(result.add(cells.collect(), self.format).as_bytes());
        }
        // A line of JSON lacks its comma until the next row, and the progress line would overwrite it.
        let unfinished =
            self.text.split_off(self.text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        self.flush()?;
        self.text = unfinished;
        Ok(())
    }

    fn complete(&mut self, tag: Option<&str>) -> Result<()> {
        self.statements += 1;
        let copied = std::mem::take(&mut self.copied);
        match (self.result.take(), tag) {
            (Some(result), _) => self.text.extend(result.finish(self.format).as_bytes()),
            (None, Some(tag)) if self.format == Format::Table && !copied => {
                self.text.extend(format!("{tag}\n").bytes())
            }
            (None, _) => {}
        }
        self.flush()
    }

    fn notice(&mut self, severity: Severity, notice: &Error) {
        super::progress::erase();
        eprintln!("{}:  {notice}{}", severity.name(), super::notes(notice));
    }

    fn begin_copy_in(&mut self, _binary: bool, _columns: usize) {}

    async fn copy_in(&mut self) -> Result<Option<Bytes>> {
        let mut data = BytesMut::with_capacity(CHUNK_BYTES);
        let read = tokio::io::stdin().read_buf(&mut data).await;
        let read = read.map_err(|cause| error!(IoError, "could not read standard input: {cause}"))?;
        Ok((read > 0).then(|| data.freeze()))
    }

    fn begin_copy_out(&mut self, _binary: bool, _columns: usize) {
        self.copied = true;
    }

    async fn copy_out(&mut self, row: &[u8]) -> Result<()> {
        self.text.extend_from_slice(row);
        if self.text.len() < CHUNK_BYTES { Ok(()) } else { self.flush() }
    }

    fn end_copy_out(&mut self) {}
}
