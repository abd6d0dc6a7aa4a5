//! Fragments to running pipelines.
//!
//! The [`Executor`] walks a fragment's plan (`pipeline::builder`) and cuts it at each operator that
//! must see all of its input. What lies between two cuts is a pipeline: every thread takes morsels
//! from a source, such as a `scan`, and pushes their batches through stages, such as a `join` probe,
//! into a sink, such as an `aggregate`. Batches (`data`) point into the column `cache` and stay
//! narrow; an `expression` runs on codes, as compiled code or on the vectorised evaluator.
//! Whatever grows is counted in `memory`, and what does not fit goes to disk as a `piece`.
//! In a cluster, rows pass between nodes through an `exchange`.

mod aggregate;
mod cache;
#[cfg(target_os = "linux")]
mod cores;
mod data;
mod exchange;
mod executor;
mod expression;
mod join;
mod memory;
mod meter;
mod observe;
pub mod parquet;
mod piece;
mod pipeline;
mod query;
mod scan;
mod simd;
mod sort;
mod spill;
mod window;
pub mod write;

pub use exchange::{Inputs, Instance, Keys, Parcels, Role, Share, Writer};
pub use executor::{Config, Execution, Executor, STACK_BYTES};
pub use meter::Monitor;
pub use pipeline::standing_aside;

/// Registers a metric in the default registry when it is first used.
macro_rules! metric {
    ($name:ident: $ty:ty = $register:ident!($($argument:tt)+)) => {
        static $name: std::sync::LazyLock<$ty> =
            std::sync::LazyLock::new(|| prometheus::$register!($($argument)+).expect("the name is registered once"));
    };
}

use metric;
