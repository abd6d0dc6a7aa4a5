//! `oribi serve`: listens, says how to connect, and drains on a signal.

use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use oribi_session::{ClusterConfig, ClusterSecret, Config, DATABASE, DEFAULT_GROUP, Engine, SUPERUSER};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::cli::options::{ServerOptions, reread_pools};
use crate::cli::progress;
use crate::password::{self, Password, Source};
use crate::protocol::{Authenticator, Server};
use crate::{http, tls};

pub async fn run(options: ServerOptions, locations: Vec<String>, sample_query: Option<&str>) -> Result<ExitCode> {
    // Whatever can be refused at once is, before the lake is read.
    let listener = listen(&options.listen, "--listen").await?;
    let http_listener = listen(&options.http, "--http").await?;
    let tls = tls::load(options.tls_cert.as_deref(), options.tls_key.as_deref())?;
    let password = password::load(options.password_file.clone())?;
    let config = Config {
        refresh_interval: Some(options.refresh_interval).filter(|interval| !interval.is_zero()),
        max_connections: options.max_connections.get(),
        pools: options.pool.clone(),
        cluster: cluster(&options).await?,
        ..options.engine.config(locations, Some(options.warehouse.clone()))
    };
    let engine = progress::during("Finding tables", Engine::open(config)).await?;

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let greeting = greeting(listener.local_addr()?, http_listener.local_addr()?, &password, sample_query);
    let authenticator = Authenticator::new(&password.text, &tls.certificates).context("cannot use --tls-cert")?;
    let authenticator = Arc::new(authenticator);
    let site = http::Site::new(engine.clone(), authenticator.clone(), &options);
    let server = Server::new(engine.clone(), tls.acceptor, authenticator, &options);
    tokio::spawn(reload(signal(SignalKind::hangup())?, engine.clone()));
    tokio::spawn(site.serve(http_listener, tls.https));
    // It keeps accepting while it drains: cancel requests still count, and logins are told why they fail.
    tokio::spawn(Arc::new(server).accept(listener));
    // Nobody reading the greeting is no reason not to serve.
    let _ = std::io::stdout().write_all(greeting.as_bytes());

    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {
            tracing::info!("draining: running statements and open transactions may finish");
            tokio::select! {
                _ = tokio::time::timeout(options.drain_timeout, engine.drain()) => {}
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        }
    }
    engine.shut_down().await;
    Ok(ExitCode::SUCCESS)
}

async fn cluster(options: &ServerOptions) -> Result<Option<ClusterConfig>> {
    let Some(address) = &options.cluster_listen else {
        let is_plain = options.group == DEFAULT_GROUP && options.cluster_advertise.is_none();
        ensure!(is_plain, "--group and --cluster-advertise need --cluster-listen");
        return Ok(None);
    };
    Ok(Some(ClusterConfig {
        secret: ClusterSecret::from_environment()?,
        listener: listen(address, "--cluster-listen").await?,
        advertise: options.cluster_advertise.clone(),
        group: options.group.clone(),
        cache_folder: options.engine.cache_folders().remove(0),
        cost_per_thread: options.cost_per_thread,
    }))
}

async fn reload(mut hangup: Signal, engine: Arc<Engine>) {
    while hangup.recv().await.is_some() {
        match reread_pools() {
            Ok(pools) => {
                engine.configure_pools(pools);
                tracing::info!("read the pools again");
            }
            Err(error) => tracing::warn!("the pools stay as they were: {error:#}"),
        }
    }
}

async fn listen(address: &str, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|cause| match cause.kind() {
        ErrorKind::AddrInUse => anyhow!("{address} is taken by another program; choose another address with {flag}"),
        _ => anyhow!("cannot listen on {address}: {cause}; {flag} takes HOST:PORT"),
    })
}

fn greeting(address: SocketAddr, http: SocketAddr, password: &Password, sample_query: Option<&str>) -> String {
    let reachable = |address: SocketAddr| match address.ip().is_unspecified() {
        true => (Ipv4Addr::LOCALHOST, address.port()).into(),
        false => address,
    };
    let psql = |secret: &str| format!("psql 'postgresql://{SUPERUSER}{secret}@{}/{DATABASE}'", reachable(address));
    let connect = match &password.source {
        Source::Environment => format!("Connect with:\n  PGPASSWORD=\"$ORIBI_PASSWORD\" {}", psql("")),
        Source::File(file) => {
            let quoted = file.display().to_string().replace('\'', r"'\''");
            format!("Connect with:\n  PGPASSWORD=\"$(cat '{quoted}')\" {}", psql(""))
        }
        Source::Generated(file) => {
            let line = psql(&format!(":{}", password.text));
            format!("A new password is kept in {}. Connect with:\n  {line}", file.display())
        }
    };
    let sample = sample_query.map(|query| format!("\nThen try:\n  {query}\n")).unwrap_or_default();
    let console = format!("Or open the console, as {SUPERUSER} with the same password:\n  http://{}/", reachable(http));
    format!("PostgreSQL protocol on {address}\nHTTP on {http}\n\n{connect}\n{console}\n{sample}")
}
