//! An expression of one column, evaluated once for each value that the column can have.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use oribi_functions::{ColumnId, Expr, ExprKind};
use oribi_types::Layout;

use super::{Truth, Vectorised, keep_true};
use crate::data::{Bounds, Column, Data, Interner, Ints, Offset, Rows, Vector};
use crate::query::{PerThread, Query};

/// The widest range of integers worth a table: beyond it, look-ups miss the CPU's cache.
const MAX_RANGE: u64 = 1 << 17;
/// A table this small is cheaper than deciding whether it pays.
const TINY_TABLE: usize = 32;

pub(super) struct Tabulated {
    pub input: ColumnId,
    vectorised: Vectorised,
    last: PerThread<Option<Attempt>>,
}

/// The result for each code of a column.
pub(super) struct Table {
    results: Arc<Vector>,
    truth: OnceLock<Truth>,
}

/// What the codes of a column stand for.
enum Domain {
    Range(Bounds, Layout),
    Entries(ArrayRef),
}

struct Attempt {
    domain: Domain,
    /// Rows seen in this domain. A table is made once it costs less than they did.
    rows: usize,
    /// `Some(None)` if some value raised an error, which rows that do not have it must not see.
    table: Option<Option<Arc<Table>>>,
}

impl Tabulated {
    pub fn new(query: &Arc<Query>, expr: &Expr) -> Option<Tabulated> {
        let &[input] = expr.columns().as_slice() else { return None };
        (!expr.is_volatile() && !costs_by_value(expr)).then(|| Tabulated {
            input,
            vectorised: Vectorised::new(query, expr.clone()),
            last: PerThread::new(query.threads()),
        })
    }

    pub fn expr(&self) -> &Expr {
        &self.vectorised.expr
    }

    pub fn column(&self, input: &Column) -> Option<Column> {
        let table = self.table(input)?;
        Some(Column { vector: table.results.clone(), rows: Rows::At(codes(input).positions()) })
    }

    /// The table for the [`codes`] of `input`, if it has few enough.
    pub fn table(&self, input: &Column) -> Option<Arc<Table>> {
        let (domain, cost) = match (&input.vector.data, &input.rows) {
            (Data::Ints(ints, layout), _) if ints.bounds.span < MAX_RANGE => {
                (Domain::Range(ints.bounds, *layout), ints.bounds.span as usize * 2)
            }
            (Data::Dictionary(_, entries), _) => (Domain::Entries(entries.clone()), entries.len()),
            // A small join table is a dictionary too, whose codes are its row numbers.
            (Data::Array(values), Rows::At(_)) => (Domain::Entries(values.clone()), values.len() * 2),
            _ => return None,
        };
        let mut last = self.last.mine();
        last.take_if(|attempt| !attempt.domain.is_same(&domain));
        let attempt = last.get_or_insert(Attempt { domain, rows: 0, table: None });
        attempt.rows += input.len();
        if attempt.table.is_none() && cost <= attempt.rows.max(TINY_TABLE) {
            attempt.table = Some(self.tabulate(&attempt.domain));
        }
        attempt.table.clone().flatten()
    }

    fn tabulate(&self, domain: &Domain) -> Option<Arc<Table>> {
        let values = match domain {
            Domain::Range(bounds, layout) => {
                Ints::from_codes(&(0..=bounds.max_code()).collect::<Vec<_>>(), *bounds).to_array(*layout)
            }
            Domain::Entries(entries) => entries.clone(),
        };
        let results = self.vectorised.evaluate(values.len(), &|_| values.clone()).ok()?;
        let data = if self.expr().ty.layout() == Layout::Text {
            let mut interner = Interner::default();
            let ids = interner.intern(&results.into());
            interner.into_text(&ids)
        } else {
            Data::narrowed(results)
        };
        Some(Arc::new(Table { results: Arc::new(Vector { data, resident: false }), truth: OnceLock::new() }))
    }
}

/// Whether the column gives the size of some result. A value that no selected row has could then take gigabytes.
fn costs_by_value(expr: &Expr) -> bool {
    let is_sized = matches!(&expr.kind, ExprKind::Call(function, arguments)
        if arguments.iter().enumerate().any(|(index, size)| function.is_sized_by(index) && !size.columns().is_empty()));
    is_sized || expr.children().into_iter().any(costs_by_value)
}

/// The positions of a column's rows in its [`Table`].
pub(super) fn codes(column: &Column) -> Ints {
    column.codes().unwrap_or_else(|| {
        let Rows::At(positions) = &column.rows else { unreachable!("only selected rows of an array have a table") };
        Ints { offsets: u32::wrap(positions.clone()), bounds: Bounds::numbering(column.vector.data.len(), false) }
    })
}

impl Domain {
    fn is_same(&self, other: &Domain) -> bool {
        match (self, other) {
            (Domain::Range(bounds, _), Domain::Range(other, _)) => bounds == other,
            (Domain::Entries(entries), Domain::Entries(other)) => Arc::ptr_eq(entries, other),
            _ => false,
        }
    }
}

impl Table {
    pub fn truth(&self) -> &Truth {
        self.truth.get_or_init(|| {
            let mut listed = vec![1; self.results.data.len()];
            keep_true(&self.results.data, &mut listed);
            Truth::of(listed)
        })
    }
}
