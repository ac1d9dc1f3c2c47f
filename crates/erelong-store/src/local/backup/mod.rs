//! Backups: a dump of the rows on its way to a file, and from there into a new store.

mod file;
mod restore;

use erelong_core::Code;
use futures_util::stream::{self, StreamExt};

pub use self::file::{BackupFile, BackupSize, check_backup};
pub use self::restore::restore;
use super::disk::{DiskError, Snapshot};
use crate::Backup;

/// A backup of `snapshot`, which the caller can drop at once. Damage that it meets goes to `report`.
pub(crate) fn stream(snapshot: &Snapshot, report: impl Fn(DiskError) + Send + 'static) -> Backup {
    let dump = snapshot.dump();
    let estimated_bytes = dump.estimated_bytes();
    let pieces = stream::try_unfold((dump, report), |(mut dump, report)| async move {
        let failed = |cause: String| Code::Unavailable.because(format!("the backup broke off: {cause}; take it again"));
        let read = tokio::task::spawn_blocking(move || (dump.next(), dump)).await;
        match read.map_err(|cause| failed(cause.to_string()))? {
            (None, _) => Ok(None),
            (Some(Ok(frame)), dump) => Ok(Some((frame, (dump, report)))),
            (Some(Err(failure)), dump) => {
                let error = failed(failure.to_string());
                if !dump.was_interrupted() {
                    report(failure);
                }
                Err(error)
            }
        }
    });
    Backup { estimated_bytes, pieces: pieces.boxed() }
}
