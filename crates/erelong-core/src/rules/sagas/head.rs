//! The record that every step of a saga rewrites, and its transitions as plain functions.

use serde::{Deserialize, Serialize};

use super::keys::Shelf;
use super::parts::Part;
use crate::{Actor, Blocked, DueSaga, Name, SagaId, SagaPhase, Time};

/// Each step voids the job for the revision before it, so without a limit a busy saga would never time out.
const LATE_STEPS_MAX: u8 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Head {
    pub revision: u64,
    pub creator: Actor,
    /// Kept here, since the principal may be deleted.
    pub creator_name: String,
    pub state: Part,
    pub stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Stage {
    Waiting(Option<Alarm>),
    Completed { at: Time },
    Cancelled { at: Time },
    TimedOut { at: Time, deadline: Time },
}

/// A timeout that is yet to be sent.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Alarm {
    pub queue: Name,
    pub deadline: Time,
    pub is_final: bool,
    pub message: Part,
    pub place: Place,
    /// How many steps have kept it although it was due.
    pub late_steps: u8,
}

/// Which index holds an alarm.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Place {
    /// The due index, under its deadline.
    Due,
    /// The due index again, under the time at which its block was lifted. Under its deadline, each sweep would have
    /// to step over all that has expired since.
    Released {
        at: Time,
        from: Blocked,
    },
    Blocked(Blocked),
}

impl Alarm {
    /// Its time in the due index.
    pub fn due_at(&self) -> Option<Time> {
        match self.place {
            Place::Due => Some(self.deadline),
            Place::Released { at, .. } => Some(at),
            Place::Blocked(_) => None,
        }
    }

    /// After a step that leaves it as it is, unless it is due and must go first.
    pub fn kept(&self, now: Time) -> Option<Self> {
        let late_steps = if self.due_at().is_some_and(|due| due <= now) { self.late_steps + 1 } else { 0 };
        (late_steps <= LATE_STEPS_MAX).then(|| Self { late_steps, ..self.clone() })
    }
}

impl Head {
    pub fn alarm(&self) -> Option<&Alarm> {
        if let Stage::Waiting(alarm) = &self.stage { alarm.as_ref() } else { None }
    }

    pub fn shelf(&self) -> Shelf {
        match &self.stage {
            Stage::Waiting(Some(Alarm { place: Place::Blocked(reason), .. })) => Shelf::blocked_by(*reason),
            Stage::Waiting(_) => Shelf::Waiting,
            Stage::Completed { .. } => Shelf::Completed,
            Stage::Cancelled { .. } => Shelf::Cancelled,
            Stage::TimedOut { .. } => Shelf::TimedOut,
        }
    }

    pub fn phase(&self) -> SagaPhase {
        self.shelf().phase()
    }

    pub fn deadline(&self) -> Option<Time> {
        match self.stage {
            Stage::TimedOut { deadline, .. } => Some(deadline),
            _ => self.alarm().map(|alarm| alarm.deadline),
        }
    }

    pub fn finished_at(&self) -> Option<Time> {
        match self.stage {
            Stage::Waiting(_) => None,
            Stage::Completed { at } | Stage::Cancelled { at } | Stage::TimedOut { at, .. } => Some(at),
        }
    }

    /// Its alarm, if it is still as `job` found it.
    pub fn alarm_for(&self, job: &DueSaga) -> Option<&Alarm> {
        let is_same = (self.revision, self.creator) == (job.revision, job.creator);
        self.alarm().filter(|alarm| is_same && alarm.due_at() == Some(job.deadline))
    }

    /// After its `alarm` was sent.
    pub fn expired(&self, alarm: &Alarm, now: Time) -> Self {
        let stage = match alarm.is_final {
            true => Stage::TimedOut { at: now, deadline: alarm.deadline },
            false => Stage::Waiting(None),
        };
        Self { revision: self.revision + 1, ..self.with_stage(stage) }
    }

    /// With its `alarm` in another index. That is no step, so a writer's revision stays good.
    pub fn moved(&self, alarm: &Alarm, place: Place) -> Self {
        self.with_stage(Stage::Waiting(Some(Alarm { place, late_steps: 0, ..alarm.clone() })))
    }

    fn with_stage(&self, stage: Stage) -> Self {
        Self { creator_name: self.creator_name.clone(), state: self.state.clone(), stage, ..*self }
    }

    /// An upper bound on its bytes in a reply.
    pub fn wire_bytes_max(&self, id: &SagaId) -> usize {
        const ENVELOPE_BYTES: usize = 640;
        let message = self.alarm().map_or(0, |alarm| alarm.message.len());
        ENVELOPE_BYTES + 2 * id.as_str().len() + self.state.len() + message
    }
}
