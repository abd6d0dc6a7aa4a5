//! Files that disagree, folders with more than data in them, and values that trip readers.

use anyhow::Result;
use oribi_sql_tests::{Client, Server, Trial, trials};

use super::{all, expect, expect_error, generated};

/// A column is read from the cache on its third use.
const RUNS: usize = 3;

const ANSWERS: &[(&str, &str)] = &[
    ("SELECT sum(lo) FROM reordered", "3"),
    ("SELECT lo FROM reordered WHERE hi = 8", "2"),
    ("SELECT id FROM added WHERE note IS NULL", "1"),
    ("SELECT id FROM dropped WHERE note IS NULL", "1"),
    ("SELECT count(note), count(*) FROM added", "1|2"),
    ("SELECT pg_typeof(min(n)), sum(n) FROM wider", "bigint|6000000005"),
    ("SELECT n FROM wider WHERE n IN (5, 4294967301)", "5"),
    ("SELECT city FROM recased ORDER BY 1", "Lima;Oslo"),
    ("SELECT d FROM rescaled ORDER BY 1", "-123.456;1.500"),
    ("SELECT d FROM rescaled WHERE d = 1.5", "1.500"),
    ("SELECT x FROM floated WHERE x >= 1 ORDER BY 1", "1;2.5"),
    ("SELECT count(*), sum(x) FROM untyped", "2|7"),
    ("SELECT t FROM dated WHERE t > '2020-01-01' ORDER BY 1", "2020-01-02 00:00:00;2021-03-04 05:06:00"),
    ("SELECT (s).a, (s).b FROM grown ORDER BY 1", "1|NULL;2|x;NULL|NULL"),
    ("SELECT s::text FROM grown ORDER BY 1", "(1,);(2,x);NULL"),
    (r#"SELECT "SKU", "Unit Price" FROM "Price List""#, "a-1|3"),
    ("SELECT id, pg_typeof(shelf) FROM shelved WHERE shelf IS NULL", "1|integer"),
    ("SELECT id FROM shelved WHERE shelf <> 4", ""),
    ("SELECT dept FROM escaped ORDER BY id", "R&D;in/out;Zürich;100%25;a b+c"),
    ("SELECT id FROM escaped WHERE dept = 'R&D' OR dept = 'in/out' OR dept = 'Zürich' ORDER BY 1", "0;1;2"),
    ("SELECT id, hour FROM padded WHERE hour = '07'", "0|07"),
    (
        "SELECT day + 1, big + 1, NOT ok, extract(hour FROM at) FROM typed ORDER BY id",
        "2024-03-01|6000000001|f|10;NULL|0|t|0",
    ),
    ("SELECT *, pg_typeof(k) FROM repeated_key", "1|0|bigint"),
    ("SELECT count(*), sum(id) FROM leftovers", "2|3"),
    ("SELECT min(n), max(n), count(n) FROM wider", "5|6000000000|2"),
    ("SELECT min(note), count(note) FROM dropped", "new|1"),
    ("SELECT sum(id) FROM hive", "3"),
    ("SELECT count(*), max(id) FROM no_rows", "0|NULL"),
    ("SELECT t FROM int96 ORDER BY 1", "1500-06-01 00:00:00;9999-12-31 00:00:00;NULL"),
    (
        "SELECT * FROM unsigned WHERE u8 > 0 AND u16 > 0 AND u32 > 0 AND u64 > 0",
        "200|60000|4000000000|18000000000000000000",
    ),
    ("SELECT u8 FROM unsigned WHERE u32 = 4000000000 AND u64 = 18000000000000000000", "200"),
    ("SELECT x FROM nan WHERE x > 100", "NaN"),
    ("SELECT x FROM nan WHERE x <> 2", "NaN"),
    ("SELECT min(x), max(x) FROM nan", "2|NaN"),
    ("SELECT min(s) = repeat('a', 499) || '1', max(s) = repeat('z', 499) || '2' FROM long_strings", "t|t"),
    ("SELECT count(*) FROM long_strings WHERE s = repeat('z', 499) || '2'", "1"),
    ("SELECT count(*) FROM long_strings WHERE s = repeat('a', 499) || '1'", "1"),
    ("SELECT sum(id) FROM not_utf8", "3"),
    (
        "SELECT ms, ns, utc, clock FROM kinds WHERE ms = ns AND ns = '1969-12-31 23:59:59.123'",
        "1969-12-31 23:59:59.123|1969-12-31 23:59:59.123|1969-12-31 23:59:59.123+00|01:02:03.004",
    ),
    ("SELECT long, category, nothing FROM kinds", "-10000000000000000000000000000000000000000.50|x|NULL"),
    ("SELECT i, u, e FROM duck", "1 year 2 mons 3 days 00:00:01.5|f0000000-0000-4000-8000-000000000001|b"),
    ("SELECT j -> 'a', m, d, t FROM duck WHERE d = '-infinity'", r#"1|{"k": [1, null]}|-infinity|infinity"#),
];

/// A table, its SQLSTATE, and what the message must mention.
const ERRORS: &[(&str, &str, &str)] = &[
    ("clashing", "42804", "b.parquet"),
    ("two_cases", "42702", "b.parquet"),
    ("stray", "42P16", "\"k\""),
    ("delta", "0A000", "Delta Lake"),
    ("iceberg", "0A000", "Iceberg"),
    ("hudi", "0A000", "Hudi"),
    ("acid", "0A000", "Hive ACID"),
    ("cut", "XX001", "half.parquet"),
    ("cut_hive", "XX001", "000000_0"),
    ("csv", "XX001", "csv.parquet"),
    ("twice", "42P07", "twice.parquet"),
    ("not_utf8", "22021", "not_utf8.parquet"),
    ("not_a_table", "42P01", "not_a_table"),
];

pub fn trials() -> Vec<Trial> {
    trials!("lake": awkward_tables_read_right, declared_types_are_followed, a_location_may_be_one_table)
}

/// Checks a server that serves the `awkward` lake.
pub fn check(client: &Client) -> Result<()> {
    let answers = ANSWERS.iter().map(|(sql, rows)| (0..RUNS).try_for_each(|_| expect(client, sql, rows)));
    let errors = ERRORS
        .iter()
        .map(|(table, code, mention)| expect_error(client, &format!("SELECT * FROM {table}"), code, mention));
    all(answers.chain(errors))
}

fn awkward_tables_read_right() -> Result<()> {
    let server = Server::builder().lake(generated("awkward")?).start()?;
    check(&server.connect()?)?;
    server.finish()
}

fn declared_types_are_followed() -> Result<()> {
    let (lake, server) = (generated("awkward")?, Server::builder().start()?);
    let client = server.connect()?;
    let create = |definition: &str, folder: &str| {
        format!("CREATE EXTERNAL TABLE {definition} LOCATION '{}'", lake.join(folder).display())
    };
    client.execute(&create("numbers PARTITIONED BY (hour int)", "padded"))?;
    client.execute(&create("texts (id int, absent date) PARTITIONED BY (hour text)", "padded"))?;
    client.execute(&create("settled (x text)", "clashing"))?;
    client.execute(&create("narrow (n int)", "wider"))?;
    all([
        expect(&client, "SELECT hour FROM numbers WHERE id = 0", "7"),
        expect(&client, "SELECT * FROM texts WHERE id = 0", "0|NULL|07"),
        expect(&client, "SELECT x FROM settled WHERE x >= '1' ORDER BY 1", "1;one"),
        expect_error(&client, "SELECT n FROM narrow", "22003", "b.parquet"),
        expect_error(&client, &create("wrong (n date)", "wider"), "42804", "a.parquet"),
        expect_error(&client, &create("wrong PARTITIONED BY (dept int)", "escaped"), "22P02", "dept="),
    ])?;
    server.finish()
}

fn a_location_may_be_one_table() -> Result<()> {
    let lake = generated("awkward")?;
    let locations = ["shelved", "nan.parquet", "delta", "iceberg"].map(|name| lake.join(name));
    let server = Server::builder().args(locations).start()?;
    let client = server.connect()?;
    expect(&client, "SELECT count(*) FROM shelved, nan", "6")?;
    expect_error(&client, "SELECT * FROM delta", "0A000", "Delta Lake")?;
    expect_error(&client, "SELECT * FROM iceberg", "0A000", "Iceberg")?;
    expect_error(&client, r#"SELECT * FROM "part-0""#, "42P01", "part-0")?;
    server.finish()
}
