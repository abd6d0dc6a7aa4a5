//! Workloads, shared by tests and benchmarks.
