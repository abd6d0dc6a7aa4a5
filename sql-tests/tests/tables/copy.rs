//! `COPY`, against a real PostgreSQL.

use std::io::Cursor;

use anyhow::{Result, ensure};
use futures::{SinkExt, TryStreamExt};
use oribi_sql_tests::{Client, Postgres, Server, SqlError, Trial, trials};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{assert_fails, assert_gives};

pub fn trials() -> Vec<Trial> {
    trials!("tables": copy_reads_files_as_postgres_does, copy_reads_noise_as_postgres_does, copy_writes_as_postgres_does, copy_names_the_bad_line, copy_with_files)
}

/// Sends `data` in pieces of a given size.
fn copy_in(client: &Client, sql: &str, data: &[u8], piece: usize) -> Result<u64, tokio_postgres::Error> {
    client.block_on(async {
        let mut sink = Box::pin(client.driver().copy_in(sql).await?);
        for piece in data.chunks(piece) {
            sink.send(Cursor::new(piece.to_vec())).await?;
        }
        sink.as_mut().finish().await
    })
}

fn copy_out(client: &Client, sql: &str) -> Result<Vec<u8>, SqlError> {
    Ok(client.block_on(async { client.driver().copy_out(sql).await?.map_ok(Vec::from).try_concat().await })?)
}

/// The rows that `data` loads into `t`, or the SQLSTATE of its error.
fn loaded(
    client: &Client,
    options: &str,
    data: &[u8],
    piece: usize,
) -> Result<Result<Vec<oribi_sql_tests::Row>, String>> {
    client.execute("BEGIN")?;
    let outcome = match copy_in(client, &format!("COPY t FROM STDIN {options}"), data, piece) {
        Ok(_) => Ok(client.query("SELECT * FROM t ORDER BY t")?.rows),
        Err(error) => Err(SqlError::from(error).code),
    };
    client.execute("ROLLBACK")?;
    Ok(outcome)
}

/// Oribi and PostgreSQL, each with the table `t`.
fn pair(columns: &str) -> Result<(Server, [Client; 2])> {
    let server = Server::builder().start()?;
    let clients = [server.connect()?, Postgres::database()?];
    clients.iter().try_for_each(|client| client.execute(&format!("CREATE TABLE t ({columns})")).map(drop))?;
    Ok((server, clients))
}

fn assert_alike([oribi, postgres]: &[Client; 2], options: &str, data: &[u8], piece: usize) -> Result<()> {
    let (found, expected) = (loaded(oribi, options, data, piece)?, loaded(postgres, options, data, piece)?);
    ensure!(found == expected, "{options} \"{}\"\ngave {found:?}\n not {expected:?}", data.escape_ascii());
    Ok(())
}

const SAVED: [(&str, &[u8]); 23] = [
    ("CSV HEADER", b"id,name,price\n1,\"Smith, \"\"Jo\"\"\",1.50\n2,,\n3,\"\",0\n"),
    ("CSV HEADER", b"\"id\",\"name\",\"price\"\r\n\"1\",\"two\r\nlines\",\"1.5\"\r\n2,\"two\nlines\",2"),
    ("CSV", b"1,old mac,1\r2,b,2\r"),
    ("CSV", b"1,a,1\r\n2,mixed,2\n"),
    ("CSV", b" 1 , spaced , 1.5 \n2, \"quoted late\",1e2\n3,5\" disk\",1\n"),
    ("CSV", b"1,5\" disk,1\n2,b,2\n"),
    ("CSV", b"1,a,1\n\n"),
    ("CSV", b"1,a,1,\n"),
    ("CSV", b"1,a,\"1,5\"\n"),
    ("CSV", b"1,Z\xFCrich,1\n"),
    ("CSV", b"1,a\0b,1\n"),
    ("CSV", b"1,\\.,1\n\\.\nignored"),
    ("CSV", b""),
    ("CSV ENCODING 'LATIN1'", b"1,Z\xFCrich \x80,1\n"),
    ("(FORMAT csv, ENCODING 'windows-1252')", b"1,\x80 \x93x\x94,1\n"),
    ("(FORMAT csv, DELIMITER ';', NULL 'NA', HEADER match)", b"id;name;price\n1;NA;NA\n2;\"NA\";2\n"),
    ("(FORMAT csv, HEADER match)", b"id,price,name\n"),
    ("(FORMAT csv, FORCE_NULL (name, price))", b"1,\"\",\"\"\n"),
    ("CSV FORCE NOT NULL name", b"1,,\n"),
    ("CSV QUOTE '''' ESCAPE '\\'", b"1,'it\\'s \\\\ \\x',1\n"),
    ("CSV WHERE price > 1", b"1,a,1\n2,b,2\n3,c,\n"),
    ("", b"1\ttab\\t\\101\\x41\\q\\\\\t\\N\n2\t\\\\N\t2\n\\.\n"),
    ("WITH DELIMITER AS '|' NULL AS ''", b"1|a\\|b|\r\n"),
];

