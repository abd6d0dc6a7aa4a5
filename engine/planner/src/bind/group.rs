//! `GROUP BY` and grouping sets.

use std::collections::hash_map::Entry;
use std::mem::take;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oribi_functions::{Column, ColumnId, Comparison, Expr, ExprKind, Function};
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::common_type::check_comparable;
use super::deferred::Deferred;
use super::limits::MAX_GROUPING_SETS;
use super::regroup::Regrouping;
use super::scope::{Clause, Level, Range, Used};
use super::select::Targets;
use super::twins::Twins;
use super::{At, Binder, Operand, call, literal, syntax};
use crate::plan::{Aggregate, AggregateCall, Node, Phase, Plan};
use crate::sql::{ast, respell};

/// PostgreSQL's limit.
const MAX_CUBE_ELEMENTS: usize = 12;

/// Grouping sets, each as indexes of targets. A plain `GROUP BY` is one set, and so is none.
pub struct Grouping {
    sets: Vec<Vec<usize>>,
}

impl Default for Grouping {
    fn default() -> Self {
        Grouping { sets: vec![Vec::new()] }
    }
}

fn check_count(sets: usize) -> Result<()> {
    if sets > MAX_GROUPING_SETS {
        bail!(StatementTooComplex, "too many grouping sets present (maximum {MAX_GROUPING_SETS})");
    }
    Ok(())
}

fn any_value(column: Expr) -> Result<AggregateCall> {
    let (function, ty) = (Function::find("any_value", std::slice::from_ref(&column.ty))?, column.ty.clone());
    Ok(AggregateCall { function, arguments: vec![column], distinct: false, filter: None, order_by: Vec::new(), ty })
}

impl Grouping {
    /// The keys, and the key of each grouped target. Two equal targets stay apart if a set may have only one of them.
    fn keys(&self, targets: &Targets) -> (Vec<Expr>, HashMap<usize, usize>) {
        let (mut keys, mut key_of) = (Vec::new(), HashMap::default());
        for &index in self.sets.iter().flatten().unique() {
            let equal = keys.iter().position(|key| self.sets.len() == 1 && key == targets.expr(index));
            key_of.insert(index, equal.unwrap_or(keys.len()));
            keys.extend(equal.is_none().then(|| targets.expr(index).clone()));
        }
        (keys, key_of)
    }
}

