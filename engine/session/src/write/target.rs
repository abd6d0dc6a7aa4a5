//! A table as its writers see it: plain data, bound by the session, with which any node can check and store rows.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::kernels::cmp::distinct;
use oribi_functions::{ColumnId, Context, Expr, cast, comparable};
use oribi_planner::bind::Row;
use oribi_snapshot::{Column, Managed, Object};
use oribi_types::{Error, Result, Type, error};
use serde::{Deserialize, Serialize};

use super::constraints::{Constraints, RowValue, Rules, Violation};
use super::files;
use crate::job::Job;

#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub table: Managed,
    pub folder_url: String,
    rules: Rules,
    /// For each column whose declared type rounds its values.
    rounding: Vec<(usize, Expr)>,
}

/// Lets into a table only what it may hold.
pub struct Gate {
    columns: Vec<Column>,
    constraints: Constraints,
    rounding: Vec<(usize, RowValue)>,
    context: Arc<dyn Context>,
}

impl Target {
    pub fn new(job: &Job, object: &Object) -> Result<Target> {
        let table = object.as_managed().ok_or_else(|| Error::internal("a write to what is not a managed table"))?;
        let mut rounding = Vec::new();
        for (index, column) in table.columns.iter().enumerate().filter(|(_, column)| column.rounding.is_some()) {
            let value = oribi_functions::Column { id: ColumnId(index as u32), ty: column.ty.clone() }.expr();
            rounding.push((index, Row::empty(&job.catalog(), &job.context).rounded(value, column)?));
        }
        let (folder_url, rules) = (files::folder_url(job.transaction, object.oid)?, Rules::new(job, object)?);
        Ok(Target { table: table.clone(), folder_url, rules, rounding })
    }

    /// Whether storing values of these types may need the session, as the name of a `regclass` does.
    pub fn asks_session(&self, types: &[Type]) -> bool {
        self.rules.asks_session() || self.table.types().iter().chain(types).any(|ty| ty.printed() != *ty)
    }

    pub fn gate(&self, context: &Arc<dyn Context>) -> Result<Gate> {
        let rounding = self.rounding.iter().map(|(index, rounded)| Ok((*index, RowValue::new(rounded, context)?)));
        Ok(Gate {
            columns: self.table.columns.clone(),
            constraints: Constraints::new(self.rules.clone(), context)?,
            rounding: rounding.collect::<Result<_>>()?,
            context: context.clone(),
        })
    }
}

impl Gate {
    /// New rows, whose columns have `types`, as the table stores them.
    pub fn admit(&self, rows: usize, columns: &[ArrayRef], types: &[Type]) -> Result<Vec<ArrayRef>, Violation> {
        let stored = |((array, ty), column)| self.stored(array, ty, column);
        let mut columns: Vec<_> = columns.iter().zip(types).zip(&self.columns).map(stored).collect::<Result<_, _>>()?;
        for (index, rounded) in &self.rounding {
            columns[*index] = rounded.of(rows, &columns)?;
        }
        self.constraints.check(rows, &columns).map(|()| columns)
    }

    fn stored(&self, array: &ArrayRef, ty: &Type, column: &Column) -> Result<ArrayRef, Violation> {
        if *ty == column.ty {
            return Ok(array.clone());
        }
        let stored = cast(array, ty, &column.ty, false, &self.context)?;
        if column.inferred_scale && *ty == Type::Numeric {
            let kept = comparable(&cast(&stored, &column.ty, ty, false, &self.context)?, ty)?;
            let rounded = distinct(&kept, &comparable(array, ty)?).map_err(Error::from)?;
            if let row @ Some(_) = rounded.values().set_indices().next() {
                let error = error!(
                    NumericValueOutOfRange,
                    "column \"{}\" of type {} would round a value", column.name, column.ty
                )
                .with_detail("It took its scale from the query that created its table.")
                .with_hint("Give it the type that it should have with ALTER TABLE ... ALTER COLUMN ... TYPE.");
                return Err(Violation { row, error });
            }
        }
        Ok(stored)
    }
}
