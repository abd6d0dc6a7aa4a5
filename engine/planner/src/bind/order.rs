//! `ORDER BY` and `DISTINCT`, whose items are found in the select list or added after it.

use oribi_functions::{Comparison, Expr, Function};
use oribi_types::{Result, Type, bail, error};

use super::common_type::check_comparable;

use super::select::Targets;
use super::{At, Binder, deferred, limits, literal, syntax};
use crate::plan::{Aggregate, Frame, Node, Phase, Plan, SortKey, WindowCall};
use crate::sql::ast::{self, OrderBySort};
use crate::sql::{fold, respell};

/// A sort key, as the index of its target.
pub struct Ordering {
    target: usize,
    descending: bool,
    nulls_first: bool,
}

pub enum Distinct {
    No,
    Rows,
    On(Vec<usize>),
}

impl Targets {
    pub fn keys(&self, order: &[Ordering]) -> Vec<SortKey> {
        let key = |&Ordering { target, descending, nulls_first }| SortKey {
            expr: self.expr(target).clone(),
            descending,
            nulls_first,
        };
        order.iter().map(key).collect()
    }
}

pub fn sort_key(expr: Expr, key: &ast::OrderByExpr) -> Result<SortKey> {
    check_comparable(&expr.ty, "ordering").at(syntax::position(&key.expr))?;
    let descending = match &key.options.sort {
        None | Some(OrderBySort::Asc) => false,
        Some(OrderBySort::Desc) => true,
        Some(OrderBySort::Using(operator)) => match operator.to_string().trim_start_matches(respell::QUALIFIED) {
            "<" | "~<~" => false,
            ">" | "~>~" => true,
            other => bail!(WrongObjectType, "operator {other} is not a valid ordering operator"),
        },
    };
    Ok(SortKey { expr, descending, nulls_first: key.options.nulls_first.unwrap_or(descending) })
}

/// The keys by which a query's rows are sorted. They read columns that `plan` gives.
pub fn keys_of(plan: &Plan) -> Vec<SortKey> {
    match &plan.node {
        Node::Sort { keys, .. } => keys.clone(),
        Node::Limit { input, .. } | Node::With { body: input, .. } => keys_of(input),
        _ => Vec::new(),
    }
}

