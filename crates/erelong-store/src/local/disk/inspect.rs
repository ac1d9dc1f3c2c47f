//! Reading a stopped store without changing a byte of it.
//!
//! fjall cuts and deletes files as it opens, so it is given a stand-in: a temporary folder with links to the tables
//! and blob files, which it only reads or unlinks, and copies of everything else.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::directory::Directory;
use super::engine::Engine;
use super::journal::{Listing, Scan};
use super::{DiskOptions, OpenError, Snapshot, manifest, options};

/// A store whose files have passed every check. It stays locked for as long as this value lives.
pub(crate) struct Inspection {
    /// The rows as the next start would find them.
    pub snapshot: Snapshot,
    _stand_in: TempDir,
    _directory: Directory,
}

impl Inspection {
    /// Tells `progress` the bytes of tables and blob files that it has verified, and the bytes in all.
    pub fn open(directory: &Path, progress: impl FnMut(u64, u64)) -> Result<Self, OpenError> {
        let directory = Directory::visit(directory)?;
        let flushed = manifest::verify(&directory.folder)?;
        let scan = |folder| Scan::run(folder, &Listing::read(folder)?, &directory.identity.salt, &flushed);
        scan(&directory.folder)?;
        manifest::verify_contents(&directory.folder, progress)?;

        let stand_in = private_temporary_folder()?;
        let folder = stand_in.path();
        mirror(&directory.folder, folder).map_err(OpenError::io(folder))?;
        scan(folder)?.cut_tail()?;
        // With no worker, nothing is flushed or compacted.
        let builder = options::database(folder, &DiskOptions::default()).worker_threads_unchecked(0);
        let snapshot = Snapshot::new(&Arc::new(Engine::open_with(folder, builder)?));
        Ok(Self { snapshot, _stand_in: stand_in, _directory: directory })
    }
}

pub(crate) fn private_temporary_folder() -> Result<TempDir, OpenError> {
    let folder = tempfile::Builder::new().prefix("erelong-check-").permissions(Permissions::from_mode(0o700)).tempdir();
    folder.map_err(OpenError::io(&std::env::temp_dir()))
}

pub(crate) fn mirror(folder: &Path, copy: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let (from, to) = (folder.join(&name), copy.join(&name));
        if from.is_dir() {
            fs::create_dir(&to)?;
            mirror(&from, &to)?;
        } else if folder.ends_with("tables") || folder.ends_with("blobs") {
            symlink(from, to)?;
        } else {
            // Not `fs::copy`, which would carry over a mode that forbids writing.
            io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?)?;
        }
    }
    Ok(())
}
