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
/// Shapes waiting for one of the compiler's threads. Others ask again with their next batch.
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
    /// For shapes that a running query is waiting for.
    urgent: SyncSender<Arc<Slot>>,
    /// For the others. Its thread gives way to queries.
    idle: SyncSender<Arc<Slot>>,
    /// Shapes that wait for a query to end.
    warm: Mutex<Vec<Arc<Slot>>>,
}

/// One shape, and its code once there is any.
pub struct Slot {
    shape: Loop,
    rows: AtomicU64,
    is_warm: AtomicBool,
    is_hot: AtomicBool,
    kernel: OnceLock<Result<Kernel, String>>,
}

impl Compiler {
    /// Starts the compiler's threads, which end when the compiler is dropped.
    pub fn start() -> std::io::Result<Compiler> {
        LazyLock::force(&COMPILATIONS);
        let (urgent, idle) = (compiling_thread(|| {})?, compiling_thread(give_way)?);
        Ok(Compiler { slots: Cache::new(MAX_SHAPES), urgent, idle, warm: Mutex::default() })
    }

    pub fn slot(&self, shape: &Loop) -> Arc<Slot> {
        let Ok(slot) = self.slots.get_or_insert_with(shape, || {
            let (rows, is_warm, is_hot, kernel) = Default::default();
            Ok::<_, Infallible>(Arc::new(Slot { shape: shape.clone(), rows, is_warm, is_hot, kernel }))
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
            if !slot.is_hot.swap(true, Ordering::Relaxed) && self.urgent.try_send(slot.clone()).is_err() {
                slot.is_hot.store(false, Ordering::Relaxed);
            }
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
            if self.idle.try_send(slot.clone()).is_err() {
                slot.is_warm.store(false, Ordering::Relaxed);
            }
        }
    }
}

fn compiling_thread(prepare: fn()) -> std::io::Result<SyncSender<Arc<Slot>>> {
    let (queue, queued) = sync_channel::<Arc<Slot>>(MAX_QUEUED);
    std::thread::Builder::new().name("oribi-compiler".to_owned()).spawn(move || {
        prepare();
        for slot in queued {
            if let Err(error) = slot.compile() {
                tracing::error!(error, "a loop did not compile, and stays vectorised");
            }
        }
    })?;
    Ok(queue)
}

/// Has this thread run only on a core that nothing else wants, where the system can do that.
fn give_way() {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is a valid `sched_param`, and it outlives the call. If refused, the thread keeps its priority.
    unsafe {
        libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed());
    }
}

impl Slot {
    pub fn shape(&self) -> &Loop {
        &self.shape
    }

    /// The slot's code, compiled on this thread if need be.
    pub fn compile(&self) -> Result<&Kernel, &str> {
        let compiled = self.kernel.get().unwrap_or_else(|| {
            // Compiling it twice is better than waiting for the idle thread, which a busy server hardly runs.
            let compiled = Kernel::compile(&self.shape).inspect(|_| COMPILATIONS.inc());
            self.kernel.get_or_init(|| compiled)
        });
        compiled.as_ref().map_err(String::as_str)
    }
}
