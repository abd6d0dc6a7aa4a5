//! Each privilege, by every route to the data.

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::{Client, Server, Trial, trials};

use super::{assert_fails, assert_gives, files_under};

const DENIED: &str = "42501";

pub fn trials() -> Vec<Trial> {
    trials!("tables": each_privilege_holds, only_owners_and_superusers, views_and_functions_pass_on_no_more_than_they_may, roles_and_passwords)
}

/// A server with the secret table `t`, the superuser's session, and that of `ann`, who has been granted nothing.
fn start() -> Result<(Server, Client, Client)> {
    let server = Server::builder().start()?;
    let admin = server.connect()?;
    admin.execute(
        "CREATE USER ann PASSWORD 'ann''s password'; CREATE ROLE bob;
         CREATE TABLE t AS SELECT 1 AS a, 'secret' AS b; ANALYZE t; CREATE VIEW v AS SELECT * FROM t;
         CREATE SCHEMA s; CREATE TABLE s.open (a int); GRANT ALL ON s.open TO PUBLIC;
         CREATE FUNCTION f() RETURNS int LANGUAGE sql RETURN 1; REVOKE ALL ON FUNCTION f FROM PUBLIC;
         REVOKE TEMPORARY ON DATABASE oribi FROM PUBLIC",
    )?;
    let ann = server.connect_as("ann", "ann's password")?;
    Ok((server, admin, ann))
}

/// A statement, and all that it needs.
const NEEDS: [(&str, &[&str]); 25] = [
    ("SELECT * FROM t", &["SELECT ON t"]),
    ("SELECT count(*) FROM t", &["SELECT ON t"]),
    ("SELECT 1 WHERE EXISTS (SELECT FROM t WHERE false)", &["SELECT ON t"]),
    ("EXPLAIN SELECT * FROM t", &["SELECT ON t"]),
    ("DECLARE c CURSOR FOR TABLE t", &["SELECT ON t"]),
    ("SELECT * FROM v", &["SELECT ON v"]),
    ("EXPLAIN ANALYZE SELECT * FROM v", &["SELECT ON v"]),
    ("REFRESH t", &["SELECT ON t"]),
    ("INSERT INTO t VALUES (2)", &["INSERT ON t"]),
    ("INSERT INTO t VALUES (2) RETURNING b", &["INSERT ON t", "SELECT ON t"]),
    ("INSERT OVERWRITE t VALUES (2)", &["INSERT ON t", "DELETE ON t"]),
    ("UPDATE t SET a = 0", &["UPDATE ON t"]),
    ("UPDATE t SET a = a + 1", &["UPDATE ON t", "SELECT ON t"]),
    ("UPDATE t SET a = 0 RETURNING t", &["UPDATE ON t", "SELECT ON t"]),
    ("DELETE FROM t", &["DELETE ON t"]),
    ("DELETE FROM t WHERE EXISTS (SELECT WHERE b = 'secret')", &["DELETE ON t", "SELECT ON t"]),
    (
        "MERGE INTO t USING (SELECT 1 AS x) s ON a = x WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (x)",
        &["SELECT ON t", "DELETE ON t", "INSERT ON t"],
    ),
    ("TRUNCATE t", &["TRUNCATE ON t"]),
    ("SELECT f()", &["EXECUTE ON FUNCTION f"]),
    ("SELECT * FROM s.open", &["USAGE ON SCHEMA s"]),
    ("CREATE TABLE mine ()", &["CREATE ON SCHEMA public"]),
    ("CREATE TABLE mine AS TABLE t", &["CREATE ON SCHEMA public", "SELECT ON t"]),
    ("CREATE TABLE mine (LIKE t)", &["CREATE ON SCHEMA public", "SELECT ON t"]),
    ("CREATE SCHEMA mine", &["CREATE ON DATABASE oribi"]),
    ("CREATE TEMP TABLE mine ()", &["TEMPORARY ON DATABASE oribi"]),
];

fn each_privilege_holds() -> Result<()> {
    let (server, admin, ann) = start()?;
    for (statement, privileges) in NEEDS {
        let sql = format!("BEGIN; {statement}; ROLLBACK");
        let grant = |privilege| admin.execute(&format!("GRANT {privilege} TO ann")).map(drop);
        let revoke = |privilege| admin.execute(&format!("REVOKE {privilege} FROM ann")).map(drop);
        privileges.iter().try_for_each(grant)?;
        ann.execute(&sql).with_context(|| statement)?;
        for privilege in privileges {
            revoke(privilege)?;
            assert_fails(&ann, &sql, DENIED).with_context(|| format!("without {privilege}"))?;
            ann.execute("ROLLBACK")?;
            grant(privilege)?;
        }
        privileges.iter().try_for_each(revoke)?;
    }
    // A plan that was prepared with a privilege does not outlast it.
    admin.execute("GRANT SELECT ON t TO ann")?;
    ann.execute("PREPARE p AS TABLE t; EXECUTE p")?;
    admin.execute("REVOKE SELECT ON t FROM ann")?;
    assert_fails(&ann, "EXECUTE p", DENIED)?;
    assert_fails(&ann, "COPY t TO STDOUT", DENIED)?;
    assert_fails(&ann, "COPY t FROM STDIN", DENIED)?;
    admin.execute("REVOKE CONNECT ON DATABASE oribi FROM PUBLIC")?;
    ensure!(server.connect_as("ann", "ann's password").err().is_some_and(|error| error.code == DENIED));
    server.finish()
}

