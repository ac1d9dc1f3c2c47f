//! Which journals there are, and which there should be.
//!
//! Nothing in an older journal says that a newer one exists. So an empty file, `begun-N`, records
//! that journal N holds a write. Renaming it is atomic and needs no free space.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::local::disk::OpenError;
use crate::local::disk::directory::sync_folder;

pub fn journal_path(folder: &Path, id: u64) -> PathBuf {
    folder.join(format!("{id}.jnl"))
}

fn mark_path(folder: &Path, id: u64) -> PathBuf {
    folder.join(format!("begun-{id}"))
}

/// The journals in a folder.
pub struct Listing {
    /// Oldest first, and never empty.
    pub ids: Vec<u64>,
    pub begun: Option<u64>,
}

impl Listing {
    pub fn read(folder: &Path) -> Result<Self, OpenError> {
        let (mut ids, mut begun) = (Vec::new(), None);
        for entry in fs::read_dir(folder).map_err(OpenError::required(folder))? {
            let name = entry.map_err(OpenError::io(folder))?.file_name();
            let name = name.to_string_lossy();
            ids.extend(name.strip_suffix(".jnl").and_then(|id| id.parse::<u64>().ok()));
            begun = begun.max(name.strip_prefix("begun-").and_then(|id| id.parse().ok()));
        }
        ids.sort_unstable();
        let needed = begun.unwrap_or(0);
        if ids.last().is_none_or(|&newest| newest < needed) {
            return Err(OpenError::Missing { file: journal_path(folder, needed) });
        }
        Ok(Self { ids, begun })
    }

    /// Whether nothing was ever committed.
    #[cfg(feature = "cluster")]
    pub fn is_unused(&self) -> bool {
        self.begun.is_none() && self.ids == [0]
    }

    fn newest(&self) -> u64 {
        self.ids.last().copied().unwrap_or(0)
    }
}

/// Follows fjall from one journal to the next.
pub struct Newest {
    folder: PathBuf,
    id: u64,
    next: PathBuf,
    begun: Option<u64>,
}

impl Newest {
    pub fn new(folder: &Path, listing: &Listing) -> Self {
        let id = listing.newest();
        Self { folder: folder.to_owned(), id, next: journal_path(folder, id + 1), begun: listing.begun }
    }

    /// Whether fjall has moved to a new journal since the last call.
    pub fn has_rotated(&mut self) -> bool {
        let rotated = self.next.exists();
        if rotated {
            self.id += 1;
            self.next = journal_path(&self.folder, self.id + 1);
        }
        rotated
    }

    pub fn is_begun(&self) -> bool {
        self.begun == Some(self.id)
    }

    /// Whether the journal starts with a batch.
    pub fn is_written(&self) -> io::Result<bool> {
        let mut first = [0];
        Ok(File::open(journal_path(&self.folder, self.id))?.read(&mut first)? == 1 && first != [0])
    }

    /// Needs no sync: a mark that lags only asks less of the next start.
    pub fn mark_begun(&mut self) -> io::Result<()> {
        let mark = mark_path(&self.folder, self.id);
        match self.begun {
            Some(older) => fs::rename(mark_path(&self.folder, older), mark)?,
            None => drop(File::create(mark)?),
        }
        self.begun = Some(self.id);
        Ok(())
    }
}

/// Replaces the journals with an empty one. fjall must be closed, with every row in its tables.
pub fn retire(folder: &Path) -> io::Result<()> {
    let listing = Listing::read(folder).map_err(io::Error::other)?;
    File::create_new(journal_path(folder, listing.newest() + 1))?.sync_all()?;
    sync_folder(folder)?;
    for id in listing.ids {
        fs::remove_file(journal_path(folder, id))?;
        // A crash must not leave an older journal without the ones after it.
        sync_folder(folder)?;
    }
    Ok(())
}
