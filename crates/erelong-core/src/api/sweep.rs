//! What the engine's sweep and jobs ask about sagas and schedules. No public interface reaches these.

use serde::{Deserialize, Serialize};

use crate::{Actor, Blocked, Name, SagaId, Time};

/// What an entry of the due index is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// A saga's timeout.
    Saga(SagaId),
    /// A schedule's next occurrence.
    Schedule(Name),
}

impl Subject {
    /// Its id or name.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Saga(id) => id.as_str(),
            Self::Schedule(name) => name.as_str(),
        }
    }
}

/// A saga or schedule as the sweep found it, which is all that a job holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Due {
    /// Which it is.
    pub subject: Subject,
    /// The saga's revision that is waiting. A schedule has 0, since its job sends whatever it owes by then.
    pub revision: u64,
    /// When it fell due: at its own time or, if it was held up then, when it returned to the index.
    pub deadline: Time,
    /// Who its message is sent as.
    pub creator: Actor,
    /// The zone of a schedule's cron line.
    pub time_zone: Option<String>,
}

/// A place in the due index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DueKey {
    /// When it is due.
    pub time: Time,
    /// The bytes that name its subject.
    pub id: Vec<u8>,
}

/// Where a sweep's next page starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SweepCursor {
    /// The first key to read.
    pub from: DueKey,
    /// The sweep ends with the last key of this time. The first page fixes it at the store's time.
    pub until: Option<Time>,
}

impl SweepCursor {
    /// The start of a sweep. Give the earliest time in the due index, since expired entries before it slow a scan.
    pub fn starting_at(time: Time) -> Self {
        Self { from: DueKey { time, id: Vec::new() }, until: None }
    }
}

/// One page of a sweep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DuePage {
    /// What is due and not blocked, earliest first.
    pub due: Vec<Due>,
    /// Entries that cannot be decoded. They stay due until [`MendDue`](crate::Command::MendDue) is given them.
    pub unreadable: Vec<DueKey>,
    /// The time at which this sweep ends.
    pub until: Time,
    /// Where to go on, unless this page is the last.
    pub next: Option<SweepCursor>,
}

/// What one job came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Firing {
    /// The saga is timed out, and its message is sent.
    TimedOut,
    /// The saga's message is sent, and it waits for its next step.
    Stepped,
    /// The schedule has sent this many occurrences and moved on. That is none if its last message is in the way.
    Occurred(u32),
    /// It has left the due index until the reason is mended.
    Blocked(Blocked),
    /// It has moved on, finished, gone or is not yet due.
    Unchanged,
    /// The commit was full of large messages. It is still due, and the first of a commit is never postponed.
    Postponed,
    /// Its records cannot be decoded, so it was taken out of the due index.
    Unreadable,
    /// A newer version set the schedule's time zone, which this one lacks. It is due again in a minute.
    UnknownZone,
}

/// The result of [`ExpireSagas`](crate::Command::ExpireSagas) or [`SendOccurrences`](crate::Command::SendOccurrences).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fired {
    /// One for each job, in order.
    pub outcomes: Vec<Firing>,
}
