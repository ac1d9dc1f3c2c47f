//! Creating, showing, changing and deleting queues.

use super::Stamp;
use super::messages::catch_up;
use super::stamp::Draw;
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

async fn describe(tables: &mut impl ReadTables, queue: Queue) -> Result<QueueInfo> {
    Ok(QueueInfo { counts: tables.counts(queue.id).await?, name: queue.name, settings: queue.settings })
}

pub(super) async fn show(tables: &mut impl ReadTables, name: &Name) -> Result<QueueInfo> {
    let queue = find(tables, name).await?;
    describe(tables, queue).await
}

pub(super) async fn list(tables: &mut impl ReadTables, paging: &Paging) -> Result<QueuePage> {
    let (from, limit) = paging.open::<Name>()?;
    let mut found = tables.queues(from.as_ref(), limit + 1).await?;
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
    tables.save_queue(&Queue { deleted: true, ..queue }).await?;
    Ok(info)
}
