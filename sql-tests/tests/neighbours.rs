//! One query's appetite for threads or memory does not harm the others.

use std::thread;

use anyhow::{Result, ensure};
use oribi_sql_tests::{Server, Trial, trials};

pub fn trials() -> Vec<Trial> {
    trials!("neighbours": a_sleeping_query_holds_no_thread, long_texts_count_against_memory)
}

fn a_sleeping_query_holds_no_thread() -> Result<()> {
    const SLEEP: &str = "SELECT pg_sleep(600) FROM generate_series(1, 2)";
    let server = Server::builder().args(["--threads", "1"]).start()?;
    let (sleeper, other) = (server.connect()?, server.connect()?);
    other.execute("SET statement_timeout = '30s'")?;
    let sleeper = thread::spawn(move || sleeper.error(SLEEP));
    // Each of these needs the one query thread.
    let asleep = format!("FROM pg_stat_activity WHERE query = '{SLEEP}' AND query_start < now() - interval '0.2s'");
    while other.value(&format!("SELECT count(pg_cancel_backend(pid)) {asleep}"))? == "0" {}
    ensure!(sleeper.join().is_ok_and(|error| error.is_ok_and(|error| error.code == "57014")));
    server.finish()
}

fn long_texts_count_against_memory() -> Result<()> {
    let server = Server::builder().args(["--memory", "200MiB"]).start()?;
    let client = server.connect()?;
    let lengths = |calls: &str| format!("SELECT length({calls}) FROM generate_series(1, 1) n");
    for calls in [
        "repeat('x', 900000000 + n)",
        "lpad('x', 250000000 + n)",
        "replace(repeat('x', 30000 + n), 'x', repeat('y', 30000))",
        "array_fill(n, ARRAY[100000000])::text",
        // Each would fit alone.
        "concat(repeat('x', 90000000 + n), repeat('y', 90000000 + n), repeat('z', 90000000 + n))",
    ] {
        let error = client.error(&lengths(calls))?;
        ensure!(error.code == "53200", "{calls}: {error}");
    }
    assert_eq!(client.value(&lengths("repeat('x', 50000000 + n)"))?, "50000001");
    server.finish()
}
