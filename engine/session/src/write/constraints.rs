//! What each new row of a table must satisfy.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use oribi_functions::{ColumnId, Context, Evaluator, Expr};
use oribi_planner::bind;
use oribi_snapshot::{Check, Column, Managed, Object, Oid};
use oribi_types::{Error, Result, error};
use serde::{Deserialize, Serialize};

use crate::ddl::Within;
use crate::job::Job;

/// An expression over a row, whose columns are numbered by position.
pub struct RowValue(Evaluator);

/// A table's constraints, bound.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rules {
    table: String,
    /// The position and name of each column that is `NOT NULL`.
    required: Vec<(usize, String)>,
    checks: Vec<(String, Expr)>,
}

/// [`Rules`], ready to be applied.
pub struct Constraints {
    rules: Rules,
    conditions: Vec<RowValue>,
}

/// An error, with the row of the batch that caused it where that is known.
pub struct Violation {
    pub row: Option<usize>,
    pub error: Error,
}

impl From<Error> for Violation {
    fn from(error: Error) -> Violation {
        Violation { row: None, error }
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Error {
        violation.error
    }
}

impl RowValue {
    pub fn new(expr: &Expr, context: &Arc<dyn Context>) -> Result<RowValue> {
        Evaluator::new(expr, context).map(RowValue)
    }

    pub fn of(&self, rows: usize, columns: &[ArrayRef]) -> Result<ArrayRef> {
        self.0.evaluate(rows, &|id| columns[id.0 as usize].clone())
    }
}

/// The value of a column that a write leaves out, if it is not simply NULL.
pub fn default_of(job: &Job, table: Oid, column: &Column) -> Result<Option<Expr>> {
    let catalog = Within { catalog: &job.catalog(), object: table };
    bind::Row::empty(&catalog, &job.context).default(column)
}

impl Rules {
    pub fn new(job: &Job, object: &Object) -> Result<Rules> {
        let (mut required, mut checks) = (Vec::new(), Vec::new());
        if let Some(table) = object.as_managed() {
            let columns = table.columns.iter().enumerate().filter(|(_, column)| !column.nullable);
            required.extend(columns.map(|(index, column)| (index, column.name.clone())));
            for check in &table.checks {
                checks.push((check.name.clone(), condition(job, object.oid, table, check)?));
            }
        }
        Ok(Rules { table: object.name.clone(), required, checks })
    }

    pub fn asks_session(&self) -> bool {
        self.checks.iter().any(|(_, condition)| condition.asks_session())
    }
}

impl Constraints {
    pub fn new(rules: Rules, context: &Arc<dyn Context>) -> Result<Constraints> {
        let conditions = rules.checks.iter().map(|(_, condition)| RowValue::new(condition, context));
        Ok(Constraints { conditions: conditions.collect::<Result<_>>()?, rules })
    }

    pub fn check(&self, rows: usize, columns: &[ArrayRef]) -> Result<(), Violation> {
        let Rules { table, required, checks } = &self.rules;
        for (index, name) in required.iter().filter(|(index, _)| columns[*index].null_count() > 0) {
            if let row @ Some(_) = (0..rows).find(|&row| columns[*index].is_null(row)) {
                let error = error!(
                    NotNullViolation,
                    "null value in column \"{name}\" of relation \"{table}\" violates not-null constraint"
                );
                return Err(Violation { row, error });
            }
        }
        for ((name, _), condition) in checks.iter().zip(&self.conditions) {
            if let row @ Some(_) =
                condition.of(rows, columns)?.as_boolean().iter().position(|holds| holds == Some(false))
            {
                let error =
                    error!(CheckViolation, "new row for relation \"{table}\" violates check constraint \"{name}\"");
                return Err(Violation { row, error });
            }
        }
        Ok(())
    }
}

/// Binds a check under the names that it was written with, and then points it at the columns as they now lie.
fn condition(job: &Job, oid: Oid, table: &Managed, check: &Check) -> Result<Expr> {
    let position = |key: &String| table.columns.iter().position(|column| column.key == *key);
    let positions: Vec<_> = check.columns.iter().filter_map(|column| position(&column.key)).collect();
    let all = table.table_columns();
    let mut columns: Vec<_> = positions.iter().map(|&index| all[index].clone()).collect();
    columns.iter_mut().zip(&check.columns).for_each(|(column, written)| column.name.clone_from(&written.name));
    let catalog = Within { catalog: &job.catalog(), object: oid };
    let row = bind::Row { table: &check.table, columns: &columns, catalog: &catalog, context: &job.context };
    let mut condition = row.check(&check.condition)?;
    bind::renumber(&mut condition, &|id| ColumnId(positions[id.0 as usize] as u32));
    Ok(condition)
}
