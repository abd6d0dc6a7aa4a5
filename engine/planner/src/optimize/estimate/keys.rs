//! Estimates for join keys. Two rows match with a chance of one in the size of the larger of their domains.
//!
//! Domains are those of whole tables, so a filter on one side drops the same share of the other's rows.

use itertools::{EitherOrBoth, Itertools};

use super::{Basis, Estimator, Facts, Origin};
use crate::optimize::KeySample;

/// A table that spans less than this share of a key's range uses a cluster of it, such as recent dates.
const CLUSTERED: f64 = 0.25;
/// How many keys of each table two samples must be able to have in common.
const TRUSTED_KEYS: f64 = 16.0;

/// What joins need to know of one of several columns that are equal to each other.
#[derive(Clone, Copy, Debug)]
pub struct KeyDomain {
    pub size: f64,
    /// How many of its values are left in its input.
    pub present: f64,
    pub non_null: f64,
    /// The rows of its table.
    pub table_rows: f64,
    share: f64,
    origin: Option<Origin>,
}

impl Estimator<'_> {
    /// If `others` span only a cluster of the range of `key`, narrows the facts of its table to that cluster.
    ///
    /// Gives the share of its rows that lie in the cluster. Whoever picks fewer dates from a calendar
    /// than the facts span picks dates that have facts, so all of those do.
    pub fn narrow_to_cluster(&mut self, key: &Facts, others: &[Facts]) -> f64 {
        let least = others.iter().filter_map(span);
        let used = span(key).map_or(1.0, |own| least.fold(own, f64::min) / own);
        if used >= CLUSTERED || key.share < 1.0 || key.source.is_narrowed || key.domain < key.source.unfiltered_rows {
            return 1.0;
        }
        let joining = if key.source.focus <= used { 1.0 } else { used };
        for facts in self.columns.iter_mut().flatten().filter(|facts| facts.source.id == key.source.id) {
            facts.source.is_narrowed = true;
            if facts.basis != Basis::Guessed && facts.domain * used > 1.0 {
                facts.share = (facts.share / used).min(1.0);
                facts.domain *= used;
                facts.distinct = facts.distinct.min(facts.domain).min(facts.source.rows * joining);
                facts.range = None;
            }
        }
        joining
    }
}

/// Sizes the domains of `keys`, each given with its input's rows, in the light of each other.
pub fn key_domains(keys: &[(Facts, f64)]) -> Vec<KeyDomain> {
    let each = keys.iter().map(|(key, rows)| {
        let present = key.distinct_in(*rows);
        let size = keys.iter().fold(key.domain, |size, (other, _)| size.min(bound(key, present, other)));
        let size = (size * key.share).max(1.0);
        KeyDomain {
            size,
            present: present.min(size),
            non_null: key.non_null,
            table_rows: key.source.unfiltered_rows,
            share: key.share,
            origin: key.origin,
        }
    });
    each.collect()
}

fn span(facts: &Facts) -> Option<f64> {
    facts.range.map(|(low, high)| high - low + 1.0)
}

/// How many values `key`, of which so many are `present`, can have in view of `other`.
fn bound(key: &Facts, present: f64, other: &Facts) -> f64 {
    match (key.basis, span(key), span(other)) {
        // A few picks from a calendar, again.
        _ if other.source.is_narrowed && !key.source.is_narrowed && present <= other.domain => other.domain,
        // A loose count gives way to that of the key to which this may be a foreign key.
        (Basis::Guessed, ..) if other.source.unfiltered_rows > 1.0 => other.domain.max(present.sqrt()),
        (Basis::Bounded, Some(own), Some(theirs)) => {
            let is_dense_key = own == key.source.unfiltered_rows;
            let may_be_key = other.domain >= other.source.unfiltered_rows;
            if may_be_key && !is_dense_key { (other.domain * own / theirs).max(1.0) } else { f64::MAX }
        }
        _ => f64::MAX,
    }
}

impl Estimator<'_> {
    /// The size of the domain of several keys between two tables: anything from the rows of one to the product of theirs.
    pub fn composite_domain(&self, pairs: &[(KeyDomain, KeyDomain)]) -> f64 {
        let sizes = || pairs.iter().map(|(a, b)| a.size.max(b.size));
        let (product, widest) = (sizes().product::<f64>(), sizes().fold(1.0, f64::max));
        let share: f64 = pairs.iter().map(|(a, b)| a.share.max(b.share)).product();
        let measured = (pairs.len() > 1).then(|| self.sampled_domain(pairs)).flatten();
        product.min(measured.map_or_else(|| assumed_domain(pairs), |size| size * share)).max(widest)
    }

    /// Joins samples of the keys of the two tables. The domain is infinite if those have none in common.
    fn sampled_domain(&self, pairs: &[(KeyDomain, KeyDomain)]) -> Option<f64> {
        let mut origins = pairs.iter().map(|(a, b)| Some([a.origin?, b.origin?])).collect::<Option<Vec<_>>>()?;
        // Each query must name the columns in the same order, for a sample to serve again.
        let larger = usize::from(pairs[0].0.table_rows < pairs[0].1.table_rows);
        origins.sort_by_key(|pair| pair[larger].index);
        let [a, b] = [0, 1].map(|side| {
            let table = &self.tables[&origins.iter().map(|pair| pair[side].scan).all_equal_value().ok()?];
            self.observations.keys(table, &origins.iter().map(|pair| pair[side].index).collect_vec())
        });
        let (a, b): (KeySample, KeySample) = a.zip(b)?;
        let both = a.counts.iter().merge_join_by(b.counts.iter(), |a, b| a.0.cmp(&b.0)).filter_map(EitherOrBoth::both);
        let matches = both.fold(0.0, |matches, (a, b)| matches + a.1 as f64 * b.1 as f64);
        let drawn = a.limit.min(b.limit) as f64 / u64::MAX as f64;
        // A small table has so few keys in the large one's sample that to miss them all says nothing.
        let met = [&a, &b].map(|sample| sample.counts.len() as f64 * drawn / (sample.limit as f64 / u64::MAX as f64));
        (met[0].min(met[1]) >= TRUSTED_KEYS).then(|| a.rows as f64 * b.rows as f64 * drawn / matches)
    }
}

/// One of the tables is taken to be unique on the keys. That is the smaller one if it has a whole
/// number of rows for each value of a key, as a table of every item in each of its stores does.
fn assumed_domain(pairs: &[(KeyDomain, KeyDomain)]) -> f64 {
    let mut smaller = pairs.iter().map(|(a, b)| if a.table_rows <= b.table_rows { a } else { b });
    match smaller.find(|key| key.size * key.size > key.table_rows && key.table_rows % key.size == 0.0) {
        Some(key) => key.table_rows,
        None => pairs.iter().map(|(a, b)| a.table_rows.max(b.table_rows)).fold(1.0, f64::max),
    }
}
