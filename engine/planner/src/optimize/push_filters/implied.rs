//! Predicates that follow from others, and can go where those cannot.

use oribi_functions::{ColumnId, Expr, ExprKind};

use crate::optimize::exprs::{any, as_key, conjuncts, equal_means_same, inline, needs_guard};
use crate::optimize::rename::rename_expr;
use crate::plan::{ColumnSet, Node, Plan, SharedId};

/// What an `OR` over several inputs says of the columns of `side` alone.
///
/// `(a = 1 AND k = 2) OR (a = 3 AND k = 4)` implies `a = 1 OR a = 3`; with `OR k = 5` it would imply nothing.
pub fn implied_by_or(predicate: &Expr, side: &ColumnSet) -> Option<Expr> {
    let ExprKind::Or(terms) = &predicate.kind else { return None };
    let about_side = |term: &Expr| {
        let own = |part: &Expr| match side.covers(part) {
            true => (!part.is_volatile() && !needs_guard(part)).then(|| part.clone()),
            false => implied_by_or(part, side),
        };
        let parts: Vec<_> = conjuncts(term).iter().filter_map(own).collect();
        (!parts.is_empty()).then(|| Expr::all(parts))
    };
    terms.iter().map(about_side).collect::<Option<_>>().map(any)
}

/// What `predicates` on one input of a join say of the other, `target`, through the join's equalities.
///
/// Only comparisons with literals cross: they cannot fail on values that the first input never had.
pub fn transferred(predicates: &[Expr], conditions: &[Expr], target: &ColumnSet) -> Vec<Expr> {
    let mut implied = Vec::new();
    for (source, key, _) in conditions.iter().filter_map(|condition| as_key(condition, target)) {
        let Some(column) = source.as_column() else { continue };
        if key.as_column().is_none() || source.ty != key.ty || !equal_means_same(&key.ty) {
            continue;
        }
        for predicate in predicates.iter().filter(|predicate| compares_with_literals(predicate, source)) {
            let mut predicate = predicate.clone();
            inline(&mut predicate, &[(column, key.clone())]);
            implied.push(predicate);
        }
    }
    implied
}

fn compares_with_literals(predicate: &Expr, column: &Expr) -> bool {
    match &predicate.kind {
        ExprKind::Compare(_, left, right) => **left == *column && right.as_literal().is_some(),
        ExprKind::InList { input, .. } => **input == *column,
        ExprKind::And(terms) | ExprKind::Or(terms) => terms.iter().all(|term| compares_with_literals(term, column)),
        _ => false,
    }
}

/// What a row of a shared plan, whose columns are `defined`, must meet for any of its readers to keep it.
pub fn wanted_by_readers(body: &Plan, shared: SharedId, defined: &[ColumnId]) -> Option<Expr> {
    let (mut readers, mut wanted) = (0, Vec::new());
    body.walk(&mut |plan| {
        readers += usize::from(matches!(plan.node, Node::Shared { id, .. } if id == shared));
        if let Node::Filter { input, predicates } = &plan.node
            && let Node::Shared { id, columns } = &input.node
            && *id == shared
        {
            let own = input.column_set();
            let movable = predicates.iter().filter(|it| own.covers(it) && !it.is_volatile() && !needs_guard(it));
            let mut filter = Expr::all(movable.cloned().collect());
            rename_expr(&mut filter, &columns.iter().map(|(position, it)| (it.id, defined[*position])).collect());
            wanted.push(filter);
        }
    });
    (readers == wanted.len()).then(|| any(wanted))
}
