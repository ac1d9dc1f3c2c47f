//! The sweep, which gives a job to each saga and schedule that is due.

use erelong_core::limits::BATCH_MAX;
use erelong_core::{Caller, DuePage, Request, SweepCursor};
use tokio::sync::Mutex;

use super::entry::{Job, Task};
use super::jobs::Jobs;
use super::shard::Shard;
use crate::{Command, Query, Result, Store, Time};

/// Schedules and runs what is due from `first` up to the store's time at the start. Returns whether it had an effect.
///
/// A page is scheduled while the one before it runs, so a shard never holds more than two.
pub(super) async fn sweep(store: &dyn Store, jobs: &mut Jobs<'_>, first: Time) -> Result<bool> {
    let page = read_page(store, SweepCursor::starting_at(first)).await?;
    // A job is due when it is made, however long ago its subject was.
    let (jobs, shard) = jobs.open_for(page.until).await?;
    let (mut batch, mut next) = schedule(store, shard, page).await?;
    let mut has_settled = false;
    while let Some(cursor) = next {
        let schedule_next = async { schedule(store, shard, read_page(store, cursor).await?).await };
        let (ran, scheduled) = tokio::join!(biased; jobs.run(shard, batch), schedule_next);
        has_settled |= ran?;
        (batch, next) = scheduled?;
    }
    Ok(jobs.run(shard, batch).await? || has_settled)
}

async fn read_page(store: &dyn Store, cursor: SweepCursor) -> Result<DuePage> {
    store.read(Caller::Sweep, Query::Due { cursor, limit: BATCH_MAX as u32 }).await?.try_into()
}

/// Returns the page's jobs, and where the next page starts.
async fn schedule(store: &dyn Store, shard: &Mutex<Shard>, page: DuePage) -> Result<(Vec<Job>, Option<SweepCursor>)> {
    if !page.unreadable.is_empty() {
        for key in &page.unreadable {
            let subject = String::from_utf8_lossy(&key.id);
            tracing::error!(?subject, due = %key.time, "an entry of the due index cannot be decoded; mending it");
        }
        store.execute(Request::new(Caller::Sweep, Command::MendDue(page.unreadable), None)?).await?;
    }
    if page.due.is_empty() {
        return Ok((Vec::new(), page.next));
    }
    let tasks = page.due.into_iter().map(Task::Fire).collect();
    Ok((shard.lock().await.schedule(tasks).await?, page.next))
}
