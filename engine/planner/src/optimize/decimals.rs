//! Keeps `numeric` columns that have one scale as decimals, and casts them only where they are used.
//!
//! ```text
//! Aggregate by x                          Project x := d::numeric
//!   Project x := p - coalesce(r, 0)  =>     Aggregate by d
//!                                             Project d := the same, as a decimal
//! ```
//!
//! `coalesce(r, 0)` alone has two scales, and stays as it is.

use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::{Result, Type};

use super::Optimizer;
use super::aggregates::scales::by_scale;
use super::exprs::{definition, inline, take, widened};
use crate::plan::{Branch, ColumnSet, Node, Plan};

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let mut narrower = Narrower { optimizer, casts: Vec::new(), narrowed: ColumnSet::default() };
    narrower.narrow(&mut root.plan);
    narrower.restore(root);
    Ok(())
}

struct Narrower<'a, 'b> {
    optimizer: &'a mut Optimizer<'b>,
    /// Each column that is gone, as a cast of the decimal that took its place.
    casts: Vec<(ColumnId, Expr)>,
    narrowed: ColumnSet,
}

impl Narrower<'_, '_> {
    fn narrow(&mut self, plan: &mut Plan) {
        plan.inputs_mut().into_iter().for_each(|input| self.narrow(input));
        for expr in plan.exprs_mut().into_iter().filter(|expr| self.narrowed.is_read_by(expr)) {
            inline(expr, &self.casts);
            *expr = self.optimizer.simplified(take(expr));
        }
        match &mut plan.node {
            Node::Project { columns, .. } => columns.iter_mut().for_each(|(id, expr)| self.narrow_column(id, expr)),
            Node::Aggregate(aggregate) if aggregate.standing_groups.is_empty() => {
                aggregate.groups.iter_mut().for_each(|(id, key)| self.narrow_column(id, key));
            }
            Node::Union { inputs, columns } => {
                for (position, column) in columns.iter_mut().enumerate() {
                    self.narrow_union(inputs, position, column);
                }
                inputs.iter_mut().for_each(|branch| self.restore(branch));
            }
            Node::With { definition, .. } => self.restore(definition),
            Node::Recursive { seed, step, .. } => [seed, step].into_iter().for_each(|branch| self.restore(branch)),
            _ => {}
        }
    }

    fn decimal(&self, column: ColumnId) -> Option<&Expr> {
        definition(&self.casts, column).and_then(widened)
    }

    fn replace(&mut self, column: ColumnId, ty: Type) -> Column {
        let decimal = self.optimizer.ids.copy(&Column { id: column, ty });
        self.casts.push((column, decimal.expr().cast(&Type::Numeric)));
        self.narrowed.insert(column);
        decimal
    }

    fn narrow_column(&mut self, id: &mut ColumnId, expr: &mut Expr) {
        if let Some(decimal) = self.decimal(*id) {
            // It was only passed on.
            (*id, *expr) = (decimal.as_column().unwrap_or(*id), decimal.clone());
        } else if expr.ty == Type::Numeric
            && !expr.is_volatile()
            && let Some(Ok([decimal])) = by_scale(expr).map(<[Expr; 1]>::try_from)
        {
            (*id, *expr) = (self.replace(*id, decimal.ty.clone()).id, decimal);
        }
    }

    fn narrow_union(&mut self, inputs: &mut [Branch], position: usize, column: &mut Column) -> Option<()> {
        let decimals: Vec<_> =
            inputs.iter().map(|it| self.decimal(it.columns[position]).cloned()).collect::<Option<_>>()?;
        let types = decimals.iter().filter_map(|decimal| decimal.ty.as_decimal());
        let (precision, scale) =
            types.clone().max().filter(|(_, scale)| types.clone().all(|(_, own)| own == *scale))?;
        *column = self.replace(column.id, Type::Decimal { precision, scale });
        for (branch, decimal) in inputs.iter_mut().zip(decimals) {
            branch.columns[position] = self.optimizer.ids.copy(column).id;
            branch.plan.replace_with(|plan| plan.extend(vec![(branch.columns[position], decimal.cast(&column.ty))]));
        }
        Some(())
    }

    /// Computes the `numeric` columns that are taken from `branch`.
    fn restore(&self, branch: &mut Branch) {
        let taken = self.casts.iter().filter(|(id, _)| branch.columns.contains(id));
        branch.plan.replace_with(|plan| plan.extend(taken.cloned().collect()));
    }
}
