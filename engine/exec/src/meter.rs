//! What `EXPLAIN ANALYZE` measures of one plan node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use oribi_planner::plan::NodeProfile;
use parking_lot::Mutex;

/// The default meter measures nothing and costs nothing.
#[derive(Clone, Default)]
pub(crate) struct Meter {
    readings: Option<Arc<Mutex<Readings>>>,
    counts_rows: bool,
}

#[derive(Default)]
struct Readings {
    rows: u64,
    time: Duration,
    counts: Vec<(&'static str, usize)>,
    notes: Vec<(&'static str, String)>,
}

impl Meter {
    pub fn running() -> Meter {
        Meter { readings: Some(Arc::default()), counts_rows: true }
    }

    /// For a step of the node's work whose rows are not the node's output.
    pub fn timing_only(&self) -> Meter {
        Meter { readings: self.readings.clone(), counts_rows: false }
    }

    pub fn add_rows(&self, rows: usize) {
        if self.counts_rows {
            self.record(|readings| readings.rows += rows as u64);
        }
    }

    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = self.readings.is_some().then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.record(|readings| readings.time += start.elapsed());
        }
        result
    }

    /// Adds to the count shown under `label`. A count of zero is not shown.
    pub fn count(&self, label: &'static str, amount: usize) {
        self.record(|readings| match readings.counts.iter_mut().find(|(known, _)| *known == label) {
            Some((_, count)) => *count += amount,
            None => readings.counts.push((label, amount)),
        });
    }

    /// Sets the text shown under `label`.
    pub fn note(&self, label: &'static str, text: impl FnOnce() -> String) {
        self.record(|readings| {
            readings.notes.retain(|(known, _)| *known != label);
            readings.notes.push((label, text()));
        });
    }

    pub fn profile(&self) -> NodeProfile {
        let mut profile = NodeProfile::default();
        self.record(|readings| {
            let counts = readings.counts.iter().filter(|(_, count)| *count > 0);
            let details =
                readings.notes.iter().cloned().chain(counts.map(|(label, count)| (*label, count.to_string())));
            let details = details.map(|(label, text)| (label.to_owned(), text)).collect();
            profile = NodeProfile { rows: readings.rows, time: readings.time, details };
        });
        profile
    }

    fn record(&self, update: impl FnOnce(&mut Readings)) {
        if let Some(readings) = &self.readings {
            update(&mut readings.lock());
        }
    }
}
