//! Every test that drives the binary. A plain run is the quick core set; `--ignored` is the exhaustive rest.

mod binding;
mod clients;
mod cluster;
mod conformance;
mod console;
mod generated;
mod lake;
mod layers;
mod neighbours;
mod planning;
mod scripts;
mod server;
mod shipping;
mod spilling;
mod stress;
mod tables;
mod workloads;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use oribi_sql_tests::Postgres;

#[derive(Clone, Parser)]
struct Options {
    #[command(flatten)]
    harness: libtest_mimic::Arguments,
    /// Rewrite the scripts that match the filter with PostgreSQL's answers, and run nothing else
    #[arg(long)]
    record: bool,
    /// Only these queries of a workload, files of a conformance suite, or functions for generated calls
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// At most this many queries of each conformance file
    #[arg(long)]
    sample: Option<usize>,
    /// List every failure of a conformance suite
    #[arg(long)]
    verbose: bool,
    /// The seed of the first generated query
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many queries to generate, or nodes to strike
    #[arg(long)]
    count: Option<u64>,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let mut trials = scripts::trials(&options)?;
    if !options.record {
        trials.extend(binding::trials());
        trials.extend(clients::trials());
        trials.extend(cluster::trials(&options));
        trials.extend(server::trials());
        trials.extend(shipping::trials());
        trials.extend(conformance::trials(&options));
        trials.extend(console::trials());
        trials.extend(generated::trials(&options));
        trials.extend(lake::trials());
        trials.extend(layers::trials());
        trials.extend(neighbours::trials());
        trials.extend(spilling::trials());
        trials.extend(stress::trials());
        trials.extend(planning::trials());
        trials.extend(tables::trials());
        trials.extend(workloads::trials(&options));
    }
    if !options.harness.ignored && !options.harness.include_ignored {
        // There are several for each core test, and a line for each would bury the results.
        trials.retain(|trial| !trial.has_ignored_flag());
    }
    if !Postgres::is_recorded_version() {
        println!("PostgreSQL 15 is not installed, so the tests that compare with it are left out.");
    }
    let conclusion = libtest_mimic::run(&options.harness, trials);
    Postgres::stop();
    Ok(conclusion.exit_code())
}
