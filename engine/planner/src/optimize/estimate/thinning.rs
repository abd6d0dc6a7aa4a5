//! How many distinct values a column keeps when a filter or a join on another column drops rows.
//!
//! Rows are seldom independent. The lines of one order lie together and share its customer and its date, so a filter on
//! the date keeps or drops a customer's whole run. The same goes for the weeks of a calendar and its years. So a filter
//! whose own column has runs is taken to decide once for each of those, and one on a column without them once for each row.

use super::{Facts, Source, clamped};

/// How many consecutive rows share a value.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    pub length: f64,
    /// How many rows there were when that held.
    pub among: f64,
}

impl Runs {
    pub const NONE: Runs = Runs { length: 1.0, among: 1.0 };

    /// The runs in this many rows. If they are fewer than before, the others were dropped one by one.
    pub fn count_in(&self, rows: f64) -> f64 {
        let among = self.among.max(rows);
        clamped(among / self.length * at_least_once(rows / among, self.length))
    }
}

fn at_least_once(chance: f64, tries: f64) -> f64 {
    if tries <= 1.0 { chance } else { -((-chance).ln_1p() * tries).exp_m1() }
}

impl Facts {
    /// The facts once a `share` of these `rows` is left, by a test that decides for `together` consecutive rows at a time.
    pub fn thinned(self, rows: f64, share: f64, together: f64) -> Facts {
        let (runs, share) = (self.runs.count_in(rows), share.clamp(1.0 / rows.max(1.0), 1.0));
        let kept_runs = at_least_once(share, rows / runs / together);
        // A value stays unless every one of its runs goes.
        let left = |values: f64| clamped((values * at_least_once(kept_runs, runs / values)).min(rows * share));
        Facts {
            distinct: left(self.distinct),
            runs: Runs { length: (rows * share / (runs * kept_runs)).max(1.0), among: rows * share },
            source: Source { rows: left(self.source.rows), ..self.source },
            ..self
        }
    }
}
