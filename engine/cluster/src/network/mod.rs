//! Connections between nodes: gRPC over mutual TLS.

mod blob;
mod call;
mod trust;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use oribi_types::{Error, Result, error};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Server, ServerTlsConfig};
use uuid::Uuid;

pub use self::blob::Blob;
pub use self::call::Call;
use self::call::Handlers;
pub use self::trust::Secret;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// Heartbeats notice a lost node much sooner. This only closes its connections, and frees what they hold.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// What a stream that nobody reads may hold at its receiver.
const STREAM_WINDOW: u32 = 2 << 20;
/// The most that HTTP/2 allows, so that stalled streams do not take the window from the others.
const CONNECTION_WINDOW: u32 = i32::MAX as u32;
const FRAME_BYTES: u32 = 256 << 10;
/// Cancelling a query resets all of its streams at once, which HTTP/2 servers take for an attack beyond this many.
const MAX_RESET_STREAMS: usize = 100_000;

/// Each has a connection of its own, so that it never queues behind a bulkier one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Heartbeats,
    Calls,
    Streams,
}

pub struct Network {
    client_tls: ClientTlsConfig,
    server_tls: ServerTlsConfig,
    channels: Mutex<HashMap<(String, Lane), Channel>>,
    handlers: Handlers,
    /// Connections live on this runtime, whichever one uses them.
    pub(crate) io: Handle,
}

impl Network {
    pub(crate) fn new(secret: &Secret, warehouse: Uuid) -> Result<Arc<Network>> {
        let (client_tls, server_tls) = secret.tls(warehouse)?;
        let (channels, handlers) = Default::default();
        Ok(Arc::new(Network { client_tls, server_tls, channels, handlers, io: Handle::current() }))
    }

    /// Answers calls, and the services in `routes`, for as long as the process lives.
    pub(crate) fn serve(&self, listener: TcpListener, routes: Routes) -> Result<()> {
        let server = Server::builder()
            .tls_config(self.server_tls.clone().timeout(CONNECT_LIMIT))
            .map_err(Error::internal)?
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .http2_max_pending_accept_reset_streams(Some(MAX_RESET_STREAMS))
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .add_routes(routes.add_service(self.handlers.clone()));
        self.io.spawn(async {
            if let Err(error) = server.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))).await {
                tracing::error!(%error, "stopped listening for other nodes");
            }
        });
        Ok(())
    }

    /// Answers the calls of one type from now on. A handler is dropped if its caller gives up.
    pub fn handle<C: Call, F>(&self, handler: impl Fn(C) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        self.handlers.add(handler);
    }

    /// Fails with the handler's error, or with 58000 if the node cannot be reached.
    /// [`Membership::call`](crate::Membership::call) also gives up on a node that hangs.
    pub async fn call<C: Call>(&self, address: &str, call: &C) -> Result<C::Reply> {
        call::send(self.lane(address, Lane::Calls)?, address, call).await
    }

    pub(crate) async fn heartbeat<C: Call>(&self, address: &str, call: &C) -> Result<C::Reply> {
        call::send(self.lane(address, Lane::Heartbeats)?, address, call).await
    }

    /// The channel for streams of rows. It connects when it is first used, and again after a failure.
    pub fn channel(&self, address: &str) -> Result<Channel> {
        self.lane(address, Lane::Streams)
    }

    /// Has later requests connect afresh.
    pub(crate) fn disconnect(&self, address: &str) {
        self.channels.lock().retain(|(to, _), _| to != address);
    }

    fn lane(&self, address: &str, lane: Lane) -> Result<Channel> {
        let (mut channels, key) = (self.channels.lock(), (address.to_owned(), lane));
        if let Some(channel) = channels.get(&key) {
            return Ok(channel.clone());
        }
        let endpoint = Endpoint::from_shared(format!("https://{address}"))
            .and_then(|endpoint| endpoint.tls_config(self.client_tls.clone().timeout(CONNECT_LIMIT)))
            .map_err(|cause| error!(SystemError, "cannot connect to a node at \"{address}\": {cause}"))?
            .connect_timeout(CONNECT_LIMIT)
            .tcp_nodelay(true)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .http2_max_concurrent_reset_streams(MAX_RESET_STREAMS)
            .http2_max_local_error_reset_streams(None)
            .http2_keep_alive_interval(KEEP_ALIVE);
        let _entered = self.io.enter();
        Ok(channels.entry(key).or_insert(endpoint.connect_lazy()).clone())
    }
}
