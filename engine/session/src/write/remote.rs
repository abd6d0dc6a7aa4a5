//! A worker's share of a write. Its files become part of the table only when the coordinator commits them.

use std::sync::Arc;

use futures::FutureExt;
use oribi_cluster::wire;
use oribi_exec::{Execution, Executor, STACK_BYTES};
use oribi_functions::Context;
use oribi_storage::Storage;
use oribi_types::{Error, Result, Type, error};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::files;
use super::target::Target;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub(super) target: Target,
    /// Of the rows to be written.
    pub(super) types: Vec<Type>,
}

impl Orders {
    pub fn partition_columns(&self) -> Vec<usize> {
        self.target.table.partition_columns()
    }
}

/// Call it within the runtime that does the engine's I/O.
pub fn writer(executor: Arc<Executor>, storage: Arc<Storage>) -> oribi_cluster::Writer {
    let io = Handle::current();
    Arc::new(move |orders, context, rows| {
        let (executor, storage, io) = (executor.clone(), storage.clone(), io.clone());
        let (mut sender, report) = oneshot::channel();
        // A writer stays on one thread, as it does in a session.
        let work = move || {
            let written = io.block_on(async {
                tokio::select! {
                    written = write(&orders, &executor, &storage, &context, rows) => Some(written),
                    () = sender.closed() => None,
                }
            });
            if let Some(written) = written {
                _ = sender.send(written);
            }
        };
        let thread = std::thread::Builder::new().name("oribi-write".into()).stack_size(STACK_BYTES).spawn(work);
        async move {
            thread.map_err(|cause| error!(OutOfMemory, "could not start a thread to write: {cause}"))?;
            report.await.map_err(|_| Error::internal("a writer panicked"))?
        }
        .boxed()
    })
}

async fn write(
    orders: &[u8],
    executor: &Executor,
    storage: &Storage,
    context: &Arc<dyn Context>,
    mut rows: Execution,
) -> Result<Vec<u8>> {
    let Orders { target, types } = wire::decode_deep(orders)?;
    let (gate, mut writer) =
        (target.gate(context)?, files::writer(executor, storage, &target.folder_url, &target.table)?);
    while let Some(batch) = rows.next().await? {
        writer.write(batch.num_rows(), &gate.admit(batch.num_rows(), batch.columns(), &types)?).await?;
    }
    wire::encode(&writer.finish().await?).map(Vec::from)
}
