//! Finds the cheapest tree, bushy or not, for a graph.
//!
//! Dynamic programming visits every pair of connected subgraphs once (Moerkotte and Neumann's
//! DPccp). What it leaves, being disconnected or past the budget, is joined greedily.

use foldhash::HashMap;

use super::gather::Written;
use super::graph::Graph;
use super::price::{Avoidable, Candidate, Edge};
use super::{Relations, members, single};

/// The pairs that dynamic programming may always consider: enough for a star of eight relations.
const MIN_PAIRS: usize = 600;
/// It gets one more for so many rows in the relations, so that planning stays a small part of running.
const ROWS_PER_PAIR: f64 = 400.0;
const MAX_PAIRS: usize = 40_000;

pub struct Search<'a> {
    graph: &'a Graph,
    with_filters: bool,
    /// The first are the relations themselves.
    pub candidates: Vec<Candidate>,
    best: HashMap<Relations, usize>,
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a Graph, with_filters: bool) -> Self {
        let count = graph.relations.len();
        let mut search = Search { graph, with_filters, candidates: Vec::new(), best: HashMap::default() };
        for (index, relation) in graph.relations.iter().enumerate() {
            let mut avoidable = vec![Avoidable::default(); count];
            avoidable[index].work = relation.avoidable_cost;
            let (rows, cost) = (relation.plan.rows, relation.avoidable_cost);
            search.candidates.push(Candidate {
                relations: single(index),
                rows,
                cost,
                width: relation.width,
                avoidable,
                inputs: None,
            });
            search.best.insert(single(index), index);
        }
        search
    }

    pub fn as_written(&mut self, written: &Written) -> usize {
        match written {
            Written::Relation(index) => *index,
            Written::Join(left, right) => {
                let (left, right) = (self.as_written(left), self.as_written(right));
                let edge = self.graph.edge(&self.candidates[left], &self.candidates[right]);
                edge.and_then(|edge| self.offer(&edge, left, right)).expect("the written order is a valid one")
            }
        }
    }

    pub fn cheapest(&mut self) -> usize {
        let rows: f64 = self.candidates.iter().map(|relation| relation.rows).sum();
        let budget = ((rows / ROWS_PER_PAIR) as usize).clamp(MIN_PAIRS, MAX_PAIRS);
        let mut pairs = Pairs { graph: self.graph, budget, found: Vec::new() };
        if pairs.enumerate().is_some() {
            for (a, b) in pairs.found {
                if let (Some(&a), Some(&b)) = (self.best.get(&a), self.best.get(&b)) {
                    self.join(a, b);
                }
            }
        }
        // Starts from the largest sets that are solved.
        let mut solved: Vec<_> = self.best.iter().map(|(set, candidate)| (*set, *candidate)).collect();
        solved.sort_unstable_by_key(|(set, _)| (set.count_zeros(), *set));
        let mut covered = 0;
        solved.retain(|(set, _)| {
            let is_new = covered & set == 0;
            covered |= if is_new { *set } else { 0 };
            is_new
        });
        self.greedy(solved.into_iter().map(|(_, candidate)| candidate).collect())
    }

    /// Repeatedly makes the connected join that shrinks its inputs most, or else the smallest cross product.
    fn greedy(&mut self, mut parts: Vec<usize>) -> usize {
        let mut options: Vec<((bool, f64), usize, usize)> = Vec::new();
        let mut unpaired = 0;
        while parts.len() > 1 {
            for newer in unpaired..parts.len() {
                for &older in &parts[..newer] {
                    let (a, b) = (&self.candidates[older], &self.candidates[parts[newer]]);
                    if let Some(edge) = self.graph.edge(a, b) {
                        let work = if edge.keyed { edge.rows } else { a.rows * b.rows };
                        options.push(((!edge.connected, work), older, parts[newer]));
                    }
                }
            }
            let rank = |a: &(bool, f64), b: &(bool, f64)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1));
            let next = options.iter().min_by(|a, b| rank(&a.0, &b.0));
            let &(_, a, b) = next.expect("an attached relation requires only relations that the query joins before it");
            options.retain(|(_, x, y)| ![a, b].contains(x) && ![a, b].contains(y));
            parts.retain(|part| ![a, b].contains(part));
            unpaired = parts.len();
            parts.extend(self.join(a, b));
        }
        parts[0]
    }

    /// Tries both build sides, and gives the best candidate so far for the union.
    fn join(&mut self, a: usize, b: usize) -> Option<usize> {
        let edge = self.graph.edge(&self.candidates[a], &self.candidates[b])?;
        let first = self.offer(&edge, a, b);
        self.offer(&edge, b, a).or(first)
    }

    fn offer(&mut self, edge: &Edge, probe: usize, build: usize) -> Option<usize> {
        let inputs = Some((probe, build));
        let (probe, build) = (&self.candidates[probe], &self.candidates[build]);
        let price = self.graph.price(edge, probe, build, self.with_filters)?;
        let relations = probe.relations | build.relations;
        let known = self.best.get(&relations).map(|index| (*index, &self.candidates[*index]));
        if let Some((index, known)) = known
            && known.cost <= price.cost
        {
            return Some(index);
        }
        // One set has one estimate, or the search would favour the order that is most underestimated.
        let rows = known.map_or(edge.rows, |(_, known)| known.rows);
        let (avoidable, width) = (price.avoidable(probe, build), probe.width + build.width);
        self.candidates.push(Candidate { relations, rows, cost: price.cost, width, avoidable, inputs });
        self.best.insert(relations, self.candidates.len() - 1);
        Some(self.candidates.len() - 1)
    }
}