fn copy_reads_files_as_postgres_does() -> Result<()> {
    let (server, clients) = pair("id int NOT NULL, name text, price numeric(6,2)")?;
    for options in
        ["CSV DELIMITER '\"'", "DELIMITER 'ab'", "QUOTE '\"'", "(FORMAT xml)", "(nonsense)", "CSV CSV", "CSV NULL ','"]
    {
        let sql = format!("COPY t FROM STDIN {options}");
        assert_fails(&clients[0], &sql, &clients[1].error(&sql)?.code)?;
    }
    for (options, data) in SAVED {
        [1, usize::MAX].into_iter().try_for_each(|piece| assert_alike(&clients, options, data, piece))?;
        if !options.contains("ENCODING") {
            let marked = loaded(&clients[0], options, &[b"\xEF\xBB\xBF", data].concat(), 1)?;
            ensure!(
                marked == loaded(&clients[0], options, data, 1)?,
                "a byte-order mark changed {}",
                data.escape_ascii()
            );
        }
    }
    server.finish()
}

fn copy_reads_noise_as_postgres_does() -> Result<()> {
    const TOKENS: [&str; 16] =
        ["a", "é", ",", ",", "\"", "\"\"", "\\", "\\N", "\\.", "\\1", "x4", "\n", "\n", "\r\n", "\r", " "];
    let ((server, clients), mut random) = (pair("a text, b text")?, StdRng::seed_from_u64(4));
    for options in ["CSV", "CSV ESCAPE '\\' NULL 'a'", "DELIMITER ','"] {
        for _ in 0..300 {
            let mut noise = |most| {
                (0..random.random_range(0..most))
                    .filter_map(|_| TOKENS.choose(&mut random).copied())
                    .collect::<String>()
            };
            let data = format!("{},{}\n{}", noise(3), noise(4), noise(5));
            assert_alike(&clients, options, data.as_bytes(), random.random_range(1..8))?;
        }
    }
    clients[1].execute("INSERT INTO t VALUES ('one', NULL), ('', 'two')")?;
    let sound = copy_out(&clients[1], "COPY t TO STDOUT BINARY")?;
    for _ in 0..200 {
        let mut data = sound[..random.random_range(sound.len() / 2..sound.len() + 20).min(sound.len())].to_vec();
        let place = random.random_range(0..data.len());
        data[place] = *[0, 1, 2, 0xFF, data[place]].choose(&mut random).unwrap_or(&0);
        let outcome = loaded(&clients[0], "BINARY", &data, 7)?;
        ensure!(
            outcome.as_ref().err().is_none_or(|code| code.starts_with("22")),
            "{outcome:?}: {}",
            data.escape_ascii()
        );
    }
    server.finish()
}

