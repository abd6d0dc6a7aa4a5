//! Three nodes over S3, with distribution forced, give the answers that are checked of one.

use std::ops::Range;

use anyhow::{Result, ensure};
use oribi_sql_tests::generator::{self, Sort};
use oribi_sql_tests::s3::{self, BUCKET, S3};
use oribi_sql_tests::script::{self, Script};
use oribi_sql_tests::workload::{self, Layout, Workload};
use oribi_sql_tests::{Cluster, Mode, Postgres, Trial, source_folder};

use super::{DISTRIBUTED, on_s3};
use crate::Options;
use crate::workloads::each_agrees_with_duckdb;

const NODES: usize = 3;
/// The scripts that a plain run has.
const CORE_SCRIPTS: [&str; 2] = ["exec/joins", "optimizer"];
/// Each sort of generated query, with how many of it a plain run has.
const SORTS: [(&str, Sort, u64); 2] = [("relational", Sort::Relational, 200), ("large", Sort::Large, 30)];

pub fn trials(options: &Options) -> Vec<Trial> {
    let mut trials = Vec::new();
    for &workload in workload::ALL {
        let only = options.only.clone();
        let test = s3::trial(format!("cluster/answers/{}", workload.name), move |s3| queries(s3, workload, &only));
        trials.push(test.with_ignored_flag(!workload.name.starts_with("tpc")));
    }
    for (name, sort, count) in SORTS {
        let seeds = options.seed..options.seed + options.count.unwrap_or(count);
        let test = s3::trial(format!("cluster/answers/generated/{name}"), move |s3| generated(s3, sort, seeds));
        trials.push(test.with_ignored_flag(!Postgres::is_recorded_version()));
    }
    let (core, only) = (CORE_SCRIPTS.map(String::from), options.only.clone());
    trials.push(s3::trial("cluster/answers/scripts/core", move |s3| scripts(s3, &core)));
    trials.push(s3::trial("cluster/answers/scripts/all", move |s3| scripts(s3, &only)).with_ignored_flag(true));
    trials
}

fn finish_distributed(cluster: Cluster) -> Result<()> {
    let received = cluster.metrics("oribi_cluster_received_bytes_total")?;
    ensure!(received.iter().all(|&bytes| bytes > 0.0), "some node took no part: {received:?}");
    cluster.finish()
}

fn queries(s3: &S3, workload: &Workload, only: &[String]) -> Result<()> {
    s3.upload(&workload.lake(workload.test_scale, Layout::Scattered)?, "tables")?;
    let builder = on_s3(s3.port(), "warehouse").lake(format!("s3://{BUCKET}/tables"));
    let cluster = Cluster::start(builder.args(DISTRIBUTED), NODES)?;
    each_agrees_with_duckdb(&cluster[1].connect()?, 1, workload, workload.test_scale, only)?;
    finish_distributed(cluster)
}

fn generated(s3: &S3, sort: Sort, seeds: Range<u64>) -> Result<()> {
    let cluster = Cluster::start(on_s3(s3.port(), "warehouse").args(DISTRIBUTED), NODES)?;
    generator::run(&cluster[0], sort, seeds, &[])?;
    finish_distributed(cluster)
}

/// Those whose names begin with one of `prefixes`; all, if there is none.
fn scripts(s3: &S3, prefixes: &[String]) -> Result<()> {
    let mut failures = Vec::new();
    for (name, path) in script::find(&source_folder().join("scripts"))? {
        let script = Script::read(&path)?;
        let is_wanted = prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix));
        if is_wanted && script.runs_in(Mode::DISTRIBUTED) {
            let outcome = script.check_cluster(on_s3(s3.port(), &name), NODES);
            failures.extend(outcome.err().map(|error| format!("{name}: {error:#}")));
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
