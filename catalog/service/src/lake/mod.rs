//! The tables found under the LOCATIONs and those declared over other folders, kept fresh by polling.

mod folder;
mod inventory;
mod partition;
mod schema;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::{StreamExt, stream};
use oribi_snapshot::{Oid, Table};
use oribi_storage::Object;
use oribi_types::{Field, Result, SqlState, Type, Value, error};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::Footers;
use inventory::{Inventory, Look, Scope};

/// Set in the OID of every discovered table, and of nothing else.
const DISCOVERED: Oid = 1 << 30;
const CONCURRENT_TABLES: usize = 32;

/// A file or folder of Parquet, and what its user declared of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ExternalSource {
    pub url: String,
    /// Without these, the columns are those of the files.
    pub columns: Option<Vec<Field>>,
    /// Without these, the partition columns are those that the folders name.
    pub partitions: Option<Vec<(String, Option<Type>)>>,
}

/// The discovered tables at one moment.
#[derive(Debug, Default)]
pub struct LakeTables {
    /// Grows whenever a discovered or external table changes.
    pub version: u64,
    pub tables: BTreeMap<String, LakeTable>,
}

#[derive(Clone, Debug)]
pub struct LakeTable {
    pub oid: Oid,
    pub url: String,
    /// A table that cannot be read gives its error to the queries that use it.
    pub table: Result<Arc<Table>>,
}

pub struct Lake {
    footers: Arc<Footers>,
    locations: Vec<String>,
    /// Held while the locations are listed, so that an older listing never replaces a newer one.
    survey: tokio::sync::Mutex<()>,
    /// By URL.
    discovered: Mutex<BTreeMap<String, Arc<Watched>>>,
    external: Mutex<HashMap<ExternalSource, Arc<Watched>>>,
    version: AtomicU64,
    published: Mutex<Arc<LakeTables>>,
}

/// One table, or a folder that may become one.
struct Watched {
    oid: Oid,
    name: String,
    source: ExternalSource,
    inventory: tokio::sync::Mutex<Inventory>,
    /// `None` while nothing is there.
    table: Mutex<Option<Result<Arc<Table>>>>,
}

impl ExternalSource {
    fn normalized(&self) -> Result<ExternalSource> {
        Ok(ExternalSource { url: oribi_storage::normalize(&self.url)?, ..self.clone() })
    }
}

impl Watched {
    fn new(oid: Oid, name: String, source: ExternalSource) -> Arc<Watched> {
        Arc::new(Watched { oid, name, source, inventory: Default::default(), table: Mutex::new(None) })
    }
}

impl Lake {
    /// Finds the tables under `locations`, and looks again at the given interval.
    pub async fn open(
        footers: Arc<Footers>,
        locations: &[String],
        refresh_every: Option<Duration>,
    ) -> Result<Arc<Lake>> {
        let locations =
            locations.iter().map(|location| oribi_storage::normalize(location)).collect::<Result<Vec<_>>>()?;
        for location in locations.iter().filter(|location| oribi_storage::is_local(location)) {
            if let Ok(false) = std::fs::exists(location) {
                let error = error!(UndefinedFile, "location \"{location}\" does not exist");
                return Err(error.with_hint("Name a folder or a Parquet file, with no wildcards."));
            }
        }
        let lake = Arc::new(Lake {
            footers,
            locations,
            survey: Default::default(),
            discovered: Default::default(),
            external: Default::default(),
            version: AtomicU64::new(1),
            published: Default::default(),
        });
        lake.refresh().await?;
        if let Some(period) = refresh_every.filter(|period| !period.is_zero()) {
            lake.footers.storage().tasks().detach(poll(Arc::downgrade(&lake), period));
        }
        Ok(lake)
    }

    pub fn tables(&self) -> Arc<LakeTables> {
        let mut published = self.published.lock();
        let version = self.version.load(Ordering::Acquire);
        if published.version != version {
            *published = Arc::new(LakeTables { version, tables: self.name_tables() });
        }
        published.clone()
    }

