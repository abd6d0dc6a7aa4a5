//! What two transactions see of each other, and when they conflict.

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::{Server, Trial, trials};

use super::{assert_fails, assert_gives, files_under};

pub fn trials() -> Vec<Trial> {
    trials!("tables": conflicts, snapshot_isolation, temporary_tables_are_private, databases_are_apart, vacuum_spares_readers_and_stops_writers)
}

const SET_UP: &str = "DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s;
    CREATE TABLE s.t (a int, b int); INSERT INTO s.t VALUES (1, 1); INSERT INTO s.t VALUES (2, NULL);
    CREATE TABLE s.p PARTITIONED BY (k) AS SELECT 1 AS v, 1 AS k; CREATE TABLE s.empty (a int);
    CREATE TABLE s.keyed (k int PRIMARY KEY, v int); INSERT INTO s.keyed VALUES (1, 1);
    CREATE TABLE s.scaled (n numeric UNIQUE);
    CREATE VIEW s.joined AS SELECT FROM s.t, s.p;
    DROP ROLE IF EXISTS r; CREATE ROLE r";

/// Each pair is tried both ways round.
const CONFLICTING: [(&str, &str); 18] = [
    ("INSERT INTO keyed VALUES (2)", "INSERT INTO keyed VALUES (2)"),
    ("INSERT INTO keyed VALUES (2)", "UPDATE keyed SET k = 2"),
    ("INSERT INTO keyed VALUES (2)", "INSERT INTO keyed SELECT generate_series(2, 2000)"),
    ("INSERT INTO scaled VALUES (1.0)", "INSERT INTO scaled VALUES (1.00)"),
    ("INSERT INTO t VALUES (1, 1)", "ALTER TABLE t ADD UNIQUE (a)"),
    ("UPDATE t SET b = 2 WHERE a = 1", "UPDATE t SET b = 3 WHERE a = 1"),
    ("UPDATE t SET b = 2 WHERE a = 1", "DELETE FROM t WHERE a = 1"),
    ("UPDATE t SET b = 2 WHERE a = 1", "TRUNCATE t"),
    ("INSERT OVERWRITE empty VALUES (1)", "INSERT OVERWRITE empty VALUES (2)"),
    ("INSERT OVERWRITE p VALUES (1, 5)", "INSERT OVERWRITE p VALUES (2, 5)"),
    ("INSERT INTO t VALUES (NULL, 1)", "ALTER TABLE t ALTER a SET NOT NULL"),
    ("INSERT INTO t VALUES (3, 3)", "ALTER TABLE t ALTER a TYPE text"),
    ("INSERT INTO t VALUES (3, 3)", "ALTER TABLE t ADD c int DEFAULT 1"),
    ("CREATE TABLE n (a int)", "CREATE VIEW n AS SELECT 1"),
    ("CREATE TABLE n (a int)", "DROP SCHEMA s CASCADE"),
    ("CREATE VIEW v AS SELECT * FROM t", "DROP TABLE t CASCADE"),
    ("CREATE VIEW v AS SELECT b FROM t", "ALTER TABLE t DROP b"),
    ("ALTER TABLE t OWNER TO r", "DROP ROLE r"),
];

const COMPATIBLE: [(&str, &str); 9] = [
    ("DROP TABLE t CASCADE", "DROP TABLE p CASCADE"),
    ("INSERT INTO keyed VALUES (2)", "INSERT INTO keyed VALUES (3)"),
    ("INSERT INTO keyed SELECT generate_series(2, 2000)", "DELETE FROM keyed"),
    ("INSERT INTO t VALUES (3, 3)", "INSERT INTO t VALUES (4, 4)"),
    ("INSERT INTO t SELECT generate_series(1, 1000) FROM generate_series(1, 5)", "UPDATE t SET b = 0"),
    ("UPDATE t SET b = 2 WHERE a = 1", "DELETE FROM t WHERE a = 2"),
    ("INSERT OVERWRITE p VALUES (1, 1)", "INSERT OVERWRITE p VALUES (2, 2)"),
    ("CREATE VIEW v AS SELECT * FROM t", "CREATE VIEW w AS SELECT * FROM t"),
    ("CREATE TABLE n AS SELECT * FROM t", "DROP TABLE t CASCADE"),
];

fn conflicts() -> Result<()> {
    let server = Server::builder().start()?;
    let (slow, quick) = (server.connect()?, server.connect()?);
    [&slow, &quick].iter().try_for_each(|client| client.execute("SET search_path = s").map(drop))?;
    let pairs = CONFLICTING.iter().map(|pair| (pair, Some("40001"))).chain(COMPATIBLE.iter().map(|pair| (pair, None)));
    for (&(one, other), expected) in pairs {
        for (last, first) in [(one, other), (other, one)] {
            quick.execute(SET_UP)?;
            slow.execute(&format!("BEGIN; {last}"))?;
            quick.execute(first).with_context(|| first)?;
            let outcome = slow.execute("COMMIT").err();
            ensure!(outcome.as_ref().map(|error| error.code.as_str()) == expected, "{last} after {first}: {outcome:?}");
        }
    }
    server.finish()
}

