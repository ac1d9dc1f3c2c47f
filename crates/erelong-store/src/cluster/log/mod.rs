//! The Raft log, on raft-log. An entry counts as stored once it is synced.

mod coded;
mod reach;
pub(super) mod tail;
mod witness;

use std::fmt::Debug;
use std::io;
use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
use std::ops::{Bound, Range, RangeBounds};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{Stream, TryStreamExt, stream};
use openraft::storage::{IOFlushed, LogState, RaftLogReader, RaftLogStorage};
use openraft::type_config::alias::PayloadOf;
use parking_lot::RwLock;
use raft_log::api::raft_log_writer::RaftLogWriter;
use raft_log::codeq::Span;
use raft_log::{RaftLog, Segment};
use tokio::sync::oneshot;

use self::coded::Coded;
pub(super) use self::reach::Reach;
pub(super) use self::witness::{Marks, Witness};
use super::types::{Entry, LogId, Types, Vote, bytes_of};
use crate::local::disk::directory::create_private;
use crate::local::disk::inspect::{mirror, private_temporary_folder};
use crate::{OpenError, host};

const CHUNKS: &str = "chunks";
const CHUNK_BYTES_MAX: u64 = 16 << 20;
/// This bounds the filling that [`Log::seal`] needs.
const CHUNK_RECORDS_MAX: usize = 1 << 15;
/// Raft waits while this many are encoded.
const FILLERS_AT_ONCE: u64 = 1 << 10;
/// A read stops before the entry that would take it past this, unless that entry is its first.
const READ_BYTES_MAX: usize = 4 << 20;

/// Clones share one log.
#[derive(Clone)]
pub(super) struct Log {
    chunks: Arc<RwLock<RaftLog<Stored>>>,
    pub reach: Arc<Reach>,
    /// The log shrinks by this much at a time.
    pub chunk_bytes: u64,
    /// Why a change first failed, as one does that cannot start a chunk.
    refusal: Arc<OnceLock<io::ErrorKind>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Stored;

impl raft_log::Types for Stored {
    type LogId = Coded<LogId>;
    type LogPayload = Coded<PayloadOf<Types>>;
    type Vote = Coded<Vote>;
    type Callback = AfterSync;
    type UserData = Coded<()>;

    fn log_index(id: &Self::LogId) -> u64 {
        id.0.index
    }

    fn payload_size(payload: &Self::LogPayload) -> u64 {
        bytes_of(&payload.0) as u64
    }
}

struct AfterSync(Box<dyn FnOnce(io::Result<()>) + Send>);

impl raft_log::Callback for AfterSync {
    fn send(self, outcome: io::Result<()>) {
        self.0(outcome);
    }
}

impl Log {
    pub fn create(folder: &Path) -> io::Result<()> {
        create_private(&folder.join(CHUNKS))?;
        Reach::create(folder)
    }

    /// Checks that the log has not lost its end, and says whether it was ever written to. It changes nothing.
    pub fn check(folder: &Path) -> Result<bool, OpenError> {
        Reach::check(folder).map(|reach| reach > 0)
    }

    /// `keep_bytes` is how much compaction will leave, which it can do only to the nearest chunk.
    pub fn open(folder: &Path, keep_bytes: u64) -> Result<Self, OpenError> {
        let (chunks, reach) = (folder.join(CHUNKS), Reach::open(folder)?);
        let not_text = || OpenError::Refused(format!("{} is not UTF-8; choose another directory", chunks.display()));
        let mut config = raft_log::Config::new(chunks.to_str().ok_or_else(not_text)?);
        config.log_cache_capacity = Some(CHUNK_BYTES_MAX as usize);
        let chunk_bytes = (keep_bytes / 4).clamp(1024, CHUNK_BYTES_MAX);
        config.wal.chunk_max_size = Some(chunk_bytes as usize);
        config.wal.chunk_max_records = Some(CHUNK_RECORDS_MAX);
        config.wal.read_buffer_size = Some(1 << 20);
        // The leader proposes one round at a time, so there is never a second write worth waiting for.
        config.wal.flush_batch_wait = Some(Duration::ZERO);
        let opened = RaftLog::open(Arc::new(config)).map_err(|cause| match cause.kind() {
            PermissionDenied | StorageFull | QuotaExceeded | ReadOnlyFilesystem => OpenError::io(&chunks)(cause),
            _ => OpenError::damaged(&chunks, cause.to_string()),
        })?;
        // Opening cuts off what looks like a torn write.
        Reach::check(folder)?;
        Ok(Self { chunks: Arc::new(RwLock::new(opened)), reach: Arc::new(reach), chunk_bytes, refusal: Arc::default() })
    }

    /// Reads every record of a stopped node's log. Opening may cut a file, so it opens a copy.
    pub fn verify(folder: &Path) -> Result<(), OpenError> {
        let copy = private_temporary_folder()?;
        mirror(folder, copy.path()).map_err(OpenError::io(folder))?;
        match Self::open(copy.path(), 0) {
            Err(OpenError::Damaged { cause, .. }) => Err(OpenError::damaged(&folder.join(CHUNKS), cause)),
            opened => opened.map(drop),
        }
    }

    pub fn vote(&self) -> Option<Vote> {
        self.chunks.read().log_state().vote().map(|vote| vote.0)
    }

    /// The last entry that can be purged with at least `bytes` of log left after it.
    pub fn last_before(&self, bytes: u64) -> Option<u64> {
        let stat = self.chunks.read().stat();
        let chunk = stat.closed_chunks.iter().rfind(|chunk| stat.open_chunk.global_end - chunk.global_end >= bytes)?;
        chunk.log_state.last().map(|id| id.0.index)
    }

