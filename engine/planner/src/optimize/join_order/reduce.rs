//! What a graph's joins leave of each column's distinct values, for the aggregates and joins above it.
//!
//! Each relation loses the rows whose keys the others lack. That takes values from its other keys too, so a second
//! step drops those from the relations that they lead to: a year of sales has only some of the customers.

use super::graph::{Graph, Member};
use super::{is_within, members, single};
use crate::optimize::estimate::{Estimator, Runs, clamped};
use crate::plan::JoinKind;

/// A column with this share of its relation's rows in distinct values matches a row of another about once.
const NEARLY_UNIQUE: f64 = 0.9;

/// A key that joins a relation, with those that it must equal.
type Link<'a> = (&'a Member, Vec<&'a Member>);

impl Graph {
    pub fn reduce(&self, estimator: &mut Estimator) {
        let links = self.links();
        let mut rows: Vec<_> = self.relations.iter().map(|it| clamped(it.plan.rows * it.joining_share)).collect();
        let found = |key: &Member, others: &[&Member], present: &dyn Fn(&Member) -> f64| -> f64 {
            others.iter().map(|other| present(other) / other.domain.size.max(key.domain.size)).product()
        };
        let shares: Vec<_> = links.iter().map(|(key, others)| found(key, others, &|it| it.domain.present)).collect();
        links.iter().zip(&shares).for_each(|((key, _), share)| self.thin(key, *share, &mut rows, estimator));

        // What each key would have left if only its relation's other keys had counted.
        let present = |key: &Member| {
            let own = links.iter().zip(&shares).find(|((it, _), _)| std::ptr::eq(*it, key)).map_or(1.0, |(_, it)| *it);
            (estimator.facts(&key.expr, 1.0).distinct / own).min(key.domain.present)
        };
        let again: Vec<_> = links.iter().map(|(key, others)| found(key, others, &present)).collect();
        for (((key, _), before), after) in links.iter().zip(shares).zip(again) {
            self.thin(key, after / before, &mut rows, estimator);
        }
        self.pass_on_runs(&links, estimator);
    }

    fn links(&self) -> Vec<Link<'_>> {
        let mut links = Vec::new();
        for class in &self.classes {
            let others = |key| class.members.iter().filter(move |other| !std::ptr::eq(*other, key)).collect();
            links.extend(class.members.iter().map(|key| (key, others(key))));
        }
        let attachments = self.relations.iter().filter_map(|relation| relation.attachment.as_ref());
        let keys = attachments.filter(|attachment| attachment.kind == JoinKind::Semi).flat_map(|it| it.keys.first());
        links.extend(keys.filter(|(key, ..)| key.relations.is_power_of_two()).map(|(key, own, _)| (key, vec![own])));
        links
    }

    /// Keeps a `share` of the values of `key`, and what goes with those of its relation's other columns.
    fn thin(&self, key: &Member, share: f64, rows: &mut [f64], estimator: &mut Estimator) {
        let Some(index) = members(key.relations).next().filter(|_| share < 1.0) else { return };
        let together = rows[index] / estimator.facts(&key.expr, 1.0).runs.count_in(rows[index]);
        for column in self.relations[index].columns.iter() {
            let Some(before) = estimator.column(column).copied() else { continue };
            let mut after = before.thinned(rows[index], share, together);
            if key.expr.as_column() == Some(column) {
                after.distinct = clamped(before.distinct * share);
            }
            estimator.record(column, after);
        }
        rows[index] = clamped(rows[index] * share);
    }

    /// The joined rows lie in the order of the largest relation, whose keys give their runs to what they look up.
    fn pass_on_runs(&self, links: &[Link], estimator: &mut Estimator) {
        let mut order: Vec<_> = (0..self.relations.len()).collect();
        order.sort_by(|a, b| self.relations[*b].plan.rows.total_cmp(&self.relations[*a].plan.rows));
        let mut done = single(order[0]);
        for &index in &order[1..] {
            let relation = &self.relations[index];
            let is_lookup = |key: &Member| {
                key.relations == single(index)
                    && key.domain.present >= NEARLY_UNIQUE * relation.plan.rows * relation.joining_share
            };
            let partners = links.iter().filter(|(key, _)| is_lookup(key)).flat_map(|(_, others)| others);
            let runs = partners
                .filter(|it| is_within(it.relations, done))
                .map(|it| estimator.facts(&it.expr, 1.0).runs)
                .next();
            for column in relation.columns.iter() {
                if let Some(mut facts) = estimator.column(column).copied() {
                    facts.runs = runs.unwrap_or(Runs::NONE);
                    estimator.record(column, facts);
                }
            }
            done |= single(index);
        }
    }
}
