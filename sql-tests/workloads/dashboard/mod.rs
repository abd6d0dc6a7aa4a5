//! A web product's events, and what its dashboards ask. Unlike TPC's, its keys are sparse and its values skewed.

use super::{Workload, named_queries, run_generator};

/// Scale 1 is 30 million events, in 30 daily partitions.
pub static WORKLOAD: Workload = Workload {
    name: "dashboard",
    test_scale: 0.005,
    generate: |scale, folder| run_generator("dashboard/generate.py", scale.to_string(), folder),
    queries: |_| Ok(named_queries(include_str!("queries.sql"))),
};
