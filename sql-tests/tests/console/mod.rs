//! The web console: its requests as HTTP, and its pages in a browser.

mod browser;
mod guards;
mod statements;

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::http::{Message, Sender};
use oribi_sql_tests::{Server, Trial};
use serde_json::{Value, json};

pub fn trials() -> Vec<Trial> {
    [browser::trials(), guards::trials(), statements::trials()].into_iter().flatten().collect()
}

/// Makes the requests that the page would.
struct Visitor {
    port: u16,
    token: String,
}

impl Visitor {
    fn anonymous(server: &Server) -> Visitor {
        Visitor { port: server.http_port(), token: String::new() }
    }

    fn log_in(server: &Server, user: &str, password: &str) -> Result<Visitor> {
        let visitor = Visitor::anonymous(server);
        let answer = visitor.events("login", json!({ "user": user, "password": password }))?;
        Ok(Visitor { token: answer[0]["token"].as_str().context("no token")?.to_owned(), ..visitor })
    }

    fn request(&self, path: &str, body: Value) -> Message {
        let request = Message::request("POST", self.port, &format!("/api/{path}"), body.to_string().into());
        request.with("content-type", "application/json").with("authorization", format!("Bearer {}", self.token))
    }

    fn send(&self, request: &Message) -> Result<Message> {
        Ok(Sender::new(self.port).send(request)?)
    }

    fn status(&self, request: &Message) -> Result<u16> {
        Ok(self.send(request)?.subject().parse()?)
    }

    /// The lines of an answer that must be 200.
    fn events(&self, path: &str, body: Value) -> Result<Vec<Value>> {
        let response = self.send(&self.request(path, body))?;
        let text = str::from_utf8(&response.body)?;
        ensure!(response.subject() == "200", "{}: {text}", response.start);
        Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    }

    fn sql(&self, sql: &str) -> Result<Vec<Value>> {
        self.events("sql", json!({ "sql": sql }))
    }

    fn view(&self, name: &str, arguments: &[&str]) -> Result<Vec<Value>> {
        self.events(&format!("view/{name}"), json!({ "arguments": arguments }))
    }
}

fn rows(events: &[Value]) -> Vec<&Value> {
    events.iter().filter_map(|event| event["rows"].as_array()).flatten().collect()
}

/// What the last event says went wrong, or null.
fn error(events: &[Value]) -> &Value {
    &events[events.len() - 1]["error"]
}
