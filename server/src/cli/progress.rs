//! A line on the terminal that shows that long work is going on.

use std::cell::Cell;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_secs(1);
const ERASE_LINE: &str = "\r\x1b[K";

thread_local!(static SHOWN: Cell<bool> = const { Cell::new(false) });

/// Runs `work`, counting the seconds beside `label` if standard error is a terminal.
pub async fn during<T>(label: &str, work: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let count = async {
        loop {
            tokio::time::sleep(TICK).await;
            eprint!("{ERASE_LINE}{label}: {} s", start.elapsed().as_secs());
            SHOWN.set(true);
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        never = count, if std::io::stderr().is_terminal() => never,
    };
    erase();
    outcome
}

/// Makes way for other output.
pub fn erase() {
    if SHOWN.take() {
        eprint!("{ERASE_LINE}");
    }
}
