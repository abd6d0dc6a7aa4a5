//! `oribi sql`: one session in this process.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use oribi_session::{Engine, Login};
use oribi_types::{Error, SqlState};
use unicode_width::UnicodeWidthStr;

use super::options::SqlOptions;
use super::print::Printer;
use super::progress;

pub async fn run(options: SqlOptions) -> Result<ExitCode> {
    let scripts = scripts(&options)?;
    let config = options.engine.config(options.locations, options.warehouse);
    let engine = progress::during("Finding tables", Engine::open(config)).await?;
    let mut session = engine.connect(Login::superuser()).await?;
    let backend = session.backend().clone();
    tokio::spawn(async move {
        // The first Ctrl-C ends the statement cleanly; the second does not wait for that.
        let _ = tokio::signal::ctrl_c().await;
        backend.cancel();
        let _ = tokio::signal::ctrl_c().await;
        std::process::exit(130);
    });
    let mut printer = Printer::new(options.format);
    let mut code = ExitCode::SUCCESS;
    for script in &scripts {
        // As in psql, a -c is one transaction and a script is not.
        let work = async {
            match options.command.is_empty() {
                true => session.script(script, &mut printer).await,
                false => session.query(script, &mut printer).await,
            }
        };
        if let Err(error) = progress::during("Running", work).await {
            // A reader that has seen enough, such as `head`, is no failure.
            if error.state != SqlState::ConnectionFailure {
                let place = place(script, &error).unwrap_or_default();
                eprintln!("ERROR:  {}: {error}{place}{}", error.state.code(), super::notes(&error));
                code = ExitCode::FAILURE;
            }
            break;
        }
    }
    Ok(code)
}

fn scripts(options: &SqlOptions) -> Result<Vec<String>> {
    if !options.command.is_empty() {
        return Ok(options.command.clone());
    }
    let script = match options.file.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?,
        None => {
            ensure!(!std::io::stdin().is_terminal(), "give statements with -c, with -f or on standard input");
            std::io::read_to_string(std::io::stdin()).context("cannot read standard input")?
        }
    };
    Ok(vec![script.trim_start_matches('\u{feff}').to_owned()])
}

/// The line of `script` that `error` points into, and a caret beneath the place.
fn place(script: &str, error: &Error) -> Option<String> {
    let offset = script.char_indices().nth(error.position?.checked_sub(1)?).map_or(script.len(), |(offset, _)| offset);
    let start = script[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let label = format!("LINE {}: ", script[..start].matches('\n').count() + 1);
    let line = script[start..].lines().next().unwrap_or_default().replace('\t', " ");
    Some(format!("\n{label}{line}\n{}^", " ".repeat(label.len() + script[start..offset].width())))
}
