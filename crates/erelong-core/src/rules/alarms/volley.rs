//! Sending the alarms of one creator's jobs. A holder changes in the commit that sends its message, so neither can
//! happen twice.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use foldhash::{HashSet, HashSetExt};

use super::parts::{self, Kind};
use super::{Alarm, Holder, Ledger, Place, keys, release, sweep, waitlist};
use crate::access::{Action, Identity};
use crate::rules::{Stamp, messages};
use crate::tables::Tables;
use crate::{Blocked, Due, DueKey, Fired, Firing, MessageId, Name, NewMessage, Result};

/// A commit takes no more messages once it has this many bytes of them.
const COMMIT_BYTES_MAX: usize = 4 << 20;

/// What one commit does for its jobs, which its methods name by index.
pub(in crate::rules) struct Volley<'a> {
    pub ledger: Ledger,
    pub outcomes: Vec<Firing>,
    stamp: Stamp,
    /// The caller, whom every job names.
    creator: &'a Identity,
    jobs: &'a [Due],
    /// For each queue, its room, or `None` if the creator may not send to it.
    gates: BTreeMap<Name, Option<Room>>,
    bytes: usize,
    by_queue: BTreeMap<Name, (Vec<usize>, Vec<NewMessage>)>,
}

struct Room {
    free: u64,
    /// How many alarms were blocked before, and so come first.
    awaited: u64,
}

impl<'a> Volley<'a> {
    /// Also returns the holders that are due and still as their job found them, each once.
    pub async fn start(
        tables: &mut impl Tables,
        stamp: Stamp,
        creator: &'a Identity,
        jobs: &'a [Due],
    ) -> Result<(Self, Vec<(usize, Holder)>)> {
        let subjects: Vec<_> = jobs.iter().map(|job| &job.subject).collect();
        let holders = Holder::load(tables, &subjects, None).await?;
        let (mut outcomes, mut seen) = (vec![Firing::Unchanged; jobs.len()], HashSet::with_capacity(jobs.len()));
        let (mut due, mut mismatched) = (Vec::with_capacity(jobs.len()), Vec::new());
        for (index, (job, holder)) in jobs.iter().zip(holders).enumerate() {
            match holder {
                Some(Ok(holder)) if holder.entry().is_some_and(|entry| entry.is_as(job)) => {
                    if job.deadline <= stamp.now && seen.insert(&job.subject) {
                        due.push((index, holder));
                    }
                    continue;
                }
                Some(Err(_)) => outcomes[index] = Firing::Unreadable,
                _ => {}
            }
            mismatched.push(DueKey { time: job.deadline, id: job.subject.to_bytes().into() });
        }
        // Most of these have simply moved on. An entry that is wrong would be swept up for ever.
        sweep::mend(tables, &mismatched).await?;
        let (ledger, gates, by_queue) = Default::default();
        Ok((Self { ledger, outcomes, stamp, creator, jobs, gates, bytes: 0, by_queue }, due))
    }

    /// Takes room for up to `wanted` messages of `holder`, and says for how many. If that is none, the job is
    /// postponed or its holder is blocked.
    pub async fn admit(
        &mut self,
        tables: &mut impl Tables,
        index: usize,
        holder: &Holder,
        wanted: usize,
    ) -> Result<usize> {
        let alarm = holder.entry().expect("a holder that is due has an alarm").alarm;
        let fitting = COMMIT_BYTES_MAX.saturating_sub(self.bytes).div_ceil(alarm.message.len());
        if fitting == 0 {
            self.outcomes[index] = Firing::Postponed;
            return Ok(0);
        }
        match self.take_room(tables, alarm, wanted.min(fitting) as u64).await? {
            Ok(count) => {
                self.bytes += count * alarm.message.len();
                Ok(count)
            }
            Err(reason) => {
                self.outcomes[index] = Firing::Blocked(reason);
                holder.move_to(&mut self.ledger, Place::Blocked(reason));
                Ok(0)
            }
        }
    }

    async fn take_room(
        &mut self,
        tables: &mut impl Tables,
        alarm: &Alarm,
        wanted: u64,
    ) -> Result<Result<usize, Blocked>> {
        let queue = &alarm.queue;
        let gate = match self.gates.entry(queue.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if self.creator.may(Action::Send, queue.as_str()) => new.insert(Some(Room {
                free: waitlist::room(tables, queue).await?,
                awaited: waitlist::waiting_for_room(tables, queue).await?,
            })),
            Entry::Vacant(new) => new.insert(None),
        };
        let Some(room) = gate else { return Ok(Err(Blocked::CreatorForbidden)) };
        // Having waited earns one place, and any more come from what nobody waits for.
        let earned = u64::from(matches!(alarm.place, Place::Released { from: Blocked::QueueFull, .. }));
        let awaited = room.awaited.saturating_sub(earned);
        let count = room.free.saturating_sub(awaited).max(earned.min(room.free)).min(wanted);
        if count == 0 {
            return Ok(Err(Blocked::QueueFull));
        }
        *room = Room { free: room.free - count, awaited };
        Ok(Ok(count as usize))
    }

    /// The message of each job's alarm. Where that is lost, the job's entry leaves the due index.
    pub async fn messages(
        &mut self,
        tables: &mut impl Tables,
        alarms: &[(usize, &Alarm)],
    ) -> Result<Vec<Option<NewMessage>>> {
        let jobs = self.jobs;
        let wanted = alarms.iter().map(|&(index, alarm)| (Kind::Message, jobs[index].subject.clone(), &alarm.message));
        let wanted: Vec<_> = wanted.collect();
        let messages: Vec<_> = parts::load(tables, &wanted).await?.into_iter().map(parts::message_of).collect();
        for (&(index, _), _) in alarms.iter().zip(&messages).filter(|(_, message)| message.is_none()) {
            self.outcomes[index] = Firing::Unreadable;
            self.ledger.set(keys::due(jobs[index].deadline, &jobs[index].subject.to_bytes()), None);
        }
        Ok(messages)
    }

    /// Adds a message for which room was taken.
    pub fn push(&mut self, index: usize, queue: &Name, message: NewMessage) {
        let (indexes, messages) = self.by_queue.entry(queue.clone()).or_default();
        indexes.push(index);
        messages.push(message);
    }

    /// Sends the messages, and returns the id of each job's last.
    pub async fn send(&mut self, tables: &mut impl Tables) -> Result<Vec<Option<MessageId>>> {
        let mut last = vec![None; self.jobs.len()];
        for (queue, (indexes, batch)) in std::mem::take(&mut self.by_queue) {
            let reply = messages::send_admitted(tables, self.stamp, &queue, &batch).await?;
            indexes.into_iter().zip(reply.messages).for_each(|(index, sent)| last[index] = Some(sent.id));
        }
        Ok(last)
    }

    pub async fn finish(self, tables: &mut impl Tables) -> Result<Fired> {
        let departures = self.ledger.movements.departures();
        self.ledger.write(tables).await?;
        // Room that they left unused is passed on here, so that an empty due index means that nothing is left to send.
        for (queue, count) in departures {
            release::release_for_room(tables, self.stamp, &queue, count).await?;
        }
        Ok(Fired { outcomes: self.outcomes })
    }
}
