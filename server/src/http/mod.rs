//! What `--http` serves: `/health`, `/metrics`, and the web console.
//!
//! The console is a page ([`assets`]) that posts to a small [`api`]. Each request gets an ordinary session of the role
//! that logged in, and either runs that user's SQL or reads a system view, so the console decides no privilege itself.

mod api;
mod assets;
mod events;
mod guard;
mod listener;
mod logins;
mod views;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use oribi_session::Engine;
use pgwire::tokio::TlsAcceptor;
use tokio::net::TcpListener;

use self::guard::Guard;
use self::logins::Logins;
use crate::cli::options::ServerOptions;
use crate::protocol::Authenticator;

pub struct Site {
    engine: Arc<Engine>,
    guard: Guard,
    logins: Logins,
}

impl Site {
    pub fn new(engine: Arc<Engine>, authenticator: Arc<Authenticator>, options: &ServerOptions) -> Site {
        let logins = Logins::new(engine.clone(), authenticator, options.console_timeout);
        Site { engine, guard: Guard::new(options), logins }
    }

    pub async fn serve(self, listener: TcpListener, tls: TlsAcceptor) {
        let site = Arc::new(self);
        let console = assets::routes().nest("/api", api::routes());
        let console = console.route_layer(middleware::from_fn_with_state(site.clone(), guard::protect));
        let routes = console.route("/health", get(health)).route("/metrics", get(metrics));
        listener::accept(listener, tls, routes.with_state(site)).await
    }
}

type Routes = Router<Arc<Site>>;

async fn health(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    if site.engine.is_draining() { (StatusCode::SERVICE_UNAVAILABLE, "draining\n") } else { (StatusCode::OK, "ok\n") }
}

async fn metrics() -> Response {
    match prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()) {
        Ok(text) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
