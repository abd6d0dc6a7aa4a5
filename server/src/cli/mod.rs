//! The command line.

mod config;
pub mod demo;
mod machine;
pub mod options;
mod print;
pub mod progress;
pub mod sql;

use itertools::Itertools;
use oribi_types::Error;

/// An error with its causes, and the detail and hint of one that came from the engine.
pub fn explain(error: &anyhow::Error) -> String {
    let notes = error.downcast_ref::<Error>().map(notes).unwrap_or_default();
    format!("{}{notes}", error.chain().join(": "))
}

/// The lines that follow an error's message, each with the line break before it.
fn notes(error: &Error) -> String {
    [("DETAIL", &error.detail), ("HINT", &error.hint), ("CONTEXT", &error.context)]
        .into_iter()
        .filter_map(|(label, text)| Some(format!("\n{label}:  {}", text.as_ref()?)))
        .collect()
}
