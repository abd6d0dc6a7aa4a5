//! Rewrites expressions over the rows that go into an aggregate as expressions over its groups.

use foldhash::{HashMap, HashSet};
use oribi_functions::{ColumnId, Expr};

use super::deferred::Deferred;
use super::twins::Twins;
use crate::plan::{ColumnSet, Plan};

pub struct Regrouping<'a> {
    pub replacements: HashMap<Expr, Expr>,
    /// Whether anything but a column is replaced.
    matches_expressions: bool,
    ungrouped: ColumnSet,
    twins: &'a Twins,
    visited: HashSet<ColumnId>,
}

impl<'a> Regrouping<'a> {
    /// Each of `keys` becomes the next of `values`, and no column of `ungrouped` may be left.
    pub fn new(keys: &[Expr], values: &[Expr], ungrouped: ColumnSet, twins: &'a Twins) -> Self {
        // A constant is a key only where `GROUP BY` points at it. Of equal keys, the first counts.
        let pairs = keys.iter().zip(values).filter(|(key, _)| key.as_literal().is_none()).rev();
        let replacements = pairs.map(|(key, value)| (twins.canonical(key).into_owned(), value.clone())).collect();
        let matches_expressions = keys.iter().any(|key| key.as_column().is_none());
        Regrouping { replacements, matches_expressions, ungrouped, twins, visited: HashSet::default() }
    }

    /// Fails with a column that is neither grouped nor aggregated.
    pub fn rewrite(&mut self, expr: &mut Expr, deferred: &mut HashMap<ColumnId, Deferred>) -> Result<(), ColumnId> {
        let column = expr.as_column();
        if (self.matches_expressions || column.is_some())
            && let Some(replacement) = self.replacements.get(&*self.twins.canonical(expr))
        {
            *expr = replacement.clone();
            return Ok(());
        }
        let Some(id) = column else {
            return expr.children_mut().into_iter().try_for_each(|child| self.rewrite(child, deferred));
        };
        if self.ungrouped.contains(id) {
            return Err(id);
        }
        if self.visited.insert(id)
            && let Some(mut source) = deferred.remove(&id)
        {
            source.inputs().into_iter().try_for_each(|input| self.rewrite(input, deferred))?;
            if let Deferred::Subquery { plan, .. } = &mut source {
                self.rewrite_plan(plan, deferred)?;
            }
            deferred.insert(id, source);
        }
        Ok(())
    }

    fn rewrite_plan(&mut self, plan: &mut Plan, deferred: &mut HashMap<ColumnId, Deferred>) -> Result<(), ColumnId> {
        plan.exprs_mut().into_iter().try_for_each(|expr| self.rewrite(expr, deferred))?;
        plan.inputs_mut().into_iter().try_for_each(|input| self.rewrite_plan(input, deferred))
    }
}
