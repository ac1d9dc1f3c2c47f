//! Saving a store in a file while it serves.

use std::panic::resume_unwind;
use std::path::Path;

use erelong_store::BackupFile;
use futures_util::TryStreamExt;

use crate::{Backup, BackupSize, Code, Erelong, OpenError, Result};

impl Erelong {
    /// Saves the whole store in `file`, as of one instant after every write acknowledged so far. A client needs an
    /// admin's key.
    ///
    /// The file has mode 0600 and appears only once it is whole, verified and synced. It may replace an earlier
    /// backup, but no other file. [`restore`](crate::restore) makes a store of it.
    ///
    /// ```
    /// # #[tokio::main]
    /// # async fn main() -> anyhow::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let [data, file, restored] = ["data", "monday.backup", "restored"].map(|name| folder.path().join(name));
    /// let erelong = erelong::Erelong::open(&data).await?;
    /// erelong.queue::<u32>("mail")?.send(&7).await?;
    /// erelong.backup(&file).await?;
    ///
    /// erelong::restore(&file, &restored, |_done, _total| {})?;
    /// assert_eq!(erelong::check(&restored, |_, _| {})?.messages, 1);
    /// assert!(erelong::restore(&file, &restored, |_, _| {}).is_err(), "it is no longer empty");
    /// # Ok(erelong.close().await?) }
    /// ```
    pub async fn backup(&self, file: impl AsRef<Path>) -> Result<BackupSize> {
        self.backup_with(file, |_, _| {}).await
    }

    /// Like [`backup`](Self::backup), and tells `progress` the bytes done and roughly how many there are in all.
    pub async fn backup_with(&self, file: impl AsRef<Path>, mut progress: impl FnMut(u64, u64)) -> Result<BackupSize> {
        let path = file.as_ref().to_owned();
        let mut file = blocking(move || BackupFile::create(&path)).await?;
        let Backup { estimated_bytes, mut pieces } = self.start_backup().await?;
        let mut done = 0;
        while let Some(piece) = pieces.try_next().await? {
            done += piece.len() as u64;
            file = blocking(move || file.write(&piece).map(|()| file)).await?;
            progress(done, estimated_bytes);
        }
        blocking(|| file.finish()).await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, OpenError> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await.unwrap_or_else(|failure| resume_unwind(failure.into_panic()));
    outcome.map_err(|cause| match cause {
        OpenError::Io { .. } => Code::Unavailable.because(cause.to_string()),
        _ => Code::InvalidRequest.because(cause.to_string()),
    })
}
