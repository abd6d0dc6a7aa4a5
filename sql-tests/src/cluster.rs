//! Several `oribi serve` processes on one warehouse.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use tempfile::TempDir;

use crate::{Server, ServerBuilder, eventually};

pub const CLUSTER_SECRET: &str = "the secret of a test cluster";

/// Its nodes, in the order in which they were added. Each can be killed, signalled and restarted as any [`Server`].
pub struct Cluster {
    nodes: Vec<Server>,
    builder: ServerBuilder,
    folder: TempDir,
}

impl Cluster {
    /// Starts `nodes` of `builder`. Unless that names a warehouse, they share an empty local one.
    pub fn start(mut builder: ServerBuilder, nodes: usize) -> Result<Cluster> {
        let folder = tempfile::Builder::new().prefix("oribi-cluster-").tempdir()?;
        builder.warehouse.get_or_insert_with(|| folder.path().into());
        let builder = builder.args(["--cluster-listen", "127.0.0.1:0"]).env("ORIBI_CLUSTER_SECRET", CLUSTER_SECRET);
        let mut cluster = Cluster { nodes: Vec::new(), builder, folder };
        for _ in 0..nodes {
            cluster.add(&[])?;
        }
        Ok(cluster)
    }

    /// What starts one more node.
    pub fn builder(&self) -> ServerBuilder {
        self.builder.clone()
    }

    /// The warehouse, unless the builder named one.
    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    /// Starts a node with further flags. Once this returns, the nodes that answer all count it.
    pub fn add(&mut self, arguments: &[&str]) -> Result<()> {
        self.nodes.push(self.builder().args(arguments).start()?);
        Ok(())
    }

    /// Waits until every node counts every other, as after a pause.
    pub fn await_whole(&self) -> Result<()> {
        let is_whole = |node: &Server| Ok(node.metric("oribi_cluster_nodes")? == self.len() as f64);
        self.iter().try_for_each(|node| eventually("the cluster is whole", || is_whole(node)))
    }

    /// One series of each node.
    pub fn metrics(&self, series: &str) -> Result<Vec<f64>> {
        self.iter().map(|node| node.metric(series)).collect()
    }

    /// [`Server::check_idle`] for each node, which must also have a part in no query.
    pub fn check_idle(&self) -> Result<()> {
        let are_closed = || Ok(self.metrics("oribi_cluster_queries_open")?.iter().all(|&open| open == 0.0));
        self.iter().try_for_each(Server::check_idle)?;
        eventually("no node has a part in a query", are_closed)
    }

    /// All nodes keep running until the last is checked, so that none is cleaned up by the loss of another.
    pub fn finish(self) -> Result<()> {
        self.check_idle()
    }
}

impl Deref for Cluster {
    type Target = Vec<Server>;

    fn deref(&self) -> &Vec<Server> {
        &self.nodes
    }
}

impl DerefMut for Cluster {
    fn deref_mut(&mut self) -> &mut Vec<Server> {
        &mut self.nodes
    }
}
