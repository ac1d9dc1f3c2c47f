//! Each message is stored once, kept, shown to readers, and not delivered before its time.

use std::collections::BTreeSet;

use super::Checker;
use super::Promise::{NothingEarly, NothingLost, OneEffect};
use crate::history::{Deed, Delivery, Micros, Outcome, Reading, Repeat, Sending, Stored};

impl<'a> Checker<'a> {
    pub(super) fn stored(&self, id: &str) -> Option<&'a Stored> {
        self.history.messages.iter().find(|message| message.id == id)
    }

    pub(super) fn with_payload(&self, payload: &str) -> Option<&'a Stored> {
        self.history.messages.iter().find(|message| message.payload == payload)
    }

    pub(super) fn sends(&mut self) {
        let history = self.history;
        let sent = history.sendings.iter().filter(|it| it.call.may_have_applied()).flat_map(|it| &it.letters);
        let committed = history.settlings.iter().filter(|it| it.call.may_have_applied());
        let committed =
            committed.filter_map(|it| if let Deed::Commit(payload) = &it.deed { Some(payload) } else { None });
        let possible: BTreeSet<_> = sent.map(|letter| &letter.payload).chain(committed).collect();
        let (mut ids, mut payloads) = (BTreeSet::new(), BTreeSet::new());
        for Stored { id, payload, saga, occurrence, .. } in &history.messages {
            self.require(OneEffect, ids.insert(id), id, "is the id of two messages");
            if saga.is_none() && occurrence.is_none() {
                self.require(OneEffect, payloads.insert(payload), payload, "is stored twice");
                self.require(OneEffect, possible.contains(payload), payload, "was refused, and is stored");
            }
        }
        for Sending { letters, call } in &history.sendings {
            let parts: BTreeSet<bool> = letters.iter().map(|letter| payloads.contains(&letter.payload)).collect();
            self.require(OneEffect, parts.len() == 1, &letters[0].payload, "is of a send that is stored in part");
            let Outcome::Acknowledged(ids) = &call.outcome else { continue };
            for (index, letter) in letters.iter().enumerate() {
                let is_kept =
                    ids.get(index).and_then(|id| self.stored(id)).is_some_and(|it| it.payload == letter.payload);
                self.require(NothingLost, is_kept, &letter.payload, "was acknowledged, and is gone");
            }
        }
    }

    pub(super) fn deliveries(&mut self) {
        for Delivery { id, payload, attempt, leased_at, span, .. } in &self.history.deliveries {
            let stored = self.stored(id).filter(|it| it.payload == *payload && it.attempts >= *attempt);
            self.require(NothingLost, stored.is_some(), id, "was leased, and the message or the lease is gone");
            let Some(stored) = stored else { continue };
            // A failure replaces its time, perhaps with an earlier one if the clock has gone back.
            let is_retry = self.history.settlings.iter().any(|it| {
                it.lease.id == *id
                    && it.lease.attempt < *attempt
                    && matches!(it.deed, Deed::Fail(_))
                    && it.call.may_have_applied()
            });
            self.require(NothingEarly, is_retry || *leased_at >= self.due_of(stored), id, "was leased before its time");
            self.require(NothingEarly, *leased_at <= self.latest(*span), id, "was leased at a time yet to come");
        }
    }

    /// A timeout or an occurrence is due at once. Whether it was stored too soon is checked with its alarm.
    fn due_of(&self, message: &Stored) -> Micros {
        let sent = self.history.sendings.iter().find_map(|Sending { letters, call }| {
            letters.iter().find(|letter| letter.payload == message.payload).map(|it| self.due(it.due, call.window()))
        });
        sent.unwrap_or(Micros::MIN)
    }

    /// A read shows all that any client was told before it began.
    pub(super) fn reads(&mut self) {
        let history = self.history;
        for Reading { id, began_at, found } in &history.readings {
            let leases = history.deliveries.iter().filter(|it| it.id == *id && it.span.to < *began_at);
            let attempts = leases.map(|lease| lease.attempt).max().unwrap_or(0);
            let was_completed = history.settlings.iter().any(|it| {
                it.lease.id == *id && it.completes() && it.call.is_acknowledged() && it.call.span.to < *began_at
            });
            let is_fresh = found.as_ref().is_some_and(|it| it.attempts >= attempts && it.is_completed >= was_completed);
            self.require(NothingLost, is_fresh, id, "was read as it was before an acknowledged write");
        }
    }

    pub(super) fn repeats(&mut self) {
        for Repeat { key, first, again } in &self.history.repeats {
            self.require(OneEffect, first == again, key, &format!("was answered {first}, and then {again}"));
        }
    }
}
