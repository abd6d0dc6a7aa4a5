//! PostgreSQL's regression suite and SQLite's sqllogictest, read from `../shared/conformance`.

use oribi_sql_tests::script::conformance::{self, Selection};
use oribi_sql_tests::{Mode, Trial, trial_if_shared};

use crate::Options;

/// Each suite, with the share of its queries that must pass.
const SUITES: [(&str, f64); 2] = [("postgres", 0.90), ("sqllogictest", 0.999)];

pub fn trials(options: &Options) -> Vec<Trial> {
    let selection = Selection { files: options.only.clone(), sample: options.sample, verbose: options.verbose };
    let mut trials = Vec::new();
    for (suite, least_rate) in SUITES {
        for mode in [Mode::DEFAULT, Mode::CODEGEN_ALWAYS, Mode::UNCACHED_VECTORISED] {
            let (folder, selection) = (format!("conformance/{suite}"), selection.clone());
            let test = trial_if_shared(format!("{folder}/{}", mode.name), folder, move |folder| {
                conformance::run(folder, mode, least_rate, &selection)
            });
            trials.push(test.with_ignored_flag(mode != Mode::DEFAULT));
        }
    }
    trials
}