    fn name_tables(&self) -> BTreeMap<String, LakeTable> {
        let mut tables = BTreeMap::<String, LakeTable>::new();
        for (url, watched) in self.discovered.lock().iter() {
            let Some(table) = watched.table.lock().clone() else { continue };
            let name = &watched.name;
            let clash = |first: &mut LakeTable| {
                let error = error!(DuplicateTable, "both \"{}\" and \"{url}\" would be table \"{name}\"", first.url);
                first.table = Err(error.with_hint("Rename one, or give it a name with CREATE EXTERNAL TABLE."));
            };
            let table = LakeTable { oid: watched.oid, url: url.clone(), table };
            tables.entry(name.clone()).and_modify(clash).or_insert(table);
        }
        tables
    }

    /// Looks at every location and table now. Fails if a location cannot be listed.
    pub async fn refresh(&self) -> Result<()> {
        self.refresh_all(Look::Asked).await
    }

    /// Looks at one discovered table now, even if it is new. What is wrong with it shows in [`Lake::tables`].
    pub async fn refresh_table(&self, name: &str) -> Result<()> {
        self.survey().await?;
        let named: Vec<_> = self.discovered.lock().values().filter(|table| table.name == name).cloned().collect();
        for table in named {
            self.load(&table, Scope::Whole, Look::Asked).await;
        }
        Ok(())
    }

    /// The table at `source`, with no name or OID. It is loaded once, then kept fresh until it is forgotten.
    pub async fn external(&self, source: &ExternalSource) -> Result<Arc<Table>> {
        let known = self.external.lock().get(source).and_then(|watched| watched.table.lock().clone());
        match known {
            Some(Ok(table)) => Ok(table),
            _ => self.refresh_external(source).await,
        }
    }

    pub async fn refresh_external(&self, source: &ExternalSource) -> Result<Arc<Table>> {
        let normalized = source.normalized()?;
        let new = || Watched::new(0, String::new(), normalized);
        let watched = self.external.lock().entry(source.clone()).or_insert_with(new).clone();
        self.load(&watched, Scope::Whole, Look::Asked).await;
        let table = watched.table.lock().clone();
        table.unwrap_or_else(|| Err(nothing_at(&source.url)))
    }

    /// Looks now at one partition of a discovered table. The rest is left alone, if its folder can be told.
    pub async fn refresh_partition(&self, name: &str, partition: &[(String, Value)]) -> Result<()> {
        let watched = self.discovered.lock().values().find(|table| table.name == name).cloned();
        if self.load_partition(watched, partition).await { Ok(()) } else { self.refresh_table(name).await }
    }

    pub async fn refresh_external_partition(
        &self,
        source: &ExternalSource,
        partition: &[(String, Value)],
    ) -> Result<()> {
        let watched = self.external.lock().get(source).cloned();
        if self.load_partition(watched, partition).await {
            Ok(())
        } else {
            self.refresh_external(source).await.map(drop)
        }
    }

    /// The table at `source` as it is now. It is not followed afterwards.
    pub async fn read(&self, source: &ExternalSource) -> Result<Arc<Table>> {
        let (source, mut inventory) = (source.normalized()?, Inventory::default());
        inventory.update(&self.footers, &source.url, Scope::Whole, Look::Asked).await?;
        inventory.table(0, "", &source)?.ok_or_else(|| nothing_at(&source.url))
    }

    /// Whether a normalised URL is one of the locations, or lies under one.
    pub fn contains(&self, url: &str) -> bool {
        self.locations.iter().any(|location| url == location || folder::is_under(url, location))
    }

    pub fn forget(&self, source: &ExternalSource) {
        self.external.lock().remove(source);
    }

