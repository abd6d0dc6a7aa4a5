//! The TOML file. Its values become the flags' defaults, so that they are checked as flags are and give way to them.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command};
use toml::Value;

/// The process's arguments, read by `grammar` with the defaults in the file at `path`.
pub fn matches(grammar: Command, path: &Path) -> Result<ArgMatches> {
    let read = || {
        let table = std::fs::read_to_string(path)?.parse::<toml::Table>()?;
        let grammar = table.iter().try_fold(grammar, |grammar, (key, value)| with_default(grammar, key, value))?;
        // The arguments alone have been read already, so the fault is the file's.
        grammar.try_get_matches().map_err(|error| {
            let text = error.to_string();
            anyhow!("{}", text.trim_start_matches("error: ").split("\n\nFor more").next().unwrap_or_default())
        })
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

fn with_default(grammar: Command, key: &str, value: &Value) -> Result<Command> {
    ensure!(!value.is_table(), "[{key}] is a section, and the file has none; put each key at the top");
    let id = key.replace('-', "_");
    let named = |flag: &Arg| flag.get_id() == id.as_str() && flag.get_env().is_some();
    let commands = || grammar.get_subcommands().chain([&grammar]);
    let Some(flag) = commands().flat_map(Command::get_arguments).find(|flag| named(flag)) else {
        match id.as_str() {
            "password" | "cluster_secret" => bail!("`{key}` is a secret; give it as ORIBI_{}", id.to_uppercase()),
            "location" => bail!("`location` is not a key; write `locations = [...]`"),
            _ => bail!("`{key}` is not the name of a flag that the file can set; `oribi serve --help` lists them"),
        }
    };
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    ensure!(values.len() == 1 || matches!(flag.get_action(), ArgAction::Append), "`{key}` takes one value");
    let texts: Vec<_> =
        values.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).collect();
    let apply = |command: Command| {
        command.mut_args(|flag| if named(&flag) { flag.default_values(texts.clone()) } else { flag })
    };
    Ok(apply(grammar).mut_subcommands(apply))
}
