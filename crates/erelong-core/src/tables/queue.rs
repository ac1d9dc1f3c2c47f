//! A queue, as it is stored.

use serde::{Deserialize, Serialize};

use crate::{MessageId, Name, QueueId, Seq, Settings, Time};

/// A queue's identity and settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    /// Its number, which its messages' ids carry.
    pub id: QueueId,
    /// Its name.
    pub name: Name,
    /// Half of the key that signs its tokens.
    pub secret: u64,
    /// Its settings.
    pub settings: Settings,
    /// A deleted queue has given up its name, and lasts until upkeep has removed its finished messages.
    pub deleted: bool,
}

impl Queue {
    pub(crate) fn message_id(&self, seq: Seq) -> MessageId {
        MessageId { queue: self.id, seq }
    }

    pub(crate) fn seq_of(&self, id: MessageId) -> Option<Seq> {
        (id.queue == self.id).then_some(id.seq)
    }
}

/// The kinds of time by which messages are indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// When a scheduled message becomes ready or expires, or at once if it is yet to be filed in its group.
    Visible = 0,
    /// When a lease runs out, or at once if a finished message is yet to leave its group.
    Lapse = 1,
    /// When a message was completed or cancelled.
    Finished = 2,
    /// When a ready or held message expires.
    Expiry = 3,
}

impl Timer {
    /// Every timer, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Visible, Self::Lapse, Self::Finished, Self::Expiry];
    /// Those at which a message's state changes.
    pub const CHANGES: [Self; 3] = [Self::Lapse, Self::Expiry, Self::Visible];
}

/// When a queue's messages next need upkeep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timetable {
    /// The earliest time of each [`Timer`].
    pub earliest: [Option<Time>; Timer::ALL.len()],
    /// The latest [`State::assumes`](super::State::assumes) stored. A clock that is before this has gone back.
    pub assumed: Option<Time>,
    /// Where to go on correcting states after the clock went back.
    pub rewind_from: Option<Seq>,
}

impl Timetable {
    /// When the next message becomes ready or expires, or the next lease runs out.
    pub fn next_change(&self) -> Option<Time> {
        Timer::CHANGES.into_iter().filter_map(|timer| self.earliest[timer as usize]).min()
    }

    /// When retention next removes a message of `queue`.
    pub fn next_removal(&self, queue: &Queue) -> Option<Time> {
        if queue.deleted {
            return Some(Time::MIN);
        }
        self.earliest[Timer::Finished as usize].map(|finished| finished + queue.settings.keep_finished)
    }

    /// Where to start correcting states, if the clock has gone back.
    pub fn rewind(&self, now: Time) -> Option<Seq> {
        if self.assumed > Some(now) { Some(0) } else { self.rewind_from }
    }
}
