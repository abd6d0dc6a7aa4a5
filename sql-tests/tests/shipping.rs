//! The manual, the packages and `docker/`. The tests are in `shipping/`.

use anyhow::Result;
use libtest_mimic::Completion;
use oribi_sql_tests::{Trial, cache_folder, oribi_binary, pytest, trial};

pub fn trials() -> Vec<Trial> {
    let files = ["alerts", "manual", "packages"].map(|name| trial(format!("shipping/{name}"), move || run(name)));
    let compose = Trial::ignorable_test("shipping/compose", || {
        if !["seaweedfs", "docker-compose"].iter().all(|tool| cache_folder().join(tool).exists()) {
            return Ok(Completion::ignored_with("`./x setup` needs micromamba to install SeaweedFS and Compose"));
        }
        run("compose").map(|()| Completion::Completed).map_err(Into::into)
    });
    files.into_iter().chain([compose]).collect()
}

fn run(name: &str) -> Result<()> {
    pytest("shipping", name, [("ORIBI_BINARY", oribi_binary()), ("ORIBI_TESTS", std::env::current_exe()?)])
}
