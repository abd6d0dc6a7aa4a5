//! Bounds on what is bound, so that no later pass overflows its stack or runs for ever.

use oribi_functions::Expr;
use oribi_types::{Error, Result, Type, bail, error};

use super::Binder;
use crate::plan::Plan;

/// How deeply expressions and queries nest. Chains of `AND`, `OR` and `UNION` do not nest; those of `+` do.
const MAX_NESTING: usize = 1000;

pub const MAX_PLAN_DEPTH: usize = 2000;

/// Nodes of syntax bound or copied. Views, SQL functions and `BETWEEN` can make a short text a vast one.
const MAX_NODES: usize = 4_000_000;
/// After so many, the binder looks whether the statement has been cancelled.
const NODES_PER_CHECK: usize = 256;

/// Fields of a row, those of rows within it included, and how deeply they nest.
const MAX_RECORD_FIELDS: usize = 10_000;
const MAX_RECORD_DEPTH: usize = 100;

/// A query costs as much as this many nodes of an expression.
pub const QUERY_COST: usize = 40;

/// These four are PostgreSQL's own.
pub const MAX_COLUMNS: usize = 1664;
pub const MAX_PARAMETERS: usize = 65535;
pub const MAX_GROUPING_SETS: usize = 4096;
pub const MAX_ARGUMENTS: usize = 100;

#[derive(Default)]
pub struct Budget {
    nesting: usize,
    nodes: usize,
}

pub fn too_complex(what: &str) -> Error {
    error!(StatementTooComplex, "statement is too complex").with_detail(format!("It {what}."))
}

impl Binder<'_> {
    /// Runs one level of recursion.
    pub(super) fn nested<T>(&mut self, cost: usize, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(cost)?;
        if self.budget.nesting == MAX_NESTING {
            return Err(too_complex(&format!("nests more than {MAX_NESTING} levels deep")));
        }
        self.budget.nesting += 1;
        let result = bind(self);
        self.budget.nesting -= 1;
        result
    }

    pub(super) fn spend(&mut self, nodes: usize) -> Result<()> {
        if self.budget.nodes % NODES_PER_CHECK + nodes >= NODES_PER_CHECK {
            self.context.check_interrupt()?;
        }
        self.budget.nodes += nodes;
        if self.budget.nodes > MAX_NODES {
            return Err(too_complex(&format!("expands to more than {MAX_NODES} nodes")));
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        let mut nodes = 0;
        expr.walk(&mut |_| nodes += 1);
        self.spend(nodes)?;
        Ok(expr.clone())
    }
}

/// For a loop that adds a level to a plan each time round.
pub fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_PLAN_DEPTH {
        return Err(too_complex(&format!("needs a plan more than {MAX_PLAN_DEPTH} operators deep")));
    }
    Ok(())
}

pub fn check_plan(root: &Plan) -> Result<()> {
    let mut pending = vec![(root, 1)];
    while let Some((plan, depth)) = pending.pop() {
        check_depth(depth)?;
        pending.extend(plan.inputs().into_iter().map(|input| (input, depth + 1)));
    }
    Ok(())
}

pub fn check_record(record: &Type) -> Result<()> {
    let (mut pending, mut count) = (vec![(record, 0)], 0);
    while let Some((ty, depth)) = pending.pop() {
        count += 1;
        if count > MAX_RECORD_FIELDS || depth > MAX_RECORD_DEPTH {
            return Err(too_complex(&format!(
                "has a row of more than {MAX_RECORD_FIELDS} fields or {MAX_RECORD_DEPTH} levels"
            )));
        }
        if let Type::Record(fields) = super::coerce::innermost(ty) {
            pending.extend(fields.iter().map(|field| (&field.ty, depth + 1)));
        }
    }
    Ok(())
}

pub fn check_columns(count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        bail!(TooManyColumns, "target lists can have at most {MAX_COLUMNS} entries");
    }
    Ok(())
}
