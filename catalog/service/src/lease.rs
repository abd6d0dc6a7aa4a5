//! Leases, which let a node of a cluster begin a statement without asking the warehouse for new records.
//!
//! A node creates a lease file and then reads the log's tail. A committer writes its record and then lists the lease
//! files. So either the node reads the record, or the committer sees the lease and waits until its holder has the
//! record or no longer relies on it. Each side times the term on its own clock, the holder from before the file
//! exists and the committer from after, so clocks need not agree.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::future::join_all;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use oribi_storage::{Storage, join, name};
use oribi_types::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use crate::Catalog;

const RENEWAL: Duration = Duration::from_secs(1);
/// How long the holder relies on a lease.
const TERM: Duration = Duration::from_millis(2700);
/// How long others respect one. The margin is for clocks that run at different rates.
const RESPECTED_TERM: Duration = Duration::from_secs(3);
/// A node that begins no statement for this long gives its lease up, and so holds up no commit.
const IDLE: Duration = Duration::from_secs(10);
const IDLE_CATCH_UP: Duration = Duration::from_secs(60);
/// How often a committer looks again at leases whose holders have not answered.
const POLL: Duration = Duration::from_millis(200);

/// The other nodes of a cluster.
pub trait Peers: Send + Sync {
    /// The id under which this node holds leases.
    fn me(&self) -> Uuid;

    /// Hands a record to each one's [`Catalog::receive`], whether or not the result is polled. Gives those that took it.
    fn push(&self, version: u64, record: Bytes) -> BoxStream<'static, Uuid>;
}

pub(crate) struct Leases {
    storage: Arc<Storage>,
    folder: String,
    held: Mutex<Option<Lease>>,
    wanted: Notify,
}

struct Lease {
    url: String,
    /// By two clocks: the first may stand still while the machine sleeps, and the second may be set back.
    began: (Instant, SystemTime),
}

impl Leases {
    pub fn new(storage: Arc<Storage>, warehouse: &str) -> Leases {
        Leases { storage, folder: join(warehouse, "_cluster/leases"), held: Mutex::default(), wanted: Notify::new() }
    }

    /// Whether this process has every commit that has returned. Asking keeps a node renewing its lease.
    pub fn is_held(&self) -> bool {
        self.wanted.notify_one();
        self.held.lock().as_ref().is_some_and(|Lease { began: (steady, wall), .. }| {
            steady.elapsed() < TERM && wall.elapsed().is_ok_and(|elapsed| elapsed < TERM)
        })
    }

    /// Waits until each lease that exists now has ended, or its holder is among the `receipts`.
    pub async fn outlast(&self, receipts: impl Stream<Item = Uuid>) {
        let Ok(Ok(mut open)) = timeout(RESPECTED_TERM, self.list()).await else { return sleep(RESPECTED_TERM).await };
        let mut receipts = std::pin::pin!(receipts.chain(futures::stream::pending()));
        let mut expiry = std::pin::pin!(sleep(RESPECTED_TERM));
        while !open.is_empty() {
            let later = async {
                sleep(POLL).await;
                self.list().await
            };
            tokio::select! {
                Some(holder) = receipts.next() => {
                    let holder = holder.to_string();
                    open.retain(|url| !name(url).starts_with(&holder));
                }
                // A holder deletes a lease once it has the next, which is either among these or began after them.
                listed = later => open.retain(|url| listed.as_ref().map_or(true, |listed| listed.contains(url))),
                () = &mut expiry => break,
            }
        }
        // No name is used twice, so these can never count again.
        join_all(open.iter().map(|url| self.storage.delete(url))).await;
    }

    async fn list(&self) -> Result<HashSet<String>> {
        Ok(self.storage.list(&self.folder, None).await?.files.into_iter().map(|file| file.url).collect())
    }

    /// A file that cannot be deleted is left for the next committer to outlast.
    async fn replace(&self, lease: Option<Lease>) {
        let old = std::mem::replace(&mut *self.held.lock(), lease);
        if let Some(old) = old {
            _ = self.storage.delete(&old.url).await;
        }
    }
}

impl Catalog {
    /// From now on, pushes each commit to `peers`, and relies on them to push theirs while it holds a lease.
    /// It runs until it is dropped.
    pub async fn share(&self, peers: Arc<dyn Peers>) {
        let me = self.peers.get_or_init(|| peers).me();
        tokio::join!(self.hold_leases(me), self.keep_up());
    }

    /// A node that only runs the stages of others' queries must not fall ever further behind.
    async fn keep_up(&self) {
        loop {
            sleep(IDLE_CATCH_UP).await;
            _ = self.catch_up().await;
            self.discover().await;
        }
    }

    async fn hold_leases(&self, me: Uuid) {
        let Some(leases) = &self.leases else { return };
        let mut wanted_until = Instant::now();
        for serial in 0u64.. {
            if leases.wanted.notified().now_or_never().is_some() {
                wanted_until = Instant::now() + IDLE;
            } else if wanted_until <= Instant::now() {
                leases.replace(None).await;
                leases.wanted.notified().await;
                wanted_until = Instant::now() + IDLE;
            }
            let url = join(&leases.folder, &format!("{me}.{serial}"));
            let lease = Lease { url, began: (Instant::now(), SystemTime::now()) };
            let renewal = async {
                self.storage.put(&lease.url, Bytes::new()).await?;
                self.catch_up().await
            };
            match renewal.await {
                Ok(()) => leases.replace(Some(lease)).await,
                Err(error) => {
                    tracing::warn!(%error, "could not renew the lease on the catalog");
                    _ = self.storage.delete(&lease.url).await;
                }
            }
            sleep(RENEWAL).await;
        }
    }

    /// Gives up this node's lease, so that no commit waits for it to end.
    pub async fn release_lease(&self) {
        if let Some(leases) = &self.leases {
            leases.replace(None).await;
        }
    }

    /// Clears away the leases of nodes that have died, so that the next commit need not wait for them to end.
    pub async fn sweep_leases(&self) {
        if let Some(leases) = &self.leases {
            leases.outlast(futures::stream::empty()).await;
        }
    }
}
