//! Pushes the domain down a subquery, so that each operator works on each member's rows apart.

use oribi_functions::{Column, Expr};
use oribi_types::{Error, Result};

use super::domain::{Domain, Keyed, same_keys};
use super::{hoist, node_reads};
use crate::optimize::build::passed;
use crate::optimize::exprs::{as_equality, coalesce, is_null, needs_guard, not};
use crate::plan::{Branch, FrameBound, Join, JoinKind, Node, Plan};

impl Domain<'_, '_> {
    /// With `exact`, the result has no rows for values outside the domain, on which something above could fail.
    pub fn push(&mut self, mut plan: Plan, exact: bool) -> Result<Keyed> {
        let mut predicates = hoist::predicates(&mut plan, &self.outer);
        let mut keyed = if self.is_correlated(&plan) {
            self.push_operator(plan, exact)?
        } else {
            self.start(plan, &mut predicates, exact)
        };
        self.bind(&mut keyed, predicates.iter_mut().collect());
        keyed.plan = keyed.plan.filter(predicates);
        Ok(keyed)
    }

    fn is_correlated(&self, plan: &Plan) -> bool {
        plan.any(&|plan| match plan.node {
            Node::Shared { id, .. } => self.keyed.iter().any(|(keyed, _)| *keyed == id),
            _ => node_reads(plan, &self.outer),
        })
    }

    /// Pairs the rows of a plan that reads nothing outer with the members of the domain.
    ///
    /// If `predicates` equate every outer column with something of the plan's, each row names its own member.
    fn start(&mut self, mut plan: Plan, predicates: &mut [Expr], exact: bool) -> Keyed {
        let order = self.keep_order(&mut plan);
        let equivalent = |column: &Column| {
            predicates.iter().enumerate().find_map(|(position, predicate)| {
                let (a, b, nulls_equal) = as_equality(predicate)?;
                let (_, own) = [(a, b), (b, a)].into_iter().find(|(outer, own)| {
                    outer.as_column() == Some(column.id) && own.ty == column.ty && !self.outer.is_read_by(own)
                })?;
                Some((position, own.clone(), nulls_equal))
            })
        };
        let equivalents: Option<Vec<_>> = self.columns().map(equivalent).collect();
        let Some(equivalents) = equivalents.filter(|_| !exact) else {
            let members = self.members();
            return Keyed {
                plan: plan.join(JoinKind::Inner, members.plan, Vec::new()),
                carried: members.carried,
                order,
            };
        };
        let carried = self.new_keys();
        let mut copies = Vec::new();
        for (key, (position, own, nulls_equal)) in carried.iter().zip(equivalents) {
            predicates[position] = if nulls_equal { Expr::boolean(true) } else { not(is_null(key.expr())) };
            copies.push((key.id, own));
        }
        Keyed { plan: plan.extend(copies), carried, order }
    }

