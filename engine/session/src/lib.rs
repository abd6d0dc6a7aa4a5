//! Statement in, rows out.
//!
//! An [`Engine`] holds what one server shares: the catalog, the storage and the executor. Each login
//! gives a [`Session`], which has its own settings, transaction, prepared statements and cursors.
//! [`Session::query`] parses a text and runs each statement as a [`job::Job`]: names are bound
//! against the transaction's snapshot and the computed tables of [`system`], the plan is optimised
//! and started, and a [`cursor::Cursor`] passes its batches to the [`Client`] as fast as it takes them.
//!
//! A session does its planning on the thread that polls it, so each needs a thread to itself, with
//! a stack of [`SESSION_STACK_BYTES`].

mod admission;
mod backend;
mod client;
mod command;
mod cursor;
mod ddl;
mod engine;
mod extended;
mod facts;
mod history;
mod job;
mod metrics;
mod peers;
mod portal;
mod query;
mod run;
mod session;
mod settings;
mod spread;
mod system;
mod transaction;
mod write;

pub use admission::Pool;
pub use backend::Backend;
pub use client::{Argument, Cells, Client, ResultColumn, Rows, Severity};
pub use engine::{Config, Engine, Login, Verifier};
pub use extended::Progress;
pub use oribi_cluster::{Config as ClusterConfig, DEFAULT_GROUP, Secret as ClusterSecret};
pub use oribi_snapshot::{DEFAULT_NAME as DATABASE, DEFAULT_NAME as SUPERUSER};
pub use session::Session;
pub use transaction::TransactionStatus;

pub use oribi_planner::STACK_SIZE as SESSION_STACK_BYTES;
