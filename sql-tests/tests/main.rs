//! Every test that drives the binary. A plain run is the quick core set; `--ignored` is the exhaustive rest.

mod conformance;
mod scripts;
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
    /// Only these queries of a workload, or files of a conformance suite
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// At most this many queries of each conformance file
    #[arg(long)]
    sample: Option<usize>,
    /// List every failure of a conformance suite
    #[arg(long)]
    verbose: bool,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let mut trials = scripts::trials(&options)?;
    if !options.record {
        trials.extend(conformance::trials(&options));
        trials.extend(workloads::trials(&options));
    }
    let conclusion = libtest_mimic::run(&options.harness, trials);
    Postgres::stop();
    Ok(conclusion.exit_code())
}
