//! Sending the occurrences that schedules owe.

use super::calendar::{Calendar, Calendars};
use super::{Head, Zones, store};
use crate::access::Identity;
use crate::limits::BATCH_MAX;
use crate::rules::alarms::{Holder, Place, Volley};
use crate::rules::{Stamp, messages};
use crate::tables::Tables;
use crate::{
    Due, Fired, Firing, Interval, MessageId, Missed, Name, NewMessage, OnConflict, Overlap, Result, Schedule, Time,
};

/// How long a schedule whose zone the leader lacks waits for one that has it.
const ZONE_WAIT: Interval = Interval::from_secs(60);

pub(in crate::rules) async fn occur(
    tables: &mut impl Tables,
    stamp: Stamp,
    zones: &Zones,
    creator: &Identity,
    jobs: &[Due],
) -> Result<Fired> {
    let now = stamp.now;
    let (mut volley, holders) = Volley::start(tables, stamp, creator, jobs).await?;
    let mut due = Vec::with_capacity(holders.len());
    for (index, holder) in &holders {
        if let Holder::Schedule(name, head) = holder {
            due.push((*index, holder, name, head));
        }
    }
    let awaited = due.iter().filter_map(|(.., head)| head.awaited()).collect();
    let in_the_way = messages::unfinished(tables, now, awaited).await?;

    // Those that are behind share one step, and are due again at once.
    let share = BATCH_MAX / due.len().max(1);
    let (mut calendars, mut admitted) = (Calendars::new(zones), Vec::with_capacity(due.len()));
    for (index, holder, name, head) in due {
        let Some(calendar) = calendars.of(&head.timing) else {
            volley.outcomes[index] = Firing::UnknownZone;
            store(&mut volley.ledger, name, Some(head), Some(&head.moved(Place::Behind { at: now + ZONE_WAIT })));
            continue;
        };
        let mut owed = head.owed(&calendar, now, share);
        if owed.is_empty() || head.awaited().is_some_and(|id| in_the_way.contains(&id)) {
            volley.outcomes[index] = Firing::Occurred(0);
            store(&mut volley.ledger, name, Some(head), Some(&head.settled(&calendar, now.max(head.since), now)));
            continue;
        }
        let count = volley.admit(tables, index, holder, owed.len()).await?;
        owed.truncate(count);
        if let Some(&last) = owed.last() {
            // With `skip`, any others have the one that is sent now in their way.
            let since = if head.overlap == Overlap::Skip { now } else { last };
            admitted.push((index, name, head, owed, head.settled(&calendar, since, now)));
        }
    }

    let alarms: Vec<_> = admitted.iter().map(|&(index, _, head, ..)| (index, &head.alarm)).collect();
    let templates = volley.messages(tables, &alarms).await?;
    for ((index, name, head, owed, _), template) in admitted.iter().zip(templates) {
        let Some(template) = template else { continue };
        volley.outcomes[*index] = Firing::Occurred(owed.len() as u32);
        for (&instant, message) in owed.iter().zip(std::iter::repeat_n(template, owed.len())) {
            volley.push(*index, &head.alarm.queue, occurrence(message, name, instant));
        }
    }
    let last_sent = volley.send(tables).await?;
    for (index, name, head, _, settled) in admitted {
        if let previous @ Some(_) = last_sent[index] {
            store(&mut volley.ledger, name, Some(head), Some(&Head { previous, ..settled }));
        }
    }
    volley.finish(tables).await
}

/// Its key is its identity. That outlasts the schedule, which might be made again after the clock went back.
fn occurrence(message: NewMessage, name: &Name, instant: Time) -> NewMessage {
    let instant = instant.to_string();
    let key = ["erelong:schedule:", name.as_str(), ":", &instant].concat().parse().expect("names are short and plain");
    let message = message.header(Schedule::NAME_HEADER, name.as_str()).header(Schedule::OCCURRENCE_HEADER, instant);
    message.key(key).on_conflict(OnConflict::Keep)
}

impl Head {
    /// The message that must finish before it sends another.
    fn awaited(&self) -> Option<MessageId> {
        self.previous.filter(|_| self.overlap == Overlap::Skip)
    }

    /// Up to `limit` of the occurrences that it is to send now.
    fn owed(&self, calendar: &Calendar, now: Time, limit: usize) -> Vec<Time> {
        let mut due = calendar.following(self.since).take_while(|&instant| instant <= now);
        match (self.missed, self.overlap) {
            (Missed::Latest, _) => due.next().map(|first| calendar.latest(first, now)).into_iter().collect(),
            (Missed::All, Overlap::Skip) => due.take(1).collect(),
            (Missed::All, Overlap::Allow) => due.take(limit).collect(),
        }
    }
}
