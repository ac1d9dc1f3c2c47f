//! The rules' tables, on ordered rows.
//!
//! [`LocalTables`] reads from any [`Source`]: a snapshot for readers, or the writer's [`Draft`], which it can also
//! change. Rows are the truth. All that a draft keeps in memory is a cache of them.

mod batch;
mod draft;
mod indexes;
mod pages;
mod read;
mod recent;
pub(in crate::local) mod source;
#[cfg(test)]
mod tests;
mod window;
mod write;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

pub(super) use draft::Draft;
use erelong_core::{Code, Error};

use super::disk::DiskError;
use crate::rows::Malformed;

pub(super) struct LocalTables<S> {
    pub source: S,
    /// Why the files could not be read. The store must stop, not carry on without the rows.
    pub failure: Option<DiskError>,
}

impl<S> LocalTables<S> {
    pub fn new(source: S) -> Self {
        Self { source, failure: None }
    }

    /// Does `work` on the source, and keeps a failure for the store to see, since the rules only pass it on.
    fn with<T>(&mut self, work: impl FnOnce(&mut S) -> Result<T, DiskError>) -> Result<T, Error> {
        work(&mut self.source).map_err(|failure| {
            let error = Code::Unavailable.because(format!("the store cannot read its files: {failure}"));
            self.failure = Some(failure);
            error
        })
    }
}

impl From<Malformed> for DiskError {
    fn from(malformed: Malformed) -> Self {
        Self::Fatal(malformed.to_string())
    }
}

/// Runs a rule. Local tables never wait, so one poll finishes it.
pub(super) fn run<T>(rule: impl Future<Output = T>) -> T {
    match pin!(rule).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("a rule awaited something other than its tables"),
    }
}
