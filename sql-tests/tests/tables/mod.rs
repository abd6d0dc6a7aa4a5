//! The catalog and the tables that Oribi writes, beyond what one session's script can show.

mod concurrency;
mod copy;
mod crashes;
mod files;
mod privileges;
mod temporary;
mod warehouse;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use oribi_sql_tests::{Client, Trial};

pub fn trials() -> Vec<Trial> {
    [
        concurrency::trials(),
        copy::trials(),
        crashes::trials(),
        files::trials(),
        privileges::trials(),
        temporary::trials(),
        warehouse::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn assert_gives(client: &Client, sql: &str, expected: &str) -> Result<()> {
    let found = client.lines(sql)?.join("\n");
    ensure!(found == expected, "{sql}\ngave {found:?}, not {expected:?}");
    Ok(())
}

fn assert_fails(client: &Client, sql: &str, code: &str) -> Result<()> {
    let error = client.error(sql)?;
    ensure!(error.code == code, "{sql}\nfailed with {error}, not {code}");
    Ok(())
}

/// Every file under a folder, in order.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}
