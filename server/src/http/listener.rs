//! HTTP and HTTPS on one port.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pgwire::tokio::TlsAcceptor;
use tokio::io::{AsyncRead, AsyncWrite};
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
                let (tls, routes) = (tls.clone(), routes.clone());
                tokio::spawn(async move {
                    if let Err(error) = connect(stream, address, tls, routes).await {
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

async fn connect(stream: TcpStream, address: SocketAddr, tls: TlsAcceptor, routes: Router) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    timeout(PATIENCE, stream.peek(&mut first)).await??;
    let encrypted = first == [TLS_HANDSHAKE];
    let routes = routes.layer(Extension(Peer { address, encrypted }));
    if encrypted {
        converse(timeout(PATIENCE, tls.accept(stream)).await??, routes).await
    } else {
        converse(stream, routes).await
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) -> anyhow::Result<()> {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    Ok(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await?)
}
