//! `MERGE`.

use oribi_functions::{Comparison, Expr, ExprKind};
use oribi_snapshot::TableColumn;
use oribi_types::{Result, bail};

use super::{Effect, WriteBinder, column_positions};
use crate::bind::scope::Clause;
use crate::bind::{Binder, Rows, conditional, literal, predicate};
use crate::plan::JoinKind;
use crate::sql::ast;
use crate::sql::write::{MergeAction, MergeClause};

impl WriteBinder<'_> {
    /// Joins the source to the table, numbers each row by the first clause that applies, and picks that clause's values.
    pub(super) fn merge(
        &self,
        binder: &mut Binder,
        source: &ast::TableWithJoins,
        on: &ast::JoinConstraint,
        clauses: &[MergeClause],
    ) -> Result<Effect> {
        let mut rows = self.scan(binder)?;
        let kind = if clauses.iter().all(|clause| clause.matched) { JoinKind::Inner } else { JoinKind::Right };
        rows.plan = binder.join_to(rows.plan, source, kind, on)?;
        let unmatched = predicate::is_null(rows.attributes[self.columns.len()].expr.clone());
        let (mut choices, mut new_rows) = (Vec::new(), Vec::new());
        for (number, clause) in (1..).zip(clauses) {
            let (condition, values) =
                binder.hiding(usize::from(!clause.matched), |binder| self.merge_clause(binder, &rows, clause))?;
            let side = Expr::compare(Comparison::Equal, unmatched.clone(), Expr::boolean(!clause.matched));
            let chosen = if matches!(clause.action, MergeAction::Nothing) { 0 } else { number };
            choices.push((conditional::choose(side, condition, Expr::boolean(false)), literal::integer(chosen)));
            new_rows.extend(values.map(|values| (number, values)));
        }
        let chosen = binder.computed(case(choices, literal::integer(0)));
        let is_chosen = |number| Expr::compare(Comparison::Equal, chosen.clone(), literal::integer(number));
        rows.plan = binder.keep(rows.plan, Expr::compare(Comparison::NotEqual, chosen.clone(), literal::integer(0)))?;
        let value = |(index, column): (usize, &TableColumn)| {
            let branches = new_rows.iter().map(|(number, values)| (is_chosen(*number), values[index].clone()));
            case(branches.collect(), literal::null(column.ty.clone()))
        };
        let adds = case(
            new_rows.iter().map(|(number, _)| (is_chosen(*number), Expr::boolean(true))).collect(),
            Expr::boolean(false),
        );
        Ok(Effect { values: Some(self.columns.iter().enumerate().map(value).collect()), adds: Some(adds), rows })
    }

    /// A clause's condition, and the row that it adds.
    fn merge_clause(&self, binder: &mut Binder, old: &Rows, clause: &MergeClause) -> Result<(Expr, Option<Vec<Expr>>)> {
        let condition = match &clause.condition {
            Some(condition) => binder.in_clause(Clause::Where, |binder| binder.condition(condition, "WHEN"))?,
            None => Expr::boolean(true),
        };
        let values = match &clause.action {
            MergeAction::Update(assignments) => Some(self.updated(binder, old, assignments)?),
            MergeAction::Insert { columns, values } => {
                let positions = column_positions(&self.target.object.name, &self.columns, columns)?;
                if values.len() > positions.len() {
                    bail!(SyntaxError, "INSERT has more expressions than target columns");
                }
                let given =
                    positions.iter().zip(values).map(|(&index, value)| self.value(binder, index, value.as_ref()));
                let given = given.collect::<Result<_>>()?;
                Some(self.completed(binder, columns, &positions, given)?)
            }
            MergeAction::Delete | MergeAction::Nothing => None,
        };
        Ok((condition, values))
    }
}

fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if branches.is_empty() {
        return otherwise;
    }
    Expr { ty: otherwise.ty.clone(), kind: ExprKind::Case { branches, otherwise: Box::new(otherwise) } }
}
