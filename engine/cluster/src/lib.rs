//! Membership, placement and fragments on other nodes.
//!
//! A [`Cluster`] is one node's part in the whole. The node finds the others through the roster in the warehouse, and
//! its [`Membership`] then watches them with heartbeats. Everything between nodes goes through the [`Network`], which
//! trusts only those that know the [`Secret`]: commits on their way to every catalog, typed [`Call`]s, and the stages
//! of a query on the [`Group`] that suits it.

mod cluster;
mod commits;
mod group;
mod membership;
mod network;
mod stage;
pub mod wire;

pub use cluster::{Cluster, Config};
pub use group::{DEFAULT_GROUP, Group};
pub use membership::{Member, Membership, NODES, Node, NodeState};
pub use network::{Blob, Call, Network, Secret};
pub use stage::{Dispatch, Distributed, Stages, Writer, is_lost_node};
