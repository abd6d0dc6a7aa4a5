//! `CASE`, `COALESCE`, `NULLIF`, `GREATEST` and `LEAST`.

use oribi_functions::{Expr, ExprKind};
use oribi_types::{Result, Type, bail, error};

use super::common_type::check_comparable;
use super::scope::Used;
use super::{Binder, Operand, literal, overload, predicate, syntax};
use crate::sql::ast;

/// `CASE WHEN condition THEN then ELSE otherwise END`.
pub fn choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    Expr {
        ty: otherwise.ty.clone(),
        kind: ExprKind::Case { branches: vec![(condition, then)], otherwise: Box::new(otherwise) },
    }
}

impl Binder<'_> {
    pub(super) fn case(
        &mut self,
        subject: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
        at: usize,
    ) -> Result<Expr> {
        let since = self.uses.len();
        let subject = match subject {
            Some(subject) => self
                .operand(subject)
                .and_then(|subject| self.resolved(subject))
                .map(|subject| Some(self.once(subject)))?,
            None => None,
        };
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for arm in arms {
            let condition = match &subject {
                Some(subject) => {
                    let operands = vec![Operand { expr: self.copy(subject)?, at }, self.operand(&arm.condition)?];
                    self.operator("=", operands, syntax::operator_position(&arm.condition))?
                }
                None => self.condition(&arm.condition, "CASE/WHEN")?,
            };
            results.push(self.branch_operand(&arm.result, &conditions, Some(&condition))?);
            conditions.push(condition);
        }
        let otherwise = otherwise.map(|otherwise| self.branch_operand(otherwise, &conditions, None)).transpose()?;
        // PostgreSQL gives the `ELSE` the first say in the type.
        results.insert(0, otherwise.unwrap_or(Operand { expr: literal::null(Type::Unknown), at }));
        self.forbid_sets(since, "CASE")?;
        let (mut results, ty) = self.unify(results, "CASE")?;
        let otherwise = Box::new(results.remove(0));
        Ok(Expr { kind: ExprKind::Case { branches: conditions.into_iter().zip(results).collect(), otherwise }, ty })
    }

    fn branch_operand(&mut self, branch: &ast::Expr, skipped: &[Expr], condition: Option<&Expr>) -> Result<Operand> {
        let taken = self.guard_column();
        let operand = self.operand(branch)?;
        self.guard(&operand.expr, &taken, skipped, condition)?;
        Ok(operand)
    }

    fn coalesce(&mut self, arguments: &[&ast::Expr]) -> Result<Expr> {
        let since = self.uses.len();
        let (mut operands, mut taken) = (Vec::new(), Vec::new());
        for argument in arguments {
            taken.push(self.guard_column());
            operands.push(self.operand(argument)?);
        }
        self.forbid_sets(since, "COALESCE")?;
        let (values, ty) = self.unify(operands, "COALESCE")?;
        if self.used(since, |what| what == Used::Subquery).is_some() {
            let is_present = |value| Ok(predicate::not(predicate::is_null(self.copy(value)?)));
            let present = values.iter().map(is_present).collect::<Result<Vec<_>>>()?;
            (1..values.len())
                .try_for_each(|index| self.guard(&values[index], &taken[index], &present[..index], None))?;
        }
        Ok(Expr { kind: ExprKind::Coalesce(values), ty })
    }

    pub(super) fn forbid_sets(&self, since: usize, place: &str) -> Result<()> {
        match self.used(since, |what| what == Used::Set) {
            Some(set) => {
                Err(error!(FeatureNotSupported, "set-returning functions are not allowed in {place}").at(set.at))
            }
            None => Ok(()),
        }
    }

    /// A call of one of the keywords `coalesce`, `nullif`, `greatest` and `least`.
    pub(super) fn conditional(&mut self, name: &str, arguments: &[&ast::Expr], at: usize) -> Result<Expr> {
        match (name, arguments.len()) {
            ("nullif", 2) => self.operands(arguments.iter().copied()).and_then(|operands| self.null_if(operands, at)),
            ("nullif", _) | (_, 0) => bail!(SyntaxError, "wrong number of arguments for {}", name.to_uppercase()),
            ("coalesce", _) => self.coalesce(arguments),
            _ => {
                let operands = self.operands(arguments.iter().copied())?;
                let (values, ty) = self.unify(operands, &name.to_uppercase())?;
                check_comparable(&ty, "ordering")?;
                Expr::call(name, values)
            }
        }
    }

    /// The result has the type that `=` takes on its left. PostgreSQL compares integers of different widths, and
    /// likewise floats and dates, without a cast.
    fn null_if(&mut self, mut operands: Vec<Operand>, at: usize) -> Result<Expr> {
        operands[0].expr = self.once(operands[0].expr.clone());
        let first = self.copy(&operands[0].expr)?;
        let equals = overload::operator("=", &operands)?;
        let passed = self.pass(equals.parameters(), operands)?;
        let family = |ty: &Type| match ty {
            Type::Int2 | Type::Int4 | Type::Int8 => Type::Int8,
            Type::Float4 | Type::Float8 => Type::Float8,
            Type::Date | Type::Timestamp | Type::Timestamptz => Type::Timestamptz,
            Type::Name => Type::Text,
            other => other.clone(),
        };
        let value = if family(&first.ty) == family(&passed[0].ty) { first } else { passed[0].clone() };
        let equal = equals.call(passed).map_err(|error| error.at(at))?;
        Ok(choose(equal, literal::null(value.ty.clone()), value))
    }
}
