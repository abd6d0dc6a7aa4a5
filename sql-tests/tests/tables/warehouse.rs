//! The stored form of a warehouse: old ones open, and newer or damaged ones are refused.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::{Server, Trial, source_folder, trials};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use super::{assert_fails, assert_gives, files_under};

pub fn trials() -> Vec<Trial> {
    trials!("tables": format_1_opens, newer_format_is_refused, damaged_records_are_errors, start_up_reads_only_the_tail)
}

/// A copy of `warehouses/format-1`, which `format-1.sql` made.
fn stored_warehouse() -> Result<TempDir> {
    let (source, copy) = (source_folder().join("warehouses/format-1"), tempfile::tempdir()?);
    for file in files_under(&source)? {
        let target = copy.path().join(file.strip_prefix(&source)?);
        fs::create_dir_all(target.parent().context("a file has a folder")?)?;
        fs::copy(file, target)?;
    }
    Ok(copy)
}

const EVERY_TYPE: &str = "t\t1\t2\t3\t0.5\tNaN\t1.50\t1.500\tt\ttext\tv\tc \tn\t\\x00\t2024-02-29\t12:00:00\t\
    2024-02-29 12:00:00\t2024-02-29 11:00:00+00\t{infinity,-infinity}\t1 mon -2 days +03:00:00\t\
    a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11\t{ }\t{\"a\": [1.0, \"b\", null, true, false], \"bb\": {}}\t7\t{{1,NULL}}\t(1,r)";

fn format_1_opens() -> Result<()> {
    let (from_checkpoint, from_log) = (stored_warehouse()?, stored_warehouse()?);
    fs::remove_file(from_log.path().join("_checkpoint.json"))?;
    [from_checkpoint, from_log].iter().try_for_each(|warehouse| holds_what_was_stored(warehouse.path()))
}

fn holds_what_was_stored(warehouse: &Path) -> Result<()> {
    let lake = tempfile::tempdir()?;
    fs::copy(&files_under(&warehouse.join("_data"))?[0], lake.path().join("found.parquet"))?;
    let server = Server::builder().warehouse(warehouse).lake(lake.path()).start()?;
    let (admin, reader) = (server.connect()?, server.connect_as("reader", "stored password")?);
    assert_gives(&reader, "SELECT * FROM shop.totals ORDER BY 1", "2024-01-01\t5.00\n2024-01-02\t7.50")?;
    assert_gives(&reader, "SELECT count(*) > 0 FROM found", "t")?;
    assert_fails(&reader, "TABLE shop.sales", "42501")?;
    let every_type = "SELECT b, i2, i4, i8, f4, f8, d, n, ns::text = ARRAY[1e40, -1e-300, 'NaN', 'Inf', '-Inf']::text,
        t, v, c, na, by, da, ti, ts, tz, inf, iv, u, j, jb, o, a, r::text FROM every_type";
    for (sql, expected) in [
        (every_type, &*[EVERY_TYPE; 2].join("\n")),
        ("SELECT jb -> 'a' ->> 1, jb ? 'bb' FROM every_type", "b\tt\nb\tt"),
        ("SELECT max(day) FROM shop.days()", "2024-01-02"),
        ("TABLE literals", "2024-01-31 15:00:00+00"),
        ("TABLE counter", "40"),
        (
            "SELECT col_description('shop.sales'::regclass, 2), to_regclass('events'), to_regclass('gone')",
            "With tax\tevents\tNULL",
        ),
        ("SELECT datdba::regrole FROM pg_database WHERE datname = 'other'", "reader"),
        ("SELECT n_distinct FROM pg_stats WHERE tablename = 'sales' AND attname = 'amount'", "2"),
        ("INSERT INTO shop.sales (day) VALUES ('2024-01-03') RETURNING id", "0"),
    ] {
        assert_gives(&admin, sql, expected)?;
    }
    assert_fails(&admin, "INSERT INTO shop.sales VALUES (4, -1, '2024-01-01')", "23514")?;
    assert_fails(&admin, "INSERT INTO shop.sales VALUES (1, 1, '2024-01-01')", "23505")?;
    assert_fails(&admin, "INSERT INTO shop.copied VALUES (1.234)", "22003")?;
    assert_fails(&admin, "INSERT INTO shop.copied VALUES (1, '2024-01-01 00:00:00.1')", "23505")?;
    admin.execute("ANALYZE shop.sales")?;
    admin.execute("VACUUM counter RETAIN 0 HOURS")?;
    assert_gives(&admin, "SELECT sum(amount) FROM shop.sales", "6.25")?;
    server.finish()
}

