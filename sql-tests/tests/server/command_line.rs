//! `oribi sql`, `oribi demo`, and where options come from.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use oribi_sql_tests::http::{Listener, Message};
use oribi_sql_tests::{Server, Trial, oribi_binary, output_of, trials};
use tempfile::tempdir;

use super::eventually;

pub fn trials() -> Vec<Trial> {
    trials!("server/command_line": prints_each_format, runs_scripts, places_errors_in_scripts, flags_beat_variables_beat_the_file, says_what_to_do, says_why_a_bucket_refuses, shows_progress_on_a_terminal, demo_prints_what_works, demo_writes_a_lake)
}

/// Runs in `home`, and keeps all its files there.
fn oribi(home: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(oribi_binary());
    command.args(arguments).current_dir(home).env_clear().env("HOME", home);
    command
}

fn complaint(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(!output.status.success(), "{command:?} succeeded");
    Ok(String::from_utf8(output.stderr)?)
}

fn prints_each_format() -> Result<()> {
    let home = tempdir()?;
    let sql =
        r#"SELECT * FROM (VALUES (1, E'a,"b"\n東京', true, 'NaN'::float8), (NULL, '', NULL, 0.5)) t (n, s, b, x)"#;
    let print = |format| output_of(&mut oribi(home.path(), &["sql", "--format", format, "-c", sql]));
    let table = [
        " n | s     | b |   x",
        "---+-------+---+-----",
        " 1 | a,\"b\" | t | NaN",
        "   | 東京  |   |",
        "   |       |   | 0.5",
        "(2 rows)",
    ];
    ensure!(print("table")?.lines().eq(table), "{}", print("table")?);
    ensure!(print("csv")? == "n,s,b,x\n1,\"a,\"\"b\"\"\n東京\",t,NaN\n,\"\",,0.5\n");
    let rows = serde_json::json!([{"n": 1, "s": "a,\"b\"\n東京", "b": true, "x": "NaN"}, {"n": null, "s": "", "b": null, "x": 0.5}]);
    ensure!(serde_json::from_str::<serde_json::Value>(&print("json")?)? == rows);
    ensure!(!home.path().join("oribi-warehouse").exists());
    Ok(())
}

fn runs_scripts() -> Result<()> {
    let home = tempdir()?;
    let (home, script) = (home.path(), home.path().join("script.sql"));
    fs::write(&script, "\u{feff}CREATE TABLE t (n int);\r\n-- Two rows\r\nINSERT INTO t VALUES (1), (2);\r\nVACUUM")?;
    ensure!(
        output_of(&mut oribi(home, &["sql", "--warehouse", "w", "-f", "script.sql"]))?
            == "CREATE TABLE\nINSERT 0 2\nVACUUM\n"
    );
    fs::write(&script, "SELECT sum(n) FROM t")?;
    let from_input = || anyhow::Ok(File::open(&script)?);
    ensure!(
        output_of(oribi(home, &["sql", "--warehouse", "w", "--format", "csv"]).stdin(from_input()?))? == "sum\n3\n"
    );
    let error = complaint(oribi(home, &["sql"]).stdin(from_input()?))?;
    let expected =
        "ERROR:  42P01: relation \"t\" does not exist\nLINE 1: SELECT sum(n) FROM t\n                           ^\n";
    ensure!(error == expected, "{error}");
    Ok(())
}

fn places_errors_in_scripts() -> Result<()> {
    let home = tempdir()?;
    let run = |script: &[u8]| {
        fs::write(home.path().join("s.sql"), script)?;
        complaint(&mut oribi(home.path(), &["sql", "-f", "s.sql"]))
    };
    ensure!(run(b"SELECT 1; SELECT 2; SELECT 1 / n FROM generate_series(0, 1) n")?.ends_with("\nSTATEMENT 3\n"));
    ensure!(run(b"SELECT 1;\nSELECT 'caf\xe9'")?.contains("line 2 of s.sql is not UTF-8"));
    ensure!(run(b"\\timing\nSELECT 1")?.contains("HINT:  Backslash commands"));
    ensure!(run("SELECT\u{a0}1".as_bytes())?.contains("invisible character U+00A0"));
    let long = run(format!("SELECT 1;\r\nSELECT {0}absent, {0}1", "'é', ".repeat(500)).as_bytes())?;
    let [_, line, caret] = long.lines().collect::<Vec<_>>()[..] else { bail!("{long}") };
    ensure!(line.starts_with("LINE 2: ...") && line.ends_with("...") && line.len() < 140, "{line}");
    ensure!(line.chars().skip(caret.len() - 1).collect::<String>().starts_with("absent"), "{long}");
    Ok(())
}

