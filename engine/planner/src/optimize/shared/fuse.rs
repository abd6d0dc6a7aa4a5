//! Makes one plan that has the rows of two which differ only in their scans' columns and filters.

use std::sync::Arc;

use oribi_functions::Expr;
use oribi_snapshot::{Table, TableData};

use crate::optimize::exprs::{any, as_equality, extract};
use crate::optimize::rename::{Renaming, rename_expr};
use crate::plan::{JoinKind, Node, Plan, Scan};

#[derive(Default)]
pub struct Fusion {
    /// From the second plan's columns to the fused plan's, which has the ids of the first.
    pub renaming: Renaming,
    /// What picks each plan's own rows out of the fused plan's.
    pub residuals: [Vec<Expr>; 2],
    /// The filters that were added only so that no row is read which neither plan wants.
    pub either: Vec<Expr>,
    /// The rows of the largest table that is filtered alike in both, and of the largest that is not.
    pub largest_alike: u64,
    pub largest_unlike: u64,
}

impl Fusion {
    pub fn fuse(&mut self, a: &Plan, b: &Plan) -> Option<Plan> {
        match (&a.node, &b.node) {
            (Node::Scan(a), Node::Scan(b)) if is_same_table(&a.table, &b.table) => {
                Some(Node::Scan(self.fuse_scans(a, b)).into())
            }
            (Node::Filter { input: a, predicates }, Node::Filter { input: b, predicates: others }) => {
                let input = self.fuse(a, b)?;
                self.are_same(predicates, others).then(|| input.filter(predicates.clone()))
            }
            (Node::Join(a), Node::Join(b)) if a.kind == b.kind && a.kind != JoinKind::Full => {
                let left = self.fuse(&a.left, &b.left)?;
                let before = self.residuals.each_ref().map(Vec::len);
                let right = self.fuse(&a.right, &b.right)?;
                // Only above an inner join does a filter of the right side say the same as beneath it.
                let can_rise = a.kind == JoinKind::Inner || before == self.residuals.each_ref().map(Vec::len);
                (can_rise && self.are_same(&a.conditions, &b.conditions))
                    .then(|| left.join(a.kind.clone(), right, a.conditions.clone()))
            }
            _ => None,
        }
    }

    pub fn renamed(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        rename_expr(&mut expr, &self.renaming);
        expr
    }

    fn are_same(&self, ours: &[Expr], theirs: &[Expr]) -> bool {
        let is_mirror =
            |a: &Expr, b: &Expr| as_equality(a).is_some_and(|(x, y, nulls)| as_equality(b) == Some((y, x, nulls)));
        let same = |a: &Expr, b: &Expr| a == b || is_mirror(a, b);
        let theirs: Vec<_> = theirs.iter().map(|expr| self.renamed(expr)).collect();
        let includes = |all: &[Expr], some: &[Expr]| some.iter().all(|a| all.iter().any(|b| same(a, b)));
        includes(ours, &theirs) && includes(&theirs, ours)
    }

    fn fuse_scans(&mut self, a: &Scan, b: &Scan) -> Scan {
        let mut fused = a.clone();
        for scanned in &b.columns {
            match a.columns.iter().find(|own| own.field == scanned.field) {
                Some(own) => drop(self.renaming.insert(scanned.column.id, own.column.id)),
                None => fused.columns.push(scanned.clone()),
            }
        }
        let mut theirs: Vec<_> = b.filters.iter().map(|filter| self.renamed(filter)).collect();
        let ours = extract(&mut fused.filters, |filter| !theirs.contains(filter));
        theirs.retain(|filter| !fused.filters.contains(filter));
        let largest =
            if ours.is_empty() && theirs.is_empty() { &mut self.largest_alike } else { &mut self.largest_unlike };
        *largest = a.table.rows().max(*largest);
        if !ours.is_empty() && !theirs.is_empty() {
            let either = any(vec![Expr::all(ours.clone()), Expr::all(theirs.clone())]);
            fused.filters.push(either.clone());
            self.either.push(either);
        }
        self.residuals[0].extend(ours);
        self.residuals[1].extend(theirs);
        fused
    }
}

fn is_same_table(a: &Arc<Table>, b: &Arc<Table>) -> bool {
    let same_files = matches!((&a.data, &b.data), (TableData::Files(a), TableData::Files(b)) if Arc::ptr_eq(a, b));
    Arc::ptr_eq(a, b) || same_files && a.columns == b.columns
}
