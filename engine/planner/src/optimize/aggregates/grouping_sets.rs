//! Computes each grouping set from the groups of the smallest set that contains it, and not from the rows.
//!
//! ```text
//! Aggregate by x, y, set: sum(v)              With S1: Aggregate by a, b: s := sum(v)
//!   Expand (a, b, 0), (a, NULL, 1)     =>     With S2: Aggregate by a: sum(s), from S1
//!                                             Union All (a, b, 0) of S1, (a, NULL, 1) of S2
//! ```
//!
//! Every call must be splittable and read nothing that the expansion adds, and one key must number the sets.

use itertools::Itertools;
use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::Result;

use super::inputs;
use super::stages::{can_split, combine};
use crate::optimize::Optimizer;
use crate::optimize::exprs::inline;
use crate::plan::{Aggregate, AggregateCall, Branch, Ids, Node, Plan, SharedId};

/// Each set is a level of nesting in the plan. With more, the rows are expanded.
const MAX_SETS: usize = 64;

pub(in crate::optimize) fn run(root: &mut Branch, optimizer: &mut Optimizer) -> Result<()> {
    let mut outcome = Ok(());
    root.plan.walk_mut(&mut |plan| {
        if let Node::Aggregate(aggregate) = &plan.node
            && let Some(sets) = sets(aggregate)
        {
            match cascade(plan.take(), sets, &mut optimizer.ids) {
                Ok(cascade) => *plan = cascade,
                Err(error) => outcome = Err(error),
            }
        }
    });
    outcome
}

/// For each set, the value of each group key: a literal, or an expression over the rows before expansion.
fn sets(aggregate: &Aggregate) -> Option<Vec<Vec<Expr>>> {
    let Node::Expand { input, columns, variants } = &aggregate.input.node else { return None };
    let own = input.column_set();
    let keys = |variant: &Vec<Expr>| {
        let added: Vec<_> = columns.iter().map(|column| column.id).zip(variant.iter().cloned()).collect();
        let key = |(_, key): &(ColumnId, Expr)| {
            let mut key = key.clone();
            inline(&mut key, &added);
            key
        };
        aggregate.groups.iter().map(key).collect::<Vec<_>>()
    };
    let sets: Vec<_> = variants.iter().take(MAX_SETS + 1).map(keys).collect();
    let numbers_sets = |key: usize| {
        sets.iter().all(|set| set[key].as_literal().is_some()) && sets.iter().map(|set| &set[key]).all_unique()
    };
    // A set without keys gives a row even for no input, as only a standing group may.
    let keyless = sets.iter().filter(|set| set.iter().all(|key| key.as_literal().is_some())).count();
    let suits = sets.len() <= MAX_SETS
        && keyless == aggregate.standing_groups.len()
        && (0..aggregate.groups.len()).any(numbers_sets)
        && !sets.iter().flatten().any(Expr::is_volatile)
        && aggregate.calls.iter().all(|(_, call)| can_split(call) && inputs(call).all(|expr| own.covers(expr)));
    suits.then_some(sets)
}

/// A shared aggregate, which gives its keys and then the results of the calls.
struct Level {
    id: SharedId,
    /// In terms of the rows before expansion.
    keys: Vec<Expr>,
    definition: Branch,
    columns: Vec<Column>,
}

impl Level {
    fn new(keys: Vec<Expr>, plan: Plan, columns: Vec<Column>, ids: &mut Ids) -> Level {
        let definition = Branch { plan, columns: columns.iter().map(|column| column.id).collect() };
        Level { id: ids.shared(), keys, definition, columns }
    }

    /// A reader, with its column for each of `keys` that is no literal, and then for each call.
    fn read(&self, keys: &[Expr], ids: &mut Ids) -> (Plan, Vec<Expr>) {
        let columns: Vec<_> = self.columns.iter().map(|column| ids.copy(column)).collect();
        let key = |key: &Expr| {
            self.keys.iter().position(|own| own == key).map_or_else(|| key.clone(), |it| columns[it].expr())
        };
        let values = keys.iter().map(key).chain(columns[self.keys.len()..].iter().map(Column::expr)).collect();
        (Node::Shared { id: self.id, columns: columns.into_iter().enumerate().collect() }.into(), values)
    }

    fn coarsened(&self, keys: Vec<Expr>, calls: &[(ColumnId, AggregateCall)], ids: &mut Ids) -> Result<Level> {
        let (reader, mut values) = self.read(&keys, ids);
        let partials = values.split_off(keys.len());
        let (groups, mut columns) = named(values, ids);
        let (mut combining, mut results) = (Vec::new(), Vec::new());
        for ((id, call), partial) in calls.iter().zip(partials) {
            let column = ids.copy(&Column { id: *id, ty: call.ty.clone() });
            results.push((column.id, combine(call, partial, None, &mut combining, ids)?));
            columns.push(column);
        }
        Ok(Level::new(keys, reader.aggregate(groups, combining).extend(results), columns, ids))
    }
}

fn named(values: Vec<Expr>, ids: &mut Ids) -> (Vec<(ColumnId, Expr)>, Vec<Column>) {
    let name = |value: Expr| {
        let column = ids.holding(&value, "key");
        ((column.id, value), column)
    };
    values.into_iter().map(name).unzip()
}

fn cascade(mut plan: Plan, mut sets: Vec<Vec<Expr>>, ids: &mut Ids) -> Result<Plan> {
    let (given, rows) = (plan.columns(), plan.inputs_mut()[0].inputs_mut()[0].take());
    let Node::Aggregate(Aggregate { calls, .. }) = plan.node else { unreachable!("only an aggregate has sets") };
    let keys_of =
        |set: &[Expr]| set.iter().filter(|key| key.as_literal().is_none()).unique().cloned().collect::<Vec<_>>();
    let all_keys = keys_of(&sets.concat());
    let (groups, _) = named(all_keys.clone(), ids);
    let renamed = calls.iter().map(|(id, call)| (ids.column(ids.name(*id).to_owned()), call.clone())).collect();
    let finest = rows.aggregate(groups, renamed);
    let columns = finest.columns();
    let mut levels = vec![Level::new(all_keys, finest, columns, ids)];

    sets.sort_by_cached_key(|set| std::cmp::Reverse(keys_of(set).len()));
    let mut inputs = Vec::new();
    for set in sets {
        let keys = keys_of(&set);
        let mut source = levels.iter().rposition(|level| keys.iter().all(|key| level.keys.contains(key))).unwrap_or(0);
        if levels[source].keys.len() > keys.len() {
            levels.push(levels[source].coarsened(keys, &calls, ids)?);
            source = levels.len() - 1;
        }
        let (reader, values) = levels[source].read(&set, ids);
        let (values, columns) = named(values, ids);
        inputs.push(Branch { plan: reader.project(values), columns: columns.iter().map(|column| column.id).collect() });
    }
    let union = Plan::from(Node::Union { inputs, columns: given });
    let share = |body, level: Level| {
        Node::With { id: level.id, definition: Box::new(level.definition), body: Box::new(body), materialized: false }
            .into()
    };
    Ok(levels.into_iter().rev().fold(union, share))
}
