//! The newest version of the catalog, and the commits that move it on.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use futures::StreamExt;
use oribi_snapshot::{Change, Definition, Delta, Discovered, External, Object, Oid, Premise, Snapshot};
use oribi_storage::{Scratch, Storage};
use oribi_types::{Result, Value, bail};
use parking_lot::Mutex;
use prometheus::IntGauge;
use uuid::Uuid;

use crate::lease::{Leases, Peers};
use crate::log::{Log, replay};
use crate::{ExternalSource, Lake, Temporary, Transaction};

/// How often a commit may lose the race for the next record to other processes.
const MAX_COMMIT_ATTEMPTS: usize = 1000;

static VERSION: LazyLock<IntGauge> = LazyLock::new(|| {
    prometheus::register_int_gauge!("oribi_catalog_version", "The last commit that this node has seen")
        .expect("the metric is registered once")
});

pub struct Catalog {
    pub(crate) lake: Arc<Lake>,
    pub(crate) storage: Arc<Storage>,
    /// Absent when nothing is to be stored.
    log: Option<Log>,
    /// Only a remote warehouse has them: a look at the tail of a local log is one system call.
    pub(crate) leases: Option<Leases>,
    /// Set once this process is a node of a cluster.
    pub(crate) peers: OnceLock<Arc<dyn Peers>>,
    /// Holds the files of a catalog that has no warehouse.
    scratch: Scratch,
    state: Mutex<State>,
    /// This process's commits take turns rather than race.
    committing: tokio::sync::Mutex<()>,
    /// The external tables that the lake has been asked to follow. Held while listing them.
    followed: tokio::sync::Mutex<HashSet<ExternalSource>>,
}

struct State {
    snapshot: Arc<Snapshot>,
    /// The last version that changed an external table or refreshed any table.
    sources_changed: u64,
    /// The `sources_changed` and lake version as of which the snapshot has its discovered tables.
    discovered_at: Option<(u64, u64)>,
    /// The tables, or single partitions, that other nodes have refreshed.
    stale: Vec<(Oid, Vec<(String, Value)>)>,
}

/// Microseconds since 1970.
pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}

pub(crate) fn source(table: &External) -> ExternalSource {
    ExternalSource { url: table.url.clone(), columns: table.columns.clone(), partitions: table.partitions.clone() }
}

impl Catalog {
    /// Opens or creates the catalog in `warehouse`. Without one, it lasts as long as the value does.
    pub async fn open(lake: Arc<Lake>, storage: Arc<Storage>, warehouse: Option<&str>) -> Result<Arc<Catalog>> {
        let (log, snapshot) = match warehouse {
            Some(url) => {
                let (log, snapshot) = Log::open(storage.clone(), &oribi_storage::normalize(url)?, now()).await?;
                (Some(log), snapshot)
            }
            None => {
                (None, Snapshot::empty("").after(&Delta { version: 1, time: now(), changes: Change::bootstrap() })?)
            }
        };
        VERSION.set(snapshot.version() as i64);
        let state = State { snapshot: Arc::new(snapshot), sources_changed: 0, discovered_at: None, stale: Vec::new() };
        let remote = Some(state.snapshot.warehouse()).filter(|url| !oribi_storage::is_local(url));
        let catalog = Catalog {
            leases: remote.map(|warehouse| Leases::new(storage.clone(), warehouse)),
            peers: OnceLock::new(),
            lake,
            storage,
            log,
            scratch: Scratch::default(),
            state: Mutex::new(state),
            committing: Default::default(),
            followed: Default::default(),
        };
        catalog.catch_up().await?;
        // Processes that exit right after their commit never get to finish one in the background.
        if catalog.claim_checkpoint() {
            catalog.checkpoint().await;
        }
        catalog.state.lock().stale.clear();
        catalog.discover().await;
        Ok(Arc::new(catalog))
    }

