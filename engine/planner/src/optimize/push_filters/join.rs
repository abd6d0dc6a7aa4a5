//! Pushes predicates into the inputs of a join.

use oribi_functions::Expr;

use super::Pusher;
use super::implied::{implied_by_or, transferred};
use super::join_kind::{self, Simplified};
use crate::optimize::exprs::{add_new, extract, into_conjuncts, null, require};
use crate::plan::{ColumnSet, Join, JoinKind, Node, Plan};

impl Pusher<'_> {
    pub(super) fn push_join(self, mut join: Join, mut above: Vec<Expr>, required: &ColumnSet) -> Plan {
        // The plan is right as it stands, and the interrupt is raised after this pass.
        if self.optimizer.context.check_interrupt().is_err() {
            return Plan::from(Node::Join(join)).filter(above);
        }
        join.conditions = join.conditions.into_iter().flat_map(into_conjuncts).collect();
        let mut join = match join_kind::simplify(join, &mut above, required) {
            Simplified::Join(join) => join,
            Simplified::Plan(plan) => return self.push(plan, above, required),
        };
        let (left, right) = (join.left.column_set(), join.right.column_set());
        if join.kind == JoinKind::Inner {
            // Only the join's own few conditions are searched, or a long `FROM` list would take cubic time.
            above.retain(|predicate| !join.conditions.contains(predicate));
            join.conditions.append(&mut above);
            above = extract(&mut join.conditions, Expr::is_volatile);
        }
        let movable = |predicates: &mut Vec<Expr>, side: &ColumnSet| {
            let mut moved = extract(predicates, |predicate| side.covers(predicate) && !predicate.is_volatile());
            let implied = predicates.iter().filter_map(|predicate| implied_by_or(predicate, side)).collect();
            add_new(&mut moved, self.rewritten(implied, &|_| {}));
            moved
        };
        let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
        // Only a full join makes up left values, so otherwise a test of them gives the same before and after.
        if join.kind != JoinKind::Full {
            to_left = movable(&mut above, &left);
            to_right = movable(&mut join.conditions, &right);
            add_new(&mut to_right, transferred(&to_left, &join.conditions, &right));
        }
        // A condition may drop only the rows that would vanish anyway for want of a match.
        if join.kind.drops_unmatched_left() {
            let own = movable(&mut join.conditions, &left);
            add_new(&mut to_left, transferred(&to_right, &join.conditions, &left));
            add_new(&mut to_right, transferred(&own, &join.conditions, &right));
            add_new(&mut to_left, own);
        }

        let read: ColumnSet = join.conditions.iter().flat_map(Expr::columns).collect();
        let strict: Vec<_> = read.iter().filter(|id| require(&join.conditions, *id)).collect();
        let with_strict = |mut set: ColumnSet, wanted: bool| {
            set.extend(strict.iter().copied().filter(|_| wanted));
            set
        };
        let inherited = |wanted: bool| if wanted { required.clone() } else { ColumnSet::default() };
        let left_required = with_strict(inherited(join.kind != JoinKind::Full), join.kind.drops_unmatched_left());
        let right_required = with_strict(inherited(join.kind == JoinKind::Inner), join.kind != JoinKind::Full);
        join.left.replace_with(|input| self.push(input, to_left, &left_required));
        let pusher = Pusher { in_subquery: self.in_subquery || join.dependent, ..self };
        join.right.replace_with(|input| pusher.push(input, to_right, &right_required));
        without_trivial_input(join).filter(above)
    }
}

/// Removes a join one of whose inputs has no rows, or one row of no columns.
fn without_trivial_input(mut join: Join) -> Plan {
    let padded = |kept: Plan, absent: &Plan| {
        kept.extend(absent.columns().into_iter().map(|column| (column.id, null(column.ty))).collect())
    };
    let (no_left, no_right) = (join.left.is_empty(), join.right.is_empty());
    match join.kind {
        JoinKind::Full if no_left => padded(join.right.take(), &join.left),
        _ if no_left => Plan::no_rows(join.columns()),
        JoinKind::Inner | JoinKind::Semi if no_right => Plan::no_rows(join.columns()),
        JoinKind::Left | JoinKind::Single | JoinKind::Full if no_right => padded(join.left.take(), &join.right),
        JoinKind::Anti if no_right => *join.left,
        JoinKind::Mark { column, .. } if no_right => join.left.extend(vec![(column, Expr::boolean(false))]),
        JoinKind::Inner | JoinKind::Semi if join.right.is_unit() => join.left.filter(join.conditions),
        JoinKind::Inner if join.left.is_unit() && !join.dependent => join.right.filter(join.conditions),
        _ => Node::Join(join).into(),
    }
}