fn next_record(warehouse: &Path) -> Result<std::path::PathBuf> {
    Ok(warehouse.join(format!("_log/{:020}.json", files_under(&warehouse.join("_log"))?.len() + 1)))
}

fn newer_format_is_refused() -> Result<()> {
    let warehouse = stored_warehouse()?;
    fs::write(next_record(warehouse.path())?, "{\"format\":2}\nanything at all")?;
    let refusal = Server::builder().warehouse(warehouse.path()).start().err().context("it started")?.to_string();
    ensure!(refusal.contains("warehouse format 2") && refusal.contains("upgrade"), "{refusal}");
    Ok(())
}

/// Feeds a running server altered copies of a record. Those whose checksum has been made to fit reach its decoder.
fn damaged_records_are_errors() -> Result<()> {
    let (warehouse, mut random) = (stored_warehouse()?, StdRng::seed_from_u64(5));
    let bodies = files_under(&warehouse.path().join("_log"))?.into_iter().map(fs::read_to_string);
    let mut bodies: Vec<String> = bodies.collect::<Result<_, _>>()?;
    // The counter's records are many and all alike. An altered URL could name any folder.
    bodies.truncate(bodies.len() - 40);
    bodies.retain(|body| !body.contains("External"));
    let server = Server::builder().warehouse(warehouse.path()).start()?;
    let (client, mut refused) = (server.connect()?, 0);
    for round in 0..600 {
        let record = next_record(warehouse.path())?;
        let version: u64 = record.file_stem().context("a name")?.to_string_lossy().parse()?;
        let (_, changes) =
            bodies.choose(&mut random).and_then(|record| record.split_once(",\"time\"")).context("a record")?;
        let mut body = format!("{{\"version\":{version},\"time\"{changes}").into_bytes();
        let (sound, place) = (crc32fast::hash(&body), random.random_range(0..body.len()));
        match round % 3 {
            0 => body.truncate(place),
            _ => {
                body[place] =
                    *b"0189-\"[]{},:ae\xFF".iter().filter(|&&byte| byte != body[place]).collect::<Vec<_>>()[round % 14]
            }
        }
        let is_disguised = round % 2 == 0;
        let crc32 = if is_disguised { crc32fast::hash(&body) } else { sound };
        let header = format!("{{\"format\":1,\"id\":\"00000000-0000-0000-0000-000000000000\",\"crc32\":{crc32}}}\n");
        fs::write(&record, [header.as_bytes(), &body].concat())?;
        match client.execute("SELECT 1") {
            Ok(_) => ensure!(is_disguised, "a wrong checksum was accepted"),
            Err(error) => {
                ensure!(error.code == "XX001", "{error}: {}", body.escape_ascii());
                fs::remove_file(record)?;
                refused += 1;
            }
        }
    }
    ensure!(refused >= 300);
    server.finish()
}

fn start_up_reads_only_the_tail() -> Result<()> {
    let folder = stored_warehouse()?;
    let mut server = Server::builder().warehouse(folder.path()).start()?;
    let (client, warehouse) = (server.connect()?, folder.path());
    (0..300).try_for_each(|_| client.execute("UPDATE counter SET n = n + 1").map(drop))?;
    let everything = "SELECT (TABLE counter), array(SELECT t FROM shop.totals t ORDER BY 1)::text, array(SELECT t::text FROM every_type t),
        col_description('shop.sales'::regclass, 2), has_table_privilege('reader', 'shop.totals', 'select')";
    let before = client.value(everything)?;
    // A start makes the checkpoint if no commit did.
    server.kill();
    fs::remove_file(warehouse.join("_checkpoint.json"))?;
    server.restart()?;
    server.kill();
    files_under(&warehouse.join("_log"))?[1..150].iter().try_for_each(|record| fs::write(record, "never read"))?;
    server.restart()?;
    assert_gives(&server.connect()?, everything, &before)?;
    server.finish()
}
