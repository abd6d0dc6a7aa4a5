//! Where the binary, the tools and the data are.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// `$ORIBI_BINARY`, or else the `oribi` that was built with this executable.
pub fn oribi_binary() -> PathBuf {
    env::var_os("ORIBI_BINARY").map(PathBuf::from).unwrap_or_else(|| {
        let mut folder = env::current_exe().expect("the executable has a path");
        folder.pop();
        if folder.ends_with("deps") {
            folder.pop();
        }
        folder.join("oribi")
    })
}

/// The `sql-tests` folder of the checkout.
pub fn source_folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A folder of other people's test files, if it is there: under `$ORIBI_SHARED`, or `shared` beside the checkout.
pub fn shared_folder(name: &str) -> Option<PathBuf> {
    let shared = env::var_os("ORIBI_SHARED").map_or_else(|| source_folder().join("../../shared"), PathBuf::from);
    shared.join(name).canonicalize().ok()
}

/// Holds generated data between runs.
pub(crate) fn data_folder() -> PathBuf {
    env::var_os("ORIBI_TEST_DATA").map_or_else(|| cache_folder().join("data"), PathBuf::from)
}

/// The interpreter that has `requirements.txt` installed.
pub fn python() -> Command {
    python_tool("python")
}

/// Runs the tests in `sql-tests/FOLDER/test_NAME.py`.
pub fn pytest(
    folder: &str,
    name: &str,
    variables: impl IntoIterator<Item = (&'static str, impl AsRef<OsStr>)>,
) -> Result<()> {
    let mut command = python();
    command.args(["-m", "pytest", "--quiet", "--tb=short", "-p", "no:cacheprovider", &format!("test_{name}.py")]);
    let output = command.current_dir(source_folder().join(folder)).envs(variables).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    Ok(())
}

/// A program of the virtual environment that `./x setup` makes.
pub(crate) fn python_tool(name: &str) -> Command {
    Command::new(cache_folder().join("venv/bin").join(name))
}

/// Holds the tools that `./x setup` installs.
pub fn cache_folder() -> PathBuf {
    dirs::cache_dir().expect("the user has a home folder").join("oribi")
}

/// Runs a command that must succeed, and gives what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}; has `./x setup` run?"))?;
    ensure!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
