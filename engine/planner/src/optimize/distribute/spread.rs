//! Which nodes hold a plan's rows.

use oribi_functions::{ColumnId, Expr};

use crate::plan::Plan;

#[derive(Clone, Debug, PartialEq)]
pub enum Spread {
    /// The coordinator has them all.
    Single,
    /// Each is on some one worker.
    Scattered,
    /// Each is on the worker that its keys hash to. For each key, the columns that hold it.
    Hashed(Vec<Vec<ColumnId>>),
}

pub struct Placed {
    pub plan: Plan,
    pub spread: Spread,
}

impl Placed {
    pub fn into_slot(self, slot: &mut Plan) -> Spread {
        *slot = self.plan;
        self.spread
    }
}

impl Spread {
    /// A hash is of no use once one of its keys is in no column.
    pub fn hashed(keys: impl Iterator<Item = Vec<ColumnId>>) -> Spread {
        let keys: Vec<_> = keys.collect();
        if keys.is_empty() || keys.iter().any(Vec::is_empty) { Spread::Scattered } else { Spread::Hashed(keys) }
    }

    /// The spread of rows that have only the second column of each pair, with the values of the first.
    pub fn renamed(&self, pairs: impl Iterator<Item = (ColumnId, ColumnId)> + Clone) -> Spread {
        let Spread::Hashed(keys) = self else { return self.clone() };
        let renamed = |key: &Vec<_>| pairs.clone().filter(|(from, _)| key.contains(from)).map(|(_, to)| to).collect();
        Spread::hashed(keys.iter().map(renamed))
    }

    /// The spread after a projection or grouping that gives `columns`.
    pub fn through(&self, columns: &[(ColumnId, Expr)]) -> Spread {
        self.renamed(columns.iter().filter_map(|(id, expr)| Some((expr.as_column()?, *id))))
    }

    /// For each key of the hash, its position in `keys`, if all are there.
    pub fn positions_in(&self, keys: &[Expr]) -> Option<Vec<usize>> {
        let Spread::Hashed(hashed) = self else { return None };
        let position = |held: &Vec<_>| keys.iter().position(|key| key.as_column().is_some_and(|id| held.contains(&id)));
        hashed.iter().map(position).collect()
    }

    /// Whether rows with equal `keys` are sure to be on one node.
    pub fn is_together_by(&self, keys: &[Expr]) -> bool {
        *self == Spread::Single || self.positions_in(keys).is_some()
    }
}
