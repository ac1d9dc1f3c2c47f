//! The data directory: its lock, its identity and its first creation.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::OpenError;
use super::engine::Engine;
use super::identity::{Format, Identity};

pub(crate) const FORMAT: Format = Format { magic: *b"ERELONGS", epoch: 1, reader_contract: 1 };
pub(crate) const RECORD: &str = "identity";
const FOLDER: &str = "fjall";
/// Where an empty store is built.
const DRAFT: &str = "fjall.new";
/// Where a store is built from a dump.
const LOADING: &str = "fjall.loading";

/// The folders of a cluster node's directory, each with an identity record of its own.
pub(crate) const NODE_FOLDERS: [&str; 3] = ["log", "state", "seed"];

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
        let is_loaded = exists(&path.join(LOADING))?;
        let draft = path.join(if is_loaded { LOADING } else { DRAFT });
        let (record, folder) = (path.join(RECORD), path.join(FOLDER));

        // The identity record is written between building the draft and renaming it. So a crash
        // leaves a state that the next start can finish, and that no deleted file can imitate.
        if !Self::holds_store(&path)? {
            if is_loaded {
                return Err(cut_short(&path));
            }
            build_draft(&draft)?;
            write_new_identity(&record)?;
        }
        let identity = Identity::read(&record, &FORMAT)?;
        if !exists(&folder)? {
            fs::rename(&draft, &folder).and_then(|()| sync_parent(&folder)).map_err(OpenError::required(&folder))?;
        }
        Ok(Self { path, folder, identity, _lock: lock })
    }

    /// Locks a directory that holds a whole store and checks its identity, changing nothing.
    pub fn visit(path: &Path) -> Result<Self, OpenError> {
        let path = std::path::absolute(path).map_err(OpenError::io(path))?;
        if !Self::holds_store(&path)? {
            let path = path.display();
            return Err(OpenError::Refused(format!("{path} holds no store; name a server's data directory")));
        }
        let lock = Lock::take(&path)?;
        let identity = Identity::read(&path.join(RECORD), &FORMAT)?;
        // A crash may have come just before a finished draft was renamed.
        let folder = [FOLDER, LOADING, DRAFT].into_iter().map(|name| path.join(name)).find(|folder| folder.exists());
        Ok(Self { folder: folder.unwrap_or_else(|| path.join(FOLDER)), path, identity, _lock: lock })
    }

    /// Whether any part of a store is there, sound or not. A cluster node's directory is refused.
    pub fn holds_store(path: &Path) -> Result<bool, OpenError> {
        if holds_node(path) {
            return Err(OpenError::Refused(format!(
                "{} belongs to a node of a cluster; start it with --node and --cluster, or choose another directory",
                path.display()
            )));
        }
        has_store_files(path)
    }
}

/// Moves a store that has taken no write since it was restored from `path`, which the caller has locked, to `to`. Any
/// other is left alone. After a crash, the next call finishes the move.
#[cfg(feature = "cluster")]
pub(crate) fn move_if_unused(path: &Path, to: &Path) -> Result<(), OpenError> {
    if exists(&path.join(LOADING))? && !exists(&path.join(RECORD))? && !exists(&to.join(RECORD))? {
        return Err(cut_short(path));
    }
    let Some(folder) = [FOLDER, LOADING].into_iter().map(|name| path.join(name)).find(|folder| folder.exists()) else {
        return Ok(());
    };
    let is_resumed = !exists(&path.join(RECORD))? && exists(&to.join(RECORD))?;
    Identity::read(&if is_resumed { to } else { path }.join(RECORD), &FORMAT)?;
    if !super::journal::Listing::read(&folder)?.is_unused() {
        return Ok(());
    }
    let moves = [(path.join(RECORD), to.join(RECORD)), (folder, to.join(FOLDER))];
    create_private(to).map_err(OpenError::io(to))?;
    moves[usize::from(is_resumed)..].iter().try_for_each(|(old, new)| {
        fs::rename(old, new).and_then(|()| sync_parent(new)).and_then(|()| sync_parent(old)).map_err(OpenError::io(old))
    })
}

