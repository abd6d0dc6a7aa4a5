//! The domain of a subquery: the combinations of outer values for which it is computed.

use oribi_functions::{Column, ColumnId, Comparison, Expr};
use oribi_types::Result;

use super::identity::identify;
use crate::optimize::Optimizer;
use crate::optimize::exprs::{equal_means_same, inline, replace, widened};
use crate::optimize::properties::is_volatile;
use crate::optimize::rename::with_new_ids;
use crate::plan::{Branch, ColumnSet, Join, JoinKind, Node, Plan, SharedId, SortKey};

pub struct Domain<'a, 'b> {
    pub optimizer: &'a mut Optimizer<'b>,
    /// The left side, once it is shared.
    source: SharedId,
    is_read: bool,
    /// Each with its position in the left side. The first `keys` tell members of the domain apart.
    columns: Vec<(usize, Column)>,
    pub keys: usize,
    pub outer: ColumnSet,
    /// The shared plans that now carry keys, each with the position of the first.
    pub keyed: Vec<(SharedId, usize)>,
}

/// A subquery's rows for every member of the domain at once, and perhaps for other values too.
pub struct Keyed {
    pub plan: Plan,
    /// Its copies of the domain's columns: all of them, or only the keys.
    pub carried: Vec<Column>,
    /// The order that each member's rows would have had, over columns that the plan gives.
    pub order: Vec<SortKey>,
}

/// Computes the right side for the domain of the left, and joins each left row with the rows for its values.
pub fn join_by_domain(mut join: Join, optimizer: &mut Optimizer) -> Result<Plan> {
    widen_on_the_left(&mut join, optimizer);
    let mut read = ColumnSet::default();
    join.right.walk(&mut |plan| plan.exprs().into_iter().for_each(|expr| read.add_reads(expr)));
    let mut columns: Vec<_> = join.left.columns().into_iter().filter(|column| read.contains(column.id)).collect();
    let outer = columns.iter().map(|column| column.id).collect();
    let mut keys = columns.len();
    // Where equal values may give different answers, each left row is a member of its own.
    if columns.iter().any(|column| !equal_means_same(&column.ty)) || is_volatile(&join.right) {
        let identity = identify(&mut join.left, &mut optimizer.ids)?;
        keys = identity.len();
        columns.splice(..0, identity);
    }
    let left_columns = join.left.columns();
    let located = |column: Column| Some((left_columns.iter().position(|own| own.id == column.id)?, column));
    let columns = columns.into_iter().filter_map(located).collect();
    let source = optimizer.ids.shared();
    let mut domain = Domain { optimizer, source, is_read: false, columns, keys, outer, keyed: Vec::new() };
    let own_keys: Vec<_> = domain.columns[..keys].iter().map(|(_, column)| column.clone()).collect();

    let Join { kind, mut left, right, conditions, .. } = join;
    let finish: Box<dyn FnOnce(Plan) -> Plan> = match right.node {
        Node::Aggregate(aggregate) if aggregate.groups.is_empty() && kind == JoinKind::Inner => {
            let totals = domain.totals(aggregate, false)?;
            Box::new(move |left| totals.attach_to(left, &own_keys).filter(conditions))
        }
        _ => {
            let right = domain.push(*right, false)?;
            let conditions = [same_keys(&own_keys, &right.carried), conditions].concat();
            Box::new(move |left| left.join(kind, right.plan, conditions))
        }
    };
    if !domain.is_read {
        return Ok(finish(*left));
    }
    let definition = Branch { plan: left.take(), columns: left_columns.iter().map(|column| column.id).collect() };
    let definition = Box::new(with_new_ids(definition, &mut optimizer.ids));
    let reader = Node::Shared { id: source, columns: left_columns.into_iter().enumerate().collect() };
    Ok(Node::With { id: source, definition, body: Box::new(finish(reader.into())), materialized: false }.into())
}

/// Computes widening casts of outer columns on the left side, so that `k = a::bigint` is an equality of columns.
fn widen_on_the_left(join: &mut Join, optimizer: &mut Optimizer) {
    let outer = join.left.column_set();
    let mut casts: Vec<(ColumnId, Expr)> = Vec::new();
    let mut as_column = |part: &Expr| {
        let input = widened(part).filter(|_| equal_means_same(&part.ty))?;
        input.as_column().filter(|id| outer.contains(*id))?;
        let id = casts.iter().find(|(_, cast)| cast == part).map(|(id, _)| *id).unwrap_or_else(|| {
            let id = optimizer.ids.holding(input, "").id;
            casts.push((id, part.clone()));
            id
        });
        Some(Column { id, ty: part.ty.clone() }.expr())
    };
    join.right.walk_mut(&mut |plan| plan.exprs_mut().into_iter().for_each(|expr| replace(expr, &mut as_column)));
    join.left.replace_with(|left| left.extend(casts));
}

/// The conditions under which two rows belong to one member of the domain.
pub fn same_keys(keys: &[Column], others: &[Column]) -> Vec<Expr> {
    keys.iter().zip(others).map(|(a, b)| Expr::compare(Comparison::NotDistinct, a.expr(), b.expr())).collect()
}

impl Domain<'_, '_> {
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(|(_, column)| column)
    }

    /// New columns for the keys.
    pub fn new_keys(&mut self) -> Vec<Column> {
        self.columns[..self.keys].iter().map(|(_, column)| self.optimizer.ids.copy(column)).collect()
    }

    /// One row for each member.
    pub fn members(&mut self) -> Keyed {
        self.is_read = true;
        let ids = &mut self.optimizer.ids;
        let columns: Vec<_> = self.columns.iter().map(|(position, column)| (*position, ids.copy(column))).collect();
        let mut carried: Vec<_> = columns.iter().map(|(_, column)| column.clone()).collect();
        let mut plan = Plan::from(Node::Shared { id: self.source, columns });
        if self.keys == self.columns.len() {
            let distinct = self.new_keys();
            plan = plan
                .aggregate(distinct.iter().zip(&carried).map(|(key, it)| (key.id, it.expr())).collect(), Vec::new());
            carried = distinct;
        }
        Keyed { plan, carried, order: Vec::new() }
    }

    /// Makes `exprs` read the copies of the outer columns in `input`, and fetches those if it has only the keys.
    pub fn bind(&mut self, input: &mut Keyed, exprs: Vec<&mut Expr>) {
        if !exprs.iter().any(|expr| self.outer.is_read_by(expr)) {
            return;
        }
        if input.carried.len() < self.columns.len() {
            let members = self.members();
            let conditions = same_keys(&input.carried, &members.carried);
            input.plan.replace_with(|plan| plan.join(JoinKind::Inner, members.plan, conditions));
            input.carried = members.carried;
        }
        let copies: Vec<_> = self.columns().zip(&input.carried).map(|(own, copy)| (own.id, copy.expr())).collect();
        exprs.into_iter().for_each(|expr| inline(expr, &copies));
    }
}
