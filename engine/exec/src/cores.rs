//! Wakes each query thread on a core of its own.
//!
//! Left to itself, Linux often wakes a thread on the core of the one that woke it, and takes longer than a short query
//! lasts to move it away. A thread is tied to its core only while it sleeps, so a running one can still be moved.

use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{CPU_ISSET, CPU_SET, CPU_SETSIZE, cpu_set_t};
use tokio::runtime::Builder;

/// Does nothing unless there is a thread for each core that the process may use.
pub(crate) fn spread(builder: &mut Builder, threads: usize) {
    let Some(all) = allowed() else { return };
    // SAFETY: each number is below the size of a set.
    let cores: Vec<_> = (0..CPU_SETSIZE as usize).filter(|&core| unsafe { CPU_ISSET(core, &all) }).map(only).collect();
    if cores.len() != threads || threads == 1 {
        return;
    }
    let taken = AtomicUsize::new(0);
    thread_local!(static HOME: std::cell::OnceCell<usize> = const { std::cell::OnceCell::new() });
    let home = move || HOME.with(|home| *home.get_or_init(|| taken.fetch_add(1, Ordering::Relaxed) % threads));
    builder.on_thread_park(move || confine(&cores[home()])).on_thread_unpark(move || confine(&all));
}

fn none() -> cpu_set_t {
    // SAFETY: a set is plain bits.
    unsafe { std::mem::zeroed() }
}

fn only(core: usize) -> cpu_set_t {
    let mut set = none();
    // SAFETY: the core was found in a set.
    unsafe { CPU_SET(core, &mut set) };
    set
}

fn allowed() -> Option<cpu_set_t> {
    let mut set = none();
    // SAFETY: the size is that of the set.
    (unsafe { libc::sched_getaffinity(0, size_of_val(&set), &mut set) } == 0).then_some(set)
}

/// If the system refuses, the thread stays as it was.
fn confine(set: &cpu_set_t) {
    // SAFETY: the size is that of the set.
    unsafe { libc::sched_setaffinity(0, size_of_val(set), set) };
}
