//! Deleting the files that no version of the catalog within the retention refers to.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use oribi_snapshot::{Change, PartId, TEMPORARY_SCHEMA};
use oribi_storage::{DRAFT_PREFIX, is_local};
use oribi_types::Result;

use crate::catalog::now;
use crate::{Catalog, Temporary};

const CONCURRENT_DELETES: usize = 16;

impl Catalog {
    /// Deletes the files that tables stopped using, or that uncommitted writes began, more than `retention` ago.
    /// Gives their number.
    pub async fn delete_unused_files(self: &Arc<Self>, retention: Duration) -> Result<usize> {
        let cutoff = now().saturating_sub(retention.as_micros().try_into().unwrap_or(i64::MAX));
        // From this commit on, no other can add a file that was begun before the cutoff.
        self.commit(&self.newest(), vec![Change::Vacuum { cutoff }], &[]).await?;
        let snapshot = self.newest();
        let parts = snapshot.objects().flat_map(|table| snapshot.parts(table.oid));
        let used: HashSet<_> = parts.map(|part| part.id).collect();
        let retained: HashSet<_> = snapshot.retained_paths().filter_map(PartId::from_path).collect();
        let data = snapshot.url(&self.data_folder()?);
        let mut files = self.storage.walk(&data).await?;
        files.retain(|file| match PartId::from_path(&file.url) {
            Some(id) => id.written < cutoff && !used.contains(&id) && !retained.contains(&id),
            // What a killed process was in the middle of writing.
            None => file.name().starts_with(DRAFT_PREFIX) && file.age() >= retention,
        });
        let deletions = files.iter().map(|file| self.storage.delete(&file.url)).collect::<Vec<_>>();
        stream::iter(deletions).buffer_unordered(CONCURRENT_DELETES).try_collect::<()>().await?;
        for file in files.iter().filter(|file| is_local(&file.url)) {
            let table = file.url[data.len()..].split('/').nth(1).and_then(|oid| oid.parse().ok());
            // A table that still exists may have a writer about to use the folder.
            if table.is_some_and(|oid| snapshot.object(oid).is_none()) {
                remove_empty_folders(Path::new(&file.url), Path::new(&data)).await;
            }
        }
        Ok(files.len())
    }

    /// Deletes the files that a session's temporary tables no longer use. The session must be running no query.
    pub async fn delete_unused_temporary_files(&self, temporary: &mut Temporary) -> Result<()> {
        if !std::mem::take(&mut temporary.has_unused_files) {
            return Ok(());
        }
        let mut used = HashSet::new();
        if let Some((_, snapshot)) = temporary.objects.get_mut() {
            let parts = snapshot.children(TEMPORARY_SCHEMA).flat_map(|table| snapshot.parts(table.oid));
            used.extend(parts.map(|part| part.id));
        }
        let folder = temporary.files.url()?;
        for file in self.storage.walk(&folder).await? {
            if PartId::from_path(&file.url).is_some_and(|id| !used.contains(&id)) {
                self.storage.delete(&file.url).await?;
                remove_empty_folders(Path::new(&file.url), Path::new(&folder)).await;
            }
        }
        Ok(())
    }
}

async fn remove_empty_folders(file: &Path, top: &Path) {
    for folder in file.ancestors().skip(1).take_while(|folder| *folder != top) {
        if tokio::fs::remove_dir(folder).await.is_err() {
            break;
        }
    }
}
