//! `INSERT ... ON CONFLICT`, as an outer join from the proposed rows to the table on its keys.

use std::slice;

use itertools::Itertools;
use oribi_functions::{Comparison, Expr};
use oribi_snapshot::Unique;
use oribi_types::{Result, bail, error};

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
        let uniques = self.arbiters(&clause.arbiter)?;
        let Some(unique) = uniques.first() else { return Ok(self.insert(binder, plan, values)) };
        let plan = self.settled(binder, plan, &mut values)?;
        if clause.assignments.is_empty() {
            let rows = Rows { plan: self.without_conflicts(binder, plan, &values, uniques)?, attributes: Vec::new() };
            return Ok(Effect { rows, adds: None, values: Some(values) });
        }
        let (mut rows, is_new) = self.with_old_rows(binder, plan, &values, unique)?;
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

    /// Joins each proposed row to the table's row with its key, and gives the test for having none.
    fn with_old_rows(&self, binder: &mut Binder, plan: Plan, values: &[Expr], unique: &Unique) -> Result<(Rows, Expr)> {
        let old = self.scan(binder)?;
        let equal = |index: usize| {
            let sides = [&old.attributes[index].expr, &values[index]];
            binder.operator("=", sides.map(|expr| Operand { expr: expr.clone(), at: 1 }).into(), 1)
        };
        let conditions = self.table.positions(&unique.columns).into_iter().map(equal).collect::<Result<_>>()?;
        let is_new = predicate::is_null(old.attributes[self.columns.len()].expr.clone());
        Ok((Rows { plan: join(JoinKind::Right, old.plan, plan, conditions, false), ..old }, is_new))
    }

    /// Leaves out the rows that have a key of the table's, or of an earlier row that is sure to be added.
    ///
    /// If the rest have no key in common, they are those that adding one at a time would leave. With one key they
    /// never have; with several, the statement then fails as a plain `INSERT` would.
    fn without_conflicts(&self, binder: &mut Binder, plan: Plan, values: &[Expr], uniques: &[Unique]) -> Result<Plan> {
        let (mut plan, place) = binder.numbered(plan, "row_number", Vec::new(), Vec::new())?;
        let (mut keys, depth) = (Vec::new(), binder.scope.levels.len());
        for unique in uniques {
            // Each scan opens a level, and `RETURNING` needs one.
            binder.scope.levels.truncate(depth);
            let (rows, is_new) = self.with_old_rows(binder, plan, values, unique)?;
            plan = binder.keep(rows.plan, is_new)?;
            keys.push(self.table.positions(&unique.columns).into_iter().map(|index| values[index].clone()).collect());
        }
        let (plan, is_sure) = leads(binder, plan, &keys, &place)?;
        let (plan, is_kept) =
            if keys.len() > 1 { leads(binder, plan, &keys, &predicate::not(is_sure))? } else { (plan, is_sure) };
        binder.keep(plan, is_kept)
    }

    /// The keys on which rows conflict.
    fn arbiters(&self, arbiter: &Arbiter) -> Result<&[Unique]> {
        let (table, uniques) = (&self.target.object.name, &self.table.uniques);
        match arbiter {
            Arbiter::Any => Ok(uniques),
            Arbiter::Constraint(name) => match uniques.iter().find(|unique| unique.name == *name) {
                None if self.table.has_constraint(name) => {
                    bail!(WrongObjectType, "constraint in ON CONFLICT clause has no associated index")
                }
                None => bail!(UndefinedObject, "constraint \"{name}\" for table \"{table}\" does not exist"),
                Some(found) => Ok(slice::from_ref(found)),
            },
            Arbiter::Columns(names) => {
                let named = column_positions(table, &self.columns, names)?.into_iter().sorted();
                let fits =
                    |unique: &&Unique| self.table.positions(&unique.columns).into_iter().sorted().eq(named.clone());
                let message = "there is no unique or exclusion constraint matching the ON CONFLICT specification";
                uniques
                    .iter()
                    .find(fits)
                    .map(slice::from_ref)
                    .ok_or_else(|| error!(InvalidColumnReference, "{message}"))
            }
        }
    }
}

/// The test that no row with one of a row's keys comes before it in `order`. A key with a NULL is no other row's.
fn leads(binder: &mut Binder, mut plan: Plan, keys: &[Vec<Expr>], order: &Expr) -> Result<(Plan, Expr)> {
    let mut tests = Vec::new();
    for key in keys {
        let is_whole = Expr::all(key.iter().map(|part| predicate::not(predicate::is_null(part.clone()))).collect());
        let order = vec![SortKey { expr: order.clone(), descending: false, nulls_first: false }];
        let rank;
        (plan, rank) = binder.numbered(plan, "rank", key.clone(), order)?;
        let is_first = Expr::compare(Comparison::Equal, rank, literal::bigint(1));
        tests.push(conditional::choose(is_whole, is_first, Expr::boolean(true)));
    }
    Ok((plan, Expr::all(tests)))
}
