//! Listings. A long one is split so that its pages are fetched side by side.

use futures::{StreamExt, TryStreamExt, future, stream};
use opendal::Metadata;
use opendal::options::ListOptions;
use oribi_types::Result;

use super::Remote;
use crate::{Listing, MAX_FOLDER_DEPTH, name, too_deep};

/// What S3 and GCS return for one request.
const PAGE_ENTRIES: usize = 1000;
const CONCURRENT_LISTINGS: usize = 16;

struct Entry {
    /// That of a folder ends in a slash.
    path: String,
    metadata: Metadata,
}

impl Entry {
    fn name(&self) -> &str {
        name(self.path.trim_end_matches('/'))
    }
}

impl Remote {
    fn prefix(&self) -> String {
        if self.path.is_empty() { String::new() } else { format!("{}/", self.path) }
    }

    /// The entries under `prefix`, up to the first that `wanted` rejects.
    async fn entries(
        &self,
        prefix: &str,
        options: ListOptions,
        mut wanted: impl FnMut(&Entry, usize) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let listed = async {
            let mut lister = self.store.reading.lister_options(prefix, options).await?;
            while let Some(entry) = lister.try_next().await? {
                let (path, metadata) = entry.into_parts();
                // OpenDAL doubles a slash in the paths of WebHDFS.
                let entry = Entry { path: path.replace("//", "/").trim_start_matches('/').to_owned(), metadata };
                if !wanted(&entry, entries.len()) {
                    break;
                }
                if entry.path != prefix {
                    entries.push(entry);
                }
            }
            Ok(())
        };
        self.existing(listed.await, "list")?;
        Ok(entries)
    }

    fn add(&self, listing: &mut Listing, entry: &Entry) {
        match entry.metadata.is_dir() {
            true => listing.folders.push(self.url(&entry.path)),
            false => listing.files.push(self.object(&entry.path, &entry.metadata)),
        }
    }

    pub async fn list(self, after: String) -> Result<Listing> {
        let prefix = self.prefix();
        let skips = self.store.reading.info().capability().list_with_start_after && !after.is_empty();
        let options = ListOptions { start_after: skips.then(|| format!("{prefix}{after}")), ..Default::default() };
        let mut listing = Listing::default();
        for entry in self.entries(&prefix, options, |_, _| true).await? {
            if entry.name() > after.as_str() {
                self.add(&mut listing, &entry);
            }
        }
        Ok(listing)
    }

    pub async fn tree(self, enter: fn(&str) -> bool) -> Result<Listing> {
        let capability = self.store.reading.info().capability();
        match capability.list_with_recursive && capability.list_with_start_after {
            true => Ok(self.tree_of_keys(&self.keys().await?, enter)),
            false => self.tree_by_level(enter).await,
        }
    }

    /// Every key under the folder, in a store that has no real folders.
    async fn keys(&self) -> Result<Vec<Entry>> {
        let prefix = self.prefix();
        let from = |start_after| ListOptions { recursive: true, start_after, ..Default::default() };
        // Stopping short of a full page keeps the lister from asking for the second.
        let head = PAGE_ENTRIES - 2;
        let mut keys = self.entries(&prefix, from(None), |_, count| count < head).await?;
        let Some(last) = keys.get(head - 1).map(|entry| entry.path.clone()) else { return Ok(keys) };

        // The first page of top-level names gives points at which to cut the rest.
        let options = ListOptions { start_after: Some(last.clone()), ..Default::default() };
        let top = self.entries(&prefix, options, |_, count| count < head).await?;
        let mut cuts: Vec<&str> = top
            .iter()
            .filter(|entry| entry.metadata.is_dir())
            .map(|entry| entry.path.as_str())
            .filter(|cut| **cut > *last)
            .collect();
        cuts.sort_unstable();
        let step = cuts.len().div_ceil(CONCURRENT_LISTINGS).max(1);
        let cuts = cuts.into_iter().step_by(step).map(|cut| cut.trim_end_matches('/').to_owned());
        let mut starts: Vec<String> = cuts.chain([last]).collect();
        starts.sort_unstable();
        let spans = (0..starts.len()).map(|index| {
            let end = starts.get(index + 1).cloned();
            let within = move |entry: &Entry, _| end.as_deref().is_none_or(|end| *entry.path <= *end);
            self.entries(&prefix, from(Some(starts[index].clone())), within)
        });
        keys.extend(future::try_join_all(spans).await?.into_iter().flatten());
        Ok(keys)
    }

    fn tree_of_keys(&self, keys: &[Entry], enter: fn(&str) -> bool) -> Listing {
        let start = self.prefix().len();
        let mut tree = Listing::default();
        let mut previous = "";
        'keys: for key in keys {
            let path = key.path.as_str();
            let before = std::mem::replace(&mut previous, path);
            for (end, _) in path.match_indices('/').filter(|(end, _)| *end >= start) {
                if !before.starts_with(&path[..=end]) {
                    tree.folders.push(self.url(&path[..end]));
                }
                if !enter(name(&path[..end])) {
                    continue 'keys;
                }
            }
            if !key.metadata.is_dir() {
                self.add(&mut tree, key);
            }
        }
        tree
    }

    async fn tree_by_level(&self, enter: fn(&str) -> bool) -> Result<Listing> {
        let mut tree = Listing::default();
        let mut level = vec![self.prefix()];
        for _ in 0..=MAX_FOLDER_DEPTH {
            let mut listings = stream::iter(std::mem::take(&mut level))
                .map(|folder: String| async move { self.entries(&folder, ListOptions::default(), |_, _| true).await })
                .buffer_unordered(CONCURRENT_LISTINGS);
            while let Some(entries) = listings.try_next().await? {
                for entry in entries {
                    if entry.metadata.is_dir() && enter(entry.name()) {
                        level.push(entry.path.clone());
                    }
                    self.add(&mut tree, &entry);
                }
            }
        }
        level.first().map_or(Ok(tree), |folder| Err(too_deep(&self.url(folder))))
    }
}
