//! The operator tree. The binder builds it, the optimiser rewrites it, and the executor runs it.
//!
//! Rows have no order, except that `Project`, `Filter`, `Limit`, `Unnest` and the body of a `With`
//! keep the order of a `Sort` beneath them.

mod column_set;
mod exchange;
mod fragment;
mod join;
mod profile;
mod scan;
mod visit;
mod window;

use oribi_functions::{Column, ColumnId, Expr, Function};
use oribi_types::{Type, Value};
use serde::{Deserialize, Serialize};

pub use column_set::ColumnSet;
pub use exchange::{Exchange, ExchangeId, ExchangeKind};
pub use fragment::{Codegen, Distribution, Fragment, Settings};
pub use join::{Join, JoinKey, JoinKind, RuntimeFilterId};
pub use profile::{NodeProfile, Profile};
pub use scan::{Scan, ScanColumn, ScanField};
pub use window::{Frame, FrameBound, FrameExclusion, FrameUnits, Window, WindowCall};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub node: Node,
    /// The estimated number of rows; zero until the optimiser has run.
    pub rows: f64,
    /// The estimate without the runtime filters of the joins above.
    pub unfiltered_rows: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    Scan(Scan),
    /// Rows of expressions that read no input. One row of no columns is a `SELECT` without `FROM`.
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
    },
    /// Keeps the rows for which every predicate is true.
    Filter {
        input: Box<Plan>,
        predicates: Vec<Expr>,
    },
    /// Gives exactly these columns. One that passes through keeps its id.
    Project {
        input: Box<Plan>,
        columns: Vec<(ColumnId, Expr)>,
    },
    Join(Join),
    Aggregate(Aggregate),
    /// Repeats each input row once per variant, adding `columns`: the input of grouping sets.
    Expand {
        input: Box<Plan>,
        columns: Vec<Column>,
        variants: Vec<Vec<Expr>>,
    },
    Window(Window),
    /// Adds the rows of set-returning functions to each input row, side by side and padded with NULLs.
    Unnest {
        input: Box<Plan>,
        calls: Vec<SetCall>,
        ordinality: Option<ColumnId>,
    },
    /// With a `limit`, only that many first rows are kept.
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
        limit: Option<u64>,
    },
    /// Both are `bigint` expressions that read no input; NULL is as good as absent.
    Limit {
        input: Box<Plan>,
        offset: Option<Expr>,
        count: Option<Expr>,
    },
    /// `UNION ALL`.
    Union {
        inputs: Vec<Branch>,
        columns: Vec<Column>,
    },
    /// Computes `definition` once, for the `Shared` nodes in `body`.
    With {
        id: SharedId,
        definition: Box<Branch>,
        body: Box<Plan>,
        /// `AS MATERIALIZED`: it is not inlined, and its readers' filters stay outside it.
        materialized: bool,
    },
    /// Runs `step` on the rows that the last round added, which its `Shared` node reads, until there are none.
    Recursive {
        id: SharedId,
        seed: Box<Branch>,
        step: Box<Branch>,
        distinct: bool,
        columns: Vec<Column>,
    },
    /// Reads a `With` or `Recursive` above it. Each column comes with its position in that node's branch.
    Shared {
        id: SharedId,
        columns: Vec<(usize, Column)>,
    },
    /// Only [`distribute`](crate::optimize::distribute) adds these, after every other pass.
    Exchange(Exchange),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SharedId(pub u32);

/// A plan and the columns that its consumer takes from it, by position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub plan: Plan,
    pub columns: Vec<ColumnId>,
}

/// Without `groups` it gives exactly one row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregate {
    pub input: Box<Plan>,
    pub groups: Vec<(ColumnId, Expr)>,
    pub calls: Vec<(ColumnId, AggregateCall)>,
    /// Keys of groups that exist even when no row has them: those of empty grouping sets.
    pub standing_groups: Vec<Vec<Value>>,
    pub phase: Phase,
}

