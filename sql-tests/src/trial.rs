//! Named tests.

use std::path::Path;

use anyhow::Result;
use libtest_mimic::{Completion, Failed, Trial};

use crate::shared_folder;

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

fn failure(error: anyhow::Error) -> Failed {
    format!("{error:#}").into()
}

/// One [`trial`] per function, named after it: `trials!("lake": prunes, refreshes)`.
#[macro_export]
macro_rules! trials {
    ($area:literal: $($test:ident),+ $(,)?) => {
        vec![$($crate::trial(concat!($area, "/", stringify!($test)), $test)),+]
    };
}