/// The pairs of adjacent connected subgraphs, each after all the pairs that make up its two halves.
struct Pairs<'a> {
    graph: &'a Graph,
    budget: usize,
    found: Vec<(Relations, Relations)>,
}

impl Pairs<'_> {
    /// `None` if there are too many.
    fn enumerate(&mut self) -> Option<()> {
        for index in (0..self.graph.relations.len()).rev() {
            self.complements(single(index))?;
            self.grow(single(index), up_to(index), None)?;
        }
        Some(())
    }

    fn neighbours(&self, set: Relations) -> Relations {
        members(set).fold(0, |all, index| all | self.graph.relations[index].neighbours) & !set
    }

    fn complements(&mut self, set: Relations) -> Option<()> {
        let excluded = set | up_to(set.trailing_zeros() as usize);
        let neighbours = self.neighbours(set) & !excluded;
        for index in members(neighbours) {
            self.emit(set, single(index))?;
            self.grow(single(index), excluded | neighbours & up_to(index), Some(set))?;
        }
        Some(())
    }

    /// Extends `set` in every connected way. Each extension is paired with `partner`, or else with its own complements.
    fn grow(&mut self, set: Relations, excluded: Relations, partner: Option<Relations>) -> Option<()> {
        let neighbours = self.neighbours(set) & !excluded;
        for added in subsets(neighbours) {
            match partner {
                Some(partner) => self.emit(partner, set | added)?,
                None => {
                    // A subgraph without complements takes time too.
                    self.emit(0, 0)?;
                    self.complements(set | added)?;
                }
            }
        }
        subsets(neighbours).try_for_each(|added| self.grow(set | added, excluded | neighbours, partner))
    }

    fn emit(&mut self, a: Relations, b: Relations) -> Option<()> {
        (self.found.len() < self.budget).then(|| self.found.push((a, b)))
    }
}

fn up_to(index: usize) -> Relations {
    single(index) | (single(index) - 1)
}

/// The subsets that are not empty, each after its own subsets.
fn subsets(set: Relations) -> impl Iterator<Item = Relations> {
    let next = move |subset: &Relations| Some(subset.wrapping_sub(set) & set).filter(|subset| *subset != 0);
    std::iter::successors(next(&0), next)
}
