//! The open fjall database.

use std::path::Path;

use fjall::{Database, Keyspace};

use super::{DiskOptions, OpenError, Space, options};

pub(super) struct Engine {
    keyspaces: Vec<Keyspace>,
    pub database: Database,
}

impl Engine {
    pub fn create(folder: &Path) -> Result<(), OpenError> {
        Self::open(folder, &DiskOptions::default()).map(drop)
    }

    pub fn open(folder: &Path, options: &DiskOptions) -> Result<Self, OpenError> {
        let failed = |error: fjall::Error| OpenError::damaged(folder, error.to_string());
        let database = options::database(folder, options).open().map_err(failed)?;
        let keyspaces = Space::ALL
            .iter()
            .map(|&space| database.keyspace(space.name(), || options::keyspace(space)))
            .collect::<Result<_, _>>()
            .map_err(failed)?;
        Ok(Self { keyspaces, database })
    }

    pub fn keyspace(&self, space: Space) -> &Keyspace {
        &self.keyspaces[space as usize]
    }
}
