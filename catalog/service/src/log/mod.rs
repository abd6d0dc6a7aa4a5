//! The log of numbered, create-only commit records in a warehouse, and its checkpoint.

mod record;

use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;
use oribi_snapshot::{Change, Delta, Snapshot};
use oribi_storage::{Storage, is_local, join};
use oribi_types::{Error, Result, SqlState, bail, error};
use parking_lot::Mutex;
use uuid::Uuid;

/// The most records fetched at once by a reader that is behind.
const MAX_READ_AHEAD: u64 = 32;
/// The fewest records between checkpoints.
const CHECKPOINT_RECORDS: u64 = 64;
/// What fetching a record costs beyond its bytes, as bytes of checkpoint.
const RECORD_OVERHEAD: u64 = 16 << 10;

pub(crate) struct Log {
    storage: Arc<Storage>,
    warehouse: String,
    /// That of the first record, and so of the warehouse.
    pub id: Uuid,
    backlog: Mutex<Backlog>,
}

/// What a start would replay. A checkpoint is due once that costs more than the last checkpoint did, so that
/// neither starting nor checkpointing costs more than the catalog's size warrants.
#[derive(Default)]
struct Backlog {
    records: u64,
    cost: u64,
    checkpoint_bytes: u64,
}

impl Log {
    /// Opens a warehouse, or creates it, and gives its last checkpoint.
    pub async fn open(storage: Arc<Storage>, warehouse: &str, now: i64) -> Result<(Log, Snapshot)> {
        let mut log = Log { storage, warehouse: warehouse.into(), id: Uuid::nil(), backlog: Mutex::default() };
        let (first, checkpoint_url) = (log.record_url(1), log.checkpoint_url());
        let checkpoint = log.storage.get(&checkpoint_url).await?;
        let mut bytes = log.storage.get(&first).await?;
        if bytes.is_none() && checkpoint.is_none() {
            log.append(&Delta { version: 1, time: now, changes: Change::bootstrap() }).await?;
            bytes = log.storage.get(&first).await?;
        }
        let bytes = bytes.ok_or_else(|| error!(DataCorrupted, "the catalog file \"{first}\" is missing"))?;
        let mut delta;
        (log.id, delta) = record::decode(&bytes, &first)?;
        if log.storage.put_if_absent(&first, bytes).await? {
            bail!(FeatureNotSupported, "\"{warehouse}\" cannot be a warehouse: its store ignores create-only writes");
        }
        if let Some(bytes) = checkpoint {
            log.backlog.lock().checkpoint_bytes = bytes.len() as u64;
            let hint = "Delete it, and the catalog is rebuilt from the log.";
            (_, delta) = record::decode(&bytes, &checkpoint_url)
                .map_err(|error| if error.state == SqlState::DataCorrupted { error.with_hint(hint) } else { error })?;
        }
        let snapshot = replay(&Snapshot::empty(warehouse), &delta)?;
        Ok((log, snapshot))
    }

    /// Hands `accept` each record after `version`, in order, up to the first that does not exist.
    pub async fn read_after(&self, version: u64, mut accept: impl FnMut(Delta) -> Result<()>) -> Result<()> {
        let (mut next, mut ahead) = (version + 1, 1);
        // Every statement asks, and mostly there is nothing: that takes one system call, and no other thread.
        let first = self.record_url(next);
        if is_local(&first) && matches!(std::fs::exists(&first), Ok(false)) {
            return Ok(());
        }
        loop {
            let urls: Vec<_> = (next..next + ahead).map(|version| self.record_url(version)).collect();
            for bytes in try_join_all(urls.iter().map(|url| self.storage.get(url))).await? {
                let Some(bytes) = bytes else { return Ok(()) };
                accept(self.read(next, &bytes)?)?;
                next += 1;
            }
            ahead = (ahead * 2).min(MAX_READ_AHEAD);
        }
    }

    /// The delta in the record of `version`.
    pub fn read(&self, version: u64, record: &Bytes) -> Result<Delta> {
        let url = self.record_url(version);
        let (_, delta) = record::decode(record, &url)?;
        if delta.version != version {
            bail!(DataCorrupted, "the catalog file \"{url}\" holds version {}", delta.version);
        }
        self.count(record);
        Ok(delta)
    }

    /// Gives the record if `delta` became that of its version. If not, another writer's did.
    pub async fn append(&self, delta: &Delta) -> Result<Option<Bytes>> {
        let (url, bytes) = (self.record_url(delta.version), record::encode(delta)?);
        // A record that could not be read back, as one nested too deeply, would end the log for good.
        record::decode(&bytes, &url)
            .map_err(|_| error!(ProgramLimitExceeded, "a type or value is nested too deeply"))?;
        let (created, is_local) = (self.storage.put_if_absent(&url, bytes.clone()).await, is_local(&url));
        let unknown = |failure: Error| {
            error!(StatementCompletionUnknown, "the commit may or may not have been stored")
                .with_detail(failure.to_string())
        };
        // A write that timed out, or that was then retried and refused, may have landed all the same.
        let ours = matches!(created, Ok(true))
            || match (self.storage.get(&url).await.map_err(unknown)?, created.err()) {
                // A disk that reported a failure may not keep what it now shows.
                (Some(stored), Some(failure)) if is_local && stored == bytes => return Err(unknown(failure)),
                (Some(stored), _) => stored == bytes,
                (None, None) => false,
                (None, Some(failure)) => return Err(if is_local { failure } else { unknown(failure) }),
            };
        if ours {
            self.count(&bytes);
        }
        Ok(ours.then_some(bytes))
    }

    /// Whether the caller should write a checkpoint now.
    pub fn claim_checkpoint(&self) -> bool {
        let mut backlog = self.backlog.lock();
        let due = backlog.records >= CHECKPOINT_RECORDS && backlog.cost >= backlog.checkpoint_bytes;
        if due {
            (backlog.records, backlog.cost) = (0, 0);
        }
        due
    }

    /// Replaces the checkpoint. No record is ever deleted, so one that a slow writer puts back is merely old.
    pub async fn checkpoint(&self, snapshot: Arc<Snapshot>, time: i64) -> Result<()> {
        let encode = move || {
            record::encode(&Delta { version: snapshot.version(), time, changes: snapshot.rebuilding_changes() })
        };
        let bytes = tokio::task::spawn_blocking(encode).await.map_err(Error::internal)??;
        self.backlog.lock().checkpoint_bytes = bytes.len() as u64;
        self.storage.put(&self.checkpoint_url(), bytes).await.map(drop)
    }

    fn count(&self, record: &Bytes) {
        let mut backlog = self.backlog.lock();
        backlog.records += 1;
        backlog.cost += RECORD_OVERHEAD + record.len() as u64;
    }

    fn record_url(&self, version: u64) -> String {
        record_url(&self.warehouse, version)
    }

    fn checkpoint_url(&self) -> String {
        join(&self.warehouse, "_checkpoint.json")
    }
}

/// Applies a delta that was committed, and so must fit.
pub(crate) fn replay(snapshot: &Snapshot, delta: &Delta) -> Result<Snapshot> {
    snapshot.after(delta).map_err(|cause| {
        error!(DataCorrupted, "version {} of the catalog in \"{}\" is damaged", delta.version, snapshot.warehouse())
            .with_detail(cause.to_string())
    })
}

pub(crate) fn record_url(warehouse: &str, version: u64) -> String {
    join(warehouse, &format!("_log/{version:020}.json"))
}
