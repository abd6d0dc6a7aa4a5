//! Keeps a subquery in a branch of `CASE` or `COALESCE` from failing for rows that do not take the branch.
//!
//! A subquery is a join, so it runs for every row. One that could fail is therefore given a filter on a column that
//! says whether the branch is taken: in `CASE WHEN a > 1 THEN (SELECT b FROM u) END`, it becomes
//! `SELECT b FROM u WHERE taken`. That makes it dearer to unnest, so the others are left alone.

use oribi_functions::{Arithmetic, Column, ColumnId, Expr, ExprKind};
use oribi_types::{Result, Type, Value};

use super::conditional::choose;
use super::deferred::Deferred;
use super::{Binder, literal, query};
use crate::plan::{JoinKind, Node, Plan};

fn has_one_row(plan: &Plan) -> bool {
    match &plan.node {
        Node::Aggregate(aggregate) => aggregate.groups.is_empty(),
        Node::Values { rows, .. } => rows.len() == 1,
        Node::Limit { count: Some(count), .. } if count.as_literal() == Some(&Value::Int(1)) => true,
        Node::Project { input, .. } | Node::Filter { input, .. } | Node::With { body: input, .. } => has_one_row(input),
        _ => false,
    }
}

/// Whether `expr` has one of the operations that people guard.
fn is_partial(expr: &Expr) -> bool {
    use ExprKind::{Call, Cast};
    matches!(expr.kind, Cast { .. } | Call(..) | ExprKind::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder, ..))
        || expr.children().into_iter().any(is_partial)
}

fn may_fail(plan: &Plan) -> bool {
    !has_one_row(plan)
        || matches!(&plan.node, Node::Project { columns, .. } if columns.iter().any(|(_, expr)| is_partial(expr)))
}

impl Binder<'_> {
    /// The column for [`guard`](Self::guard). It is made before the branch is bound, so as to come before its subqueries.
    pub(super) fn guard_column(&mut self) -> Column {
        self.new_column("taken", Type::Bool)
    }

    /// Guards the subqueries of `branch`, which is taken when all of `skipped` are not true and `condition` is.
    pub(super) fn guard(
        &mut self,
        branch: &Expr,
        taken: &Column,
        skipped: &[Expr],
        condition: Option<&Expr>,
    ) -> Result<()> {
        let is_risky = |id: &ColumnId| match self.deferred.get(id) {
            Some(Deferred::Subquery { kind: JoinKind::Single, plan, .. }) => *id > taken.id && may_fail(plan),
            _ => false,
        };
        let risky: Vec<ColumnId> =
            if self.deferred.is_empty() { Vec::new() } else { branch.columns().into_iter().filter(is_risky).collect() };
        if risky.is_empty() || skipped.iter().chain(condition).any(Expr::is_volatile) {
            return Ok(());
        }
        let branches = skipped
            .iter()
            .map(|earlier| Ok((self.copy(earlier)?, Expr::boolean(false))))
            .collect::<Result<Vec<_>>>()?;
        let last = condition.map_or(Ok(Expr::boolean(true)), |condition| self.copy(condition))?;
        let test = if branches.is_empty() {
            last
        } else {
            Expr { kind: ExprKind::Case { branches, otherwise: Box::new(last) }, ty: Type::Bool }
        };
        self.deferred.insert(taken.id, Deferred::Computed(test));
        for id in risky {
            let Some(Deferred::Subquery { plan, arguments, .. }) = self.deferred.get_mut(&id) else { continue };
            let rows = if let Node::Project { input, .. } = &mut plan.node { &mut **input } else { plan };
            let input = Box::new(std::mem::replace(rows, query::one_row()));
            *rows = Node::Filter { input, predicates: vec![taken.expr()] }.into();
            let inner: Vec<ColumnId> =
                arguments.iter().filter_map(Expr::as_column).filter(|id| *id > taken.id).collect();
            arguments.push(taken.expr());
            // The conditions of a `CASE` within the branch are guarded too.
            for id in inner {
                if let Some(Deferred::Computed(test)) = self.deferred.get_mut(&id) {
                    *test = choose(taken.expr(), test.clone(), literal::null(test.ty.clone()));
                }
            }
        }
        Ok(())
    }
}
