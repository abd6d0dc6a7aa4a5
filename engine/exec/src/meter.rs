//! What is measured of a running fragment and of each of its plan nodes.
//!
//! Every query is measured, so a reading must cost far less than a batch: threads add to tallies of their own, which
//! are summed only when someone looks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use oribi_planner::plan::{NodeProfile, Plan, Profile, RuntimeFilterId};
use parking_lot::Mutex;

use crate::memory::Account;
use crate::query::thread_index;

/// Beyond this many threads, some share a tally.
const MAX_TALLIES: usize = 16;

/// The measurements of one fragment. It holds none of the plan or its data, so it may outlive them.
pub struct Monitor {
    /// In pre-order. Empty unless the fragment is timed.
    meters: Vec<Meter>,
    /// Where the meter of each plan node is, by the node's address.
    places: HashMap<usize, usize>,
    account: Arc<Account>,
    spilled: AtomicU64,
}

/// The default meter measures nothing and costs nothing.
#[derive(Clone, Default)]
pub(crate) struct Meter {
    readings: Option<Arc<Readings>>,
    counts_rows: bool,
}

struct Readings {
    tallies: Box<[Tally]>,
    /// Those of the counts, in the order of their first use by any thread.
    labels: Mutex<Vec<Label>>,
    notes: Mutex<Vec<(&'static str, String)>>,
}

/// What is counted, and the runtime filter whose doing it is.
type Label = (&'static str, Option<RuntimeFilterId>);

/// Aligned to a cache line, which threads would otherwise take from each other.
#[derive(Default)]
#[repr(align(64))]
struct Tally {
    rows: AtomicU64,
    nanoseconds: AtomicU64,
    counts: Mutex<Vec<(Label, usize)>>,
}

impl Monitor {
    pub(crate) fn new(plan: &Plan, timed: bool, threads: usize, account: Arc<Account>) -> Monitor {
        let (mut meters, mut places) = (Vec::new(), HashMap::default());
        let mut pending = if timed { vec![plan] } else { Vec::new() };
        while let Some(plan) = pending.pop() {
            places.insert(std::ptr::from_ref(plan).addr(), meters.len());
            meters.push(Meter::running(threads));
            pending.extend(plan.inputs().into_iter().rev());
        }
        Monitor { meters, places, account, spilled: AtomicU64::new(0) }
    }

    pub(crate) fn meter(&self, plan: &Plan) -> Meter {
        self.places.get(&std::ptr::from_ref(plan).addr()).map(|&place| self.meters[place].clone()).unwrap_or_default()
    }

    pub(crate) fn add_spilled(&self, meter: &Meter, bytes: usize) {
        meter.count("Spilled bytes", bytes);
        self.spilled.fetch_add(bytes as u64, Relaxed);
    }

    /// What has been measured so far.
    pub fn profile(&self) -> Profile {
        let nodes = self.meters.iter().map(Meter::profile).collect();
        Profile { nodes, peak_memory: self.account.peak(), spilled_bytes: self.spilled.load(Relaxed) }
    }
}

impl Meter {
    fn running(threads: usize) -> Meter {
        let tallies = (0..threads.min(MAX_TALLIES).next_power_of_two()).map(|_| Tally::default()).collect();
        let readings = Readings { tallies, labels: Mutex::default(), notes: Mutex::default() };
        Meter { readings: Some(Arc::new(readings)), counts_rows: true }
    }

    /// For a step of the node's work whose rows are not the node's output.
    pub fn timing_only(&self) -> Meter {
        Meter { readings: self.readings.clone(), counts_rows: false }
    }

    pub fn add_rows(&self, rows: usize) {
        if let Some(readings) = self.readings.as_ref().filter(|_| self.counts_rows) {
            readings.mine().rows.fetch_add(rows as u64, Relaxed);
        }
    }

    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = self.readings.is_some().then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.lap(start);
        }
        result
    }

    /// Adds the time since `start`, and gives the time now. A chain of steps so reads the clock once for each.
    pub fn lap(&self, start: Instant) -> Instant {
        let now = Instant::now();
        if let Some(readings) = &self.readings {
            readings.mine().nanoseconds.fetch_add((now - start).as_nanos() as u64, Relaxed);
        }
        now
    }

    /// Adds to the count shown under `label`. A count of zero is not shown.
    pub fn count(&self, label: &'static str, amount: usize) {
        self.add((label, None), amount);
    }

    /// As [`count`](Self::count), for what one runtime filter did.
    pub fn count_for(&self, filter: RuntimeFilterId, label: &'static str, amount: usize) {
        self.add((label, Some(filter)), amount);
    }

    fn add(&self, label: Label, amount: usize) {
        let Some(readings) = &self.readings else { return };
        let mut counts = readings.mine().counts.lock();
        if let Some((_, count)) = counts.iter_mut().find(|(known, _)| *known == label) {
            *count += amount;
            return;
        }
        counts.push((label, amount));
        let mut labels = readings.labels.lock();
        if !labels.contains(&label) {
            labels.push(label);
        }
    }

    /// Sets the text shown under `label`.
    pub fn note(&self, label: &'static str, text: impl FnOnce() -> String) {
        if let Some(readings) = &self.readings {
            let mut notes = readings.notes.lock();
            notes.retain(|(known, _)| *known != label);
            notes.push((label, text()));
        }
    }

    fn profile(&self) -> NodeProfile {
        let Some(readings) = &self.readings else { return NodeProfile::default() };
        let (notes, labels) = (readings.notes.lock().clone(), readings.labels.lock().clone());
        let counts = labels.into_iter().map(|label| (label, readings.total(|tally| tally.count(label))));
        let counts = counts.filter(|(_, count)| *count > 0).map(|((label, filter), count)| {
            (filter.map_or_else(|| label.to_owned(), |id| format!("{label} by RF{}", id.0)), count.to_string())
        });
        NodeProfile {
            rows: readings.total(|tally| tally.rows.load(Relaxed)),
            time: Duration::from_nanos(readings.total(|tally| tally.nanoseconds.load(Relaxed))),
            details: notes.into_iter().map(|(label, text)| (label.to_owned(), text)).chain(counts).collect(),
        }
    }
}

impl Readings {
    fn mine(&self) -> &Tally {
        &self.tallies[thread_index() & (self.tallies.len() - 1)]
    }

    fn total(&self, reading: impl Fn(&Tally) -> u64) -> u64 {
        self.tallies.iter().map(reading).sum()
    }
}

impl Tally {
    fn count(&self, label: Label) -> u64 {
        self.counts.lock().iter().find(|(known, _)| *known == label).map_or(0, |(_, count)| *count as u64)
    }
}
