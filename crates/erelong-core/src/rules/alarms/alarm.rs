//! An alarm, and its entry in an index.

use serde::{Deserialize, Serialize};

use super::keys;
use super::parts::Part;
use crate::tables::{self, RecordKey};
use crate::{Actor, Blocked, Due, Name, Subject, Time};

/// A message that is yet to be sent.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::rules) struct Alarm {
    pub queue: Name,
    pub deadline: Time,
    pub message: Part,
    pub place: Place,
}

/// Which index holds an alarm.
///
/// An overdue one goes back into the due index under the time of its return. Under its deadline, each sweep would have
/// to step over all that has been sent since.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::rules) enum Place {
    /// The due index, under its deadline.
    Due,
    /// The due index again, since its block was lifted.
    Released {
        at: Time,
        from: Blocked,
    },
    Blocked(Blocked),
    /// The due index again, since its schedule has more to make up for.
    Behind {
        at: Time,
    },
    /// Neither: its schedule is paused, or has no occurrence left.
    Off,
}

impl Alarm {
    /// Its time in the due index.
    pub fn due_at(&self) -> Option<Time> {
        match self.place {
            Place::Due => Some(self.deadline),
            Place::Released { at, .. } | Place::Behind { at } => Some(at),
            Place::Blocked(_) | Place::Off => None,
        }
    }

    pub fn blocked(&self) -> Option<Blocked> {
        if let Place::Blocked(reason) = self.place { Some(reason) } else { None }
    }

    pub fn moved(&self, place: Place) -> Self {
        Self { place, ..self.clone() }
    }
}

/// An alarm, with all else that its index says of it.
pub(in crate::rules) struct Entry<'a> {
    pub subject: Subject,
    pub alarm: &'a Alarm,
    pub creator: Actor,
    pub revision: u64,
    pub time_zone: Option<&'a str>,
}

impl Entry<'_> {
    pub(super) fn key(&self) -> Option<RecordKey> {
        match self.alarm.blocked() {
            Some(reason) => Some(keys::blocked(reason, self.creator, self.alarm, &self.subject)),
            None => Some(keys::due(self.alarm.due_at()?, &self.subject.to_bytes())),
        }
    }

    /// All that a sweep needs besides the key.
    pub(super) fn value(&self) -> Vec<u8> {
        tables::encode(&(self.revision, self.creator, self.time_zone))
    }

    /// Whether it is still as `job` found it.
    pub(super) fn is_as(&self, job: &Due) -> bool {
        let found = (job.revision, job.creator, job.time_zone.as_deref(), Some(job.deadline));
        (self.revision, self.creator, self.time_zone, self.alarm.due_at()) == found
    }
}

/// Reads an entry of the due index.
pub(super) fn due_of(key: &RecordKey, value: &[u8]) -> Option<Due> {
    let (deadline, subject) = key.split_time();
    let (revision, creator, time_zone) = postcard::from_bytes_exact(value).ok()?;
    Some(Due { subject: Subject::from_bytes(subject)?, revision, deadline, creator, time_zone })
}
