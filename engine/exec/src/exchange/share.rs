//! The part of every table that one worker scans.

use std::sync::Arc;

use oribi_snapshot::DataFile;
use oribi_storage::Placement;

#[derive(Clone)]
pub struct Share {
    pub placement: Arc<Placement>,
    /// This node's position among the placement's live slots.
    pub worker: usize,
}

impl Share {
    pub(crate) fn has_some_of(&self, file: &DataFile) -> bool {
        (0..Placement::parts(file.size)).any(|part| self.placement.owner(&file.url, part) == self.worker)
    }

    pub(crate) fn has_row_group(&self, file: &DataFile, index: usize, row_groups: usize) -> bool {
        let part = index * Placement::parts(file.size).min(row_groups) / row_groups;
        self.placement.owner(&file.url, part) == self.worker
    }

    /// Rows that the plan itself holds are dealt in turn.
    pub(crate) fn has_inline_row(&self, row: usize) -> bool {
        row % self.placement.live.len() == self.worker
    }
}
