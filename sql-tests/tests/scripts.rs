//! Each script in `scripts/`: in every mode, and on PostgreSQL.

use anyhow::Result;
use oribi_sql_tests::script::{self, Script};
use oribi_sql_tests::{Mode, Postgres, Trial, source_folder, trial};

use crate::Options;

pub fn trials(options: &Options) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (name, path) in script::find(&source_folder().join("scripts"))? {
        let name = format!("scripts/{name}");
        let script = match Script::read(&path) {
            Ok(script) => script,
            Err(error) => {
                trials.push(trial(format!("{name}/{}", Mode::DEFAULT.name), || Err(error)));
                continue;
            }
        };
        if options.record {
            trials.push(trial(format!("{name}/record"), || script.record()));
            continue;
        }
        for mode in Mode::ALL.into_iter().filter(|mode| script.runs_in(*mode)) {
            let script = script.clone();
            let test = trial(format!("{name}/{}", mode.name), move || script.check_oribi(mode));
            trials.push(test.with_ignored_flag(!Mode::CORE.contains(&mode)));
        }
        if script.runs_on_postgres() {
            let test = trial(format!("{name}/postgres"), move || script.check_postgres());
            trials.push(test.with_ignored_flag(!Postgres::is_recorded_version()));
        }
    }
    Ok(trials)
}
