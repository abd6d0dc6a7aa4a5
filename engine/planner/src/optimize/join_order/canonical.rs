//! Puts a graph's relations and conditions in an order that does not depend on how the query lists its tables.
//!
//! The search breaks ties by position, and estimates a set of relations by the first way that it finds to join them.
//! So only this makes the plan the same for every `FROM` list. Relations go by size. Those of one size, such as two
//! uses of a calendar, go by a digest of their columns and of what the conditions connect them to.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use itertools::Itertools;
use oribi_functions::Expr;

use super::gather::Parts;
use super::{Relations, members, single};
use crate::plan::{Ids, Plan};

/// How far away two relations' neighbours may first differ, for the two to be told apart.
const DISTANCE: usize = 3;

impl Parts {
    pub fn sort(&mut self, ids: &Ids) {
        let hasher = FixedState::default();
        let columns: Vec<_> = self.relations.iter().map(Plan::column_set).collect();
        let reads = |condition: &Expr| -> Vec<(usize, u64)> {
            let read = |id| Some((columns.iter().position(|set| set.contains(id))?, hasher.hash_one(ids.name(id))));
            condition.columns().into_iter().filter_map(read).collect()
        };
        let others = self.others.iter().flat_map(|join| &join.conditions);
        let reads: Vec<_> = self.conditions.iter().map(|(condition, _)| condition).chain(others).map(reads).collect();
        let digest = |reads: &[(usize, u64)], digests: &[u64]| {
            reads
                .iter()
                .fold(0_u64, |sum, (relation, name)| sum.wrapping_add(hasher.hash_one((digests[*relation], name))))
        };
        let mut digests: Vec<_> =
            self.relations.iter().map(|plan| hasher.hash_one((plan.rows as u64, plan.columns().len()))).collect();
        for _ in 0..DISTANCE {
            let before = digests.clone();
            for reads in &reads {
                let whole = digest(reads, &before);
                for (relation, name) in reads {
                    digests[*relation] = digests[*relation].wrapping_add(hasher.hash_one((whole, name)));
                }
            }
        }

        let conditions =
            self.conditions.drain(..).zip(&reads).sorted_by_cached_key(|(_, reads)| digest(reads, &digests));
        self.conditions = conditions.map(|(condition, _)| condition).collect();
        let rank = |(index, plan): &(usize, Plan)| (std::cmp::Reverse(plan.rows as u64), digests[*index]);
        let (written, relations): (Vec<usize>, _) = self.relations.drain(..).enumerate().sorted_by_key(rank).unzip();
        self.relations = relations;
        let mut places = vec![0; written.len()];
        written.iter().enumerate().for_each(|(place, index)| places[*index] = place);
        let moved = |set: Relations| members(set).fold(0, |moved, index| moved | single(places[index]));
        self.conditions.iter_mut().for_each(|(_, scope)| *scope = moved(*scope));
        self.others.iter_mut().for_each(|join| (join.left, join.right) = (moved(join.left), places[join.right]));
    }
}
