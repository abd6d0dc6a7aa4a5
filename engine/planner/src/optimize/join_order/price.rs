//! The rows and cost of joining two candidates.
//!
//! A join's runtime filter drops rows at the scans beneath its probe side, so it also makes all
//! the work on the way up from those scans cheaper. Each candidate therefore knows, for each of
//! its relations, how much of its cost a filter on that relation could avoid. That goes for those of
//! a build side too, whose own filter then drops more.

use super::graph::{Attachment, Class, Graph, Member, Predicate};
use super::{Relations, is_within, members};
use crate::optimize::cost;
use crate::optimize::estimate::clamped;
use crate::plan::JoinKind;

/// Filters are not free or always exact. So of two orders, that with the selective join first is still the better.
const FILTER_LEAK: f64 = 0.1;
/// Estimates of anti joins stay away from zero, since nobody asks for what cannot be there.
const LEAST_UNMATCHED: f64 = 0.1;

/// A pair that a condition must check costs as much as this many that are only given.
const CHECKED_PAIR: f64 = 3.0;

/// With no more rows than this for each key, dropping rows drops keys at about the same rate.
const ROWS_PER_OWN_KEY: f64 = 1.5;

/// One way to join a set of relations.
pub struct Candidate {
    pub relations: Relations,
    pub rows: f64,
    pub cost: f64,
    /// The bytes of a row in a join table.
    pub width: f64,
    /// By relation.
    pub avoidable: Vec<Avoidable>,
    /// The candidates that probe and that are built.
    pub inputs: Option<(usize, usize)>,
}

/// What a runtime filter on one of a candidate's relations could still save.
#[derive(Clone, Copy, Default)]
pub struct Avoidable {
    /// The work on its rows.
    pub work: f64,
    /// The share of its partitions that other filters already skip.
    skipped: f64,
}

/// How two sets of relations join, whichever side is built.
pub struct Edge<'a> {
    /// With the set that is the attached relation.
    pub attachment: Option<(&'a Attachment, Relations)>,
    pub keyed: bool,
    /// Whether any key or condition relates the two.
    pub connected: bool,
    /// Before and after the predicates that are applied above an attached relation's join.
    pub joined_rows: f64,
    pub rows: f64,
    /// The pairs of rows that are put together, if only for a condition to reject.
    pairs: f64,
}

pub struct Price {
    pub cost: f64,
    own: cost::JoinCost,
    /// The runtime filters that save most, on different relations of the probe side, best first.
    filters: [Option<Filter>; 2],
    /// The relation that saves most by skipping partitions, and the share of them that remains.
    pruned: Option<(usize, f64)>,
    /// A relation whose filter would drop more if the build side lost rows, because each of those has a key of its own.
    follower: Option<usize>,
}

/// A runtime filter on a relation.
#[derive(Clone, Copy)]
struct Filter {
    relation: usize,
    /// The work that it could avoid, and the share of that which remains.
    work: f64,
    remaining: f64,
}

impl Filter {
    fn saved(&self) -> f64 {
        self.work * (1.0 - self.remaining)
    }

    /// What it leaves of the `work` that another filter could avoid. The two largely overlap, and that is saved only once.
    fn leaves(&self, work: f64) -> f64 {
        work - work.min(self.work) * (1.0 - self.remaining)
    }
}

impl Class {
    /// The member among `side` that has the fewest values.
    pub fn narrowest(&self, side: Relations) -> Option<&Member> {
        self.among(side).min_by(|a, b| a.domain.size.total_cmp(&b.domain.size))
    }

    fn among(&self, side: Relations) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.relations & side != 0)
    }

    pub fn crosses(&self, a: Relations, b: Relations) -> bool {
        self.relations & a != 0 && self.relations & b != 0
    }

    fn size(&self, a: Relations, b: Relations) -> f64 {
        [a, b]
            .into_iter()
            .filter_map(|side| self.narrowest(side))
            .fold(1.0, |size, member| member.domain.size.max(size))
    }

    /// The share of the probe side's rows whose key the build side has.
    pub fn filter_selectivity(&self, probe: Relations, build: &Candidate) -> f64 {
        (self.present(build) / self.size(probe, build.relations)).min(1.0)
    }

    fn present(&self, side: &Candidate) -> f64 {
        self.among(side.relations).fold(side.rows, |least, member| least.min(member.domain.present))
    }
}

