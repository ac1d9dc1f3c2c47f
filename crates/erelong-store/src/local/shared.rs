//! The callers' side of a store: handing requests to the writer, and reading what it has committed.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use erelong_core::{Caller, Code, Query, Reply, Request, Result, Time, rules};
use parking_lot::RwLock;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::disk::{Disk, Snapshot};
use super::inbox::Inbox;
use super::job::{Answer, Handover, Job};
use super::loan::{Loan, Loans};
use super::tables::{LocalTables, run};
use super::view::View;
use crate::intake::{closed, unanswered};
use crate::rows::page::page_of;
use crate::telemetry::{DiskUse, Observers};
use crate::{Clock, host};

/// A lease within this many pages is read on the caller's thread, which is quicker than a hop to another.
const INLINE_PAGES_MAX: usize = 20;
/// The same for its large bodies.
const INLINE_BYTES_MAX: usize = 1 << 20;

/// Each can hold 16 MiB.
const LARGE_READS_MAX: usize = 8;

/// What callers share with the writer.
pub(crate) struct Shared {
    pub inbox: Arc<Inbox>,
    /// Absent while the disk is being reopened, and once the store has stopped.
    pub view: RwLock<Option<View>>,
    /// Whether writes that the log holds were answered after the view was made.
    pub(super) is_behind: AtomicBool,
    pub clock: Clock,
    pub observers: Observers,
    /// Whether the other nodes of a cluster, which must store whatever this one accepts, have room for new messages.
    pub others_have_room: AtomicBool,
    pub(super) fell_due: Notify,
    pub(super) loans: Loans,
    large_reads: Arc<Semaphore>,
}

/// What came of giving a request to the writer.
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one, and boxing it would cost every reply")]
pub(crate) enum Submitted {
    Answered(Reply),
    /// It was not applied, since this writer has stopped leading or has closed.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    Returned(Box<Request>),
}

impl Shared {
    pub fn new(clock: Clock) -> Arc<Self> {
        Arc::new(Self {
            inbox: Arc::new(Inbox::new()),
            view: RwLock::new(None),
            is_behind: false.into(),
            clock,
            observers: Observers::default(),
            others_have_room: true.into(),
            fell_due: Notify::new(),
            loans: Loans::default(),
            large_reads: Arc::new(Semaphore::new(LARGE_READS_MAX)),
        })
    }

    pub async fn submit(&self, request: Request) -> Result<Submitted> {
        let share = self.inbox.room.take(&request).await?;
        let (job, answer) = Job::new(request, share);
        self.inbox.push(job)?;
        let (answer, request) = answer.await.map_err(|_| unanswered())?;
        Ok(match answer? {
            Answer::Reply(reply) => Submitted::Answered(reply),
            Answer::Leases(handover, loan) => Submitted::Answered(self.deliver(handover, loan).await?),
            Answer::Returned => Submitted::Returned(request.into()),
        })
    }

    pub async fn disk_use(&self, directory: &Path) -> Option<DiskUse> {
        let headroom = self.view.read().as_ref().map(|view| view.headroom);
        DiskUse::of(directory.to_owned(), headroom).await
    }

    /// Whether the disk had room for new messages at the last commit.
    #[cfg(feature = "cluster")]
    pub fn has_room(&self) -> bool {
        self.view.read().as_ref().is_none_or(|view| view.headroom > 0)
    }

    /// Whether every copy has room for `bytes` of new messages.
    pub(super) fn take_room(&self, disk: &mut Disk, bytes: u64) -> bool {
        self.others_have_room.load(Ordering::Relaxed) && disk.has_room(bytes)
    }

    /// Leaves readers without a snapshot, so that the disk can close.
    pub fn withdraw(&self) {
        *self.view.write() = None;
        self.loans.recall();
    }

