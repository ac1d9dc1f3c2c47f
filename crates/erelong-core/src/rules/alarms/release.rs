//! Returning blocked alarms to the due index, in bounded steps. They are sent from there like any other.

use super::keys::{self, BlockedKey, Cause};
use super::waitlist::Waitlist;
use super::{Holder, Ledger, Place};
use crate::access::{Action, Identity};
use crate::rules::Stamp;
use crate::tables::{Family, RecordKey, Tables};
use crate::{Actor, Blocked, Done, Name, Result, Time};

const STEP: usize = 1024;
const CAUSES_MAX: usize = 32;

/// Has upkeep look over the alarms that wait for `creator`'s rights, since those have changed.
pub(in crate::rules) async fn recheck_creator(tables: &mut impl Tables, creator: Actor) -> Result<()> {
    let cause = keys::creator_cause(creator);
    tables.set_record(&keys::recheck(&cause), Some(&cause)).await
}

pub(in crate::rules) async fn release(tables: &mut impl Tables, stamp: Stamp) -> Result<Done> {
    let rechecks = tables.timeline(Family::Recheck, Time::MAX, CAUSES_MAX).await?;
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
pub(super) async fn release_for_room(tables: &mut impl Tables, stamp: Stamp, queue: &Name, limit: usize) -> Result<()> {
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
    let found = tables.records(&RecordKey::new(Family::Blocked, &[from])..&keys::past(cause), limit).await?;
    Ok(found.into_iter().map(|(key, _)| key).collect())
}

async fn unblock(tables: &mut impl Tables, stamp: Stamp, reason: Blocked, entries: &[RecordKey]) -> Result<()> {
    let subjects: Vec<_> = entries.iter().map(|key| BlockedKey::of(key).map(|key| key.subject)).collect();
    let readable: Vec<_> = subjects.iter().flatten().collect();
    let mut holders = Holder::load(tables, &readable, Some(reason)).await?.into_iter();

    let mut ledger = Ledger::default();
    for (key, subject) in entries.iter().zip(&subjects) {
        if let Some(Ok(holder)) = subject.as_ref().and_then(|_| holders.next()?)
            && let Some(entry) = holder.entry()
            && entry.key().as_ref() == Some(key)
        {
            // The clock may have gone back.
            holder.move_to(&mut ledger, Place::Released { at: stamp.now.max(entry.alarm.deadline), from: reason });
        } else {
            ledger.set(key.clone(), None);
        }
    }
    ledger.write(tables).await
}
