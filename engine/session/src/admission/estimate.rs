//! What a query is expected to need: the planner's estimate, corrected by what its shape used before.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use oribi_cluster::DEFAULT_GROUP;
use oribi_planner::optimize::cost;
use oribi_planner::plan::{Node, Plan};
use oribi_snapshot::TableData;
use quick_cache::sync::Cache;

use super::Admission;

/// In the planner's units, which take a nanosecond or two each.
const SHORT_COST: f64 = 2e7;
/// Added to every estimate, so that an estimate of nothing can be corrected too.
const BASE_MEMORY: f64 = (1 << 20) as f64;
const REMEMBERED_SHAPES: usize = 4096;

pub struct Demand {
    pub memory: u64,
    pub is_short: bool,
    /// The executor group that suits it, and the processing cost that it would bring there.
    pub(super) load: (String, f64),
    shape: u64,
    estimate: f64,
}

/// For each shape of plan, how many times its estimate the last run used.
pub struct History(Cache<u64, f64>);

impl Default for History {
    fn default() -> Self {
        History(Cache::new(REMEMBERED_SHAPES))
    }
}

impl Admission {
    /// `None` for a small query of the catalog alone, which must answer when every pool is full.
    pub fn demand(&self, plan: &Plan) -> Option<Demand> {
        let (mut hasher, mut reads_files) = (DefaultHasher::new(), false);
        plan.walk(&mut |plan| {
            discriminant(&plan.node).hash(&mut hasher);
            if let Node::Scan(scan) = &plan.node {
                reads_files |= matches!(scan.table.data, TableData::Files(_));
                (scan.table.oid, scan.filters.len()).hash(&mut hasher);
                scan.columns.iter().for_each(|column| column.field.hash(&mut hasher));
            }
        });
        let (shape, estimate) = (hasher.finish(), cost::memory(plan) + BASE_MEMORY);
        let memory = (estimate * self.history.0.get(&shape).unwrap_or(1.0)) as u64;
        let cost = cost::total(plan);
        let is_short = cost < SHORT_COST;
        (reads_files || !is_short).then(|| {
            let group = self.cluster.as_ref().map_or_else(|| DEFAULT_GROUP.into(), |cluster| cluster.choose(plan).name);
            Demand { memory, is_short, load: (group, cost), shape, estimate }
        })
    }
}

impl History {
    pub fn record(&self, demand: &Demand, peak_memory: u64) {
        self.0.insert(demand.shape, (peak_memory as f64 + BASE_MEMORY) / demand.estimate);
    }
}
