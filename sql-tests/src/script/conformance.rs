//! Pass rates on suites that other people wrote. A query may fail there, but only by a clear error.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use itertools::Itertools;
use regex::Regex;
use sqllogictest::{Record, StatementExpect};

use super::check::{Failure, Fault};
use super::{Letter, Script, Sessions, Strictness, find};
use crate::{Mode, Server};

/// How many failures of each kind are listed, unless all are asked for.
const FAILURES_SHOWN: usize = 40;

/// Queries with more than one right answer. Another than the recorded one is no pass, but is not wrong either.
const UNDETERMINED: &[&str] = &[
    // The first and last of two NULL peers, which PostgreSQL's sort happens to exchange.
    "window.slt:3032",
];

#[derive(Clone, Default)]
pub struct Selection {
    /// File names without their extension; all if empty.
    pub files: Vec<String>,
    /// At most this many queries of each file, evenly spaced.
    pub sample: Option<usize>,
    pub verbose: bool,
}

/// Runs the scripts in `folder`, each on a new server, and prints what failed.
///
/// Any wrong answer or bug is an error, and so is a share of passes under `least_rate` when the whole suite ran.
pub fn run(folder: &Path, mode: Mode, least_rate: f64, selection: &Selection) -> Result<()> {
    let mut files: Vec<(String, PathBuf)> = find(folder)?;
    files.retain(|(name, _)| selection.files.is_empty() || selection.files.contains(name));
    ensure!(!files.is_empty(), "no such file in {}", folder.display());
    let (mut total, mut failures, mut rates, mut unclean) = (0, Vec::new(), Vec::new(), Vec::new());
    for (name, path) in files {
        let script = Script::read(&path)?;
        let server = Server::builder().start()?;
        let tests = script.records.iter().filter(|record| is_test(record)).count();
        let step = selection.sample.map_or(1, |sample| tests.div_ceil(sample.max(1)).max(1));
        let (mut seen, ran) = (0, tests / step);
        let outcomes = script.run(&mut Sessions::oribi(&server, mode)?, Strictness::Value, |record| {
            seen += usize::from(is_test(record));
            !is_test(record) || seen % step == 0
        })?;
        // Set-up earns no pass, but its failure counts as one.
        let failed: Vec<Failure> = outcomes.into_iter().flatten().collect();
        rates.push(format!("{name} {}/{ran}", ran - failed.len().min(ran)));
        total += ran;
        failures.extend(failed);
        unclean.extend(server.finish().err().map(|error| format!("\nafter {name}: {error:#}")));
    }

    let shown = if selection.verbose { usize::MAX } else { FAILURES_SHOWN };
    let [mut wrong, bugs, errors] = [Fault::WrongAnswer, Fault::Bug, Fault::ClearError]
        .map(|fault| failures.iter().filter(|failure| failure.fault == fault).collect::<Vec<_>>());
    wrong.retain(|failure| !UNDETERMINED.contains(&failure.location.as_str()));
    print_grouped("clear errors", &errors, selection.verbose);
    print_grouped("bugs", &bugs, selection.verbose);
    println!("== {} wrong answers", wrong.len());
    wrong.iter().take(shown).for_each(|failure| println!("{failure}"));
    let passed = total - failures.len().min(total);
    let rate = passed as f64 / total as f64;
    println!("== {passed} of {total} pass ({:.2}%): {}", rate * 100.0, rates.join(", "));

    ensure!(wrong.is_empty() && bugs.is_empty(), "{} wrong answers and {} bugs", wrong.len(), bugs.len());
    ensure!(unclean.is_empty(), "{}", unclean.concat());
    let is_whole = selection.files.is_empty() && selection.sample.is_none();
    ensure!(!is_whole || rate >= least_rate, "{:.2}% pass, under {}%", rate * 100.0, least_rate * 100.0);
    Ok(())
}

fn is_test(record: &Record<Letter>) -> bool {
    matches!(record, Record::Query { .. } | Record::Statement { expected: StatementExpect::Error(_), .. })
}

/// Prints failures that differ only in what they quote as one, the commonest first.
fn print_grouped(title: &str, failures: &[&Failure], verbose: bool) {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"]*""#).expect("the pattern is valid"));
    println!("== {} {title}", failures.len());
    let groups = failures.iter().into_group_map_by(|failure| QUOTED.replace_all(&failure.detail, "").into_owned());
    let groups = groups.into_iter().sorted_by(|a, b| b.1.len().cmp(&a.1.len()).then(a.0.cmp(&b.0)));
    for (_, group) in groups.take(if verbose { usize::MAX } else { FAILURES_SHOWN }) {
        match verbose {
            true => group.iter().for_each(|failure| println!("{failure}")),
            false => println!("{} like {}", group.len(), group[0]),
        }
    }
}
