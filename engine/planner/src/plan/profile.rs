//! What running a fragment measured, for `EXPLAIN ANALYZE`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// One per node, in pre-order over [`Plan::inputs`](super::Plan::inputs).
    pub nodes: Vec<NodeProfile>,
    pub peak_memory: u64,
    pub spilled_bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeProfile {
    pub rows: u64,
    /// Summed over threads, without the time of its inputs.
    pub time: Duration,
    /// Further facts, as a label and its value: `("Compiled", "filter, sums (6001215 rows)")`.
    pub details: Vec<(String, String)>,
}

impl Profile {
    /// With what another node measured of the same plan. Counts add up, and of other details the first is kept.
    pub fn plus(mut self, other: &Profile) -> Profile {
        self.peak_memory += other.peak_memory;
        self.spilled_bytes += other.spilled_bytes;
        for (node, other) in self.nodes.iter_mut().zip(&other.nodes) {
            (node.rows, node.time) = (node.rows + other.rows, node.time + other.time);
            for (label, value) in &other.details {
                match node.details.iter_mut().find(|(known, _)| known == label) {
                    Some((_, own)) if let (Ok(a), Ok(b)) = (own.parse::<u64>(), value.parse::<u64>()) => {
                        *own = (a + b).to_string();
                    }
                    Some(_) => {}
                    None => node.details.push((label.clone(), value.clone())),
                }
            }
        }
        self
    }
}
