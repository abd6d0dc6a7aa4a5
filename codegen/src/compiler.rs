//! Decides when a loop is worth compiling, and keeps the result.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use prometheus::{IntCounter, register_int_counter};
use quick_cache::sync::Cache;

use crate::{Kernel, Loop};

/// Shapes kept. The code of an evicted one is freed when its last user ends.
const MAX_SHAPES: usize = 4096;
/// Shapes waiting for the compiler's thread. Others ask again with their next batch.
const MAX_QUEUED: usize = 64;
/// Rows that a shape must have seen, over all queries, to be worth having for the next one.
const WARM_ROWS: u64 = 200_000;
/// Rows times operations that take about as long on vectorised kernels as compiling takes. Until a shape has cost that,
/// the compiler would take more of the CPU from a running query than it gave back.
const HOT_OPERATIONS: u64 = 50_000_000;

static COMPILATIONS: LazyLock<IntCounter> = LazyLock::new(|| {
    register_int_counter!("oribi_codegen_compilations_total", "Loops compiled to machine code.")
        .expect("the name is registered once")
});

pub struct Compiler {
    slots: Cache<Loop, Arc<Slot>>,
    queue: SyncSender<Arc<Slot>>,
    /// Shapes that wait for a query to end.
    warm: Mutex<Vec<Arc<Slot>>>,
}

/// One shape, and its code once there is any.
pub struct Slot {
    shape: Loop,
    rows: AtomicU64,
    is_warm: AtomicBool,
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
        Ok(Compiler { slots: Cache::new(MAX_SHAPES), queue, warm: Mutex::default() })
    }

    pub fn slot(&self, shape: &Loop) -> Arc<Slot> {
        let Ok(slot) = self.slots.get_or_insert_with(shape, || {
            let (rows, is_warm, queued, kernel) = Default::default();
            Ok::<_, Infallible>(Arc::new(Slot { shape: shape.clone(), rows, is_warm, queued, kernel }))
        });
        slot
    }

    /// The slot's code if it is ready. If not, notes `rows` more rows of demand and never waits.
    pub fn poll<'a>(&self, slot: &'a Arc<Slot>, rows: usize) -> Option<&'a Kernel> {
        if let Some(compiled) = slot.kernel.get() {
            return compiled.as_ref().ok();
        }
        let seen = slot.rows.fetch_add(rows as u64, Ordering::Relaxed);
        if seen.saturating_mul(slot.shape.operation_count() as u64) >= HOT_OPERATIONS {
            self.enqueue(slot);
        } else if seen >= WARM_ROWS && !slot.is_warm.swap(true, Ordering::Relaxed) {
            let mut warm = self.warm.lock();
            if warm.len() < MAX_QUEUED {
                warm.push(slot.clone());
            } else {
                slot.is_warm.store(false, Ordering::Relaxed);
            }
        }
        None
    }

    /// Starts on the shapes that were not worth compiling while their query ran.
    pub fn catch_up(&self) {
        for slot in std::mem::take(&mut *self.warm.lock()) {
            self.enqueue(&slot);
            slot.is_warm.store(false, Ordering::Relaxed);
        }
    }

    fn enqueue(&self, slot: &Arc<Slot>) {
        if !slot.queued.swap(true, Ordering::Relaxed) && self.queue.try_send(slot.clone()).is_err() {
            slot.queued.store(false, Ordering::Relaxed);
        }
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
