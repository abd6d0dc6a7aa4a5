//! From a new socket to a session: TLS, the start-up message, and SCRAM-SHA-256.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use oribi_session::{Login, Session, Severity};
use oribi_types::{Error, Result, bail, error};
use pgwire::messages::startup::{Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup};
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend, ProtocolVersion};
use pgwire::tokio::server::negotiate_tls;
use tokio::net::TcpStream;

use super::Server;
use super::responder::Responder;
use super::socket::{Received, Socket};

/// Gives `None` for a cancel request, and for a client that was refused or was too slow.
pub async fn accept(server: &Server, stream: TcpStream) -> Option<(Socket, Session)> {
    let address = stream.peer_addr().ok()?;
    let login = async {
        let negotiated = negotiate_tls::<()>(stream, Some(server.tls.clone())).await.ok()??.into_parts();
        let socket = Socket::new(negotiated.io, negotiated.read_buf, server.max_message);
        match start(server, &socket, address).await {
            Ok(Some(session)) => return Some((socket, session)),
            Ok(None) => {}
            Err(error) => {
                log_refusal(address, &error);
                Responder(&socket).error(Severity::Fatal, &error);
            }
        }
        socket.close().await;
        None
    };
    tokio::time::timeout(server.login_timeout, login).await.ok()?
}

async fn start(server: &Server, socket: &Socket, address: SocketAddr) -> Result<Option<Session>> {
    let startup = match socket.receive().await? {
        Received::Message(Frontend::Startup(startup)) => startup,
        Received::Message(Frontend::CancelRequest(request)) => {
            if let Ok(secret) = request.secret_key.to_bytes()[..].try_into() {
                server.engine.cancel(request.pid, i32::from_be_bytes(secret));
            }
            return Ok(None);
        }
        _ => bail!(ProtocolViolation, "expected a startup message"),
    };
    let login = login(negotiate_version(socket, startup)?, address, socket.is_encrypted())?;
    if server.require_tls.applies_to(address) && !login.encrypted {
        let error = error!(InvalidAuthorizationSpecification, "this server requires TLS from {}", address.ip());
        return Err(error.with_hint("Connect with sslmode=require, or see the server's --require-tls."));
    }
    server.authenticator.authenticate(socket, &server.engine, &login.user).await?;
    socket.send(Backend::Authentication(Authentication::Ok));
    socket.trust();
    let session = server.engine.connect(login).await?;
    let backend = session.backend();
    socket.send(Backend::BackendKeyData(BackendKeyData::new(backend.pid, SecretKey::I32(backend.secret))));
    Ok(Some(session))
}

/// Settles on version 3.0 with no extensions, and gives the remaining parameters.
fn negotiate_version(socket: &Socket, startup: Startup) -> Result<BTreeMap<String, String>> {
    let (major, minor) = (startup.protocol_number_major, startup.protocol_number_minor);
    if major != 3 {
        bail!(FeatureNotSupported, "unsupported frontend protocol {major}.{minor}: server supports 3.0 to 3.0");
    }
    let (extensions, parameters): (BTreeMap<_, _>, _) =
        startup.parameters.into_iter().partition(|(name, _)| name.starts_with("_pq_."));
    if minor > 0 || !extensions.is_empty() {
        let newest = ProtocolVersion::PROTOCOL3_0.into();
        let refused = extensions.into_keys().collect();
        socket.send(Backend::NegotiateProtocolVersion(NegotiateProtocolVersion::new(newest, refused)));
    }
    Ok(parameters)
}

fn login(mut parameters: BTreeMap<String, String>, address: SocketAddr, encrypted: bool) -> Result<Login> {
    let mut take = |name: &str| parameters.remove(name).filter(|value| !value.is_empty());
    let Some(user) = take("user") else {
        bail!(InvalidAuthorizationSpecification, "no PostgreSQL user name specified in startup packet");
    };
    let database = take("database").unwrap_or_else(|| user.clone());
    if take("replication").is_some_and(|mode| !["false", "off", "no", "0"].contains(&mode.as_str())) {
        return Err(Error::unsupported("replication"));
    }
    let mut settings = option_settings(&take("options").unwrap_or_default())?;
    settings.extend(parameters);
    Ok(Login { user, database, settings, address: Some(address), encrypted, only_observes: false })
}

/// Reads `-c name=value` and `--name=value`, separated by spaces that no backslash precedes.
fn option_settings(options: &str) -> Result<Vec<(String, String)>> {
    let mut words = vec![String::new()];
    let mut characters = options.chars();
    while let Some(character) = characters.next() {
        let last = words.len() - 1;
        match character {
            '\\' => words[last].extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(String::new()),
            _ => words[last].push(character),
        }
    }
    let mut words = words.iter().map(String::as_str).filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let assignment = match word {
            "-c" => words.next(),
            _ => word.strip_prefix("-c").or(word.strip_prefix("--")),
        };
        let Some((name, value)) = assignment.and_then(|assignment| assignment.split_once('=')) else {
            bail!(SyntaxError, "invalid command-line argument for server process: {word}");
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Logs an error that says that a client is not who it claims, or may not log in.
pub fn log_refusal(address: SocketAddr, error: &Error) {
    if error.state.code().starts_with("28") {
        tracing::warn!(%address, error = ?error.message, "refused a login");
    }
}
