//! Brings a join's matching rows together: by sending the whole build side to every worker, or by hashing both sides.

use oribi_functions::Expr;

use super::Distributor;
use super::spread::{Placed, Spread};
use crate::optimize::cost;
use crate::plan::{ColumnSet, ExchangeKind, Join, JoinKind};

impl Distributor<'_> {
    pub(super) fn join(&mut self, join: &mut Join, read: &ColumnSet) -> Spread {
        let right = self.place(join.right.take(), read);
        let left = self.place(join.left.take(), read);
        // A worker that held all build rows could not tell which of them other workers had matched.
        let can_broadcast = join.kind.drops_unmatched_right() && join.kind != JoinKind::RightSemi;
        if left.spread == Spread::Single || (join.keys.is_empty() && !can_broadcast) {
            (*join.right, *join.left) = (self.gathered(right, read), self.gathered(left, read));
            return Spread::Single;
        }
        let shuffle = Shuffle::new(join, &left.spread, &right.spread);
        if can_broadcast && (join.keys.is_empty() || self.is_broadcast_cheaper(join, [&left, &right], &shuffle, read)) {
            *join.right = self.exchange(right, ExchangeKind::Broadcast, read);
            return left.into_slot(&mut join.left);
        }
        let [right, left] = [(right, 1), (left, 0)].map(|(placed, side)| match shuffle.moves[side] {
            true => self.shuffled(placed, shuffle.keys[side].clone(), read),
            false => placed,
        });
        let spreads = [left.into_slot(&mut join.left), right.into_slot(&mut join.right)];
        // A row that is padded with NULLs is on the worker of its other side's key.
        let is_intact = [
            join.kind.gives_left() && !matches!(join.kind, JoinKind::Right | JoinKind::Full),
            matches!(join.kind, JoinKind::Inner | JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti),
        ];
        let holders = |key: usize| {
            let intact = spreads.iter().zip(is_intact).filter(|(_, is_intact)| *is_intact);
            intact
                .flat_map(|(it, _)| if let Spread::Hashed(keys) = it { keys[key].clone() } else { Vec::new() })
                .collect()
        };
        Spread::hashed((0..shuffle.keys[0].len()).map(holders))
    }

    /// Compares the work of all workers together. After a broadcast each of them builds the whole table.
    fn is_broadcast_cheaper(&self, join: &Join, sides: [&Placed; 2], shuffle: &Shuffle, read: &ColumnSet) -> bool {
        let [left, right] = sides.map(|side| {
            let columns = side.plan.columns().into_iter().filter(|column| read.contains(column.id));
            (side.plan.rows, cost::width(&columns.collect::<Vec<_>>()))
        });
        let (workers, (rows, width)) = (self.workers.count as f64, right);
        let build = cost::join(&join.kind, true, 0.0, rows, width, 0.0).build;
        let moved = [left, right].into_iter().zip(shuffle.moves).filter(|(_, moves)| *moves);
        let shuffled: f64 = moved.map(|((rows, width), _)| cost::shuffle(rows, width)).sum();
        // Each worker needs the whole of a runtime filter, and so gets the keys of all the others.
        let filters = join.keys.iter().filter(|key| key.runtime_filter.is_some()).count() as f64;
        workers * (cost::send(rows, width) + build) <= shuffled + build + workers * filters * cost::announce(rows)
    }
}

/// How the left (0) and right (1) sides would be hashed.
struct Shuffle {
    keys: [Vec<Expr>; 2],
    moves: [bool; 2],
}

impl Shuffle {
    /// A side that is already hashed by some of the keys stays where it is, and the other is hashed by just those.
    fn new(join: &Join, left: &Spread, right: &Spread) -> Shuffle {
        let all: (Vec<_>, Vec<_>) = join.keys.iter().map(|key| (key.left.clone(), key.right.clone())).unzip();
        let hashed = [left.positions_in(&all.0), right.positions_in(&all.1)];
        let used = hashed.iter().flatten().next().cloned().unwrap_or_else(|| (0..join.keys.len()).collect());
        Shuffle {
            keys: [all.0, all.1].map(|keys| used.iter().map(|&position| keys[position].clone()).collect()),
            moves: hashed.map(|positions| positions.as_ref() != Some(&used)),
        }
    }
}
