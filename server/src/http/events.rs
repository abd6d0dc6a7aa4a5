//! What a session says, as lines of JSON: `start`; for each statement `columns`, `rows`, `notice` and `done`; `end`.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use oribi_session::{Backend, Client, ResultColumn, Rows, Severity};
use oribi_types::{Error, Result};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

/// Bounds the queue to the client, and what the page must hold. Past it, only the `end` is sent.
const MAX_RESPONSE_BYTES: usize = 16 << 20;
/// A longer value is cut, and ends in an ellipsis.
const MAX_CELL_BYTES: usize = 1 << 20;

pub struct Events {
    lines: UnboundedSender<String>,
    backend: Arc<Backend>,
    max_rows: usize,
    bytes: usize,
    /// Those sent of the current statement's result.
    rows: usize,
    began: Instant,
}

impl Events {
    pub fn start(lines: UnboundedSender<String>, backend: Arc<Backend>, max_rows: usize) -> Events {
        let start = json!({ "event": "start", "pid": backend.pid });
        let mut events = Events { lines, backend, max_rows, bytes: 0, rows: 0, began: Instant::now() };
        events.send(start);
        events
    }

    pub fn end(self, outcome: Result<()>) {
        let error = outcome.err().map(|error| report(Severity::Error, &error));
        let end = json!({ "event": "end", "error": error, "id": self.backend.query_id(), "cut": self.is_full() });
        // A client that has gone needs no answer.
        let _ = self.lines.send(format!("{end}\n"));
    }

    fn is_full(&self) -> bool {
        self.bytes > MAX_RESPONSE_BYTES
    }

    fn send(&mut self, event: Value) {
        if !self.is_full() {
            let line = format!("{event}\n");
            self.bytes += line.len();
            let _ = self.lines.send(line);
        }
    }

    /// Sends as many of `count` rows as there is room for. `write` gives a cell's text, or `false` for NULL.
    fn send_rows(&mut self, count: usize, columns: usize, write: impl Fn(usize, usize, &mut Vec<u8>) -> bool) {
        let (mut rows, mut bytes, mut buffer) = (Vec::new(), self.bytes, Vec::new());
        for row in 0..count.min(self.max_rows - self.rows) {
            let mut cells = Vec::new();
            while cells.len() < columns && bytes <= MAX_RESPONSE_BYTES {
                buffer.clear();
                let text = write(row, cells.len(), &mut buffer).then(|| shortened(&buffer));
                bytes += text.as_ref().map_or(0, String::len) + "null,".len();
                cells.push(text);
            }
            if cells.len() < columns {
                break;
            }
            rows.push(cells);
        }
        self.rows += rows.len();
        if !rows.is_empty() {
            self.send(json!({ "event": "rows", "rows": rows }));
        }
        self.bytes = self.bytes.max(bytes);
    }
}

fn shortened(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(&cell[..cell.len().min(MAX_CELL_BYTES)]);
    if cell.len() > MAX_CELL_BYTES { format!("{text}…") } else { text.into_owned() }
}

pub fn report(severity: Severity, error: &Error) -> Value {
    json!({
        "severity": severity.name(),
        "code": error.state.code(),
        "message": error.message,
        "detail": error.detail,
        "hint": error.hint,
        "position": error.position,
    })
}

#[async_trait(?Send)]
impl Client for Events {
    fn describe(&mut self, columns: &[ResultColumn]) {
        let column =
            |ResultColumn { field, .. }: &ResultColumn| json!({ "name": field.name, "type": field.ty.to_string() });
        self.send(json!({ "event": "columns", "columns": columns.iter().map(column).collect::<Vec<_>>() }));
    }

    async fn rows(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.send_rows(rows.count, rows.columns.len(), |row, column, text| rows.columns[column].write(row, text));
        // Nothing here waits for the client, so this is where the session hears that it has gone.
        tokio::task::yield_now().await;
        Ok(())
    }

    fn complete(&mut self, tag: Option<&str>) -> Result<()> {
        let milliseconds = std::mem::replace(&mut self.began, Instant::now()).elapsed().as_secs_f64() * 1e3;
        self.send(json!({ "event": "done", "tag": tag, "id": self.backend.query_id(), "ms": milliseconds }));
        self.rows = 0;
        Ok(())
    }

    fn notice(&mut self, severity: Severity, notice: &Error) {
        self.send(json!({ "event": "notice", "notice": report(severity, notice) }));
    }

    fn begin_copy_in(&mut self, _: bool, _: usize) {}

    async fn copy_in(&mut self) -> Result<Option<Bytes>> {
        Err(Error::unsupported("COPY FROM STDIN in the console"))
    }

    fn begin_copy_out(&mut self, _: bool, _: usize) {
        self.send(json!({ "event": "columns", "columns": [{ "name": "line", "type": "text" }] }));
    }

    async fn copy_out(&mut self, row: &[u8]) -> Result<()> {
        self.send_rows(1, 1, |_, _, text| {
            text.extend(row.strip_suffix(b"\n").unwrap_or(row));
            true
        });
        tokio::task::coop::consume_budget().await;
        Ok(())
    }

    fn end_copy_out(&mut self) {}
}
