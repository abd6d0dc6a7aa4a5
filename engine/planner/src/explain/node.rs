//! What `EXPLAIN` says of each kind of node.

use itertools::Itertools;
use oribi_functions::{ColumnId, Expr, Function};

use super::expr::Printer;
use crate::plan::{
    AggregateCall, Exchange, ExchangeKind, Join, JoinKey, JoinKind, Node, Phase, Plan, Scan, ScanColumn, ScanField,
};

pub struct Description {
    pub title: String,
    pub relation: Option<String>,
    pub details: Vec<(&'static str, String)>,
}

impl Printer<'_> {
    pub fn describe(&self, plan: &Plan, verbose: bool) -> Description {
        let names = |ids: &mut dyn Iterator<Item = ColumnId>| ids.map(|id| self.column(id)).join(", ");
        let given = || ("Columns", names(&mut plan.columns().iter().map(|column| column.id)));
        let optional = |expr: &Option<Expr>| self.list(expr);
        let (title, mut details) = match &plan.node {
            Node::Scan(scan) => ("Scan".to_owned(), self.scan(scan)),
            Node::Join(join) => (join_title(join), self.join(join)),
            Node::Values { rows, .. } => {
                let only = if let [row] = rows.as_slice() { self.list(row) } else { String::new() };
                (if rows.is_empty() { "Empty" } else { "Values" }.to_owned(), vec![given(), ("Row", only)])
            }
            Node::Filter { predicates, .. } => ("Filter".to_owned(), vec![("Filter", self.conjunction(predicates))]),
            Node::Project { columns, .. } => {
                let computed = columns.iter().filter(|(id, expr)| expr.as_column() != Some(*id));
                (
                    "Project".to_owned(),
                    vec![("Computes", computed.map(|(id, expr)| self.defined(*id, self.expr(expr))).join(", "))],
                )
            }
            Node::Aggregate(aggregate) => {
                let keys = aggregate.groups.iter().map(|(id, key)| self.defined(*id, self.expr(key))).join(", ");
                let calls = aggregate.calls.iter().map(|(id, call)| self.defined(*id, self.aggregate(call))).join(", ");
                let title = match aggregate.phase {
                    Phase::Whole => "Aggregate",
                    Phase::Partial => "Partial Aggregate",
                    Phase::Final => "Final Aggregate",
                };
                (title.to_owned(), vec![("Group Key", keys), ("Computes", calls)])
            }
            Node::Expand { columns, variants, .. } => {
                let variants = variants.iter().map(|variant| format!("({})", self.list(variant))).join(", ");
                (
                    "Expand".to_owned(),
                    vec![("Columns", names(&mut columns.iter().map(|it| it.id))), ("Variants", variants)],
                )
            }
            Node::Window(window) => {
                let calls = window.calls.iter().map(|(id, call)| {
                    self.defined(*id, self.call(call.function, self.list(&call.arguments), &call.filter))
                });
                let keys = [
                    ("Partition Key", self.list(&window.partition_by)),
                    ("Sort Key", self.sort_keys(&window.order_by)),
                ];
                ("Window".to_owned(), keys.into_iter().chain([("Computes", calls.format(", ").to_string())]).collect())
            }
            Node::Unnest { calls, .. } => {
                let mut calls = calls.iter().map(|call| {
                    let columns = names(&mut call.columns.iter().map(|column| column.id));
                    format!("{columns} := {}", self.call(call.function, self.list(&call.arguments), &None))
                });
                ("Unnest".to_owned(), vec![("Computes", calls.join(", "))])
            }
            Node::Sort { keys, limit, .. } => (
                limit.map_or("Sort".to_owned(), |limit| format!("Top {limit}")),
                vec![("Sort Key", self.sort_keys(keys))],
            ),
            Node::Limit { offset, count, .. } => {
                ("Limit".to_owned(), vec![("Count", optional(count)), ("Offset", optional(offset))])
            }
            Node::Union { .. } => ("Union All".to_owned(), vec![given()]),
            Node::With { id, .. } => (format!("With S{}", id.0), Vec::new()),
            Node::Recursive { id, distinct, .. } => {
                (format!("Recursive Union{} S{}", if *distinct { "" } else { " All" }, id.0), vec![given()])
            }
            Node::Shared { id, .. } => (format!("Read S{}", id.0), vec![given()]),
            Node::Exchange(exchange) => self.exchange(exchange),
        };
        details.extend(verbose.then(|| ("Output", given().1)));
        details.retain(|(_, value)| !value.is_empty());
        let relation = if let Node::Scan(scan) = &plan.node { Some(scan.table.name.clone()) } else { None };
        Description { title, relation, details }
    }

