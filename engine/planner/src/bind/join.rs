//! Joins, whether written with `JOIN` or with commas.

use foldhash::HashSet;
use oribi_functions::{Expr, ExprKind};
use oribi_types::{Error, Result, Type, bail, error};

use super::deferred::{extend, join};
use super::scope::{Clause, Range};
use super::{At, Attribute, Binder, Operand, limits, predicate, query, syntax};
use crate::plan::{JoinKind, Plan};
use crate::sql::ast::{self, JoinConstraint, JoinOperator, TableFactor};
use crate::sql::fold;

/// One input of a join, with where its ranges and its uses begin.
struct Input {
    plan: Plan,
    first_range: usize,
    first_use: usize,
}

impl Binder<'_> {
    /// Joins `items` to `first`, whose ranges are those that the level has so far.
    pub(super) fn from(&mut self, first: Option<Plan>, items: &[ast::TableWithJoins]) -> Result<Plan> {
        let (mut plan, first_use) = (first, self.uses.len());
        for item in items {
            let right = self.joined(item)?;
            plan = Some(match plan {
                Some(plan) => self.join(Input { plan, first_range: 0, first_use }, right, JoinKind::Inner, None)?,
                None => right.plan,
            });
        }
        Ok(plan.unwrap_or_else(query::one_row))
    }

    /// Joins `item` to `first`, whose ranges it cannot see.
    pub(super) fn join_to(
        &mut self,
        first: Plan,
        item: &ast::TableWithJoins,
        kind: JoinKind,
        on: &JoinConstraint,
    ) -> Result<Plan> {
        let (left, hidden) =
            (Input { plan: first, first_range: 0, first_use: self.uses.len() }, self.level().ranges.len());
        let right = self.hiding(hidden, |binder| binder.joined(item))?;
        self.join(left, right, kind, Some(on))
    }

    fn joined(&mut self, item: &ast::TableWithJoins) -> Result<Input> {
        let mut left = self.input(&item.relation)?;
        for step in &item.joins {
            let (kind, constraint) = match &step.join_operator {
                JoinOperator::CrossJoin(_) => (JoinKind::Inner, None),
                JoinOperator::Join(constraint) | JoinOperator::Inner(constraint) => (JoinKind::Inner, Some(constraint)),
                JoinOperator::Left(constraint) | JoinOperator::LeftOuter(constraint) => {
                    (JoinKind::Left, Some(constraint))
                }
                JoinOperator::Right(constraint) | JoinOperator::RightOuter(constraint) => {
                    (JoinKind::Right, Some(constraint))
                }
                JoinOperator::FullOuter(constraint) => (JoinKind::Full, Some(constraint)),
                _ => bail!(SyntaxError, "syntax error in the join {step}"),
            };
            let right = self.input(&step.relation)?;
            let Input { first_range, first_use, .. } = left;
            left = Input { plan: self.join(left, right, kind, constraint)?, first_range, first_use };
        }
        Ok(left)
    }

    fn input(&mut self, factor: &TableFactor) -> Result<Input> {
        let (first_range, first_use) = (self.level().ranges.len(), self.uses.len());
        limits::check_depth(first_range)?;
        let (mut plan, mut range) = match factor {
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let input = self.nested(1, |binder| binder.joined(table_with_joins))?;
                let Some(alias) = alias else { return Ok(input) };
                let inner = self.level().ranges.split_off(first_range);
                let attributes =
                    inner.iter().filter(|range| !range.is_merged).flat_map(Range::columns).cloned().collect();
                (input.plan, Range::new("", attributes).aliased(Some(alias))?)
            }
            other => self.table_factor(other)?,
        };
        if self.marks_presence {
            let presence = self.new_column("present", Type::Bool);
            plan = extend(plan, vec![(presence.id, Expr::boolean(true))]);
            range.presence = Some(presence.expr());
        }
        self.level().ranges.push(range);
        Ok(Input { plan, first_range, first_use })
    }

    fn join(&mut self, left: Input, right: Input, kind: JoinKind, constraint: Option<&JoinConstraint>) -> Result<Plan> {
        let sides = [left.first_range..right.first_range, right.first_range..self.level().ranges.len()];
        self.check_names(&sides)?;
        let lateral = self.used_ranges(right.first_use, sides[0].clone());
        if let (Some(column), JoinKind::Right | JoinKind::Full) = (lateral, &kind) {
            let detail = "The combining JOIN type must be INNER or LEFT for a LATERAL reference.";
            return Err(error!(InvalidColumnReference, "invalid reference to FROM-clause entry")
                .with_detail(detail)
                .at(column.at));
        }
        let optional = match kind {
            JoinKind::Left => sides[1].clone(),
            JoinKind::Right => sides[0].clone(),
            JoinKind::Full => sides[0].start..sides[1].end,
            _ => 0..0,
        };
        self.level().ranges[optional].iter_mut().for_each(|range| range.is_optional = true);
        match kind {
            JoinKind::Left => self.forbid_recursion(right.first_use..usize::MAX, "within an outer join")?,
            JoinKind::Right => self.forbid_recursion(left.first_use..right.first_use, "within an outer join")?,
            JoinKind::Full => self.forbid_recursion(left.first_use..usize::MAX, "within an outer join")?,
            _ => {}
        }

        let condition = match constraint {
            None => None,
            Some(JoinConstraint::None) => bail!(SyntaxError, "JOIN needs ON or USING"),
            Some(JoinConstraint::On(condition)) => Some(self.hiding(sides[0].start, |binder| {
                binder.in_clause(Clause::JoinCondition, |binder| binder.condition(condition, "JOIN/ON"))
            })?),
            Some(using) => Some(self.using(using, &sides, &kind)?),
        };
        let (left, right, dependent) = (left.plan, right.plan, lateral.is_some());
        let Some(condition) = condition else { return Ok(join(kind, left, right, Vec::new(), dependent)) };
        if !self.is_deferred(&condition) {
            return Ok(join(kind, left, right, predicate::conjuncts(condition), dependent));
        }
        self.join_on_subquery(kind, [left, right], condition, dependent)
    }

    /// A subquery is joined to the one side that it reads. If it reads both, the condition is a filter: after an
    /// inner join, and within the side that an outer join extends.
    fn join_on_subquery(
        &mut self,
        kind: JoinKind,
        [mut left, mut right]: [Plan; 2],
        condition: Expr,
        dependent: bool,
    ) -> Result<Plan> {
        let [left_columns, right_columns] =
            [&left, &right].map(|side| side.columns().iter().map(|column| column.id).collect::<HashSet<_>>());
        for id in condition.columns() {
            let reads = self.reads(id);
            if reads.is_disjoint(&left_columns) {
                right = self.supply_columns(right, vec![id])?;
            } else if reads.is_disjoint(&right_columns) {
                left = self.supply_columns(left, vec![id])?;
            }
        }
        let (late, early): (Vec<Expr>, Vec<Expr>) =
            predicate::conjuncts(condition).into_iter().partition(|term| self.is_deferred(term));
        if late.is_empty() {
            return Ok(join(kind, left, right, early, dependent));
        }
        match kind {
            JoinKind::Inner => return self.keep(join(kind, left, right, early, dependent), Expr::all(late)),
            JoinKind::Left => {}
            JoinKind::Right => (left, right) = (right, left),
            _ => return Err(Error::unsupported("a subquery that reads both sides of a FULL JOIN")),
        }
        Ok(join(JoinKind::Left, left, self.keep(right, Expr::all([early, late].concat()))?, Vec::new(), true))
    }

    fn check_names(&mut self, [left, right]: &[std::ops::Range<usize>; 2]) -> Result<()> {
        let ranges = &self.level().ranges;
        for range in ranges[right.clone()].iter().filter(|range| !range.name.is_empty()) {
            let differ_by_schema =
                |other: &Range| range.schema.is_some() && other.schema.is_some() && range.schema != other.schema;
            if ranges[left.clone()].iter().any(|other| other.name == range.name && !differ_by_schema(other)) {
                bail!(DuplicateAlias, "table name \"{}\" specified more than once", range.name);
            }
        }
        Ok(())
    }

    /// The condition of `USING` or `NATURAL`. The join becomes a range, with one column for each compared pair first.
    fn using(
        &mut self,
        constraint: &JoinConstraint,
        sides: &[std::ops::Range<usize>; 2],
        kind: &JoinKind,
    ) -> Result<Expr> {
        let [mut left, mut right] = sides.clone().map(|side| {
            let unmerged = self.level().ranges[side]
                .iter_mut()
                .filter_map(|range| (!std::mem::replace(&mut range.is_merged, true)).then_some(&*range));
            unmerged.flat_map(Range::columns).cloned().collect::<Vec<Attribute>>()
        });
        self.spend(left.len() + right.len())?;
        let names: Vec<(String, usize)> = match constraint {
            JoinConstraint::Using(names) | JoinConstraint::UsingAlias(names, _) => {
                names.iter().map(|name| (syntax::name_parts(name).join("."), syntax::name_position(name))).collect()
            }
            _ => left
                .iter()
                .filter(|a| right.iter().any(|b| a.name == b.name))
                .map(|column| (column.name.clone(), 1))
                .collect(),
        };
        let (mut merged, mut conditions): (Vec<Attribute>, _) = (Vec::new(), Vec::new());
        for (name, at) in names {
            if merged.iter().any(|column| column.name == name) {
                return Err(
                    error!(DuplicateColumn, "column name \"{name}\" appears more than once in USING clause").at(at)
                );
            }
            let pair = [take(&mut left, &name, "left").at(at)?, take(&mut right, &name, "right").at(at)?];
            let operands: Vec<Operand> = pair.iter().map(|column| Operand { expr: column.expr.clone(), at }).collect();
            let (mut values, ty) = self.unify(operands.clone(), "JOIN/USING")?;
            conditions.push(self.operator("=", operands, at)?);
            let side = usize::from(
                *kind == JoinKind::Right || *kind == JoinKind::Inner && pair[0].expr.ty != ty && pair[1].expr.ty == ty,
            );
            merged.push(match kind {
                JoinKind::Full => Attribute::new(name, self.copy(&Expr { kind: ExprKind::Coalesce(values), ty })?),
                _ => Attribute { name, expr: values.remove(side), origin: pair[side].origin },
            });
        }
        if let JoinConstraint::UsingAlias(_, alias) = constraint {
            self.level().ranges.push(Range { is_merged: true, ..Range::new(fold(alias), merged.clone()) });
            let last = self.level().ranges.len() - 1;
            self.check_names(&[sides[0].start..last, last..last + 1])?;
        }
        self.level().ranges.push(Range::new("", [merged, left, right].concat()));
        Ok(Expr::all(conditions))
    }
}

/// Removes the one column of a side that `USING` names.
fn take(columns: &mut Vec<Attribute>, name: &str, side: &str) -> Result<Attribute> {
    let Some(index) = columns.iter().position(|column| column.name == name) else {
        bail!(UndefinedColumn, "column \"{name}\" specified in USING clause does not exist in {side} table");
    };
    if columns[index + 1..].iter().any(|column| column.name == name) {
        bail!(AmbiguousColumn, "common column name \"{name}\" appears more than once in {side} table");
    }
    Ok(columns.remove(index))
}
