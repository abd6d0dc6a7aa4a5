//! What scripts cannot show of parsing and binding: positions, names, inferred types, and limits.

use anyhow::{Result, ensure};
use itertools::Itertools;
use libtest_mimic::Trial;
use oribi_sql_tests::{Client, Postgres, Server, trials};

pub fn trials() -> Vec<Trial> {
    trials!("binding": a_misspelt_column_gets_a_hint, a_carriage_return_ends_a_comment, errors_point_where_postgres_does, statements_describe_as_in_postgres, long_statements_run, deep_statements_are_refused)
}

/// Checks that Oribi and PostgreSQL agree on what `observe` sees of each statement.
fn compare(statements: &[&str], observe: fn(&Client, &str) -> Result<String>) -> Result<()> {
    let server = Server::builder().start()?;
    let (oribi, postgres) = (server.connect()?, Postgres::database()?);
    for client in [&oribi, &postgres] {
        client.execute("CREATE TABLE t (a int, b text, c numeric(5, 2), d date, e varchar(3))")?;
    }
    let mut differences = Vec::new();
    for sql in statements {
        let (found, expected) = (observe(&oribi, sql)?, observe(&postgres, sql)?);
        if found != expected {
            differences.push(format!("{sql}\n  found {found}\n  expected {expected}"));
        }
    }
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}

fn errors_point_where_postgres_does() -> Result<()> {
    let statements = [
        "SELEC 1",
        "SELECT 1 +",
        "SELECT 1 FROM WHERE a",
        "SELECT 'é',\r\n\t'ü' FROM t t2 t3",
        "SELECT * FROM (SELECT a, FROM t) s",
        "SELECT 1 WHERE 1 IN (SELECT a FROM t ORDER a)",
        "SELECT 1; SELECT (1; SELECT 2",
        "SELECT 'abc",
        "SELECT 1 /* a",
        "SELECT 1 < 2 < 3",
        "SELECT 'é', nope FROM t",
        "SELECT t.nope FROM t",
        "SELECT u.a FROM t",
        "SELECT a FROM t, t u",
        "SELECT 1 FROM t, nope",
        "SELECT a + (b) FROM t",
        "SELECT 1 FROM t WHERE a LIKE 'x'",
        "SELECT 1, nope(a, 'x') FROM t",
        "SELECT a + 'x' FROM t",
        "SELECT 1::nope",
        "SELECT 1 FROM t WHERE a",
        "SELECT CASE WHEN true THEN a ELSE b END FROM t",
        "SELECT a FROM t UNION SELECT b FROM t",
        "SELECT sum(a), a + 1 FROM t",
        "SELECT 1 FROM t WHERE sum(a) > 0",
        "SELECT a FROM t ORDER BY 2",
        "SELECT (SELECT 1, 2)",
        "SELECT rank() OVER w FROM t",
    ];
    compare(&statements, |client, sql| client.error(sql).map(|error| format!("{error} at {:?}", error.position)))
}

fn statements_describe_as_in_postgres() -> Result<()> {
    let statements = [
        "SELECT a, t.b, (c), a + 1, 'x', NULL, true, a::text, 1::int, CAST(1 AS double precision), date '2020-01-01' FROM t",
        "SELECT lower(b), trim(b), extract(year FROM d), CASE WHEN true THEN 1 END, CASE WHEN true THEN 1 ELSE a END FROM t",
        "SELECT (SELECT a FROM t), EXISTS (SELECT), ARRAY[1], (ARRAY[1])[1], coalesce(1), current_date, user, now() AT TIME ZONE 'UTC'",
        "SELECT sum(a), sum(c), avg(a), max(e), count(*), array_agg(a), rank() OVER () FROM t",
        "SELECT * FROM generate_series(1, 2), generate_series(1, 2) g, json_each('{}') WITH ORDINALITY, (VALUES (1, 'a')) v",
        "SELECT $1, $2::int8, $3 + 1, lower($4), $5 || 'a'",
        "SELECT 1 FROM t WHERE a = $1 AND c < $2 AND d BETWEEN $3 AND $4 AND e = $5 AND b LIKE $6 LIMIT $7 OFFSET $8",
        "SELECT 1 FROM t WHERE a IN ($1, $2) AND b = ANY ($3) AND (a, d) > ($4, $5) AND $6 AND $7 IN (SELECT c FROM t)",
        "SELECT coalesce($1, a), CASE WHEN $2 THEN $3 ELSE d END, nullif(a, $4), ARRAY[$5, a] FROM t",
        "SELECT a FROM t WHERE a = $1 OR $1 IS NULL UNION SELECT $2",
        "SELECT $2::int",
        "SELECT $1 IS NULL",
    ];
    compare(&statements, |client, sql| {
        Ok(match client.block_on(client.driver().prepare(sql)) {
            Ok(statement) => {
                let columns = statement.columns().iter().map(|column| format!("{} {}", column.name(), column.type_()));
                format!("({}) -> {}", statement.params().iter().join(", "), columns.format(", "))
            }
            Err(error) => format!("{:?}", error.code()),
        })
    })
}

