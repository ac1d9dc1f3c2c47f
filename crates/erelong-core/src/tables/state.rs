//! The small, changing part of a message.

use std::num::NonZeroU64;

use super::{Membership, Timer, Turn};
use crate::limits::REQUEST_BYTES_MAX;
use crate::{Body, Interval, Seq, Status, Time};

/// A message's number and state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// Its place in creation order.
    pub seq: Seq,
    /// Its state.
    pub state: State,
}

/// Everything that the rules decide by. Messages that were sent, leased and settled together have equal states,
/// apart from their groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// Where it is in its life.
    pub phase: Phase,
    /// When it was stored.
    pub created_at: Time,
    /// The earliest it may be leased. A scheduled message lacks it only while it is yet to be filed in its group.
    pub visible_after: Option<Time>,
    /// The time that its send or its last reschedule gave. It is `visible_after` until a retry, a snooze or a redrive.
    pub asked_for: Option<Time>,
    /// From when it is never leased.
    pub expires_at: Option<Time>,
    /// Its group, if its body names one.
    ///
    /// A sender that cannot run the rules stores a grouped message as [`Phase::Scheduled`] and [`Turn::Outside`], even
    /// if it is due. To replace one, it stores [`Phase::Scheduled`] and leaves this, and the body's group, as they are.
    pub group: Option<Membership>,
    /// The leases it has used.
    pub attempts: u32,
    /// The nonce of the lease whose token is still good.
    pub holder: Option<NonZeroU64>,
    /// The room that it takes in a reply, apart from its error.
    pub weight: Weight,
    /// Why it last failed.
    pub error: LastError,
    /// Whether it holds its key.
    pub key: KeyRole,
}

/// A [`Status`], with the times that belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is described on `Status`")]
pub enum Phase {
    Scheduled,
    Ready,
    /// Due, but behind another message of its group. It is counted and listed as ready, and hidden from leases.
    Held,
    Leased {
        until: Time,
        length: Interval,
    },
    Completed {
        at: Time,
    },
    Dead {
        at: Time,
    },
    Cancelled {
        at: Time,
    },
}

/// Why a message last failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastError {
    /// Nobody said.
    None,
    /// Its last lease ran out.
    LeaseExpired,
    /// Its `expires_at` came.
    Expired,
    /// A worker's text, which is stored apart.
    Text(Weight),
}

/// What a message has to do with its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyRole {
    /// It has none, or has given it up.
    None,
    /// The key leads to this message. If that is cancelled the key is free, and only a repeated cancel follows it.
    Holds,
    /// A newer message took the key during this one's lease, so this one is not retried.
    Superseded,
}

/// An upper bound on bytes of JSON, in units of 8 KiB. It is coarse so that similar messages have equal states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight(pub u8);

impl Weight {
    /// The bytes in one unit.
    pub const UNIT_BYTES: usize = 8 << 10;
    /// Covers a message's id, queue, times, token and field names.
    pub(crate) const ENVELOPE_BYTES: usize = 640;

    /// The bytes of its whole units, which are none for a small message.
    pub fn large_bytes(self) -> usize {
        usize::from(self.0 - 1) * Self::UNIT_BYTES
    }

    /// A guess at the bytes of its body.
    pub fn guessed_bytes(self) -> usize {
        256 + self.large_bytes()
    }

    pub(crate) fn of_body(body: &Body) -> Self {
        Self::of(body.wire_bytes_max() + Self::ENVELOPE_BYTES)
    }

    pub(crate) fn of_error(text: &str) -> Self {
        Self::of(6 * text.len())
    }

    fn of(bytes: usize) -> Self {
        Self(bytes.div_ceil(Self::UNIT_BYTES).try_into().expect("the limits keep a message under 2 MiB"))
    }

    /// How many of the first `states` one step of a long command may take. It ends at 2 MiB of large bodies, which a
    /// database takes long to read or delete.
    pub(crate) fn in_one_step<'a>(states: impl IntoIterator<Item = &'a State>) -> usize {
        let mut bytes = 0;
        let has_room = |state: &&State| {
            let before = bytes;
            bytes += state.weight.large_bytes();
            before < 2 << 20
        };
        states.into_iter().take_while(has_room).count()
    }

    /// How many of the first `states` fit in one reply, and so in memory at once.
    pub(crate) fn fitting<'a>(states: impl IntoIterator<Item = &'a State>) -> usize {
        let mut room = REQUEST_BYTES_MAX / Self::UNIT_BYTES - 1;
        let fits = |state: &&State| {
            let error = if let LastError::Text(weight) = state.error { weight.0 } else { 0 };
            room.checked_sub(usize::from(state.weight.0) + usize::from(error)).inspect(|left| room = *left).is_some()
        };
        states.into_iter().take_while(fits).count()
    }
}

impl State {
    /// Its status.
    #[inline]
    pub fn status(&self) -> Status {
        match self.phase {
            Phase::Scheduled => Status::Scheduled,
            Phase::Ready | Phase::Held => Status::Ready,
            Phase::Leased { .. } => Status::Leased,
            Phase::Completed { .. } => Status::Completed,
            Phase::Dead { .. } => Status::Dead,
            Phase::Cancelled { .. } => Status::Cancelled,
        }
    }

    /// Where its group's records have it.
    #[inline]
    pub fn turn(&self) -> Turn {
        self.group.map_or(Turn::Outside, |membership| membership.turn)
    }

    /// The time by which upkeep must be able to find it. That is when it was created if its group's records are
    /// behind.
    #[inline]
    pub fn timer(&self) -> Option<(Timer, Time)> {
        match (self.phase, self.turn()) {
            (Phase::Scheduled, Turn::Behind | Turn::First) => Some((Timer::Visible, self.created_at)),
            (Phase::Scheduled, _) => {
                let due = self.visible_after.unwrap_or(self.created_at);
                Some((Timer::Visible, self.expires_at.map_or(due, |expiry| expiry.min(due))))
            }
            (Phase::Ready | Phase::Held, _) => self.expires_at.map(|time| (Timer::Expiry, time)),
            (Phase::Leased { until, .. }, _) => Some((Timer::Lapse, until)),
            (Phase::Completed { at } | Phase::Cancelled { at }, Turn::Outside) => Some((Timer::Finished, at)),
            (Phase::Dead { .. }, Turn::Outside) => None,
            (Phase::Completed { .. } | Phase::Cancelled { .. } | Phase::Dead { .. }, _) => {
                Some((Timer::Lapse, self.created_at))
            }
        }
    }

    /// A time that must have come for this state to be right.
    #[inline]
    pub fn assumes(&self) -> Option<Time> {
        match self.phase {
            Phase::Ready | Phase::Held => self.visible_after,
            Phase::Leased { until, length } => Some(until.saturating_sub(length)),
            _ => None,
        }
    }

    /// When it fell due, or will. A time from before it was sent counts from then.
    #[inline]
    pub fn due_at(&self) -> Time {
        self.visible_after.map_or(self.created_at, |time| time.max(self.created_at))
    }

    /// When it became completed, dead or cancelled.
    pub fn finished_at(&self) -> Option<Time> {
        match self.phase {
            Phase::Completed { at } | Phase::Dead { at } | Phase::Cancelled { at } => Some(at),
            _ => None,
        }
    }
}
