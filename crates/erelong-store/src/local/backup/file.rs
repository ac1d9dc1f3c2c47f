//! Writing and reading the file of a backup.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::local::disk::dump::{Decoder, DumpError, MAGIC};
use crate::local::disk::{OpenError, Space};

const READ_BYTES: usize = 1 << 20;
/// One large sync at the end would hold up the syncs of a store on the same disk, and so its messages.
const SYNC_BYTES: u64 = 8 << 20;

/// How much a sound backup holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct BackupSize {
    /// The length of the file.
    pub bytes: u64,
    /// The rows in it, of every kind.
    pub rows: u64,
}

/// A backup that is being written to `PATH.partial`, and verified as it comes. Its calls block.
///
/// `PATH` itself changes only in [`finish`](Self::finish). Dropping this first removes what it wrote.
pub struct BackupFile {
    path: PathBuf,
    /// Absent once it has been renamed.
    partial: Option<PathBuf>,
    /// Locked, which tells it from one that a killed process left.
    file: File,
    decoder: Decoder,
    bytes: u64,
}

impl BackupFile {
    /// `path` may hold an earlier backup, but nothing else.
    pub fn create(path: &Path) -> Result<Self, OpenError> {
        let path = std::path::absolute(path).map_err(OpenError::io(path))?;
        let partial = path.with_added_extension("partial");
        replaceable(&path)?;
        // Kept until the new one is locked, so that two who find the same leftover do not both go on.
        let leftover = replaceable(&partial)?;
        if let Some(leftover) = &leftover {
            lock(leftover, &partial)?;
            fs::remove_file(&partial).map_err(OpenError::io(&partial))?;
        }
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial);
        let file = file.map_err(OpenError::io(&partial))?;
        lock(&file, &partial)?;
        Ok(Self { path, partial: Some(partial), file, decoder: Decoder::default(), bytes: 0 })
    }

    /// Takes the next bytes of the backup, in pieces of any size.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), OpenError> {
        self.decoder.push(bytes, |_, _, _| Ok(())).map_err(arrived_unsound)?;
        self.file.write_all(bytes).map_err(OpenError::io(&self.path))?;
        let before = self.bytes;
        self.bytes += bytes.len() as u64;
        if self.bytes / SYNC_BYTES > before / SYNC_BYTES {
            self.file.sync_data().map_err(OpenError::io(&self.path))?;
        }
        Ok(())
    }

    /// Checks that the backup is whole, syncs it and gives it its name.
    pub fn finish(mut self) -> Result<BackupSize, OpenError> {
        let rows = self.decoder.finish().map_err(arrived_unsound)?;
        self.publish().map_err(OpenError::io(&self.path))?;
        Ok(BackupSize { bytes: self.bytes, rows })
    }

    fn publish(&mut self) -> io::Result<()> {
        self.file.sync_all()?;
        self.partial.iter().try_for_each(|partial| fs::rename(partial, &self.path))?;
        self.partial = None;
        self.path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }
}

impl Drop for BackupFile {
    fn drop(&mut self) {
        _ = self.partial.take().map(fs::remove_file);
    }
}

/// The file at `path` if there is one, provided that it is a backup or the start of one.
fn replaceable(path: &Path) -> Result<Option<File>, OpenError> {
    let refusal = || OpenError::Refused(format!("{} exists and is not a backup; choose another name", path.display()));
    match fs::symlink_metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        found => found.map_err(OpenError::io(path))?.is_file().then_some(()).ok_or_else(refusal)?,
    }
    let (file, mut start) = (File::open(path).map_err(OpenError::io(path))?, Vec::new());
    (&file).take(MAGIC.len() as u64).read_to_end(&mut start).map_err(OpenError::io(path))?;
    MAGIC.starts_with(&start).then_some(Some(file)).ok_or_else(refusal)
}

fn lock(file: &File, path: &Path) -> Result<(), OpenError> {
    file.try_lock().map_err(|error| match error {
        TryLockError::Error(cause) => OpenError::io(path)(cause),
        TryLockError::WouldBlock => {
            OpenError::Refused(format!("another backup is writing {}; wait, or choose another name", path.display()))
        }
    })
}

fn arrived_unsound(error: DumpError) -> OpenError {
    let advice = match error {
        DumpError::Format { .. } => "take it with the server's own release",
        _ => "check the server's log and any proxy in between, then take it again",
    };
    OpenError::Refused(format!("what the server sent {error}; {advice}"))
}

/// Verifies the backup in `file`, and tells `progress` the bytes done and the bytes in all. It blocks.
pub fn check_backup(file: impl AsRef<Path>, progress: impl FnMut(u64, u64)) -> Result<BackupSize, OpenError> {
    read(file.as_ref(), progress, |_, _, _| Ok(())).map(|(size, _)| size)
}

/// Gives `take` each row of a backup, and returns its size and its checksum.
pub(super) fn read(
    path: &Path,
    mut progress: impl FnMut(u64, u64),
    mut take: impl FnMut(Space, &[u8], &[u8]) -> Result<(), OpenError>,
) -> Result<(BackupSize, u64), OpenError> {
    let refusal = |error| {
        let advice = match error {
            DumpError::Store(cause) => return cause,
            DumpError::Foreign => "name a file that `erelong backup` wrote",
            DumpError::Format { .. } => "use the release that wrote it",
            DumpError::Damaged { .. } | DumpError::Cut { .. } => "use another copy, or an earlier backup",
        };
        OpenError::Refused(format!("{} {error}; {advice}", path.display()))
    };
    let file = File::open(path).map_err(OpenError::io(path))?;
    let total = file.metadata().map_err(OpenError::io(path))?.len();
    let (mut reader, mut decoder, mut bytes) = (BufReader::with_capacity(READ_BYTES, file), Decoder::default(), 0);
    while let piece @ [_, ..] = reader.fill_buf().map_err(OpenError::io(path))? {
        decoder.push(piece, &mut take).map_err(refusal)?;
        let count = piece.len();
        reader.consume(count);
        bytes += count as u64;
        progress(bytes, total);
    }
    Ok((BackupSize { bytes, rows: decoder.finish().map_err(refusal)? }, decoder.digest()))
}
