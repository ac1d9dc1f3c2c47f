//! What the engine's sweep and jobs ask about sagas. No public interface reaches these.

use serde::{Deserialize, Serialize};

use crate::{Actor, Blocked, SagaId, Time};

/// A saga as the sweep found it, which is all that a job holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DueSaga {
    /// Its id.
    pub id: SagaId,
    /// The revision that is waiting.
    pub revision: u64,
    /// When it fell due: at its deadline or, if it was blocked then, when that was mended.
    pub deadline: Time,
    /// Who its timeout is sent as.
    pub creator: Actor,
}

/// A place in the due index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DueKey {
    /// When the saga is due.
    pub time: Time,
    /// The bytes of its id.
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
    /// Sagas that are due and not blocked, earliest first.
    pub sagas: Vec<DueSaga>,
    /// Entries that cannot be decoded. They stay due until [`MendDue`](crate::Command::MendDue) is given them.
    pub unreadable: Vec<DueKey>,
    /// The time at which this sweep ends.
    pub until: Time,
    /// Where to go on, unless this page is the last.
    pub next: Option<SweepCursor>,
}

/// What an attempt to expire one saga came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expiry {
    /// It is timed out, and its message is sent.
    TimedOut,
    /// Its message is sent, and it waits for its next step.
    Stepped,
    /// It has left the due index until the reason is mended.
    Blocked(Blocked),
    /// It has moved on, finished, gone or is not yet due.
    Unchanged,
    /// The commit was full of large messages. The saga is still due, and the first of a commit is never postponed.
    Postponed,
    /// Its records cannot be decoded, so it was taken out of the due index.
    Unreadable,
}

/// The result of [`ExpireSagas`](crate::Command::ExpireSagas).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expired {
    /// One for each saga, in order.
    pub outcomes: Vec<Expiry>,
}
