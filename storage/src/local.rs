//! Local disk. Every function here blocks.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use bytes::Bytes;
use oribi_types::{Error, Result, SqlState, bail};
use tempfile::NamedTempFile;

use crate::{Identity, Listing, MAX_FOLDER_DEPTH, Object, join, metrics, name, too_deep};

pub fn failed(action: &str, path: &str, cause: io::Error) -> Error {
    let state = match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => SqlState::DiskFull,
        ErrorKind::PermissionDenied => SqlState::InsufficientPrivilege,
        ErrorKind::OutOfMemory => SqlState::OutOfMemory,
        _ => SqlState::IoError,
    };
    Error::new(state, format!("could not {action} \"{path}\": {cause}"))
}

/// `None` where the path leads nowhere.
fn existing<T>(result: io::Result<T>, action: &str, path: &str) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(cause) => Err(failed(action, path, cause)),
    }
}

/// The change time catches a copy that preserves both size and modification time.
fn version(metadata: &Metadata) -> String {
    format!("{}.{}-{}.{}", metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec())
}

fn object(url: String, metadata: &Metadata) -> Object {
    let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
    Object { url, size: metadata.len(), version: version(metadata), modified }
}

pub fn read(identity: Identity, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    let path = identity.url;
    let file = existing(File::open(path), "open", path)?.ok_or_else(|| identity.changed())?;
    let pieces: io::Result<Vec<Bytes>> = ranges.iter().map(|range| read_range(&file, range.clone())).collect();
    // Checked afterwards, so that a write during the read is seen too.
    let metadata = file.metadata().map_err(|cause| failed("read", path, cause))?;
    if !identity.matches(metadata.len(), &version(&metadata)) {
        return Err(identity.changed());
    }
    metrics::READ_BYTES.inc_by(ranges.iter().map(|range| range.end - range.start).sum());
    pieces.map_err(|cause| failed("read", path, cause))
}

