//! Which nodes run a query, and which files each reads.

use anyhow::{Result, ensure};
use oribi_sql_tests::s3::{self, BUCKET, S3};
use oribi_sql_tests::workload::{self, Layout};
use oribi_sql_tests::{Cluster, Server, Trial, trial};

use super::{DISTRIBUTED, on_s3};

const FILES: usize = 60;
const READ: &str = "oribi_storage_read_bytes_total";
const TIERS: [&str; 2] = ["oribi_cache_bytes{tier=\"disk\"}", "oribi_cache_bytes{tier=\"column\"}"];

pub fn trials() -> Vec<Trial> {
    vec![
        s3::trial("cluster/placement/caches_share_the_files", caches_share_the_files),
        trial("cluster/placement/runtime_filters_pick_a_smaller_group", runtime_filters_pick_a_smaller_group),
        trial("cluster/placement/memory_picks_a_larger_group", memory_picks_a_larger_group),
    ]
}

/// Every node coordinates, and a column enters the cache on its second use.
fn warm(nodes: &[Server]) -> Result<()> {
    nodes.iter().cycle().take(4).try_for_each(|node| Ok(node.connect()?.execute("SELECT sum(x) FROM t").map(drop)?))
}

fn caches_share_the_files(s3: &S3) -> Result<()> {
    let writer = on_s3(s3.port(), "writer").start()?;
    let client = writer.connect()?;
    for file in 0..FILES {
        // Storage treats files of up to 256 KiB in another way.
        let rows = format!("SELECT random() AS x FROM generate_series(1, {})", [25_000, 60_000][file % 2]);
        client.execute(&format!("COPY ({rows}) TO 's3://{BUCKET}/files/t/{file}.parquet' (FORMAT parquet)"))?;
    }
    let builder = on_s3(s3.port(), "warehouse").lake(format!("s3://{BUCKET}/files")).args(["--refresh-interval", "0"]);
    let alone = [builder.clone().start()?];
    warm(&alone)?;
    let mut cluster = Cluster::start(builder.args(DISTRIBUTED), 3)?;
    warm(&cluster)?;
    for tier in TIERS {
        let (one, each) = (alone[0].metric(tier)?, cluster.metrics(tier)?);
        println!("{tier}: {one} alone, {each:?} in the cluster");
        ensure!(one > 0.0 && each.iter().sum::<f64>() <= 1.2 * one, "{tier} is {each:?}, and {one} on one node");
    }

    let before = cluster.metrics(READ)?;
    cluster.add(&[])?;
    warm(&cluster)?;
    let share = cluster[3].metric(TIERS[1])? / alone[0].metric(TIERS[1])?;
    println!("the fourth node took {share:.3} of the files");
    ensure!((0.15..0.35).contains(&share), "the fourth node took {share} of the files");
    ensure!(cluster.metrics(READ)?[..3] == before, "files moved among the first three nodes");

    // A node that starts again finds its files on its disk.
    cluster[1].restart()?;
    warm(&cluster)?;
    ensure!(cluster[1].metric(READ)? == 0.0 && cluster[0].metric(READ)? == before[0]);
    cluster.finish()
}

/// A coordinator that is its own small group, and a large group of two nodes.
fn two_groups(workload: &str, flags: &[&str], small: &[&str]) -> Result<Cluster> {
    let workload = workload::named(workload)?;
    let builder = Server::builder().lake(workload.lake(workload.test_scale, Layout::Scattered)?).args(DISTRIBUTED);
    let mut cluster = Cluster::start(builder.args(["--threads", "1"]).args(flags), 0)?;
    cluster.add(&[small, &["--group", "small"]].concat())?;
    (0..2).try_for_each(|_| cluster.add(&["--group", "large"]))?;
    Ok(cluster)
}

fn runs_on_large(cluster: &Cluster, sql: &str) -> Result<bool> {
    let received = || cluster.metrics("oribi_cluster_received_bytes_total");
    let before = received()?;
    cluster[0].connect()?.execute(sql)?;
    Ok(received()?[1..] != before[1..])
}

fn runtime_filters_pick_a_smaller_group() -> Result<()> {
    let cluster = two_groups("tpcds", &["--cost-per-thread", "300000"], &[])?;
    let q3 = workload::named("tpcds")?.queries(1.0, &["q3".into()])?.remove(0).sql;
    ensure!(!runs_on_large(&cluster, &q3)?);
    ensure!(runs_on_large(&cluster, &format!("SET oribi.runtime_filters = off; {q3}"))?);
    cluster.finish()
}

fn memory_picks_a_larger_group() -> Result<()> {
    let cluster = two_groups("tpch", &[], &["--memory", "64MiB"])?;
    let distinct = "SELECT count(*) FROM (SELECT DISTINCT l_comment, l_orderkey, s_name FROM lineitem, supplier";
    ensure!(!runs_on_large(&cluster, &format!("{distinct} WHERE s_suppkey = 1) t"))?);
    ensure!(runs_on_large(&cluster, &format!("{distinct} WHERE s_suppkey <= 25) t"))?);
    cluster.finish()
}
