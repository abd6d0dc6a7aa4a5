//! A tree of joins as relations and what connects them.
//!
//! Inner joins commute freely. The right side of a left, semi, anti, single or mark join is a
//! relation that is *attached*: it may join at any point after the relations that its conditions
//! read, but only by its own kind of join, and only alone.

use oribi_functions::{Expr, ExprKind};

use super::{Orderer, Relations, members, single};
use crate::optimize::cost;
use crate::optimize::estimate::{KeyDomain, composite_domain};
use crate::optimize::exprs::{as_equality, as_key};
use crate::optimize::push_filters::implied_by_or;
use crate::optimize::runtime_filters::can_filter;
use crate::plan::{ColumnSet, JoinKind, Node, Plan};

/// Beyond this, the rest of a tree is ordered as graphs of its own.
const MAX_RELATIONS: usize = Relations::BITS as usize;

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
    /// Whether a runtime filter on it would reach a scan.
    pub filterable: bool,
}

/// Any other condition of an inner join.
pub struct Predicate {
    pub expr: Expr,
    pub relations: Relations,
    pub selectivity: f64,
    /// What each side of an equality reads.
    pub sides: Option<(Relations, Relations)>,
}

/// The order in which the query has its joins.
pub enum Written {
    Relation(usize),
    Join(Box<Written>, Box<Written>),
}

pub fn starts_graph(plan: &Plan) -> bool {
    match &plan.node {
        Node::Filter { input, predicates } => !predicates.iter().any(Expr::is_volatile) && starts_graph(input),
        node => matches!(node, Node::Join(_)),
    }
}

/// A condition, with the relations beneath the node that it came from.
type Scoped = (Expr, Relations);

impl Graph {
    pub fn new(plan: Plan, orderer: &mut Orderer) -> (Graph, Written) {
        let (mut graph, mut conditions) = (Graph::default(), Vec::new());
        let (written, _) = graph.gather(plan, 0, &mut conditions, orderer);
        graph.connect(conditions, orderer);
        (graph, written)
    }

    /// `pending` counts the right sides that are yet to be gathered, each of which needs a place.
    fn gather(
        &mut self,
        plan: Plan,
        pending: usize,
        found: &mut Vec<Scoped>,
        orderer: &mut Orderer,
    ) -> (Written, Relations) {
        let has_room = self.relations.len() + pending + 2 <= MAX_RELATIONS;
        // Nothing moves into or out of a full join, or a scalar subquery's check, so each is a graph of its own.
        let is_closed = matches!(&plan.node, Node::Join(join) if join.kind == JoinKind::Full || join.left.is_unit());
        if !starts_graph(&plan) || !has_room || is_closed && self.relations.len() + pending > 0 {
            return self.add_relation(plan, orderer);
        }
        match plan.node {
            Node::Filter { input, predicates } => {
                let (written, scope) = self.gather(*input, pending, found, orderer);
                found.extend(predicates.into_iter().map(|predicate| (predicate, scope)));
                (written, scope)
            }
            Node::Join(mut join) => {
                join.face_left();
                let (left, before) = match is_closed {
                    true => self.add_relation(*join.left, orderer),
                    false => self.gather(*join.left, pending + 1, found, orderer),
                };
                let (right, added) = if join.kind == JoinKind::Inner {
                    let (right, added) = self.gather(*join.right, pending, found, orderer);
                    found.extend(join.conditions.into_iter().map(|condition| (condition, before | added)));
                    (right, added)
                } else {
                    let right = self.add_relation(*join.right, orderer);
                    self.attach_last(join.kind, join.conditions, before, orderer);
                    right
                };
                (Written::Join(Box::new(left), Box::new(right)), before | added)
            }
            _ => unreachable!("only filters and joins start a graph"),
        }
    }

    fn add_relation(&mut self, mut plan: Plan, orderer: &mut Orderer) -> (Written, Relations) {
        orderer.order(&mut plan);
        let (index, columns, avoidable_cost) = (self.relations.len(), plan.column_set(), cost::avoidable(&plan));
        self.relations.push(Relation { plan, columns, neighbours: 0, avoidable_cost, attachment: None });
        (Written::Relation(index), single(index))
    }

    fn attach_last(&mut self, kind: JoinKind, mut conditions: Vec<Expr>, before: Relations, orderer: &mut Orderer) {
        let index = self.relations.len() - 1;
        let test = if let JoinKind::Mark { test, .. } = &kind { test.as_ref() } else { None };
        let read = conditions.iter().chain(test).fold(0, |read, expr| read | self.read_by(expr)) & before;
        // A single join must not see rows that other joins would drop: they could make it fail.
        let requires = if read == 0 || kind == JoinKind::Single { before } else { read };
        if requires == read {
            self.link(single(index) | single(read.trailing_zeros() as usize));
        }
        let mut keys = Vec::new();
        conditions.retain(|condition| {
            let Some((other, own, nulls_equal)) = as_key(condition, &self.relations[index].columns) else {
                return true;
            };
            let mut pair = self.members(vec![other.clone(), own.clone()], orderer).into_iter();
            keys.extend(pair.next().zip(pair.next()).map(|(other, own)| (other, own, nulls_equal)));
            false
        });
        let domains: Vec<_> = keys.iter().map(|(other, own, _)| (other.domain, own.domain)).collect();
        let residual = orderer.estimator.conjunction(&conditions);
        let non_null: f64 = domains.iter().map(|(other, own)| other.non_null * own.non_null).product();
        let candidates = self.relations[index].plan.rows * non_null / composite_domain(&domains);
        let present = domains
            .iter()
            .map(|(other, own)| own.present / own.size.max(other.size))
            .fold(candidates.min(1.0), f64::min);
        let matched = present * (1.0 - (1.0 - residual).powf((candidates / present.max(f64::MIN_POSITIVE)).max(1.0)));
        if let JoinKind::Mark { column, .. } = kind {
            self.relations[index].columns.insert(column);
        }
        let fanout = candidates * residual;
        self.relations[index].attachment = Some(Attachment { kind, conditions, requires, keys, fanout, matched });
    }

