//! The callers' side of a store: handing requests to the writer, and reading what it has committed.

use std::sync::Arc;

use erelong_core::{Caller, Code, Query, Reply, Request, Result, Time, rules};
use parking_lot::RwLock;
use tokio::sync::Notify;

use super::disk::Snapshot;
use super::format::page::page_of;
use super::inbox::{self, Inbox};
use super::job::{Answer, Handover, Job};
use super::tables::{LocalTables, run};
use super::view::View;
use crate::Clock;

/// A lease within this many pages is read on the caller's thread, which is quicker than a hop to another.
const INLINE_PAGES_MAX: usize = 20;
/// The same for a lease's weight, in units of 8 KiB beyond each message's first.
const INLINE_WEIGHT_MAX: usize = 128;

/// What callers share with the writer.
pub(crate) struct Shared {
    pub inbox: Arc<Inbox>,
    /// Absent while the disk is being reopened, and once the store has stopped.
    pub view: RwLock<Option<View>>,
    pub clock: Clock,
    pub(super) saga_due: Notify,
}

/// What came of giving a request to the writer.
pub(crate) enum Submitted {
    Answered(Reply),
    /// It was not applied, since this writer has stopped leading or has closed.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    Returned(Box<Request>),
}

impl Shared {
    pub fn new(clock: Clock) -> Arc<Self> {
        Arc::new(Self { inbox: Arc::new(Inbox::new()), view: RwLock::new(None), clock, saga_due: Notify::new() })
    }

    pub async fn submit(&self, request: Request) -> Result<Submitted> {
        let share = self.inbox.make_room(&request).await?;
        let (job, answer) = Job::new(request, share);
        self.inbox.push(job)?;
        let lost = |_| {
            Code::UnknownOutcome.because("the store stopped during the call; repeat it with the same idempotency key")
        };
        let (answer, request) = answer.await.map_err(lost)?;
        Ok(match answer? {
            Answer::Reply(reply) => Submitted::Answered(reply),
            Answer::Leases(handover, snapshot) => Submitted::Answered(self.deliver(handover, snapshot).await?),
            Answer::Returned => Submitted::Returned(request.into()),
        })
    }

    pub async fn read(&self, caller: Caller, query: Query) -> Result<Reply> {
        let (snapshot, now) = self.current().await?;
        let is_small =
            !matches!(query, Query::Messages { .. } | Query::Queues(_) | Query::Sagas { .. } | Query::Principals(_));
        self.read_from(snapshot, is_small, move |tables| run(rules::read(tables, now, &caller, &query))).await
    }

    /// The last commit and the time, after the writer has caught up with the clock if it had to.
    pub async fn current(&self) -> Result<(Snapshot, Time)> {
        let mut refreshed = false;
        loop {
            if let Some(view) = &*self.view.read() {
                let now = view.manual_time.unwrap_or_else(|| self.clock.outside_time());
                if refreshed || view.holds_at(now) {
                    return Ok((view.snapshot.clone(), now));
                }
            }
            self.inbox.refresh()?.await.map_err(|_| inbox::closed())?;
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
        failure.into_iter().for_each(|failure| self.inbox.report(failure));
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
