//! Creating, showing, changing and deleting queues.

use super::Stamp;
use super::messages::{catch_up, forget_leases, held_count};
use super::stamp::Draw;
use crate::access::{Action, Identity, Scope};
use crate::tables::{Queue, ReadTables, Tables};
use crate::{Code, Name, Paging, QueueInfo, QueuePage, Result, Settings, SettingsChange, Time};

pub(super) async fn find(tables: &mut impl ReadTables, name: &Name) -> Result<Queue> {
    tables.queue_named(name).await?.ok_or_else(|| {
        Code::NotFound.because(format!("there is no queue named {name}; a queue is created by its first send"))
    })
}

pub(super) async fn find_or_create(tables: &mut impl Tables, stamp: Stamp, name: &Name) -> Result<Queue> {
    match tables.queue_named(name).await? {
        Some(queue) => Ok(queue),
        None => tables.create_queue(name, stamp.random(Draw::QueueSecret, 0), Settings::default()).await,
    }
}

pub(super) async fn describe(tables: &mut impl ReadTables, queue: Queue) -> Result<QueueInfo> {
    let mut counts = tables.counts(queue.id).await?;
    let mut since = None;
    if counts.ready > 0 {
        counts.held = held_count(tables, queue.id).await?.min(counts.ready);
        since = ready_since(tables, &queue).await?;
    }
    Ok(QueueInfo { counts, ready_since: since, name: queue.name, settings: queue.settings })
}

/// Looks only at the front of the line, so a backlog does not slow it. A retry keeps its place there with a new time,
/// so the first message alone would say too little.
async fn ready_since(tables: &mut impl ReadTables, queue: &Queue) -> Result<Option<Time>> {
    const FRONT: usize = 16;
    let front = tables.first_ready(queue.id, FRONT).await?;
    Ok(front.iter().map(|row| row.state.due_at()).min())
}

pub(super) async fn show(tables: &mut impl ReadTables, name: &Name) -> Result<QueueInfo> {
    let queue = find(tables, name).await?;
    describe(tables, queue).await
}

/// The first `limit` queues in `scope`, from `from` on. At most one stretch of hidden queues is read for each grant.
pub(super) async fn visible(
    tables: &mut impl ReadTables,
    scope: &Scope<'_>,
    from: Option<Name>,
    limit: usize,
) -> Result<Vec<Queue>> {
    const STRETCH: usize = 64;
    let mut found = Vec::new();
    let mut from = from;
    while found.len() < limit
        && let Some(start) = scope.seek(from.as_ref().map_or("", Name::as_str))
    {
        // Only the empty start of `*` is not a name.
        let mut stretch = tables.queues(start.parse().ok().as_ref(), STRETCH + 1).await?;
        from = stretch.get(STRETCH).map(|queue| queue.name.clone());
        stretch.truncate(STRETCH);
        found.extend(stretch.into_iter().filter(|queue| scope.contains(queue.name.as_str())));
        if from.is_none() {
            break;
        }
    }
    found.truncate(limit);
    Ok(found)
}

pub(super) async fn list(tables: &mut impl ReadTables, who: &Identity, paging: &Paging) -> Result<QueuePage> {
    let (from, limit) = paging.open::<Name>()?;
    let mut found = visible(tables, &who.scope(Action::ON_QUEUES), from, limit + 1).await?;
    let next = found.get(limit).map(|queue| Paging::cursor_at(&queue.name));
    found.truncate(limit);
    let mut queues = Vec::with_capacity(found.len());
    for queue in found {
        queues.push(describe(tables, queue).await?);
    }
    Ok(QueuePage { queues, next })
}

pub(super) async fn configure(
    tables: &mut impl Tables,
    stamp: Stamp,
    name: &Name,
    change: &SettingsChange,
) -> Result<QueueInfo> {
    let mut queue = find_or_create(tables, stamp, name).await?;
    // Leases that have already run out are judged by the settings they ran out under.
    catch_up(tables, &queue, stamp.now).await?;
    if queue.settings.rate.is_some() && change.rate == Some(None) {
        forget_leases(tables, queue.id).await?;
    }
    queue.settings = queue.settings.with(change)?;
    tables.save_queue(&queue).await?;
    describe(tables, queue).await
}

/// Frees the name at once. Upkeep removes the finished messages, of which there may be millions.
pub(super) async fn delete(tables: &mut impl Tables, now: Time, name: &Name) -> Result<QueueInfo> {
    let queue = find(tables, name).await?;
    catch_up(tables, &queue, now).await?;
    let info = describe(tables, queue.clone()).await?;
    let (pending, leased, dead) = (info.counts.pending, info.counts.leased, info.counts.dead);
    if pending + leased + dead > 0 {
        return Err(Code::WrongStatus.because(format!(
            "queue {name} still has {pending} pending, {leased} leased and {dead} dead messages; finish or purge them first"
        )));
    }
    if queue.settings.rate.is_some() {
        forget_leases(tables, queue.id).await?;
    }
    tables.save_queue(&Queue { deleted: true, ..queue }).await?;
    Ok(info)
}