impl Binder<'_> {
    /// The keys of an aggregate or a window, which are plain expressions.
    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let bind = |key: &ast::OrderByExpr| {
            let operand = self.operand(&key.expr)?;
            sort_key(self.resolved(operand)?, key)
        };
        keys.iter().map(bind).collect()
    }

    pub(super) fn order_by(&mut self, keys: &[ast::OrderByExpr], targets: &mut Targets) -> Result<Vec<Ordering>> {
        let mut order: Vec<Ordering> = Vec::new();
        for key in keys {
            let target = self.find_target(&key.expr, "ORDER BY", targets)?;
            let SortKey { descending, nulls_first, .. } =
                sort_key(literal::null(targets.expr(target).ty.clone()), key)?;
            if order.iter().all(|earlier| earlier.target != target) {
                order.push(Ordering { target, descending, nulls_first });
            }
        }
        Ok(order)
    }

    /// The target that an item of `clause` means: by its name, by its position, or as an expression.
    pub(super) fn find_target(&mut self, item: &ast::Expr, clause: &str, targets: &mut Targets) -> Result<usize> {
        let index = match self.listed_target(item, clause, targets).at(syntax::position(item))? {
            Some(index) => index,
            None => {
                let target = self.new_target(item, None)?;
                let twins = &self.level().twins;
                let wanted = twins.canonical(&target.attribute.expr);
                let found = targets.list.iter().position(|other| twins.canonical(&other.attribute.expr) == wanted);
                found.unwrap_or_else(|| {
                    targets.list.push(target);
                    targets.list.len() - 1
                })
            }
        };
        limits::check_columns(targets.list.len())?;
        self.resolve_target(&mut targets.list[index])?;
        Ok(index)
    }

    fn listed_target(&mut self, item: &ast::Expr, clause: &str, targets: &Targets) -> Result<Option<usize>> {
        let item = syntax::unparenthesized(item);
        let (sign, unsigned) =
            syntax::after("-", item).map_or(("", item), |number| ("-", syntax::unparenthesized(number)));
        match (sign, unsigned) {
            ("", ast::Expr::Identifier(name)) => {
                let name = fold(name);
                // To `GROUP BY` a name is first of all an input column; to the others, an output column.
                if clause == "GROUP BY" && self.find_column(self.depth(), 0..usize::MAX, &name)?.is_some() {
                    return Ok(None);
                }
                let mut found = (0..targets.visible).filter(|index| targets.list[*index].attribute.name == name);
                let first = found.next();
                if first.is_some_and(|first| found.any(|other| targets.expr(other) != targets.expr(first))) {
                    bail!(AmbiguousColumn, "{clause} \"{name}\" is ambiguous");
                }
                Ok(first)
            }
            (_, ast::Expr::Value(value)) => match &value.value {
                ast::Value::Number(digits, _) if let Ok(number) = format!("{sign}{digits}").parse::<i32>() => {
                    match usize::try_from(number).ok().filter(|number| (1..=targets.visible).contains(number)) {
                        Some(number) => Ok(Some(number - 1)),
                        None => bail!(InvalidColumnReference, "{clause} position {number} is not in select list"),
                    }
                }
                ast::Value::Placeholder(_) => Ok(None),
                other if !sign.is_empty() && !matches!(other, ast::Value::Number(..)) => Ok(None),
                _ => bail!(SyntaxError, "non-integer constant in {clause}"),
            },
            _ => Ok(None),
        }
    }

    pub(super) fn distinct(
        &mut self,
        clause: Option<&ast::Distinct>,
        order: &[Ordering],
        targets: &mut Targets,
    ) -> Result<Distinct> {
        let (distinct, compared) = match clause {
            None | Some(ast::Distinct::All) => return Ok(Distinct::No),
            Some(ast::Distinct::Distinct) => {
                if let Some(extra) = targets.list.get(targets.visible) {
                    let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
                    return Err(error!(InvalidColumnReference, "{message}").at(extra.at));
                }
                if targets.visible == 0 {
                    bail!(SyntaxError, "SELECT DISTINCT must have at least one column");
                }
                (Distinct::Rows, (0..targets.visible).collect())
            }
            Some(ast::Distinct::On(items)) => {
                let on = items
                    .iter()
                    .map(|item| self.find_target(item, "DISTINCT ON", targets))
                    .collect::<Result<Vec<_>>>()?;
                let leading = order.iter().take_while(|key| on.contains(&key.target)).count();
                let is_leading = |target: &usize| order[..leading].iter().any(|key| key.target == *target);
                if let Some(stray) = on.iter().position(|target| !is_leading(target)).filter(|_| leading < order.len())
                {
                    let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
                    return Err(error!(InvalidColumnReference, "{message}").at(syntax::position(&items[stray])));
                }
                (Distinct::On(on.clone()), on)
            }
        };
        for index in compared {
            self.resolve_target(&mut targets.list[index])?;
            check_comparable(&targets.expr(index).ty, "equality").at(targets.list[index].at)?;
        }
        Ok(distinct)
    }

    pub(super) fn deduplicate(
        &mut self,
        plan: Plan,
        distinct: Distinct,
        order: &[Ordering],
        targets: &mut Targets,
    ) -> Result<Plan> {
        match distinct {
            Distinct::No => Ok(plan),
            Distinct::Rows => {
                let columns = targets.list.iter_mut().take(targets.visible).map(|target| &mut target.attribute.expr);
                Ok(self.distinct_rows(plan, columns))
            }
            Distinct::On(on) => {
                let within = order.iter().take_while(|key| on.contains(&key.target)).count();
                let partition_by = on.iter().map(|index| targets.expr(*index).clone()).collect();
                let (plan, number) = self.numbered(plan, "row_number", partition_by, targets.keys(&order[within..]))?;
                self.keep(plan, Expr::compare(Comparison::Equal, number, literal::bigint(1)))
            }
        }
    }

    /// Groups by `columns`, and points each to its group key.
    pub(super) fn distinct_rows<'e>(&mut self, plan: Plan, columns: impl Iterator<Item = &'e mut Expr>) -> Plan {
        let group = |expr: &mut Expr| {
            let name = expr.as_column().map_or("value", |id| self.ids.name(id)).to_owned();
            let key = self.column_for(&name, expr);
            (key.id, std::mem::replace(expr, key.expr()))
        };
        let mut groups: Vec<_> = columns.map(group).collect();
        if groups.is_empty() {
            // Without a key, even no rows would make a group.
            groups.push((self.ids.column("value"), Expr::boolean(true)));
        }
        Node::Aggregate(Aggregate {
            input: Box::new(plan),
            groups,
            calls: Vec::new(),
            standing_groups: Vec::new(),
            phase: Phase::Whole,
        })
        .into()
    }

    /// Adds the column of the ranking function `name`.
    pub(super) fn numbered(
        &mut self,
        plan: Plan,
        name: &str,
        partition_by: Vec<Expr>,
        order_by: Vec<SortKey>,
    ) -> Result<(Plan, Expr)> {
        let function = Function::find(name, &[])?;
        let call =
            WindowCall { function, arguments: Vec::new(), filter: None, frame: Frame::default(), ty: Type::Int8 };
        let column = self.new_column(name, Type::Int8);
        Ok((deferred::window(plan, partition_by, order_by, (column.id, call)), column.expr()))
    }
}
