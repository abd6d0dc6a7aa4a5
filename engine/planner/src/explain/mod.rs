//! `EXPLAIN`.

mod expr;
mod node;

use bytesize::ByteSize;
use oribi_types::text::Style;
use serde_json::{Map, Value, json};

use self::expr::Printer;
use self::node::Description;
use crate::optimize::cost;
use crate::plan::{Exchange, Fragment, Ids, Node, NodeProfile, Plan, Profile};
use crate::sql::ExplainOptions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// The rows of `EXPLAIN`, with what was measured if there is a `profile`.
pub fn explain(fragment: &Fragment, profile: Option<&Profile>, options: &ExplainOptions, style: &Style) -> Vec<String> {
    let printer = Printer::new(&fragment.plan, &fragment.ids, style);
    let mut profiles = profile.into_iter().flat_map(|profile| &profile.nodes);
    let root = Entry::new(&fragment.plan, &printer, options, &mut profiles);
    let estimated = options.costs.then(|| ("Estimated Memory", cost::memory(&fragment.plan) as u64));
    let totals = estimated.into_iter().chain(profile.map(|profile| ("Peak Memory", profile.peak_memory)));
    match options.format {
        Format::Text => {
            let mut lines = Vec::new();
            root.write(0, &mut lines);
            lines.extend(totals.map(|(label, bytes)| format!("{label}: {}", ByteSize(bytes))));
            lines
        }
        Format::Json => {
            let mut query = json!({ "Plan": root.json() });
            totals.for_each(|(label, bytes)| query[label] = bytes.into());
            vec![format!("{:#}", json!([query]))]
        }
    }
}

/// The lines of a plan at any stage, without estimates.
pub fn outline(plan: &Plan, ids: &Ids, style: &Style) -> Vec<String> {
    const PLAIN: ExplainOptions = ExplainOptions {
        analyze: false,
        verbose: false,
        costs: false,
        timing: false,
        summary: false,
        format: Format::Text,
    };
    let mut lines = Vec::new();
    Entry::new(plan, &Printer::new(plan, ids, style), &PLAIN, &mut std::iter::empty()).write(0, &mut lines);
    lines
}

/// The fragment that feeds an exchange: where it runs, and what it costs on all of those nodes together.
fn stage(exchange: &Exchange, options: &ExplainOptions) -> String {
    let instances = exchange.workers.map_or("coordinator".to_owned(), |workers| format!("instances={workers}"));
    let (cost, memory) = cost::stage(&exchange.input);
    let estimates = options.costs.then(|| format!(" cost={cost:.0} memory={}", ByteSize(memory as u64)));
    format!("F{} {instances}{}", exchange.id.0, estimates.unwrap_or_default())
}

struct Entry<'a> {
    plan: &'a Plan,
    options: &'a ExplainOptions,
    description: Description,
    measured: Option<&'a NodeProfile>,
    inputs: Vec<Entry<'a>>,
    is_skipped: bool,
}

impl<'a> Entry<'a> {
    fn new(
        plan: &'a Plan,
        printer: &Printer,
        options: &'a ExplainOptions,
        profiles: &mut dyn Iterator<Item = &'a NodeProfile>,
    ) -> Self {
        let measured = profiles.next();
        let mut inputs: Vec<_> =
            plan.inputs().into_iter().map(|input| Entry::new(input, printer, options, profiles)).collect();
        if let (Node::Join(join), [probe, build]) = (&plan.node, inputs.as_mut_slice())
            && join.kind.drops_unmatched_left()
            && build.measured.is_some_and(|measured| measured.rows == 0)
        {
            probe.skip();
        }
        let mut description = printer.describe(plan, options.verbose);
        description.details.extend(plan.as_exchange().map(|exchange| ("Fragment", stage(exchange, options))));
        Entry { plan, options, description, measured, inputs, is_skipped: false }
    }

    /// Marks what a join with nothing to match did not run.
    fn skip(&mut self) {
        self.inputs.iter_mut().for_each(Entry::skip);
        let is_idle = self.measured.is_some_and(|measured| measured.rows == 0 && measured.time.is_zero());
        self.is_skipped = is_idle && self.inputs.iter().all(|input| input.is_skipped);
    }

    fn milliseconds(&self) -> Option<f64> {
        self.measured.filter(|_| self.options.timing).map(|measured| measured.time.as_secs_f64() * 1e3)
    }

    fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        let planned = self.description.details.iter().map(|(label, value)| (*label, value.as_str()));
        let measured = self.measured.into_iter().flat_map(|measured| &measured.details);
        planned.chain(measured.map(|(label, value)| (label.as_str(), value.as_str())))
    }

    fn write(&self, depth: usize, lines: &mut Vec<String>) {
        let indent = "    ".repeat(depth);
        let mut line = indent[..indent.len().saturating_sub(3)].to_owned() + if depth > 0 { "-> " } else { "" };
        line += &self.description.title;
        if let Some(relation) = &self.description.relation {
            line += &format!(" on {relation}");
        }
        if self.options.costs {
            line += &format!("  ({})", self.estimates());
        }
        if self.is_skipped {
            line += " (never executed)";
        } else if let Some(measured) = self.measured {
            let time = self.milliseconds().map(|time| format!(" time={time:.3} ms"));
            line += &format!(" (actual rows={}{})", measured.rows, time.unwrap_or_default());
        }
        lines.push(line);
        lines.extend(self.details().map(|(label, value)| format!("{indent}  {label}: {value}")));
        self.inputs.iter().for_each(|input| input.write(depth + 1, lines));
    }

    fn estimates(&self) -> String {
        let (rows, unfiltered, memory) =
            (self.plan.rows.round(), self.plan.unfiltered_rows.round(), cost::own_memory(self.plan));
        let mut text = format!("cost={:.0} rows={rows}", cost::total(self.plan));
        if unfiltered > rows {
            text += &format!(" (filtered from {unfiltered})");
        }
        if memory > 0.0 {
            text += &format!(" memory={}", ByteSize(memory as u64));
        }
        text
    }

    /// Uses PostgreSQL's keys where it has one for the same thing.
    fn json(&self) -> Value {
        let mut object = Map::new();
        let mut set = |key: &str, value: Value| object.insert(key.to_owned(), value);
        set("Node Type", self.description.title.as_str().into());
        if let Some(relation) = &self.description.relation {
            set("Relation Name", relation.as_str().into());
        }
        if self.options.costs {
            set("Total Cost", cost::total(self.plan).round().into());
            set("Plan Rows", (self.plan.rows.round() as u64).into());
            set("Unfiltered Rows", (self.plan.unfiltered_rows.round() as u64).into());
            set("Plan Memory", (cost::own_memory(self.plan) as u64).into());
        }
        if let Some(measured) = self.measured {
            set("Actual Rows", measured.rows.into());
            set("Actual Loops", u8::from(!self.is_skipped).into());
        }
        if let Some(time) = self.milliseconds() {
            set("Actual Time", time.into());
        }
        for (label, value) in self.details() {
            set(label, value.into());
        }
        if !self.inputs.is_empty() {
            set("Plans", self.inputs.iter().map(Entry::json).collect());
        }
        object.into()
    }
}
