//! Where a session's results go: a socket, or a terminal.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use async_trait::async_trait;
use bytes::Bytes;
use oribi_planner::bind::OutputField;
use oribi_types::text::{self, Style, Writer};
use oribi_types::{Error, Result, Type, binary};

/// A statement may be cancelled at any await, so each of these futures must be safe to drop.
#[async_trait(?Send)]
pub trait Client {
    /// Announces the columns of the rows that follow.
    fn describe(&mut self, columns: &[ResultColumn]);

    /// Waits while the client is behind, which holds back the query.
    async fn rows(&mut self, rows: &Rows<'_>) -> Result<()>;

    /// Ends a statement with its command tag. An empty statement has none.
    fn complete(&mut self, tag: Option<&str>) -> Result<()>;

    fn notice(&mut self, severity: Severity, notice: &Error);

    fn begin_copy_in(&mut self, binary: bool, columns: usize);

    /// The next piece of `COPY ... FROM STDIN`, which need not end where a row does.
    async fn copy_in(&mut self) -> Result<Option<Bytes>>;

    fn begin_copy_out(&mut self, binary: bool, columns: usize);

    async fn copy_out(&mut self, row: &[u8]) -> Result<()>;

    fn end_copy_out(&mut self);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Notice,
    Warning,
    Error,
    Fatal,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Notice => "NOTICE",
            Severity::Warning => "WARNING",
            Severity::Error => "ERROR",
            Severity::Fatal => "FATAL",
        }
    }
}

#[derive(Clone, Debug)]
pub struct ResultColumn {
    pub field: OutputField,
    pub binary: bool,
}

/// Rows that write themselves, cell by cell, into the client's own buffer.
pub struct Rows<'a> {
    pub count: usize,
    pub columns: Vec<Cells<'a>>,
}

pub struct Cells<'a> {
    nulls: Option<&'a NullBuffer>,
    writer: Writer<'a>,
}

impl<'a> Cells<'a> {
    pub(crate) fn new(array: &'a ArrayRef, ty: &'a Type, is_binary: bool, style: &'a Style) -> Self {
        let writer = if is_binary { binary::writer(array, ty) } else { text::writer(array, ty, style) };
        Cells { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), writer }
    }

    /// Appends the cell of a row and gives `true`, unless it is NULL.
    #[inline]
    pub fn write(&self, row: usize, output: &mut Vec<u8>) -> bool {
        let present = self.nulls.is_none_or(|nulls| nulls.is_valid(row));
        if present {
            (self.writer)(row, output);
        }
        present
    }
}

/// The value of a parameter, as the client sent it.
pub enum Argument<'a> {
    Null,
    Text(&'a [u8]),
    Binary(&'a [u8]),
}