    async fn refresh_all(&self, look: Look) -> Result<()> {
        let surveyed = self.survey().await;
        let mut tables: Vec<_> = self.discovered.lock().values().cloned().collect();
        tables.extend(self.external.lock().values().cloned());
        let files = surveyed.as_ref().ok();
        let load = |table: Arc<Watched>| async move {
            let file = files.and_then(|files| files.get(&table.source.url));
            self.load(&table, file.map_or(Scope::Whole, Scope::File), look).await
        };
        stream::iter(tables).for_each_concurrent(CONCURRENT_TABLES, load).await;
        surveyed.map(drop)
    }

    /// Lists the locations to see what may be a table. Gives those that are single files, by URL.
    async fn survey(&self) -> Result<HashMap<String, Object>> {
        let _turn = self.survey.lock().await;
        let mut candidates = BTreeMap::new();
        for location in &self.locations {
            let found = folder::candidates(self.footers.storage(), location).await?;
            candidates.extend(found.into_iter().map(|candidate| (candidate.url.clone(), candidate)));
        }
        let mut discovered = self.discovered.lock();
        let before = discovered.len();
        discovered.retain(|url, _| candidates.contains_key(url));
        if discovered.len() != before {
            self.version.fetch_add(1, Ordering::Release);
        }
        let mut oids: HashSet<Oid> = discovered.values().map(|table| table.oid).collect();
        for (url, candidate) in &candidates {
            discovered.entry(url.clone()).or_insert_with(|| {
                let mut oid = crc32fast::hash(candidate.name.as_bytes()) % DISCOVERED + DISCOVERED;
                while !oids.insert(oid) {
                    oid = (oid + 1) % DISCOVERED + DISCOVERED;
                }
                let source = ExternalSource { url: url.clone(), columns: None, partitions: None };
                Watched::new(oid, candidate.name.clone(), source)
            });
        }
        Ok(candidates.into_iter().filter_map(|(url, candidate)| Some((url, candidate.file?))).collect())
    }

    /// Tells whether the partition's folder was found.
    async fn load_partition(&self, watched: Option<Arc<Watched>>, partition: &[(String, Value)]) -> bool {
        let Some(watched) = watched else { return false };
        let Some(Ok(table)) = watched.table.lock().clone() else { return false };
        let Some(folder) = partition::folder_of(&watched.source.url, &table, partition) else { return false };
        self.load(&watched, Scope::Folder(&folder), Look::Asked).await;
        watched.inventory.lock().await.has_files_under(&folder)
    }

    /// Brings one table up to date.
    async fn load(&self, watched: &Watched, scope: Scope<'_>, look: Look) {
        let mut inventory = watched.inventory.lock().await;
        let updated = inventory.update(&self.footers, &watched.source.url, scope, look).await;
        let current = watched.table.lock().clone();
        let table = match updated {
            Ok(()) => inventory.table(watched.oid, &watched.name, &watched.source).transpose(),
            // The store may be back soon, and until then the caches may hold all that queries need.
            Err(error) if look == Look::Routine && error.state == SqlState::IoError && current.is_some() => {
                return tracing::warn!(%error, "could not refresh a table");
            }
            Err(error) => Some(Err(error)),
        };
        match (&current, &table) {
            (None, None) => return,
            (Some(Ok(old)), Some(Ok(new))) if Arc::ptr_eq(old, new) => return,
            (Some(Err(old)), Some(Err(new))) if old == new => return,
            (_, Some(Err(error))) => tracing::warn!(%error, url = watched.source.url, "a table cannot be read"),
            _ => {}
        }
        *watched.table.lock() = table;
        self.version.fetch_add(1, Ordering::Release);
    }
}

fn nothing_at(url: &str) -> oribi_types::Error {
    error!(UndefinedFile, "no Parquet files were found at \"{url}\"")
}

async fn poll(lake: Weak<Lake>, period: Duration) {
    let mut ticks = interval_at(Instant::now() + period, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        ticks.tick().await;
        let Some(lake) = lake.upgrade() else { return };
        if let Err(error) = lake.refresh_all(Look::Routine).await {
            tracing::warn!(%error, "could not list a location");
        }
    }
}