fn long_statements_run() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    let list = |count: usize, separator: &str, item: fn(usize) -> String| (0..count).map(item).join(separator);
    let numbers = "SELECT count(*) FROM generate_series(1, 10) n WHERE";
    let cases = [
        (format!("{numbers} n IN ({})", list(100_000, ",", |n| (2 * n).to_string())), "5"),
        (format!("{numbers} {}", list(1000, " OR ", |n| format!("n * 2 = {n} * 3"))), "3"),
        (format!("SELECT sum(n) FROM (VALUES {}) v (n, s)", list(10_000, ",", |n| format!("({n}, 'a')"))), "49995000"),
        (format!("SELECT sum(n) FROM ({}) u", list(1000, " UNION ALL ", |n| format!("SELECT {n} n"))), "499500"),
        (format!("SELECT {} FROM generate_series(1, 1) n", list(900, "+", |_| "n".to_owned())), "900"),
        (format!("SELECT {}1{}", "(".repeat(900), ")".repeat(900)), "1"),
        (format!("{}SELECT 1{}", "SELECT * FROM (".repeat(200), ") s".repeat(200)), "1"),
    ];
    for (sql, expected) in cases {
        let found =
            client.value(&sql).map_err(|error| anyhow::anyhow!("{:.200}, from {sql:.80}", error.to_string()))?;
        ensure!(found == expected, "{found} is not {expected}, from {sql:.80}");
    }
    Ok(())
}

fn deep_statements_are_refused() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    let nested =
        |open: &str, core: &str, close: &str, depth| [&open.repeat(depth), core, &close.repeat(depth)].concat();
    for depth in [3000, 100_000] {
        let statements = [
            nested("(", "1", ")", depth),
            nested("(SELECT ", "1", ")", depth),
            nested("NOT ", "true", "", depth),
            nested("CASE WHEN true THEN ", "1", " END", depth),
            nested("", "1", " + 1", depth),
            nested("", "1", "::int", depth),
            nested("", "1", " IS NULL", depth),
            format!("ARRAY{}", nested("[", "1", "]", depth)),
            nested("", "1", " EXCEPT SELECT 2", depth),
            format!("1 FROM {}", nested("(SELECT 1) s JOIN ", "(SELECT 1) s", " ON true", depth)),
            format!("1 FROM {}", (0..depth).map(|n| format!("(SELECT) s{n}")).join(",")),
        ];
        for statement in statements {
            let error = client
                .error(&format!("SELECT {statement}"))
                .map_err(|error| anyhow::anyhow!("{:.200}", error.to_string()))?;
            ensure!(error.code == "54001", "{error}, from {statement:.80}");
        }
    }
    // Each level doubles the expression.
    ensure!(client.error(&format!("SELECT {}", nested("nullif(", "pg_backend_pid()", ", 1)", 40)))?.code == "54001");
    ensure!(client.value("SELECT 1")? == "1");
    Ok(())
}

fn a_carriage_return_ends_a_comment() -> Result<()> {
    let server = Server::builder().start()?;
    assert_eq!(server.connect()?.value("SELECT 1 -- one\r+ 2 -- two\r\n+ 4 -- four\n+ 8")?, "15");
    server.finish()
}

fn a_misspelt_column_gets_a_hint() -> Result<()> {
    let server = Server::builder().start()?;
    let output = server.psql().args(["-c", "SELECT amuont FROM (SELECT 1 AS id, 2 AS amount) t"]).output()?;
    let message = String::from_utf8(output.stderr)?;
    anyhow::ensure!(message.contains("Perhaps you meant to reference the column \"amount\"."), "{message}");
    server.finish()
}
