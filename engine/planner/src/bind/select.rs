//! One `SELECT`: its clauses are bound in PostgreSQL's order, and then its operators are stacked.

use oribi_functions::Expr;
use oribi_types::{Result, Type, error};

use super::query::Tail;
use super::scope::{Clause, Used};
use super::{At, Attribute, Binder, Operand, Rows, limits, order, syntax};
use crate::plan::{Node, Plan};
use crate::sql::ast::{self, SelectItem, SelectItemQualifiedWildcardKind as Starred};
use crate::sql::{self, fold};

/// An expression that the query computes for each of its rows.
pub struct Target {
    pub attribute: Attribute,
    pub at: usize,
}

/// The select list, and after it whatever only `ORDER BY`, `GROUP BY` and `DISTINCT ON` need.
pub struct Targets {
    pub list: Vec<Target>,
    pub visible: usize,
}

impl Targets {
    pub fn of(attributes: Vec<Attribute>) -> Self {
        let list: Vec<Target> = attributes.into_iter().map(|attribute| Target { attribute, at: 1 }).collect();
        Targets { visible: list.len(), list }
    }

    pub fn expr(&self, index: usize) -> &Expr {
        &self.list[index].attribute.expr
    }

    pub fn into_attributes(self) -> Vec<Attribute> {
        self.list.into_iter().take(self.visible).map(|target| target.attribute).collect()
    }
}

