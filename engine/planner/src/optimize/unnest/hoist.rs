//! Moves the operators that read the outer query from a subquery up into its join, or above it.

use oribi_functions::{ColumnId, Expr};
use oribi_types::{Result, Type, Value};

use super::unnest_join;
use crate::optimize::Optimizer;
use crate::optimize::build::passed;
use crate::optimize::exprs::{can_inline, extract, inline, is_trivial, needs_guard, when};
use crate::plan::{ColumnSet, Join, JoinKind, Node, Plan};

/// If the top operator of the right side can leave it, unnests the rest and gives the whole join's plan.
pub fn top_operator(join: &mut Join, outer: &ColumnSet, optimizer: &mut Optimizer) -> Result<Option<Plan>> {
    let Join { kind, left, right, conditions, .. } = join;
    let mut rest = |kind: &JoinKind, right: Plan, conditions: Vec<Expr>, optimizer: &mut Optimizer| {
        let (left, right) = (Box::new(left.take()), Box::new(right));
        unnest_join(Join { kind: kind.clone(), left, right, keys: Vec::new(), conditions, dependent: true }, optimizer)
    };
    let inner = *kind == JoinKind::Inner;
    let test = if let JoinKind::Mark { test, .. } = &*kind { test.as_ref() } else { None };
    let plan = match &mut right.node {
        Node::Sort { input, limit: None, .. } => rest(kind, input.take(), std::mem::take(conditions), optimizer)?,
        Node::Filter { input, predicates } if !predicates.iter().any(Expr::is_volatile) => {
            predicates.append(conditions);
            rest(kind, input.take(), std::mem::take(predicates), optimizer)?
        }
        // Whether there is a row does not depend on how many are wanted.
        Node::Limit { input, offset: None, count: Some(count) }
            if !kind.gives_right()
                && test.is_none()
                && conditions.is_empty()
                && matches!(count.as_literal(), Some(Value::Int(1..))) =>
        {
            rest(kind, input.take(), Vec::new(), optimizer)?
        }
        // Above an inner join each pair of rows still meets the operator once.
        Node::Values { columns, rows } if inner && rows.len() == 1 => {
            let computed = columns.iter().map(|column| column.id).zip(rows.remove(0)).collect();
            rest(kind, Plan::unit(), Vec::new(), optimizer)?.extend(computed).filter(std::mem::take(conditions))
        }
        Node::Unnest { input, .. } if inner => {
            **input = rest(kind, input.take(), Vec::new(), optimizer)?;
            right.take().filter(std::mem::take(conditions))
        }
        Node::Project { input, columns } if inner => {
            let joined = rest(kind, input.take(), Vec::new(), optimizer)?;
            joined.extend(computed(columns)).filter(std::mem::take(conditions))
        }
        Node::Project { input, columns }
            if columns.iter().any(|(_, expr)| !is_trivial(expr) || outer.is_read_by(expr))
                && conditions.iter().chain(test).all(|expr| can_inline(expr, columns)) =>
        {
            conditions.iter_mut().for_each(|condition| inline(condition, columns));
            if let JoinKind::Mark { test: Some(test), .. } = kind {
                inline(test, columns);
            }
            if kind.gives_right() {
                // Above an outer join, the projection must leave the padding NULL.
                let matched = optimizer.ids.typed("matched", Type::Bool);
                let marked = input.take().extend(vec![(matched.id, Expr::boolean(true))]);
                let guarded = computed(columns).into_iter().map(|(id, expr)| (id, when(matched.expr(), expr)));
                rest(kind, marked, std::mem::take(conditions), optimizer)?.extend(guarded.collect())
            } else {
                rest(kind, input.take(), std::mem::take(conditions), optimizer)?
            }
        }
        _ => return Ok(None),
    };
    Ok(Some(plan))
}

fn computed(columns: &mut Vec<(ColumnId, Expr)>) -> Vec<(ColumnId, Expr)> {
    columns.drain(..).filter(|(id, expr)| expr.as_column() != Some(*id)).collect()
}

/// Takes out of `plan` the predicates on `outer` columns that hold just as well above it.
///
/// They do not rise past what could fail on the rows that they drop, such as a division or a scalar subquery.
pub fn predicates(plan: &mut Plan, outer: &ColumnSet) -> Vec<Expr> {
    let correlated = |predicate: &Expr| outer.is_read_by(predicate) && !predicate.is_volatile();
    match &mut plan.node {
        Node::Filter { input, predicates: own } if !own.iter().any(Expr::is_volatile) => {
            let mut lifted = predicates(input, outer);
            lifted.extend(extract(own, correlated));
            if own.is_empty() {
                *plan = input.take();
            }
            lifted
        }
        Node::Project { input, columns } if !columns.iter().any(|(_, expr)| needs_guard(expr)) => {
            let lifted = predicates(input, outer);
            let mut needed = ColumnSet::default();
            lifted.iter().for_each(|predicate| needed.add_reads(predicate));
            let given: ColumnSet = columns.iter().map(|(id, _)| *id).collect();
            let missing = input.columns().into_iter().filter(|it| needed.contains(it.id) && !given.contains(it.id));
            columns.extend(missing.map(|column| passed(&column)));
            lifted
        }
        Node::Sort { input, limit: None, .. } => predicates(input, outer),
        Node::Join(join) => match join.kind {
            JoinKind::Inner => {
                let own = extract(&mut join.conditions, correlated);
                [predicates(&mut join.left, outer), predicates(&mut join.right, outer), own].concat()
            }
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark { .. } => {
                predicates(&mut join.left, outer)
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
