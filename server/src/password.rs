//! The superuser's password: from the environment, or from a file that the first start makes.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rand::distr::{Alphanumeric, SampleString};

const GENERATED_LENGTH: usize = 24;

pub struct Password {
    pub text: String,
    pub source: Source,
}

pub enum Source {
    Environment,
    File(PathBuf),
    /// Made by this start, and kept in this file.
    Generated(PathBuf),
}

pub fn load(file: Option<PathBuf>) -> Result<Password> {
    if let Some(text) = std::env::var_os("ORIBI_PASSWORD") {
        let text = text.into_string().ok().context("ORIBI_PASSWORD is not UTF-8")?;
        ensure!(!text.is_empty(), "ORIBI_PASSWORD is empty; unset it to have a password made");
        return Ok(Password { text, source: Source::Environment });
    }
    let file = file.or_else(|| Some(dirs::data_local_dir()?.join("oribi").join("password")));
    let file = file.context("there is no home folder to keep a password in; set ORIBI_PASSWORD or --password-file")?;
    let made = !file.exists() && create(&file).with_context(|| format!("cannot write {}", file.display()))?;
    let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
    ensure!(!text.is_empty(), "{} is empty; delete it to have a password made", file.display());
    Ok(Password { text, source: if made { Source::Generated(file) } else { Source::File(file) } })
}

/// Whether this call made the file, and not a server that started at the same moment.
fn create(file: &Path) -> Result<bool> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().context("not a file name")?;
    std::fs::create_dir_all(folder)?;
    // Temporary files are made readable by their owner alone.
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(staged, "{}", Alphanumeric.sample_string(&mut rand::rng(), GENERATED_LENGTH))?;
    staged.as_file().sync_all()?;
    match staged.persist_noclobber(&file) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error.into()),
    }
}
