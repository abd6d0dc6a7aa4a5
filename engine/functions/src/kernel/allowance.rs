//! Bounds and counts the memory of functions whose results can be far larger than their arguments.

use arrow::buffer::Buffer;
use bytes::Bytes;
use oribi_types::{Result, bail};

use crate::{Context, Lease};

/// PostgreSQL's limit on one value.
const MAX_BYTES: usize = (1 << 30) - 5;
/// A batch's results are not counted until they pass this, and are then counted in steps of at least this.
const STEP_BYTES: usize = 8 << 20;

/// What one call has made of one batch.
pub struct Allowance<'a> {
    context: &'a dyn Context,
    spent: usize,
    covered: usize,
    leases: Leases,
}

struct Leases(Vec<Lease>);

pub fn check_length(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        bail!(ProgramLimitExceeded, "requested length too large");
    }
    Ok(())
}

impl<'a> Allowance<'a> {
    pub fn new(context: &'a dyn Context) -> Self {
        Allowance { context, spent: 0, covered: STEP_BYTES, leases: Leases(Vec::new()) }
    }

    /// To be called before the bytes are allocated.
    #[inline]
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > self.covered { self.cover() } else { Ok(()) }
    }

    #[cold]
    fn cover(&mut self) -> Result<()> {
        check_length(self.spent)?;
        let more = (self.spent - self.covered).max(STEP_BYTES).min(MAX_BYTES - self.covered);
        self.leases.0.push(self.context.reserve(more)?);
        self.covered += more;
        Ok(())
    }

    /// An empty buffer for the result to hold, so that its memory is counted for as long as it lives.
    pub(super) fn into_buffer(self) -> Option<Buffer> {
        (!self.leases.0.is_empty()).then(|| Bytes::from_owner(self.leases).into())
    }
}

impl AsRef<[u8]> for Leases {
    fn as_ref(&self) -> &[u8] {
        &[]
    }
}
