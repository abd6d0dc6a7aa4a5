//! Who gets into the console, and for how long.

use anyhow::{Result, ensure};
use oribi_sql_tests::http::Message;
use oribi_sql_tests::{PASSWORD, Server, Trial, eventually, output_of, python, trials};
use serde_json::json;

use super::{Visitor, error, rows};
use crate::server::{Background, ENDLESS};

pub fn trials() -> Vec<Trial> {
    trials!(
        "console/guards": needs_a_login, refuses_wrong_passwords, logins_end, logins_expire, refuses_other_sites,
        keeps_to_the_role, follows_require_tls,
    )
}

fn is_logged_in(visitor: &Visitor) -> Result<bool> {
    let status = visitor.status(&visitor.request("sql", json!({ "sql": "SELECT 1" })))?;
    ensure!([200, 401].contains(&status), "{status}");
    Ok(status == 200)
}

fn needs_a_login() -> Result<()> {
    let server = Server::builder().start()?;
    for token in [String::new(), "0".repeat(64)] {
        let visitor = Visitor { token, ..Visitor::anonymous(&server) };
        for path in ["sql", "view/queries", "view/cancel_query", "logout"] {
            assert_eq!(visitor.status(&visitor.request(path, json!({ "sql": "CREATE TABLE t ()" })))?, 401, "{path}");
        }
    }
    assert_eq!(server.connect()?.value("SELECT count(*) FROM oribi_tables")?, "0");
    server.finish()
}

fn refuses_wrong_passwords() -> Result<()> {
    let server = Server::builder().start()?;
    let roles = "CREATE USER ann PASSWORD 'pä ss'; CREATE USER blank; CREATE ROLE idle NOLOGIN PASSWORD 'i'";
    server.connect()?.execute(roles)?;
    let visitor = Visitor::anonymous(&server);
    let answer = |user: &str, password: &str| -> Result<String> {
        let response = visitor.send(&visitor.request("login", json!({ "user": user, "password": password })))?;
        Ok(format!("{} {}", response.subject(), str::from_utf8(&response.body)?).replace(user, "USER"))
    };
    let wrong = answer("ann", "pass")?;
    ensure!(wrong.starts_with("401") && wrong.contains("28P01"), "{wrong}");
    // The answer does not tell which roles exist.
    for (user, password) in [("oribi", "pä ss"), ("oribi", ""), ("nobody", PASSWORD), ("blank", "")] {
        assert_eq!(answer(user, password)?, wrong);
    }
    ensure!(answer("idle", "i")?.starts_with("401") && answer("ann", &"x".repeat(5000))?.starts_with("413"));
    ensure!(server.log().contains("refused a login") && !server.log().contains("pä ss"));
    assert_eq!(rows(&Visitor::log_in(&server, "ann", "pä ss")?.sql("SELECT current_user")?), [&json!(["ann"])]);
    server.finish()
}

fn logins_end() -> Result<()> {
    let server = Server::builder().start()?;
    let root = server.connect()?;
    root.execute("CREATE USER ann")?;
    for ending in
        ["ALTER USER ann PASSWORD 'b'", "ALTER USER ann NOLOGIN", "DROP USER ann; CREATE USER ann PASSWORD 'a'"]
    {
        root.execute("ALTER USER ann LOGIN PASSWORD 'a'")?;
        let ann = Visitor::log_in(&server, "ann", "a")?;
        ensure!(is_logged_in(&ann)?);
        root.execute(ending)?;
        ensure!(!is_logged_in(&ann)?, "{ending}");
    }

    let other = Visitor::log_in(&server, "oribi", PASSWORD)?;
    let logins = (0..33).map(|_| Visitor::log_in(&server, "ann", "a")).collect::<Result<Vec<_>>>()?;
    ensure!(!is_logged_in(&logins[0])? && is_logged_in(&logins[1])? && is_logged_in(&other)?);
    assert_eq!(other.status(&other.request("logout", json!({})))?, 204);
    ensure!(!is_logged_in(&other)?);
    server.finish()
}

fn logins_expire() -> Result<()> {
    let server = Server::builder().args(["--console-timeout", "1"]).start()?;
    let visitor = Visitor::log_in(&server, "oribi", PASSWORD)?;
    eventually("the login has expired", || Ok(!is_logged_in(&visitor)?))?;
    server.finish()
}

