//! A saga is completed or times out once, and each occurrence of a schedule is sent once. Neither comes early.

use super::Checker;
use super::Promise::{NothingEarly, NothingLost, OneEffect};
use crate::history::{Schedule, Stored, StoredSaga};

impl Checker<'_> {
    pub(super) fn sagas(&mut self) {
        let history = self.history;
        for step in history.steps.iter().filter(|step| step.call.is_acknowledged()) {
            let saga = history.sagas.iter().find(|saga| saga.id == step.saga);
            let last = saga.and_then(|saga| history.steps.iter().find(|last| last.name == saga.state));
            let is_kept = last.is_some_and(|last| last.name == step.name || last.revision > step.revision);
            self.require(NothingLost, is_kept, &step.name, "was acknowledged, and is gone");
        }
        for Stored { id, saga, .. } in history.messages.iter().filter(|message| message.saga.is_some()) {
            let has_timed_out = history.sagas.iter().any(|it| Some(&it.id) == saga.as_ref() && it.has_timed_out);
            self.require(OneEffect, has_timed_out, id, "is the timeout of a saga that did not time out");
        }
        history.sagas.iter().for_each(|saga| self.saga(saga));
    }

    fn saga(&mut self, StoredSaga { id, revision, state, has_timed_out }: &StoredSaga) {
        let history = self.history;
        let last = history.steps.iter().find(|step| step.name == *state && step.call.may_have_applied());
        let Some(last) = last else { return self.require(OneEffect, false, id, "took a step that was refused") };
        let follows =
            *has_timed_out == last.deadline.is_some() && *revision == last.revision + 1 + u64::from(*has_timed_out);
        self.require(OneEffect, follows, id, "is not as its last step and one timeout leave it");
        let Some(deadline) = last.deadline else { return };

        let timeouts: Vec<_> = history.messages.iter().filter(|message| message.saga.as_ref() == Some(id)).collect();
        self.require(NothingLost, !timeouts.is_empty(), id, "sent no timeout");
        self.require(OneEffect, timeouts.len() <= 1, id, "timed out twice");
        for timeout in timeouts {
            self.require(OneEffect, timeout.payload == *state, id, "sent the timeout of an earlier step");
            let is_on_time = timeout.created_at >= self.due(deadline, last.call.window());
            self.require(NothingEarly, is_on_time, id, "timed out before its deadline");
        }
    }

    pub(super) fn schedule(&mut self) {
        let Some(Schedule { start, every, makes_up, put }) = self.history.schedule else { return };
        let mut previous = None;
        // Only the beats after the put are owed.
        let first_owed = start.max(self.latest(put) + every);
        for message in &self.history.messages {
            let (Some(beat), id) = (message.occurrence, &message.id) else { continue };
            self.require(OneEffect, beat >= start && (beat - start) % every == 0, id, "is off the beat");
            self.require(OneEffect, previous < Some(beat), id, "repeats an occurrence, or comes after a later one");
            self.require(NothingEarly, message.created_at >= beat, id, "was sent before its occurrence");
            let is_next = beat <= previous.map_or(first_owed, |previous| previous + every);
            self.require(NothingLost, is_next || !makes_up, id, "follows an occurrence that was never sent");
            previous = Some(beat);
        }
    }
}
