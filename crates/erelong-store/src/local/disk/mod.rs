//! Everything between an ordered batch of rows and the files. `docs/durability.md` describes it.

mod cleaning;
pub(crate) mod directory;
pub(crate) mod dump;
mod engine;
mod error;
mod fields;
mod flusher;
pub(crate) mod identity;
pub(crate) mod inspect;
mod journal;
mod manifest;
mod options;
mod room;
mod session;
mod snapshot;
mod space;
mod task;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use fjall::Slice;

use self::cleaning::{Depth, Schedule, Survey};
use self::directory::Directory;
pub(crate) use self::error::DiskError;
pub use self::error::OpenError;
pub(crate) use self::inspect::Inspection;
#[cfg(feature = "fuzz")]
pub(crate) use self::journal::{Listing, Scan};
pub(crate) use self::options::DiskOptions;
use self::room::Room;
use self::session::Session;
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::space::Space;
use self::task::Task;

/// A journal shorter than this replays faster than a checkpoint is written.
const CHECKPOINT_BYTES_MIN: u64 = options::MIB;

/// What [`Disk::tend`] asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tended {
    Fine,
    /// Call [`Disk::reopen`] to give space back. Every row stays as it is.
    WantsReopen,
}

/// An open data directory, owned by the one thread that writes.
pub(crate) struct Disk {
    session: Session,
    room: Room,
    schedule: Schedule,
    options: DiskOptions,
    /// Declared last, so that its lock is released last.
    directory: Directory,
}

impl Disk {
    /// Opens the store in `directory`, or creates one there. A refusal changes no file.
    pub fn open(directory: &Path, options: &DiskOptions) -> Result<Disk, OpenError> {
        let directory = Directory::claim(directory)?;
        let mut room = Room::new(&directory.path).map_err(OpenError::io(&directory.path))?;
        let session = Session::open(&directory, options, &room)?;
        room.survey(&session.engine);
        let mut schedule = Schedule::new(Instant::now());
        if session.found_garbage {
            schedule.note_garbage(0);
        }
        Ok(Self { session, room, schedule, options: options.clone(), directory })
    }

    /// Like [`open`](Self::open), but creates nothing.
    pub fn open_existing(directory: &Path, options: &DiskOptions) -> Result<Disk, OpenError> {
        if !Directory::holds_store(directory)? {
            return Err(OpenError::Refused(format!(
                "{} holds no store; name a server's data directory",
                directory.display()
            )));
        }
        Self::open(directory, options)
    }

    /// Stores all of `writes` or none, and syncs before any of it is visible. `None` deletes.
    ///
    /// A key appears at most once, is not empty, and is not sixteen 0xFF bytes.
    pub fn commit(&mut self, writes: impl IntoIterator<Item = (Space, Slice, Option<Slice>)>) -> Result<(), DiskError> {
        self.room.forget_promises();
        let mut writes = writes.into_iter().peekable();
        if writes.peek().is_none() {
            return Ok(());
        }
        self.unless_failed(|disk| {
            let Session { flusher, engine, journal, .. } = &mut disk.session;
            flusher.brake(engine)?;
            journal.append(engine, writes).map_err(|error| disk.room.blame(&error)).inspect_err(|failure| {
                if *failure != DiskError::Full {
                    engine.forgo_last_sync();
                }
            })?;
            flusher.wake_if_needed(engine);
            disk.schedule.committed_at = Instant::now();
            disk.follow_rotation()
        })
    }

    /// Whether large commits should wait for the flusher. If they do not, all commits soon must.
    pub fn is_behind(&self) -> bool {
        self.session.flusher.is_behind(&self.session.engine)
    }

