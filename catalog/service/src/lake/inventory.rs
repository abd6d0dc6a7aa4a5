//! The files of one table. Only those that are new or changed are read when it is brought up to date.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use oribi_snapshot::{ColumnSource, DataFile, Oid, Table, TableColumn, TableData};
use oribi_storage::Object;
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

/// What of a table to look at.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Whole,
    /// The table is this one file, as a listing has just shown it.
    File(&'a Object),
    /// The folder of one partition.
    Folder(&'a str),
}

#[derive(Default)]
pub struct Inventory {
    files: BTreeMap<String, Entry>,
    rows: u64,
    census: Census,
    /// The last table made, and the schemas of its files.
    made: Option<(Arc<Table>, HashSet<usize>)>,
    /// The URLs of files that have come, or been replaced, since then.
    added: BTreeSet<String>,
    /// Whether files have gone since then.
    shrunk: bool,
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
    /// Lists the table at `url` and reads what is new.
    pub async fn update(&mut self, footers: &Arc<Footers>, url: &str, scope: Scope<'_>, look: Look) -> Result<()> {
        let (under, mut listed) = match scope {
            Scope::Folder(folder) => (folder, None),
            // The listing may be older than what is known, so it cannot overrule that.
            Scope::File(file) if self.files.values().all(|entry| entry.object == *file) => (url, Some(file.clone())),
            _ => (url, None),
        };
        for attempt in 1.. {
            let objects = match listed.take() {
                Some(file) => vec![file],
                None => folder::data_files(footers.storage(), under).await?,
            };
            self.drop_missing(under, url, &objects);
            match self.take_in(footers, url, objects, look).await {
                Ok(()) => break,
                Err(error) if error.state == SqlState::SnapshotTooOld && attempt < MAX_ATTEMPTS => {}
                Err(error) => return Err(error),
            }
        }
        self.census.sample_dictionaries(footers.storage()).await;
        Ok(())
    }

    pub fn has_files_under(&self, url: &str) -> bool {
        self.files.range(format!("{url}/")..).next().is_some_and(|(file, _)| folder::is_under(file, url))
    }

    /// Forgets the files `under` a folder that are no longer as they were.
    fn drop_missing(&mut self, under: &str, root: &str, objects: &[Object]) {
        let current: HashMap<&str, &Object> = objects.iter().map(|object| (object.url.as_str(), object)).collect();
        let (start, end) = (format!("{under}/"), format!("{under}{}", (b'/' + 1) as char));
        let range = if under == root {
            (Bound::Unbounded, Bound::Unbounded)
        } else {
            (Bound::Included(start), Bound::Excluded(end))
        };
        let missing = |url: &String, entry: &mut Entry| current.get(url.as_str()) != Some(&&entry.object);
        for (_, entry) in self.files.extract_if(range, missing) {
            self.rows -= entry.parquet().map_or(0, |(rows, _)| rows);
            self.shrunk = true;
        }
        // The census cannot forget a file, so it starts afresh once most of what it counted is gone.
        if under == root && self.rows < self.census.rows() / 2 {
            *self = Inventory::default();
        }
    }

    async fn take_in(&mut self, footers: &Arc<Footers>, url: &str, objects: Vec<Object>, look: Look) -> Result<()> {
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
                    self.rows += footer.rows;
                    Content::Parquet { rows: footer.rows, schema: self.census.add(object.identity(), &footer) }
                }
                Ok(None) => Content::Other,
                Err(error) => match error.state {
                    SqlState::DataCorrupted | SqlState::SnapshotTooOld if unfinished => continue,
                    SqlState::DataCorrupted | SqlState::FeatureNotSupported => Content::Unreadable(error),
                    _ => return Err(error),
                },
            };
            self.added.insert(object.url.clone());
            self.files.insert(object.url.clone(), Entry { object, content });
        }
        Ok(())
    }

    /// The table that the files make, unless there are none and no columns were declared.
    /// It is the same `Arc` for as long as nothing changes.
    pub fn table(&mut self, oid: Oid, name: &str, source: &ExternalSource) -> Result<Option<Arc<Table>>> {
        let (added, shrunk) = (std::mem::take(&mut self.added), std::mem::take(&mut self.shrunk));
        self.made = match self.made.take().filter(|_| !shrunk) {
            Some(made) if added.is_empty() => Some(made),
            Some((table, schemas)) => self.extend(&table, &schemas, &added, source).map(|table| (table, schemas)),
            None => None,
        };
        if self.made.is_none() {
            self.made = self.make(oid, name, source)?;
        }
        Ok(self.made.as_ref().map(|(table, _)| table.clone()))
    }

    fn make(&self, oid: Oid, name: &str, source: &ExternalSource) -> Result<Option<(Arc<Table>, HashSet<usize>)>> {
        let mut files = Vec::new();
        // Each schema, with the first file that has it.
        let mut schemas = Vec::new();
        let mut seen = HashSet::new();
        for (url, entry) in &self.files {
            if let Content::Unreadable(error) = &entry.content {
                return Err(error.clone());
            }
            let Some((_, schema)) = entry.parquet() else { continue };
            files.push(url.as_str());
            if seen.insert(schema) {
                schemas.push((url.as_str(), self.census.schema(schema)));
            }
        }
        if files.is_empty() && source.columns.is_none() {
            return Ok(None);
        }
        let mut columns = schema::columns(&schemas, source.columns.as_deref())?;
        let partitioning = Partitioning::of(source, &files, &columns)?;
        partitioning.add_columns(&mut columns, source.columns.is_some());
        let files = self.data_files(&files, &partitioning);
        let data = TableData::Files(Arc::new(self.census.file_set(&columns, files)));
        Ok(Some((Arc::new(Table { oid, name: name.to_owned(), columns, data }), seen)))
    }

    /// The table with more files, if they leave its columns as they are. The old files are not looked at again.
    fn extend(
        &self,
        table: &Table,
        schemas: &HashSet<usize>,
        added: &BTreeSet<String>,
        source: &ExternalSource,
    ) -> Option<Arc<Table>> {
        let TableData::Files(old) = &table.data else { return None };
        let familiar = |url: &String| self.files[url].parquet().is_some_and(|(_, schema)| schemas.contains(&schema));
        added.iter().all(familiar).then_some(())?;
        // An old file comes first, so that the keys keep their order.
        let urls: Vec<&str> =
            [old.files.first()?.url.as_str()].into_iter().chain(added.iter().map(String::as_str)).collect();
        let stored = |column: &&TableColumn| source.columns.is_some() || matches!(column.source, ColumnSource::File(_));
        let stored: Vec<_> = table.columns.iter().filter(stored).cloned().collect();
        let partitioning = Partitioning::of(source, &urls, &stored).ok().filter(|new| new.suits(&table.columns))?;
        let mut files = Vec::with_capacity(old.files.len() + added.len());
        let mut rest = old.files.as_slice();
        let new = &self.data_files(&urls, &partitioning)[1..];
        for file in new {
            files.extend_from_slice(rest.split_off(..rest.partition_point(|old| old.url < file.url))?);
            files.push(file.clone());
        }
        files.extend_from_slice(rest);
        let data = TableData::Files(Arc::new(self.census.grown(old, &table.columns, new, files)));
        Some(Arc::new(Table { data, ..table.clone() }))
    }

    fn data_files(&self, urls: &[&str], partitioning: &Partitioning) -> Vec<Arc<DataFile>> {
        let file = |(index, &url): (usize, &&str)| {
            let entry = &self.files[url];
            let Object { url, size, version, .. } = entry.object.clone();
            Some(Arc::new(DataFile {
                url,
                size,
                version,
                rows: entry.parquet()?.0,
                partition: partitioning.values(index),
            }))
        };
        urls.iter().enumerate().filter_map(file).collect()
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
