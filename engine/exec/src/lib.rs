//! Fragments to running pipelines.

pub mod parquet;
mod window;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use oribi_catalog::Footers;
use oribi_functions::Context;
use oribi_planner::optimize::{Observation, Observations};
use oribi_planner::plan::{Fragment, Profile};
use oribi_snapshot::Table;
use oribi_types::Result;

pub struct Config {
    pub threads: usize,
    /// Bytes for queries and the column cache together.
    pub memory: u64,
    pub spill_folders: Vec<PathBuf>,
}

/// The query threads, memory budget, column cache and compiled code of one server.
pub struct Executor {}

impl Executor {
    pub fn new(_config: Config, _footers: Arc<Footers>) -> Result<Self> {
        unimplemented!()
    }

    /// Starts a fragment. With `timed`, its profile has each node's time.
    pub fn execute(&self, _fragment: Arc<Fragment>, _context: Arc<dyn Context>, _timed: bool) -> Execution {
        unimplemented!()
    }

    /// Runs CPU-bound work on the query threads; a panic in it becomes an error.
    pub async fn compute<T: Send + 'static>(&self, _work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        unimplemented!()
    }
}

impl Observations for Executor {
    fn column(&self, _table: &Table, _index: usize) -> Option<Observation> {
        None
    }
}

/// A running fragment. Dropping it cancels the work and frees all that it held.
pub struct Execution {}

impl Execution {
    /// The next rows, each column in its type's layout. The work waits while nobody asks. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>> {
        unimplemented!()
    }

    pub fn profile(&self) -> Profile {
        unimplemented!()
    }
}