    fn push_operator(&mut self, mut plan: Plan, exact: bool) -> Result<Keyed> {
        let exact = exact || plan.exprs().into_iter().any(needs_guard);
        match plan.node {
            Node::Join(join) => self.push_join(join, exact),
            Node::Aggregate(aggregate) => self.push_aggregate(aggregate, exact),
            Node::Sort { input, keys, limit } => self.push_sort(*input, keys, limit, exact),
            Node::Limit { input, offset, count } => {
                let input = self.push(*input, exact)?;
                self.limit(input, offset, count)
            }
            Node::Values { columns, rows: mut variants } => {
                let mut members = self.members();
                self.bind(&mut members, variants.iter_mut().flatten().collect());
                members.plan = Node::Expand { input: Box::new(members.plan), columns, variants }.into();
                Ok(members)
            }
            Node::Union { mut inputs, mut columns } => {
                inputs.iter_mut().try_for_each(|branch| self.push_branch(branch, exact))?;
                let carried = self.new_keys();
                columns.extend(carried.iter().cloned());
                Ok(Keyed { plan: Node::Union { inputs, columns }.into(), carried, order: Vec::new() })
            }
            Node::With { id, mut definition, body, materialized } => {
                if self.is_correlated(&definition.plan) {
                    self.keyed.push((id, definition.columns.len()));
                    self.push_branch(&mut definition, true)?;
                }
                let body = self.push(*body, exact)?;
                Ok(Keyed {
                    plan: Node::With { id, definition, body: Box::new(body.plan), materialized }.into(),
                    ..body
                })
            }
            // The recursion might never end for a value outside the domain.
            Node::Recursive { id, mut seed, mut step, distinct, mut columns } => {
                self.keyed.push((id, columns.len()));
                self.push_branch(&mut seed, true)?;
                self.push_branch(&mut step, true)?;
                let carried = self.new_keys();
                columns.extend(carried.iter().cloned());
                let plan = Node::Recursive { id, seed, step, distinct, columns }.into();
                Ok(Keyed { plan, carried, order: Vec::new() })
            }
            Node::Shared { id, mut columns } => {
                let first = self.keyed.iter().find(|(keyed, _)| *keyed == id).map_or(0, |(_, first)| *first);
                let carried = self.new_keys();
                columns.extend((first..).zip(carried.iter().cloned()));
                Ok(Keyed { plan: Node::Shared { id, columns }.into(), carried, order: Vec::new() })
            }
            Node::Scan(_) => Err(Error::internal("a scan's filter reads an outer query")),
            Node::Exchange(_) => Err(Error::internal("a plan is spread before it is unnested")),
            Node::Filter { .. }
            | Node::Project { .. }
            | Node::Expand { .. }
            | Node::Unnest { .. }
            | Node::Window(_) => {
                self.refuse_correlated_frames(&plan)?;
                let mut input = self.push(plan.inputs_mut()[0].take(), exact)?;
                self.bind(&mut input, plan.exprs_mut());
                match &mut plan.node {
                    Node::Project { columns, .. } => {
                        columns.extend(input.carried.iter().map(passed));
                        columns.extend(
                            input.order.iter().filter_map(|key| Some((key.expr.as_column()?, key.expr.clone()))),
                        );
                    }
                    Node::Window(window) => {
                        window.partition_by.extend(input.carried[..self.keys].iter().map(Column::expr))
                    }
                    Node::Unnest { ordinality, .. } => self.order_by_ordinality(&mut input.order, ordinality),
                    _ => {}
                }
                *plan.inputs_mut()[0] = input.plan;
                Ok(Keyed { plan, ..input })
            }
        }
    }

    fn refuse_correlated_frames(&self, plan: &Plan) -> Result<()> {
        let Node::Window(window) = &plan.node else { return Ok(()) };
        for bound in window.calls.iter().flat_map(|(_, call)| [&call.frame.start, &call.frame.end]) {
            if let FrameBound::Preceding(offset) | FrameBound::Following(offset) = bound
                && self.outer.is_read_by(offset)
            {
                return Err(Error::unsupported("a window frame offset that refers to an outer query"));
            }
        }
        Ok(())
    }

    /// Adds the keys to the columns taken from `branch`.
    fn push_branch(&mut self, branch: &mut Branch, exact: bool) -> Result<()> {
        let keyed = self.push(branch.plan.take(), exact)?;
        branch.plan = keyed.plan;
        branch.columns.extend(keyed.carried[..self.keys].iter().map(|key| key.id));
        Ok(())
    }

    /// A side needs the domain if it reads it, or if its rows are kept without a match.
    fn push_join(&mut self, mut join: Join, exact: bool) -> Result<Keyed> {
        join.face_left();
        if join.kind == JoinKind::Inner && !self.is_correlated(&join.left) {
            std::mem::swap(&mut join.left, &mut join.right);
        }
        let exact = exact || join.kind == JoinKind::Single;
        let mut left = self.push(join.left.take(), exact)?;
        let test = if let JoinKind::Mark { test, .. } = &mut join.kind { test.as_mut() } else { None };
        self.bind(&mut left, join.conditions.iter_mut().chain(test).collect());
        *join.left = left.plan;
        let (mut carried, mut either) = (left.carried, Vec::new());
        if join.kind == JoinKind::Full || self.is_correlated(&join.right) {
            let right = self.push(join.right.take(), exact)?;
            *join.right = right.plan;
            join.conditions.splice(..0, same_keys(&carried[..self.keys], &right.carried));
            if join.kind == JoinKind::Full {
                let keys = self.new_keys();
                let sides = keys.iter().zip(carried.iter().zip(&right.carried));
                either = sides.map(|(key, (left, right))| (key.id, coalesce(left.expr(), right.expr()))).collect();
                carried = keys;
            }
        }
        Ok(Keyed { plan: Plan::from(Node::Join(join)).extend(either), carried, order: left.order })
    }
}
