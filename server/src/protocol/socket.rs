//! Messages in and out of one socket, buffered both ways.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use oribi_types::{Error, Result, bail, error};
use pgwire::messages::{DecodeContext, PgWireBackendMessage, PgWireFrontendMessage, ProtocolVersion};
use pgwire::tokio::server::MaybeTls;
use tokio::io::{AsyncReadExt, AsyncWrite};

const READ_BYTES: usize = 16 * 1024;
/// How much is read ahead of a running statement while watching for the client to leave.
const READ_AHEAD_BYTES: usize = 1024 * 1024;
/// A message's type and length.
const HEADER_BYTES: usize = 5;
/// Output is written once there is this much of it, and otherwise at the end of a response.
pub const WRITE_BYTES: usize = 128 * 1024;

/// Shared by the futures of one connection: the statement that writes, and the watch for a hang-up.
/// Every future here may be dropped at any await without losing or repeating a byte.
pub struct Socket {
    stream: RefCell<MaybeTls>,
    input: RefCell<BytesMut>,
    context: RefCell<DecodeContext>,
    max_message: usize,
    output: RefCell<Vec<u8>>,
    /// How much of `output` is whole messages, and how much of that has been written.
    whole: Cell<usize>,
    written: Cell<usize>,
}

/// A message, or the reason why one that was framed correctly cannot be taken.
pub enum Received {
    Message(PgWireFrontendMessage),
    Invalid { kind: u8, error: Error },
}

impl Socket {
    /// Takes over a stream whose next message is the start-up or a cancel request.
    pub fn new(stream: MaybeTls, input: BytesMut, max_message: usize) -> Self {
        let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        context.awaiting_frontend_ssl = false;
        context.authentication_in_progress = true;
        Socket {
            stream: RefCell::new(stream),
            input: RefCell::new(input),
            context: RefCell::new(context),
            max_message,
            output: RefCell::default(),
            whole: Cell::new(0),
            written: Cell::new(0),
        }
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(*self.stream.borrow(), MaybeTls::Tls(_))
    }

    /// Lifts the small limit on the messages of a client that has not logged in.
    pub fn trust(&self) {
        self.context.borrow_mut().authentication_in_progress = false;
    }

    /// An error here ends the connection.
    pub async fn receive(&self) -> Result<Received> {
        // Every poll decodes first, since `closed` may have read the message meanwhile.
        poll_fn(|task| {
            loop {
                if let Some(received) = self.decode()? {
                    return Poll::Ready(Ok(received));
                }
                ready!(self.poll_read(task))?;
            }
        })
        .await
    }

    fn decode(&self) -> Result<Option<Received>> {
        let (mut input, mut context) = (self.input.borrow_mut(), self.context.borrow_mut());
        if !context.awaiting_frontend_startup && input.len() >= HEADER_BYTES {
            let (kind, length) = (input[0], (&input[1..]).get_u32() as usize);
            if length > self.max_message {
                let error = error!(ProtocolViolation, "a message of {length} bytes is too large");
                return Err(error.with_hint(format!("The server's --max-message is {} bytes.", self.max_message)));
            }
            if let Some(Err(error)) = input.get(HEADER_BYTES..=length).map(|body| check_sql_encoding(kind, body)) {
                input.advance(1 + length);
                return Ok(Some(Received::Invalid { kind, error }));
            }
        }
        let buffered = input.len();
        let message = PgWireFrontendMessage::decode(&mut input, &context);
        // One huge message must not pin its memory for the life of the connection.
        if buffered - input.len() > READ_AHEAD_BYTES {
            *input = BytesMut::from(&input[..]);
        }
        let message = message.map_err(|cause| error!(ProtocolViolation, "invalid frontend message: {cause}"))?;
        context.awaiting_frontend_startup &= message.is_none();
        Ok(message.map(Received::Message))
    }

    fn poll_read(&self, task: &mut Context) -> Poll<Result<()>> {
        let (mut stream, mut input) = (self.stream.borrow_mut(), self.input.borrow_mut());
        input.reserve(READ_BYTES);
        Poll::Ready(match ready!(pin!(stream.read_buf(&mut *input)).poll(task)) {
            Ok(1..) => Ok(()),
            _ => Err(lost()),
        })
    }

    /// Completes when the client hangs up. What it sends meanwhile is kept for [`receive`](Self::receive).
    pub async fn closed(&self) {
        poll_fn(|task| {
            while self.input.borrow().len() < READ_AHEAD_BYTES {
                if ready!(self.poll_read(task)).is_err() {
                    return Poll::Ready(());
                }
            }
            Poll::Pending
        })
        .await
    }

    /// Buffers a message.
    pub fn send(&self, message: PgWireBackendMessage) {
        let mut encoded = BytesMut::with_capacity(128);
        match message.encode(&mut encoded) {
            Ok(()) => self.append(|output| output.extend_from_slice(&encoded)),
            Err(error) => tracing::error!(%error, "could not encode a message"),
        }
    }

    /// Buffers the whole messages that `write` appends. If it panics, none of them is sent.
    pub fn append<T>(&self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut output = self.output.borrow_mut();
        output.truncate(self.whole.get());
        let result = write(&mut output);
        self.whole.set(output.len());
        result
    }

    pub async fn flush_if_full(&self) -> Result<()> {
        if self.whole.get() < WRITE_BYTES { Ok(()) } else { self.flush().await }
    }

    pub async fn flush(&self) -> Result<()> {
        poll_fn(|task| self.poll_flush(task)).await
    }

    fn poll_flush(&self, task: &mut Context) -> Poll<Result<()>> {
        let (mut stream, mut output) = (self.stream.borrow_mut(), self.output.borrow_mut());
        while self.written.get() < self.whole.get() {
            match ready!(Pin::new(&mut *stream).poll_write(task, &output[self.written.get()..self.whole.get()])) {
                Ok(written @ 1..) => self.written.set(self.written.get() + written),
                _ => return Poll::Ready(Err(lost())),
            }
        }
        output.clear();
        // One huge value must not pin its memory for the life of the connection.
        output.shrink_to(4 * WRITE_BYTES);
        self.whole.set(0);
        self.written.set(0);
        Pin::new(&mut *stream).poll_flush(task).map_err(|_| lost())
    }

    /// Writes what is buffered and ends the stream.
    pub async fn close(&self) {
        if self.flush().await.is_ok() {
            let _ = poll_fn(|task| Pin::new(&mut *self.stream.borrow_mut()).poll_shutdown(task)).await;
        }
    }
}

pub fn lost() -> Error {
    error!(ConnectionFailure, "connection to client lost")
}

/// `pgwire` would replace bad bytes in a statement, and so run another one than was sent.
fn check_sql_encoding(kind: u8, body: &[u8]) -> Result<()> {
    let strings = match kind {
        b'Q' => 1,
        b'P' => 2,
        b'F' => bail!(FeatureNotSupported, "the function call protocol is not supported"),
        _ => 0,
    };
    body.split(|&byte| byte == 0).take(strings).try_for_each(|text| oribi_types::text::from_utf8(text).map(drop))
}
