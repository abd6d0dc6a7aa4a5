//! A file written piece by piece.

use std::time::SystemTime;

use bytes::Bytes;
use oribi_types::{Fault, Result, error};

use crate::local::Draft;
use crate::remote::{Remote, Writer};
use crate::{Object, Tasks};

/// Nothing appears under the URL until [`Upload::finish`]. Dropping it abandons the file.
pub struct Upload {
    url: String,
    size: u64,
    tasks: Tasks,
    /// Away while a write is under way, and gone for good if that fails or is cancelled.
    target: Option<Target>,
}

enum Target {
    Local(Draft),
    Remote(Box<Writer>),
}

/// What Oribi writes has a name that is never used again, so its identity needs no version and survives a copy.
pub(crate) fn written(url: &str, size: u64) -> Object {
    Object { url: url.to_owned(), size, version: String::new(), modified: SystemTime::now() }
}

impl Upload {
    pub(crate) async fn start(url: &str, remote: Option<Remote>, tasks: Tasks) -> Result<Upload> {
        let path = url.to_owned();
        let target = match remote {
            None => Target::Local(tasks.run_blocking(move || Draft::new(&path)).await?),
            Some(remote) => Target::Remote(Box::new(tasks.run(remote.writer(tasks.clone())).await?)),
        };
        Ok(Upload { url: url.to_owned(), size: 0, tasks, target: Some(target) })
    }

    pub async fn write(&mut self, content: Bytes) -> Result<()> {
        Fault::Write.check()?;
        self.size += content.len() as u64;
        self.target = Some(match self.take()? {
            Target::Local(mut draft) => {
                Target::Local(self.tasks.run_blocking(move || draft.write(&content).map(|()| draft)).await?)
            }
            Target::Remote(mut writer) => {
                Target::Remote(self.tasks.run(async move { writer.write(content).await.map(|()| writer) }).await?)
            }
        });
        Ok(())
    }

    /// Makes the file durable and visible.
    pub async fn finish(mut self) -> Result<Object> {
        match self.take()? {
            Target::Local(draft) => self.tasks.run_blocking(move || draft.replace()).await?,
            Target::Remote(writer) => self.tasks.run(writer.finish()).await?,
        }
        Ok(written(&self.url, self.size))
    }

    fn take(&mut self) -> Result<Target> {
        self.target.take().ok_or_else(|| error!(IoError, "an earlier write to \"{}\" did not complete", self.url))
    }
}
