//! Several processes on one warehouse.

mod answers;
mod catalog;
mod failure;
mod joining;
mod placement;
mod pools;
mod writes;

use oribi_sql_tests::s3::{self, BUCKET};
use oribi_sql_tests::{Server, ServerBuilder, Trial};

use crate::Options;

/// Long by the planner's estimate, and in fact.
const LONG: &str = "SELECT count(*) FROM lineitem a, lineitem b, lineitem c WHERE a.l_tax + b.l_tax > c.l_tax + 1";
/// A copy of `lineitem` in so many files that every node has some.
const CREATE_ITEMS: &str = "CREATE TABLE items PARTITIONED BY (l_quantity) AS TABLE lineitem";
const DISTRIBUTED: [&str; 2] = ["--set", "oribi.distribution=always"];

pub fn trials(options: &Options) -> Vec<Trial> {
    let areas = [catalog::trials, joining::trials, placement::trials, pools::trials, writes::trials];
    areas
        .into_iter()
        .flat_map(|trials| trials())
        .chain(answers::trials(options))
        .chain(failure::trials(options))
        .collect()
}

/// A server whose warehouse has this name in the bucket of the S3 endpoint on `port`.
fn on_s3(port: u16, warehouse: &str) -> ServerBuilder {
    s3::configure(Server::builder(), port).warehouse(format!("s3://{BUCKET}/{warehouse}"))
}
