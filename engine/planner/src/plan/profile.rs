//! What running a fragment measured, for `EXPLAIN ANALYZE`.

use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// One per node, in pre-order over [`Plan::inputs`](super::Plan::inputs).
    pub nodes: Vec<NodeProfile>,
    pub peak_memory: u64,
    pub spilled_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct NodeProfile {
    pub rows: u64,
    /// Summed over threads, without the time of its inputs.
    pub time: Duration,
    /// Further facts, as a label and its value: `("Compiled", "filter, sums (6001215 rows)")`.
    pub details: Vec<(String, String)>,
}
