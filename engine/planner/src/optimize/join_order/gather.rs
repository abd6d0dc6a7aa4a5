//! Takes a tree of joins apart into relations and conditions.

use oribi_functions::Expr;
use oribi_types::Result;

use super::{Orderer, Relations, single};
use crate::plan::{JoinKind, Node, Plan};

/// Beyond this, the rest of a tree is ordered as graphs of its own.
const MAX_RELATIONS: usize = Relations::BITS as usize;

#[derive(Default)]
pub struct Parts {
    /// Each is ordered and estimated already.
    pub relations: Vec<Plan>,
    /// Those of inner joins and filters, each with the relations beneath its node.
    pub conditions: Vec<(Expr, Relations)>,
    pub others: Vec<OtherJoin>,
}

/// A join that is not inner.
pub struct OtherJoin {
    pub kind: JoinKind,
    pub left: Relations,
    pub right: usize,
    pub conditions: Vec<Expr>,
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

impl Parts {
    /// `pending` counts the right sides that are yet to be gathered, each of which needs a place.
    pub fn gather(&mut self, plan: Plan, pending: usize, orderer: &mut Orderer) -> Result<(Written, Relations)> {
        let taken = self.relations.len() + pending;
        if !starts_graph(&plan) || taken + 2 > MAX_RELATIONS {
            return self.add_relation(plan, orderer);
        }
        // Nothing moves into or out of a full join, or a scalar subquery's check, so each is a graph of its own.
        let is_closed = matches!(&plan.node, Node::Join(join) if join.kind == JoinKind::Full || join.left.is_unit());
        match plan.node {
            Node::Filter { input, predicates } => {
                let (written, scope) = self.gather(*input, pending, orderer)?;
                self.conditions.extend(predicates.into_iter().map(|predicate| (predicate, scope)));
                Ok((written, scope))
            }
            Node::Join(mut join) if !is_closed || taken == 0 => {
                join.face_left();
                let (left, before) = match is_closed {
                    true => self.add_relation(*join.left, orderer),
                    false => self.gather(*join.left, pending + 1, orderer),
                }?;
                let (right, added) = if join.kind == JoinKind::Inner {
                    let (right, added) = self.gather(*join.right, pending, orderer)?;
                    self.conditions.extend(join.conditions.into_iter().map(|condition| (condition, before | added)));
                    (right, added)
                } else {
                    let right = self.relations.len();
                    self.others.push(OtherJoin { kind: join.kind, left: before, right, conditions: join.conditions });
                    self.add_relation(*join.right, orderer)?
                };
                Ok((Written::Join(Box::new(left), Box::new(right)), before | added))
            }
            node => self.add_relation(node.into(), orderer),
        }
    }

    fn add_relation(&mut self, mut plan: Plan, orderer: &mut Orderer) -> Result<(Written, Relations)> {
        orderer.order(&mut plan)?;
        self.relations.push(plan);
        Ok((Written::Relation(self.relations.len() - 1), single(self.relations.len() - 1)))
    }
}
