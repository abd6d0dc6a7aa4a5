//! `EXPLAIN`.

mod expr;
mod node;

use oribi_types::text::Style;
use serde_json::{Map, Value, json};

use self::expr::Printer;
use self::node::Description;
use crate::optimize::cost;
use crate::plan::{Fragment, Ids, NodeProfile, Plan, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// The rows of `EXPLAIN`, with what was measured if there is a `profile`.
pub fn explain(fragment: &Fragment, profile: Option<&Profile>, format: Format, style: &Style) -> Vec<String> {
    let printer = Printer::new(&fragment.plan, &fragment.ids, style);
    let root = Entry::new(&fragment.plan, &printer, &mut profile.into_iter().flat_map(|profile| &profile.nodes));
    let memory = cost::memory(&fragment.plan);
    match format {
        Format::Text => {
            let mut lines = Vec::new();
            root.write(0, true, &mut lines);
            lines.push(format!("Estimated Memory: {}", bytes(memory)));
            lines.extend(profile.map(|profile| format!("Peak Memory: {}", bytes(profile.peak_memory as f64))));
            lines
        }
        Format::Json => {
            let mut query = json!({ "Plan": root.json(), "Estimated Memory": memory.round() });
            if let Some(profile) = profile {
                query["Peak Memory"] = profile.peak_memory.into();
            }
            vec![format!("{:#}", json!([query]))]
        }
    }
}

/// The lines of a plan at any stage, without estimates.
pub fn outline(plan: &Plan, ids: &Ids, style: &Style) -> Vec<String> {
    let mut lines = Vec::new();
    Entry::new(plan, &Printer::new(plan, ids, style), &mut std::iter::empty()).write(0, false, &mut lines);
    lines
}

struct Entry<'a> {
    plan: &'a Plan,
    description: Description,
    measured: Option<&'a NodeProfile>,
    inputs: Vec<Entry<'a>>,
}

impl<'a> Entry<'a> {
    fn new(plan: &'a Plan, printer: &Printer, profiles: &mut dyn Iterator<Item = &'a NodeProfile>) -> Self {
        let measured = profiles.next();
        let inputs = plan.inputs().into_iter().map(|input| Entry::new(input, printer, profiles)).collect();
        Entry { plan, description: printer.describe(plan), measured, inputs }
    }

    fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        let planned = self.description.details.iter().map(|(label, value)| (*label, value.as_str()));
        let measured = self.measured.into_iter().flat_map(|measured| &measured.details);
        planned.chain(measured.map(|(label, value)| (label.as_str(), value.as_str())))
    }

    fn write(&self, depth: usize, estimates: bool, lines: &mut Vec<String>) {
        let indent = "    ".repeat(depth);
        let mut line = indent[..indent.len().saturating_sub(3)].to_owned() + if depth > 0 { "-> " } else { "" };
        line += &self.description.title;
        if let Some(relation) = &self.description.relation {
            line += &format!(" on {relation}");
        }
        if estimates {
            line += &format!("  ({})", self.estimates());
        }
        if let Some(measured) = self.measured {
            line += &format!(" (actual rows={} time={:.3} ms)", measured.rows, measured.time.as_secs_f64() * 1e3);
        }
        lines.push(line);
        lines.extend(self.details().map(|(label, value)| format!("{indent}  {label}: {value}")));
        self.inputs.iter().for_each(|input| input.write(depth + 1, estimates, lines));
    }

    fn estimates(&self) -> String {
        let (rows, unfiltered, memory) =
            (self.plan.rows.round(), self.plan.unfiltered_rows.round(), cost::own_memory(self.plan));
        let mut text = format!("cost={:.0} rows={rows}", cost::total(self.plan));
        if unfiltered > rows {
            text += &format!(" (filtered from {unfiltered})");
        }
        if memory > 0.0 {
            text += &format!(" memory={}", bytes(memory));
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
        set("Total Cost", cost::total(self.plan).round().into());
        set("Plan Rows", self.plan.rows.round().into());
        set("Unfiltered Rows", self.plan.unfiltered_rows.round().into());
        set("Plan Memory", cost::own_memory(self.plan).round().into());
        if let Some(measured) = self.measured {
            set("Actual Rows", measured.rows.into());
            set("Actual Time", (measured.time.as_secs_f64() * 1e3).into());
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

fn bytes(count: f64) -> String {
    bytesize::ByteSize(count as u64).to_string()
}