/// Whether `path` is the data directory of a node of a cluster.
pub fn holds_node(path: &Path) -> bool {
    NODE_FOLDERS.iter().any(|folder| path.join(folder).join(RECORD).exists())
}

fn cut_short(path: &Path) -> OpenError {
    OpenError::Refused(format!("a restore into {} was cut short; run it again", path.display()))
}

pub(crate) fn has_store_files(path: &Path) -> Result<bool, OpenError> {
    Ok(exists(&path.join(RECORD))? || exists(&path.join(FOLDER))?)
}

/// A locked directory in which a store is being built. Dropped incomplete, it removes what was written.
pub(super) struct Site {
    /// An empty database to fill.
    pub draft: PathBuf,
    path: PathBuf,
    was_missing: bool,
    _lock: Lock,
}

impl Site {
    /// Whether a load that was cut short may have left an entry of this name.
    pub fn may_leave(name: &OsStr) -> bool {
        name == LOADING || name == "identity.new"
    }

    pub fn claim(path: &Path) -> Result<Self, OpenError> {
        let path = std::path::absolute(path).map_err(OpenError::io(path))?;
        let missing = missing_folders(&path);
        DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(OpenError::io(&path))?;
        let lock = Lock::take(&path)?;
        if Directory::holds_store(&path)? {
            let path = path.display();
            return Err(OpenError::Refused(format!("{path} already holds a store; choose an empty directory")));
        }
        let site = Self { draft: path.join(LOADING), path, was_missing: missing > 0, _lock: lock };
        build_draft(&site.draft)?;
        // Only now, so that a crash is unlikely to leave an empty directory, in which a start would create a store.
        site.draft.ancestors().take(missing + 1).try_for_each(sync_parent).map_err(OpenError::io(&site.path))?;
        Ok(site)
    }

    /// Makes the draft a store. It must be closed, with every row in its tables.
    pub fn complete(self) -> Result<(), OpenError> {
        write_new_identity(&self.path.join(RECORD))?;
        let folder = self.path.join(FOLDER);
        fs::rename(&self.draft, &folder).and_then(|()| sync_parent(&folder)).map_err(OpenError::io(&folder))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if matches!(Directory::holds_store(&self.path), Ok(false)) {
            _ = fs::remove_dir_all(&self.draft);
            if self.was_missing {
                _ = fs::remove_dir(&self.path);
            }
        }
    }
}

fn write_new_identity(record: &Path) -> Result<(), OpenError> {
    Identity::random().and_then(|new| new.write(record, &FORMAT)).map_err(OpenError::io(record))
}

pub(crate) fn exists(file: &Path) -> Result<bool, OpenError> {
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
pub(crate) fn create_private(path: &Path) -> io::Result<()> {
    let missing = missing_folders(path);
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    path.ancestors().take(missing).try_for_each(sync_parent)
}

fn missing_folders(path: &Path) -> usize {
    path.ancestors().take_while(|folder| !folder.exists()).count()
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync_folder)
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// The lock is on the directory itself: taking it creates no file, and there is none to delete.
pub(crate) struct Lock(File);

impl Lock {
    pub fn take(directory: &Path) -> Result<Self, OpenError> {
        let opened = File::open(directory).map_err(OpenError::io(directory))?;
        match opened.try_lock() {
            Ok(()) => Ok(Self(opened)),
            Err(TryLockError::WouldBlock) => Err(OpenError::InUse { directory: directory.to_owned() }),
            Err(TryLockError::Error(cause)) => Err(OpenError::io(directory)(cause)),
        }
    }

    pub fn release(&self) {
        // Closing is not enough while a child process, between fork and exec, shares the file.
        let _ = self.0.unlock();
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
    }
}
