//! The record that every step of a saga rewrites, and its transitions as plain functions.

use serde::{Deserialize, Serialize};

use super::keys::Shelf;
use crate::rules::alarms::parts::Part;
use crate::rules::alarms::{Alarm, Entry, Place};
use crate::{Actor, SagaId, SagaPhase, Subject, Time};

/// Each step voids the job for the revision before it, so without a limit a busy saga would never time out.
const LATE_STEPS_MAX: u8 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::rules) struct Head {
    pub revision: u64,
    pub creator: Actor,
    /// Kept here, since the principal may be deleted.
    pub creator_name: String,
    pub state: Part,
    pub stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::rules) enum Stage {
    Waiting(Option<Armed>),
    Completed { at: Time },
    Cancelled { at: Time },
    TimedOut { at: Time, deadline: Time },
}

/// A timeout that is yet to be sent.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::rules) struct Armed {
    pub alarm: Alarm,
    pub is_final: bool,
    /// How many steps have kept it although it was due.
    pub late_steps: u8,
}

impl Armed {
    /// After a step that leaves it as it is, unless it is due and must go first.
    pub fn kept(&self, now: Time) -> Option<Self> {
        let late_steps = if self.alarm.due_at().is_some_and(|due| due <= now) { self.late_steps + 1 } else { 0 };
        (late_steps <= LATE_STEPS_MAX).then(|| Self { late_steps, ..self.clone() })
    }
}

impl Head {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes_exact(bytes).ok()
    }

    pub fn armed(&self) -> Option<&Armed> {
        if let Stage::Waiting(armed) = &self.stage { armed.as_ref() } else { None }
    }

    pub fn alarm(&self) -> Option<&Alarm> {
        self.armed().map(|armed| &armed.alarm)
    }

    pub fn shelf(&self) -> Shelf {
        match &self.stage {
            Stage::Waiting(_) => Shelf::waiting(self.alarm().and_then(Alarm::blocked)),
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

    pub fn entry(&self, id: &SagaId) -> Option<Entry<'_>> {
        let (alarm, subject) = (self.alarm()?, Subject::Saga(id.clone()));
        Some(Entry { subject, alarm, creator: self.creator, revision: self.revision, time_zone: None })
    }

    /// After its timeout was sent.
    pub fn expired(&self, armed: &Armed, now: Time) -> Self {
        let stage = match armed.is_final {
            true => Stage::TimedOut { at: now, deadline: armed.alarm.deadline },
            false => Stage::Waiting(None),
        };
        Self { revision: self.revision + 1, ..self.with_stage(stage) }
    }

    /// With its alarm in another index. That is no step, so a writer's revision stays good.
    pub fn moved(&self, place: Place) -> Self {
        let moved = |armed: &Armed| Armed { alarm: armed.alarm.moved(place), late_steps: 0, ..*armed };
        self.with_stage(Stage::Waiting(self.armed().map(moved)))
    }

    fn with_stage(&self, stage: Stage) -> Self {
        Self { creator_name: self.creator_name.clone(), state: self.state.clone(), stage, ..*self }
    }

    /// An upper bound on a saga's bytes in a reply, with or without a head.
    pub fn wire_bytes_max(head: Option<&Self>, id: &SagaId) -> usize {
        const ENVELOPE_BYTES: usize = 640;
        let message = head.and_then(Self::alarm).map_or(0, |alarm| alarm.message.len());
        ENVELOPE_BYTES + 2 * id.as_str().len() + head.map_or(0, |head| head.state.len()) + message
    }
}
