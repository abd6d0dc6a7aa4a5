//! Statements whose rows the workers write, and those that need the coordinator's session.

use anyhow::{Result, ensure};
use itertools::Itertools;
use oribi_sql_tests::workload::{Layout, tpch};
use oribi_sql_tests::{Client, Cluster, Row, Server, Trial, trials};

use super::{CREATE_ITEMS, DISTRIBUTED};

const SETUP: &str = "CREATE USER ann; GRANT SELECT ON items TO ann";
const ITEMS: &str = "SELECT l_orderkey, l_linenumber, l_quantity, l_comment, l_shipmode FROM items";

/// Each runs on a cluster and on a lone server, in one session of each. `@` stands for [`ITEMS`].
const STATEMENTS: &[&str] = &[
    "CREATE TABLE plain AS @",
    "INSERT INTO plain @ WHERE l_tax = 0",
    "INSERT INTO plain @ WHERE l_tax < 0",
    "INSERT INTO plain (l_orderkey, l_quantity) SELECT l_partkey, avg(l_tax) FROM items GROUP BY 1",
    "INSERT INTO plain @ ORDER BY 1, 2 LIMIT 7 RETURNING *",
    "UPDATE plain SET l_quantity = 0 WHERE l_orderkey IN (SELECT o_orderkey FROM orders WHERE o_orderstatus = 'P')",
    "DELETE FROM plain USING orders WHERE l_orderkey = o_orderkey AND o_orderpriority = '1-URGENT'",
    "BEGIN; INSERT INTO plain TABLE plain; SELECT count(*) FROM plain",
    "ROLLBACK",
    "VACUUM FULL plain",
    "TABLE plain",
    "CREATE TABLE parted PARTITIONED BY (l_shipmode) AS @",
    "INSERT OVERWRITE parted @ WHERE l_shipmode IN ('AIR', 'MAIL') AND l_tax = 0",
    "INSERT INTO parted SELECT l_orderkey, 0, 0, '', nullif(l_shipmode, 'AIR') FROM items WHERE l_tax = 0",
    "TABLE parted",
    "CREATE TABLE checked (k int8, n int, q numeric(4, 1) CHECK (q < 50), c text NOT NULL, m varchar(7), \
     d int DEFAULT 7, PRIMARY KEY (k, n))",
    "INSERT INTO checked @",
    "INSERT INTO checked SELECT l_orderkey, l_linenumber, 1, nullif(l_shipmode, 'AIR') FROM items",
    "INSERT INTO checked SELECT l_orderkey, l_linenumber, 1, '', l_comment FROM items",
    "INSERT INTO checked SELECT l_orderkey, 1, 1, '' FROM items",
    "INSERT INTO checked SELECT l_orderkey, l_linenumber, 1 / (l_orderkey - 59975), '' FROM items",
    "INSERT INTO checked @ WHERE l_quantity < 50",
    "INSERT INTO checked @ WHERE l_orderkey = 1",
    "TABLE checked",
    "CREATE TEMPORARY TABLE own AS @ WHERE l_tax = 0",
    "SELECT l_shipmode, count(*) FROM own JOIN orders ON l_orderkey = o_orderkey GROUP BY 1",
    "INSERT INTO parted TABLE own",
    "SELECT count(*) FROM parted",
    "SET TIME ZONE 'Asia/Kolkata'; SET DateStyle = German; SET application_name = 'report'; SET ROLE ann",
    "SELECT DISTINCT l_shipdate::timestamptz::text || current_user || current_setting('application_name') FROM items",
    "SELECT count(*) FROM items WHERE pg_typeof(l_tax)::text <> l_comment AND l_orderkey + pg_backend_pid() > 0",
    "SELECT count(DISTINCT now() + l_tax * interval '0'), count(DISTINCT gen_random_uuid()) FROM items",
    "SELECT relname, count(*) FROM items JOIN pg_class ON relname = 'plain' AND l_tax = 0 GROUP BY 1",
    "TABLE plain",
];

pub fn trials() -> Vec<Trial> {
    trials!("cluster/writes": do_what_one_node_does)
}

/// The count and the rows, or the SQLSTATE.
fn outcome(client: &Client, sql: &str) -> Result<(u64, Vec<Row>), String> {
    client.query(sql).map(|rows| (rows.count, rows.rows.into_iter().sorted().collect())).map_err(|error| error.code)
}

fn do_what_one_node_does() -> Result<()> {
    let builder = Server::builder().lake(tpch::WORKLOAD.lake(tpch::WORKLOAD.test_scale, Layout::Scattered)?);
    let (alone, cluster) = (builder.clone().start()?, Cluster::start(builder.args(DISTRIBUTED), 3)?);
    let clients = [alone.connect()?, cluster[0].connect()?];
    clients.iter().try_for_each(|client| client.execute(&format!("{CREATE_ITEMS}; {SETUP}")).map(drop))?;
    let mut errors = Vec::new();
    for sql in STATEMENTS.iter().map(|sql| sql.replace('@', ITEMS)) {
        let [expected, actual] = clients.each_ref().map(|client| outcome(client, &sql));
        ensure!(actual == expected, "{sql} gave {:.300}, not {:.300}", format!("{actual:?}"), format!("{expected:?}"));
        errors.extend(actual.err());
    }
    ensure!(errors == ["23514", "23502", "22001", "23505", "22012", "23505", "42501"], "{errors:?}");

    // One commit has a file from each node, and one file for each partition.
    let (client, version) = (cluster[1].connect()?, || cluster[1].metric("oribi_catalog_version"));
    let before = version()?;
    client.execute(&format!("CREATE TABLE a AS {ITEMS}; CREATE TABLE b PARTITIONED BY (l_shipmode) AS {ITEMS}"))?;
    let files = client.lines("SELECT files FROM oribi_tables WHERE table_name IN ('a', 'b') ORDER BY table_name")?;
    ensure!(version()? == before + 1.0 && files == ["3", "7"], "{files:?}");
    cluster.finish()
}