impl Binder<'_> {
    pub(super) fn group_by(&mut self, clause: &ast::GroupByExpr, targets: &mut Targets) -> Result<Option<Grouping>> {
        let ast::GroupByExpr::Expressions(items, _) = clause else {
            bail!(SyntaxError, "GROUP BY ALL needs a list of expressions")
        };
        let Some(first) = items.first() else { return Ok(None) };
        let distinct = syntax::placeholder(first) == Some(respell::DISTINCT_SETS);
        let mut sets = vec![Vec::new()];
        for item in &items[usize::from(distinct)..] {
            let factor = self.in_clause(Clause::GroupBy, |binder| binder.grouping_sets(item, targets))?;
            check_count(sets.len() * factor.len())?;
            sets = sets.iter().cartesian_product(&factor).map(|(set, more)| [&set[..], more].concat()).collect();
            self.spend(sets.iter().map(Vec::len).sum())?;
        }
        if distinct {
            sets = sets.into_iter().unique_by(|set| set.iter().copied().sorted().dedup().collect::<Vec<_>>()).collect();
        }
        Ok(Some(Grouping { sets }))
    }

    fn grouping_sets(&mut self, item: &ast::Expr, targets: &mut Targets) -> Result<Vec<Vec<usize>>> {
        if let Some(ast::Expr::Tuple(items)) = syntax::after("grouping", item) {
            let mut sets = Vec::new();
            for item in items {
                sets.extend(self.grouping_sets(item, targets)?);
                check_count(sets.len())?;
            }
            return Ok(sets);
        }
        let (ast::Expr::Function(call), "rollup" | "cube") =
            (item, if let ast::Expr::Function(call) = item { syntax::keyword(call) } else { "" })
        else {
            return Ok(vec![self.group_keys(item, targets)?]);
        };
        let elements = call::expressions(call)?
            .into_iter()
            .map(|element| self.group_keys(element, targets))
            .collect::<Result<Vec<_>>>()?;
        if syntax::keyword(call) == "rollup" {
            check_count(elements.len())?;
            return Ok((0..=elements.len()).rev().map(|length| elements[..length].concat()).collect());
        }
        if elements.len() > MAX_CUBE_ELEMENTS {
            return Err(
                error!(TooManyColumns, "CUBE is limited to {MAX_CUBE_ELEMENTS} elements").at(syntax::position(item))
            );
        }
        Ok(elements.into_iter().powerset().map(|subset| subset.concat()).collect())
    }

    /// One key, or a list of them in parentheses.
    fn group_keys(&mut self, item: &ast::Expr, targets: &mut Targets) -> Result<Vec<usize>> {
        if let ast::Expr::Tuple(items) = syntax::unparenthesized(item) {
            return items.iter().map(|item| self.group_keys(item, targets)).flatten_ok().collect();
        }
        let index = self.find_target(item, "GROUP BY", targets)?;
        let (key, at) = (targets.expr(index), targets.list[index].at);
        check_comparable(&key.ty, "equality").at(at)?;
        let level = &self.scope.levels[self.depth()];
        for id in key.columns() {
            if level.aggregates.values().chain(level.groupings.iter().map(|(id, _)| id)).contains(&id) {
                return Err(error!(GroupingError, "aggregate functions are not allowed in GROUP BY").at(at));
            } else if let Some(Deferred::Window { .. }) = self.deferred.get(&id) {
                return Err(error!(WindowingError, "window functions are not allowed in GROUP BY").at(at));
            }
        }
        Ok(vec![index])
    }

    /// Aggregates `plan`, and rewrites the targets and `having` to read the result. They made the uses after `since`.
    pub(super) fn group(
        &mut self,
        plan: Plan,
        grouping: Grouping,
        targets: &mut Targets,
        having: Option<&mut Expr>,
        since: usize,
    ) -> Result<Plan> {
        let (keys, key_of) = grouping.keys(targets);
        let sets: Vec<HashSet<usize>> =
            grouping.sets.iter().map(|set| set.iter().map(|index| key_of[index]).collect()).collect();
        let Level { aggregates, direct_arguments, groupings, twins, .. } = self.level();
        let (direct_arguments, groupings, twins) = (take(direct_arguments), take(groupings), take(twins));
        let mut calls: Vec<_> = take(aggregates).into_iter().map(|(call, id)| (id, call)).collect();

        let from_columns = plan.column_set();
        let arguments = calls.iter().flat_map(|(_, call)| {
            call.arguments.iter().chain(&call.filter).chain(call.order_by.iter().map(|key| &key.expr))
        });
        let plan = self.supply(plan, keys.iter().chain(arguments))?;
        let input_columns = plan.column_set();
        let (input, inputs, standing_groups) = self.expand(plan, &keys, &sets)?;
        let outputs: Vec<Expr> = inputs.iter().map(|input| self.key_column(input).expr()).collect();

        // Direct arguments reach their aggregate with each row, but mean what they would above it.
        let mut regrouping = Regrouping::new(&keys, &inputs, from_columns, &twins);
        for (id, call) in &mut calls {
            for argument in &mut call.arguments[..direct_arguments.get(id).copied().unwrap_or(0)] {
                regrouping.rewrite(argument, &mut self.deferred).map_err(|column| self.ungrouped(column, since))?;
            }
        }
        let mut regrouping = Regrouping::new(&keys, &outputs, input_columns, &twins);
        let always = keys.iter().enumerate().filter(|(key, _)| sets.iter().all(|set| set.contains(key)));
        for column in self.determined_columns(&always.map(|(_, key)| key).collect::<Vec<_>>(), since) {
            if let Entry::Vacant(entry) = regrouping.replacements.entry(column.clone()) {
                let (value, call) = (self.key_column(&column), any_value(column)?);
                entry.insert(value.expr());
                calls.push((value.id, call));
            }
        }
        for (id, arguments) in groupings {
            let mask = grouping_mask(&arguments, &keys, &sets, outputs.get(keys.len()), &twins)?;
            regrouping.replacements.insert(Column { id, ty: Type::Int4 }.expr(), mask);
        }
        let mut computed: Vec<&mut Expr> = Vec::new();
        for (index, target) in targets.list.iter_mut().enumerate() {
            match key_of.get(&index) {
                Some(key) => target.attribute.expr = outputs[*key].clone(),
                None => computed.push(&mut target.attribute.expr),
            }
        }
        for expr in computed.into_iter().chain(having) {
            regrouping.rewrite(expr, &mut self.deferred).map_err(|column| self.ungrouped(column, since))?;
        }
        let groups = outputs.iter().filter_map(Expr::as_column).zip(inputs).collect();
        Ok(Node::Aggregate(Aggregate { input: Box::new(input), groups, calls, standing_groups, phase: Phase::Whole })
            .into())
    }

    /// The columns used after `since` whose table's primary key is among `keys`, so that a group has one value of each.
    fn determined_columns(&self, keys: &[&Expr], since: usize) -> Vec<Expr> {
        let ranges = &self.scope.levels[self.depth()].ranges;
        let uses = self.uses[since..].iter().filter(|found| found.level == self.depth());
        let determined = uses.filter_map(|found| {
            let Used::Column { range, attribute } = found.what else { return None };
            let Range { attributes, primary_key, .. } = ranges.get(range)?;
            let is_grouped = |&index: &usize| keys.contains(&&attributes[index].expr);
            (!primary_key.is_empty() && primary_key.iter().all(is_grouped)).then(|| attributes[attribute].expr.clone())
        });
        determined.collect()
    }

    fn key_column(&mut self, key: &Expr) -> Column {
        let name = key.as_column().map_or("key", |id| self.ids.name(id)).to_owned();
        self.column_for(&name, key)
    }

    /// The aggregate's input, its keys and its standing groups. For several sets, each row is repeated once per
    /// set, with NULL for the keys outside the set, and the set's number as a last key.
    fn expand(
        &mut self,
        plan: Plan,
        keys: &[Expr],
        sets: &[HashSet<usize>],
    ) -> Result<(Plan, Vec<Expr>, Vec<Vec<Value>>)> {
        if sets.len() == 1 {
            return Ok((plan, keys.to_vec(), Vec::new()));
        }
        let mut columns: Vec<Column> = keys.iter().map(|key| self.key_column(key)).collect();
        columns.push(self.new_column("grouping set", Type::Int4));
        let (mut variants, mut standing_groups) = (Vec::new(), Vec::new());
        for (number, set) in sets.iter().enumerate() {
            let key = |(index, key): (usize, &Expr)| {
                if set.contains(&index) { self.copy(key) } else { Ok(literal::null(key.ty.clone())) }
            };
            variants.push(
                keys.iter().enumerate().map(key).chain([Ok(literal::integer(number as i32))]).collect::<Result<_>>()?,
            );
            if set.is_empty() {
                standing_groups.push(keys.iter().map(|_| Value::Null).chain([Value::Int(number as i64)]).collect());
            }
        }
        let inputs = columns.iter().map(Column::expr).collect();
        Ok((Node::Expand { input: Box::new(plan), columns, variants }.into(), inputs, standing_groups))
    }

    fn ungrouped(&self, column: ColumnId, since: usize) -> Error {
        let ranges = &self.scope.levels[self.depth()].ranges;
        let source = |what| match what {
            Used::Column { range, attribute } => Some((&ranges[range].name, &ranges[range].attributes[attribute])),
            _ => None,
        };
        let found = self
            .used(since, |what| source(what).is_some_and(|(_, attribute)| attribute.expr.columns().contains(&column)));
        let name = match found.and_then(|found| source(found.what)) {
            Some((range, attribute)) if !range.is_empty() => format!("{range}.{}", attribute.name),
            _ => self.ids.name(column).to_owned(),
        };
        let error = error!(
            GroupingError,
            "column \"{name}\" must appear in the GROUP BY clause or be used in an aggregate function"
        );
        if let Some(found) = found { error.at(found.at) } else { error }
    }
}