/// As [`Class::filter_selectivity`], for a key of an attached relation.
pub fn key_selectivity(probe: &Member, build: &Member, build_rows: f64) -> f64 {
    (build.domain.present.min(build_rows) / probe.domain.size.max(build.domain.size)).min(1.0)
}

impl Predicate {
    /// Whether the join of these sets is the first at which it can be tested.
    pub fn applies(&self, a: Relations, b: Relations) -> bool {
        let applied = |side: Relations| is_within(self.relations, side) && !side.is_power_of_two();
        is_within(self.relations, a | b) && !applied(a) && !applied(b)
    }

    fn is_key(&self, a: Relations, b: Relations) -> bool {
        let fits = |x: Relations, y: Relations| x != 0 && y != 0 && is_within(x, a) && is_within(y, b);
        self.sides.is_some_and(|(x, y)| fits(x, y) || fits(y, x))
    }
}

impl Edge<'_> {
    /// The kind of join, if it can run with `build` as its right side.
    pub fn kind(&self, build: Relations) -> Option<JoinKind> {
        match self.attachment {
            None => Some(JoinKind::Inner),
            Some((attachment, attached)) if attached == build => Some(attachment.kind.clone()),
            Some((attachment, _)) => attachment.kind.mirrored(),
        }
    }
}

impl Graph {
    fn attachment(&self, set: Relations) -> Option<&Attachment> {
        set.is_power_of_two().then(|| self.relations[set.trailing_zeros() as usize].attachment.as_ref()).flatten()
    }

    fn joining_rows(&self, candidate: &Candidate) -> f64 {
        let relation = &self.relations[candidate.relations.trailing_zeros() as usize];
        candidate.rows * if candidate.inputs.is_none() { relation.joining_share } else { 1.0 }
    }

