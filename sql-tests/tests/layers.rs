//! Dependencies between the crates point down the list in `docs/architecture.md`.

use std::fs::read_to_string;

use anyhow::{Context, Result, ensure};
use oribi_sql_tests::{Trial, source_folder, trials};
use regex::Regex;

pub fn trials() -> Vec<Trial> {
    trials!("layers": dependencies_point_down)
}

fn dependencies_point_down() -> Result<()> {
    let read = |path: &str| read_to_string(source_folder().join("..").join(path));
    let (manual, workspace) = (read("docs/architecture.md")?, read("Cargo.toml")?);
    let crates = manual.split("\n## ").find(|section| section.starts_with("Crates")).context("no list of crates")?;
    let row = Regex::new(r"(?m)^\| `(.+?)/` \|")?;
    let folders: Vec<_> = row.captures_iter(crates).map(|row| row.extract::<1>().1[0]).collect();
    let libraries = Regex::new(r#"(?m)^(oribi-\S+) = \{ path = "(.+?)""#)?;
    ensure!(libraries.is_match(&workspace), "the workspace names no crate");
    for (_, [name, folder]) in libraries.captures_iter(&workspace).map(|library| library.extract()) {
        let place = folders.iter().position(|listed| *listed == folder);
        for lower in &folders[place.with_context(|| format!("the manual does not list {folder}"))?..] {
            let depends = read(&format!("{lower}/Cargo.toml"))?.lines().any(|line| line.starts_with(name));
            ensure!(!depends, "{lower} depends on {folder}, which is above it");
        }
    }
    Ok(())
}
