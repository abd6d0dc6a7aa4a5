//! What the SQL box and the pages are answered.

use std::net::{Ipv4Addr, TcpStream};

use anyhow::{Result, ensure};
use oribi_sql_tests::{Cluster, PASSWORD, Server, Trial, eventually, trials};
use serde_json::{Value, json};

use super::{Visitor, error, rows};
use crate::server::{Background, ENDLESS};

pub fn trials() -> Vec<Trial> {
    trials!("console/statements": runs_scripts, bounds_results, stops_when_the_client_goes, looks_leave_no_trace, reaches_other_nodes)
}

fn serve() -> Result<(Server, Visitor)> {
    let server = Server::builder().start()?;
    let visitor = Visitor::log_in(&server, "oribi", PASSWORD)?;
    Ok((server, visitor))
}

fn tags(events: &[Value]) -> Vec<&str> {
    events.iter().filter_map(|event| event["tag"].as_str()).collect()
}

fn runs_scripts() -> Result<()> {
    let (server, visitor) = serve()?;
    let events = visitor.sql("CREATE TABLE t AS VALUES ('é', NULL);\nTABLE t; SELECT nope; DROP TABLE t")?;
    assert_eq!((tags(&events), rows(&events)), (vec!["SELECT 1", "SELECT 1"], vec![&json!(["é", null])]));
    assert_eq!((&error(&events)["code"], &error(&events)["position"]), (&json!("42703"), &json!(55)));

    let events = visitor.sql("BEGIN; DELETE FROM t")?;
    ensure!(events.iter().any(|event| event["notice"]["code"] == "25001"), "{events:?}");
    assert_eq!(rows(&visitor.sql("COPY t TO STDOUT (FORMAT csv)")?), [&json!(["é,"])]);
    assert_eq!(error(&visitor.sql("COPY t FROM STDIN")?)["code"], "0A000");
    let elsewhere = visitor.request("sql", json!({ "sql": "TABLE t", "database": "missing" }));
    assert_eq!(visitor.status(&elsewhere)?, 404);
    server.finish()
}

fn bounds_results() -> Result<()> {
    let (server, visitor) = serve()?;
    visitor.sql("CREATE TABLE t (n int)")?;
    let events = visitor.sql("INSERT INTO t SELECT generate_series(1, 5000) RETURNING n; SELECT count(*) FROM t")?;
    assert_eq!((tags(&events), rows(&events).len()), (vec!["INSERT 0 5000", "SELECT 1"], 1001));
    assert_eq!(rows(&events)[1000], &json!(["5000"]));

    let events = visitor.sql("SELECT repeat('x', 1100000 + n) FROM generate_series(1, 20) n")?;
    ensure!(events[events.len() - 1]["cut"] == true && (14..=16).contains(&rows(&events).len()));
    ensure!(rows(&events)[0][0].as_str().is_some_and(|text| text.ends_with("x…")));
    server.finish()
}

fn stops_when_the_client_goes() -> Result<()> {
    let (server, visitor) = serve()?;
    let client = server.connect()?;
    for sql in [ENDLESS, "SELECT generate_series(1, 1000000000000000)"] {
        let state = format!("SELECT coalesce(max(state), '') FROM oribi_queries WHERE query = '{sql}' AND has_plan");
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, server.http_port()))?;
        visitor.request("sql", json!({ "sql": sql })).write(&mut stream)?;
        eventually("it runs", || Ok(client.value(&state)? == "running"))?;
        drop(stream);
        eventually("it has stopped", || Ok(client.value(&state)? == "cancelled"))?;
    }
    eventually("its session has ended", || Ok(server.metric("oribi_connections")? == 1.0))?;
    server.finish()
}

fn looks_leave_no_trace() -> Result<()> {
    let (server, visitor) = serve()?;
    assert_eq!(rows(&visitor.view("pools", &[])?).len(), 1);
    assert_eq!(error(&visitor.view("query", &["1; SELECT 2"])?)["code"], "22P02");
    assert_eq!(visitor.status(&visitor.request("view/missing", json!({})))?, 404);
    assert_eq!(server.metric("oribi_query_duration_seconds_count")?, 0.0);
    visitor.view("cancel_query", &["99"])?;
    let recorded = server.connect()?.lines("SELECT query FROM oribi_queries WHERE application = 'console'")?;
    assert_eq!(recorded, ["SELECT oribi_cancel_query($1::bigint) AS cancelled"]);
    server.finish()
}

fn reaches_other_nodes() -> Result<()> {
    let cluster = Cluster::start(Server::builder(), 2)?;
    let visitor = Visitor::log_in(&cluster[0], "oribi", PASSWORD)?;
    let start = |node: &Server| Background::start(node.connect()?, ENDLESS, &node.connect()?, "");
    let (here, there) = (start(&cluster[0])?, start(&cluster[1])?);
    eventually("it is listed", || Ok(rows(&visitor.view("elsewhere", &[])?).len() == 1))?;
    visitor.view("cancel_query", &[rows(&visitor.view("elsewhere", &[])?)[0][1].as_str().unwrap_or_default()])?;
    assert_eq!(there.outcome(), "57014");
    here.cancel(&cluster[0].connect()?)?;
    cluster.finish()
}
