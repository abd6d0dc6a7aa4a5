//! Calls of aggregates. Each stands in its expression as a column, which [`group`](super::group) defines.

use oribi_functions::{Column, Expr, Function, FunctionKind};
use oribi_types::{Error, Result, Type, bail, error};

use super::call;
use super::routine::{self, Arguments, Routine};
use super::scope::{Clause, Use, Used};
use super::{Binder, Operand, common_type, order};
use crate::plan::{AggregateCall, SortKey};
use crate::sql::{QualifiedName, ast};

/// The aggregates whose result shows the order of their input.
const ORDER_SENSITIVE: [&str; 6] =
    ["array_agg", "string_agg", "json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg"];

/// PostgreSQL's limit: the result is a bit mask.
const MAX_GROUPING_ARGUMENTS: usize = 31;

/// `DISTINCT` and `ORDER BY` within a call's parentheses.
pub fn modifiers(call: &ast::Function) -> Result<(bool, &[ast::OrderByExpr])> {
    let ast::FunctionArguments::List(list) = &call.args else { return Ok((false, &[])) };
    let distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
    match &list.clauses[..] {
        [] => Ok((distinct, &[])),
        [ast::FunctionArgumentClause::OrderBy(keys)] => Ok((distinct, keys)),
        [.., other] => bail!(SyntaxError, "syntax error at or near \"{other}\""),
    }
}

/// Whether `argument` is `key`, or an implicit cast of it.
fn passes(argument: &Expr, key: &Expr) -> bool {
    argument == key
        || matches!(&argument.kind, oribi_functions::ExprKind::Cast { input, explicit: false } if passes(input, key))
}