    /// Ends the open chunk if it holds an entry, since only a closed one can be removed.
    ///
    /// raft-log closes a chunk only when it is full, so this fills it by repeating the vote.
    pub async fn seal(&self) -> io::Result<()> {
        let stat = self.chunks.read().stat();
        let (open, state) = (stat.open_chunk.chunk_id, &stat.open_chunk.log_state);
        let last_closed = stat.closed_chunks.last().and_then(|chunk| chunk.log_state.last());
        if state.last() <= last_closed.max(state.purged()) || state.vote().is_none() {
            return Ok(());
        }
        let is_open = |chunks: &RaftLog<Stored>| chunks.stat().open_chunk.chunk_id == open;
        let fill = |chunks: &mut RaftLog<Stored>| {
            let vote = chunks.log_state().vote().expect("it has voted").clone();
            // A vote takes under 64 bytes, so these never fill a second chunk.
            for _ in 1..(self.chunk_bytes / 64).min(FILLERS_AT_ONCE) {
                chunks.save_vote(vote.clone())?;
            }
            chunks.save_vote(vote)
        };
        while is_open(&self.chunks.read()) {
            self.write_and_wait(fill).await?;
        }
        Ok(())
    }

    /// Why the log takes no more writes, if it does not. It waits for those under way.
    pub fn failure(&self) -> Option<io::Error> {
        self.chunks.read().wait_worker_idle().err().or_else(|| self.refusal.get().map(|&kind| kind.into()))
    }

    fn note_refusal(&self, cause: &io::Error) {
        _ = self.refusal.set(cause.kind());
    }

    /// Makes a change, and calls `done` from the thread that syncs it.
    fn write(
        &self,
        change: impl FnOnce(&mut RaftLog<Stored>) -> io::Result<Segment>,
        done: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        let mut chunks = self.chunks.write();
        let (end, reach) =
            (change(&mut chunks).inspect_err(|cause| self.note_refusal(cause))?.end().0, Arc::clone(&self.reach));
        let after_sync = move |outcome: io::Result<()>| {
            let is_synced = outcome.is_ok();
            done(outcome);
            if is_synced {
                reach.note(end);
            }
        };
        let flush = |chunks: &mut RaftLog<Stored>| chunks.flush(true, Some(AfterSync(Box::new(after_sync))));
        let Some(simulator) = host::simulator() else { return flush(&mut chunks) };
        // raft-log's thread is a real one, so a simulation stands still whenever that has work.
        let log = Arc::clone(&self.chunks);
        simulator.sync_later(Box::new(move || {
            flush(&mut log.write())?;
            log.read().wait_worker_idle()
        }));
        chunks.wait_worker_idle()
    }

    async fn write_and_wait(&self, change: impl FnOnce(&mut RaftLog<Stored>) -> io::Result<Segment>) -> io::Result<()> {
        let (done, synced) = oneshot::channel();
        self.write(change, |outcome| _ = done.send(outcome))?;
        synced.await.map_err(io::Error::other)?
    }

    fn read(&self, indexes: Range<u64>, bytes_max: usize) -> io::Result<Vec<Entry>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for entry in self.chunks.read().read(indexes.start, indexes.end.max(indexes.start)) {
            let (Coded(log_id), Coded(payload)) = entry?;
            bytes += bytes_of(&payload);
            if bytes > bytes_max && !entries.is_empty() {
                break;
            }
            entries.push(Entry { log_id, payload });
        }
        Ok(entries)
    }
}

fn half_open(range: impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    start..match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => u64::MAX,
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Send>(&mut self, range: R) -> io::Result<Vec<Entry>> {
        self.read(half_open(range), usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read(start..end, READ_BYTES_MAX)
    }

    /// The default reads the whole range into memory.
    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>> + Send
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let reads = stream::try_unfold((self.clone(), half_open(range)), |(log, rest)| async move {
            let entries = log.read(rest.clone(), READ_BYTES_MAX)?;
            let next = entries.last().map(|last| (log, last.log_id.index + 1..rest.end));
            io::Result::Ok(next.map(|next| (stream::iter(entries.into_iter().map(Ok)), next)))
        });
        reads.try_flatten()
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.vote())
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let chunks = self.chunks.read();
        let state = chunks.log_state();
        Ok(LogState { last_purged_log_id: state.purged().map(|id| id.0), last_log_id: state.last().map(|id| id.0) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write_and_wait(|chunks| chunks.save_vote(Coded(*vote))).await
    }

    /// It goes to the disk with the next write. One that is lost is learnt again from the leader.
    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        let mut chunks = self.chunks.write();
        let state = chunks.log_state();
        // A snapshot commits entries that the log does not have.
        let committed = committed.map(Coded).filter(|id| state.committed() < Some(id) && Some(id) <= state.last());
        committed.map_or(Ok(()), |id| chunks.commit(id).map(drop).inspect_err(|cause| self.note_refusal(cause)))
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.chunks.read().log_state().committed().map(|id| id.0))
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let entries = entries.into_iter().map(|entry| (Coded(entry.log_id), Coded(entry.payload)));
        self.write(|chunks| chunks.append(entries), |outcome| callback.io_completed(outcome))
    }

    async fn truncate_after(&mut self, last_kept: Option<LogId>) -> io::Result<()> {
        let first_dropped = {
            let chunks = self.chunks.read();
            let state = chunks.log_state();
            let kept = last_kept.map(|id| id.index).max(state.purged().map(|id| id.0.index));
            if kept >= state.last().map(|id| id.0.index) {
                return Ok(());
            }
            kept.map_or(0, |index| index + 1)
        };
        self.write_and_wait(|chunks| chunks.truncate(first_dropped)).await
    }

    async fn purge(&mut self, last_purged: LogId) -> io::Result<()> {
        self.write_and_wait(|chunks| chunks.purge(Coded(last_purged))).await
    }
}