    /// The newest version, with every commit that any process has acknowledged.
    pub async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        if !self.leases.as_ref().is_some_and(Leases::is_held) {
            self.catch_up().await?;
        }
        Ok(self.discover().await)
    }

    /// Tells its warehouse from any other.
    pub fn id(&self) -> Uuid {
        self.log.as_ref().map_or(Uuid::nil(), |log| log.id)
    }

    /// Takes a record that another node has committed. Once this returns, no statement begins on an older version.
    pub async fn receive(&self, version: u64, record: &Bytes) -> Result<()> {
        match &self.log {
            Some(log) if version == self.newest().version() + 1 => self.publish(&log.read(version, record)?, true),
            _ if version <= self.newest().version() => Ok(()),
            _ => self.catch_up().await,
        }
    }

    pub async fn begin(self: &Arc<Self>, temporary: &Temporary) -> Result<Transaction> {
        Ok(Transaction::new(self.clone(), self.snapshot().await?, temporary))
    }

    /// The folder under which the files of managed tables lie, and how the log writes it.
    pub(crate) fn data_folder(&self) -> Result<String> {
        if self.log.is_some() { Ok("_data".into()) } else { self.scratch.url() }
    }

    pub fn lake(&self) -> &Lake {
        &self.lake
    }

    /// The newest version that this process knows of.
    pub fn newest(&self) -> Arc<Snapshot> {
        self.state.lock().snapshot.clone()
    }

    /// Makes `changes`, which were made on `base`, the next version, and returns once no process can miss it.
    pub(crate) async fn commit(
        self: &Arc<Self>,
        base: &Snapshot,
        changes: Vec<Change>,
        premises: &[Premise],
    ) -> Result<()> {
        let (version, record) = self.append(base, changes, premises).await?;
        if self.claim_checkpoint() {
            let catalog = self.clone();
            tokio::spawn(async move { catalog.checkpoint().await });
        }
        let receipts = self.peers.get().map(|peers| peers.push(version, record));
        if let Some(leases) = &self.leases {
            leases.outlast(futures::stream::iter(receipts).flatten()).await;
        }
        Ok(())
    }

    /// Gives the new version and its record.
    async fn append(&self, base: &Snapshot, changes: Vec<Change>, premises: &[Premise]) -> Result<(u64, Bytes)> {
        let _turn = self.committing.lock().await;
        let mut delta = Delta { version: 0, time: 0, changes };
        for _ in 0..MAX_COMMIT_ATTEMPTS {
            let newest = self.newest();
            (delta.version, delta.time) = (newest.version() + 1, now());
            newest.rebase(base, &mut delta, premises)?;
            let record = match &self.log {
                Some(log) => log.append(&delta).await?,
                None => Some(Bytes::new()),
            };
            if let Some(record) = record {
                self.publish(&delta, false)?;
                return Ok((delta.version, record));
            }
            self.catch_up().await?;
        }
        bail!(SerializationFailure, "other processes won the race to commit {MAX_COMMIT_ATTEMPTS} times")
    }

    pub(crate) async fn catch_up(&self) -> Result<()> {
        let Some(log) = &self.log else { return Ok(()) };
        log.read_after(self.newest().version(), |delta| self.publish(&delta, true)).await
    }

    /// Moves on to a committed version, unless another task already has.
    fn publish(&self, delta: &Delta, foreign: bool) -> Result<()> {
        let mut state = self.state.lock();
        if delta.version != state.snapshot.version() + 1 {
            return Ok(());
        }
        let is_external = |object: &Object| matches!(object.definition, Definition::External(_));
        for change in &delta.changes {
            let changes_sources = match change {
                Change::Create(object) | Change::Alter(object) => is_external(object),
                Change::Drop(oid) => state.snapshot.object(*oid).is_some_and(|object| is_external(object)),
                Change::Refresh { table, partition } if foreign => {
                    state.stale.push((*table, partition.clone()));
                    true
                }
                _ => false,
            };
            if changes_sources {
                state.sources_changed = delta.version;
            }
        }
        state.snapshot = Arc::new(replay(&state.snapshot, delta)?);
        VERSION.set(delta.version as i64);
        Ok(())
    }

    async fn checkpoint(&self) {
        let Some(log) = &self.log else { return };
        if let Err(error) = log.checkpoint(self.newest(), now()).await {
            tracing::warn!(%error, "could not write a checkpoint of the catalog");
        }
    }

    fn claim_checkpoint(&self) -> bool {
        self.log.as_ref().is_some_and(Log::claim_checkpoint)
    }

    /// The newest version with the lake and external tables as they now are.
    pub(crate) async fn discover(&self) -> Arc<Snapshot> {
        let mut followed = self.followed.lock().await;
        loop {
            let (snapshot, stale, wanted) = {
                let state = self.state.lock();
                let wanted = (state.sources_changed, self.lake.tables().version);
                if state.discovered_at == Some(wanted) {
                    return state.snapshot.clone();
                }
                (state.snapshot.clone(), state.stale.clone(), wanted)
            };
            for (table, partition) in &stale {
                // A table that cannot be listed reports so to the queries that read it.
                _ = match snapshot.object(*table) {
                    Some(object) => self.refresh(object, partition).await,
                    // The other node may have found it in the lake before this one.
                    None => self.lake.refresh().await,
                };
            }
            let sources: HashSet<_> = externals(&snapshot).map(|(_, source)| source).collect();
            followed.difference(&sources).for_each(|source| self.lake.forget(source));
            *followed = sources;
            let discovered = self.discovered(&snapshot).await;
            let mut state = self.state.lock();
            Arc::make_mut(&mut state.snapshot).set_discovered(discovered);
            state.stale.drain(..stale.len());
            state.discovered_at = Some(wanted);
        }
    }

    pub(crate) async fn discovered(&self, snapshot: &Snapshot) -> Discovered {
        let mut discovered = Discovered::default();
        for (name, found) in &self.lake.tables().tables {
            discovered.add_lake_table(found.oid, name, found.table.clone());
        }
        let load = |(oid, source)| async move { (oid, self.lake.external(&source).await) };
        for (oid, table) in futures::future::join_all(externals(snapshot).map(load)).await {
            discovered.add_external_table(oid, table);
        }
        discovered
    }

    /// Lists an external table that is not yet committed. If it never is, the lake soon stops following it.
    pub(crate) async fn follow(&self, table: &External) -> Result<()> {
        let listed = self.lake.refresh_external(&source(table)).await;
        self.followed.lock().await.insert(source(table));
        if listed.is_err() {
            self.state.lock().discovered_at = None;
        }
        listed.map(drop)
    }

    /// Lists the files of a lake or external table again.
    pub(crate) async fn refresh(&self, table: &Object, partition: &[(String, Value)]) -> Result<()> {
        match &table.definition {
            Definition::External(external) if partition.is_empty() => {
                self.lake.refresh_external(&source(external)).await.map(drop)
            }
            Definition::External(external) => self.lake.refresh_external_partition(&source(external), partition).await,
            _ if partition.is_empty() => self.lake.refresh_table(&table.name).await,
            _ => self.lake.refresh_partition(&table.name, partition).await,
        }
    }
}

fn externals(snapshot: &Snapshot) -> impl Iterator<Item = (Oid, ExternalSource)> {
    snapshot.objects().filter_map(|object| match &object.definition {
        Definition::External(external) => Some((object.oid, source(external))),
        _ => None,
    })
}
