//! Everything between an ordered batch of rows and the files.

mod directory;
mod engine;
mod error;
mod identity;
mod options;
mod snapshot;
mod space;

use std::path::Path;
use std::sync::Arc;

use fjall::PersistMode;
pub(crate) use fjall::Slice;

use self::directory::Directory;
use self::engine::Engine;
pub(crate) use self::error::DiskError;
pub use self::error::OpenError;
pub(crate) use self::options::DiskOptions;
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::space::Space;

/// What [`Disk::tend`] asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tended {
    Fine,
    /// Call [`Disk::reopen`] to give space back. Every row stays as it is.
    WantsReopen,
}

/// An open data directory, owned by the one thread that writes.
pub(crate) struct Disk {
    engine: Arc<Engine>,
    options: DiskOptions,
    directory: Directory,
}

impl Disk {
    pub fn open(directory: &Path, options: &DiskOptions) -> Result<Disk, OpenError> {
        let directory = Directory::claim(directory)?;
        let engine = Arc::new(Engine::open(&directory.folder, options)?);
        Ok(Self { engine, options: options.clone(), directory })
    }

    /// A key appears at most once in `writes`, is not empty, and is not sixteen 0xFF bytes.
    pub fn commit(&mut self, writes: impl IntoIterator<Item = (Space, Slice, Option<Slice>)>) -> Result<(), DiskError> {
        let mut batch = self.engine.database.batch().durability(Some(PersistMode::SyncData));
        for (space, key, value) in writes {
            match value {
                Some(value) => batch.insert(self.engine.keyspace(space), key, value),
                None => batch.remove(self.engine.keyspace(space), key),
            }
        }
        batch.commit().map_err(|error| DiskError::of_write("writing the journal", &error))
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(&self.engine)
    }

    pub fn has_room(&mut self, _bytes: u64) -> bool {
        true
    }

    pub fn note_garbage(&mut self, _bytes: u64) {}

    pub fn tend(&mut self) -> Result<Tended, DiskError> {
        Ok(Tended::Fine)
    }

    pub fn reopen(self) -> Result<Disk, OpenError> {
        let Self { engine, options, directory } = self;
        while Arc::strong_count(&engine) > 1 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        drop(engine);
        let engine = Arc::new(Engine::open(&directory.folder, &options)?);
        Ok(Self { engine, options, directory })
    }

    pub fn close(self) -> Result<(), DiskError> {
        Ok(())
    }
}
