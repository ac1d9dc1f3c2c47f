//! Timing sagas out: each changes and sends its message in the same commit, so neither can happen twice.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use foldhash::{HashSet, HashSetExt};

use super::head::{Alarm, Head, Place};
use super::keys::{self, Shelf};
use super::ledger::Ledger;
use super::parts::{self, Kind};
use super::{sweep, waitlist};
use crate::access::{Action, Identity};
use crate::rules::{Stamp, messages};
use crate::tables::Tables;
use crate::{Blocked, DueKey, DueSaga, Expired, Expiry, Name, NewMessage, Result, Timeout};

/// A commit takes no more messages once it has this many bytes of them.
const COMMIT_BYTES_MAX: usize = 4 << 20;

/// `creator` is the caller, whom every job names.
pub(in crate::rules) async fn expire(
    tables: &mut impl Tables,
    stamp: Stamp,
    creator: &Identity,
    jobs: &[DueSaga],
) -> Result<Expired> {
    let head_keys: Vec<_> = jobs.iter().map(|job| Shelf::Waiting.key(&job.id)).collect();
    let stored = tables.records_at(&head_keys).await?;
    let heads: Vec<_> = stored.iter().map(|bytes| bytes.as_deref().map(postcard::from_bytes::<Head>)).collect();

    let mut outcomes = vec![Expiry::Unchanged; jobs.len()];
    let (mut ledger, mut gates, mut seen) = (Ledger::default(), Gates::default(), HashSet::with_capacity(jobs.len()));
    let (mut admitted, mut mismatched, mut bytes) = (Vec::with_capacity(jobs.len()), Vec::new(), 0);
    for (index, (job, head)) in jobs.iter().zip(&heads).enumerate() {
        let readable = head.as_ref().and_then(|head| head.as_ref().ok());
        let Some((head, alarm)) = readable.and_then(|head| Some((head, head.alarm_for(job)?))) else {
            if matches!(head, Some(Err(_))) {
                outcomes[index] = Expiry::Unreadable;
            }
            mismatched.push(DueKey { time: job.deadline, id: job.id.as_str().into() });
            continue;
        };
        if job.deadline > stamp.now || !seen.insert(&job.id) {
            continue;
        }
        if bytes >= COMMIT_BYTES_MAX {
            outcomes[index] = Expiry::Postponed;
        } else if let Err(reason) = gates.admit(tables, creator, alarm).await? {
            outcomes[index] = Expiry::Blocked(reason);
            ledger.replace(&job.id, Some(head), Some(&head.moved(alarm, Place::Blocked(reason))));
        } else {
            bytes += alarm.message.len();
            admitted.push((index, head, alarm));
        }
    }
    // Most of these have simply moved on. An entry that is wrong would be swept up for ever.
    sweep::mend(tables, &mismatched).await?;

    let wanted = admitted.iter().map(|&(index, _, alarm)| (Kind::Message, &jobs[index].id, &alarm.message));
    let texts = parts::load(tables, &wanted.collect::<Vec<_>>()).await?;
    let mut by_queue = BTreeMap::<&Name, Vec<NewMessage>>::new();
    for ((index, head, alarm), text) in admitted.into_iter().zip(texts) {
        let job = &jobs[index];
        let Some(message) = parts::message_of(text) else {
            outcomes[index] = Expiry::Unreadable;
            ledger.set(keys::due(job.deadline, job.id.as_str().as_bytes()), None);
            continue;
        };
        outcomes[index] = outcome_of(alarm);
        ledger.replace(&job.id, Some(head), Some(&head.expired(alarm, stamp.now)));
        let message = message.header(Timeout::ID_HEADER, job.id.as_str());
        by_queue
            .entry(&alarm.queue)
            .or_default()
            .push(message.header(Timeout::REVISION_HEADER, job.revision.to_string()));
    }
    for (queue, messages) in by_queue {
        messages::send_admitted(tables, stamp, queue, &messages).await?;
    }
    ledger.write(tables, stamp).await?;
    Ok(Expired { outcomes })
}

fn outcome_of(alarm: &Alarm) -> Expiry {
    if alarm.is_final { Expiry::TimedOut } else { Expiry::Stepped }
}

/// For each queue, its room, or `None` if the creator may not send to it.
#[derive(Default)]
struct Gates<'a>(BTreeMap<&'a Name, Option<Room>>);

struct Room {
    free: u64,
    /// How many timeouts were blocked before, and so come first.
    awaited: u64,
}

impl<'a> Gates<'a> {
    /// Takes room for one message, or says what stops it.
    async fn admit(
        &mut self,
        tables: &mut impl Tables,
        creator: &Identity,
        alarm: &'a Alarm,
    ) -> Result<Result<(), Blocked>> {
        let queue = &alarm.queue;
        let gate = match self.0.entry(queue) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if creator.may(Action::Send, queue.as_str()) => new.insert(Some(Room {
                free: waitlist::room(tables, queue).await?,
                awaited: waitlist::waiting_for_room(tables, queue).await?,
            })),
            Entry::Vacant(new) => new.insert(None),
        };
        let Some(room) = gate else { return Ok(Err(Blocked::CreatorForbidden)) };
        let has_waited = matches!(alarm.place, Place::Released { from: Blocked::QueueFull, .. });
        if room.free <= if has_waited { 0 } else { room.awaited } {
            return Ok(Err(Blocked::QueueFull));
        }
        *room = Room { free: room.free - 1, awaited: room.awaited.saturating_sub(has_waited.into()) };
        Ok(Ok(()))
    }
}
