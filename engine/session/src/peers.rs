//! What the sessions of one node may ask about those of the others.

use std::future::ready;
use std::sync::Arc;

use oribi_cluster::{Call, Cluster, Member};
use oribi_snapshot::Oid;
use serde::{Deserialize, Serialize};

use crate::Engine;
use crate::history::State;

/// The protocol's cancel request, for whichever node has the session.
#[derive(Serialize, Deserialize)]
pub struct CancelRequest {
    pub pid: i32,
    pub secret: i32,
}

impl Call for CancelRequest {
    const NAME: &str = "CancelRequest";
    type Reply = bool;
}

/// The caller has checked that its role may.
#[derive(Serialize, Deserialize)]
pub struct CancelStatement(pub u64);

impl Call for CancelStatement {
    const NAME: &str = "CancelStatement";
    type Reply = bool;
}

#[derive(Serialize, Deserialize)]
pub struct ListStatements;

impl Call for ListStatements {
    const NAME: &str = "ListStatements";
    type Reply = Vec<Statement>;
}

/// One that runs or is queued.
#[derive(Serialize, Deserialize)]
pub struct Statement {
    pub id: u64,
    pub user: Oid,
    pub user_name: Arc<str>,
    pub database: Arc<str>,
    pub pool: Option<Arc<str>>,
    pub wait_event: Option<String>,
    pub started: i64,
    pub duration_ms: f64,
    pub text: Box<str>,
}

pub fn answer(engine: &Arc<Engine>, cluster: &Cluster) {
    let [requests, cancels, lists] = [(); 3].map(|()| engine.clone());
    cluster.network.handle(move |CancelRequest { pid, secret }| ready(Ok(requests.cancel_here(pid, secret))));
    cluster.network.handle(move |CancelStatement(id)| {
        ready(Ok(cancels.backends().iter().any(|backend| backend.cancel_statement(id))))
    });
    cluster.network.handle(move |ListStatements| ready(Ok(statements(&lists))));
}

/// Blocks until each other node has replied or is lost.
pub fn ask<C: Call>(engine: &Engine, call: C) -> Vec<(Member, C::Reply)> {
    engine.cluster.as_ref().and_then(|cluster| cluster.membership.tell_peers(call).recv().ok()).unwrap_or_default()
}

pub fn statements(engine: &Engine) -> Vec<Statement> {
    let statements = engine.backends().into_iter().filter_map(|backend| {
        let record = backend.record()?;
        let status = record.status();
        let wait_event = backend.activity.lock().queued.map(str::to_owned);
        (status.state == State::Running).then(|| Statement {
            id: record.id,
            user: record.user,
            user_name: record.user_name.clone(),
            database: record.database.clone(),
            pool: status.pool,
            wait_event,
            started: record.started,
            duration_ms: status.duration.as_secs_f64() * 1e3,
            text: record.text.clone(),
        })
    });
    statements.collect()
}
