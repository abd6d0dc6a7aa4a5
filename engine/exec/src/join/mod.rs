//! Joins. The right side is built into a [`Table`], whose keys then filter the scans of the left
//! side, whose rows probe it. A right side too large for memory is joined partition by partition.

mod index;
mod inequality;
mod keys;
mod partitioned;
mod probe;
mod table;

use std::sync::Arc;

use itertools::Itertools;
use oribi_functions::{Column, ColumnId, Comparison, Expr, ExprKind};
use oribi_planner::plan::{Join, JoinKey, JoinKind, Node, Plan};
use oribi_types::{Result, SqlState, Value};

use self::inequality::Inequality;
pub(crate) use self::keys::null_rows;
use self::table::Table;
use crate::data::{Batch, Data};
use crate::expression::{Computed, Filter};
use crate::meter::Meter;
use crate::piece::{Piece, load_all, total_bytes, total_rows};
use crate::pipeline::{Builder, Source, Stream, in_batches, with_inputs};
use crate::query::Query;

/// One join, made ready to run.
struct Joiner {
    query: Arc<Query>,
    meter: Meter,
    kind: JoinKind,
    keys: Vec<Key>,
    conditions: Option<Filter>,
    /// One of the conditions, if there are no keys.
    inequality: Option<Inequality>,
    /// A mark join's test, unless it became the key.
    test: Option<Computed>,
    /// Whether the one key stands for a mark join's `=`, so that a NULL on either side is unknown.
    is_null_aware: bool,
    /// What the conditions and test read.
    checked: Vec<ColumnId>,
    left_output: Vec<Column>,
    right_output: Vec<Column>,
    /// The right side's columns that are output or checked.
    payload: Vec<Column>,
    /// About how many rows a runtime filter would be asked about.
    probe_rows: u64,
}

struct Key {
    /// Both sides carry their comparable value under this id.
    id: ColumnId,
    sides: [Computed; 2],
    plan: JoinKey,
}

impl Builder {
    pub(crate) async fn join(&mut self, meter: &Meter, join: &Join, needed: &[ColumnId]) -> Result<Stream> {
        let joiner = Arc::new(Joiner::new(&self.query, meter, join, needed));
        let pieces = self.join_side(&joiner, &join.right, 1).await?.collect(meter).await?;
        let (rows, bytes) = (total_rows(&pieces), total_bytes(&pieces));
        meter.count("Build rows", rows);
        let stage = self.stage.clone();
        for (stage, key) in stage.iter().cartesian_product(&joiner.keys) {
            key.plan.runtime_filter.map_or(Ok(()), |filter| stage.announce_keys(filter, &pieces, key.id))?;
        }
        let share_filters = |filters: &[_]| stage.iter().for_each(|stage| stage.share_filters(join, filters));
        if rows == 0 && !joiner.keeps_unmatched_left() {
            share_filters(&[]);
            stage.iter().for_each(|stage| stage.skip(&join.left));
            return Ok(Stream::empty(&self.query));
        }
        let mut reservation = self.query.reservation();
        let fits = !pieces.iter().any(Piece::is_spilled) && reservation.resize_if_spare(bytes + rows * 8);
        let built = if fits { Some(Table::build(&joiner, load_all(&pieces)?, true).await) } else { None };
        drop(reservation);
        // Only the keys tell how large an index they need, so the table may yet turn out not to fit.
        let Some(built) = built.filter(|built| !matches!(built, Err(error) if error.state == SqlState::OutOfMemory))
        else {
            share_filters(&[]);
            let probe = self.join_side(&joiner, &join.left, 0).await?.collect(meter).await?;
            return partitioned::join(joiner, pieces, probe).await;
        };
        let (table, filters) = built?;
        drop(pieces);
        share_filters(&filters);

        let published: Vec<_> = filters.iter().map(|(id, _)| *id).collect();
        self.runtime_filters.extend(filters);
        let mut stream = self.join_side(&joiner, &join.left, 0).await?;
        self.runtime_filters.retain(|id, _| !published.contains(id));
        let probed = table.clone();
        stream.flat_map(meter, move |batch| probe::probe(probed.clone(), batch, None));
        if joiner.tracks_right() {
            let source = Source::of(table.ranges(), meter, move |rows| Ok(in_batches(table.leftovers(rows))));
            stream.append(Stream::new(&self.query, meter, source));
        }
        stream.is_ordered = false;
        Ok(stream)
    }

    /// The rows of the left (0) or right (1) input, with their keys.
    async fn join_side(&mut self, joiner: &Arc<Joiner>, input: &Plan, side: usize) -> Result<Stream> {
        let output = [&joiner.left_output, &joiner.right_output][side].iter().map(|column| column.id);
        let kept: Vec<_> = output.chain(joiner.checked.iter().copied()).collect();
        let read = with_inputs(&kept, joiner.keys.iter().map(|key| key.sides[side].expr()));
        let (mut stream, joiner) = (self.stream(input, &read).await?, joiner.clone());
        stream.map(&joiner.meter.timing_only(), move |batch| {
            let mut keyed = batch.only(&kept);
            for key in &joiner.keys {
                keyed = keyed.with(key.id, key.sides[side].comparable(&batch)?);
            }
            Ok(keyed)
        });
        Ok(stream)
    }
}