/// A positioned read into memory that is not zeroed first.
pub fn read_range(file: &File, range: Range<u64>) -> io::Result<Bytes> {
    let length = (range.end - range.start) as usize;
    let mut buffer = Vec::<u8>::new();
    buffer.try_reserve_exact(length)?;
    while buffer.len() < length {
        let filled = buffer.len();
        let spare = &mut buffer.spare_capacity_mut()[..length - filled];
        let offset = (range.start + filled as u64) as libc::off_t;
        // SAFETY: the kernel writes at most `spare.len()` bytes, all within `spare`.
        let count = unsafe { libc::pread(file.as_raw_fd(), spare.as_mut_ptr().cast(), spare.len(), offset) };
        match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            // SAFETY: `pread` initialised that many more bytes.
            Ok(count) => unsafe { buffer.set_len(filled + count) },
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(buffer.into())
}

pub fn get(path: &str) -> Result<Option<Bytes>> {
    Ok(existing(fs::read(path), "read", path)?.map(Bytes::from))
}

pub fn stat(path: &str) -> Result<Option<Object>> {
    let metadata = existing(fs::metadata(path), "examine", path)?;
    Ok(metadata.filter(Metadata::is_file).map(|metadata| object(path.to_owned(), &metadata)))
}

pub fn delete(path: &str) -> Result<()> {
    existing(fs::remove_file(path), "remove", path).map(drop)
}

/// An entry that cannot be made out is left out, so that it does not hide the others.
pub fn list(folder: &str, after: &str) -> Result<Listing> {
    read_folder(folder, after, |_| false)
}

/// Fails on an entry that cannot be made out, if its name `matters`.
fn read_folder(folder: &str, after: &str, matters: fn(&str) -> bool) -> Result<Listing> {
    let mut listing = Listing::default();
    for entry in existing(fs::read_dir(folder), "list", folder)?.into_iter().flatten() {
        let entry = entry.map_err(|cause| failed("list", folder, cause))?;
        let name = entry.file_name();
        let Some(name) = name.to_str() else {
            if matters(&name.to_string_lossy()) {
                bail!(CharacterNotInRepertoire, "the name {name:?} in folder \"{folder}\" is not valid UTF-8")
            }
            continue;
        };
        if name <= after {
            continue;
        }
        let url = join(folder, name);
        let metadata = match entry.file_type() {
            Ok(kind) if kind.is_dir() => {
                listing.folders.push(url);
                continue;
            }
            Ok(kind) if kind.is_symlink() => match fs::metadata(&url) {
                Err(cause) if matters(name) => bail!(UndefinedFile, "could not follow the link \"{url}\": {cause}"),
                target => target.ok(),
            },
            _ => existing(entry.metadata(), "examine", &url)?,
        };
        match metadata {
            Some(metadata) if metadata.is_dir() => listing.folders.push(url),
            Some(metadata) if metadata.is_file() => listing.files.push(object(url, &metadata)),
            _ => {}
        }
    }
    Ok(listing)
}

pub fn tree(root: &str, enter: fn(&str) -> bool) -> Result<Listing> {
    let mut tree = Listing::default();
    let mut pending = vec![(root.to_owned(), 0)];
    while let Some((folder, depth)) = pending.pop() {
        if depth > MAX_FOLDER_DEPTH {
            return Err(too_deep(&folder));
        }
        let Listing { files, folders } = read_folder(&folder, "", enter)?;
        pending.extend(folders.iter().filter(|url| enter(name(url))).map(|url| (url.clone(), depth + 1)));
        tree.files.extend(files);
        tree.folders.extend(folders);
    }
    Ok(tree)
}

pub fn put(path: &str, content: &[u8]) -> Result<()> {
    let mut draft = Draft::new(path)?;
    draft.write(content)?;
    draft.replace()
}

pub fn put_if_absent(path: &str, content: &[u8]) -> Result<bool> {
    let mut draft = Draft::new(path)?;
    draft.write(content)?;
    draft.create()
}

/// A hidden file that takes its real name once it is whole and on disk. Dropping it removes it.
pub struct Draft {
    file: NamedTempFile,
    path: String,
}

impl Draft {
    pub fn new(path: &str) -> Result<Draft> {
        let folder = parent(Path::new(path));
        let file = create_folder(folder).and_then(|()| {
            // The umask decides who may read it, as for any other file.
            tempfile::Builder::new()
                .prefix(crate::DRAFT_PREFIX)
                .permissions(PermissionsExt::from_mode(0o666))
                .tempfile_in(folder)
        });
        Ok(Draft { file: file.map_err(|cause| failed("create", path, cause))?, path: path.to_owned() })
    }

    pub fn write(&mut self, content: &[u8]) -> Result<()> {
        self.file.as_file_mut().write_all(content).map_err(|cause| failed("write", &self.path, cause))
    }

    pub fn replace(self) -> Result<()> {
        self.publish(|file, path| file.persist(path).map(|_| true).map_err(|failure| failure.error)).map(drop)
    }

    /// A hard link is the one atomic create-only step that network file systems honour too.
    fn create(self) -> Result<bool> {
        self.publish(|file, path| match fs::hard_link(file.path(), path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
            linked => linked.map(|()| true),
        })
    }

    fn publish(self, give_name: impl FnOnce(NamedTempFile, &Path) -> io::Result<bool>) -> Result<bool> {
        let path = Path::new(&self.path);
        let steps = || {
            self.file.as_file().sync_all()?;
            let named = give_name(self.file, path)?;
            sync_folder(parent(path)).map(|()| named)
        };
        steps().map_err(|cause| failed("write", &self.path, cause))
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Makes a folder and those above it, durably.
fn create_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    if !missing.is_empty() {
        fs::create_dir_all(folder)?;
    }
    missing.into_iter().try_for_each(|folder| sync_folder(parent(folder)))
}
