//! Short ways to take plans apart and put them together.

use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::Type;

use crate::plan::{Aggregate, AggregateCall, Ids, Join, JoinKind, Node, Phase, Plan};

impl Ids {
    pub(super) fn typed(&mut self, name: impl Into<String>, ty: Type) -> Column {
        Column { id: self.column(name), ty }
    }

    /// A new column with the name and type of `column`.
    pub(super) fn copy(&mut self, column: &Column) -> Column {
        self.typed(self.name(column.id).to_owned(), column.ty.clone())
    }

    /// A new column to hold `expr`, named after it if it is a column and `name` otherwise.
    pub(super) fn holding(&mut self, expr: &Expr, name: &str) -> Column {
        self.typed(expr.as_column().map_or(name, |id| self.name(id)).to_owned(), expr.ty.clone())
    }
}

/// The entry of a projection or grouping that hands `column` on.
pub fn passed(column: &Column) -> (ColumnId, Expr) {
    (column.id, column.expr())
}

impl Plan {
    pub(super) fn no_rows(columns: Vec<Column>) -> Plan {
        Node::Values { columns, rows: Vec::new() }.into()
    }

    /// One row of no columns.
    pub(super) fn unit() -> Plan {
        Node::Values { columns: Vec::new(), rows: vec![Vec::new()] }.into()
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(&self.node, Node::Values { rows, .. } if rows.is_empty())
    }

    pub(super) fn is_unit(&self) -> bool {
        matches!(&self.node, Node::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
    }

    pub(super) fn take(&mut self) -> Plan {
        std::mem::replace(self, Plan::no_rows(Vec::new()))
    }

    pub(super) fn replace_with(&mut self, rewrite: impl FnOnce(Plan) -> Plan) {
        *self = rewrite(self.take());
    }

    pub(super) fn filter(self, predicates: Vec<Expr>) -> Plan {
        if predicates.is_empty() { self } else { Node::Filter { input: Box::new(self), predicates }.into() }
    }

    pub(super) fn project(self, columns: Vec<(ColumnId, Expr)>) -> Plan {
        Node::Project { input: Box::new(self), columns }.into()
    }

    /// Adds columns to those that the plan gives.
    pub(super) fn extend(self, added: Vec<(ColumnId, Expr)>) -> Plan {
        if added.is_empty() {
            return self;
        }
        let columns = self.columns().iter().map(passed).chain(added).collect();
        self.project(columns)
    }

    pub(super) fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Plan {
        let (left, right) = (Box::new(self), Box::new(right));
        Node::Join(Join { kind, left, right, keys: Vec::new(), conditions, dependent: false }).into()
    }

    pub(super) fn aggregate(self, groups: Vec<(ColumnId, Expr)>, calls: Vec<(ColumnId, AggregateCall)>) -> Plan {
        Node::Aggregate(Aggregate {
            input: Box::new(self),
            groups,
            calls,
            standing_groups: Vec::new(),
            phase: Phase::Whole,
        })
        .into()
    }
}

impl Join {
    /// Turns a right join of any sort into its left form, so that rewrites have half as many kinds to handle.
    pub(super) fn face_left(&mut self) {
        if matches!(self.kind, JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti)
            && let Some(mirrored) = self.kind.mirrored()
        {
            self.kind = mirrored;
            std::mem::swap(&mut self.left, &mut self.right);
        }
    }
}
