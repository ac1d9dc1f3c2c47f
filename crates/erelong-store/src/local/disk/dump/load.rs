//! Builds a new store from rows.
//!
//! They go straight to tables, with no journal: the folder becomes a store only once all of it is synced.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use fjall::AbstractTree;

use super::{Decoder, DumpError};
use crate::local::disk::directory::Site;
use crate::local::disk::engine::Engine;
use crate::local::disk::journal::WITNESS_KEY;
use crate::local::disk::{DiskError, DiskOptions, OpenError, Space, options};

/// Builds a store from a dump, under a new identity. Its calls block.
///
/// Dropping it unfinished removes what it wrote. A crash leaves a whole store, or a directory that does not open and
/// can be loaded again.
#[cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "only a cluster loads a stream"))]
pub(crate) struct Loader {
    decoder: Decoder,
    builder: Builder,
}

#[cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "only a cluster loads a stream"))]
impl Loader {
    /// `directory` is created if it is missing, and must hold no store.
    pub fn begin(directory: &Path) -> Result<Self, OpenError> {
        Ok(Self { decoder: Decoder::default(), builder: Builder::begin(directory)? })
    }

    /// Takes the next bytes of the dump, in pieces of any size.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), DumpError> {
        self.decoder.push(bytes, |space, key, value| self.builder.put(space, key, value))
    }

    /// Checks that the dump was whole, and makes the directory a store, synced and ready to open.
    pub fn finish(self) -> Result<(), DumpError> {
        self.decoder.finish()?;
        Ok(self.builder.finish()?)
    }
}

/// The half of a [`Loader`] that writes, for rows that change on their way in.
pub(crate) struct Builder {
    engine: Engine,
    seqno: u64,
    /// The space that has rows in memory.
    filling: Space,
    /// Declared last, so that the files are closed before it removes them.
    site: Site,
}

impl Builder {
    pub fn begin(directory: &Path) -> Result<Self, OpenError> {
        let site = Site::claim(directory)?;
        let engine = Engine::open(&site.draft, &DiskOptions::default())?;
        Ok(Self { seqno: engine.database.supervisor.seqno.next(), engine, filling: Space::ALL[0], site })
    }

    /// The first entry of `directory` that no earlier load left there.
    pub fn obstacle_in(directory: &Path) -> Result<Option<OsString>, OpenError> {
        let names = match fs::read_dir(directory) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            entries => entries.map_err(OpenError::io(directory))?.map(|entry| entry.map(|entry| entry.file_name())),
        };
        // The root of a new file system has `lost+found`.
        let mut others =
            names.filter(|name| !name.as_ref().is_ok_and(|name| Site::may_leave(name) || name == "lost+found"));
        others.next().transpose().map_err(OpenError::io(directory))
    }

    /// Each key is put once. Rows that come in order need no merging later.
    pub fn put(&mut self, space: Space, key: &[u8], value: &[u8]) -> Result<(), OpenError> {
        let filled = std::mem::replace(&mut self.filling, space);
        if filled != space
            || self.engine.memtable_bytes(space) >= options::memtable_bytes(space).max(options::TABLE_BYTES)
        {
            self.flush(filled)?;
        }
        self.engine.keyspace(space).tree.insert(key, value, self.seqno);
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), OpenError> {
        // As in a batch, these keep the newest sequence number of each space from falling.
        Space::ALL.into_iter().try_for_each(|space| self.put(space, &WITNESS_KEY, &[]))?;
        self.flush(self.filling)?;
        drop(self.engine);
        self.site.complete()
    }

    fn flush(&self, space: Space) -> Result<(), OpenError> {
        let flushed = self.engine.flush(space).and_then(|()| self.engine.compact(space));
        flushed.map_err(|cause: DiskError| {
            OpenError::Refused(format!("cannot write {}: {cause}", self.site.draft.display()))
        })
    }
}
