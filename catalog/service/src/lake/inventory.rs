//! The files of one table. Only those that are new or changed are read when it is brought up to date.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use oribi_snapshot::{DataFile, Oid, Table, TableData};
use oribi_storage::{Object, Storage};
use oribi_types::{Error, Result, SqlState};

use super::partition::Partitioning;
use super::{ExternalSource, folder, schema};
use crate::footer::{CONCURRENT_FOOTERS, Census, MAGIC};
use crate::{Footer, Footers};

/// An unreadable file that was written to this recently may just be unfinished.
const WRITING_GRACE: Duration = Duration::from_secs(30);
/// How often a table is listed again because a file changed between the listing and the read.
const MAX_ATTEMPTS: usize = 3;

/// Why a table is being looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    Asked,
    Routine,
}

#[derive(Default)]
pub struct Inventory {
    files: BTreeMap<String, Entry>,
    census: Census,
    /// Whether the files differ from those of the last table made.
    stale: bool,
    loaded: bool,
}

struct Entry {
    object: Object,
    content: Content,
}

enum Content {
    /// `schema` is a position in the census.
    Parquet {
        rows: u64,
        schema: usize,
    },
    /// A file with no telling name that proved not to be Parquet.
    Other,
    Unreadable(Error),
}

impl Inventory {
    /// Lists the table and reads what is new. Tells whether the table needs making again.
    pub async fn update(
        &mut self,
        footers: &Arc<Footers>,
        url: &str,
        listed: Option<&Object>,
        look: Look,
    ) -> Result<bool> {
        // The listing may be older than what is known, so it can only confirm it.
        let known =
            |object: &&Object| !self.loaded || self.files.get(url).is_some_and(|entry| entry.object == **object);
        let mut listed = listed.filter(known).cloned();
        for attempt in 1.. {
            let objects = match listed.take() {
                Some(file) => vec![file],
                None => list(footers.storage(), url).await?,
            };
            match self.take_in(footers, url, objects, look).await {
                Err(error) if error.state == SqlState::SnapshotTooOld && attempt < MAX_ATTEMPTS => {}
                outcome => {
                    outcome?;
                    break;
                }
            }
        }
        self.census.sample_dictionaries(footers.storage()).await;
        self.stale |= !self.loaded;
        self.loaded = true;
        Ok(self.stale)
    }

    async fn take_in(&mut self, footers: &Arc<Footers>, url: &str, objects: Vec<Object>, look: Look) -> Result<()> {
        let current: HashMap<&str, &Object> = objects.iter().map(|object| (object.url.as_str(), object)).collect();
        let before = self.files.len();
        self.files.retain(|url, entry| current.get(url.as_str()).is_some_and(|object| **object == entry.object));
        self.stale |= self.files.len() != before;
        // The census cannot forget a file, so it starts afresh once most of what it counted is gone.
        let kept_rows: u64 = self.files.values().filter_map(Entry::parquet).map(|(rows, _)| rows).sum();
        if kept_rows < self.census.rows() / 2 {
            (self.files, self.census) = Default::default();
        }

        let new: Vec<_> = objects.into_iter().filter(|object| !self.files.contains_key(&object.url)).collect();
        let read = |object: Object| {
            let (reader, expected) = (footers.clone(), object.url == url);
            footers.storage().tasks().run(async move { Ok((read_footer(&reader, &object, expected).await, object)) })
        };
        let mut footers = stream::iter(new).map(read).buffered(CONCURRENT_FOOTERS);
        while let Some(outcome) = footers.next().await {
            let (footer, object) = outcome?;
            let unfinished = look == Look::Routine && object.age() < WRITING_GRACE && object.url != url;
            let content = match footer {
                Ok(Some(footer)) => {
                    Content::Parquet { rows: footer.rows, schema: self.census.add(object.identity(), &footer) }
                }
                Ok(None) => Content::Other,
                Err(error) => match error.state {
                    SqlState::DataCorrupted | SqlState::SnapshotTooOld if unfinished => continue,
                    SqlState::DataCorrupted | SqlState::FeatureNotSupported => Content::Unreadable(error),
                    _ => return Err(error),
                },
            };
            self.files.insert(object.url.clone(), Entry { object, content });
            self.stale = true;
        }
        Ok(())
    }

    /// The table that the files make, unless there are none and no columns were declared.
    pub fn table(&mut self, oid: Oid, name: &str, source: &ExternalSource) -> Result<Option<Table>> {
        self.stale = false;
        let mut files = Vec::new();
        // Each schema, with the first file that has it.
        let mut schemas = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for (url, entry) in &self.files {
            if let Content::Unreadable(error) = &entry.content {
                return Err(error.clone());
            }
            let Some((rows, schema)) = entry.parquet() else { continue };
            files.push((&entry.object, rows));
            if seen.insert(schema) {
                schemas.push((url.as_str(), self.census.schema(schema)));
            }
        }
        if files.is_empty() && source.columns.is_none() {
            return Ok(None);
        }
        let mut columns = schema::columns(&schemas, source.columns.as_deref())?;
        let urls: Vec<&str> = files.iter().map(|(object, _)| object.url.as_str()).collect();
        let partitioning = Partitioning::of(source, &urls, &columns)?;
        partitioning.add_columns(&mut columns, source.columns.is_some());
        let files = files.into_iter().enumerate().map(|(index, (object, rows))| {
            let Object { url, size, version, .. } = object.clone();
            Arc::new(DataFile { url, size, version, rows, partition: partitioning.values(index) })
        });
        let data = TableData::Files(Arc::new(self.census.file_set(&columns, files.collect())));
        Ok(Some(Table { oid, name: name.to_owned(), columns, data }))
    }
}

impl Entry {
    /// The rows and schema of a Parquet file.
    fn parquet(&self) -> Option<(u64, usize)> {
        match self.content {
            Content::Parquet { rows, schema } => Some((rows, schema)),
            _ => None,
        }
    }
}

/// The files that may hold the rows of the table at `url`, which is a folder or one file.
async fn list(storage: &Storage, url: &str) -> Result<Vec<Object>> {
    let mut tree = storage.tree(url, folder::is_visible).await?;
    folder::refuse_table_formats(url, &tree)?;
    tree.files.retain(|file| file.url.get(url.len()..).is_some_and(|rest| rest.starts_with('/')));
    if tree.files.is_empty() && tree.folders.is_empty() {
        return Ok(storage.stat(url).await?.into_iter().collect());
    }
    tree.files.retain(folder::may_be_data);
    Ok(tree.files)
}

/// `None` for a file that is not Parquet and was not `expected` to be, by its user or by its name.
async fn read_footer(footers: &Footers, file: &Object, expected: bool) -> Result<Option<Arc<Footer>>> {
    match footers.get(file.identity()).await {
        Err(error)
            if error.state == SqlState::DataCorrupted && !expected && folder::parquet_stem(file.name()).is_none() =>
        {
            let start = 0..file.size.min(MAGIC.len() as u64);
            let cut_short = footers.storage().read(file.identity(), &[start]).await?[0] == MAGIC;
            if cut_short { Err(error) } else { Ok(None) }
        }
        footer => footer.map(Some),
    }
}