fn copy_writes_as_postgres_does() -> Result<()> {
    let (server, clients) = pair("id int, \"a,b\" text, n numeric, at timestamptz, list text[], raw bytea, doc jsonb")?;
    let rows = r#"INSERT INTO t VALUES (1, E'tab\t"quote", \\ é\r\n', 1.50, '2024-02-29 12:00+01', '{"a b",NULL}', '\x00', '{"k": [1]}'),
        (2, '', NULL, NULL, '{}', '', 'null'), (3, '\.', 'NaN', 'infinity', NULL, NULL, NULL), (4, '\N', 0, NULL, NULL, NULL, NULL)"#;
    clients.iter().try_for_each(|client| client.execute(rows).map(drop))?;
    let formats = [
        "",
        "BINARY",
        "CSV HEADER",
        "(HEADER, DELIMITER '-', NULL 'nil')",
        "CSV QUOTE '|' ESCAPE '\\' NULL '1'",
        "CSV ENCODING 'latin1'",
    ];
    let sources =
        ["(SELECT * FROM t ORDER BY id)", "(SELECT \"a,b\" FROM t ORDER BY id)", "(SELECT 1 AS id WHERE false)"];
    for (options, source) in itertools::iproduct!(formats.iter().chain(&["CSV FORCE QUOTE *"]), sources) {
        let sql = format!("COPY {source} TO STDOUT {options}");
        let [found, expected] = [copy_out(&clients[0], &sql)?, copy_out(&clients[1], &sql)?];
        ensure!(found == expected, "{sql}\ngave {}\n not {}", found.escape_ascii(), expected.escape_ascii());
    }
    let (client, all) = (&clients[0], "SELECT * FROM t ORDER BY id");
    let before = client.lines(all)?;
    for options in formats.iter().chain(&["(FORMAT parquet)"]) {
        let data = copy_out(client, &format!("COPY t TO STDOUT {options}"))?;
        client.execute("TRUNCATE t")?;
        copy_in(client, &format!("COPY t FROM STDIN {options}"), &data, 50)?;
        ensure!(client.lines(all)? == before, "{options} does not read back what it wrote");
    }
    server.finish()
}

fn copy_names_the_bad_line() -> Result<()> {
    let (server, [client, _]) = pair("id int NOT NULL CHECK (id > 0), name text, kind text DEFAULT 'plain'")?;
    // Enough to fill files before the bad row is met.
    let good = format!("id,name\n1,\"two\nlines\"\n{}", "12345,some name\n".repeat(100_000));
    let sql = "COPY t (id, name) FROM STDIN CSV HEADER";
    for (row, code) in
        [("x,y", "22P02"), ("1", "22P04"), ("1,a,b", "22P04"), (",a", "23502"), ("0,a", "23514"), ("1,a\r", "22P04")]
    {
        let error = copy_in(&client, sql, format!("{good}{row}\n1,last\n").as_bytes(), 1 << 16).err();
        let report = error.as_ref().and_then(tokio_postgres::Error::as_db_error);
        let place = report.filter(|report| report.code().code() == code).and_then(|report| report.where_());
        ensure!(place.is_some_and(|place| place.starts_with("COPY t, line 100004")), "{row}: {error:?}");
    }
    let abandoned = client.another()?;
    abandoned
        .block_on(async { Box::pin(abandoned.driver().copy_in(sql).await?).send(Cursor::new(good.clone())).await })?;
    drop(abandoned);
    assert_gives(&client, "SELECT count(*) FROM t", "0")?;
    ensure!(copy_in(&client, sql, good.as_bytes(), 1 << 16)? == 100_001);
    assert_gives(&client, "SELECT count(*), max(kind) FROM t", "100001\tplain")?;
    server.finish()
}

fn copy_with_files() -> Result<()> {
    let (lake, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let server = Server::builder().lake(lake.path()).start()?;
    let (client, folder) = (server.connect()?, folder.path().display());
    client.execute("CREATE TABLE t (a bigint, b text)")?;
    for format in ["text", "csv", "binary", "parquet"] {
        client.execute(&format!("COPY (SELECT g::bigint, 'n' || g FROM generate_series(1, 3000) g) TO '{folder}/t.{format}' (FORMAT {format})"))?;
        assert_fails(
            &client,
            &format!(
                "COPY (SELECT 1 / (9000 - g) FROM generate_series(1, 9000) g) TO '{folder}/t.{format}' (FORMAT {format})"
            ),
            "22012",
        )?;
        ensure!(client.execute(&format!("COPY t FROM '{folder}/t.{format}' (FORMAT {format})"))? == 3000);
    }
    assert_gives(&client, "SELECT count(*), count(DISTINCT (a, b)) FROM t", "12000\t3000")?;
    assert_fails(&client, &format!("COPY t FROM '{folder}/absent'"), "58P01")?;
    assert_fails(&client, &format!("COPY t TO '{}/t.parquet' (FORMAT parquet)", lake.path().display()), "42501")?;
    server.finish()
}
