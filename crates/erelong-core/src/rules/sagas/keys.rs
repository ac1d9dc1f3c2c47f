//! Where a saga's records are.

use std::ops::Range;

use super::head::{Head, Place};
use crate::tables::{self, Family, ReadTables, RecordKey};
use crate::{Actor, Blocked, Name, Result, SagaId, SagaPhase, Time};

/// Heads are filed by what a list can ask for, so a list needs no index and reads no others.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) enum Shelf {
    Waiting = 0,
    CreatorForbidden = 1,
    QueueFull = 2,
    Completed = 3,
    Cancelled = 4,
    TimedOut = 5,
}

impl Shelf {
    pub const ALL: [Self; 6] =
        [Self::Waiting, Self::CreatorForbidden, Self::QueueFull, Self::Completed, Self::Cancelled, Self::TimedOut];

    pub fn blocked_by(reason: Blocked) -> Self {
        match reason {
            Blocked::CreatorForbidden => Self::CreatorForbidden,
            Blocked::QueueFull => Self::QueueFull,
        }
    }

    pub fn phase(self) -> SagaPhase {
        match self {
            Self::Waiting | Self::CreatorForbidden | Self::QueueFull => SagaPhase::Waiting,
            Self::Completed => SagaPhase::Completed,
            Self::Cancelled => SagaPhase::Cancelled,
            Self::TimedOut => SagaPhase::TimedOut,
        }
    }

    pub fn blocked(self) -> Option<Blocked> {
        [Blocked::CreatorForbidden, Blocked::QueueFull].into_iter().find(|&reason| Self::blocked_by(reason) == self)
    }

    pub fn key(self, id: &(impl AsRef<str> + ?Sized)) -> RecordKey {
        RecordKey::new(Family::Saga, &[&[self as u8], id.as_ref().as_bytes()])
    }

    /// The keys on this shelf from the id `from` on.
    pub fn onward(self, from: &str) -> Range<RecordKey> {
        self.key(from)..RecordKey::new(Family::Saga, &[&[self as u8 + 1]])
    }
}

/// The head of each of `ids`, on whichever shelf it is.
pub(super) async fn find(tables: &mut impl ReadTables, ids: &[&SagaId]) -> Result<Vec<Option<Head>>> {
    let keys: Vec<_> = ids.iter().map(|id| Shelf::Waiting.key(id)).collect();
    let mut found = tables.records_at(&keys).await?;

    let others = &Shelf::ALL[1..];
    let missing = ids.iter().zip(&found).filter(|(_, bytes)| bytes.is_none());
    let keys: Vec<_> = missing.flat_map(|(id, _)| others.iter().map(move |shelf| shelf.key(id))).collect();
    let elsewhere = tables.records_at(&keys).await?;
    for (bytes, places) in found.iter_mut().filter(|bytes| bytes.is_none()).zip(elsewhere.chunks(others.len())) {
        *bytes = places.iter().flatten().next().cloned();
    }
    found.into_iter().map(|bytes| bytes.map(|bytes| tables::decode(Family::Saga, &bytes)).transpose()).collect()
}

pub(super) fn id_of(bytes: &[u8]) -> Option<SagaId> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

pub(super) fn due(time: Time, id: &[u8]) -> RecordKey {
    RecordKey::timed(Family::SagaDue, time, id)
}

/// The first bytes of the keys of the sagas that wait for room in `queue`.
pub(super) fn queue_cause(queue: &Name) -> Vec<u8> {
    [b"q", queue.as_str().as_bytes(), b"\0"].concat()
}

/// The first bytes of the keys of the sagas that wait for `creator`'s rights. Their queue comes next.
pub(super) fn creator_cause(creator: Actor) -> Vec<u8> {
    [b"c".as_slice(), &creator.0.to_be_bytes()].concat()
}

/// A key after all blocked keys that start with `cause`. No name or time starts with this byte.
pub(super) fn past(cause: &[u8]) -> RecordKey {
    RecordKey::new(Family::SagaBlocked, &[cause, &[0xFF]])
}

/// The entry that says `cause` may be mended. It is due whatever the clock does.
pub(super) fn recheck(cause: &[u8]) -> RecordKey {
    RecordKey::timed(Family::SagaRecheck, Time::MIN, cause)
}

/// What a key or a recheck is about.
pub(super) enum Cause {
    Queue(Name),
    Creator(Actor),
}

impl Cause {
    pub fn of(key: &[u8]) -> Option<Self> {
        match key.split_first()? {
            (b'q', rest) => Some(Self::Queue(str::from_utf8(rest.strip_suffix(b"\0")?).ok()?.parse().ok()?)),
            (_, rest) => Some(Self::Creator(Actor(u64::from_be_bytes(rest.try_into().ok()?)))),
        }
    }
}

/// A key of the blocked index, taken apart.
pub(super) struct BlockedKey<'a> {
    /// What it shares with the others of its cause and queue.
    pub group: &'a [u8],
    pub queue: &'a str,
    pub id: SagaId,
}

impl<'a> BlockedKey<'a> {
    pub fn of(key: &'a RecordKey) -> Option<Self> {
        let parts = key.parts();
        let start = if parts.starts_with(b"c") { 1 + size_of::<u64>() } else { 1 };
        let queue = parts.get(start..)?.split(|&byte| byte == 0).next()?;
        let (group, rest) = parts.split_at_checked(start + queue.len() + 1)?;
        Some(Self { group, queue: str::from_utf8(queue).ok()?, id: id_of(rest.get(size_of::<Time>()..)?)? })
    }
}

impl Head {
    /// Its entry in the due index or the blocked index, if it has a timeout.
    pub fn index_key(&self, id: &SagaId) -> Option<RecordKey> {
        let (alarm, id) = (self.alarm()?, id.as_str().as_bytes());
        let group = match alarm.place {
            Place::Due | Place::Released { .. } => return Some(due(alarm.due_at()?, id)),
            Place::Blocked(Blocked::QueueFull) => queue_cause(&alarm.queue),
            Place::Blocked(Blocked::CreatorForbidden) => {
                [&creator_cause(self.creator), alarm.queue.as_str().as_bytes(), b"\0"].concat()
            }
        };
        Some(RecordKey::new(Family::SagaBlocked, &[&group, &alarm.deadline.to_sorted_bytes(), id]))
    }

    /// What that entry holds, which is all that a sweep needs besides the key.
    pub fn index_value(&self) -> Vec<u8> {
        tables::encode(&(self.revision, self.creator))
    }
}
