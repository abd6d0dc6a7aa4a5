//! Queries: `WITH`, the body, and the clauses that follow it.

use oribi_functions::{Coercion, Column, Expr};
use oribi_types::{Error, Result, Type, bail, error};

use super::common_type::common_type;
use super::scope::{Clause, Range};
use super::select::Targets;
use super::{Attribute, Binder, Operand, Rows, limits, syntax};
use crate::plan::{Branch, Node, Plan};
use crate::sql::ast::{self, SetExpr};

/// `ORDER BY`, `LIMIT` and `OFFSET`. Those after parentheses belong to the query within them.
#[derive(Clone, Copy, Default)]
pub struct Tail<'q> {
    pub order_by: &'q [ast::OrderByExpr],
    pub limit: Option<&'q ast::Expr>,
    pub offset: Option<&'q ast::Expr>,
    /// Whether `unknown` output columns are left for the consumer to type, as in a `UNION` or an `INSERT`.
    pub keeps_unknowns: bool,
    /// Whether the columns that `SEARCH` and `CYCLE` add to the recursive query in `FROM` follow the select list.
    pub carries_recursion: bool,
}

impl<'q> Tail<'q> {
    pub fn with(mut self, query: &'q ast::Query) -> Result<Self> {
        if !query.locks.is_empty() {
            return Err(Error::unsupported("FOR UPDATE or FOR SHARE"));
        }
        if query.fetch.is_some() {
            bail!(SyntaxError, "FETCH FIRST must end with ROWS ONLY or ROWS WITH TIES");
        }
        let merge = |outer: Option<&'q ast::Expr>, inner: Option<&'q ast::Expr>, clause| match (outer, inner) {
            (Some(outer), Some(_)) => {
                Err(error!(SyntaxError, "multiple {clause} clauses not allowed").at(syntax::position(outer)))
            }
            _ => Ok(outer.or(inner)),
        };
        if let Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), .. }) = &query.order_by {
            merge(self.order_by.first().map(|key| &key.expr), keys.first().map(|key| &key.expr), "ORDER BY")?;
            self.order_by = keys;
        }
        if let Some(ast::LimitClause::LimitOffset { limit, offset, .. }) = &query.limit_clause {
            self.limit = merge(self.limit, limit.as_ref(), "LIMIT")?;
            self.offset = merge(self.offset, offset.as_ref().map(|offset| &offset.value), "OFFSET")?;
        }
        Ok(self)
    }

    pub fn is_empty(&self) -> bool {
        self.order_by.is_empty() && self.limit.is_none() && self.offset.is_none()
    }
}

pub fn one_row() -> Plan {
    Node::Values { columns: Vec::new(), rows: vec![Vec::new()] }.into()
}