fn flags_beat_variables_beat_the_file() -> Result<()> {
    let home = tempdir()?;
    let config = home.path().join("oribi.toml");
    fs::write(&config, "\u{feff}threads = 1\r\nmemory = '1GiB'\r\nformat = 'csv'\r\nset = ['work_mem=1MB']\r\n")?;
    let show = || oribi(home.path(), &["sql", "--config", "oribi.toml", "-c", "SHOW work_mem"]);
    ensure!(output_of(&mut show())? == "work_mem\n1MB\n");
    ensure!(output_of(show().env("ORIBI_SET", "work_mem=2MB"))? == "work_mem\n2MB\n");
    ensure!(output_of(show().env("ORIBI_SET", "work_mem=2MB").args(["--set", "work_mem=3MB"]))? == "work_mem\n3MB\n");
    for (text, expected) in [
        ("thread = 1", "`thread` is not the name of a flag"),
        ("memory = 'plenty'", "cannot use oribi.toml: invalid value 'plenty' for '--memory"),
        ("threads = [1, 2]", "`threads` takes one value"),
        ("[server]\nthreads = 1", "[server] is a section"),
        ("password = 'a'", "give it as ORIBI_PASSWORD"),
    ] {
        fs::write(&config, text)?;
        let complaint = complaint(&mut show())?;
        ensure!(complaint.contains(expected), "{complaint}");
    }
    Ok(())
}

fn says_what_to_do() -> Result<()> {
    let (home, server) = (tempdir()?, Server::builder().start()?);
    let taken = format!("127.0.0.1:{}", server.port());
    ensure!(
        complaint(&mut oribi(home.path(), &["serve", "--listen", &taken]))?
            .contains("choose another address with --listen")
    );
    ensure!(complaint(&mut oribi(home.path(), &["sql", "no-such-lake", "-c", "SELECT 1"]))?.contains("no-such-lake"));
    let empty = oribi(home.path(), &["sql", ".", "-c", "SELECT 1"]).output()?;
    ensure!(String::from_utf8(empty.stderr)?.contains("a table is a NAME.parquet file"));
    ensure!(complaint(&mut oribi(home.path(), &["sql", "--memory", "16"]))?.contains("give a unit"));
    let unfinished = oribi(home.path(), &["sql", "-c", "BEGIN; CREATE TABLE t (n int)"]).output()?;
    ensure!(String::from_utf8(unfinished.stderr)?.contains("no COMMIT"));
    ensure!(output_of(&mut oribi(home.path(), &["completions", "bash"]))?.contains("--warehouse"));
    Ok(())
}

fn says_why_a_bucket_refuses() -> Result<()> {
    let home = tempdir()?;
    for (status, code, advice) in
        [(403, "AccessDenied", "AWS_NO_SIGN_REQUEST=true"), (404, "NoSuchBucket", "Check the bucket's name")]
    {
        let refusal = Message::response(status, format!("<Error><Code>{code}</Code></Error>"));
        let store = Listener::start(move |_, client| refusal.clone().write(client))?;
        let mut command = oribi(home.path(), &["sql", "s3://lake/sales", "-c", "SELECT 1"]);
        command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", store.port()));
        command.envs([
            ("AWS_ACCESS_KEY_ID", "a"),
            ("AWS_SECRET_ACCESS_KEY", "b"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        let complaint = complaint(&mut command)?;
        ensure!([code, "s3://lake/sales", advice].iter().all(|part| complaint.contains(part)), "{complaint}");
    }
    Ok(())
}

fn shows_progress_on_a_terminal() -> Result<()> {
    let home = tempdir()?;
    let line = r#""$ORIBI" sql --format csv -c 'SELECT pg_sleep(2.5)'"#;
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--return", "--command", line, "/dev/null"]);
    let screen = output_of(terminal.env("ORIBI", oribi_binary()).env("HOME", home.path()))?;
    ensure!(screen.contains("Running: ") && screen.contains(" s\r\x1b[Kpg_sleep\r\n"), "{screen:?}");
    ensure!(oribi(home.path(), &["sql", "-c", "SELECT pg_sleep(1.2)"]).output()?.stderr.is_empty());
    Ok(())
}

fn demo_writes_a_lake() -> Result<()> {
    let home = tempdir()?;
    let write = || oribi(home.path(), &["demo", "--scale", "0.001", "--output", "new/lake"]);
    output_of(&mut write())?;
    ensure!(complaint(&mut write())?.contains("new/lake is not empty"));
    let count = ["sql", "new/lake", "--format", "csv", "-c", "SELECT count(*) FROM orders"];
    ensure!(output_of(&mut oribi(home.path(), &count))? == "count\n1500\n");
    Ok(())
}

/// The first start makes a password and the second finds it; each prints a `psql` line and a query that work.
fn demo_prints_what_works() -> Result<()> {
    let home = tempdir()?;
    let greeting = home.path().join("greeting");
    for _ in 0..2 {
        let mut command =
            oribi(home.path(), &["demo", "--scale", "0.001", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        let mut demo =
            command.stdout(File::create(&greeting)?).stderr(File::create(home.path().join("log"))?).spawn()?;
        let answer = eventually("it greets", || Ok(fs::read_to_string(&greeting)?.ends_with(";\n"))).and_then(|()| {
            let text = fs::read_to_string(&greeting)?;
            let psql = text.lines().find(|line| line.contains("psql ")).context("no psql line")?;
            let (_, query) = text.split_once("Then try:").context("no query")?;
            output_of(Command::new("sh").args(["-c", &format!("{psql} -Xw -c \"$0\""), query]))
        });
        demo.kill()?;
        demo.wait()?;
        ensure!(answer?.contains("(5 rows)"));
    }
    ensure!(fs::metadata(home.path().join(".local/share/oribi/password"))?.permissions().mode() & 0o777 == 0o600);
    Ok(())
}
