//! Listings. A long one is split so that its pages are fetched side by side.

use futures::{StreamExt, TryStreamExt, stream};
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

    /// The entries whose paths start with `prefix`, up to a limit.
    async fn entries(&self, prefix: &str, options: ListOptions, limit: usize) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let listed = async {
            let mut lister = self.store.reading.lister_options(prefix, options).await?;
            while entries.len() < limit
                && let Some(entry) = lister.try_next().await?
            {
                let (path, metadata) = entry.into_parts();
                // OpenDAL doubles a slash in the paths of WebHDFS.
                let entry = Entry { path: path.replace("//", "/").trim_start_matches('/').to_owned(), metadata };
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
        for entry in self.entries(&prefix, options, usize::MAX).await? {
            if entry.name() > after.as_str() {
                self.add(&mut listing, &entry);
            }
        }
        Ok(listing)
    }

    /// The stores that can start a listing anywhere are those with keys and no real folders.
    pub async fn tree(self, enter: fn(&str) -> bool) -> Result<Listing> {
        match self.store.reading.info().capability().list_with_start_after {
            true => Ok(self.tree_of_keys(&self.keys().await?, enter)),
            false => self.tree_by_level(enter).await,
        }
    }

    /// Every key under the folder, in a store that has no real folders.
    async fn keys(&self) -> Result<Vec<Entry>> {
        let prefix = self.prefix();
        let recursive = || ListOptions { recursive: true, ..Default::default() };
        let first_page = self.entries(&prefix, recursive(), PAGE_ENTRIES).await?;
        if first_page.len() < PAGE_ENTRIES {
            return Ok(first_page);
        }
        // The rest is split by prefix, and not by range: stores that claim to be S3 differ in how they order keys.
        let mut keys = self.entries(&prefix, ListOptions::default(), usize::MAX).await?;
        let mut folders: Vec<_> =
            keys.iter().filter(|key| key.metadata.is_dir()).map(|key| key.path.as_str()).collect();
        folders.sort_unstable();
        folders.dedup();
        let mut listings = stream::iter(covering_prefixes(&folders))
            .map(|prefix: String| async move { self.entries(&prefix, recursive(), usize::MAX).await })
            .buffer_unordered(CONCURRENT_LISTINGS);
        while let Some(entries) = listings.try_next().await? {
            keys.extend(entries);
        }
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
                .map(|folder: String| async move { self.entries(&folder, ListOptions::default(), usize::MAX).await })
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

/// Prefixes that between them match all the sorted `folders`, each no more than a fair share of them.
fn covering_prefixes(folders: &[&str]) -> Vec<String> {
    let share = folders.len().div_ceil(CONCURRENT_LISTINGS);
    let mut prefixes = Vec::new();
    let mut groups = vec![folders];
    while let Some(group) = groups.pop() {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let shared =
            first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum::<usize>();
        match group.len() <= share {
            true => prefixes.push(first[..shared].to_owned()),
            false => groups.extend(group.chunk_by(|a, b| a[shared..].chars().next() == b[shared..].chars().next())),
        }
    }
    prefixes
}
