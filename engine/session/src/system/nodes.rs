//! `oribi_nodes`.

use super::Names;
use super::layout::{Rows, row};
use crate::backend;

pub fn oribi_nodes(names: &Names, rows: &mut Rows) {
    let engine = &names.facts.session.engine;
    row!(rows, slot: 0, group_name: "default", state: if engine.is_draining() { "draining" } else { "up" },
        is_self: true, version: env!("CARGO_PKG_VERSION"), threads: engine.executor.threads(),
        memory_bytes: engine.admission.memory(), started: engine.started, last_seen: backend::now());
}
