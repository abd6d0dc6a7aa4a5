//! Sets of columns.

use oribi_functions::{ColumnId, Expr};

/// A bitmap over the ids of one statement, which are small and dense.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnSet(Vec<u64>);

impl ColumnSet {
    /// Whether the column was new to the set.
    pub fn insert(&mut self, column: ColumnId) -> bool {
        let (word, bit) = position(column);
        if self.0.len() <= word {
            self.0.resize(word + 1, 0);
        }
        let added = self.0[word] & bit == 0;
        self.0[word] |= bit;
        added
    }

    pub fn contains(&self, column: ColumnId) -> bool {
        let (word, bit) = position(column);
        self.0.get(word).is_some_and(|bits| bits & bit != 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = ColumnId> {
        let words = self.0.iter().zip((0..).step_by(64)).filter(|(bits, _)| **bits != 0);
        words.flat_map(|(bits, first)| {
            (0..64).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| ColumnId(first + bit))
        })
    }

    pub fn intersects(&self, other: &ColumnSet) -> bool {
        self.0.iter().zip(&other.0).any(|(ours, theirs)| ours & theirs != 0)
    }

    /// Adds the columns that `expr` reads.
    pub fn add_reads(&mut self, expr: &Expr) {
        expr.walk(&mut |part| self.extend(part.as_column()));
    }

    /// Whether `expr` reads any of these columns.
    pub fn is_read_by(&self, expr: &Expr) -> bool {
        reads_any(expr, &|column| self.contains(column))
    }

    /// Whether `expr` reads only these columns.
    pub fn covers(&self, expr: &Expr) -> bool {
        !reads_any(expr, &|column| !self.contains(column))
    }
}

fn position(column: ColumnId) -> (usize, u64) {
    (column.0 as usize / 64, 1 << (column.0 % 64))
}

fn reads_any(expr: &Expr, wanted: &dyn Fn(ColumnId) -> bool) -> bool {
    match expr.as_column() {
        Some(column) => wanted(column),
        None => expr.children().into_iter().any(|child| reads_any(child, wanted)),
    }
}

impl Extend<ColumnId> for ColumnSet {
    fn extend<I: IntoIterator<Item = ColumnId>>(&mut self, columns: I) {
        for column in columns {
            self.insert(column);
        }
    }
}

impl FromIterator<ColumnId> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(columns: I) -> Self {
        let mut set = ColumnSet::default();
        set.extend(columns);
        set
    }
}
