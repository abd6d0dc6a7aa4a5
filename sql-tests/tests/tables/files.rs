//! The Parquet files that Oribi writes, and those of external tables.

use std::fs;

use anyhow::{Result, ensure};
use oribi_sql_tests::{Server, Trial, output_of, python, trials};

use super::{assert_fails, assert_gives, files_under};

pub fn trials() -> Vec<Trial> {
    trials!("tables": others_read_the_files, writes_touch_few_files, single_rows_become_few_files, failed_storage_leaves_nothing, external_tables)
}

const READ: &str = r#"
import sys, duckdb, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1])
group = file.metadata.row_group(0)
chunks = [group.column(index) for index in range(group.num_columns)]
assert all(chunk.has_column_index and chunk.has_offset_index and chunk.is_stats_set for chunk in chunks)
print(*(chunk.path_in_schema for chunk in chunks[:4] if chunk.has_dictionary_page))
table = file.read()
database = duckdb.connect(config={"autoinstall_known_extensions": False})
for source in ["table", sys.argv[1]]:
    database.register("table", table)
    print(*database.sql(sys.argv[2].replace("FROM t", f'FROM "{source}"')).fetchall()[0], sep="\t")
"#;

fn others_read_the_files() -> Result<()> {
    let server = Server::builder().start()?;
    let client = server.connect()?;
    client.execute(
        "CREATE TABLE t AS SELECT g AS rising, (g::bigint * g % 39989 % 50 * 1000003)::numeric(15,2) AS repeated, md5(g::text) AS digest,
            'kind ' || g::bigint * g % 39989 % 7 AS kind, g / 8.0::float8 AS real, DATE '2000-01-01' + g % 999 AS day,
            nullif(g % 3, 0) = 1 AS flag, md5(g::text)::uuid AS id, ARRAY[g, NULL] AS list, (g * 1e20)::numeric(38,2) AS wide,
            TIMESTAMP '2020-01-01' + g * INTERVAL '1 second' AS at
         FROM generate_series(1, 40000) g",
    )?;
    let summary = "SELECT sum(rising), sum(repeated), max(digest), min(kind), max(real + 0.5), max(day), count(flag), min(id::text),
        sum(list[1]), sum(wide), max(t.at) FROM t AS t";
    let [file] = &files_under(&server.folder().join("warehouse/_data"))?[..] else { anyhow::bail!("not one file") };
    let (output, expected) = (output_of(python().args(["-c", READ]).arg(file).arg(summary))?, client.value(summary)?);
    ensure!(output == format!("repeated kind\n{expected}\n{expected}\n"), "{output}\nnot {expected}");
    server.finish()
}

fn writes_touch_few_files() -> Result<()> {
    let server = Server::builder().start()?;
    let (client, data) = (server.connect()?, server.folder().join("warehouse/_data"));
    client
        .execute("CREATE TABLE t PARTITIONED BY (k) AS SELECT g AS a, g % 50 AS k FROM generate_series(1, 5000) g")?;
    ensure!(files_under(&data)?.len() == 50);
    for (sql, written) in [
        ("UPDATE t SET a = -a WHERE a IN (1, 51, 2)", 2),
        ("DELETE FROM t WHERE k = 3 OR a = 4", 1),
        (
            "MERGE INTO t USING (VALUES (5), (0)) s (x) ON a = x WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (x, 99)",
            2,
        ),
        ("ALTER TABLE t ADD b text; ALTER TABLE t RENAME a TO c; TRUNCATE t", 0),
    ] {
        let before = files_under(&data)?.len();
        client.execute(sql)?;
        ensure!(
            files_under(&data)?.len() == before + written,
            "{sql} wrote {} files",
            files_under(&data)?.len() - before
        );
    }
    server.finish()
}

fn single_rows_become_few_files() -> Result<()> {
    let mut server = Server::builder().start()?;
    let (client, data) = (server.connect()?, server.folder().join("warehouse/_data"));
    client.execute("CREATE TABLE t (a int)")?;
    let insert = "INSERT INTO t SELECT generate_series(1, 100);";
    (0..100).try_for_each(|_| client.execute(insert).map(drop))?;
    ensure!(files_under(&data)?.len() == 2);
    client.execute(&insert.repeat(100))?;
    ensure!(files_under(&data)?.len() <= 5);
    server.restart()?;
    assert_gives(&server.connect()?, "SELECT count(*), sum(a) FROM t", "20000\t1010000")?;
    server.finish()
}

fn failed_storage_leaves_nothing() -> Result<()> {
    let server = Server::builder().start()?;
    let (client, data) = (server.connect()?, server.folder().join("warehouse/_data"));
    client.execute("CREATE TABLE t AS SELECT 0 AS a")?;
    fs::write(&data, "a file, where the folder should be")?;
    assert_fails(&client, "INSERT OVERWRITE t SELECT generate_series(1, 5000)", "58030")?;
    assert_fails(&client, "CREATE TABLE u AS SELECT generate_series(1, 5000)", "58030")?;
    fs::remove_file(&data)?;
    assert_gives(&client, "TABLE t", "0")?;
    assert_fails(&client, "TABLE u", "42P01")?;
    server.finish()
}

fn external_tables() -> Result<()> {
    let (folder, warehouse) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let builder = Server::builder().warehouse(warehouse.path()).args(["--refresh-interval", "0"]);
    let (server, mut second) = (builder.clone().start()?, builder.start()?);
    let (client, other, url) = (server.connect()?, second.connect()?, folder.path().display());
    let add =
        |day| client.execute(&format!("COPY (SELECT {day} * 10 AS a) TO '{url}/day={day}/0.parquet' (FORMAT parquet)"));
    assert_fails(&client, &format!("CREATE EXTERNAL TABLE e LOCATION '{url}/absent'"), "58P01")?;
    add(1)?;
    client.execute(&format!(
        "CREATE EXTERNAL TABLE e (a bigint) PARTITIONED BY (day text) STORED AS PARQUET LOCATION '{url}'"
    ))?;
    assert_gives(&other, "SELECT a, day, pg_typeof(a), pg_typeof(day) FROM e", "10\t1\tbigint\ttext")?;
    for (day, statement) in
        [(2, "REFRESH e PARTITION (day = '2')"), (3, "ALTER TABLE e ADD PARTITION (day = '3')"), (4, "REFRESH e")]
    {
        add(day)?;
        client.execute(statement)?;
        [&client, &other]
            .iter()
            .try_for_each(|client| assert_gives(client, "SELECT count(*) FROM e", &day.to_string()))?;
    }
    // A file that is replaced unannounced, and was never read, costs a write only another try.
    client.execute(&format!("COPY (SELECT 40 AS a, 'longer' AS b) TO '{url}/day=4/0.parquet' (FORMAT parquet)"))?;
    client.execute("CREATE TABLE copied AS SELECT * FROM e")?;
    assert_gives(&client, "SELECT sum(a) FROM copied", "100")?;
    assert_fails(&client, "DELETE FROM e", "42809")?;
    client.execute("CREATE VIEW v AS SELECT sum(a) FROM e; ALTER TABLE e RENAME TO renamed; COMPUTE STATS renamed")?;
    second.restart()?;
    assert_gives(&second.connect()?, "TABLE v", "100")?;
    client.execute("DROP TABLE renamed CASCADE")?;
    client.execute("VACUUM RETAIN 0 HOURS")?;
    ensure!(files_under(folder.path())?.len() == 4, "an external table's files were deleted");
    server.finish()
}
