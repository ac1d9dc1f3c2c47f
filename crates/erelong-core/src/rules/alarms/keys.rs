//! The keys of the due index and the blocked index.

use std::borrow::Cow;

use super::Alarm;
use crate::tables::{Family, RecordKey};
use crate::{Actor, Blocked, Name, Subject, Time};

/// Marks a schedule's name. No saga's id has this byte.
const SCHEDULE: &[u8] = b"\0";

impl Subject {
    pub(super) fn to_bytes(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Saga(id) => id.as_str().as_bytes().into(),
            Self::Schedule(name) => [SCHEDULE, name.as_str().as_bytes()].concat().into(),
        }
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        match bytes.strip_prefix(SCHEDULE) {
            Some(name) => str::from_utf8(name).ok()?.parse().ok().map(Self::Schedule),
            None => str::from_utf8(bytes).ok()?.parse().ok().map(Self::Saga),
        }
    }
}

pub(super) fn blocked(reason: Blocked, creator: Actor, alarm: &Alarm, subject: &Subject) -> RecordKey {
    let group = match reason {
        Blocked::QueueFull => queue_cause(&alarm.queue),
        Blocked::CreatorForbidden => [&creator_cause(creator), alarm.queue.as_str().as_bytes(), b"\0"].concat(),
    };
    RecordKey::new(Family::Blocked, &[&group, &alarm.deadline.to_sorted_bytes(), &subject.to_bytes()])
}

pub(super) fn due(time: Time, subject: &[u8]) -> RecordKey {
    RecordKey::timed(Family::Due, time, subject)
}

/// The first bytes of the keys of the alarms that wait for room in `queue`.
pub(super) fn queue_cause(queue: &Name) -> Vec<u8> {
    [b"q", queue.as_str().as_bytes(), b"\0"].concat()
}

/// The first bytes of the keys of the alarms that wait for `creator`'s rights. Their queue comes next.
pub(super) fn creator_cause(creator: Actor) -> Vec<u8> {
    [b"c".as_slice(), &creator.0.to_be_bytes()].concat()
}

/// A key after all blocked keys that start with `cause`. No name or time starts with this byte.
pub(super) fn past(cause: &[u8]) -> RecordKey {
    RecordKey::new(Family::Blocked, &[cause, &[0xFF]])
}

/// The entry that says `cause` may be mended. It is due whatever the clock does.
pub(super) fn recheck(cause: &[u8]) -> RecordKey {
    RecordKey::timed(Family::Recheck, Time::MIN, cause)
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
    pub subject: Subject,
}

impl<'a> BlockedKey<'a> {
    pub fn of(key: &'a RecordKey) -> Option<Self> {
        let parts = key.parts();
        let start = if parts.starts_with(b"c") { 1 + size_of::<u64>() } else { 1 };
        let queue = parts.get(start..)?.split(|&byte| byte == 0).next()?;
        let (group, rest) = parts.split_at_checked(start + queue.len() + 1)?;
        let subject = Subject::from_bytes(rest.get(size_of::<Time>()..)?)?;
        Some(Self { group, queue: str::from_utf8(queue).ok()?, subject })
    }
}
