//! `INSERT ... ON CONFLICT`, as an outer join from the proposed rows to the table on one of its keys.

use itertools::Itertools;
use oribi_functions::{Comparison, Expr};
use oribi_snapshot::Unique;
use oribi_types::{Error, Result, bail, error};

use super::{Effect, WriteBinder, column_positions};
use crate::bind::deferred::join;
use crate::bind::scope::{Clause, Range};
use crate::bind::{Attribute, Binder, Operand, Rows, conditional, literal, predicate};
use crate::plan::{JoinKind, Plan, SortKey};
use crate::sql::write::{Arbiter, OnConflict};

impl WriteBinder<'_> {
    pub(super) fn upsert(
        &self,
        binder: &mut Binder,
        plan: Plan,
        mut values: Vec<Expr>,
        clause: &OnConflict,
    ) -> Result<Effect> {
        let Some(unique) = self.arbiter(&clause.arbiter)? else { return Ok(self.insert(binder, plan, values)) };
        let key = self.table.positions(&unique.columns);
        let mut plan = self.settled(binder, plan, &mut values)?;
        if clause.assignments.is_empty() {
            plan = first_of_each(binder, plan, key.iter().map(|&index| values[index].clone()).collect())?;
        }
        let old = self.scan(binder)?;
        let equal = |&index: &usize| {
            let sides = [&old.attributes[index].expr, &values[index]];
            binder.operator("=", sides.map(|expr| Operand { expr: expr.clone(), at: 1 }).into(), 1)
        };
        let conditions = key.iter().map(equal).collect::<Result<_>>()?;
        let is_new = predicate::is_null(old.attributes[self.columns.len()].expr.clone());
        let mut rows = Rows { plan: join(JoinKind::Right, old.plan, plan, conditions, false), ..old };
        if clause.assignments.is_empty() {
            let rows = Rows { plan: binder.keep(rows.plan, is_new)?, attributes: Vec::new() };
            return Ok(Effect { rows, adds: None, values: Some(values) });
        }
        let named = self.columns.iter().zip(&values).map(|(column, value)| Attribute::new(&column.name, value.clone()));
        binder.level().ranges.push(Range::new("excluded", named.collect()));
        if let Some(filter) = &clause.filter {
            let filter = binder.in_clause(Clause::Where, |binder| binder.condition(filter, "WHERE"))?;
            rows.plan = binder.keep(rows.plan, conditional::choose(is_new.clone(), Expr::boolean(true), filter))?;
        }
        let updated = self.updated(binder, &rows, &clause.assignments)?;
        binder.level().ranges.pop();
        let choose = |(new, updated): (Expr, Expr)| conditional::choose(is_new.clone(), new.cast(&updated.ty), updated);
        Ok(Effect { rows, adds: None, values: Some(values.into_iter().zip(updated).map(choose).collect()) })
    }

    /// The key on which rows conflict, if the table has any.
    fn arbiter(&self, arbiter: &Arbiter) -> Result<Option<&Unique>> {
        let (table, uniques) = (&self.target.object.name, &self.table.uniques);
        match arbiter {
            Arbiter::Any if uniques.len() > 1 => {
                let error = Error::unsupported("ON CONFLICT without columns, on a table with several keys,");
                Err(error.with_hint("Name the columns of one key."))
            }
            Arbiter::Any => Ok(uniques.first()),
            Arbiter::Constraint(name) => match uniques.iter().find(|unique| unique.name == *name) {
                None if self.table.has_constraint(name) => {
                    bail!(WrongObjectType, "constraint in ON CONFLICT clause has no associated index")
                }
                None => bail!(UndefinedObject, "constraint \"{name}\" for table \"{table}\" does not exist"),
                found => Ok(found),
            },
            Arbiter::Columns(names) => {
                let named = column_positions(table, &self.columns, names)?.into_iter().sorted();
                let fits =
                    |unique: &&Unique| self.table.positions(&unique.columns).into_iter().sorted().eq(named.clone());
                let message = "there is no unique or exclusion constraint matching the ON CONFLICT specification";
                uniques.iter().find(fits).map(Some).ok_or_else(|| error!(InvalidColumnReference, "{message}"))
            }
        }
    }
}

/// Leaves out the rows that repeat the key of an earlier one. A key with a NULL repeats none.
fn first_of_each(binder: &mut Binder, plan: Plan, key: Vec<Expr>) -> Result<Plan> {
    let is_whole = Expr::all(key.iter().map(|part| predicate::not(predicate::is_null(part.clone()))).collect());
    let (plan, place) = binder.numbered(plan, "row_number", Vec::new(), Vec::new())?;
    let order = vec![SortKey { expr: place, descending: false, nulls_first: false }];
    let (plan, number) = binder.numbered(plan, "row_number", key, order)?;
    let is_first = Expr::compare(Comparison::Equal, number, literal::bigint(1));
    binder.keep(plan, conditional::choose(is_whole, is_first, Expr::boolean(true)))
}
