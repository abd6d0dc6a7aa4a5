//! Named tests.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use libtest_mimic::{Completion, Failed, Trial};

use crate::shared_folder;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn trial(name: impl Into<String>, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(failure))
}

/// A test of the files in a [`shared_folder`], which is skipped when they are absent.
pub fn trial_if_shared(
    name: impl Into<String>,
    folder: impl Into<String>,
    test: impl FnOnce(&Path) -> Result<()> + Send + 'static,
) -> Trial {
    let folder = folder.into();
    Trial::ignorable_test(name, move || match shared_folder(&folder) {
        Some(path) => test(&path).map(|()| Completion::Completed).map_err(failure),
        None => Ok(Completion::ignored_with(format!("../shared/{folder} is absent"))),
    })
}

/// Waits until `holds`, and fails if that takes too long.
pub fn eventually(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

pub(crate) fn failure(error: anyhow::Error) -> Failed {
    format!("{error:#}").into()
}

/// One [`trial`] per function, named after it: `trials!("lake": prunes, refreshes)`.
#[macro_export]
macro_rules! trials {
    ($area:literal: $($test:ident),+ $(,)?) => {
        vec![$($crate::trial(concat!($area, "/", stringify!($test)), $test)),+]
    };
}
