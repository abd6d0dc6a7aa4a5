//! Decides when a loop is worth compiling, and keeps the result.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, LazyLock, OnceLock};

use prometheus::{IntCounter, register_int_counter};
use quick_cache::sync::Cache;

use crate::{Kernel, Loop};

/// Shapes kept. The code of an evicted one is freed when its last user ends.
const MAX_SHAPES: usize = 4096;
/// Shapes waiting for the compiler's thread. Others ask again with their next batch.
const MAX_QUEUED: usize = 64;
/// Rows that a shape must have seen, over all queries, to repay a few milliseconds of compilation.
const HOT_ROWS: u64 = 200_000;

static COMPILATIONS: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("oribi_codegen_compilations_total", "Loops compiled to machine code.")
        .expect("the name is registered once")
});

pub struct Compiler {
    slots: Cache<Loop, Arc<Slot>>,
    queue: SyncSender<Arc<Slot>>,
}

/// One shape, and its code once there is any.
pub struct Slot {
    shape: Loop,
    rows: AtomicU64,
    queued: AtomicBool,
    kernel: OnceLock<Result<Kernel, String>>,
}

impl Compiler {
    /// Starts the compiler's thread, which ends when the compiler is dropped.
    pub fn start() -> std::io::Result<Compiler> {
        LazyLock::force(&COMPILATIONS);
        let (queue, queued) = sync_channel::<Arc<Slot>>(MAX_QUEUED);
        std::thread::Builder::new().name("oribi-compiler".to_owned()).spawn(move || {
            for slot in queued {
                if let Err(error) = slot.compile() {
                    tracing::error!(error, "a loop did not compile, and stays vectorised");
                }
            }
        })?;
        Ok(Compiler { slots: Cache::new(MAX_SHAPES), queue })
    }

    pub fn slot(&self, shape: &Loop) -> Arc<Slot> {
        let Ok(slot) = self.slots.get_or_insert_with(shape, || {
            let (rows, queued, kernel) = Default::default();
            Ok::<_, Infallible>(Arc::new(Slot { shape: shape.clone(), rows, queued, kernel }))
        });
        slot
    }

    /// The slot's code if it is ready. If not, notes `rows` more rows of demand and never waits.
    pub fn poll<'a>(&self, slot: &'a Arc<Slot>, rows: usize) -> Option<&'a Kernel> {
        if let Some(compiled) = slot.kernel.get() {
            return compiled.as_ref().ok();
        }
        let is_hot = slot.rows.fetch_add(rows as u64, Ordering::Relaxed) >= HOT_ROWS;
        if is_hot && !slot.queued.swap(true, Ordering::Relaxed) && self.queue.try_send(slot.clone()).is_err() {
            slot.queued.store(false, Ordering::Relaxed);
        }
        None
    }
}

impl Slot {
    pub fn shape(&self) -> &Loop {
        &self.shape
    }

    /// The slot's code, compiled on this thread if need be.
    pub fn compile(&self) -> Result<&Kernel, &str> {
        let compiled = self.kernel.get_or_init(|| Kernel::compile(&self.shape).inspect(|_| COMPILATIONS.inc()));
        compiled.as_ref().map_err(String::as_str)
    }
}
