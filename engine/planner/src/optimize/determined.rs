//! Whether some columns pick out one row of a plan whose joins have their keys.
//!
//! It follows what is certain: a column that has been [proved unique](Observations::is_unique) fixes its table's row,
//! an aggregate's keys fix its row, a fixed row fixes all of its columns, and equalities carry that across joins.

use oribi_functions::{ColumnId, Comparison, Expr, ExprKind};

use super::Observations;
use super::exprs::widened;
use crate::plan::{ColumnSet, Join, JoinKind, Node, Plan, ScanColumn, ScanField};

/// Each round carries what is known across at least one more join.
const MAX_ROUNDS: usize = 8;

pub struct Prover<'a> {
    pub observations: &'a dyn Observations,
    /// A node that is to be taken as if it were grouped by these keys.
    pub grouped: Option<(&'a Plan, &'a [Expr])>,
}

impl Prover<'_> {
    /// Whether no two rows of `plan` agree on all of `keys`.
    pub fn is_unique<'e>(&self, plan: &Plan, keys: impl Iterator<Item = &'e Expr>) -> bool {
        let mut known: ColumnSet = keys.filter_map(column).collect();
        for _ in 0..MAX_ROUNDS {
            let before = known.clone();
            if self.fixes_row(plan, &mut known) {
                return true;
            }
            if known == before {
                break;
            }
        }
        false
    }

    /// Of two rows that agree on the `known` columns: adds others on which they must, and tells whether they are one row.
    fn fixes_row(&self, plan: &Plan, known: &mut ColumnSet) -> bool {
        let is_fixed = match &plan.node {
            Node::Scan(scan) => {
                known.extend(scan.filters.iter().filter_map(constant));
                scan.columns.iter().any(|ScanColumn { column, field }| {
                    matches!(field, ScanField::Table { index, path }
                        if known.contains(column.id) && path.is_empty() && self.observations.is_unique(&scan.table, *index))
                })
            }
            Node::Filter { input, predicates } => {
                known.extend(predicates.iter().filter_map(constant));
                self.fixes_row(input, known)
            }
            Node::Project { input, columns } => self.fixes_input(input, columns, known),
            Node::Aggregate(aggregate) if aggregate.standing_groups.is_empty() => {
                self.fixes_input(&aggregate.input, &aggregate.groups, known)
                    || aggregate.groups.iter().all(|(id, _)| known.contains(*id))
            }
            Node::Sort { input, .. } | Node::Limit { input, .. } | Node::With { body: input, .. } => {
                self.fixes_row(input, known)
            }
            Node::Window(window) => self.fixes_row(&window.input, known),
            Node::Join(join) => self.fixes_pair(join, known),
            _ => false,
        };
        let is_assumed =
            |(node, keys): (&Plan, &[Expr])| std::ptr::eq(node, plan) && keys.iter().all(|key| known.covers(key));
        let is_fixed = is_fixed || self.grouped.is_some_and(is_assumed);
        if is_fixed {
            known.extend(plan.columns().iter().map(|column| column.id));
        }
        is_fixed
    }

    fn fixes_input(&self, input: &Plan, definitions: &[(ColumnId, Expr)], known: &mut ColumnSet) -> bool {
        let renamings = || definitions.iter().filter_map(|(id, expr)| Some((*id, column(expr)?)));
        link(renamings(), known);
        let is_fixed = self.fixes_row(input, known);
        link(renamings(), known);
        is_fixed
    }

    fn fixes_pair(&self, join: &Join, known: &mut ColumnSet) -> bool {
        let keys = || join.keys.iter().filter_map(|key| column(&key.left).zip(column(&key.right)));
        // What holds within a padded side does not hold of its padding. But a row that is padded has no other match.
        let outer = |kept: &Plan, padded: &Plan, known: &mut ColumnSet| {
            self.fixes_row(kept, known) && {
                let mut matching = known.clone();
                link(keys(), &mut matching);
                self.fixes_row(padded, &mut matching)
            }
        };
        match join.kind {
            JoinKind::Inner => {
                let [left, right] = [&join.left, &join.right].map(|side| {
                    link(keys(), known);
                    self.fixes_row(side, known)
                });
                link(keys(), known);
                left && right
            }
            JoinKind::Left => outer(&join.left, &join.right, known),
            JoinKind::Right => outer(&join.right, &join.left, known),
            JoinKind::Semi | JoinKind::Anti | JoinKind::Single | JoinKind::Mark { .. } => {
                self.fixes_row(&join.left, known)
            }
            JoinKind::RightSemi | JoinKind::RightAnti => self.fixes_row(&join.right, known),
            JoinKind::Full => false,
        }
    }
}

/// The column whose values are equal just where those of `expr` are.
fn column(expr: &Expr) -> Option<ColumnId> {
    widened(expr).unwrap_or(expr).as_column()
}

/// The column to which `predicate` leaves one value.
fn constant(predicate: &Expr) -> Option<ColumnId> {
    let ExprKind::Compare(Comparison::Equal, left, right) = &predicate.kind else { return None };
    right.as_literal().and(column(left))
}

/// Of each pair of equal columns, knows both if it knows either.
fn link(pairs: impl Iterator<Item = (ColumnId, ColumnId)>, known: &mut ColumnSet) {
    for (a, b) in pairs {
        if known.contains(a) || known.contains(b) {
            known.extend([a, b]);
        }
    }
}
