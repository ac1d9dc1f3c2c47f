//! Verifying a stopped store: first its files, then that its rows agree with each other.

mod audit;

use std::path::Path;

use serde::Serialize;

pub(super) use self::audit::audit;
use super::disk::{DiskError, Inspection, OpenError};

/// What a sound store holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Findings {
    /// Its queues.
    pub queues: u64,
    /// Its messages, finished ones too.
    pub messages: u64,
    /// Its rows, of every kind.
    pub rows: u64,
}

/// Verifies the stopped store in `directory`, and changes no byte of it. It blocks.
///
/// It checks the identity record, the journals and the checksum of every file, and then that counts, indexes, states,
/// bodies, keys, sagas and principals agree. It tells `progress` the bytes of files done and in all, and copies the
/// journals, and a node's log, to the system's temporary folder.
pub fn check(directory: impl AsRef<Path>, progress: impl FnMut(u64, u64)) -> Result<Findings, OpenError> {
    let directory = directory.as_ref();
    #[cfg(feature = "cluster")]
    let node = directory.join(super::disk::directory::NODE_FOLDERS[0]).join(super::disk::directory::RECORD);
    #[cfg(feature = "cluster")]
    let node = node.exists().then(|| crate::cluster::inspect(directory)).transpose()?;
    #[cfg(feature = "cluster")]
    let directory = node.as_ref().map_or(directory, |(_lock, rows)| rows);
    let inspection = Inspection::open(directory, progress)?;
    audit(&inspection.snapshot).map_err(|cause: DiskError| OpenError::damaged(directory, cause.to_string()))
}
