//! Aggregate functions.

mod collect;
mod combine;
mod distinct;
mod fold;
mod ordered;
mod pick;
mod quantile;
mod statistics;
mod sum;

use std::sync::Arc;

use arrow::array::ArrayRef;
use oribi_types::{Result, Type};

pub use distinct::merge_sketches;
pub use fold::{Fold, Saved};

use crate::Context;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    sum::register(r);
    pick::register(r);
    combine::register(r);
    statistics::register(r);
    ordered::register(r);
    quantile::register(r);
    distinct::register(r);
}

/// What an accumulator is made for.
pub struct AggregateCall {
    pub types: Vec<Type>,
    pub result: Type,
    pub context: Arc<dyn Context>,
}

/// The running state of one aggregate for many groups, which are numbered from zero.
///
/// Every method takes the number of groups so far; a group that has seen no row is empty.
pub trait Accumulator: Send {
    /// Adds row `i` of `arguments` to group `groups[i]`.
    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()>;

    /// Adds row `i` of another accumulator's [`state`](Self::state) to group `groups[i]`, after what it holds.
    fn merge(&mut self, group_count: usize, groups: &[u32], state: &ArrayRef) -> Result<()>;

    /// The partial state of each group, as plain data.
    fn state(self: Box<Self>, group_count: usize) -> Result<ArrayRef>;

    /// The result for each group.
    fn finish(self: Box<Self>, group_count: usize) -> Result<ArrayRef>;

    /// Bytes held. Called after every batch, so it must not walk the groups.
    fn memory(&self) -> usize;
}
