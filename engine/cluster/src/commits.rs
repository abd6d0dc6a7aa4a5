//! Commit records on their way from the node that wrote them to the catalogs of the others.

use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream, FuturesUnordered};
use oribi_catalog::{Catalog, Peers};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Blob, Call, Membership, Network};

pub struct Commits {
    membership: Arc<Membership>,
}

#[derive(Serialize, Deserialize)]
struct Commit {
    version: u64,
    record: Blob,
}

impl Call for Commit {
    const NAME: &str = "Commit";
    /// Who took it, for another process may have come to have the address.
    type Reply = Uuid;
}

impl Commits {
    pub fn new(membership: Arc<Membership>, network: &Network, catalog: Arc<Catalog>) -> Arc<Commits> {
        let me = membership.me().id;
        network.handle(move |Commit { version, record }| {
            let catalog = catalog.clone();
            async move { catalog.receive(version, &record.0).await.map(|()| me) }
        });
        Arc::new(Commits { membership })
    }
}

impl Peers for Commits {
    fn me(&self) -> Uuid {
        self.membership.me().id
    }

    fn push(&self, version: u64, record: Bytes) -> BoxStream<'static, Uuid> {
        let commit = Arc::new(Commit { version, record: Blob(record) });
        let push = |peer| {
            let (membership, commit) = (self.membership.clone(), commit.clone());
            tokio::spawn(async move { membership.call(&peer, &*commit).await })
        };
        let pushes: FuturesUnordered<_> = self.membership.peers().into_iter().map(push).collect();
        let others = pushes.filter_map(|pushed| async { pushed.ok()?.ok() });
        stream::iter([self.me()]).chain(others).boxed()
    }
}
