//! The data directory: its lock, its identity and its first creation.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::OpenError;
use super::engine::Engine;
use super::identity::{Format, Identity};

const FORMAT: Format = Format { magic: *b"ERELONGS", epoch: 1, reader_contract: 1 };
const RECORD: &str = "identity";
const FOLDER: &str = "fjall";

/// A data directory that holds a store of our format, locked for as long as this value lives.
pub(super) struct Directory {
    pub path: PathBuf,
    /// fjall's folder.
    pub folder: PathBuf,
    pub identity: Identity,
    _lock: Lock,
}

impl Directory {
    /// Locks the directory and checks its identity, or creates a store if it holds none.
    pub fn claim(path: &Path) -> Result<Self, OpenError> {
        let path = std::path::absolute(path).map_err(OpenError::io(path))?;
        create_private(&path).map_err(OpenError::io(&path))?;
        let lock = Lock::take(&path)?;
        let (record, folder, draft) = (path.join(RECORD), path.join(FOLDER), path.join("fjall.new"));

        // The identity record is written between building the draft and renaming it. So a crash
        // leaves a state that the next start can finish, and that no deleted file can imitate.
        if !Self::holds_store(&path)? {
            build_draft(&draft)?;
            Identity::random().and_then(|new| new.write(&record, &FORMAT)).map_err(OpenError::io(&record))?;
        }
        let identity = Identity::read(&record, &FORMAT)?;
        if !exists(&folder)? {
            fs::rename(&draft, &folder).and_then(|()| sync_parent(&folder)).map_err(OpenError::required(&folder))?;
        }
        Ok(Self { path, folder, identity, _lock: lock })
    }

    /// Whether any part of a store is there, sound or not.
    pub fn holds_store(path: &Path) -> Result<bool, OpenError> {
        Ok(exists(&path.join(RECORD))? || exists(&path.join(FOLDER))?)
    }
}

fn exists(file: &Path) -> Result<bool, OpenError> {
    file.try_exists().map_err(OpenError::io(file))
}

fn build_draft(draft: &Path) -> Result<(), OpenError> {
    if draft.exists() {
        fs::remove_dir_all(draft).map_err(OpenError::io(draft))?;
    }
    create_private(draft).map_err(OpenError::io(draft))?;
    Engine::create(draft)?;
    // fjall does not sync the entries of the keyspaces' folders.
    sync_folder(&draft.join("keyspaces")).map_err(OpenError::io(draft))
}

/// Creates a folder and its missing parents, readable by the owner alone.
fn create_private(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    path.ancestors().take(missing).try_for_each(sync_parent)
}

pub(super) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync_folder)
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// The lock is on the directory itself: taking it creates no file, and there is none to delete.
struct Lock(File);

impl Lock {
    fn take(directory: &Path) -> Result<Self, OpenError> {
        let opened = File::open(directory).map_err(OpenError::io(directory))?;
        match opened.try_lock() {
            Ok(()) => Ok(Self(opened)),
            Err(TryLockError::WouldBlock) => Err(OpenError::InUse { directory: directory.to_owned() }),
            Err(TryLockError::Error(cause)) => Err(OpenError::io(directory)(cause)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process, between fork and exec, shares the file.
        let _ = self.0.unlock();
    }
}
