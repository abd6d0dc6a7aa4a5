//! PostgreSQL's protocol. `pgwire` gives the messages, the TLS negotiation and SCRAM; the
//! conversation is led here, so that results stream and each response takes one write.
//!
//! Each connection has a thread with its own event loop. A request wakes that thread directly, and
//! however long it then plans or encodes, no other connection, login or scrape waits for it.

mod authenticator;
mod connection;
mod login;
mod responder;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use oribi_session::{Engine, SESSION_STACK_BYTES};
use pgwire::tokio::TlsAcceptor;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::cli::options::{RequireTls, ServerOptions};
pub use authenticator::{Authenticator, Credential};
pub use login::log_refusal;
pub use socket::lost;

/// Sockets allowed beyond `--max-connections`, for those that are logging in or cancelling.
const SPARE_SOCKETS: usize = 256;
/// The pause after a failed `accept`, which is most often a lack of file descriptors.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Server {
    engine: Arc<Engine>,
    tls: TlsAcceptor,
    require_tls: RequireTls,
    authenticator: Arc<Authenticator>,
    max_message: usize,
    login_timeout: Duration,
    sockets: Arc<Semaphore>,
    /// The runtime that storage requests share.
    io: Handle,
}

impl Server {
    pub fn new(
        engine: Arc<Engine>,
        tls: TlsAcceptor,
        authenticator: Arc<Authenticator>,
        options: &ServerOptions,
    ) -> Self {
        let sockets = options.max_connections.get().saturating_add(SPARE_SOCKETS).min(Semaphore::MAX_PERMITS);
        Server {
            engine,
            tls,
            require_tls: options.require_tls,
            authenticator,
            max_message: options.max_message.as_u64() as usize,
            login_timeout: options.login_timeout,
            sockets: Arc::new(Semaphore::new(sockets)),
            io: Handle::current(),
        }
    }

    pub async fn accept(self: Arc<Self>, listener: TcpListener) {
        // Past the limit, clients wait in the kernel's queue.
        while let Ok(permit) = self.sockets.clone().acquire_owned().await {
            let server = self.clone();
            let started = listener.accept().await.and_then(|(stream, _)| stream.into_std()).and_then(|stream| {
                std::thread::Builder::new().name("session".into()).stack_size(SESSION_STACK_BYTES).spawn(move || {
                    if let Err(error) = server.run(stream) {
                        tracing::warn!(%error, "could not start a connection");
                    }
                    drop(permit);
                })
            });
            if let Err(error) = started {
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }

    fn run(&self, stream: std::net::TcpStream) -> std::io::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
            let stream = TcpStream::from_std(stream)?;
            // Only the socket belongs to this thread's loop: tasks and timers may outlive it.
            let _shared = self.io.enter();
            if let Some((socket, session)) = login::accept(self, stream).await {
                connection::converse(&socket, session).await;
            }
            Ok(())
        })
    }
}