/// How much of an aggregate one node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Whole,
    /// Gives each call's state in place of its result, and whatever the type of that.
    Partial,
    /// Merges such states. They come under the calls' own ids, so the calls' arguments are not read.
    Final,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AggregateCall {
    pub function: Function,
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    /// The arguments are not evaluated for rows that it rejects.
    pub filter: Option<Expr>,
    pub order_by: Vec<SortKey>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetCall {
    pub function: Function,
    pub arguments: Vec<Expr>,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Hands out the ids of one statement, and keeps the names that `EXPLAIN` shows for its columns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ids {
    names: Vec<String>,
    shared: u32,
}

impl Ids {
    pub fn column(&mut self, name: impl Into<String>) -> ColumnId {
        self.names.push(name.into());
        ColumnId(self.names.len() as u32 - 1)
    }

    pub fn name(&self, column: ColumnId) -> &str {
        &self.names[column.0 as usize]
    }

    pub fn shared(&mut self) -> SharedId {
        self.shared += 1;
        SharedId(self.shared)
    }
}

impl Aggregate {
    /// The keys, and then the results of the calls.
    pub fn columns(&self) -> Vec<Column> {
        let groups = self.groups.iter().map(|(id, key)| Column { id: *id, ty: key.ty.clone() });
        groups.chain(self.calls.iter().map(|(id, call)| Column { id: *id, ty: call.ty.clone() })).collect()
    }
}

impl From<Node> for Plan {
    fn from(node: Node) -> Self {
        Plan { node, rows: 0.0, unfiltered_rows: 0.0 }
    }
}

/// The body of `inputs` and `inputs_mut`, which differ only in how they borrow.
macro_rules! inputs {
    ($node:expr, $iter:ident $(, $mutable:tt)?) => {
        match $node {
            Node::Scan(_) | Node::Values { .. } | Node::Shared { .. } => Vec::new(),
            Node::Filter { input, .. }
            | Node::Project { input, .. }
            | Node::Aggregate(Aggregate { input, .. })
            | Node::Expand { input, .. }
            | Node::Window(Window { input, .. })
            | Node::Exchange(Exchange { input, .. })
            | Node::Unnest { input, .. }
            | Node::Sort { input, .. }
            | Node::Limit { input, .. } => vec![input],
            Node::Join(Join { left, right, .. }) => vec![left, right],
            Node::Union { inputs, .. } => inputs.$iter().map(|branch| & $($mutable)? branch.plan).collect(),
            Node::With { definition, body, .. } => vec![& $($mutable)? definition.plan, body],
            Node::Recursive { seed, step, .. } => vec![& $($mutable)? seed.plan, & $($mutable)? step.plan],
        }
    };
}

impl Plan {
    pub fn inputs(&self) -> Vec<&Plan> {
        inputs!(&self.node, iter)
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        inputs!(&mut self.node, iter_mut, mut)
    }

    /// The columns that this node gives.
    pub fn columns(&self) -> Vec<Column> {
        let column = |id: &ColumnId, ty: &Type| Column { id: *id, ty: ty.clone() };
        let after = |input: &Plan, added: &mut dyn Iterator<Item = Column>| {
            let mut columns = input.columns();
            columns.extend(added);
            columns
        };
        match &self.node {
            Node::Scan(scan) => scan.columns.iter().map(|scanned| scanned.column.clone()).collect(),
            Node::Values { columns, .. } | Node::Union { columns, .. } | Node::Recursive { columns, .. } => {
                columns.clone()
            }
            Node::Shared { columns, .. } => columns.iter().map(|(_, column)| column.clone()).collect(),
            Node::Filter { input, .. } | Node::Sort { input, .. } | Node::Limit { input, .. } => input.columns(),
            Node::With { body, .. } => body.columns(),
            Node::Project { columns, .. } => columns.iter().map(|(id, expr)| column(id, &expr.ty)).collect(),
            Node::Join(join) => join.columns(),
            Node::Exchange(exchange) => exchange.output(),
            Node::Aggregate(aggregate) => aggregate.columns(),
            Node::Expand { input, columns, .. } => after(input, &mut columns.iter().cloned()),
            Node::Window(Window { input, calls, .. }) => {
                after(input, &mut calls.iter().map(|(id, call)| column(id, &call.ty)))
            }
            Node::Unnest { input, calls, ordinality } => {
                let ordinality = ordinality.iter().map(|id| column(id, &Type::Int8));
                after(input, &mut calls.iter().flat_map(|call| call.columns.iter().cloned()).chain(ordinality))
            }
        }
    }
}
