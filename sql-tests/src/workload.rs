//! Data at any scale and the queries to run on it. Each workload has a folder under `workloads/`.

#[path = "../workloads/dashboard/mod.rs"]
mod dashboard;
#[path = "../workloads/nested/mod.rs"]
pub mod nested;
#[path = "../workloads/tpcds/mod.rs"]
mod tpcds;
#[path = "../workloads/tpch/mod.rs"]
pub mod tpch;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use md5::{Digest, Md5};

use crate::environment::{data_folder, python_tool};
use crate::peer::{Peer, PeerKind, Resources};
use crate::{Row, output_of, python, source_folder};

pub static ALL: &[&Workload] = &[&tpch::WORKLOAD, &tpcds::WORKLOAD, &nested::WORKLOAD, &dashboard::WORKLOAD];

pub fn named(name: &str) -> Result<&'static Workload> {
    let names = || ALL.iter().map(|workload| workload.name).collect::<Vec<_>>().join(", ");
    let found = ALL.iter().copied().find(|workload| workload.name == name);
    found.with_context(|| format!("there is no workload {name}; there are {}", names()))
}

pub struct Workload {
    pub name: &'static str,
    /// The scale of the quick tests.
    pub test_scale: f64,
    /// Fills an empty folder with the tables at a scale.
    generate: fn(f64, &Path) -> Result<()>,
    queries: fn(f64) -> Result<Vec<Query>>,
}

#[derive(Clone)]
pub struct Query {
    pub name: String,
    pub sql: String,
    /// The same, but for syntax that only Oribi has.
    pub peer_sql: String,
    /// Whether its `ORDER BY` can leave ties, so that the rows have more than one right order.
    pub has_ties: bool,
}

impl Query {
    fn new(name: String, sql: String) -> Query {
        Query { name, peer_sql: sql.clone(), sql, has_ties: false }
    }
}

/// How the same rows are laid out in files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// As the workload's generator writes them.
    Generated,
    /// In no order, in several files of small row groups, each with other encodings.
    Scattered,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Layout::Generated => "generated",
            Layout::Scattered => "scattered",
        }
    }
}

impl Workload {
    /// The queries with the given names; all of them if none is given.
    pub fn queries(&self, scale: f64, names: &[String]) -> Result<Vec<Query>> {
        let mut queries = (self.queries)(scale)?;
        queries.retain(|query| names.is_empty() || names.contains(&query.name));
        anyhow::ensure!(!queries.is_empty(), "{} has no query named {}", self.name, names.join(" or "));
        Ok(queries)
    }

    /// The folder of the tables, which are generated on first use.
    pub fn lake(&self, scale: f64, layout: Layout) -> Result<PathBuf> {
        let name = format!("{}-{scale}", self.name);
        let generated = cached(&name, |folder| {
            fs::create_dir(folder)?;
            (self.generate)(scale, folder)
        })?;
        match layout {
            Layout::Generated => Ok(generated),
            Layout::Scattered => {
                cached(&format!("{name}-scattered"), |folder| run_generator("scatter.py", &generated, folder))
            }
        }
    }

    pub fn test_lake(&self) -> Result<PathBuf> {
        self.lake(self.test_scale, Layout::Generated)
    }

    /// DuckDB's answer to each query.
    pub fn answers(&self, scale: f64, queries: &[Query]) -> Result<Vec<Vec<Row>>> {
        let lake = self.lake(scale, Layout::Generated)?;
        let mut duckdb = None;
        let mut answer = |query: &Query| {
            let name = format!("answers/{}-{scale}-{}", self.name, hex::encode(Md5::digest(&query.peer_sql)));
            let path = cached(&name, |path| {
                let duckdb = match &mut duckdb {
                    Some(duckdb) => duckdb,
                    absent => absent.insert(Peer::start(PeerKind::DuckdbParquet, &lake, Resources::default())?),
                };
                Ok(fs::write(path, serde_json::to_vec(&duckdb.query(&query.peer_sql)?.rows)?)?)
            })?;
            anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?)
        };
        queries.iter().map(|query| answer(query).with_context(|| query.name.clone())).collect()
    }
}

/// A file or folder of the data folder, which `make` writes at most once however many tests want it at a time.
fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = data_folder().join(name);
    if !path.exists() {
        fs::create_dir_all(path.parent().context("the data folder has no name")?)?;
        let lock = File::create(path.with_added_extension("lock"))?;
        lock.lock()?;
        if !path.exists() {
            let scratch = tempfile::tempdir_in(data_folder())?;
            let made = scratch.path().join("made");
            make(&made)?;
            fs::rename(made, &path)?;
        }
    }
    Ok(path)
}

/// The lake that a script in `lakes/` writes. It is written again whenever the script changes.
pub fn scripted_lake(name: &str) -> Result<PathBuf> {
    let script = source_folder().join(format!("lakes/{name}.py"));
    cached(&format!("{name}-{}", hex::encode(Md5::digest(fs::read(&script)?))), |folder| {
        fs::create_dir(folder)?;
        output_of(python().arg(&script).arg(folder)).map(drop)
    })
}

/// The queries of a file in which each has a `-- name` line before it.
fn named_queries(text: &str) -> Vec<Query> {
    let queries = text.split_terminator(";\n").filter_map(|query| query.trim().strip_prefix("-- ")?.split_once('\n'));
    queries.map(|(name, sql)| Query::new(name.to_owned(), sql.to_owned())).collect()
}

fn run_generator(script: &str, input: impl AsRef<OsStr>, folder: &Path) -> Result<()> {
    let workloads = source_folder().join("workloads");
    output_of(python().env("PYTHONPATH", &workloads).arg(workloads.join(script)).arg(input).arg(folder)).map(drop)
}

fn generate_tpc(benchmark: &str, scale: f64, folder: &Path) -> Result<()> {
    let mut command = python_tool("tpcgen-cli");
    command.args([benchmark, "parquet", "--quiet", "--scale-factor", &scale.to_string(), "--output-dir"]).arg(folder);
    output_of(&mut command).map(drop)
}
