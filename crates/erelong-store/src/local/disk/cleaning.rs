//! Getting deleted bodies off the disk: when to do it, and the pass that does.
//!
//! A body leaves only once its deletion has been flushed, one compaction has counted it as stale,
//! another has dropped or rewritten its file, and its journal is gone. A busy store gets there by
//! itself; a quiet or full one would not.

use std::time::{Duration, Instant};

use super::engine::Engine;
use super::options::MIB;
use super::{DiskError, Space};

/// A store is idle after this long without a commit.
const IDLE: Duration = Duration::from_secs(5);
/// The least time between the passes of a store that is idle now and then.
const IDLE_INTERVAL: Duration = Duration::from_secs(60);
/// No deletion waits longer than this for a pass.
const OVERDUE: Duration = Duration::from_secs(3600);
/// A busy store waits for this much garbage, or for a quarter of its bodies if that is more.
const GARBAGE_BYTES_MIN: u64 = 256 * MIB;
/// The pause after a pass that ran out of room.
const RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// Compact the bodies. Traffic will retire the journal and release the files.
    Light,
    /// Compact the small spaces too, then reopen to retire the journal.
    Deep,
}

/// What the schedule needs to know of the store.
pub(super) struct Survey {
    pub is_short_of_room: bool,
    /// Retiring the journal would free enough to matter.
    pub has_large_journal: bool,
    pub bodies_bytes: u64,
}

pub(super) struct Schedule {
    /// Deleted since the last pass.
    garbage_bytes: u64,
    /// Something was deleted since the last deep pass, and no pass has run since this time.
    dirty_since: Option<Instant>,
    pub committed_at: Instant,
    pub journal_started_at: Instant,
    next_pass_at: Instant,
    next_idle_pass_at: Instant,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        Self {
            garbage_bytes: 0,
            dirty_since: None,
            committed_at: now,
            journal_started_at: now,
            next_pass_at: now,
            next_idle_pass_at: now,
        }
    }

    pub fn note_garbage(&mut self, bytes: u64) {
        self.garbage_bytes = self.garbage_bytes.saturating_add(bytes);
        self.dirty_since.get_or_insert(self.committed_at);
    }

    /// The pass to start now, if any.
    pub fn start(&mut self, now: Instant, survey: &Survey) -> Option<Depth> {
        let is_dirty = self.dirty_since.is_some();
        let is_idle = now >= self.committed_at + IDLE && now >= self.next_idle_pass_at;
        let is_overdue = self.dirty_since.is_some_and(|since| now >= since + OVERDUE);
        let depth = if now < self.next_pass_at {
            return None;
        } else if (survey.is_short_of_room && (is_dirty || survey.has_large_journal))
            || (is_dirty && is_idle)
            || (is_overdue && now >= self.journal_started_at + OVERDUE)
        {
            Depth::Deep
        } else if is_overdue || self.garbage_bytes >= GARBAGE_BYTES_MIN.max(survey.bodies_bytes / 4) {
            Depth::Light
        } else {
            return None;
        };
        self.garbage_bytes = 0;
        self.dirty_since = (depth == Depth::Light).then_some(now);
        Some(depth)
    }

    pub fn finish(&mut self, now: Instant, outcome: &Result<Report, DiskError>) {
        let (rest, has_more) = outcome.as_ref().map_or((RETRY, true), |report| (report.took, report.has_more));
        self.next_pass_at = now + rest;
        if has_more {
            self.dirty_since.get_or_insert(now);
        } else if outcome.as_ref().is_ok_and(|report| report.depth == Depth::Deep) {
            self.next_idle_pass_at = now + IDLE_INTERVAL.max(20 * rest);
        }
    }
}

pub(super) struct Report {
    pub depth: Depth,
    took: Duration,
    /// Another pass may free more.
    has_more: bool,
}

/// One pass. A deep one also compacts each other space that is within `spare_bytes`.
pub(super) fn clean(engine: &Engine, depth: Depth, spare_bytes: u64) -> Result<Report, DiskError> {
    let started = Instant::now();
    let bodies = engine.keyspace(Space::Bodies);
    match depth {
        Depth::Light => engine.flush(Space::Bodies)?,
        Depth::Deep => engine.flush_all()?,
    }
    // Rewritten files stay until the pass is over, so stop at the first compaction that drops any.
    let mut has_freed = false;
    for _ in 0..2 {
        let stale_bytes = bodies.fragmented_blob_bytes();
        engine.compact_fully(Space::Bodies)?;
        has_freed = bodies.fragmented_blob_bytes() < stale_bytes;
        if has_freed {
            break;
        }
    }
    if depth == Depth::Deep {
        for space in Space::ALL {
            if space != Space::Bodies && engine.keyspace(space).disk_space() <= spare_bytes {
                engine.compact_fully(space)?;
            }
        }
    }
    Ok(Report { depth, took: started.elapsed(), has_more: has_freed && bodies.fragmented_blob_bytes() > 0 })
}