    pub fn read_by(&self, expr: &Expr) -> Relations {
        let columns = expr.columns();
        let is_read = |relation: &Relation| columns.iter().any(|column| relation.columns.contains(*column));
        self.relations.iter().enumerate().filter(|(_, it)| is_read(it)).fold(0, |set, (index, _)| set | single(index))
    }

    fn link(&mut self, set: Relations) {
        members(set).for_each(|index| self.relations[index].neighbours |= set & !single(index));
    }

    fn members(&self, exprs: Vec<Expr>, orderer: &mut Orderer) -> Vec<Member> {
        let read: Vec<_> = exprs.iter().map(|expr| self.read_by(expr)).collect();
        let plan = |relations: Relations| members(relations).next().map(|index| &self.relations[index].plan);
        let rows = read.iter().map(|relations| plan(*relations).map_or(1.0, |plan| plan.rows));
        let facts: Vec<_> =
            exprs.iter().zip(rows).map(|(expr, rows)| (orderer.estimator.facts(expr, rows), rows)).collect();
        let domains = orderer.estimator.key_domains(&facts);
        let member = |((expr, relations), domain)| {
            let filterable = plan(relations).is_some_and(|plan| can_filter(plan, &expr));
            Member { expr, relations, domain, filterable }
        };
        exprs.into_iter().zip(read).zip(domains).map(member).collect()
    }

    /// Sorts the conditions of inner joins into classes and predicates.
    fn connect(&mut self, conditions: Vec<Scoped>, orderer: &mut Orderer) {
        let mut classes: Vec<(Vec<Expr>, Relations)> = Vec::new();
        for (condition, scope) in conditions {
            if !self.add_to_classes(&condition, &mut classes) {
                self.add_predicate(condition, scope, orderer);
            }
        }
        for (exprs, relations) in classes {
            self.link(relations);
            self.classes.push(Class { members: self.members(exprs, orderer), relations });
        }
        for a in 0..self.relations.len() {
            for b in members(self.relations[a].neighbours).filter(|b| *b > a) {
                let domain =
                    |class: &Class, index| Some(class.members.iter().find(|it| it.relations == single(index))?.domain);
                let pairs: Vec<_> =
                    self.classes.iter().filter_map(|class| domain(class, a).zip(domain(class, b))).collect();
                if pairs.len() > 1 {
                    let product: f64 = pairs.iter().map(|(a, b)| a.size.max(b.size)).product();
                    self.composites.push((single(a) | single(b), product / composite_domain(&pairs)));
                }
            }
        }
    }

    /// Whether `condition` equates two relations, in a way that leaves no class with two members of one.
    fn add_to_classes(&self, condition: &Expr, classes: &mut Vec<(Vec<Expr>, Relations)>) -> bool {
        let Some((a, b, false)) = as_equality(condition) else { return false };
        let side = |expr: &Expr| {
            let read = self.read_by(expr);
            let is_plain =
                read.is_power_of_two() && members(read).all(|index| self.relations[index].attachment.is_none());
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

    fn add_predicate(&mut self, expr: Expr, scope: Relations, orderer: &mut Orderer) {
        let relations = Some(self.read_by(&expr)).filter(|read| *read != 0).unwrap_or(scope);
        if relations.count_ones() == 2 {
            self.link(relations);
        }
        let sides = as_equality(&expr).map(|(a, b, _)| (self.read_by(a), self.read_by(b)));
        let mut selectivity = orderer.estimator.selectivity(&expr);
        if let Some((a, b, _)) = as_equality(&expr).filter(|_| sides.is_some_and(|(a, b)| a != 0 && b != 0)) {
            let domains =
                self.members(vec![a.clone(), b.clone()], orderer).into_iter().map(|member| member.domain.size);
            selectivity = 1.0 / domains.fold(1.0, f64::max);
        } else if matches!(expr.kind, ExprKind::Or(_)) {
            // The scans have already applied what it implies of each of them.
            let implied = members(relations).filter_map(|index| implied_by_or(&expr, &self.relations[index].columns));
            let applied: f64 = implied.map(|implied| orderer.estimator.selectivity(&implied)).product();
            if let ExprKind::Or(terms) = &expr.kind
                && applied < 1.0
                && relations.count_ones() > 1
            {
                selectivity = 1.0 / terms.len() as f64;
            }
        }
        self.predicates.push(Predicate { expr, relations, selectivity, sides });
    }
}
