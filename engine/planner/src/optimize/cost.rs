//! What operators cost, in units of one probe of a join table that fits in the processor's cache.

use oribi_functions::{Column, Expr};
use oribi_snapshot::TableData;
use oribi_types::Layout;

use super::exprs::is_trivial;
use crate::plan::{AggregateCall, ColumnSet, ExchangeKind, Fragment, JoinKind, Node, Plan, Scan};

/// Reading one column of one row, or testing it with one filter.
const READ: f64 = 0.25;
/// Finding a file's footer and its cached columns, and starting a morsel.
const OPEN_FILE: f64 = 5000.0;
const BUILD: f64 = 4.0;
/// Building a table that holds only keys.
const BUILD_KEYS: f64 = 2.5;
const STORE_BYTE: f64 = 0.05;
const EMIT: f64 = 0.5;
const INTEGER_KEY: f64 = 1.0;
const OTHER_KEY: f64 = 4.0;
/// With fewer groups than this, strings are all but sure to be dictionary codes.
const FEW_GROUPS: f64 = 1000.0;
const UPDATE: f64 = 0.5;
const NEW_GROUP: f64 = 6.0;
const SORT_LEVEL: f64 = 1.0;
/// Packing, encrypting and unpacking one byte of a value.
const SEND_BYTE: f64 = 0.25;
/// Encoding and compressing one value.
const WRITE: f64 = 15.0;
/// Hashing a row, and copying it among those for the same node.
const ROUTE: f64 = 3.0;
/// About as many rows as the processor's cache holds of a hash table.
const CACHED_ROWS: f64 = 100_000.0;
/// What a row costs in a hash table or a sort, beyond its values.
const BYTES_PER_ENTRY: f64 = 16.0;

/// How many times dearer a random access to a table of this size is.
fn cache_misses(rows: f64) -> f64 {
    1.0 + 2.0 * rows / (rows + 10.0 * CACHED_ROWS)
}

/// The cost of one join, by the side whose rows it grows with.
pub(super) struct JoinCost {
    pub probe: f64,
    pub build: f64,
}

pub(super) fn join(kind: &JoinKind, keyed: bool, probe_rows: f64, build_rows: f64, width: f64, rows: f64) -> JoinCost {
    let per_probe = if keyed { cache_misses(build_rows) } else { build_rows };
    let per_build = if kind.gives_right() { BUILD + width * STORE_BYTE } else { BUILD_KEYS };
    JoinCost { probe: probe_rows * per_probe + rows * EMIT, build: build_rows * per_build * cache_misses(build_rows) }
}

/// Finding each row's group and updating it. Integer keys pack into a word; others are hashed and compared.
pub(super) fn grouping<'a>(
    rows: f64,
    groups: f64,
    keys: impl Iterator<Item = &'a Expr>,
    calls: impl Iterator<Item = &'a AggregateCall>,
) -> f64 {
    let key = |key: &Expr| if key.ty.orders_as_integer() || groups < FEW_GROUPS { INTEGER_KEY } else { OTHER_KEY };
    let update = |call: &AggregateCall| {
        let is_computed = call.filter.is_some() || !call.arguments.iter().all(is_trivial);
        if is_computed { 3.0 * UPDATE } else { UPDATE }
    };
    rows * (keys.map(key).sum::<f64>() + calls.map(update).sum::<f64>()) * cache_misses(groups)
}

pub(super) fn new_groups(groups: f64) -> f64 {
    groups * NEW_GROUP * cache_misses(groups)
}

/// Sending rows to one node.
pub(super) fn send(rows: f64, width: f64) -> f64 {
    rows * width * SEND_BYTE
}

/// Making a runtime filter from the keys that other nodes send.
pub(super) fn announce(keys: f64) -> f64 {
    send(keys, size_of::<u32>() as f64) + keys * BUILD_KEYS
}

pub(super) fn shuffle(rows: f64, width: f64) -> f64 {
    rows * ROUTE + send(rows, width)
}

/// Writing a plan's result as Parquet.
pub fn write(fragment: &Fragment) -> f64 {
    fragment.plan.rows * fragment.output.len() as f64 * WRITE
}

/// The cost and memory of the stage that has `plan` at its top.
pub fn stage(plan: &Plan) -> (f64, f64) {
    let (mut cost, mut memory) = (0.0, 0.0);
    plan.walk_stage(&mut |plan| (cost, memory) = (cost + own(plan), memory + own_memory(plan)));
    (cost, memory)
}

