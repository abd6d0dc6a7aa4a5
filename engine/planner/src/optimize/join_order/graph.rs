//! A tree of joins as relations and what connects them.
//!
//! Inner joins commute freely. The right side of a left, semi, anti, single or mark join is a
//! relation that is *attached*: it may join at any point after the relations that its conditions
//! read, but only by its own kind of join, and only alone.

use oribi_functions::{Expr, ExprKind};

use super::gather::{OtherJoin, Parts};
use super::{Relations, members, single};
use crate::optimize::cost;
use crate::optimize::estimate::{Estimator, KeyDomain, key_domains};
use crate::optimize::exprs::{as_equality, as_key};
use crate::optimize::push_filters::implied_by_or;
use crate::optimize::runtime_filters::skippable_cost;
use crate::plan::{ColumnSet, JoinKind, Plan};

#[derive(Default)]
pub struct Graph {
    pub relations: Vec<Relation>,
    pub classes: Vec<Class>,
    pub predicates: Vec<Predicate>,
    /// Pairs of relations with several classes in common, and by how much those alone underestimate their join.
    pub composites: Vec<(Relations, f64)>,
}

pub struct Relation {
    pub plan: Plan,
    pub columns: ColumnSet,
    pub neighbours: Relations,
    pub avoidable_cost: f64,
    pub width: f64,
    /// The share of its rows that lie in the cluster to which its facts were narrowed.
    pub joining_share: f64,
    pub attachment: Option<Attachment>,
}

pub struct Attachment {
    pub kind: JoinKind,
    pub conditions: Vec<Expr>,
    pub requires: Relations,
    /// The other side of each key, then the attached relation's.
    pub keys: Vec<(Member, Member, bool)>,
    /// The matches of one row of the other side.
    pub fanout: f64,
    /// The share of the other side's rows that have any.
    pub matched: f64,
}

/// Expressions that inner joins make equal, each over a different relation.
pub struct Class {
    pub members: Vec<Member>,
    pub relations: Relations,
}

pub struct Member {
    pub expr: Expr,
    pub relations: Relations,
    pub domain: KeyDomain,
    /// If a runtime filter on it would reach a scan, the cost of opening the partitions that it could skip.
    pub skippable: Option<f64>,
}

/// Any other condition of an inner join.
pub struct Predicate {
    pub expr: Expr,
    pub relations: Relations,
    pub selectivity: f64,
    /// What each side of an equality reads.
    pub sides: Option<(Relations, Relations)>,
}

impl Graph {
    pub fn new(parts: Parts, estimator: &mut Estimator) -> Graph {
        let relation = |plan: Plan| Relation {
            columns: plan.column_set(),
            neighbours: 0,
            avoidable_cost: cost::avoidable(&plan),
            width: cost::payload(&plan),
            joining_share: 1.0,
            attachment: None,
            plan,
        };
        let mut graph = Graph { relations: parts.relations.into_iter().map(relation).collect(), ..Graph::default() };
        for join in &parts.others {
            if let JoinKind::Mark { column, .. } = join.kind {
                graph.relations[join.right].columns.insert(column);
            }
        }
        let attached = parts.others.iter().fold(0, |set, join| set | single(join.right));
        let (mut classes, mut predicates) = (Vec::new(), parts.conditions);
        predicates.retain(|(condition, _)| !graph.add_to_classes(condition, attached, &mut classes));
        classes.iter().for_each(|(members, _)| graph.find_clusters(members, estimator));
        for (exprs, relations) in classes {
            graph.link(relations);
            graph.classes.push(Class { members: graph.members(exprs, estimator), relations });
        }
        // A join's first key is the first that a scan tries, and the one with most values drops most.
        let values = |class: &Class| class.members.iter().fold(0.0, |most, member| member.domain.size.max(most));
        graph.classes.sort_by(|a, b| values(b).total_cmp(&values(a)));
        graph.find_composites(estimator);
        parts.others.into_iter().for_each(|join| graph.attach(join, estimator));
        predicates.into_iter().for_each(|(predicate, scope)| graph.add_predicate(predicate, scope, estimator));
        graph
    }

    fn attach(&mut self, OtherJoin { kind, left, right, mut conditions }: OtherJoin, estimator: &mut Estimator) {
        let test = if let JoinKind::Mark { test, .. } = &kind { test.as_ref() } else { None };
        let read = conditions.iter().chain(test).fold(0, |read, expr| read | self.read_by(expr)) & left;
        // A single join must not see rows that other joins would drop: they could make it fail.
        let requires = if read == 0 || kind == JoinKind::Single { left } else { read };
        if requires == read {
            self.link(single(right) | single(read.trailing_zeros() as usize));
        }
        let key = |condition: &Expr| {
            let (other, own, nulls_equal) = as_key(condition, &self.relations[right].columns)?;
            let [other, own] = self.members(vec![other.clone(), own.clone()], estimator).try_into().ok()?;
            Some((other, own, nulls_equal))
        };
        let mut keys: Vec<(Member, Member, bool)> = Vec::new();
        conditions.retain(|condition| key(condition).map(|key| keys.push(key)).is_none());
        let tested = test.and_then(key);
        let domains: Vec<_> = keys.iter().chain(&tested).map(|(other, own, _)| (other.domain, own.domain)).collect();
        let residual = estimator.conjunction(&conditions);
        let non_null: f64 = domains.iter().map(|(other, own)| other.non_null * own.non_null).product();
        let candidates = self.relations[right].plan.rows * non_null / estimator.composite_domain(&domains);
        let present = domains.iter().map(|(other, own)| own.present / own.size.max(other.size));
        let present = present.fold(candidates.min(1.0), f64::min).max(f64::MIN_POSITIVE);
        let matched = present * (1.0 - (1.0 - residual).powf((candidates / present).max(1.0)));
        if let JoinKind::Mark { column, .. } = kind {
            estimator.record_test(column, matched);
        }
        let fanout = candidates * residual;
        self.relations[right].attachment = Some(Attachment { kind, conditions, requires, keys, fanout, matched });
    }

