//! Subqueries in expressions. Each becomes a dependent join, which the optimiser unnests.

use oribi_functions::{Expr, ExprKind, Function};
use oribi_types::{Result, Type, Value, error};

use super::deferred::Deferred;
use super::predicate::{Side, negate_if};
use super::scope::{Clause, Used};
use super::{Binder, Operand, Rows, order};
use crate::plan::{Aggregate, AggregateCall, JoinKind, Node, Phase, Plan};
use crate::sql::ast;

impl Binder<'_> {
    fn subquery(&mut self, query: &ast::Query, at: usize) -> Result<Rows> {
        if self.level().clause == Clause::Constant {
            return Err(error!(FeatureNotSupported, "cannot use subquery in a constant expression").at(at));
        }
        let since = self.uses.len();
        let rows = self.query(query)?;
        self.forbid_recursion(since..usize::MAX, "within a subquery")?;
        self.record(Used::Subquery, at);
        Ok(rows)
    }

    /// `width` is that of the row with which it is compared, if any.
    fn subquery_of_width(&mut self, query: &ast::Query, width: Option<usize>, at: usize) -> Result<(Plan, Vec<Expr>)> {
        let (is_scalar, width) = (width.is_none(), width.unwrap_or(1));
        let Rows { plan, attributes } = self.subquery(query, at)?;
        if attributes.len() != width || width == 0 {
            let problem = match attributes.len() > width {
                _ if is_scalar => "must return only one column",
                true => "has too many columns",
                false => "has too few columns",
            };
            return Err(error!(SyntaxError, "subquery {problem}").at(at));
        }
        Ok((plan, attributes.into_iter().map(|attribute| attribute.expr).collect()))
    }

    /// The columns of a subquery that gives at most one row.
    pub(super) fn row_subquery(&mut self, query: &ast::Query, width: Option<usize>, at: usize) -> Result<Vec<Operand>> {
        let (plan, columns) = self.subquery_of_width(query, width, at)?;
        self.defer(&columns, Deferred::Subquery { kind: JoinKind::Single, plan, arguments: Vec::new() });
        Ok(columns.into_iter().map(|expr| Operand { expr, at }).collect())
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query, at: usize) -> Result<Expr> {
        Ok(self.row_subquery(query, None, at)?.remove(0).expr)
    }

    fn mark(&mut self, name: &str, plan: Plan, test: Option<Expr>) -> Expr {
        let column = self.new_column(name, Type::Bool);
        let kind = JoinKind::Mark { column: column.id, test };
        self.deferred.insert(column.id, Deferred::Subquery { kind, plan, arguments: Vec::new() });
        column.expr()
    }

    pub(super) fn exists(&mut self, query: &ast::Query, at: usize) -> Result<Expr> {
        let plan = self.subquery(query, at)?.plan;
        Ok(self.mark("exists", plan, None))
    }

    /// `a > ALL (query)` is `NOT (a <= ANY (query))`.
    pub(super) fn quantified_subquery(
        &mut self,
        symbol: &str,
        mut left: Side,
        query: &ast::Query,
        all: bool,
        at: usize,
    ) -> Result<Expr> {
        let items = match &mut left {
            Side::Row(items) => items.as_mut_slice(),
            Side::Value(value) => std::slice::from_mut(value),
        };
        for item in items.iter_mut() {
            item.expr = self.once(item.expr.clone());
        }
        let (plan, columns) = self.subquery_of_width(query, Some(items.len()), at)?;
        let mut columns: Vec<Operand> = columns.into_iter().map(|expr| Operand { expr, at }).collect();
        let right = if let Side::Row(_) = left { Side::Row(columns) } else { Side::Value(columns.remove(0)) };
        let (symbol, negates_test) = if all && symbol == "<>" { ("=", false) } else { (symbol, all) };
        let test = Operand { expr: self.apply(symbol, left, right, at)?, at };
        let test = negate_if(negates_test, self.require(test, &Type::Bool, "ANY or ALL")?);
        Ok(negate_if(all, self.mark("any", plan, Some(test))))
    }

    /// `ARRAY(query)` is `array_agg` in the query's order, but empty where that is NULL.
    pub(super) fn array_subquery(&mut self, query: &ast::Query, at: usize) -> Result<Expr> {
        let (plan, mut columns) = self.subquery_of_width(query, None, at)?;
        let array = self.array_of_rows(plan, columns.remove(0), None, Vec::new())?;
        let ty = array.ty.clone();
        Ok(Expr { kind: ExprKind::Coalesce(vec![array, Expr::literal(Value::List(Vec::new()), ty.clone())]), ty })
    }

    /// `value` for each row of a subquery, in order. `arguments` are the deferred columns that the subquery reads.
    pub(super) fn array_of_rows(
        &mut self,
        input: Plan,
        value: Expr,
        filter: Option<Expr>,
        arguments: Vec<Expr>,
    ) -> Result<Expr> {
        let function = Function::find("array_agg", std::slice::from_ref(&value.ty))?;
        let (values, ty) = function.prepare(vec![value])?;
        let column = self.new_column("array", ty.clone());
        let call = AggregateCall {
            function,
            arguments: values,
            distinct: false,
            filter,
            order_by: order::keys_of(&input),
            ty,
        };
        let calls = vec![(column.id, call)];
        let plan = Node::Aggregate(Aggregate {
            input: Box::new(input),
            groups: Vec::new(),
            calls,
            standing_groups: Vec::new(),
            phase: Phase::Whole,
        })
        .into();
        self.deferred.insert(column.id, Deferred::Subquery { kind: JoinKind::Single, plan, arguments });
        Ok(column.expr())
    }
}