    pub async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        let is_large = matches!(
            query,
            Query::Messages { .. }
                | Query::Overview { .. }
                | Query::Forecast { .. }
                | Query::Queues(_)
                | Query::Sagas { .. }
                | Query::Principals(_)
        );
        let turn = self.turn(is_large).await;
        // These show nothing that a chore changes, and come too often to wait for one.
        let ignores_chores = matches!(query, Query::Authenticate | Query::Journal(_) | Query::Due { .. });
        let (snapshot, now) = self.view(ignores_chores).await?;
        self.read_from(snapshot, turn, move |tables| run(rules::read(tables, now, &caller, &query))).await
    }

    /// Answers a small query as of the last commit, without the writer.
    #[cfg(feature = "cluster")]
    pub fn read_last_commit(&self, caller: Caller, query: &Query) -> Result<Reply> {
        let View { snapshot, as_of, .. } = self.view.read().clone().ok_or_else(closed)?;
        run(rules::read(&mut LocalTables::new(snapshot), as_of, &caller, query))
    }

    /// The last commit and the time, after the writer has caught up with the clock if it had to.
    pub async fn current(&self) -> Result<(Snapshot, Time)> {
        self.view(false).await
    }

    /// Waits until the last commit holds every write that was answered.
    pub async fn catch_up(&self) -> Result<()> {
        if self.is_behind.load(Ordering::SeqCst) {
            self.inbox.refresh()?.await.map_err(|_| closed())?;
        }
        Ok(())
    }

    async fn view(&self, takes_any: bool) -> Result<(Snapshot, Time)> {
        self.look(takes_any, |view, now| (view.snapshot.clone(), now)).await
    }

    /// Shows `see` the last commit and the time. Unless it `takes_any`, the writer first does the chores that are due.
    pub(super) async fn look<T>(&self, mut takes_any: bool, see: impl FnOnce(&View, Time) -> T) -> Result<T> {
        self.catch_up().await?;
        loop {
            if let Some(view) = &*self.view.read() {
                let now = view.manual_time.unwrap_or_else(|| self.clock.outside_time());
                if takes_any || view.holds_at(now) {
                    return Ok(see(view, now));
                }
            }
            self.inbox.refresh()?.await.map_err(|_| closed())?;
            takes_any = true;
        }
    }

    /// Waits for a turn at a large read. A small one needs none.
    async fn turn(&self, is_large: bool) -> Option<OwnedSemaphorePermit> {
        if is_large { Arc::clone(&self.large_reads).acquire_owned().await.ok() } else { None }
    }

    /// Reads from `snapshot`; a large read, which has a `turn`, on a thread that may block.
    async fn read_from<T: Send + 'static>(
        &self,
        snapshot: Snapshot,
        turn: Option<OwnedSemaphorePermit>,
        read: impl FnOnce(&mut LocalTables<Snapshot>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let is_small = turn.is_none();
        let work = move || {
            let (mut tables, _turn) = (LocalTables::new(snapshot), turn);
            (read(&mut tables), tables.failure)
        };
        let (result, failure) =
            if is_small { work() } else { host::spawn_blocking(work).await.map_err(|_| closed())? };
        failure.into_iter().for_each(|failure| self.inbox.report(failure));
        result
    }

    async fn deliver(&self, handover: Handover, loan: Loan) -> Result<Reply> {
        let rows = handover.leases.rows();
        let is_large = rows.chunk_by(|one, next| page_of(one.seq) == page_of(next.seq)).count() > INLINE_PAGES_MAX
            || rows.iter().map(|row| row.state.weight.large_bytes()).sum::<usize>() > INLINE_BYTES_MAX;
        let turn = self.turn(is_large).await;
        // Dropping the handover gives the messages back.
        let snapshot = loan
            .snapshot()
            .ok_or_else(|| Code::UnknownOutcome.because("the store closed its files during the lease; ask again"))?;
        let read = |tables: &mut _| Ok((run(handover.leases.deliver(tables))?, handover));
        let (leased, mut handover) = self.read_from(snapshot, turn, read).await?;
        handover.return_to = None;
        Ok(leased.into())
    }
}