impl Binder<'_> {
    /// Each attribute of the result is a column of its own.
    pub fn query(&mut self, query: &ast::Query) -> Result<Rows> {
        self.query_with(query, false)
    }

    pub(super) fn query_with(&mut self, query: &ast::Query, keeps_unknowns: bool) -> Result<Rows> {
        self.query_before(query, Tail { keeps_unknowns, ..Tail::default() })
    }

    fn query_before(&mut self, query: &ast::Query, tail: Tail) -> Result<Rows> {
        let tail = tail.with(query)?;
        self.with_ctes(query.with.as_ref(), &mut |binder| binder.body(&query.body, tail))
    }

    pub(super) fn body(&mut self, body: &SetExpr, tail: Tail) -> Result<Rows> {
        self.nested(limits::QUERY_COST, |binder| match body {
            SetExpr::Select(select) => binder.select(select, tail),
            SetExpr::Query(query) => binder.query_before(query, tail),
            SetExpr::SetOperation { .. } => {
                let rows = binder.set_operation(body)?;
                binder.ordered(rows, tail, false)
            }
            SetExpr::Values(values) => {
                let rows = binder.values(values)?;
                binder.ordered(rows, tail, true)
            }
            SetExpr::Table(table) => {
                let rows = binder.table_query(table)?;
                binder.ordered(rows, tail, true)
            }
            _ => Err(Error::unsupported("a data-modifying statement in a query")),
        })
    }

    /// Applies the tail to the rows of anything but a `SELECT`.
    pub(super) fn ordered(&mut self, rows: Rows, tail: Tail, allows_expressions: bool) -> Result<Rows> {
        if tail.is_empty() {
            return Ok(rows);
        }
        self.in_level(Clause::Output, |binder| {
            let mut targets = Targets::of(rows.attributes.clone());
            binder.level().ranges.push(Range::new("", rows.attributes));
            let order = binder.order_by(tail.order_by, &mut targets)?;
            if let Some(extra) = targets
                .list
                .get(targets.visible)
                .filter(|_| !allows_expressions || !binder.level().aggregates.is_empty())
            {
                let hint = "Only result column names can be used, not expressions or functions.";
                return Err(error!(FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
                    .with_detail(hint)
                    .at(extra.at));
            }
            let limit = binder.limit(tail)?;
            let plan = binder.project(rows.plan, &mut targets, false)?;
            let plan = binder.sort_and_limit(plan, targets.keys(&order), limit)?;
            Ok(Rows { plan, attributes: targets.into_attributes() })
        })
    }

    fn table_query(&mut self, table: &ast::Table) -> Result<Rows> {
        let name: ast::ObjectName =
            table.schema_name.iter().chain(&table.table_name).cloned().collect::<Vec<_>>().into();
        self.in_level(Clause::From, |binder| {
            let (plan, range) = binder.named_range(&name, None)?;
            let mut targets = Targets::of(range.columns().to_vec());
            let plan = binder.project(plan, &mut targets, false)?;
            Ok(Rows { plan, attributes: targets.into_attributes() })
        })
    }

    fn values(&mut self, values: &ast::Values) -> Result<Rows> {
        let rows = self.value_rows(values, |binder, row| binder.expanded(row))?;
        let types = (0..rows[0].len())
            .map(|index| common_type(rows.iter().map(|row| &row[index]), "VALUES"))
            .collect::<Result<Vec<_>>>()?;
        let mut cast = |row: Vec<Operand>| -> Result<Vec<Expr>> {
            row.into_iter().zip(&types).map(|(cell, ty)| self.coerce_exactly(cell, ty, Coercion::Implicit)).collect()
        };
        let rows = rows.into_iter().map(&mut cast).collect::<Result<_>>()?;
        self.rows_of(rows, types)
    }

    /// Binds each row of `VALUES` with `bind`, and checks that they are equally long.
    pub(super) fn value_rows(
        &mut self,
        values: &ast::Values,
        bind: fn(&mut Self, &[ast::Expr]) -> Result<Vec<Operand>>,
    ) -> Result<Vec<Vec<Operand>>> {
        let rows: Vec<Vec<Operand>> =
            self.in_level(Clause::Values, |binder| values.rows.iter().map(|row| bind(binder, &row.content)).collect())?;
        match values.rows.iter().zip(&rows).find(|(_, row)| row.len() != rows[0].len()) {
            Some((row, _)) => {
                Err(error!(SyntaxError, "VALUES lists must all be the same length")
                    .at(syntax::position(&row.content[0])))
            }
            None => Ok(rows),
        }
    }

    pub(super) fn rows_of(&mut self, rows: Vec<Vec<Expr>>, types: Vec<Type>) -> Result<Rows> {
        let column = |(index, ty)| self.new_column(&format!("column{}", index + 1), ty);
        let columns: Vec<Column> = types.into_iter().enumerate().map(column).collect();
        let attributes = columns.iter().map(|column| Attribute::new(self.ids.name(column.id), column.expr())).collect();
        if rows.iter().flatten().all(|cell| cell.columns().is_empty()) {
            return Ok(Rows { plan: Node::Values { columns, rows }.into(), attributes });
        }
        // `Values` reads no columns, so rows with subqueries or outer references are each a query of their own.
        let inputs = rows.into_iter().map(|row| self.branch(one_row(), row)).collect::<Result<_>>()?;
        Ok(Rows { plan: Node::Union { inputs, columns }.into(), attributes })
    }

    /// `plan` with a column for each of `exprs`.
    pub(super) fn branch(&mut self, plan: Plan, exprs: Vec<Expr>) -> Result<Branch> {
        let input = Box::new(self.supply(plan, &exprs)?);
        let name = |expr: &Expr| expr.as_column().map_or("value", |id| self.ids.name(id)).to_owned();
        let names: Vec<String> = exprs.iter().map(name).collect();
        let columns: Vec<_> = names.into_iter().map(|name| self.ids.column(name)).collect();
        Ok(Branch {
            plan: Node::Project { input, columns: columns.iter().copied().zip(exprs).collect() }.into(),
            columns,
        })
    }

    /// The rows of a query as a branch, which needs no projection unless some attribute has been changed.
    pub(super) fn query_branch(&mut self, plan: Plan, exprs: Vec<Expr>) -> Result<Branch> {
        match exprs.iter().map(Expr::as_column).collect() {
            Some(columns) => Ok(Branch { plan, columns }),
            None => self.branch(plan, exprs),
        }
    }
}