    fn defined(&self, column: ColumnId, definition: String) -> String {
        let name = self.column(column);
        if name == definition { name } else { format!("{name} := {definition}") }
    }

    fn scan(&self, scan: &Scan) -> Vec<(&'static str, String)> {
        let column = |scanned: &ScanColumn| self.column(scanned.column.id);
        let mut filters =
            scan.runtime_filters.iter().map(|(filter, id)| format!("RF{} -> {}", filter.0, self.column(*id)));
        let is_field =
            |scanned: &&ScanColumn| matches!(&scanned.field, ScanField::Table { path, .. } if !path.is_empty());
        vec![
            ("Columns", scan.columns.iter().filter(|scanned| !is_field(scanned)).map(column).join(", ")),
            ("Struct Fields", scan.columns.iter().filter(is_field).map(column).join(", ")),
            ("Filter", self.conjunction(&scan.filters)),
            ("Runtime Filters", filters.join(", ")),
        ]
    }

    fn join(&self, join: &Join) -> Vec<(&'static str, String)> {
        let key = |key: &JoinKey| {
            let symbol = if key.nulls_equal { "IS NOT DISTINCT FROM" } else { "=" };
            format!("{} {symbol} {}", self.expr(&key.left), self.expr(&key.right))
        };
        let published = |key: &JoinKey| Some(format!("RF{} <- {}", key.runtime_filter?.0, self.expr(&key.right)));
        let mark = match &join.kind {
            JoinKind::Mark { column, test: Some(test) } => self.defined(*column, format!("ANY({})", self.expr(test))),
            JoinKind::Mark { column, test: None } => self.column(*column),
            _ => String::new(),
        };
        vec![
            ("Keys", join.keys.iter().map(key).join(", ")),
            ("Condition", self.conjunction(&join.conditions)),
            ("Mark", mark),
            ("Runtime Filters", join.keys.iter().filter_map(published).join(", ")),
        ]
    }

    fn exchange(&self, exchange: &Exchange) -> (String, Vec<(&'static str, String)>) {
        let (title, keys) = match &exchange.kind {
            ExchangeKind::Gather => ("Gather".to_owned(), String::new()),
            ExchangeKind::Broadcast => ("Broadcast".to_owned(), String::new()),
            ExchangeKind::Shuffle(keys) => ("Shuffle".to_owned(), self.list(keys)),
            ExchangeKind::Keep(id) => (format!("Keep S{}", id.0), String::new()),
            ExchangeKind::Write(_) => ("Write".to_owned(), String::new()),
        };
        let columns = exchange.columns.iter().map(|column| self.column(column.id)).join(", ");
        (title, vec![("Hash Key", keys), ("Columns", columns)])
    }

    fn aggregate(&self, call: &AggregateCall) -> String {
        let mut arguments = if call.arguments.is_empty() { "*".to_owned() } else { self.list(&call.arguments) };
        if call.distinct {
            arguments.insert_str(0, "DISTINCT ");
        }
        if !call.order_by.is_empty() {
            arguments += &format!(" ORDER BY {}", self.sort_keys(&call.order_by));
        }
        self.call(call.function, arguments, &call.filter)
    }

    fn call(&self, function: Function, arguments: String, filter: &Option<Expr>) -> String {
        let filter = filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", self.expr(filter)));
        format!("{}({arguments}){}", function.name(), filter.unwrap_or_default())
    }
}

fn join_title(join: &Join) -> String {
    let kind = match join.kind {
        JoinKind::Inner if join.keys.is_empty() && join.conditions.is_empty() => "Cross ",
        JoinKind::Inner => "",
        JoinKind::Left => "Left ",
        JoinKind::Right => "Right ",
        JoinKind::Full => "Full ",
        JoinKind::Semi => "Semi ",
        JoinKind::Anti => "Anti ",
        JoinKind::RightSemi => "Right Semi ",
        JoinKind::RightAnti => "Right Anti ",
        JoinKind::Single => "Single ",
        JoinKind::Mark { .. } => "Mark ",
    };
    format!("{}{kind}Join", if join.dependent { "Dependent " } else { "" })
}
