//! The embedded store. `docs/architecture.md` follows a message through it.

mod agenda;
mod disk;
mod format;
mod head_start;
mod inbox;
mod job;
mod lifetime;
mod machine;
mod recovery;
mod tables;
mod view;
mod waiters;
mod wake;
mod writer;

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use async_trait::async_trait;
use erelong_core::{Caller, Code, Query, Reply, Request, Result, Time, rules};
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};

pub use self::disk::OpenError;
use self::disk::{Disk, DiskOptions, Snapshot};
use self::format::page::page_of;
use self::inbox::Inbox;
use self::job::{Answer, Handover, Job};
use self::tables::{LocalTables, run};
use self::view::View;
use crate::{Clock, Store, Term};

/// A lease within this many pages is read on the caller's thread, which is quicker than a hop to another.
const INLINE_PAGES_MAX: usize = 20;
/// The same for a lease's weight, in units of 8 KiB beyond each message's first.
const INLINE_WEIGHT_MAX: usize = 128;

/// How to open a [`LocalStore`].
#[derive(Clone, Debug)]
pub struct LocalOptions {
    /// The clock that decides when messages are due.
    pub clock: Clock,
    /// How much memory to spend on recently read rows.
    pub cache_bytes: u64,
}

impl Default for LocalOptions {
    fn default() -> Self {
        Self { clock: Clock::System, cache_bytes: DiskOptions::default().cache_bytes }
    }
}

/// A store in a directory on this machine, which one process at a time can open.
pub struct LocalStore {
    shared: Arc<Shared>,
    stopped: watch::Receiver<Option<Result<()>>>,
    writer: Option<JoinHandle<()>>,
    /// Random at each opening. Whoever has the directory leads.
    term: Term,
}

/// What callers share with the writer.
struct Shared {
    inbox: Arc<Inbox>,
    /// Absent while the disk is being reopened, and once the store has stopped.
    view: RwLock<Option<View>>,
    clock: Clock,
    saga_due: Notify,
}

impl LocalStore {
    /// Opens the store in `directory`, or creates one there. It blocks while it checks and recovers the files.
    pub fn open(directory: &Path, options: LocalOptions) -> Result<Self, OpenError> {
        let mut disk = Disk::open(directory, &DiskOptions { cache_bytes: options.cache_bytes })?;
        let shared = Arc::new(Shared {
            inbox: Arc::new(Inbox::new()),
            view: RwLock::new(None),
            clock: options.clock,
            saga_due: Notify::new(),
        });
        let machine = lifetime::start(&mut disk, &shared)?;
        let (report, stopped) = watch::channel(None);
        let writer = thread::Builder::new().name("erelong-writer".into()).spawn({
            let shared = Arc::clone(&shared);
            move || lifetime::live(disk, machine, &shared, &report)
        });
        let writer =
            writer.map_err(|cause| OpenError::Refused(format!("cannot start the writer's thread: {cause}")))?;
        Ok(Self { shared, stopped, writer: Some(writer), term: Term(RandomState::new().hash_one(())) })
    }

    /// The last commit and the time, after the writer has caught up with the clock if it had to.
    async fn current(&self) -> Result<(Snapshot, Time)> {
        let mut refreshed = false;
        loop {
            if let Some(view) = &*self.shared.view.read() {
                let now = view.manual_time.unwrap_or_else(|| self.shared.clock.outside_time());
                if refreshed || view.holds_at(now) {
                    return Ok((view.snapshot.clone(), now));
                }
            }
            self.shared.inbox.refresh()?.await.map_err(|_| inbox::closed())?;
            refreshed = true;
        }
    }

    /// Reads from `snapshot`, on a thread that may block unless the work `is_small`.
    async fn read_from<T: Send + 'static>(
        &self,
        snapshot: Snapshot,
        is_small: bool,
        read: impl FnOnce(&mut LocalTables<Snapshot>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = move || {
            let mut tables = LocalTables::new(snapshot);
            (read(&mut tables), tables.failure)
        };
        let (result, failure) =
            if is_small { work() } else { tokio::task::spawn_blocking(work).await.map_err(|_| inbox::closed())? };
        failure.into_iter().for_each(|failure| self.shared.inbox.report(failure));
        result
    }

    async fn deliver(&self, handover: Handover, snapshot: Snapshot) -> Result<Reply> {
        let rows = handover.leases.rows();
        let is_small = rows.chunk_by(|one, next| page_of(one.seq) == page_of(next.seq)).count() <= INLINE_PAGES_MAX
            && rows.iter().map(|row| usize::from(row.state.weight.0) - 1).sum::<usize>() <= INLINE_WEIGHT_MAX;
        let read = |tables: &mut _| Ok((run(handover.leases.deliver(tables))?, handover));
        let (leased, mut handover) = self.read_from(snapshot, is_small, read).await?;
        handover.return_to = None;
        Ok(leased.into())
    }
}

#[async_trait]
impl Store for LocalStore {
    async fn execute(&self, request: Request) -> Result<Reply> {
        let share = self.shared.inbox.make_room(&request).await?;
        let (job, answer) = Job::new(request, share);
        self.shared.inbox.push(job)?;
        let lost = |_| {
            Code::UnknownOutcome.because("the store stopped during the call; repeat it with the same idempotency key")
        };
        match answer.await.map_err(lost)?.0? {
            Answer::Reply(reply) => Ok(reply),
            Answer::Leases(handover, snapshot) => self.deliver(handover, snapshot).await,
        }
    }

    async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        let (snapshot, now) = self.current().await?;
        let is_small =
            !matches!(query, Query::Messages { .. } | Query::Queues(_) | Query::Sagas { .. } | Query::Principals(_));
        self.read_from(snapshot, is_small, move |tables| run(rules::read(tables, now, &caller, &query))).await
    }

    async fn leadership(&self) -> Result<Option<Term>> {
        Ok(self.is_ready().then_some(self.term))
    }

    async fn leadership_changed(&self, from: Option<Term>) {
        match (from, self.is_ready()) {
            (Some(term), true) if term == self.term => _ = self.stopped().await,
            (None, false) => std::future::pending().await,
            _ => {}
        }
    }

    async fn first_due(&self, wait: Duration) -> Result<Option<Time>> {
        if wait.is_zero() {
            return self.first_due_now().await;
        }
        tokio::time::timeout(wait, self.wait_for_first_due()).await.unwrap_or(Ok(None))
    }

    fn is_ready(&self) -> bool {
        !self.shared.inbox.is_closed()
    }

    async fn stopped(&self) -> Result<()> {
        let outcome = self.stopped.clone().wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(inbox::closed()))
    }

    async fn close(&self) -> Result<()> {
        self.shared.inbox.close();
        self.stopped().await
    }
}

/// Waits for the writer, so that the directory can be opened again at once.
impl Drop for LocalStore {
    fn drop(&mut self) {
        self.shared.inbox.close();
        _ = self.writer.take().map(JoinHandle::join);
    }
}
