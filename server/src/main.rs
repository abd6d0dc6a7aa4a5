//! The `oribi` binary: the command line, PostgreSQL's protocol, login and HTTP.
//!
//! A query arrives on a socket that [`serve`] accepted. Its [`protocol`] connection, on a thread of
//! its own, hands the text to an [`oribi_session::Session`], which plans it against a snapshot of
//! the catalog and starts it on the executor's threads. Those read Parquet pages, or the columns
//! cached from them, and push batches back; the connection encodes each one into the socket's
//! buffer, and asks for the next only when the client has kept up.

mod cli;
mod http;
mod password;
mod protocol;
mod serve;
mod tls;

use std::process::ExitCode;

use anyhow::Result;
use oribi_session::SESSION_STACK_BYTES;

use crate::cli::options::{self, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // `oribi sql` plans on the thread that runs it, which needs more stack than the main one has.
    let thread = std::thread::Builder::new().name("oribi".into()).stack_size(SESSION_STACK_BYTES).spawn(run);
    match thread.expect("the first thread starts").join() {
        Ok(Ok(code)) => code,
        Ok(Err(error)) => {
            eprintln!("oribi: {}", cli::explain(&error));
            ExitCode::FAILURE
        }
        Err(_) => ExitCode::FAILURE,
    }
}

fn run() -> Result<ExitCode> {
    let command = options::parse()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("io").enable_all().build()?;
    let outcome = match command {
        Command::Serve(options) => runtime.block_on(serve::run(options.server, options.locations, None)),
        Command::Demo(options) => runtime.block_on(cli::demo::run(options)),
        Command::Sql(options) => runtime.block_on(cli::sql::run(options)),
        Command::Completions { shell } => Ok(options::print_completions(shell)),
    };
    // A read of standard input or of a stalled disk must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