impl Joiner {
    fn new(query: &Arc<Query>, meter: &Meter, join: &Join, needed: &[ColumnId]) -> Joiner {
        let (left, right) = (join.left.columns(), join.right.columns());
        let mut test = if let JoinKind::Mark { test, .. } = &join.kind { test.as_ref() } else { None };
        let as_key = test.filter(|_| join.keys.is_empty() && join.conditions.is_empty());
        let as_key = as_key.and_then(|test| equality_between(test, &left, &right));
        test.take_if(|_| as_key.is_some());
        let key = |plan: &JoinKey| {
            let sides = [Computed::new(query, meter, &plan.left), Computed::new(query, meter, &plan.right)];
            Key { id: query.scratch_id(), sides, plan: plan.clone() }
        };
        let checked = with_inputs(&[], join.conditions.iter().chain(test));
        let given: Vec<_> =
            join.columns().into_iter().map(|column| column.id).filter(|id| needed.contains(id)).collect();
        let among = |columns: &[Column], ids: &[ColumnId]| -> Vec<Column> {
            columns.iter().filter(|column| ids.contains(&column.id)).cloned().collect()
        };
        let conditions = (!join.conditions.is_empty()).then(|| Filter::new(query, meter, &join.conditions, Vec::new()));
        Joiner {
            query: query.clone(),
            meter: meter.clone(),
            kind: join.kind.clone(),
            keys: join.keys.iter().chain(&as_key).map(key).collect(),
            conditions,
            inequality: (join.conditions.iter().filter(|_| join.keys.is_empty()))
                .find_map(|condition| Inequality::find(query, meter, condition, &left, &right)),
            test: test.map(|test| Computed::new(query, meter, test)),
            is_null_aware: as_key.is_some(),
            left_output: among(&left, &given),
            right_output: among(&right, &given),
            payload: among(&right, &[given.as_slice(), &checked].concat()),
            probe_rows: largest_input(&join.left),
            checked,
        }
    }

    fn keeps_unmatched_left(&self) -> bool {
        self.pads_right() || matches!(self.kind, JoinKind::Anti | JoinKind::Mark { .. })
    }

    /// Whether a left row with no match is given with NULLs on its right.
    fn pads_right(&self) -> bool {
        matches!(self.kind, JoinKind::Left | JoinKind::Full | JoinKind::Single)
    }

    /// Whether some right rows are given only after every left row has probed.
    fn tracks_right(&self) -> bool {
        matches!(self.kind, JoinKind::Right | JoinKind::Full | JoinKind::RightSemi | JoinKind::RightAnti)
    }

    /// Whether a left row's first match settles it.
    fn is_existential(&self) -> bool {
        matches!(self.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark { .. })
    }

    fn checks_pairs(&self) -> bool {
        self.conditions.is_some() || self.test.is_some()
    }
}

fn nulls(columns: &[Column], rows: usize) -> Batch {
    Batch::new(rows, columns.iter().map(|column| (column.id, Data::constant(&Value::Null, &column.ty, rows).into())))
}

/// `test` as a comparison of something of `left` with something of `right`, in that order.
fn sides_of<'a>(test: &'a Expr, left: &[Column], right: &[Column]) -> Option<(Comparison, &'a Expr, &'a Expr)> {
    let ExprKind::Compare(comparison, a, b) = &test.kind else { return None };
    let reads =
        |expr: &Expr, side: &[Column]| expr.columns().iter().all(|id| side.iter().any(|column| column.id == *id));
    let both_ways = [(*comparison, &**a, &**b), (comparison.mirrored(), b, a)];
    both_ways.into_iter().find(|(_, a, b)| reads(a, left) && reads(b, right) && !test.is_volatile())
}

/// `test` as a key, if it equates something of `left` with something of `right`.
fn equality_between(test: &Expr, left: &[Column], right: &[Column]) -> Option<JoinKey> {
    let (Comparison::Equal, a, b) = sides_of(test, left, right)? else { return None };
    Some(JoinKey {
        left: Expr::clone(a),
        right: Expr::clone(b),
        nulls_equal: false,
        runtime_filter: None,
        selectivity: 1.0,
    })
}

/// The rows of the largest table or step in a plan.
pub(crate) fn largest_input(plan: &Plan) -> u64 {
    let own = if let Node::Scan(scan) = &plan.node { scan.table.rows() } else { plan.rows as u64 };
    plan.inputs().into_iter().map(largest_input).fold(own, u64::max)
}
