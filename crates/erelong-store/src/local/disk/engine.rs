//! The open fjall database, and the housekeeping that we start ourselves.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use fjall::{AbstractTree, Database, DatabaseBuilder, Keyspace, PersistMode};

use super::dump::Dumps;
use super::error::io_cause;
use super::{DiskError, DiskOptions, OpenError, Space, manifest, options};

pub(super) struct Engine {
    keyspaces: Vec<Keyspace>,
    pub database: Database,
    pub dumps: Dumps,
    folder: PathBuf,
}

impl Engine {
    /// Builds an empty database in an empty folder.
    pub fn create(folder: &Path) -> Result<(), OpenError> {
        Self::open(folder, &DiskOptions::default()).map(drop)
    }

    /// Opening truncates and deletes files, so an existing folder must have passed its checks.
    pub fn open(folder: &Path, options: &DiskOptions) -> Result<Self, OpenError> {
        Self::open_with(folder, options::database(folder, options))
    }

    pub fn open_with(folder: &Path, builder: DatabaseBuilder<Database>) -> Result<Self, OpenError> {
        // fjall's own lock file holds nothing, so its loss should not stop a start.
        let lock = folder.join("lock");
        File::options().append(true).create(true).open(&lock).map_err(OpenError::io(&lock))?;

        let open = || {
            let database = builder.open()?;
            let keyspaces =
                Space::ALL.iter().map(|&space| database.keyspace(space.name(), || options::keyspace(space)));
            let keyspaces = keyspaces.collect::<fjall::Result<_>>()?;
            Ok(Self { keyspaces, database, dumps: Dumps::default(), folder: folder.to_owned() })
        };
        open().map_err(|error| explain(folder, &Space::ALL, error))
    }

    pub fn keyspace(&self, space: Space) -> &Keyspace {
        &self.keyspaces[space as usize]
    }

    /// Runs a read. fjall panics on some damage, and that too becomes an error.
    pub fn read<T>(&self, space: Space, read: impl FnOnce() -> fjall::Result<T>) -> Result<T, DiskError> {
        let outcome = catch_unwind(AssertUnwindSafe(read)).unwrap_or(Err(fjall::Error::Unrecoverable));
        outcome.map_err(|error| self.unreadable(space, error))
    }

    /// Names the damaged file, if it can be found in time.
    fn unreadable(&self, space: Space, error: fjall::Error) -> DiskError {
        explain(&self.folder, &[space], error).into()
    }

    /// Whether fjall has stopped taking writes. Its worker does not tell us why it failed.
    pub fn is_poisoned(&self) -> bool {
        self.database.persist(PersistMode::Buffer).is_err()
    }

    /// Keeps fjall from syncing its journal once more when it is dropped. This leaks the open file and the cache.
    pub fn forgo_last_sync(&self) {
        std::mem::forget(self.database.supervisor.clone());
    }

    pub fn memtable_bytes(&self, space: Space) -> u64 {
        self.keyspace(space).tree.active_memtable().size()
    }

    /// Writes the space's memtable to tables, on this thread.
    pub fn flush(&self, space: Space) -> Result<(), DiskError> {
        let keyspace = self.keyspace(space);
        // Rotating also has fjall's worker seal a full journal, drop flushed ones and compact.
        let flushed = keyspace
            .rotate_memtable()
            .and_then(|_| Ok(keyspace.tree.flush(&keyspace.tree.get_flush_lock(), self.oldest_visible())?));
        flushed.map(drop).map_err(|error| DiskError::of_write("writing a table", &error))
    }

    pub fn flush_all(&self) -> Result<(), DiskError> {
        Space::ALL.into_iter().try_for_each(|space| self.flush(space))
    }

    /// Takes one step of the space's ordinary compaction, on this thread.
    pub fn compact(&self, space: Space) -> Result<(), DiskError> {
        let keyspace = self.keyspace(space);
        let compacted = keyspace.tree.compact(keyspace.config.compaction_strategy.clone(), self.oldest_visible());
        compacted.map_err(|error| self.failed_compaction(space, error))
    }

    /// Merges all the space's tables, which drops every deleted row.
    pub fn compact_fully(&self, space: Space) -> Result<(), DiskError> {
        let compacted = self.keyspace(space).tree.major_compact(options::TABLE_BYTES, self.oldest_visible());
        compacted.map_err(|error| self.failed_compaction(space, error))
    }

    fn failed_compaction(&self, space: Space, error: fjall::LsmError) -> DiskError {
        match error {
            fjall::LsmError::Io(cause) => DiskError::of_write("compacting tables", &cause),
            damage => self.unreadable(space, damage.into()),
        }
    }

    fn oldest_visible(&self) -> u64 {
        self.database.supervisor.snapshot_tracker.get_seqno_safe_to_gc()
    }
}

fn explain(folder: &Path, spaces: &[Space], error: fjall::Error) -> OpenError {
    if let fjall::Error::Locked = error {
        return OpenError::InUse { directory: folder.to_owned() };
    }
    manifest::find_damage(folder, spaces).unwrap_or_else(|| {
        match io_cause(&error).and_then(std::io::Error::raw_os_error) {
            Some(code) => OpenError::io(folder)(std::io::Error::from_raw_os_error(code)),
            None => OpenError::damaged(folder, error.to_string()),
        }
    })
}
