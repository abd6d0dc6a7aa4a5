//! Turns whatever goes wrong in parsing a file into an error that names it.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use oribi_types::{Error, Result, error};
use parquet::errors::ParquetError;

thread_local! {
    static PARSING: Cell<bool> = const { Cell::new(false) };
}

pub fn damaged(url: &str, cause: impl Display) -> Error {
    error!(DataCorrupted, "Parquet file \"{url}\" is damaged: {cause}")
}

/// Runs a parser of a file's bytes. The parquet crate panics on some damage, which is not logged as our bug.
pub fn parse<T>(url: &str, parser: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| if PARSING.get() { tracing::debug!(%panic) } else { report(panic) }));
    });
    let outer = PARSING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parser));
    PARSING.set(outer);
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ParquetError::NYI(feature))) => {
            Err(error!(FeatureNotSupported, "Parquet file \"{url}\" uses what is not supported: {feature}"))
        }
        Ok(Err(ParquetError::General(cause))) => Err(damaged(url, cause)),
        Ok(Err(cause)) => Err(damaged(url, cause)),
        Err(_) => Err(damaged(url, "its contents contradict each other")),
    }
}