fn snapshot_isolation() -> Result<()> {
    let server = Server::builder().start()?;
    let (reader, writer) = (server.connect()?, server.connect()?);
    writer.execute("CREATE TABLE t AS SELECT generate_series(1, 2000) AS a")?;
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")?;
    writer.execute("BEGIN; DELETE FROM t WHERE a > 10; CREATE TABLE n ()")?;
    assert_gives(&server.connect()?, "SELECT count(a) FROM t", "2000")?;
    assert_fails(&server.connect()?, "TABLE n", "42P01")?;
    writer.execute("DROP TABLE t; COMMIT")?;
    writer.execute("VACUUM")?;
    assert_gives(&reader, "SELECT sum(a) FROM t", "2001000")?;
    reader.execute("COMMIT")?;
    assert_fails(&reader, "TABLE t", "42P01")?;
    server.finish()
}

fn temporary_tables_are_private() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let server = Server::builder().env("TMPDIR", scratch.path()).start()?;
    let (owner, other) = (server.connect()?, server.connect()?);
    owner.execute("CREATE TEMP TABLE t AS SELECT generate_series(1, 5000) AS a; COMMENT ON TABLE t IS 'mine'")?;
    assert_fails(&other, "TABLE t", "42P01")?;
    ensure!(server.metric("oribi_catalog_version")? == 1.0, "a temporary table was logged");
    other.execute("CREATE TABLE t AS SELECT 1 AS a")?;
    assert_gives(&owner, "SELECT count(a), obj_description('t'::regclass), (TABLE public.t) FROM t", "5000\tmine\t1")?;
    ensure!(files_under(scratch.path())?.len() == 1);
    owner.execute("DISCARD TEMP")?;
    assert_gives(&owner, "TABLE t", "1")?;
    ensure!(files_under(scratch.path())?.is_empty(), "the temporary table's file is still there");
    server.finish()
}

fn databases_are_apart() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    client.execute("CREATE TABLE t AS SELECT 1 AS a")?;
    client.execute("CREATE DATABASE other")?;
    assert_fails(&client, "CREATE DATABASE other", "42P04")?;
    let script = "CREATE TABLE t AS SELECT 2 AS a; SELECT a FROM other.public.t";
    let output = oribi_sql_tests::output_of(server.psql().args(["--dbname=other", "-qAtc", script]))?;
    ensure!(output.trim() == "2", "{output}");
    assert_gives(&client, "SELECT a FROM oribi.public.t", "1")?;
    assert_fails(&client, "SELECT a FROM other.public.t", "0A000")?;
    assert_fails(&client, "DROP DATABASE oribi", "55006")?;
    client.execute("DROP DATABASE other WITH (FORCE)")?;
    assert_fails(&client, "DROP DATABASE other", "3D000")?;
    server.finish()
}

fn vacuum_spares_readers_and_stops_writers() -> Result<()> {
    let server = Server::builder().start()?;
    let (client, writer) = (server.connect()?, server.connect()?);
    let data = server.folder().join("warehouse/_data");
    let files = || files_under(&data).map(|files| files.len());
    let insert = "INSERT INTO t SELECT generate_series(1, 2000)";
    client.execute(&format!("CREATE TABLE t (a int); {insert}; {insert}; {insert}; INSERT INTO t VALUES (0)"))?;
    client.execute("VACUUM t")?;
    client.execute("VACUUM t")?;
    ensure!(files()? == 4, "three small files become one, and are retained");
    writer.execute(&format!("BEGIN; {insert}"))?;
    client.execute("VACUUM t")?;
    writer.execute(&format!("COMMIT; BEGIN; {insert}"))?;
    // The fifth file is merged only now, so it and the fourth outlast this VACUUM. The sixth is not committed.
    client.execute("VACUUM t RETAIN 0 HOURS")?;
    ensure!(files()? == 3, "{} files", files()?);
    assert_fails(&writer, "COMMIT", "40001")?;
    assert_gives(&client, "SELECT count(*), sum(a) FROM t", "8001\t8004000")?;
    std::fs::write(files_under(&data)?[0].with_file_name(".draft-left"), "by a crash")?;
    client.execute("DROP TABLE t")?;
    client.execute("VACUUM RETAIN 0 HOURS")?;
    ensure!(data.read_dir()?.count() == 0);
    server.finish()
}
