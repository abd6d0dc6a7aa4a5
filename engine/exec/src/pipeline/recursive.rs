//! Recursive CTEs. A round runs only when its rows are asked for, so a `LIMIT` ends an endless one.

use futures::channel::mpsc;
use futures::{FutureExt, SinkExt, StreamExt, TryStreamExt};
use oribi_functions::{Column, ColumnId};
use oribi_planner::plan::{Branch, SharedId};
use oribi_types::Result;

use super::{Builder, Morsel, Pace, Source, Stream, one};
use crate::aggregate::Groups;
use crate::meter::Meter;
use crate::piece::Piece;

pub(super) struct Recursion {
    pub id: SharedId,
    pub seed: Branch,
    pub step: Branch,
    pub distinct: bool,
    pub columns: Vec<Column>,
}

impl Builder {
    pub(super) fn recursive(&self, meter: &Meter, recursion: Recursion) -> Stream {
        let (sender, receiver) = mpsc::channel(0);
        let rounds = self.clone().run_rounds(meter.clone(), recursion, sender);
        // The rounds advance only while the morsels are polled, and add nothing to them but an error.
        let failure = rounds.into_stream().filter_map(|outcome| std::future::ready(outcome.err().map(Err)));
        let morsels = futures::stream::select(receiver.map(Ok), failure).boxed();
        let mut stream = Stream::new(&self.query, meter, Source { morsels, parallelism: 1 });
        stream.is_ordered = true;
        stream
    }

    async fn run_rounds(mut self, meter: Meter, recursion: Recursion, mut sender: mpsc::Sender<Morsel>) -> Result<()> {
        let Recursion { id, seed, step, distinct, columns } = recursion;
        let ids: Vec<ColumnId> = columns.iter().map(|column| column.id).collect();
        let mut seen = distinct.then(|| Groups::new(columns.iter().map(|column| &column.ty)));
        let (mut reservation, mut pace) = (self.query.reservation(), Pace::start());
        for branch in std::iter::once(&seed).chain(std::iter::repeat(&step)) {
            let mut batches = self.branch(&Meter::default(), branch, &columns, &ids).await?.in_order();
            let mut added = Vec::new();
            while let Some(mut batch) = batches.try_next().await? {
                if let Some(seen) = &mut seen {
                    let keys: Vec<_> = ids.iter().map(|id| batch.column(*id).clone()).collect();
                    let new = seen.unseen(batch.rows, &keys)?;
                    reservation.resize(seen.memory())?;
                    batch = batch.keep(&new);
                }
                if batch.rows > 0 {
                    added.push(Piece::keep(&self.query, &meter, &batch)?);
                    if sender.send(std::future::ready(Ok(one(batch))).boxed()).await.is_err() {
                        return Ok(());
                    }
                }
            }
            if added.is_empty() {
                break;
            }
            self.share(id, added, ids.clone(), true);
            pace.step().await;
        }
        Ok(())
    }
}