fn only_owners_and_superusers() -> Result<()> {
    let (server, admin, ann) = start()?;
    admin.execute(
        "GRANT ALL ON t, v TO ann; GRANT ALL ON SCHEMA public, s TO ann; GRANT ALL ON DATABASE oribi TO ann",
    )?;
    let file = server.folder().join("file.parquet").display().to_string();
    let statements = format!(
        "DROP TABLE t; DROP SCHEMA s CASCADE; ALTER TABLE t ADD c int; ALTER TABLE t OWNER TO ann; ALTER VIEW v RENAME TO w;
         COMMENT ON TABLE t IS 'x'; GRANT SELECT ON t TO bob; REVOKE ALL ON s.open FROM PUBLIC; ANALYZE t; VACUUM t;
         CREATE OR REPLACE VIEW v AS TABLE t; CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql RETURN 2;
         VACUUM RETAIN 0 HOURS; CREATE DATABASE d; CREATE ROLE r; DROP ROLE bob; ALTER ROLE ann SUPERUSER;
         ALTER ROLE bob PASSWORD 'x'; ALTER ROLE bob RENAME TO rob; GRANT bob TO ann; GRANT oribi TO ann; SET ROLE bob;
         CREATE SCHEMA AUTHORIZATION bob; COPY t TO '{file}'; COPY t FROM '{file}'; COPY (SELECT 1) TO '{file}' (FORMAT parquet);
         CREATE EXTERNAL TABLE e LOCATION '{file}'; SELECT rolpassword FROM pg_authid"
    );
    statements.split(';').try_for_each(|statement| assert_fails(&ann, statement, DENIED))?;
    ann.execute("CREATE TABLE mine ()")?;
    assert_fails(&ann, "ALTER TABLE mine OWNER TO bob", DENIED)?;
    server.finish()
}

fn views_and_functions_pass_on_no_more_than_they_may() -> Result<()> {
    let (server, admin, ann) = start()?;
    admin.execute(
        "GRANT CREATE ON SCHEMA public TO ann; CREATE FUNCTION peek() RETURNS text LANGUAGE sql RETURN (SELECT b FROM t);
         CREATE VIEW calls AS SELECT peek(); CREATE VIEW numbers AS SELECT a FROM t; GRANT SELECT ON calls, numbers TO ann",
    )?;
    assert_gives(&ann, "TABLE numbers", "1")?;
    ann.execute(
        "CREATE VIEW own AS TABLE t; CREATE FUNCTION look() RETURNS text LANGUAGE sql RETURN (SELECT b FROM t)",
    )?;
    // A function reads as its caller, and a view as its owner, even for a superuser.
    ["SELECT peek()", "TABLE calls", "TABLE own", "SELECT look()"]
        .iter()
        .try_for_each(|sql| assert_fails(&ann, sql, DENIED))?;
    assert_fails(&admin, "TABLE own", DENIED)?;
    // Nor can a caller's own names stand in for those of a view.
    ann.execute("CREATE TABLE public.decoy AS SELECT 2 AS a")?;
    assert_gives(&ann, "WITH t AS (TABLE decoy) TABLE numbers", "1")?;

    admin.execute("SELECT 'secret'")?;
    let mut shown = ann.lines("EXPLAIN (ANALYZE, VERBOSE) TABLE numbers")?;
    for relation in
        ann.lines("SELECT oid::regclass FROM pg_class WHERE relnamespace::regnamespace::text <> 'public'")?
    {
        shown.extend(ann.lines(&format!("TABLE {relation}")).unwrap_or_default());
    }
    ensure!(shown.iter().any(|line| line.contains("numbers")), "the system's tables were not read");
    let leak = shown.iter().find(|line| line.contains("secret") || line.contains("SCRAM-SHA-256$"));
    ensure!(leak.is_none(), "{leak:?}");
    server.finish()
}

fn roles_and_passwords() -> Result<()> {
    let (mut server, admin, ann) = start()?;
    admin.execute(
        "CREATE ROLE readers ROLE bob; GRANT bob TO ann; GRANT SELECT ON ALL TABLES IN SCHEMA public TO readers",
    )?;
    assert_gives(&ann, "SELECT a FROM t", "1")?;
    assert_fails(&admin, "GRANT ann TO readers", "0LP01")?;
    assert_fails(&admin, "GRANT EXECUTE ON t TO ann", "0LP01")?;
    assert_fails(&admin, "DROP ROLE readers", "2BP01")?;
    assert_fails(&admin, "CREATE ROLE bob", "42710")?;
    admin.execute("DROP ROLE bob")?;
    assert_fails(&ann, "SELECT a FROM t", DENIED)?;
    assert_fails(&ann, "ALTER ROLE ann PASSWORD 'SCRAM-SHA-256$2000000000:AAAA$AAAA:AAAA'", "54000")?;
    ann.execute("ALTER ROLE ann PASSWORD 'changed password'")?;
    server.restart()?;
    ensure!(
        server.connect_as("ann", "ann's password").is_err() && server.connect_as("ann", "changed password").is_ok()
    );
    for file in files_under(&server.folder().join("warehouse"))? {
        ensure!(!std::fs::read_to_string(&file)?.contains(" password"), "{} holds a password", file.display());
    }
    server.connect()?.execute("ALTER USER ann NOLOGIN")?;
    ensure!(server.connect_as("ann", "changed password").is_err());
    server.finish()
}
