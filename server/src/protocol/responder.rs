//! What a session says, as protocol messages.

use async_trait::async_trait;
use bytes::Bytes;
use oribi_session::{Client, ResultColumn, Rows, Severity};
use oribi_types::{Error, Result, bail};
use pgwire::messages::copy::{CopyDone, CopyInResponse, CopyOutResponse};
use pgwire::messages::data::{FieldDescription, RowDescription};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ErrorResponse, NoticeResponse};
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend};

use super::socket::{Received, Socket, WRITE_BYTES, lost};

const NULL_LENGTH: [u8; 4] = (-1i32).to_be_bytes();

pub struct Responder<'a>(pub &'a Socket);

impl Responder<'_> {
    pub fn error(&self, severity: Severity, error: &Error) {
        self.0.send(Backend::ErrorResponse(ErrorResponse::new(report(severity, error))));
    }
}

#[async_trait(?Send)]
impl Client for Responder<'_> {
    fn describe(&mut self, columns: &[ResultColumn]) {
        let fields = columns.iter().map(|ResultColumn { field, binary }| {
            let (table, number) = field.origin.unwrap_or_default();
            let (name, ty) = (terminable(&field.name), &field.ty);
            FieldDescription::new(name, table as i32, number, ty.oid(), ty.length(), ty.modifier(), i16::from(*binary))
        });
        self.0.send(Backend::RowDescription(RowDescription::new(fields.collect())));
    }

    async fn rows(&mut self, rows: &Rows<'_>) -> Result<()> {
        let mut row = 0;
        while row < rows.count {
            self.0.flush_if_full().await?;
            self.0.append(|output| {
                while row < rows.count && output.len() < WRITE_BYTES {
                    data_row(rows, row, output)?;
                    row += 1;
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(())
    }

    fn complete(&mut self, tag: Option<&str>) -> Result<()> {
        self.0.send(match tag {
            Some(tag) => Backend::CommandComplete(CommandComplete::new(tag.to_owned())),
            None => Backend::EmptyQueryResponse(EmptyQueryResponse::new()),
        });
        Ok(())
    }

    fn notice(&mut self, severity: Severity, notice: &Error) {
        self.0.send(Backend::NoticeResponse(NoticeResponse::new(report(severity, notice))));
    }

    fn begin_copy_in(&mut self, binary: bool, columns: usize) {
        let formats = vec![binary.into(); columns];
        self.0.send(Backend::CopyInResponse(CopyInResponse::new(binary.into(), columns as i16, formats)));
    }

    async fn copy_in(&mut self) -> Result<Option<Bytes>> {
        self.0.flush().await?;
        loop {
            match self.0.receive().await? {
                Received::Message(Frontend::CopyData(chunk)) => return Ok(Some(chunk.data)),
                Received::Message(Frontend::CopyDone(_)) => return Ok(None),
                Received::Message(Frontend::CopyFail(failure)) => {
                    bail!(QueryCanceled, "COPY from stdin failed: {}", failure.message)
                }
                // Drivers send these after `Execute`, before they know that it starts a copy.
                Received::Message(Frontend::Flush(_) | Frontend::Sync(_)) => {}
                Received::Message(Frontend::Terminate(_)) => return Err(lost()),
                _ => bail!(ProtocolViolation, "unexpected message during COPY from stdin"),
            }
        }
    }

    fn begin_copy_out(&mut self, binary: bool, columns: usize) {
        let formats = vec![binary.into(); columns];
        self.0.send(Backend::CopyOutResponse(CopyOutResponse::new(binary.into(), columns as i16, formats)));
    }

    async fn copy_out(&mut self, row: &[u8]) -> Result<()> {
        self.0.append(|output| message(b'd', output, |output| output.extend_from_slice(row)))?;
        self.0.flush_if_full().await
    }

    fn end_copy_out(&mut self) {
        self.0.send(Backend::CopyDone(CopyDone::new()));
    }
}

/// Each value is written in place, and its length filled in after it.
fn data_row(rows: &Rows, row: usize, output: &mut Vec<u8>) -> Result<()> {
    message(b'D', output, |output| {
        output.extend_from_slice(&(rows.columns.len() as i16).to_be_bytes());
        for column in &rows.columns {
            output.extend_from_slice(&NULL_LENGTH);
            let start = output.len();
            if column.write(row, output) {
                let length = (output.len() - start) as i32;
                output[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
    })
}

fn message(kind: u8, output: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    let start = output.len();
    output.extend_from_slice(&[kind, 0, 0, 0, 0]);
    body(output);
    let Ok(length) = i32::try_from(output.len() - start - 1) else {
        output.truncate(start);
        bail!(ProgramLimitExceeded, "a row of more than 2 GiB cannot be sent");
    };
    output[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

fn report(severity: Severity, error: &Error) -> Vec<(u8, String)> {
    let position = error.position.map(|position| position.to_string());
    let fields = [
        (b'S', Some(severity.name())),
        (b'V', Some(severity.name())),
        (b'C', Some(error.state.code())),
        (b'M', Some(error.message.as_str())),
        (b'D', error.detail.as_deref()),
        (b'H', error.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', error.context.as_deref()),
    ];
    fields.into_iter().filter_map(|(code, text)| Some((code, terminable(text?)))).collect()
}

/// Text from a Parquet file may hold the zero byte that ends the protocol's strings.
fn terminable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