fn refuses_other_sites() -> Result<()> {
    let server = Server::builder().args(["--http-host", "oribi.example"]).start()?;
    let (visitor, port) = (Visitor::log_in(&server, "oribi", PASSWORD)?, server.http_port());
    let login = visitor.request("login", json!({ "user": "oribi", "password": PASSWORD }));
    for request in [login, visitor.request("sql", json!({ "sql": "SELECT 1" }))] {
        for (header, value, status) in [
            ("origin", format!("http://127.0.0.1:{port}"), 200),
            ("origin", "http://127.0.0.1:1".into(), 403),
            ("origin", "https://other.example".into(), 403),
            ("origin", "null".into(), 403),
            ("sec-fetch-site", "same-origin".into(), 200),
            ("sec-fetch-site", "same-site".into(), 403),
            ("sec-fetch-site", "cross-site".into(), 403),
            // All that a form can send.
            ("content-type", "text/plain".into(), 415),
            ("host", format!("localhost:{port}"), 200),
            ("host", format!("[::1]:{port}"), 200),
            ("host", "ORIBI.example".into(), 200),
            // A page whose own name has come to mean this server.
            ("host", format!("other.example:{port}"), 403),
            ("host", "localhost.other.example".into(), 403),
        ] {
            assert_eq!(visitor.status(&request.clone().with(header, &value))?, status, "{header}: {value}");
        }
    }
    let get = |path| Message::request("GET", port, path, Vec::new());
    assert_eq!(visitor.status(&get("/metrics").with("host", "node1:9187"))?, 200);
    let page = visitor.send(&get("/").with("sec-fetch-site", "cross-site"))?;
    let policy = page.header("content-security-policy").unwrap_or_default();
    ensure!(page.subject() == "200" && policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"));
    server.finish()
}

fn keeps_to_the_role() -> Result<()> {
    let server = Server::builder().start()?;
    let root = server.connect()?;
    root.execute("CREATE USER ann PASSWORD 'a'; CREATE USER bob PASSWORD 'b'; CREATE TABLE t AS SELECT 1")?;
    let running = Background::start(server.connect_as("ann", "a")?, ENDLESS, &root, "")?;
    let find = |column: &str| {
        root.value(&format!("SELECT {column} FROM oribi_queries WHERE user_name = 'ann' AND rows IS NULL"))
    };
    eventually("it is listed", || Ok(find("count(*)")? == "1"))?;
    let (id, pid) = (find("id")?, find("pid")?);

    let bob = Visitor::log_in(&server, "bob", "b")?;
    assert_eq!(error(&bob.sql("TABLE t")?)["code"], "42501");
    ensure!(rows(&bob.view("queries", &["", "generate_series", "false"])?).is_empty());
    ensure!(rows(&bob.view("query", &[&id])?).is_empty());
    assert_eq!(error(&bob.view("cancel_query", &[&id])?)["code"], "42501");
    assert_eq!(error(&bob.view("cancel_session", &[&pid])?)["code"], "42501");

    let ann = Visitor::log_in(&server, "ann", "a")?;
    assert_eq!(rows(&ann.view("queries", &["", "generate_series", "false"])?).len(), 1);
    assert_eq!(rows(&ann.view("query", &[&id])?).len(), 1);
    assert_eq!(rows(&ann.view("cancel_query", &[&id])?), [&json!(["t"])]);
    assert_eq!(running.outcome(), "57014");
    server.finish()
}

fn follows_require_tls() -> Result<()> {
    let server = Server::builder().args(["--require-tls", "all"]).start()?;
    let (visitor, port) = (Visitor::anonymous(&server), server.http_port());
    let page = visitor.send(&Message::request("GET", port, "/", Vec::new()))?;
    assert_eq!(page.header("location"), Some(&*format!("https://127.0.0.1:{port}/")));
    let login = json!({ "user": "oribi", "password": PASSWORD });
    assert_eq!(visitor.status(&visitor.request("login", login.clone()))?, 403);

    let script = "import http.client, ssl, sys
connection = http.client.HTTPSConnection('127.0.0.1', int(sys.argv[1]), context=ssl._create_unverified_context())
connection.request('POST', '/api/login', sys.argv[2], {'content-type': 'application/json'})
print(connection.getresponse().read().decode())";
    let answer = output_of(python().args(["-c", script, &port.to_string(), &login.to_string()]))?;
    ensure!(answer.contains("token"), "{answer}");
    server.finish()
}
