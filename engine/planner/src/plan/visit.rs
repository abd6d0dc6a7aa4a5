//! Walks over the expressions and column ids of a node, whatever its kind.

use oribi_functions::{ColumnId, Expr};

use super::{Aggregate, ColumnSet, Exchange, ExchangeKind, FrameBound, Join, JoinKind, Node, Plan, Window};

macro_rules! aggregate_exprs {
    ($aggregate:expr, $iter:ident $(, $mutable:tt)?) => {{
        let mut exprs: Vec<_> = $aggregate.groups.$iter().map(|(_, expr)| expr).collect();
        for (_, call) in $aggregate.calls.$iter() {
            exprs.extend(call.arguments.$iter().chain(call.filter.$iter()));
            exprs.extend(call.order_by.$iter().map(|key| & $($mutable)? key.expr));
        }
        exprs
    }};
}

/// The body of `exprs` and `exprs_mut`, which differ only in how they borrow.
macro_rules! exprs {
    ($node:expr, $iter:ident $(, $mutable:tt)?) => {
        match $node {
            Node::Union { .. } | Node::With { .. } | Node::Recursive { .. } | Node::Shared { .. } => Vec::new(),
            Node::Scan(scan) => scan.filters.$iter().collect(),
            Node::Exchange(Exchange { kind: ExchangeKind::Shuffle(keys), .. }) => keys.$iter().collect(),
            Node::Exchange(_) => Vec::new(),
            Node::Values { rows, .. } | Node::Expand { variants: rows, .. } => rows.$iter().flatten().collect(),
            Node::Filter { predicates, .. } => predicates.$iter().collect(),
            Node::Project { columns, .. } => columns.$iter().map(|(_, expr)| expr).collect(),
            Node::Unnest { calls, .. } => calls.$iter().flat_map(|call| call.arguments.$iter()).collect(),
            Node::Sort { keys, .. } => keys.$iter().map(|key| & $($mutable)? key.expr).collect(),
            Node::Limit { offset, count, .. } => offset.$iter().chain(count).collect(),
            Node::Join(Join { kind, keys, conditions, .. }) => {
                let test = if let JoinKind::Mark { test, .. } = kind { test.$iter().next() } else { None };
                let keys = keys.$iter().flat_map(|key| [& $($mutable)? key.left, & $($mutable)? key.right]);
                keys.chain(conditions).chain(test).collect()
            }
            Node::Aggregate(aggregate) => aggregate_exprs!(aggregate, $iter $(, $mutable)?),
            Node::Window(Window { partition_by, order_by, calls, .. }) => {
                let order = order_by.$iter().map(|key| & $($mutable)? key.expr);
                let mut exprs: Vec<_> = partition_by.$iter().chain(order).collect();
                for (_, call) in calls {
                    exprs.extend(call.arguments.$iter().chain(call.filter.$iter()));
                    for bound in [& $($mutable)? call.frame.start, & $($mutable)? call.frame.end] {
                        if let FrameBound::Preceding(offset) | FrameBound::Following(offset) = bound {
                            exprs.push(offset);
                        }
                    }
                }
                exprs
            }
        }
    };
}

impl Aggregate {
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        aggregate_exprs!(self, iter_mut, mut)
    }
}

impl Plan {
    /// The expressions of this node, without those of its inputs.
    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(&self.node, iter)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(&mut self.node, iter_mut, mut)
    }

    /// Visits this node and then everything under it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        visit(self);
        self.inputs().into_iter().for_each(|input| input.walk(visit));
    }

    /// Visits this node and then everything that is under it after the visit.
    pub fn walk_mut(&mut self, visit: &mut dyn FnMut(&mut Plan)) {
        visit(self);
        self.inputs_mut().into_iter().for_each(|input| input.walk_mut(visit));
    }

    /// Whether this node or any under it passes `test`.
    pub fn any(&self, test: &dyn Fn(&Plan) -> bool) -> bool {
        test(self) || self.inputs().into_iter().any(|input| input.any(test))
    }

    /// The ids of [`columns`](Self::columns).
    pub fn column_set(&self) -> ColumnSet {
        let mut set = ColumnSet::default();
        self.add_columns(&mut set);
        set
    }

    fn add_columns(&self, set: &mut ColumnSet) {
        match &self.node {
            Node::Filter { input, .. } | Node::Sort { input, .. } | Node::Limit { input, .. } => input.add_columns(set),
            Node::With { body, .. } => body.add_columns(set),
            Node::Join(join) => {
                if join.kind.gives_left() {
                    join.left.add_columns(set);
                }
                if join.kind.gives_right() {
                    join.right.add_columns(set);
                }
                if let JoinKind::Mark { column, .. } = join.kind {
                    set.insert(column);
                }
            }
            Node::Scan(scan) => set.extend(scan.columns.iter().map(|scanned| scanned.column.id)),
            Node::Project { columns, .. } => set.extend(columns.iter().map(|(id, _)| *id)),
            _ => set.extend(self.columns().iter().map(|column| column.id)),
        }
    }

    /// The ids that this node holds outside its expressions: those it defines, and those it takes from branches.
    pub fn ids_mut(&mut self) -> Vec<&mut ColumnId> {
        match &mut self.node {
            Node::Filter { .. } | Node::Sort { .. } | Node::Limit { .. } => Vec::new(),
            Node::Join(Join { kind: JoinKind::Mark { column, .. }, .. }) => vec![column],
            Node::Join(_) | Node::Exchange(_) => Vec::new(),
            Node::Scan(scan) => scan.columns.iter_mut().map(|scanned| &mut scanned.column.id).collect(),
            Node::Values { columns, .. } | Node::Expand { columns, .. } => {
                columns.iter_mut().map(|column| &mut column.id).collect()
            }
            Node::Project { columns, .. } => columns.iter_mut().map(|(id, _)| id).collect(),
            Node::Aggregate(Aggregate { groups, calls, .. }) => {
                groups.iter_mut().map(|(id, _)| id).chain(calls.iter_mut().map(|(id, _)| id)).collect()
            }
            Node::Window(window) => window.calls.iter_mut().map(|(id, _)| id).collect(),
            Node::Unnest { calls, ordinality, .. } => {
                let columns = calls.iter_mut().flat_map(|call| &mut call.columns);
                columns.map(|column| &mut column.id).chain(ordinality).collect()
            }
            Node::Union { inputs, columns } => {
                let taken = inputs.iter_mut().flat_map(|branch| &mut branch.columns);
                columns.iter_mut().map(|column| &mut column.id).chain(taken).collect()
            }
            Node::With { definition, .. } => definition.columns.iter_mut().collect(),
            Node::Recursive { seed, step, columns, .. } => {
                let taken = seed.columns.iter_mut().chain(&mut step.columns);
                columns.iter_mut().map(|column| &mut column.id).chain(taken).collect()
            }
            Node::Shared { columns, .. } => columns.iter_mut().map(|(_, column)| &mut column.id).collect(),
        }
    }
}
