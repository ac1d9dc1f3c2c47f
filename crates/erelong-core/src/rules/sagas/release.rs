//! Returning blocked sagas to the due index, in bounded steps. They expire from there like any other.

use super::head::{Head, Place};
use super::keys::{self, BlockedKey, Cause, Shelf};
use super::ledger::Ledger;
use super::waitlist::Waitlist;
use crate::access::{Action, Identity};
use crate::rules::Stamp;
use crate::tables::{Family, RecordKey, Tables};
use crate::{Actor, Blocked, Done, Name, Result, Time};

const STEP: usize = 1024;
const CAUSES_MAX: usize = 32;

/// Has upkeep look over the sagas that wait for `creator`'s rights, since those have changed.
pub(in crate::rules) async fn recheck_creator(tables: &mut impl Tables, creator: Actor) -> Result<()> {
    let cause = keys::creator_cause(creator);
    tables.set_record(&keys::recheck(&cause), Some(&cause)).await
}

pub(in crate::rules) async fn release(tables: &mut impl Tables, stamp: Stamp) -> Result<Done> {
    let rechecks = tables.timeline(Family::SagaRecheck, Time::MAX, CAUSES_MAX).await?;
    for recheck in &rechecks {
        let share = STEP / rechecks.len();
        // Each puts its recheck back if it has more to do.
        let from = tables.record(recheck).await?.unwrap_or_default();
        tables.set_record(recheck, None).await?;
        match Cause::of(recheck.split_time().1) {
            Some(Cause::Queue(queue)) => release_for_room(tables, stamp, &queue, share).await?,
            Some(Cause::Creator(creator)) => release_for_rights(tables, stamp, creator, &from, share).await?,
            None => {}
        }
    }
    Ok(Done {})
}

/// Releases the longest overdue, as many as the queue has room for.
async fn release_for_room(tables: &mut impl Tables, stamp: Stamp, queue: &Name, limit: usize) -> Result<()> {
    let mut list = Waitlist::load(tables, queue).await?;
    let limit = list.releasable(tables, queue).await?.min(limit as u64) as usize;
    if limit == 0 {
        return Ok(());
    }
    let cause = keys::queue_cause(queue);
    let found = page(tables, list.first.as_ref().unwrap_or(&cause), &cause, limit).await?;
    list.first = found.last().map(|key| key.parts().to_vec());
    if found.len() < limit {
        // Only damage leaves fewer entries than were counted, and it must not keep upkeep busy for ever.
        list.blocked = found.len() as i64;
    }
    list.save(tables, queue).await?;
    unblock(tables, stamp, Blocked::QueueFull, &found).await
}

/// Releases those whose queue the creator may send to, and leaps over the other queues.
async fn release_for_rights(
    tables: &mut impl Tables,
    stamp: Stamp,
    creator: Actor,
    from: &[u8],
    limit: usize,
) -> Result<()> {
    let Some(identity) = Identity::load(tables, creator).await? else { return Ok(()) };
    let cause = keys::creator_cause(creator);
    let mut found = page(tables, from, &cause, limit).await?;
    let is_forbidden = |key: &BlockedKey| !identity.may(Action::Send, key.queue);
    if let Some(last) = found.get(limit - 1) {
        let next = BlockedKey::of(last).filter(is_forbidden).map_or_else(|| last.clone(), |key| keys::past(key.group));
        tables.set_record(&keys::recheck(&cause), Some(next.parts())).await?;
    }
    found.retain(|key| !BlockedKey::of(key).as_ref().is_some_and(is_forbidden));
    unblock(tables, stamp, Blocked::CreatorForbidden, &found).await
}

async fn page(tables: &mut impl Tables, from: &[u8], cause: &[u8], limit: usize) -> Result<Vec<RecordKey>> {
    let found = tables.records(&RecordKey::new(Family::SagaBlocked, &[from])..&keys::past(cause), limit).await?;
    Ok(found.into_iter().map(|(key, _)| key).collect())
}

async fn unblock(tables: &mut impl Tables, stamp: Stamp, reason: Blocked, entries: &[RecordKey]) -> Result<()> {
    let ids: Vec<_> = entries.iter().map(|key| BlockedKey::of(key).map(|key| key.id)).collect();
    let shelf = Shelf::blocked_by(reason);
    let head_keys: Vec<_> = ids.iter().map(|id| shelf.key(id.as_ref().map_or("", |id| id.as_str()))).collect();
    let heads = tables.records_at(&head_keys).await?;

    let mut ledger = Ledger::default();
    for ((entry, id), bytes) in entries.iter().zip(&ids).zip(heads) {
        let head = bytes.and_then(|bytes| postcard::from_bytes::<Head>(&bytes).ok());
        if let (Some(id), Some(head)) = (id, &head)
            && let Some(alarm) = head.alarm()
            && head.index_key(id).as_ref() == Some(entry)
        {
            // The clock may have gone back.
            let place = Place::Released { at: stamp.now.max(alarm.deadline), from: reason };
            ledger.replace(id, Some(head), Some(&head.moved(alarm, place)));
        } else {
            ledger.set(entry.clone(), None);
        }
    }
    ledger.write(tables, stamp).await
}