impl Binder<'_> {
    /// Whole rows of the optional side of an outer join are rare, and need one more column from it. So a query that
    /// turns out to want one is bound again.
    pub(super) fn select(&mut self, select: &ast::Select, tail: Tail) -> Result<Rows> {
        let (uses, references) = (self.uses.len(), self.cte_references());
        let attempt = |binder: &mut Self| Ok((binder.select_in_level(select, tail)?, binder.level().lacks_presence));
        if let (rows, false) = self.in_level(Clause::From, attempt)? {
            return Ok(rows);
        }
        self.uses.truncate(uses);
        self.restore_cte_references(references);
        self.marks_presence = true;
        Ok(self.in_level(Clause::From, attempt)?.0)
    }

    fn select_in_level(&mut self, select: &ast::Select, tail: Tail) -> Result<Rows> {
        if select.into.is_some() {
            return Err(error!(SyntaxError, "SELECT ... INTO is not allowed here")
                .at(sql::position(select.select_token.0.span)));
        }
        let since = self.uses.len();
        let mut plan = self.from(None, &select.from)?;
        self.level().input_order = order::keys_of(&plan);
        let recursion = self.used(since, |what| matches!(what, Used::Recursion(_)));
        if let Some(predicate) = &select.selection {
            let predicate = self.in_clause(Clause::Where, |binder| binder.condition(predicate, "WHERE"))?;
            plan = self.keep(plan, predicate)?;
        }

        let since = self.uses.len();
        self.level().clause = Clause::Output;
        let is_grouped = !matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty());
        self.level().compares_expressions = is_grouped || select.distinct.is_some();
        self.define_windows(&select.named_window)?;
        let mut targets = self.select_list(&select.projection)?;
        if tail.carries_recursion {
            let ranges = self.level().ranges.iter().filter(|range| range.is_recursion);
            let carried = ranges.flat_map(|range| &range.attributes[range.columns().len()..]).cloned().collect();
            targets.list.extend(Targets::of(carried).list);
            targets.visible = targets.list.len();
        }
        let mut having = select
            .having
            .as_ref()
            .map(|having| self.in_clause(Clause::Having, |binder| binder.condition(having, "HAVING")))
            .transpose()?;
        let order = self.order_by(tail.order_by, &mut targets)?;
        let distinct = self.distinct(select.distinct.as_ref(), &order, &mut targets)?;
        let grouping = self.group_by(&select.group_by, &mut targets)?;
        let limit = self.limit(tail)?;

        let level = self.level();
        if let Some(recursion) = recursion.filter(|_| !level.aggregates.is_empty()) {
            let message = "aggregate functions are not allowed in a recursive query's recursive term";
            return Err(error!(InvalidRecursion, "{message}").at(recursion.at));
        }
        if grouping.is_some() || having.is_some() || !level.aggregates.is_empty() || !level.groupings.is_empty() {
            plan = self.group(plan, grouping.unwrap_or_default(), &mut targets, having.as_mut(), since)?;
        } else {
            self.order_windows_as_input();
        }
        if let Some(having) = having {
            plan = self.keep(plan, having)?;
        }
        plan = self.project(plan, &mut targets, tail.keeps_unknowns)?;
        plan = self.deduplicate(plan, distinct, &order, &mut targets)?;
        plan = self.sort_and_limit(plan, targets.keys(&order), limit)?;
        Ok(Rows { plan, attributes: targets.into_attributes() })
    }

    pub(super) fn select_list(&mut self, items: &[SelectItem]) -> Result<Targets> {
        let mut list = Vec::with_capacity(items.len());
        for item in items {
            let (columns, at) = match item {
                SelectItem::Wildcard(options) => {
                    let at = sql::position(options.wildcard_token.0.span);
                    (self.star(&[], at).at(at)?, at)
                }
                SelectItem::QualifiedWildcard(Starred::ObjectName(path), _) => {
                    let at = syntax::name_position(path);
                    (self.star(&syntax::name_parts(path), at).at(at)?, at)
                }
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => match self.starred(expr)? {
                    Some(columns) => (columns, syntax::position(expr)),
                    None => {
                        let label =
                            if let SelectItem::ExprWithAlias { alias, .. } = item { Some(fold(alias)) } else { None };
                        list.push(self.new_target(expr, label)?);
                        continue;
                    }
                },
                other => return Err(error!(SyntaxError, "syntax error at or near \"{other}\"")),
            };
            list.extend(columns.into_iter().map(|attribute| Target { attribute, at }));
        }
        limits::check_columns(list.len())?;
        Ok(Targets { visible: list.len(), list })
    }

    pub(super) fn new_target(&mut self, expr: &ast::Expr, label: Option<String>) -> Result<Target> {
        let at = syntax::position(expr);
        let mut attribute = match syntax::unparenthesized(expr) {
            ast::Expr::Identifier(name) => self.column(&[fold(name)], at).at(at)?,
            ast::Expr::CompoundIdentifier(path) => {
                self.column(&path.iter().map(fold).collect::<Vec<_>>(), at).at(at)?
            }
            _ => Attribute::new("", self.expr(expr)?),
        };
        attribute.name = label.unwrap_or_else(|| syntax::column_name(expr));
        Ok(Target { attribute, at })
    }

    /// Makes a target text if its type is still unknown.
    pub(super) fn resolve_target(&mut self, target: &mut Target) -> Result<()> {
        if target.attribute.expr.ty == Type::Unknown {
            target.attribute.expr = self.resolved(Operand { expr: target.attribute.expr.clone(), at: target.at })?;
        }
        Ok(())
    }

    /// Computes the targets, each of which then is a new column.
    pub(super) fn project(&mut self, plan: Plan, targets: &mut Targets, keeps_unknowns: bool) -> Result<Plan> {
        let input = Box::new(self.supply(plan, targets.list.iter().map(|target| &target.attribute.expr))?);
        let mut columns = Vec::with_capacity(targets.list.len());
        for target in
            targets.list.iter_mut().filter(|target| !keeps_unknowns || target.attribute.expr.ty != Type::Unknown)
        {
            self.resolve_target(target)?;
            let Attribute { name, expr, .. } = &mut target.attribute;
            let column = self.column_for(name, expr);
            columns.push((column.id, std::mem::replace(expr, column.expr())));
        }
        Ok(Node::Project { input, columns }.into())
    }
}
