//! A bound query to the fragment that runs it, through one ordered list of passes.

mod aggregates;
mod build;
mod common_subexpressions;
pub mod cost;
mod decimals;
mod determined;
mod distribute;
mod estimate;
mod exprs;
mod flatten;
mod from_lists;
mod join_conditions;
mod join_order;
mod metadata;
mod nested;
mod observations;
mod properties;
mod prune;
mod push_filters;
mod rename;
mod runtime_filters;
mod shared;
mod simplify;
mod top_n;
mod unnest;

use std::sync::Arc;

use oribi_functions::Context;
use oribi_types::{Result, Value};

pub use self::distribute::{Workers, distribute, distribute_write};
use self::estimate::Estimator;
pub use self::observations::{KeySample, Observation, Observations, SAMPLE_ROWS};
use crate::bind::BoundQuery;
use crate::plan::{Branch, Fragment, Ids, Settings};

type Pass = fn(&mut Branch, &mut Optimizer) -> Result<()>;

/// Each pass leaves a plan that gives the same rows. Those that tidy up run again after those that make a mess.
const PREPARING: &[(&str, Pass)] = &[
    ("prune columns", prune::run),
    ("simplify expressions", simplify::run),
    ("inline single uses", shared::inline_single_uses),
    ("flatten projections", flatten::run),
    ("sort from lists", from_lists::run),
    ("push filters", push_filters::run),
    ("unnest subqueries", unnest::run),
    ("prune columns", prune::run),
    ("flatten projections", flatten::run),
    ("push filters", push_filters::run),
    ("share repeated aggregates", shared::repeats::run),
    ("inline by cost", shared::inline_by_cost),
];

/// The rest of the list, which "inline by cost" also runs on each alternative to learn its cost.
const FINISHING: &[(&str, Pass)] = &[
    ("flatten projections", flatten::run),
    ("push filters into shared plans", push_filters::run_into_shared),
    ("keep decimals", decimals::run),
    ("read struct fields", nested::fields::run),
    ("prune columns", prune::run),
    ("flatten projections", flatten::run),
    ("narrow nested types", nested::narrow::run),
    ("drop determined keys", aggregates::keys::run),
    ("simplify calls", aggregates::calls::run),
    ("answer from metadata", metadata::run),
    ("group distinct calls", aggregates::distinct::run),
    ("cascade grouping sets", aggregates::grouping_sets::run),
    ("top-n", top_n::run),
    ("prune columns", prune::run),
    ("flatten projections", flatten::run),
    ("order joins", join_order::run),
    ("runtime filters", runtime_filters::run),
    ("aggregate below joins", aggregates::below_joins::run),
    ("drop needless grouping", aggregates::needless::run),
    ("cheapen join conditions", join_conditions::run),
    ("common subexpressions", common_subexpressions::run),
];

/// What every pass may consult.
struct Optimizer<'a> {
    ids: Ids,
    parameters: &'a [Value],
    settings: &'a Settings,
    estimator: Estimator<'a>,
    observations: &'a dyn Observations,
    context: &'a Arc<dyn Context>,
}

/// The fragment holds the values of `parameters` and of stable functions such as `now()`, so it serves one execution.
pub fn optimize(
    query: BoundQuery,
    parameters: &[Value],
    settings: &Settings,
    observations: &dyn Observations,
    context: &Arc<dyn Context>,
) -> Result<Fragment> {
    optimize_traced(query, parameters, settings, observations, context, &mut |_, _, _| {})
}

/// As [`optimize`], and shows `trace` the name of each pass with the plan that it left.
pub fn optimize_traced(
    query: BoundQuery,
    parameters: &[Value],
    settings: &Settings,
    observations: &dyn Observations,
    context: &Arc<dyn Context>,
    trace: &mut dyn FnMut(&str, &Branch, &Ids),
) -> Result<Fragment> {
    let mut root = query.root;
    let estimator = Estimator::new(observations, context);
    let mut optimizer = Optimizer { ids: query.ids, parameters, settings, estimator, observations, context };
    for (name, pass) in PREPARING.iter().chain(FINISHING) {
        context.check_interrupt()?;
        pass(&mut root, &mut optimizer)?;
        trace(name, &root, &optimizer.ids);
    }
    Ok(Fragment { plan: root.plan, output: root.columns, ids: optimizer.ids, settings: settings.clone() })
}
