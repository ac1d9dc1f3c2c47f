//! One opening of fjall, from the checks before it to the checkpoint after it.

use std::sync::Arc;
use std::time::Duration;

use fjall::AbstractTree;
use tokio::time::Instant;

use super::cleaning::Report;
use super::directory::Directory;
use super::engine::Engine;
use super::flusher::Flusher;
use super::journal::{self, Journal, Listing, Scan};
use super::room::Room;
use super::task::Task;
use super::{DiskError, DiskOptions, OpenError, Space, manifest};
use crate::host;

/// How long closing waits for readers to drop their snapshots.
const READERS_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Session {
    pub flusher: Flusher,
    pub pass: Option<Task<Report>>,
    pub engine: Arc<Engine>,
    pub journal: Journal,
    /// An earlier run left deleted bodies on the disk.
    pub found_garbage: bool,
    /// A deep pass is over, and waits for the reopening that ends it.
    pub wants_reopen: bool,
    /// The first failure. Nothing is written after it.
    pub failure: Option<DiskError>,
}

impl Session {
    pub fn open(directory: &Directory, options: &DiskOptions, room: &Room) -> Result<Self, OpenError> {
        let folder = &directory.folder;
        let flushed = manifest::verify(folder)?;
        let listing = Listing::read(folder)?;
        let scan = Scan::run(folder, &listing, &directory.identity.salt, &flushed)?;

        // Every check has passed, and only now does a file change.
        scan.cut_tail()?;
        let engine = Arc::new(Engine::open(folder, options)?);
        let bodies = &engine.keyspace(Space::Bodies).tree;
        Ok(Self {
            flusher: Flusher::start(&engine, room.memtable_bytes_max()).map_err(OpenError::io(folder))?,
            pass: None,
            journal: Journal::new(directory, &listing, &scan),
            found_garbage: scan.deleted_bodies || bodies.tombstone_count() > 0 || bodies.stale_blob_bytes() > 0,
            wants_reopen: false,
            failure: None,
            engine,
        })
    }

    /// Closes fjall. A checkpoint first moves every row to the tables and then drops the journals.
    /// A full disk only skips that, since the journals still hold everything.
    pub fn close(self, directory: &Directory, wants_checkpoint: bool) -> Result<(), DiskError> {
        let Self { flusher, pass, engine, journal, failure, .. } = self;
        drop((flusher, pass));
        let is_checkpoint = wants_checkpoint && failure.is_none() && !engine.is_poisoned();
        let mut outcome = if is_checkpoint { engine.flush_all() } else { failure.map_or(Ok(()), Err) };
        let can_retire = is_checkpoint && outcome.is_ok() && journal.is_flushed(&engine);
        drop(wait_for_readers(engine)?);
        if can_retire {
            outcome = journal::retire(&directory.folder)
                .map_err(|error| DiskError::of_write("replacing the journal", &error));
        }
        outcome.or_else(|error| if error == DiskError::Full { Ok(()) } else { Err(error) })
    }
}

fn wait_for_readers(mut engine: Arc<Engine>) -> Result<Engine, DiskError> {
    let deadline = Instant::now() + READERS_WAIT;
    loop {
        engine.dumps.end_all();
        engine = match Arc::try_unwrap(engine) {
            Ok(engine) => return Ok(engine),
            Err(shared) if Instant::now() < deadline => shared,
            Err(_) => {
                return Err(DiskError::Fatal("a read kept the store open for over a minute; start again".to_owned()));
            }
        };
        host::sleep(Duration::from_micros(200));
    }
}
