//! Drives the real `oribi` binary over the wire, for the tests and the benchmark alike.
//!
//! A test starts a [`Server`] and talks to it through a [`Client`]. Right answers come from a real [`Postgres`],
//! recorded in a [`script`], or from a [`peer`] that reads the same files of a [`workload`]. Whatever is checked is
//! checked again in each [`Mode`].

pub mod answer;
mod client;
mod cluster;
mod environment;
pub mod generator;
pub mod http;
mod mode;
pub mod peer;
pub mod plans;
mod postgres;
pub mod s3;
pub mod script;
mod server;
mod trial;
pub mod workload;

pub use client::{Client, Row, Rows, SqlError};
pub use cluster::{CLUSTER_SECRET, Cluster};
pub use environment::{cache_folder, oribi_binary, output_of, pytest, python, shared_folder, source_folder};
pub use libtest_mimic::Trial;
pub use mode::Mode;
pub use postgres::Postgres;
pub use server::{PASSWORD, Server, ServerBuilder};
pub use trial::{eventually, trial, trial_if_shared};
