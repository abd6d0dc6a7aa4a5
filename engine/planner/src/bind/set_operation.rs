//! `UNION`, `INTERSECT` and `EXCEPT`.

use oribi_functions::{Coercion, Column, Comparison, Expr};
use oribi_types::{Result, Type, bail};

use super::common_type::{check_comparable, conclude, is_unconstrained, widen};
use super::query::Tail;
use super::{At, Attribute, Binder, Operand, Rows, deferred, limits, syntax};
use crate::plan::{Branch, JoinKind, Node, Plan};
use crate::sql::ast::{SetExpr, SetOperator, SetQuantifier};

/// The names and types of some columns.
type Fields = Vec<(String, Type)>;

/// The inputs of one operator, and the types that their columns have in common.
pub struct Inputs {
    /// Each with its position.
    inputs: Vec<(Rows, usize)>,
    pub types: Vec<Type>,
}

impl Inputs {
    pub fn new(first: Rows, at: usize) -> Self {
        let ty = |Attribute { expr, .. }: &Attribute| expr.ty.clone();
        Inputs { types: first.attributes.iter().map(ty).collect(), inputs: vec![(first, at)] }
    }

    /// As in PostgreSQL, types are settled pair by pair from the left.
    pub fn add(&mut self, next: Rows, operator: &str, at: usize) -> Result<()> {
        if next.attributes.len() != self.types.len() {
            bail!(SyntaxError, "each {operator} query must have the same number of columns");
        }
        for (index, (ty, next)) in self.types.iter_mut().zip(&next.attributes).enumerate() {
            let unconstrained =
                is_unconstrained(&next.expr) || is_unconstrained(&self.inputs[0].0.attributes[index].expr);
            *ty = conclude(widen(ty, &next.expr, operator)?, unconstrained);
        }
        self.inputs.push((next, at));
        Ok(())
    }
}

impl Binder<'_> {
    pub(super) fn set_input(&mut self, body: &SetExpr) -> Result<Rows> {
        self.body(body, Tail { keeps_unknowns: true, ..Tail::default() })
    }

    /// Walks a chain of operators in a loop, and makes each run of unions one node.
    pub(super) fn set_operation(&mut self, mut body: &SetExpr) -> Result<Rows> {
        let mut steps = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            steps.push((op, *set_quantifier == SetQuantifier::All, &**right));
            body = left;
        }
        let (since, start) = (self.uses.len(), syntax::query_position(body));
        let mut union = Inputs::new(self.set_input(body)?, start);
        let (mut distinct, mut depth) = (false, 0);
        for (operator, all, right) in steps.into_iter().rev() {
            let (right_since, at) = (self.uses.len(), syntax::query_position(right));
            let right = self.set_input(right)?;
            if *operator != SetOperator::Union || all && distinct {
                depth += 1;
                limits::check_depth(depth)?;
                union = Inputs::new(self.union(union, std::mem::take(&mut distinct))?, start);
            }
            let name = operator.to_string();
            union.add(right, &name, at).at(at)?;
            match (operator, all) {
                (SetOperator::Union, _) => distinct = !all,
                (SetOperator::Intersect, false) => {}
                _ => self
                    .forbid_recursion((if all { since } else { right_since })..usize::MAX, &format!("within {name}"))?,
            }
            if *operator != SetOperator::Union {
                let kind = if *operator == SetOperator::Intersect { JoinKind::Semi } else { JoinKind::Anti };
                union = Inputs::new(self.matching(union, kind, all).at(at)?, start);
            }
        }
        self.union(union, distinct)
    }

    /// The inputs cast to their common types, and the names of the columns.
    pub(super) fn branches(&mut self, Inputs { inputs, types }: Inputs) -> Result<(Vec<Branch>, Fields)> {
        let fields = inputs[0].0.attributes.iter().map(|attribute| attribute.name.clone()).zip(types.clone()).collect();
        let branch = |(Rows { plan, attributes }, at): (Rows, usize)| {
            let cast = |(attribute, ty): (Attribute, &Type)| {
                self.coerce_exactly(Operand { expr: attribute.expr, at }, ty, Coercion::Implicit)
            };
            let exprs = attributes.into_iter().zip(&types).map(cast).collect::<Result<_>>()?;
            self.query_branch(plan, exprs)
        };
        Ok((inputs.into_iter().map(branch).collect::<Result<_>>()?, fields))
    }

    /// New columns for `fields`.
    pub(super) fn fresh_columns(&mut self, fields: Fields) -> (Vec<Column>, Vec<Attribute>) {
        let fresh = |(name, ty): (String, Type)| {
            let column = self.new_column(&name, ty);
            let attribute = Attribute::new(name, column.expr());
            (column, attribute)
        };
        fields.into_iter().map(fresh).unzip()
    }

    pub(super) fn union(&mut self, mut inputs: Inputs, distinct: bool) -> Result<Rows> {
        if inputs.inputs.len() == 1 {
            return Ok(inputs.inputs.remove(0).0);
        }
        let (inputs, fields) = self.branches(inputs)?;
        let (columns, attributes) = self.fresh_columns(fields);
        let rows = Rows { plan: Node::Union { inputs, columns }.into(), attributes };
        if distinct { self.without_duplicates(rows) } else { Ok(rows) }
    }

    fn without_duplicates(&mut self, Rows { plan, mut attributes }: Rows) -> Result<Rows> {
        attributes.iter().try_for_each(|attribute| check_comparable(&attribute.expr.ty, "equality"))?;
        let plan = self.distinct_rows(plan, attributes.iter_mut().map(|attribute| &mut attribute.expr));
        Ok(Rows { plan, attributes })
    }

    /// The left rows that have, or lack, an equal on the right. With `ALL`, equal rows are numbered on each side,
    /// and the nth on the left can only match the nth on the right.
    fn matching(&mut self, inputs: Inputs, kind: JoinKind, all: bool) -> Result<Rows> {
        let (branches, fields) = self.branches(inputs)?;
        fields.iter().try_for_each(|(_, ty)| check_comparable(ty, "equality"))?;
        let mut sides: Vec<(Plan, Vec<Expr>)> = Vec::new();
        for Branch { mut plan, columns } in branches {
            let mut keys: Vec<Expr> =
                columns.iter().zip(&fields).map(|(id, (_, ty))| Column { id: *id, ty: ty.clone() }.expr()).collect();
            if all {
                let number;
                (plan, number) = self.numbered(plan, "row_number", keys.clone(), Vec::new())?;
                keys.push(number);
            }
            sides.push((plan, keys));
        }
        let ((right, right_keys), (left, left_keys)) = (sides.remove(1), sides.remove(0));
        let attributes =
            fields.into_iter().zip(&left_keys).map(|((name, _), key)| Attribute::new(name, key.clone())).collect();
        let conditions = left_keys
            .into_iter()
            .zip(right_keys)
            .map(|(left, right)| Expr::compare(Comparison::NotDistinct, left, right));
        let rows = Rows { plan: deferred::join(kind, left, right, conditions.collect(), false), attributes };
        if all { Ok(rows) } else { self.without_duplicates(rows) }
    }
}
