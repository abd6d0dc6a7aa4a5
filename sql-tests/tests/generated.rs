//! Random queries, compared with PostgreSQL.

use oribi_sql_tests::generator::{self, Sort};
use oribi_sql_tests::{Postgres, Server, Trial, trial};

use crate::Options;

/// Each sort of query, with how many of it a plain run has.
const SORTS: [(&str, Sort, u64); 3] =
    [("calls", Sort::Calls, 5000), ("relational", Sort::Relational, 2000), ("large", Sort::Large, 300)];

pub fn trials(options: &Options) -> Vec<Trial> {
    let test = |(name, sort, count)| {
        let (seeds, names) = (options.seed..options.seed + options.count.unwrap_or(count), options.only.clone());
        let test = trial(format!("generated_queries/{name}"), move || {
            generator::run(&Server::builder().start()?, sort, seeds, &names)
        });
        test.with_ignored_flag(!Postgres::is_recorded_version())
    };
    SORTS.into_iter().map(test).collect()
}