/// The value of `GROUPING(arguments)`: a bit for each argument that is outside the row's set.
fn grouping_mask(
    arguments: &[Operand],
    keys: &[Expr],
    sets: &[HashSet<usize>],
    set_number: Option<&Expr>,
    twins: &Twins,
) -> Result<Expr> {
    let find = |argument: &Operand| {
        let message = "arguments to GROUPING must be grouping expressions of the associated query level";
        keys.iter()
            .position(|key| twins.canonical(key) == twins.canonical(&argument.expr))
            .ok_or_else(|| error!(GroupingError, "{message}").at(argument.at))
    };
    let arguments = arguments.iter().map(find).collect::<Result<Vec<_>>>()?;
    let Some(set_number) = set_number else { return Ok(literal::integer(0)) };
    let branch = |(number, set): (usize, &HashSet<usize>)| {
        let mask = arguments.iter().fold(0, |mask, key| mask << 1 | i32::from(!set.contains(key)));
        (Expr::compare(Comparison::Equal, set_number.clone(), literal::integer(number as i32)), literal::integer(mask))
    };
    let mut branches: Vec<(Expr, Expr)> = sets.iter().enumerate().map(branch).collect();
    let otherwise = Box::new(branches.remove(0).1);
    Ok(Expr { kind: ExprKind::Case { branches, otherwise }, ty: Type::Int4 })
}