    fn find_clusters(&mut self, class: &[Expr], estimator: &mut Estimator) {
        let facts: Vec<_> = class.iter().map(|expr| estimator.facts(expr, 1.0)).collect();
        for (expr, key) in class.iter().zip(&facts) {
            let share = estimator.narrow_to_cluster(key, &facts);
            members(self.read_by(expr)).for_each(|index| self.relations[index].joining_share *= share);
        }
    }

    pub fn read_by(&self, expr: &Expr) -> Relations {
        let columns = expr.columns();
        let is_read = |relation: &Relation| columns.iter().any(|column| relation.columns.contains(*column));
        self.relations.iter().enumerate().filter(|(_, it)| is_read(it)).fold(0, |set, (index, _)| set | single(index))
    }

    fn link(&mut self, set: Relations) {
        members(set).for_each(|index| self.relations[index].neighbours |= set & !single(index));
    }

    fn members(&self, exprs: Vec<Expr>, estimator: &Estimator) -> Vec<Member> {
        let read: Vec<_> = exprs.iter().map(|expr| self.read_by(expr)).collect();
        let plan = |relations: Relations| members(relations).next().map(|index| &self.relations[index].plan);
        let rows = read.iter().map(|relations| plan(*relations).map_or(1.0, |plan| plan.rows));
        let facts: Vec<_> = exprs.iter().zip(rows).map(|(expr, rows)| (estimator.facts(expr, rows), rows)).collect();
        let domains = key_domains(&facts);
        let member = |((expr, relations), domain)| {
            let skippable = plan(relations).and_then(|plan| skippable_cost(plan, &expr));
            Member { expr, relations, domain, skippable }
        };
        exprs.into_iter().zip(read).zip(domains).map(member).collect()
    }

    fn find_composites(&mut self, estimator: &Estimator) {
        for a in 0..self.relations.len() {
            for b in members(self.relations[a].neighbours).filter(|b| *b > a) {
                let domain =
                    |class: &Class, index| Some(class.members.iter().find(|it| it.relations == single(index))?.domain);
                let pairs: Vec<_> =
                    self.classes.iter().filter_map(|class| domain(class, a).zip(domain(class, b))).collect();
                if pairs.len() > 1 {
                    let product: f64 = pairs.iter().map(|(a, b)| a.size.max(b.size)).product();
                    self.composites.push((single(a) | single(b), product / estimator.composite_domain(&pairs)));
                }
            }
        }
    }

    /// Whether `condition` equates two relations, in a way that leaves no class with two members of one.
    fn add_to_classes(&self, condition: &Expr, attached: Relations, classes: &mut Vec<(Vec<Expr>, Relations)>) -> bool {
        let Some((a, b, false)) = as_equality(condition) else { return false };
        let side = |expr: &Expr| {
            let read = self.read_by(expr);
            let is_plain = read.is_power_of_two() && read & attached == 0;
            let class = classes.iter().position(|(members, _)| members.contains(expr));
            is_plain.then(|| (class, class.map_or(read, |class| classes[class].1)))
        };
        let (Some((class_a, read_a)), Some((class_b, read_b))) = (side(a), side(b)) else { return false };
        if read_a & read_b != 0 {
            return class_a.is_some() && class_a == class_b;
        }
        let mut take = |class: Option<usize>, expr: &Expr| {
            class.map_or_else(|| vec![expr.clone()], |it| std::mem::take(&mut classes[it].0))
        };
        let merged = [take(class_a, a), take(class_b, b)].concat();
        classes.retain(|(members, _)| !members.is_empty());
        classes.push((merged, read_a | read_b));
        true
    }

    fn add_predicate(&mut self, expr: Expr, scope: Relations, estimator: &Estimator) {
        let relations = Some(self.read_by(&expr)).filter(|read| *read != 0).unwrap_or(scope);
        if relations.count_ones() == 2 {
            self.link(relations);
        }
        let sides = as_equality(&expr).map(|(a, b, _)| (self.read_by(a), self.read_by(b)));
        let mut selectivity = estimator.selectivity(&expr);
        if let Some((a, b, _)) = as_equality(&expr).filter(|_| sides.is_some_and(|(a, b)| a != 0 && b != 0)) {
            let domains =
                self.members(vec![a.clone(), b.clone()], estimator).into_iter().map(|member| member.domain.size);
            selectivity = 1.0 / domains.fold(1.0, f64::max);
        } else if matches!(expr.kind, ExprKind::Or(_)) {
            // The scans have already applied what it implies of each of them.
            let implied = members(relations).filter_map(|index| implied_by_or(&expr, &self.relations[index].columns));
            let applied: f64 = implied.map(|implied| estimator.selectivity(&implied)).product();
            if let ExprKind::Or(terms) = &expr.kind
                && applied < 1.0
                && relations.count_ones() > 1
            {
                selectivity = 1.0 / terms.len() as f64;
            }
        }
        // As within one table, each further condition on the same tables counts half as much.
        let earlier = self.predicates.iter().filter(|it| it.relations == relations && it.sides.is_none()).count();
        if sides.is_none() {
            selectivity = selectivity.powf(0.5_f64.powi(earlier as i32));
        }
        self.predicates.push(Predicate { expr, relations, selectivity, sides });
    }
}
