//! A queue, as callers see it.

use std::ops::{AddAssign, Index, IndexMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Settings, Status, Time};

/// A queue's settings and counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueueInfo {
    /// Its name.
    pub name: Name,
    /// Its settings, defaults included.
    pub settings: Settings,
    /// How many messages it holds.
    pub counts: Counts,
    /// Since when ready work has waited: the earliest that one of the next few messages to be leased fell due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_since: Option<Time>,
}

/// How many messages have each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Counts {
    /// Scheduled and ready together.
    pub pending: u64,
    /// Not yet due.
    pub scheduled: u64,
    /// Due, and waiting for a worker or for their turn in a group.
    pub ready: u64,
    /// Those of the ready ones that wait behind the holder of their group.
    pub held: u64,
    /// Held by workers.
    pub leased: u64,
    /// Done, and still kept.
    pub completed: u64,
    /// Waiting for a redrive or a purge.
    pub dead: u64,
    /// Called off, and still kept.
    pub cancelled: u64,
}

/// From a count for each of [`Status::ALL`], with none held.
impl From<[u64; 6]> for Counts {
    fn from([scheduled, ready, leased, completed, dead, cancelled]: [u64; 6]) -> Self {
        Self { pending: scheduled + ready, scheduled, ready, held: 0, leased, completed, dead, cancelled }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, Self { pending, scheduled, ready, held, leased, completed, dead, cancelled }: Self) {
        self.pending += pending;
        self.scheduled += scheduled;
        self.ready += ready;
        self.held += held;
        self.leased += leased;
        self.completed += completed;
        self.dead += dead;
        self.cancelled += cancelled;
    }
}

impl<T> Index<Status> for [T; 6] {
    type Output = T;

    fn index(&self, status: Status) -> &T {
        &self[status as usize]
    }
}

impl<T> IndexMut<Status> for [T; 6] {
    fn index_mut(&mut self, status: Status) -> &mut T {
        &mut self[status as usize]
    }
}

/// One page of queues, by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueuePage {
    /// The queues.
    pub queues: Vec<QueueInfo>,
    /// The cursor of the next page, unless this is the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}
