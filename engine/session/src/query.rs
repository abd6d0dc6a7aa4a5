//! Queries: bound, planned, and then run or explained.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use oribi_cluster::is_lost_node;
use oribi_planner::bind::{self, BoundQuery, OutputField};
use oribi_planner::explain::{self, Format};
use oribi_planner::plan::{Branch, Fragment};
use oribi_planner::sql::{ExplainOptions, Statement, ast};
use oribi_types::{Error, Result, SqlState, Type};

use crate::facts::Facts;
use crate::job::{Answer, Job, Outcome, Tag, computed_field};
use crate::portal::{Binding, Prepared};
use crate::run::{Run, lone_row};
use crate::spread::{Spread, spread};
use crate::system::Names;

/// How often a query starts over because a file changed before its first row.
pub const MAX_RESTARTS: usize = 3;
/// The first rows wait until there are this many, so that a query with a short answer can always start over.
const HELD_ROWS: usize = 1000;

/// Binds a query, or takes what `prepared` kept from the last time if nothing has changed since.
pub fn bind(
    query: &ast::Query,
    names: &Names,
    facts: &Arc<Facts>,
    types: &[Type],
    prepared: Option<&Prepared>,
) -> Result<BoundQuery> {
    let Some(prepared) = prepared else { return bind::bind(query, names, types, &facts.context()) };
    let mut kept = prepared.bound.borrow_mut();
    if let Some(kept) =
        kept.as_ref().filter(|kept| kept.stamp == names.stamp() && Arc::ptr_eq(&kept.values, &facts.values))
    {
        return Ok(kept.query.clone());
    }
    let bound = bind::bind(query, names, types, &facts.context())?;
    let binding = || Binding { query: bound.clone(), stamp: names.stamp(), values: facts.values.clone() };
    *kept = (!names.read_live_table()).then(binding);
    Ok(bound)
}

/// Plans a query for its parameters' values. It starts when its first rows are asked for.
pub fn start(query: &ast::Query, prepared: Option<&Prepared>, job: &Job) -> Result<Answer> {
    let bound = bind(query, &job.catalog(), &job.facts, job.parameter_types, prepared)?;
    let fields = bound.fields.clone();
    let fragment = if job.parameters.is_empty() && lone_row(&bound.root.plan, &bound.root.columns).is_some() {
        let BoundQuery { root: Branch { plan, columns }, ids, .. } = bound;
        Arc::new(Fragment { plan, output: columns, ids, settings: job.facts.values.plan.clone() })
    } else {
        job.plan(bound)?
    };
    let batches = stream::try_unfold(job.start(fragment), async |mut run| {
        let batch = run.next().await?;
        run.leave_pool();
        Ok(batch.map(|batch| (batch, run)))
    });
    Ok(Answer { fields, batches: batches.boxed_local(), tag: Tag::Counted("SELECT") })
}

/// Runs a query up to its first rows. Until then, a lake that changes beneath it, a lost node, or a `numeric` that
/// outgrows its fixed scale, costs only another try.
pub async fn run(query: &ast::Query, mut prepared: Option<&Prepared>, job: &mut Job<'_>) -> Result<Answer> {
    let mut restarts = 0;
    loop {
        match begin(query, prepared, job).await {
            Err(error) if job.facts.gives_up_fixed_scale(&error) => prepared = None,
            Err(error) if error.state == SqlState::SnapshotTooOld && restarts < MAX_RESTARTS => {
                restarts += 1;
                Box::pin(job.transaction.refresh_lake()).await?;
            }
            Err(error) if is_lost_node(&error) && restarts < MAX_RESTARTS => restarts += 1,
            answer => return answer,
        }
    }
}

async fn begin(query: &ast::Query, prepared: Option<&Prepared>, job: &Job<'_>) -> Result<Answer> {
    let mut answer = start(query, prepared, job)?;
    let (mut first, mut rows) = (Vec::new(), 0);
    while rows < HELD_ROWS {
        let Some(batch) = answer.batches.try_next().await? else {
            answer.batches = stream::empty().boxed_local();
            break;
        };
        rows += batch.num_rows();
        first.push(Ok(batch));
    }
    Ok(Answer { batches: stream::iter(first).chain(answer.batches).boxed_local(), ..answer })
}

pub fn explain_fields(options: &ExplainOptions) -> Vec<OutputField> {
    vec![computed_field("QUERY PLAN", if options.format == Format::Json { Type::Json } else { Type::Text })]
}

pub async fn explain(statement: &Statement, options: &ExplainOptions, job: &mut Job<'_>) -> Result<Outcome> {
    let start = Instant::now();
    let (types, context) = (job.parameter_types, &job.context);
    let fragment = job.plan(match statement {
        Statement::Query(query) | Statement::Declare { query, .. } => {
            bind::bind(query, &job.catalog(), types, context)?
        }
        _ if options.analyze => return Err(Error::unsupported("EXPLAIN ANALYZE of a statement that is not a query")),
        // The plan is that of the rows to be written.
        Statement::Write(statement) => {
            crate::write::bind(statement, job.names(), &job.catalog(), types, context)?.1.query
        }
        Statement::Ddl(statement) if let Some(query) = statement.query() => {
            bind::bind_stored(query, &job.catalog(), types, context)?
        }
        _ => return Err(Error::unsupported("EXPLAIN of this statement")),
    })?;
    let mut spread = spread(&fragment, &job.facts, None);
    let mut times = vec![("Planning Time", start.elapsed())];
    let mut profile = None;
    if options.analyze {
        let start = Instant::now();
        let mut run = Run::new(fragment.clone(), job.facts.clone(), true);
        while run.next().await?.is_some() {}
        times.push(("Execution Time", start.elapsed()));
        (profile, spread) = (run.profile(), run.spread().cloned());
    }
    let shown = spread.as_ref().map_or(&fragment, |spread| &spread.fragment);
    let mut lines = explain::explain(shown, profile.as_ref(), options, job.context.style());
    if let Some(Spread { group, .. }) = &spread {
        let text =
            format!("{}, {} node{}", group.name, group.members.len(), if group.members.len() == 1 { "" } else { "s" });
        add_total(&mut lines, options.format, "Group", &text, group.name.as_str().into());
    }
    for (label, time) in times.into_iter().filter(|_| options.summary) {
        let milliseconds = time.as_micros() as f64 / 1e3;
        add_total(&mut lines, options.format, label, &format!("{milliseconds:.3} ms"), milliseconds.into());
    }
    let rows: Vec<_> = lines.iter().map(|line| vec![line.as_str()]).collect();
    Outcome::text(explain_fields(options), &rows, "EXPLAIN")
}

fn add_total(lines: &mut Vec<String>, format: Format, label: &str, text: &str, json: serde_json::Value) {
    match (format, lines.last_mut()) {
        // The document is an array of one object, which gains a last member.
        (Format::Json, Some(document)) => {
            let end = document[..document.rfind('}').unwrap_or_default()].trim_end().len();
            document.insert_str(end, &format!(",\n    \"{label}\": {json}"));
        }
        _ => lines.push(format!("{label}: {text}")),
    }
}
