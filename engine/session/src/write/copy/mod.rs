//! `COPY`: rows between a table and the client or a file, as text, CSV, PostgreSQL's binary format or Parquet.

mod encoding;
mod fields;
mod frame;
mod from;
mod parse;
mod to;

use oribi_planner::sql::copy::{Copy, Subject};
use oribi_storage::Scratch;
use oribi_types::{Result, bail, error};

use crate::job::{Job, Outcome};

/// The size in which files are read and written.
const PIECE_BYTES: usize = 4 << 20;

pub async fn run(copy: &Copy, job: &mut Job<'_>) -> Result<Outcome> {
    if copy.location.is_some() {
        let superuser = job.names().snapshot.require_superuser(job.facts.role, "COPY to or from a file");
        superuser
            .map_err(|error| error.with_hint("Anyone can COPY to STDOUT or from STDIN, as psql's \\copy does."))?;
    }
    let url = copy.location.as_deref().map(oribi_storage::normalize).transpose()?;
    let rows = match &copy.subject {
        Subject::Table { name, columns } if copy.inward => from::run(job, copy, name, columns, url).await?,
        _ => to::run(job, copy, url).await?,
    };
    Ok(Outcome::Done(format!("COPY {rows}")))
}

/// Whether each of `columns` is among those that an option names.
fn flags(option: &str, named: &[String], columns: &[&str]) -> Result<Vec<bool>> {
    if let Some(name) = named.iter().find(|name| !columns.contains(&name.as_str())) {
        bail!(InvalidColumnReference, "{option} column \"{name}\" not referenced by COPY");
    }
    Ok(columns.iter().map(|column| named.iter().any(|name| name == column)).collect())
}

/// Parquet cannot be read or written as a stream, so between the client and a table it passes through a file.
fn spool() -> Result<(Scratch, String)> {
    let folder = Scratch::default();
    let url = oribi_storage::join(&folder.url()?, "copy.parquet");
    Ok((folder, url))
}

/// Reads a file piece by piece.
struct FileReader<'a> {
    storage: &'a oribi_storage::Storage,
    file: oribi_storage::Object,
    offset: u64,
}

impl<'a> FileReader<'a> {
    async fn open(storage: &'a oribi_storage::Storage, url: &str) -> Result<FileReader<'a>> {
        let file = storage
            .stat(url)
            .await?
            .ok_or_else(|| error!(UndefinedFile, "could not open file \"{url}\" for reading"))?;
        Ok(FileReader { storage, file, offset: 0 })
    }

    async fn next(&mut self) -> Result<Option<bytes::Bytes>> {
        let piece = self.offset..self.file.size.min(self.offset + PIECE_BYTES as u64);
        self.offset = piece.end;
        if piece.is_empty() { Ok(None) } else { Ok(self.storage.read(self.file.identity(), &[piece]).await?.pop()) }
    }
}
