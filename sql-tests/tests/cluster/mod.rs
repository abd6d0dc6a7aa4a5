//! Several processes on one warehouse.

mod catalog;
mod joining;
mod pools;

use oribi_sql_tests::s3::{self, BUCKET};
use oribi_sql_tests::{Server, ServerBuilder, Trial};

use crate::Options;

pub fn trials(_options: &Options) -> Vec<Trial> {
    [catalog::trials(), joining::trials(), pools::trials()].into_iter().flatten().collect()
}

/// A server whose warehouse has this name in the bucket of the S3 endpoint on `port`.
fn on_s3(port: u16, warehouse: &str) -> ServerBuilder {
    s3::configure(Server::builder(), port).warehouse(format!("s3://{BUCKET}/{warehouse}"))
}
