//! Private folders for files that last no longer than their process, and the room that is left on a disk.

use std::fs::{self, File, Permissions};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::sync::OnceLock;

use oribi_types::{Result, error};
use tempfile::TempDir;

const PREFIX: &str = "oribi-scratch-";
/// How often another process's sweep may take a new folder before it is locked.
const MAX_ATTEMPTS: usize = 10;

/// A folder in the system's temporary one, made when first needed and removed on drop.
///
/// It is locked while it is in use. The system lifts the lock if the process is killed, which tells the next
/// [`Storage`](crate::Storage) to remove the folder.
#[derive(Default)]
pub struct Scratch(OnceLock<(TempDir, File)>);

impl Scratch {
    pub fn url(&self) -> Result<String> {
        if self.0.get().is_none() {
            _ = self.0.set(make().map_err(|cause| error!(IoError, "could not make a temporary folder: {cause}"))?);
        }
        crate::normalize(&self.0.wait().0.path().to_string_lossy())
    }
}

fn make() -> io::Result<(TempDir, File)> {
    for _ in 0..MAX_ATTEMPTS {
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        let lock = File::open(folder.path()).and_then(|file| file.lock().map(|()| file));
        if folder.path().exists() {
            return Ok((folder, lock?));
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

/// Removes the folders of processes that were killed.
pub(crate) fn sweep() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// In bytes.
pub struct DiskSpace {
    pub free: u64,
    pub total: u64,
}

impl DiskSpace {
    /// Of the file system that holds `file`.
    #[allow(clippy::useless_conversion, reason = "the fields' widths differ among systems")]
    pub fn of(file: &File) -> io::Result<DiskSpace> {
        let mut facts = MaybeUninit::<libc::statvfs>::uninit();
        // SAFETY: the descriptor is open, and `facts` has room for what the call writes.
        if unsafe { libc::fstatvfs(file.as_raw_fd(), facts.as_mut_ptr()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the call succeeded, so it filled `facts`.
        let facts = unsafe { facts.assume_init() };
        let bytes = |blocks| u64::from(blocks).saturating_mul(facts.f_frsize.into());
        Ok(DiskSpace { free: bytes(facts.f_bavail), total: bytes(facts.f_blocks) })
    }
}