/// The part of a plan's cost that shrinks with its rows when a runtime filter reaches its scans.
pub(super) fn avoidable(plan: &Plan) -> f64 {
    match &plan.node {
        Node::Scan(scan) => plan.rows * READ * scan.columns.len() as f64,
        _ => own(plan) + plan.inputs().into_iter().map(avoidable).sum::<f64>(),
    }
}

/// The part of a scan's cost that only skipping partitions avoids.
pub(super) fn opening(scan: &Scan, tests_rows: bool) -> f64 {
    let files = if let TableData::Files(files) = &scan.table.data { files.files.len() } else { 0 };
    let tested = if tests_rows { scan.table.rows() as f64 } else { 0.0 };
    (files.saturating_sub(1) as f64 * OPEN_FILE + tested * READ) * scan.read_share
}

pub fn total(plan: &Plan) -> f64 {
    own(plan) + plan.inputs().into_iter().map(total).sum::<f64>()
}

pub(super) fn own(plan: &Plan) -> f64 {
    match &plan.node {
        Node::Scan(scan) => {
            let filtered = !scan.filters.is_empty() || !scan.runtime_filters.is_empty();
            opening(scan, filtered) + avoidable(plan)
        }
        Node::Join(it) => {
            let cost = join(&it.kind, !it.keys.is_empty(), it.left.rows, it.right.rows, payload(&it.right), plan.rows);
            cost.probe + cost.build
        }
        Node::Aggregate(it) => {
            grouping(
                it.input.rows,
                plan.rows,
                it.groups.iter().map(|(_, key)| key),
                it.calls.iter().map(|(_, call)| call),
            ) + new_groups(plan.rows)
        }
        Node::Sort { input, .. } => input.rows * SORT_LEVEL * plan.rows.max(2.0).log2(),
        Node::Window(window) => window.input.rows * SORT_LEVEL * plan.rows.max(2.0).log2(),
        Node::Filter { input, predicates } => input.rows * READ * predicates.len() as f64,
        Node::With { definition, .. } => definition.plan.rows * STORE_BYTE * payload(&definition.plan),
        Node::Exchange(exchange) => match exchange.kind {
            ExchangeKind::Gather | ExchangeKind::Broadcast => send(plan.rows, width(&exchange.columns)),
            ExchangeKind::Shuffle(_) => shuffle(plan.rows, width(&exchange.columns)),
            ExchangeKind::Keep(_) | ExchangeKind::Write(_) => 0.0,
        },
        Node::Union { .. } | Node::Limit { .. } => 0.0,
        _ => plan.rows * EMIT,
    }
}

/// The bytes of one row's values.
pub(super) fn width<'a>(columns: impl IntoIterator<Item = &'a Column>) -> f64 {
    let width = |column: &Column| match column.ty.layout() {
        Layout::Bool | Layout::I16 | Layout::I32 | Layout::F32 => 4.0,
        Layout::I64 | Layout::F64 => 8.0,
        Layout::I128 => 16.0,
        Layout::Text | Layout::Bytes => 32.0,
        Layout::List | Layout::Struct => 1024.0,
    };
    columns.into_iter().map(width).sum()
}

/// The [`width`] of a plan's columns, but for those that a scan's filters read: mostly nothing else does.
pub(super) fn payload(plan: &Plan) -> f64 {
    let mut filtered = ColumnSet::default();
    if let Node::Scan(scan) = &plan.node {
        scan.filters.iter().for_each(|filter| filtered.add_reads(filter));
    }
    width(plan.columns().iter().filter(|column| !filtered.contains(column.id)))
}

/// The bytes that this node holds at its fullest.
pub fn own_memory(plan: &Plan) -> f64 {
    let held = |rows: &Plan| rows.rows * (BYTES_PER_ENTRY + payload(rows));
    match &plan.node {
        Node::Join(join) => held(&join.right),
        Node::With { definition, .. } => held(&definition.plan),
        Node::Aggregate(_) | Node::Sort { .. } | Node::Window(_) | Node::Recursive { .. } => held(plan),
        _ => 0.0,
    }
}

/// The bytes that a plan needs, if all of its operators were full at once.
pub fn memory(plan: &Plan) -> f64 {
    own_memory(plan) + plan.inputs().into_iter().map(memory).sum::<f64>()
}
