//! What the planner hands to the executor.

use oribi_functions::ColumnId;
use serde::{Deserialize, Serialize};

use super::{Ids, Plan};

/// Plain data that carries its schemas, settings and file identities, so it runs without a catalog.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    pub plan: Plan,
    /// The columns of the result, in order. One may appear twice.
    pub output: Vec<ColumnId>,
    pub ids: Ids,
    pub settings: Settings,
}

/// The `oribi.*` settings. None changes an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub codegen: Codegen,
    pub distribution: Distribution,
    pub column_cache: bool,
    pub runtime_filters: bool,
    pub join_reordering: bool,
    pub metadata_queries: bool,
    /// Whether a thread stops aggregating its own rows when that no longer reduces them.
    pub pass_through: bool,
    /// A bound on this query's memory, in bytes, beside the server's.
    pub query_memory: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codegen {
    Off,
    /// Compile hot loops in the background.
    On,
    /// Compile every loop before its first row.
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distribution {
    Off,
    /// Spread the queries that cost enough to gain by it.
    On,
    Always,
}

impl Fragment {
    /// The same query by another plan.
    pub fn with_plan(&self, plan: Plan) -> Fragment {
        Fragment { plan, output: self.output.clone(), ids: self.ids.clone(), settings: self.settings.clone() }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            codegen: Codegen::On,
            distribution: Distribution::On,
            column_cache: true,
            runtime_filters: true,
            join_reordering: true,
            metadata_queries: true,
            pass_through: true,
            query_memory: None,
        }
    }
}
