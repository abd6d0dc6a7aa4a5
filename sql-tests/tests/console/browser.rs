//! Runs `console/test_console.py`, which drives the pages in headless Chromium.

use std::process::Command;

use anyhow::Result;
use libtest_mimic::Completion;
use oribi_sql_tests::{Server, Trial, output_of, python, source_folder, workload};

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
    let mut pytest = python();
    pytest.args(["-m", "pytest", "--quiet", "--tb=short", "-p", "no:cacheprovider"]);
    pytest.current_dir(source_folder().join("console")).envs(server.client_environment());
    let output = pytest.env("CONSOLE_URL", format!("http://127.0.0.1:{}/", server.http_port())).output()?;
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    server.finish()
}
