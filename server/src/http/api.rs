//! The requests that the console's page makes. Each posts JSON; statements are answered with [`events`](super::events).

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json};
use oribi_session::{Client, DATABASE, Login, SESSION_STACK_BYTES, Session, Severity, TransactionStatus};
use oribi_types::{Error, Result, SqlState, error};
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::events::{Events, report};
use super::listener::Peer;
use super::views::View;
use super::{Routes, Site};

const MAX_LOGIN_BYTES: usize = 4096;
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Of each result. The statement still runs to its end, so that it has its whole effect and the true count.
const MAX_SQL_ROWS: usize = 1000;
const MAX_VIEW_ROWS: usize = 10_000;

pub fn routes() -> Routes {
    Routes::new()
        .route("/logout", post(log_out))
        .route("/sql", post(sql))
        .route("/view/{name}", post(view))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .route("/login", post(log_in).layer(DefaultBodyLimit::max(MAX_LOGIN_BYTES)))
}

pub struct Refusal(pub StatusCode, pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let status = match error.state {
            SqlState::InvalidPassword | SqlState::InvalidAuthorizationSpecification => StatusCode::UNAUTHORIZED,
            SqlState::InsufficientPrivilege => StatusCode::FORBIDDEN,
            SqlState::InvalidCatalogName | SqlState::UndefinedObject => StatusCode::NOT_FOUND,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Refusal(status, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(report(Severity::Error, &self.1))).into_response()
    }
}

/// Someone who is logged in.
struct Caller {
    token: String,
    user: String,
}

impl FromRequestParts<Arc<Site>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Caller, Refusal> {
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = header.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default().to_owned();
        Ok(Caller { user: site.logins.user(&token).await?, token })
    }
}

fn login(user: String, database: Option<String>, peer: Peer) -> Login {
    Login {
        user,
        database: database.unwrap_or_else(|| DATABASE.to_owned()),
        settings: vec![("application_name".to_owned(), "console".to_owned())],
        address: Some(peer.address),
        encrypted: peer.encrypted,
        only_observes: false,
    }
}

#[derive(Deserialize)]
struct LoginRequest {
    user: String,
    password: String,
    database: Option<String>,
}

async fn log_in(
    State(site): State<Arc<Site>>,
    Extension(peer): Extension<Peer>,
    Json(request): Json<LoginRequest>,
) -> Result<Response, Refusal> {
    let token = site.logins.log_in(login(request.user, request.database, peer), request.password).await;
    let token = token.inspect_err(|error| crate::protocol::log_refusal(peer.address, error))?;
    Ok(Json(json!({ "token": token })).into_response())
}

async fn log_out(State(site): State<Arc<Site>>, caller: Caller) -> StatusCode {
    site.logins.log_out(&caller.token);
    StatusCode::NO_CONTENT
}

#[derive(Deserialize)]
struct SqlRequest {
    sql: String,
    database: Option<String>,
}

async fn sql(
    State(site): State<Arc<Site>>,
    Extension(peer): Extension<Peer>,
    caller: Caller,
    Json(request): Json<SqlRequest>,
) -> Result<Response, Refusal> {
    in_session(site, login(caller.user, request.database, peer), MAX_SQL_ROWS, async move |session, events| {
        session.script(&request.sql, events).await?;
        if session.ready() != TransactionStatus::Idle {
            let warning = error!(ActiveSqlTransaction, "the transaction was left open, and is rolled back");
            events.notice(Severity::Warning, &warning.with_hint("Each run has a session of its own: end with COMMIT."));
        }
        Ok(())
    })
    .await
}

#[derive(Deserialize)]
struct ViewRequest {
    #[serde(default)]
    arguments: Vec<String>,
    database: Option<String>,
}

async fn view(
    State(site): State<Arc<Site>>,
    Extension(peer): Extension<Peer>,
    Path(name): Path<String>,
    caller: Caller,
    Json(request): Json<ViewRequest>,
) -> Result<Response, Refusal> {
    let view = View::named(&name)?;
    let login = view.adapt(login(caller.user, request.database, peer));
    let work =
        async move |session: &mut Session, events: &mut Events| view.run(&request.arguments, session, events).await;
    in_session(site, login, MAX_VIEW_ROWS, work).await
}

/// Does `work` in a new session, on a thread of its own as every session needs. It stops if the client goes away.
async fn in_session(
    site: Arc<Site>,
    login: Login,
    max_rows: usize,
    work: impl AsyncFnOnce(&mut Session, &mut Events) -> Result<()> + Send + 'static,
) -> Result<Response, Refusal> {
    let (lines, mut received) = mpsc::unbounded_channel();
    let (connected, outcome) = tokio::sync::oneshot::channel();
    let serve = async move || {
        let mut session = match site.engine.connect(login).await {
            Ok(session) => session,
            Err(error) => return drop(connected.send(Err(error))),
        };
        drop(connected.send(Ok(())));
        let backend = session.backend().clone();
        let mut events = Events::start(lines.clone(), backend.clone(), max_rows);
        let hang_up = async {
            lines.closed().await;
            backend.terminate(crate::protocol::lost());
            std::future::pending().await
        };
        let outcome = tokio::select! {
            never = hang_up => never,
            outcome = work(&mut session, &mut events) => outcome,
        };
        drop(session);
        events.end(outcome);
    };
    let (runtime, thread) = (Handle::current(), std::thread::Builder::new().name("console".into()));
    let started = thread.stack_size(SESSION_STACK_BYTES).spawn(move || runtime.block_on(serve()));
    started.map_err(|cause| error!(OutOfMemory, "could not start a session's thread: {cause}"))?;
    outcome.await.map_err(Error::internal)??;
    let body = futures::stream::poll_fn(move |task| received.poll_recv(task).map(|line| line.map(Ok::<_, Infallible>)));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(body)).into_response())
}
