//! Free space: the floor below which sends are refused, and the ballast released when it runs out.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::engine::Engine;
use super::error::is_full;
use super::options::{MIB, REWRITE_SHARE, STALE_SHARE};
use super::{DiskError, Space};
use crate::host;

/// Space may have been freed between a failure in the background and the moment we learn of it.
const RECENT: Duration = Duration::from_secs(5);

pub(super) struct Room {
    directory: PathBuf,
    capacity: u64,
    has_ballast: bool,
    /// What the largest rewrite of bodies would need, as of the last survey.
    rewrite_bytes: u64,
    /// The bytes above the floor, less those promised to the open batch. `None` until measured.
    headroom: Option<u64>,
    /// The bytes above the floor, when they were last measured.
    pub last_measured: u64,
    has_refused: bool,
    /// When the reserve was last seen to be eaten into.
    low_at: Option<Instant>,
}

impl Room {
    pub fn new(directory: &Path) -> io::Result<Self> {
        let disk = statvfs(directory)?;
        let mut room = Self {
            directory: directory.to_owned(),
            capacity: disk.f_blocks.saturating_mul(disk.f_frsize),
            has_ballast: false,
            rewrite_bytes: 0,
            headroom: None,
            last_measured: 0,
            has_refused: false,
            low_at: None,
        };
        room.has_ballast = fs::metadata(room.ballast()).is_ok_and(|file| file.len() >= room.ballast_bytes());
        Ok(room)
    }

    /// Kept free for settling, purging, flushes and ordinary compactions.
    pub fn reserve(&self) -> u64 {
        (self.capacity / 8).clamp(2 * MIB, 256 * MIB)
    }

    /// Memtables this small can all be flushed out of the reserve.
    pub fn memtable_bytes_max(&self) -> u64 {
        (self.capacity / 64).max(MIB / 4)
    }

    /// Promises room for `bytes` of messages in the open batch, if there is that much.
    pub fn take(&mut self, engine: &Engine, bytes: u64) -> bool {
        let headroom = self.headroom.unwrap_or_else(|| self.measure(engine));
        // A body is written twice: to the journal, then to a blob file.
        let left = headroom.checked_sub(bytes.saturating_mul(2).max(1));
        self.headroom = Some(left.unwrap_or(headroom));
        self.has_refused |= left.is_none();
        left.is_some()
    }

    /// The open batch has been written, so the next `take` measures again.
    pub fn forget_promises(&mut self) {
        self.headroom = None;
    }

    /// Refreshes the slower figures, restores the ballast, and says whether room is short.
    pub fn survey(&mut self, engine: &Engine) -> bool {
        let bodies = engine.keyspace(Space::Bodies).disk_space();
        self.rewrite_bytes = (bodies as f32 * (1.0 - STALE_SHARE) * REWRITE_SHARE) as u64;
        self.headroom = None;
        let headroom = self.measure(engine);
        // Allocating it in memory would take much of a simulation's time.
        if !self.has_ballast && headroom > 0 && host::simulator().is_none() {
            self.has_ballast = allocate(&self.ballast(), self.ballast_bytes()).is_ok();
        }
        std::mem::take(&mut self.has_refused) || headroom < self.reserve()
    }

    /// Gives the ballast's space back to the file system.
    pub fn release_ballast(&mut self) {
        // If it cannot be removed, the next write reports what is wrong with the disk.
        let _ = fs::remove_file(self.ballast());
        self.has_ballast = false;
    }

    pub fn has_reserve(&self) -> bool {
        self.free() >= self.reserve()
    }

    /// Classifies a failed write to the journal.
    pub fn blame(&self, error: &fjall::Error) -> DiskError {
        match error {
            fjall::Error::Poisoned if self.is_exhausted() => DiskError::Full,
            fjall::Error::Poisoned => {
                DiskError::Fatal("flushing or compacting tables failed; check the disk, then start again".to_owned())
            }
            _ => DiskError::of_write("writing the journal", error),
        }
    }

    /// Whether lack of space explains a failure whose cause fjall kept to itself. A write that ran
    /// out of room leaves its file behind, so the disk is still about full. Quotas do not show in
    /// the free space, hence the trial.
    fn is_exhausted(&self) -> bool {
        let trial = self.directory.join("ballast.trial");
        let is_refused = allocate(&trial, 2 * MIB).is_err_and(|error| is_full(&error));
        let _ = fs::remove_file(trial);
        is_refused || !self.has_reserve() || self.low_at.is_some_and(|at| at.elapsed() < RECENT)
    }

    fn measure(&mut self, engine: &Engine) -> u64 {
        let unflushed: u64 = Space::ALL.into_iter().map(|space| engine.memtable_bytes(space)).sum();
        let ballast = if self.has_ballast { 0 } else { self.ballast_bytes() };
        let free = self.free();
        if free < self.reserve() {
            self.low_at = Some(Instant::now());
        }
        self.last_measured = free.saturating_sub(self.reserve() + self.rewrite_bytes + unflushed + ballast);
        self.last_measured
    }

    fn free(&self) -> u64 {
        statvfs(&self.directory).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    fn ballast(&self) -> PathBuf {
        self.directory.join("ballast")
    }

    fn ballast_bytes(&self) -> u64 {
        (self.capacity / 16).clamp(MIB, 32 * MIB)
    }
}

#[cfg(feature = "cluster")]
impl super::Disk {
    /// Whether the file system of `directory` has less than the reserve, or a quota leaves nothing of it.
    pub fn is_exhausted(directory: &Path) -> bool {
        Room::new(directory).is_ok_and(|room| room.is_exhausted())
    }
}

/// Takes `bytes` from the file system without writing them. It takes all of them or none.
fn allocate(path: &Path, bytes: u64) -> io::Result<()> {
    let file = File::create(path)?;
    fallocate(&file, FallocateFlags::empty(), 0, bytes).map_err(|error| {
        let _ = file.set_len(0);
        error.into()
    })
}
