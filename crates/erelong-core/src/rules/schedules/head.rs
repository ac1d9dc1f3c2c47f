//! A schedule's record, and the one way to change it.

use serde::{Deserialize, Serialize};

use super::calendar::Calendar;
use crate::rules::alarms::{Alarm, Entry, Ledger, Place};
use crate::tables::{self, Family, RecordKey};
use crate::{Actor, MessageId, Missed, Name, Overlap, Subject, Time, Timing};

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::rules) struct Head {
    pub creator: Actor,
    /// Kept here, since the principal may be deleted.
    pub creator_name: String,
    /// An interval always has its start.
    pub timing: Timing,
    pub missed: Missed,
    pub overlap: Overlap,
    pub paused: bool,
    /// It owes the occurrences after this, and no others. They are worked out anew, since a zone's rules can change.
    pub since: Time,
    /// The last message that it sent.
    pub previous: Option<MessageId>,
    /// Set for the first occurrence that it owes.
    pub alarm: Alarm,
}

pub(in crate::rules) fn key(name: &(impl AsRef<str> + ?Sized)) -> RecordKey {
    RecordKey::new(Family::Schedule, &[name.as_ref().as_bytes()])
}

/// Creates, changes or deletes a schedule.
pub(in crate::rules) fn store(ledger: &mut Ledger, name: &Name, old: Option<&Head>, new: Option<&Head>) {
    ledger.set(key(name), new.map(tables::encode));
    ledger.refile(old.map(|old| old.entry(name)), new.map(|new| new.entry(name)));
}

impl Head {
    pub fn entry(&self, name: &Name) -> Entry<'_> {
        let (subject, time_zone) = (Subject::Schedule(name.clone()), self.timing.time_zone());
        Entry { subject, alarm: &self.alarm, creator: self.creator, revision: 0, time_zone }
    }

    pub fn moved(&self, place: Place) -> Self {
        let mut moved = self.clone();
        moved.alarm.place = place;
        moved
    }

    /// Owing only what comes after `since`.
    pub(super) fn settled(&self, calendar: &Calendar, since: Time, now: Time) -> Self {
        let next = calendar.after(since).filter(|_| !self.paused);
        let mut head = self.moved(match next {
            Some(next) if next < now => Place::Behind { at: now },
            Some(_) => Place::Due,
            None => Place::Off,
        });
        (head.since, head.alarm.deadline) = (since, next.unwrap_or(Time::MAX));
        head
    }

    /// An upper bound on its bytes in a reply.
    pub(super) fn wire_bytes_max(&self) -> usize {
        const ENVELOPE_BYTES: usize = 1024;
        let line = if let Timing::Cron { line, .. } = &self.timing { line.len() } else { 0 };
        ENVELOPE_BYTES + 2 * line + self.alarm.message.len()
    }
}
