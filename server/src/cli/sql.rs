//! `oribi sql`: one session in this process.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use oribi_session::{Engine, Login, TransactionStatus};
use oribi_types::{Error, SqlState};
use unicode_width::UnicodeWidthStr;

use super::options::SqlOptions;
use super::print::Printer;
use super::progress;

/// How much of a long line an error shows on each side of its place.
const SHOWN_BYTES: usize = 60;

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
        let done_before = printer.statements();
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
                eprintln!("{}", report(script, error, printer.statements() - done_before));
                code = ExitCode::FAILURE;
            }
            break;
        }
    }
    if code == ExitCode::SUCCESS && !matches!(session.ready(), TransactionStatus::Idle) {
        eprintln!("WARNING:  the last transaction has no COMMIT, so it is rolled back");
    }
    Ok(code)
}

fn scripts(options: &SqlOptions) -> Result<Vec<String>> {
    if !options.command.is_empty() {
        return Ok(options.command.clone());
    }
    let (name, bytes) = match options.file.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => (path.display().to_string(), std::fs::read(path)),
        None => {
            ensure!(!std::io::stdin().is_terminal(), "give statements with -c, with -f or on standard input");
            let mut bytes = Vec::new();
            ("standard input".to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        }
    };
    let script = String::from_utf8(bytes.with_context(|| format!("cannot read {name}"))?).map_err(|cause| {
        let line = cause.as_bytes()[..cause.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        anyhow!("line {line} of {name} is not UTF-8; save the script in that encoding")
    })?;
    Ok(vec![script.trim_start_matches('\u{feff}').to_owned()])
}

/// The error as psql would print it. `done` statements of `script` ran before it.
fn report(script: &str, mut error: Error, done: usize) -> String {
    if error.state == SqlState::SyntaxError {
        if let Some(odd) =
            error.message.chars().find(|&c| !c.is_ascii_whitespace() && (c.is_whitespace() || c.is_control()))
        {
            error = error.with_hint(format!("That text holds the invisible character U+{:04X}.", u32::from(odd)));
        } else if script.lines().any(|line| line.trim_start().starts_with('\\')) {
            error = error.with_hint("Backslash commands, and COPY data within a script, need psql and `oribi serve`.");
        }
    }
    let place = match place(script, &error) {
        Some(place) => place,
        None if done > 0 => format!("\nSTATEMENT {}", done + 1),
        None => String::new(),
    };
    format!("ERROR:  {}: {error}{place}{}", error.state.code(), super::notes(&error))
}

/// The line of `script` that `error` points into, and a caret beneath the place.
fn place(script: &str, error: &Error) -> Option<String> {
    let offset = script.char_indices().nth(error.position?.checked_sub(1)?).map_or(script.len(), |(offset, _)| offset);
    let (before, after) = script.split_at(offset);
    let number = before.matches('\n').count() + 1;
    let (before, after) = (before.rsplit(['\n', '\r']).next()?, after.split(['\n', '\r']).next()?);
    let (start, end) =
        (before.ceil_char_boundary(before.len().saturating_sub(SHOWN_BYTES)), after.floor_char_boundary(SHOWN_BYTES));
    let dots = |cut| if cut { "..." } else { "" };
    let left = format!("LINE {number}: {}{}", dots(start > 0), &before[start..]).replace('\t', " ");
    Some(format!("\n{left}{}{}\n{}^", &after[..end], dots(end < after.len()), " ".repeat(left.width())))
}
