//! A line on the terminal that shows that long work is going on.

use std::fmt::Display;
use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

const TICK: Duration = Duration::from_secs(1);
const ERASE_LINE: &str = "\r\x1b[K";

static SHOWN: AtomicBool = AtomicBool::new(false);

/// Runs `work`, showing beside `label` how long it has taken and how much it has read.
pub async fn during<T>(label: &'static str, work: impl Future<Output = T>) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let (start, read_before) = (Instant::now(), bytes_read());
    // A task of its own, for planning does not yield.
    let counter = tokio::spawn(async move {
        loop {
            tokio::time::sleep(TICK).await;
            let seconds = start.elapsed().as_secs();
            match bytes_read() - read_before {
                0 => show(format_args!("{label}: {seconds} s")),
                read => show(format_args!("{label}: {seconds} s, {} read", ByteSize(read))),
            }
        }
    });
    let outcome = work.await;
    counter.abort();
    let _aborted = counter.await;
    erase();
    outcome
}

fn bytes_read() -> u64 {
    let families = prometheus::gather();
    let read = families.iter().filter(|family| family.name() == "oribi_storage_read_bytes_total");
    read.flat_map(|family| family.get_metric()).map(|metric| metric.get_counter().get_value() as u64).sum()
}

/// Replaces the line, if standard error is a terminal.
pub fn show(text: impl Display) {
    if std::io::stderr().is_terminal() {
        eprint!("{ERASE_LINE}{text}");
        SHOWN.store(true, Ordering::Relaxed);
    }
}

/// Makes way for other output.
pub fn erase() {
    if SHOWN.swap(false, Ordering::Relaxed) {
        eprint!("{ERASE_LINE}");
    }
}
