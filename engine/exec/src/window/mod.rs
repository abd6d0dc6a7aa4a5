//! Window functions, over whole partitions that are already sorted.
//!
//! [`partitions`] finds where partitions and peer groups begin, which is all that [`ranking`] needs. [`frame`] turns
//! a frame clause into ranges of rows, from which [`value`] picks one row and which [`aggregate`] sums up.
//! Every step takes time linear in the rows, however wide the frames.

mod aggregate;
mod frame;
mod partitions;
mod prefix;
mod range;
mod ranking;
mod sliding;
mod value;

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::DataType;
use oribi_functions::{ColumnId, Context, Evaluator, Expr, FunctionKind};
use oribi_planner::plan::{Window, WindowCall};
use oribi_types::{Error, Result, bail};

use self::frame::Frames;
use self::partitions::Partitions;
use crate::data::Batch;
use crate::memory::Reservation;
use crate::query::Query;

/// The widest value of a column, an argument or a result; a string's bytes stay where they were.
const VALUE_BYTES: usize = 16;
/// For each row: the start of its peer group, and its frame.
const BOUNDARY_BYTES: usize = 16;

/// What [`evaluate`] holds for each row: every result, and the inputs of one call. Aggregates' states come on top.
pub(crate) fn bytes_per_row(window: &Window) -> usize {
    let arguments = window.calls.iter().map(|(_, call)| call.arguments.len()).max().unwrap_or(0);
    BOUNDARY_BYTES + VALUE_BYTES * (window.calls.len() + arguments)
}

/// Gives one array for each call. The rows, of which there are some, are whole partitions, sorted by `partition_by`
/// and then `order_by`.
pub(crate) fn evaluate(window: &Window, sorted: &Batch, query: &Query) -> Result<Vec<ArrayRef>> {
    if u32::try_from(sorted.rows).is_err() {
        bail!(ProgramLimitExceeded, "a window partition can have at most {} rows", u32::MAX);
    }
    let (column, states) = (|id| sorted.column(id).array(), RefCell::new(query.reservation()));
    let input = Input { rows: sorted.rows, column: &column, context: &query.context, states: &states };
    let partitions = Partitions::find(window, sorted, &input)?;
    window.calls.iter().map(|(_, call)| evaluate_call(window, call, &partitions, &input)).collect()
}

fn evaluate_call(window: &Window, call: &WindowCall, partitions: &Partitions, input: &Input) -> Result<ArrayRef> {
    let frames = || Frames::new(&call.frame, &window.order_by, partitions, input);
    if call.function.kind() != FunctionKind::Window {
        return aggregate::evaluate(call, frames()?, input);
    }
    let arguments = &call.arguments;
    match call.function.name() {
        "row_number" => Ok(ranking::row_number(partitions)),
        "rank" => Ok(ranking::rank(partitions)),
        "dense_rank" => Ok(ranking::dense_rank(partitions)),
        "percent_rank" => Ok(ranking::percent_rank(partitions)),
        "cume_dist" => Ok(ranking::cume_dist(partitions)),
        "ntile" => ranking::ntile(partitions, &input.integers(&arguments[0])?),
        "lag" => value::neighbour(arguments, -1, partitions, input),
        "lead" => value::neighbour(arguments, 1, partitions, input),
        "first_value" => value::first(&input.evaluate(&arguments[0])?, &frames()?),
        "last_value" => value::last(&input.evaluate(&arguments[0])?, &frames()?),
        "nth_value" => value::nth(&input.evaluate(&arguments[0])?, &input.integers(&arguments[1])?, &frames()?),
        name => Err(Error::internal(format_args!("{name} is not a window function"))),
    }
}

/// The rows that expressions are evaluated on.
#[derive(Clone, Copy)]
struct Input<'a> {
    rows: usize,
    column: &'a dyn Fn(ColumnId) -> ArrayRef,
    context: &'a Arc<dyn Context>,
    /// Pays for the largest that an aggregate's states have been.
    states: &'a RefCell<Reservation>,
}

impl Input<'_> {
    fn evaluate(&self, expr: &Expr) -> Result<ArrayRef> {
        Evaluator::new(expr, self.context)?.evaluate(self.rows, self.column)
    }

    /// The values of an expression that is stored as integers of up to 64 bits.
    fn integers(&self, expr: &Expr) -> Result<Int64Array> {
        Ok(arrow::compute::cast(&self.evaluate(expr)?, &DataType::Int64)?.as_primitive().clone())
    }
}
