//! Sorts and limits within a subquery, which apply to each member's rows apart.
//!
//! ```text
//! Limit 3              Filter n <= 3
//!   Sort b       =>      Window n := row_number() partition by keys order by b
//! ```

use oribi_functions::{Arithmetic, Column, ColumnId, Comparison, Expr, ExprKind, Function};
use oribi_types::{Result, Type};

use super::domain::{Domain, Keyed};
use crate::optimize::exprs::{bigint, coalesce};
use crate::plan::{Frame, Node, Plan, SortKey, Window, WindowCall};

pub fn number_rows(input: Plan, partition_by: Vec<Expr>, order_by: Vec<SortKey>, number: ColumnId) -> Result<Plan> {
    let function = Function::find("row_number", &[])?;
    let call = WindowCall { function, arguments: Vec::new(), filter: None, frame: Frame::default(), ty: Type::Int8 };
    Ok(Node::Window(Window { input: Box::new(input), partition_by, order_by, calls: vec![(number, call)] }).into())
}

impl Domain<'_, '_> {
    pub fn push_sort(&mut self, input: Plan, mut keys: Vec<SortKey>, limit: Option<u64>, exact: bool) -> Result<Keyed> {
        let mut input = self.push(input, exact)?;
        self.bind(&mut input, keys.iter_mut().map(|key| &mut key.expr).collect());
        self.hold_keys(&mut input.plan, &mut keys);
        input.order = keys;
        match limit {
            Some(limit) => self.limit(input, None, Some(bigint(limit.try_into().unwrap_or(i64::MAX)))),
            None => Ok(input),
        }
    }

    /// Computes sort keys into columns of their own.
    fn hold_keys(&mut self, plan: &mut Plan, keys: &mut [SortKey]) {
        let mut hold = |key: &mut SortKey| {
            let column = self.optimizer.ids.holding(&key.expr, "order");
            (column.id, std::mem::replace(&mut key.expr, column.expr()))
        };
        plan.replace_with(|plan| plan.extend(keys.iter_mut().map(&mut hold).collect()));
    }

    /// The order of the rows of a plan that reads nothing outer, which is made to give the keys of that order.
    pub fn keep_order(&mut self, plan: &mut Plan) -> Vec<SortKey> {
        match &mut plan.node {
            Node::Sort { input, keys, limit } => {
                self.hold_keys(input, keys);
                let order = keys.clone();
                if limit.is_none() {
                    *plan = input.take();
                }
                order
            }
            Node::Limit { input, .. } => {
                let order = self.keep_order(input);
                if !order.is_empty() {
                    input.replace_with(|input| {
                        Node::Sort { input: Box::new(input), keys: order.clone(), limit: None }.into()
                    });
                }
                order
            }
            Node::Filter { input, .. } | Node::With { body: input, .. } => self.keep_order(input),
            Node::Project { input, columns } => {
                let order = self.keep_order(input);
                columns.extend(order.iter().filter_map(|key| Some((key.expr.as_column()?, key.expr.clone()))));
                order
            }
            Node::Unnest { input, ordinality, .. } => {
                let mut order = self.keep_order(input);
                self.order_by_ordinality(&mut order, ordinality);
                order
            }
            _ => Vec::new(),
        }
    }

    /// A function's rows come in its own order, which `ARRAY(SELECT unnest(a))` relies on.
    pub fn order_by_ordinality(&mut self, order: &mut Vec<SortKey>, ordinality: &mut Option<ColumnId>) {
        let position = Column { id: self.optimizer.ids.column("ordinality"), ty: Type::Int8 };
        // An ordinality that the query asked for may be projected already, and ids are given once.
        if ordinality.is_none() {
            *ordinality = Some(position.id);
            order.push(SortKey { expr: position.expr(), descending: false, nulls_first: false });
        }
    }

    pub fn limit(&mut self, input: Keyed, offset: Option<Expr>, count: Option<Expr>) -> Result<Keyed> {
        let number = self.optimizer.ids.typed("row", Type::Int8);
        let keys = input.carried[..self.keys].iter().map(Column::expr).collect();
        let numbered = number_rows(input.plan, keys, input.order.clone(), number.id)?;
        let mut position = number.expr();
        let mut predicates = Vec::new();
        if let Some(offset) = offset {
            let skipped = Box::new(coalesce(Expr::call("checked_offset", vec![offset])?, bigint(0)));
            position =
                Expr { kind: ExprKind::Arithmetic(Arithmetic::Subtract, Box::new(position), skipped), ty: Type::Int8 };
            predicates.push(Expr::compare(Comparison::Greater, position.clone(), bigint(0)));
        }
        if let Some(count) = count {
            let count = coalesce(Expr::call("checked_limit", vec![count])?, bigint(i64::MAX));
            predicates.push(Expr::compare(Comparison::LessOrEqual, position, count));
        }
        let predicates = predicates.into_iter().map(|predicate| self.optimizer.simplified(predicate)).collect();
        Ok(Keyed { plan: numbered.filter(predicates), ..input })
    }
}
