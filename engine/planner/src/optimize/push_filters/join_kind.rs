//! Replaces a join by a cheaper kind, where the predicates above it would drop the rows in which the two differ.

use oribi_functions::{ColumnId, Comparison, Expr, ExprKind};

use crate::optimize::exprs::{bigint, extract, into_conjuncts, null, rejects_nulls, require};
use crate::optimize::properties::{
    column_never_null, has_exactly_one_row, is_unique, matches_at_most_once, never_null_given,
};
use crate::plan::{ColumnSet, Join, JoinKind, Node, Plan};

pub enum Simplified {
    Join(Join),
    /// The join under a projection that stands in for the columns that its new kind does not give.
    Plan(Plan),
}

/// Takes from `above` any predicate that the new kind applies itself.
pub fn simplify(mut join: Join, above: &mut Vec<Expr>, required: &ColumnSet) -> Simplified {
    join.face_left();
    tighten_comparisons(&mut join);
    if let JoinKind::Mark { column, test } = &mut join.kind {
        let column = *column;
        // A filter takes NULL for false, so a test that is only ever needed to be true is a condition.
        let wanted = !extract(above, |predicate| predicate.as_column() == Some(column)).is_empty();
        let unwanted = |it: &Expr| matches!(&it.kind, ExprKind::Not(mark) if mark.as_column() == Some(column));
        if wanted || test.is_none() && !extract(above, unwanted).is_empty() {
            join.conditions.extend(test.take());
            join.kind = if wanted { JoinKind::Semi } else { JoinKind::Anti };
            return Simplified::Plan(Plan::from(Node::Join(join)).extend(vec![(column, Expr::boolean(wanted))]));
        }
    }
    if join.kind == JoinKind::Single && matches_at_most_once(&join) {
        join.kind = JoinKind::Left;
    }
    let padding_is_dropped = |side: &Plan| {
        let side = side.column_set();
        side.intersects(required) || above.iter().any(|it| rejects_nulls(it, &|column| side.contains(column)))
    };
    // A scalar subquery that filters is checked for a second row on its own, so that it can join anywhere.
    let is_alone = join.conditions.is_empty() && !join.dependent && !join.left.is_unit();
    if join.kind == JoinKind::Single && is_alone && padding_is_dropped(&join.right) {
        join.right.replace_with(|right| Plan::unit().join(JoinKind::Single, right, Vec::new()));
        join.kind = JoinKind::Inner;
    }
    if join.kind == JoinKind::Full && padding_is_dropped(&join.left) {
        join.kind = JoinKind::Left;
    } else if join.kind == JoinKind::Full && padding_is_dropped(&join.right) {
        join.kind = JoinKind::Right;
        join.face_left();
    }
    if join.kind == JoinKind::Left {
        if join.conditions.is_empty() && has_exactly_one_row(&join.right) || padding_is_dropped(&join.right) {
            join.kind = JoinKind::Inner;
        } else if !extract(above, |predicate| asks_for_padding(predicate, &join)).is_empty() {
            let padding = join.right.columns().into_iter().map(|column| (column.id, null(column.ty))).collect();
            join.kind = JoinKind::Anti;
            return Simplified::Plan(Plan::from(Node::Join(join)).extend(padding));
        }
    }
    let asks_for_any_row = matches!(join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark { test: None, .. });
    if asks_for_any_row
        && join.conditions.is_empty()
        && !join.dependent
        && !is_unique(&join.right, &ColumnSet::default())
    {
        join.right
            .replace_with(|right| Node::Limit { input: Box::new(right), offset: None, count: Some(bigint(1)) }.into());
    }
    Simplified::Join(join)
}

/// Whether `predicate` is `IS NULL` of a right column that no match leaves NULL.
fn asks_for_padding(predicate: &Expr, join: &Join) -> bool {
    let ExprKind::IsNull(tested) = &predicate.kind else { return false };
    tested.as_column().is_some_and(|column| {
        column_never_null(&join.right, column)
            || require(&join.conditions, column) && join.right.column_set().contains(column)
    })
}

/// Drops the care for NULLs where there can be none: `NOT IN` becomes `NOT EXISTS`, and `IS NOT DISTINCT FROM` `=`.
fn tighten_comparisons(Join { kind, left, right, conditions, .. }: &mut Join) {
    let never_null = |column: ColumnId| column_never_null(left, column) || column_never_null(right, column);
    if let JoinKind::Mark { test, .. } = kind {
        let test = test.take_if(|test| never_null_given(test, &never_null));
        conditions.extend(test.into_iter().flat_map(into_conjuncts));
    }
    for condition in conditions {
        if let ExprKind::Compare(comparison @ Comparison::NotDistinct, a, b) = &mut condition.kind
            && (never_null_given(a, &never_null) || never_null_given(b, &never_null))
        {
            *comparison = Comparison::Equal;
        }
    }
}
