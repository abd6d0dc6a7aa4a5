//! Tells that two subqueries are the same, as in `SELECT a + (SELECT 1) ... GROUP BY a + (SELECT 1)`.

use std::borrow::Cow;

use foldhash::HashMap;
use oribi_functions::{ColumnId, Expr, ExprKind};

/// Each subquery is a column of its own, so equal ones are known only by their text.
#[derive(Default)]
pub struct Twins {
    by_text: HashMap<String, ColumnId>,
    /// The first subquery with the same text.
    firsts: HashMap<ColumnId, ColumnId>,
}

impl Twins {
    pub fn add(&mut self, text: String, column: ColumnId) {
        let first = *self.by_text.entry(text).or_insert(column);
        if first != column {
            self.firsts.insert(column, first);
        }
    }

    /// `expr` in a form for comparing, and for nothing else.
    pub fn canonical<'e>(&self, expr: &'e Expr) -> Cow<'e, Expr> {
        let mut expr = Cow::Borrowed(expr);
        if !self.firsts.is_empty() {
            self.replace(expr.to_mut());
        }
        expr
    }

    fn replace(&self, expr: &mut Expr) {
        match &mut expr.kind {
            ExprKind::Column(id) => *id = *self.firsts.get(id).unwrap_or(id),
            _ => expr.children_mut().into_iter().for_each(|child| self.replace(child)),
        }
    }
}