    /// `None` if the two may not join yet.
    pub fn edge(&self, a: &Candidate, b: &Candidate) -> Option<Edge<'_>> {
        let (attached, other, attachment) = match (self.attachment(a.relations), self.attachment(b.relations)) {
            (None, None) => return Some(self.inner_edge(a, b)),
            (Some(attachment), None) => (a, b, attachment),
            (None, Some(attachment)) => (b, a, attachment),
            (Some(_), Some(_)) => return None,
        };
        if !is_within(attachment.requires, other.relations) {
            return None;
        }
        let other_rows = self.joining_rows(other);
        let padded = other_rows * (attachment.fanout + 1.0 - attachment.matched).max(1.0);
        let joined_rows = clamped(match attachment.kind {
            JoinKind::Semi => other_rows * attachment.matched,
            JoinKind::Anti => other_rows * (1.0 - attachment.matched).max(LEAST_UNMATCHED),
            JoinKind::Left => padded,
            JoinKind::Full => padded.max(attached.rows),
            _ => other_rows,
        });
        let above = self.predicates.iter().filter(|predicate| predicate.applies(a.relations, b.relations));
        let rows = clamped(above.fold(joined_rows, |rows, predicate| rows * predicate.selectivity));
        let hashes_test = matches!(attachment.kind, JoinKind::Mark { .. }) && attachment.conditions.is_empty();
        let keyed = !attachment.keys.is_empty() || hashes_test;
        Some(Edge {
            attachment: Some((attachment, attached.relations)),
            keyed,
            connected: true,
            joined_rows,
            rows,
            pairs: joined_rows,
        })
    }

    fn inner_edge(&self, a: &Candidate, b: &Candidate) -> Edge<'_> {
        let (mut rows, a, b) = (self.joining_rows(a) * self.joining_rows(b), a.relations, b.relations);
        let mut keys = 0;
        for class in self.classes.iter().filter(|class| class.crosses(a, b)) {
            let unjoined = [a, b].map(|side| class.relations & side).into_iter().filter(|side| side.is_power_of_two());
            let non_null: f64 = unjoined.flat_map(|side| class.among(side)).map(|it| it.domain.non_null).product();
            rows *= non_null / class.size(a, b);
            keys += 1;
        }
        if keys > 1 {
            let crossing = self.composites.iter().filter(|(pair, _)| pair & a != 0 && pair & b != 0);
            rows *= crossing.fold(1.0, |most: f64, (_, correction)| most.max(*correction));
        }
        let (mut keyed, mut connected) = (keys > 0, keys > 0);
        let mut passing = 1.0;
        for predicate in self.predicates.iter().filter(|predicate| predicate.applies(a, b)) {
            let is_key = predicate.is_key(a, b);
            passing *= if is_key { 1.0 } else { predicate.selectivity.max(f64::EPSILON) };
            // Further keys between the same rows mostly repeat what the first has said.
            rows *= if is_key && keyed { predicate.selectivity.powf(0.25) } else { predicate.selectivity };
            keyed |= is_key;
            connected = true;
        }
        let pairs = clamped(if passing < 1.0 { CHECKED_PAIR * rows / passing } else { rows });
        Edge { attachment: None, keyed, connected, joined_rows: clamped(rows), rows: clamped(rows), pairs }
    }

    pub fn price(&self, edge: &Edge, probe: &Candidate, build: &Candidate, with_filters: bool) -> Option<Price> {
        let kind = edge.kind(build.relations)?;
        let (mut filters, mut follower): ([Option<Filter>; 2], Option<Filter>) = Default::default();
        let (mut pruned, mut unopened, mut probing) = (None, 0.0, 1.0);
        // One key, which may filter any of `targets`, and of which the build side has so many `values`.
        let mut consider = |targets: &mut dyn Iterator<Item = &Member>, selectivity: f64, values: f64| {
            let (remaining, mut best) = (selectivity + FILTER_LEAK * (1.0 - selectivity), None::<Filter>);
            for (relation, skippable) in targets.filter_map(|it| members(it.relations).next().zip(it.skippable)) {
                let Avoidable { work, skipped } = probe.avoidable[relation];
                best = best.filter(|best| best.work >= work).or(Some(Filter { relation, work, remaining }));
                let skipping = skippable * (1.0 - skipped) * (1.0 - selectivity);
                if skipping > unopened {
                    (pruned, unopened) = (Some((relation, selectivity)), skipping);
                }
            }
            let Some(best) = best else { return };
            probing = remaining.min(probing);
            if build.rows <= values * ROWS_PER_OWN_KEY {
                follower = follower.filter(|it| it.work >= best.work).or(Some(best));
            }
            let mut all = [filters[0], filters[1], Some(best)];
            all.sort_by(|a, b| b.map_or(-1.0, |it| it.saved()).total_cmp(&a.map_or(-1.0, |it| it.saved())));
            filters = [
                all[0],
                all.into_iter().flatten().find(|it| all[0].is_some_and(|first| first.relation != it.relation)),
            ];
        };
        match edge.attachment {
            _ if !with_filters || !kind.drops_unmatched_left() => {}
            Some((attachment, attached)) => {
                for (other, own, _) in attachment.keys.iter().filter(|(.., nulls_equal)| !nulls_equal) {
                    let (target, source) = if attached == build.relations { (other, own) } else { (own, other) };
                    consider(
                        &mut [target].into_iter(),
                        key_selectivity(target, source, build.rows),
                        source.domain.present,
                    );
                }
            }
            None => {
                for class in self.classes.iter().filter(|class| class.crosses(probe.relations, build.relations)) {
                    let selectivity = class.filter_selectivity(probe.relations, build);
                    consider(&mut class.among(probe.relations), selectivity, class.present(build));
                }
            }
        }
        if let [Some(first), Some(second)] = &mut filters {
            second.work = first.leaves(second.work);
        }
        let saved = unopened + filters.iter().flatten().map(Filter::saved).sum::<f64>();
        let own = cost::join(&kind, edge.keyed, probe.rows * probing, build.rows, build.width, edge.pairs);
        let (cost, follower) =
            (probe.cost - saved + build.cost + own.probe + own.build, follower.map(|it| it.relation));
        Some(Price { cost, own, filters, pruned, follower })
    }
}

impl Price {
    /// The joined candidate's [`Candidate::avoidable`].
    pub fn avoidable(&self, probe: &Candidate, build: &Candidate) -> Vec<Avoidable> {
        let mut avoidable = build.avoidable.clone();
        for relation in members(probe.relations) {
            let Avoidable { work, skipped } = probe.avoidable[relation];
            let work = self.filters.iter().flatten().fold(work, |work, filter| filter.leaves(work));
            avoidable[relation] = Avoidable { work: work + self.own.probe, skipped };
        }
        let followed = self.follower.map_or(0.0, |relation| avoidable[relation].work * (1.0 - FILTER_LEAK));
        members(build.relations).for_each(|relation| avoidable[relation].work += self.own.build + followed);
        if let Some((relation, remaining)) = self.pruned {
            avoidable[relation].skipped = 1.0 - (1.0 - avoidable[relation].skipped) * remaining;
        }
        avoidable
    }
}
