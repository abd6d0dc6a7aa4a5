//! Cuts a stage's rows into parcels for their readers.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt8Array};
use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, UInt8Type};
use foldhash::quality::FixedState;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use oribi_functions::ColumnId;
use oribi_planner::plan::{Exchange, ExchangeKind};
use oribi_types::Result;

use super::outbox::Outbox;
use super::{Role, sent_ids};
use crate::data::hash::{as_bytes, hash_rows};
use crate::data::{Batch, Column, Data, serial};
use crate::expression::Computed;
use crate::meter::Meter;
use crate::piece::{Piece, concat_batches, group_rows, route};
use crate::pipeline::{Builder, MORSEL_ROWS, Task, with_inputs};
use crate::query::Query;

/// Rows are packed once there are this many for each reader, or this many bytes of them in all.
const PARCEL_ROWS: usize = MORSEL_ROWS;
const PACKED_BYTES: usize = 4 << 20;

/// An encoded batch, held as a column of bytes so that it is counted and can spill.
#[derive(Clone)]
pub(super) struct Parcel(Arc<Piece>);

struct Packer {
    query: Arc<Query>,
    meter: Meter,
    sent: Vec<ColumnId>,
    /// For a shuffle.
    routing: Option<Routing>,
}

struct Routing {
    keys: Vec<Computed>,
    readers: usize,
    seed: u64,
}

impl Parcel {
    pub fn bytes(&self) -> Result<Buffer> {
        Ok(self.0.load()?.columns[0].1.array().as_primitive::<UInt8Type>().values().inner().clone())
    }
}

pub(super) fn pack(query: &Query, meter: &Meter, batch: &Batch) -> Result<Parcel> {
    let bytes: ArrayRef = Arc::new(UInt8Array::from(serial::encode(batch)?));
    let piece = Piece::keep(query, meter, &Batch::new(bytes.len(), [(ColumnId(0), bytes.into())]))?;
    meter.count("Bytes packed", piece.rows);
    Ok(Parcel(Arc::new(piece)))
}

impl Builder {
    pub(super) async fn send_rows(
        &mut self,
        meter: &Meter,
        exchange: &Exchange,
        role: &Role,
        outbox: &Outbox,
    ) -> Result<()> {
        let (query, sent) = (self.query.clone(), sent_ids(exchange));
        let keys = if let ExchangeKind::Shuffle(keys) = &exchange.kind { Some(keys) } else { None };
        let routing = keys.map(|keys| Routing {
            keys: Computed::all(&query, meter, keys),
            readers: role.workers,
            seed: role.seed,
        });
        let packer = Arc::new(Packer { routing, query, meter: meter.clone(), sent });
        let read = with_inputs(&packer.sent, keys.into_iter().flatten());
        let mut rows = self.stage_stream(&exchange.input, &read).await?;
        rows.map(meter, move |batch| Ok(batch.only(&read).retained()));

        let enough_rows = PARCEL_ROWS * keys.map_or(1, |_| role.workers);
        let pack = |batches| {
            let packer = packer.clone();
            Task::spawn(async move { packer.meter.time(|| packer.pack(batches)) })
        };
        let mut packed = bundles(rows.in_order(), enough_rows).map_ok(pack).try_buffered(self.query.threads()).boxed();
        while outbox.is_wanted().await
            && let Some(parcels) = packed.try_next().await?
        {
            parcels.into_iter().for_each(|(reader, parcel)| outbox.push(reader, parcel));
        }
        Ok(())
    }
}

fn bundles(batches: BoxStream<'static, Result<Batch>>, enough_rows: usize) -> BoxStream<'static, Result<Vec<Batch>>> {
    let next = move |mut batches: stream::Fuse<BoxStream<'static, Result<Batch>>>| async move {
        let (mut bundle, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < enough_rows
            && bytes < PACKED_BYTES
            && let Some(batch) = batches.try_next().await?
        {
            (rows, bytes) = (rows + batch.rows, bytes + batch.memory());
            bundle.push(batch);
        }
        Ok((!bundle.is_empty()).then_some((bundle, batches)))
    };
    stream::try_unfold(batches.fuse(), next).boxed()
}

impl Packer {
    /// Each parcel with its reader, or with `None` if it is for all.
    fn pack(&self, batches: Vec<Batch>) -> Result<Vec<(Option<usize>, Parcel)>> {
        let batch = concat_batches(&batches)?;
        let sent = Batch::new(batch.rows, self.sent.iter().map(|&id| (id, batch.column(id).clone())));
        let Some(routing) = &self.routing else { return Ok(vec![(None, pack(&self.query, &self.meter, &sent)?)]) };
        let (order, lengths) = group_rows(&routing.readers_of(&batch)?, routing.readers);
        let (grouped, mut start) = (sent.select(&order), 0);
        let parcel = |(reader, rows): (usize, usize)| {
            start += rows;
            Ok((Some(reader), pack(&self.query, &self.meter, &grouped.slice(start - rows, rows))?))
        };
        lengths.into_iter().enumerate().filter(|(_, rows)| *rows > 0).map(parcel).collect()
    }
}

impl Routing {
    fn readers_of(&self, batch: &Batch) -> Result<Vec<u32>> {
        let keys = self.keys.iter().map(|key| Ok(self.portable(key.comparable(batch)?)));
        let mut readers = vec![0; batch.rows];
        route(&hash_rows(batch.rows, &keys.collect::<Result<Vec<_>>>()?), self.seed, self.readers, &mut readers);
        Ok(readers)
    }

    /// Strings as hashes on which all nodes agree, for each process seeds its own.
    fn portable(&self, column: Column) -> Column {
        let is_string = |array: &ArrayRef| matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView);
        let hashes = |strings: &ArrayRef| -> ArrayRef {
            let state = FixedState::with_seed(self.seed);
            Arc::new(as_bytes(strings).iter().map(|it| Some(state.hash_one(it?) as i64)).collect::<Int64Array>())
        };
        match column.data() {
            Data::Dictionary(codes, entries) if is_string(&entries) && entries.len() < codes.len() => {
                Data::Dictionary(codes, hashes(&entries)).into()
            }
            Data::Dictionary(_, values) | Data::Array(values) if is_string(&values) => hashes(&column.array()).into(),
            _ => column,
        }
    }
}