    /// Only the writer takes snapshots, between commits: at any other moment one could show half a
    /// batch. It should replace any that it keeps after each [`Disk::tend`], to unpin old files.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(&self.session.engine)
    }

    /// Whether `bytes` of new messages fit above the free-space floor. If so they count as taken
    /// until the next commit.
    pub fn has_room(&mut self, bytes: u64) -> bool {
        self.room.take(&self.session.engine, bytes)
    }

    /// The bytes above the free-space floor, when they were last measured.
    pub fn headroom(&self) -> u64 {
        self.room.last_measured
    }

    /// Notes that about this many bytes of bodies were deleted.
    pub fn note_garbage(&mut self, bytes: u64) {
        if bytes > 0 {
            self.schedule.note_garbage(bytes);
        }
    }

    /// Starts and collects background work. Call it about once a second, also when idle.
    pub fn tend(&mut self) -> Result<Tended, DiskError> {
        self.tend_at(Instant::now())
    }

    /// Closes and opens fjall under the same lock, after [`DiskError::Full`] or
    /// [`Tended::WantsReopen`]. It waits until every snapshot has been dropped.
    pub fn reopen(self) -> Result<Disk, OpenError> {
        let Self { session, mut room, mut schedule, options, directory } = self;
        if session.failure == Some(DiskError::Full) {
            tracing::warn!(directory = %directory.path.display(), "the disk is full; releasing the ballast and reopening");
            room.release_ballast();
        }
        let interrupted_pass = session.pass.is_some();
        session.close(&directory, true).map_err(|error| OpenError::Refused(error.to_string()))?;
        let session = Session::open(&directory, &options, &room)?;
        room.survey(&session.engine);
        schedule.journal_started_at = Instant::now();
        if interrupted_pass {
            schedule.note_garbage(0);
        }
        Ok(Self { session, room, schedule, options, directory })
    }

    /// Stops gracefully, leaving little for the next start to replay.
    pub fn close(self) -> Result<(), DiskError> {
        let wants_checkpoint = self.session.journal.bytes >= CHECKPOINT_BYTES_MIN;
        self.session.close(&self.directory, wants_checkpoint)
    }

    fn tend_at(&mut self, now: Instant) -> Result<Tended, DiskError> {
        self.unless_failed(|disk| {
            disk.session.flusher.check()?;
            if disk.session.engine.is_poisoned() {
                return Err(disk.room.blame(&fjall::Error::Poisoned));
            }
            disk.follow_rotation()?;
            disk.session.flusher.wake();
            if disk.session.wants_reopen {
                return Ok(disk.reopen_unless_dumping());
            }
            let Some(pass) = &mut disk.session.pass else {
                return disk.start_pass(now).map(|()| Tended::Fine);
            };
            let Some(outcome) = pass.outcome() else { return Ok(Tended::Fine) };
            disk.session.pass = None;
            disk.schedule.finish(now, &outcome);
            disk.session.wants_reopen = outcome?.depth == Depth::Deep;
            Ok(if disk.session.wants_reopen { disk.reopen_unless_dumping() } else { Tended::Fine })
        })
    }

    /// Reopening ends every dump, which only a shortage of room is worth.
    fn reopen_unless_dumping(&mut self) -> Tended {
        let engine = &self.session.engine;
        if engine.dumps.is_empty() || self.room.survey(engine) { Tended::WantsReopen } else { Tended::Fine }
    }

    fn start_pass(&mut self, now: Instant) -> Result<(), DiskError> {
        let engine = Arc::clone(&self.session.engine);
        let spare_bytes = self.room.reserve() / 4;
        let survey = Survey {
            is_short_of_room: self.room.survey(&engine),
            has_large_journal: self.session.journal.bytes >= spare_bytes / 2,
            bodies_bytes: engine.keyspace(Space::Bodies).disk_space(),
        };
        if let Some(depth) = self.schedule.start(now, &survey) {
            if !self.room.has_reserve() {
                self.room.release_ballast();
            }
            let pass = Task::spawn("erelong-clean", move || cleaning::clean(&engine, depth, spare_bytes));
            self.session.pass = Some(pass.map_err(|error| DiskError::of_write("starting a thread", &error))?);
        }
        Ok(())
    }

    fn follow_rotation(&mut self) -> Result<(), DiskError> {
        let Session { flusher, engine, journal, .. } = &mut self.session;
        if journal.follow_rotation(engine).map_err(|error| self.room.blame(&error))? {
            flusher.flush_all_next();
            self.schedule.journal_started_at = Instant::now();
        }
        Ok(())
    }

    /// Makes a failure stick. After a failed sync the kernel may have dropped the unwritten pages,
    /// so a second one could succeed and acknowledge rows that are gone.
    fn unless_failed<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, DiskError>) -> Result<T, DiskError> {
        if let Some(failure) = &self.session.failure {
            return Err(failure.clone());
        }
        work(self).inspect_err(|failure| self.session.failure = Some(failure.clone()))
    }
}
