//! Puts in parameters, folds constants, and brings expressions to the forms that later passes look for.
//!
//! ```text
//! NOT ($1 + 1 >= a::bigint)   =>   a > 8
//! ```

mod compare;
mod logic;

use std::sync::Arc;

use oribi_functions::{Context, Evaluator, Expr, ExprKind, syntax};
use oribi_types::column::value_at;
use oribi_types::{Result, Value, error};

use super::Optimizer;
use super::exprs::{is_lazy, null, take};
use crate::plan::Branch;

pub(super) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let mut outcome = Ok(());
    root.plan.walk_mut(&mut |plan| {
        for expr in plan.exprs_mut() {
            if outcome.is_ok() {
                outcome = optimizer.simplify_node(expr, true);
            }
        }
    });
    outcome
}

/// The value of an expression that reads no column.
pub fn evaluate(expr: &Expr, context: &Arc<dyn Context>) -> Result<Value> {
    let values = Evaluator::new(expr, context)?.evaluate(1, &|_| unreachable!("a constant reads no column"))?;
    Ok(value_at(&values, 0))
}

impl Optimizer<'_> {
    /// Simplifies an expression that a rewrite made. A constant that fails is left to fail if a row reaches it.
    pub(super) fn simplified(&self, mut expr: Expr) -> Expr {
        // Parameters are gone by now, and nothing else fails off the certain path.
        self.simplify_node(&mut expr, false).ok();
        expr
    }

    /// As in PostgreSQL, a constant that fails is an error at once if it is `certain` to be evaluated for each row.
    fn simplify_node(&self, expr: &mut Expr, certain: bool) -> Result<()> {
        match expr.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) => return Ok(()),
            ExprKind::Parameter(index) => {
                let missing = || error!(UndefinedParameter, "there is no parameter ${}", index + 1);
                expr.kind = ExprKind::Literal(self.parameters.get(index).ok_or_else(missing)?.clone());
                return Ok(());
            }
            _ => {}
        }
        let lazy = is_lazy(expr);
        let mut constant = true;
        for (position, child) in expr.children_mut().into_iter().enumerate() {
            self.simplify_node(child, certain && (position == 0 || !lazy))?;
            constant &= child.as_literal().is_some();
        }
        if constant && !expr.is_volatile() {
            match evaluate(expr, self.context) {
                Ok(value) => expr.kind = ExprKind::Literal(value),
                Err(error) if certain => return Err(error),
                Err(_) => {}
            }
        } else {
            *expr = self.rewrite(take(expr));
        }
        Ok(())
    }

    /// Rewrites one node, whose children are already simple.
    fn rewrite(&self, Expr { kind, ty }: Expr) -> Expr {
        let is_null = |expr: &Expr| expr.as_literal().is_some_and(Value::is_null);
        match kind {
            ExprKind::And(terms) => logic::and(terms),
            ExprKind::Or(terms) => logic::or(terms),
            ExprKind::Not(input) => logic::negate(*input),
            ExprKind::Case { branches, otherwise } => logic::case(branches, *otherwise, ty),
            ExprKind::Coalesce(list) => logic::coalesce(list, ty),
            ExprKind::Compare(comparison, left, right) => compare::compare(comparison, *left, *right, self.context),
            ExprKind::InList { input, values } => compare::in_list(*input, values, self.context),
            ExprKind::Cast { input, .. } if input.ty == ty => *input,
            ExprKind::Arithmetic(_, left, right) if is_null(&left) || is_null(&right) => null(ty),
            kind => {
                let expr = Expr { kind, ty };
                syntax::simplify_quantified(&expr).map_or(expr, |list| self.rewrite(list))
            }
        }
    }
}
