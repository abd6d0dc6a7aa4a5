//! `LIMIT`, `OFFSET` and `FETCH FIRST`.

use oribi_functions::{Comparison, Expr, ExprKind};
use oribi_types::{Result, Type, bail, error};

use super::query::Tail;
use super::scope::Clause;
use super::{Binder, call, literal, syntax};
use crate::plan::{Node, Plan, SortKey};
use crate::sql::{ast, respell};

pub struct Limit {
    offset: Option<Expr>,
    count: Option<Expr>,
    with_ties: bool,
}

/// A count of `clause` as the operator would take it: an error if negative, and `default` if NULL.
fn checked(clause: &str, value: Option<Expr>, default: i64) -> Result<Expr> {
    let value = value.map(|value| Expr::call(&format!("checked_{clause}"), vec![value])).transpose()?;
    Ok(Expr { kind: ExprKind::Coalesce(value.into_iter().chain([literal::bigint(default)]).collect()), ty: Type::Int8 })
}

impl Binder<'_> {
    pub(super) fn limit(&mut self, tail: Tail) -> Result<Limit> {
        let (count, with_ties) = match tail.limit {
            Some(ast::Expr::Function(call)) if syntax::keyword(call) == respell::WITH_TIES => {
                (call::expressions(call)?.pop(), true)
            }
            count => (count, false),
        };
        if with_ties && tail.order_by.is_empty() {
            bail!(SyntaxError, "WITH TIES cannot be specified without ORDER BY clause");
        }
        let offset = tail.offset.map(|offset| self.row_count(offset, "OFFSET")).transpose()?;
        let count = count.map(|count| self.row_count(count, "LIMIT")).transpose()?;
        if with_ties && count.as_ref().is_some_and(literal::is_null) {
            bail!(InvalidRowCountInLimitClause, "row count cannot be null in FETCH FIRST ... WITH TIES clause");
        }
        Ok(Limit { offset, count, with_ties })
    }

    fn row_count(&mut self, count: &ast::Expr, clause: &str) -> Result<Expr> {
        let since = self.uses.len();
        let count = self.in_clause(Clause::Limit, |binder| binder.operand(count))?;
        if let Some(column) = self.used_ranges(since, 0..usize::MAX) {
            return Err(error!(InvalidColumnReference, "argument of {clause} must not contain variables").at(column.at));
        }
        self.require(count, &Type::Int8, clause)
    }

    pub(super) fn sort_and_limit(&mut self, mut plan: Plan, keys: Vec<SortKey>, limit: Limit) -> Result<Plan> {
        let Limit { mut offset, mut count, with_ties } = limit;
        // The operator takes only constants. Other counts, and ties, are a filter on each row's number.
        if with_ties || offset.iter().chain(&count).any(|value| !value.columns().is_empty()) {
            let skipped = checked("offset", offset.take(), 0)?;
            if let Some(count) = count.take() {
                let (numbered, number) =
                    self.numbered(plan, if with_ties { "rank" } else { "row_number" }, Vec::new(), keys.clone())?;
                let count = checked("limit", Some(count), i64::MAX)?;
                let is_wanted = Expr::compare(
                    Comparison::LessOrEqual,
                    Expr::call("-", vec![number, skipped.clone()])?,
                    count.clone(),
                );
                let wants_any = Expr::compare(Comparison::Greater, count, literal::bigint(0));
                plan = self.keep(numbered, Expr::all(vec![is_wanted, wants_any]))?;
            }
            if skipped.columns().is_empty() {
                offset = Some(skipped);
            } else {
                let (numbered, number) = self.numbered(plan, "row_number", Vec::new(), keys.clone())?;
                plan = self.keep(numbered, Expr::compare(Comparison::Greater, number, skipped))?;
            }
        }
        if !keys.is_empty() {
            plan = Node::Sort { input: Box::new(plan), keys, limit: None }.into();
        }
        if offset.is_some() || count.is_some() {
            plan = Node::Limit { input: Box::new(plan), offset, count }.into();
        }
        Ok(plan)
    }
}
