//! Batches on disk. Spill files have no name, so they are private and vanish even after a crash.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use oribi_functions::ColumnId;
use oribi_storage::DiskSpace;
use oribi_types::{Error, Fault, Result, error};
use prometheus::IntCounter;

use crate::data::{Batch, serial};
use crate::metric;

/// A thread starts another file at this size, so that space returns as partitions are finished.
const FILE_BYTES: u64 = 256 << 20;
/// Spilling leaves a twentieth of a disk free, or this if it is less, so that commits and other programs can go on.
const SPARED_BYTES: u64 = 1 << 30;

metric!(SPILLED: IntCounter = register_int_counter!("oribi_spilled_bytes_total", "Bytes written to spill files."));

pub(crate) struct SpillSpace {
    folders: Vec<PathBuf>,
    files: AtomicUsize,
}

pub(crate) struct SpillFile {
    file: File,
    length: AtomicU64,
}

/// Where one batch lies.
pub(crate) struct Spilled {
    file: Arc<SpillFile>,
    ids: Vec<ColumnId>,
    offset: u64,
    pub bytes: usize,
}

impl SpillSpace {
    pub fn new(mut folders: Vec<PathBuf>) -> SpillSpace {
        SPILLED.inc_by(0);
        if folders.is_empty() {
            folders.push(std::env::temp_dir());
        }
        SpillSpace { folders, files: AtomicUsize::new(0) }
    }

    /// Appends `batch` to the caller's `current` file, which it starts if need be.
    pub fn write(&self, current: &mut Option<Arc<SpillFile>>, batch: &Batch) -> Result<Spilled> {
        Fault::Spill.check()?;
        let (bytes, ids) = (serial::encode(batch)?, batch.columns.iter().map(|(id, _)| *id).collect());
        let file = match current.take().filter(|file| file.length.load(Relaxed) < FILE_BYTES) {
            Some(file) => current.insert(file).clone(),
            None => current.insert(self.create()?).clone(),
        };
        let DiskSpace { free, total } = DiskSpace::of(&file.file).map_err(disk_error)?;
        // Some file systems report no size at all.
        if total > 0 && free < bytes.len() as u64 + SPARED_BYTES.min(total / 20) {
            return Err(disk_error(ErrorKind::StorageFull.into()));
        }
        let offset = file.length.fetch_add(bytes.len() as u64, Relaxed);
        file.file.write_all_at(&bytes, offset).map_err(disk_error)?;
        SPILLED.inc_by(bytes.len() as u64);
        Ok(Spilled { file, ids, offset, bytes: bytes.len() })
    }

    fn create(&self) -> Result<Arc<SpillFile>> {
        let folder = &self.folders[self.files.fetch_add(1, Relaxed) % self.folders.len()];
        let file = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map_err(disk_error)?;
        Ok(Arc::new(SpillFile { file, length: AtomicU64::new(0) }))
    }
}

impl Spilled {
    pub fn read(&self) -> Result<Batch> {
        let mut bytes = arrow::buffer::MutableBuffer::from_len_zeroed(self.bytes);
        self.file.file.read_exact_at(&mut bytes, self.offset).map_err(disk_error)?;
        serial::decode(bytes.into(), &self.ids)
    }
}

fn disk_error(cause: io::Error) -> Error {
    let error = match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => error!(DiskFull, "no space is left for spill files"),
        _ => error!(IoError, "could not use a spill file: {cause}"),
    };
    error.with_hint("Spill files go under the server's --cache-dir.")
}
