//! The files of temporary tables last no longer than they are needed.

use anyhow::{Result, ensure};
use oribi_sql_tests::{Server, Trial, trials};

use super::{assert_gives, files_under};

pub fn trials() -> Vec<Trial> {
    trials!("tables": a_start_removes_only_the_temporary_files_of_killed_servers, dropped_temporary_tables_free_their_files)
}

const CREATE: &str = "CREATE TEMP TABLE t AS SELECT generate_series(1, 5000) AS n";

fn a_start_removes_only_the_temporary_files_of_killed_servers() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let start = || Server::builder().env("TMPDIR", folder.path()).start();
    let (mut killed, living) = (start()?, start()?);
    let clients = [killed.connect()?, living.connect()?];
    clients.iter().try_for_each(|client| client.execute(CREATE).map(drop))?;
    killed.kill();
    assert_eq!(files_under(folder.path())?.len(), 2);
    killed.restart()?;
    assert_eq!(files_under(folder.path())?.len(), 1);
    assert_gives(&clients[1], "SELECT sum(n) FROM t", "12502500")?;
    living.finish()
}

fn dropped_temporary_tables_free_their_files() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = Server::builder().env("TMPDIR", folder.path()).start()?;
    let client = server.connect()?;
    for statement in [CREATE, "UPDATE t SET n = -n"] {
        client.execute(statement)?;
        assert_eq!(files_under(folder.path())?.len(), 1);
    }
    client.execute("DECLARE c CURSOR WITH HOLD FOR SELECT sum(n) FROM t")?;
    client.execute("DROP TABLE t")?;
    assert_gives(&client, "FETCH c", "-12502500")?;
    client.execute("CLOSE c")?;
    ensure!(files_under(folder.path())?.is_empty());
    server.finish()
}
