//! Runs `console/test_console.py`, which drives the pages in headless Chromium.

use std::process::Command;

use anyhow::Result;
use libtest_mimic::Completion;
use oribi_sql_tests::{Server, Trial, output_of, pytest, workload};

pub fn trials() -> Vec<Trial> {
    vec![Trial::ignorable_test("console/browser", || {
        if output_of(Command::new("chromium").arg("--version")).is_err() {
            return Ok(Completion::ignored_with("no working `chromium` is on PATH"));
        }
        drive().map(|()| Completion::Completed).map_err(|error| format!("{error:#}").into())
    })]
}

fn drive() -> Result<()> {
    let server = Server::builder().lake(workload::named("tpch")?.test_lake()?).start()?;
    let url = ("CONSOLE_URL", format!("http://127.0.0.1:{}/", server.http_port()));
    pytest("console", "console", server.client_environment().into_iter().chain([url]))?;
    server.finish()
}
