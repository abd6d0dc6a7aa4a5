//! HTTP and HTTPS on one port.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pgwire::tokio::TlsAcceptor;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::protocol::ACCEPT_RETRY;

/// Past it, clients wait in the kernel's queue, and so leave file descriptors for queries.
const MAX_CONNECTIONS: usize = 256;
/// For a handshake, for a request's head, for its body, and between requests.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// The first byte of a TLS handshake, with which no HTTP method begins.
const TLS_HANDSHAKE: u8 = 0x16;

#[derive(Clone, Copy)]
pub struct Peer {
    pub address: SocketAddr,
    pub encrypted: bool,
}

pub async fn accept(listener: TcpListener, tls: TlsAcceptor, routes: Router) {
    let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, address)) => {
                let (tls, routes, mut http) = (tls.clone(), routes.clone(), http1::Builder::new());
                // Idle browsers may hold only half of the places, so that a probe of `/health` finds one.
                http.keep_alive(connections.available_permits() > MAX_CONNECTIONS / 2);
                http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
                tokio::spawn(async move {
                    if let Err(error) = converse(stream, tls, http, routes).await {
                        tracing::debug!(%address, %error, "an HTTP connection ended");
                    }
                    drop(permit);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept an HTTP connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, tls: TlsAcceptor, http: http1::Builder, routes: Router) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    timeout(PATIENCE, stream.peek(&mut first)).await??;
    let encrypted = first == [TLS_HANDSHAKE];
    let service = TowerToHyperService::new(routes.layer(Extension(Peer { address: stream.peer_addr()?, encrypted })));
    if encrypted {
        http.serve_connection(TokioIo::new(timeout(PATIENCE, tls.accept(stream)).await??), service).await?;
    } else {
        http.serve_connection(TokioIo::new(stream), service).await?;
    }
    Ok(())
}
