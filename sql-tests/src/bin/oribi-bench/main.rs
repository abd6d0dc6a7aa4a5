//! Times Oribi, over the wire, beside other engines on the same files. Only one engine runs at a time.

mod contender;
mod estimates;
mod load;
mod measure;
mod nodes;
mod report;
mod writes;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::Parser;
use oribi_sql_tests::peer::{PeerKind, Resources};
use oribi_sql_tests::workload::{self, Layout};

use crate::contender::{Contender, Settings};
use crate::measure::{Method, measure};
use crate::report::Report;

/// Times Oribi beside other engines on the same files, and compares their answers.
#[derive(Parser)]
struct Options {
    /// Any of tpch, tpcds, nested and dashboard.
    #[arg(default_value = "tpch")]
    workloads: Vec<String>,
    #[arg(short, long, default_value_t = 1.0)]
    scale: f64,
    /// Only these queries, such as q1,q6.
    #[arg(short, long, value_delimiter = ',')]
    queries: Vec<String>,
    /// For every engine.
    #[arg(long, default_value_t = Resources::default().threads)]
    threads: usize,
    /// For every engine.
    #[arg(long, default_value_t = Resources::default().memory)]
    memory: ByteSize,
    /// Timed runs of each query, of which the fastest counts.
    #[arg(short, long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Untimed runs of each query before those.
    #[arg(long, default_value_t = 2)]
    warmups: usize,
    /// Any of duckdb-parquet, duckdb-tables, chdb and datafusion. With no value, none.
    #[arg(short, long, num_args = 0..=1, value_delimiter = ',', value_parser = peer)]
    #[arg(default_value = "duckdb-parquet,duckdb-tables")]
    against: Vec<PeerKind>,
    /// Also time Oribi with these settings, such as codegen=off or column_cache=off,codegen=always. May be repeated.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = settings)]
    variants: Vec<Settings>,
    /// Time the first run of a query on a new process, in place of a warm one.
    #[arg(long)]
    fresh: bool,
    /// Also measure queries a second with this many clients at once.
    #[arg(long, conflicts_with = "fresh")]
    clients: Option<usize>,
    /// Time clusters of these sizes beside one node, in place of other engines. --threads is then for each node.
    #[arg(long, value_delimiter = ',', conflicts_with_all = ["fresh", "clients"])]
    nodes: Vec<usize>,
    /// Also write every time to this CSV file.
    #[arg(long)]
    csv: Option<PathBuf>,
    /// Time writes and the catalog, in place of queries.
    #[arg(long)]
    writes: bool,
    /// Time short queries beside a long one, cancels, and pass-through aggregation, in place of a workload.
    #[arg(long)]
    load: bool,
    /// Compare the estimates of joins with their rows, and time planning, in place of timing the queries.
    #[arg(long)]
    estimates: bool,
}

fn peer(name: &str) -> Result<PeerKind> {
    PeerKind::ALL.into_iter().find(|kind| kind.name() == name).context("no such engine")
}

fn settings(list: &str) -> Result<Settings> {
    let setting = |setting: &str| setting.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    list.split(',').map(setting).collect::<Option<_>>().context("expected NAME=VALUE")
}

fn main() -> Result<()> {
    let options = Options::parse();
    if options.writes {
        return writes::run(options.scale, options.threads, options.runs.into());
    }
    if options.load {
        return load::run(options.scale, options.threads, options.runs.into());
    }
    let variants = std::iter::once(Settings::new()).chain(options.variants).map(Contender::Oribi);
    let contenders: Vec<Contender> = variants.chain(options.against.into_iter().map(Contender::Peer)).collect();
    let method = Method {
        resources: Resources { threads: options.threads, memory: options.memory },
        runs: options.runs.into(),
        warmups: options.warmups,
        fresh: options.fresh,
        clients: options.clients,
    };
    let mut csv = String::from("workload,scale,query,engine,milliseconds\n");
    let mut faults = 0;
    for name in &options.workloads {
        let workload = workload::named(name)?;
        let queries = workload.queries(options.scale, &options.queries)?;
        let lake = workload.lake(options.scale, Layout::Generated)?;
        if options.estimates {
            println!("\n{name} at scale {}, after {} runs of each query", options.scale, options.warmups);
            estimates::run(&lake, &queries, options.warmups)?;
            continue;
        }
        println!("\n{name} at scale {}: {method}", options.scale);
        if !options.nodes.is_empty() {
            nodes::run(&lake, &queries, &options.nodes, &method)?;
            continue;
        }
        let measure = |contender| measure(contender, &lake, &queries, &method);
        let measurements = contenders.iter().map(measure).collect::<Result<Vec<_>>>()?;
        let report = Report { queries: &queries, measurements: &measurements };
        report.print_times();
        report.print_gains(name);
        faults += report.print_faults();
        csv.extend(report.csv_rows().map(|row| format!("{name},{},{row}\n", options.scale)));
    }
    if let Some(path) = options.csv {
        std::fs::write(path, csv)?;
    }
    ensure!(faults == 0, "{faults} of Oribi's answers are missing or differ");
    Ok(())
}