impl Binder<'_> {
    pub(super) fn call_filter(&mut self, call: &ast::Function) -> Result<Option<Expr>> {
        let bind = |filter| self.in_clause(Clause::Filter, |binder| binder.condition(filter, "FILTER"));
        call.filter.as_deref().map(bind).transpose()
    }

    /// `since` is the number of uses before the arguments were bound.
    pub(super) fn aggregate(
        &mut self,
        function: Function,
        arguments: Vec<Expr>,
        call: &ast::Function,
        since: usize,
        at: usize,
    ) -> Result<Expr> {
        let (distinct, order) = modifiers(call)?;
        let mut order_by = self.sort_keys(order)?;
        let filter = self.call_filter(call)?;
        if distinct {
            arguments.iter().try_for_each(|argument| common_type::check_comparable(&argument.ty, "equality"))?;
            if !order_by.iter().all(|key| arguments.iter().any(|argument| passes(argument, &key.expr))) {
                bail!(
                    InvalidColumnReference,
                    "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
                );
            }
        }
        let level = self.aggregate_level(since, "aggregate functions", at)?;
        if order_by.is_empty() && !distinct && ORDER_SENSITIVE.contains(&function.name()) {
            order_by = self.scope.levels[level].input_order.clone();
        }
        let (arguments, ty) = function.prepare(arguments)?;
        Ok(self.aggregate_column(level, AggregateCall { function, arguments, distinct, filter, order_by, ty }))
    }

    /// A call with `WITHIN GROUP`, whose sort keys are its last arguments.
    pub(super) fn ordered_set(
        &mut self,
        name: &QualifiedName,
        call: &ast::Function,
        mut arguments: Arguments,
        since: usize,
        at: usize,
    ) -> Result<Expr> {
        if let (true, _) | (_, [_, ..]) = modifiers(call)? {
            bail!(SyntaxError, "cannot use DISTINCT or ORDER BY together with WITHIN GROUP");
        }
        let (direct, direct_uses) = (arguments.operands.len(), self.uses[since..].to_vec());
        let keys = self.operands(call.within_group.iter().map(|key| &key.expr))?;
        let filter = self.call_filter(call)?;
        let is_hypothetical =
            |function: &Function| function.is_variadic() && matches!(function.kind(), FunctionKind::OrderedSet { .. });
        let is_hypothetical = Function::overloads(&name.name).iter().any(is_hypothetical);
        arguments.operands.extend(keys);
        if is_hypothetical && direct == call.within_group.len() {
            for index in 0..direct {
                if let Some(ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(argument))) =
                    call::argument_list(call).get(index)
                {
                    super::expr::check_collations([argument, &call.within_group[index].expr])?;
                }
                let pair = vec![arguments.operands[direct + index].clone(), arguments.operands[index].clone()];
                let (mut pair, _) = self.unify(pair, "WITHIN GROUP")?;
                (arguments.operands[index].expr, arguments.operands[direct + index].expr) =
                    (pair.remove(1), pair.remove(0));
            }
        }
        let resolved = self.resolve(name, arguments)?;
        let Routine::Builtin(function) = resolved.routine else {
            bail!(WrongObjectType, "WITHIN GROUP specified, but {name} is not an aggregate function")
        };
        let FunctionKind::OrderedSet { direct: declared } = function.kind() else {
            bail!(WrongObjectType, "{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP");
        };
        if direct != if is_hypothetical { call.within_group.len() } else { declared } {
            bail!(UndefinedFunction, "ordered-set aggregate {name} does not take {direct} direct arguments");
        }
        if call.over.is_some() {
            return Err(Error::unsupported(format!("OVER for ordered-set aggregate {name}")));
        }
        let level = self.aggregate_level(since, "aggregate functions", at)?;
        self.uses.extend(direct_uses);
        let (mut arguments, ty) = function.prepare(routine::complete(function, resolved.arguments))?;

        let key = |(expr, key): (&Expr, &ast::OrderByExpr)| order::sort_key(expr.clone(), key);
        let order_by = arguments[direct..].iter().zip(&call.within_group).map(key).collect::<Result<Vec<SortKey>>>()?;
        if is_hypothetical {
            // It places its row among the others, so it is told the direction of each key.
            arguments.extend(order_by.iter().flat_map(|key| [key.descending, key.nulls_first].map(Expr::boolean)));
        }
        let types: Vec<Type> = arguments.iter().map(|argument| argument.ty.clone()).collect();
        let (function, order_by) = match function.unordered(&types) {
            Some(unordered) if !order_by[0].descending => (unordered, Vec::new()),
            _ => (function, order_by),
        };
        let column =
            self.aggregate_column(level, AggregateCall { function, arguments, distinct: false, filter, order_by, ty });
        self.scope.levels[level].direct_arguments.extend(column.as_column().map(|id| (id, direct)));
        Ok(column)
    }

    pub(super) fn grouping(&mut self, arguments: &[&ast::Expr], at: usize) -> Result<Expr> {
        if arguments.len() > MAX_GROUPING_ARGUMENTS {
            bail!(TooManyArguments, "GROUPING must have fewer than {} arguments", MAX_GROUPING_ARGUMENTS + 1);
        }
        let since = self.uses.len();
        let arguments: Vec<Operand> = self.operands(arguments.iter().copied())?;
        let level = self.aggregate_level(since, "grouping operations", at)?;
        let column = self.new_column("grouping", Type::Int4);
        self.scope.levels[level].groupings.push((column.id, arguments));
        Ok(column.expr())
    }

    /// An aggregate belongs to the innermost query whose columns it reads, which may be an outer one.
    fn aggregate_level(&mut self, since: usize, kind: &str, at: usize) -> Result<usize> {
        self.forbid_sets(since, "the arguments of an aggregate")?;
        if let Some(window) = self.used(since, |what| what == Used::Window) {
            return Err(
                error!(GroupingError, "aggregate function calls cannot contain window function calls").at(window.at)
            );
        }
        let (depth, mut inside) = (self.depth(), self.uses.split_off(since));
        inside.retain(|found| found.level <= depth);
        let reads = inside.iter().filter(|found| matches!(found.what, Used::Column { .. } | Used::Aggregate));
        let level = reads.map(|found| found.level).max().unwrap_or(depth);
        if let Some(nested) = inside.iter().find(|found| found.level == level && found.what == Used::Aggregate) {
            return Err(error!(GroupingError, "aggregate function calls cannot be nested").at(nested.at));
        }
        let clause = self.scope.levels[level].clause;
        if !matches!(clause, Clause::Output | Clause::Having | Clause::Window) {
            bail!(GroupingError, "{kind} are not allowed in {}", clause.name());
        }
        // The columns that it aggregates are not used by the expression around it.
        self.uses.extend(inside.into_iter().filter(|found| found.level < level));
        self.uses.push(Use { level, what: Used::Aggregate, at });
        Ok(level)
    }

    fn aggregate_column(&mut self, level: usize, call: AggregateCall) -> Expr {
        let (name, ty) = (call.function.name(), call.ty.clone());
        let id = *self.scope.levels[level].aggregates.entry(call).or_insert_with(|| self.ids.column(name));
        Column { id, ty }.expr()
    }
}
