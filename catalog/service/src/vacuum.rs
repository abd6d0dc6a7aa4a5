//! Deleting the files that no version of the catalog within the retention refers to.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use oribi_snapshot::{Change, PartId};
use oribi_types::Result;

use crate::Catalog;
use crate::catalog::now;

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
        let mut files = self.storage.walk(&snapshot.url(&self.data_folder()?)).await?;
        files.retain(|file| {
            PartId::from_path(&file.url)
                .is_some_and(|id| id.written < cutoff && !used.contains(&id) && !retained.contains(&id))
        });
        let deletions = files.iter().map(|file| self.storage.delete(&file.url)).collect::<Vec<_>>();
        stream::iter(deletions).buffer_unordered(CONCURRENT_DELETES).try_collect::<()>().await?;
        Ok(files.len())
    }
}
