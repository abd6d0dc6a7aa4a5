//! The list of nodes in the warehouse, through which they find each other and agree on slots.
//!
//! Each change is the next of a series of create-only files. Unlike the log's, old ones are deleted, so a stalled
//! writer may create a number again. A change therefore counts only once it is read back from the newest file.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use oribi_storage::{Storage, join};
use oribi_types::{Error, Result, bail, error};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Member;

/// How long the slot of an absent node is kept from new ones.
pub const ABANDONED: Duration = Duration::from_secs(600);
/// How long such a node is remembered, to get the slot back if no other has taken it.
const FORGOTTEN: Duration = Duration::from_secs(7 * 24 * 3600);
/// A listing is no snapshot, and with only the newest file kept it could miss both that and the next.
const KEPT_FILES: u64 = 4;
const MAX_ATTEMPTS: u32 = 1000;
/// The most that the loser of a race waits for each race that it has lost.
const BACKOFF: Duration = Duration::from_millis(20);

/// Every version of Oribi must be able to read this, if only to refuse the node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub member: Member,
    /// Names its cache folder, and so outlasts the process.
    pub cache: Uuid,
    pub version: String,
    /// As the node spells it.
    pub warehouse: String,
    pub started: SystemTime,
    /// When it left, or was first missed.
    pub absent_since: Option<SystemTime>,
}

impl Entry {
    fn is_absent_for(&self, time: Duration) -> bool {
        self.absent_since.is_some_and(|since| since.elapsed().is_ok_and(|absence| absence > time))
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_absent_for(ABANDONED)
    }

    /// Plans cross the network in a form that any release may change, and they name files by their URLs.
    pub fn require_compatible(&self, other: &Entry) -> Result<()> {
        let (address, Entry { version, warehouse, .. }) = (&other.member.address, other);
        if *version != self.version {
            let error =
                error!(FeatureNotSupported, "the node at {address} is Oribi {version}, and this is {}", self.version);
            return Err(error.with_hint("The nodes of a cluster run one version. Stop them all to change it."));
        }
        if *warehouse != self.warehouse {
            let error = error!(InvalidParameterValue, "the node at {address} has this warehouse at \"{warehouse}\"");
            return Err(error.with_hint("Give every node the same --warehouse. In a copy, delete the folder _cluster."));
        }
        Ok(())
    }
}

/// Puts `me` among `entries`, unless it is there: in the slot of an absent node with its cache or, failing that, its
/// address, or else in the lowest free one.
pub fn seat(entries: &mut Vec<Entry>, me: &Entry) {
    if let Some(mine) = entries.iter_mut().find(|entry| entry.member.id == me.member.id) {
        mine.absent_since = None;
        return;
    }
    let group = || entries.iter().filter(|entry| entry.member.group == me.member.group);
    let likeness = |entry: &&Entry| (entry.cache == me.cache, entry.member.address == me.member.address);
    let former = group().filter(|entry| entry.absent_since.is_some() && likeness(entry) != (false, false));
    let former = former.max_by_key(|entry| (likeness(entry), Reverse(entry.member.slot)));
    let is_free = |slot: &u32| group().all(|entry| entry.member.slot != *slot || entry.is_abandoned());
    let slot = former.map(|entry| entry.member.slot).or_else(|| (0..).find(is_free)).unwrap_or_default();
    entries.retain(|entry| (&entry.member.group, entry.member.slot) != (&me.member.group, slot));
    entries.push(Entry { member: Member { slot, ..me.member.clone() }, ..me.clone() });
}

pub fn mark_absent(entries: &mut [Entry], is_absent: impl Fn(Uuid) -> bool) {
    for entry in entries.iter_mut().filter(|entry| is_absent(entry.member.id)) {
        entry.absent_since.get_or_insert_with(SystemTime::now);
    }
}

pub struct Roster {
    storage: Arc<Storage>,
    folder: String,
}

impl Roster {
    pub fn new(storage: Arc<Storage>, warehouse: &str) -> Roster {
        Roster { storage, folder: join(warehouse, "_cluster/roster") }
    }

    /// Stores what `change` makes of the newest entries until it leaves them as they are, and gives those.
    pub async fn change<F>(&self, change: impl Fn(Vec<Entry>) -> F) -> Result<Vec<Entry>>
    where
        F: Future<Output = Result<Vec<Entry>>>,
    {
        for attempt in 1..=MAX_ATTEMPTS {
            let files = self.storage.list(&self.folder, None).await?.files;
            let numbers: Vec<u64> =
                files.iter().filter_map(|file| file.name().strip_suffix(".json")?.parse().ok()).collect();
            let newest = numbers.iter().copied().max().unwrap_or(0);
            let Some(old) = self.read(newest).await? else { continue };
            let mut new = change(old.clone()).await?;
            new.retain(|entry| !entry.is_absent_for(FORGOTTEN));
            if new == old {
                return Ok(new);
            }
            let bytes = serde_json::to_vec(&new).map_err(Error::internal)?;
            if self.storage.put_if_absent(&self.url(newest + 1), bytes.into()).await? {
                for number in numbers.into_iter().filter(|number| number + KEPT_FILES <= newest + 1) {
                    self.storage.delete(&self.url(number)).await?;
                }
            } else {
                tokio::time::sleep((BACKOFF * attempt).mul_f64(rand::random())).await;
            }
        }
        bail!(SerializationFailure, "other nodes won the race to change \"{}\" {MAX_ATTEMPTS} times", self.folder)
    }

    /// `None` if newer ones have replaced it.
    async fn read(&self, number: u64) -> Result<Option<Vec<Entry>>> {
        if number == 0 {
            return Ok(Some(Vec::new()));
        }
        let url = self.url(number);
        let entries = self.storage.get(&url).await?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        entries.map_err(|cause| {
            let error = error!(DataCorrupted, "the list of nodes \"{url}\" is damaged").with_detail(cause.to_string());
            error.with_hint("Delete its folder. The nodes that are running will write it again.")
        })
    }

    fn url(&self, number: u64) -> String {
        join(&self.folder, &format!("{number:020}.json"))
    }
}
