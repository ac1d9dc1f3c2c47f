//! A message has one holder at a time, and so has a group.

use std::collections::BTreeMap;

use super::Checker;
use super::Promise::{NothingEarly, NothingLost, OneEffect, OneHolder};
use crate::history::{Deed, Delivery, Due, Micros, Settling, Span};

impl Settling {
    pub(super) fn completes(&self) -> bool {
        matches!(self.deed, Deed::Complete | Deed::Commit(_))
    }

    fn is_of(&self, lease: &Delivery) -> bool {
        self.lease.id == lease.id && self.lease.attempt == lease.attempt
    }
}

impl Checker<'_> {
    pub(super) fn leases(&mut self) {
        let mut by_message = BTreeMap::<_, Vec<_>>::new();
        self.history.deliveries.iter().for_each(|lease| by_message.entry(&lease.id).or_default().push(lease));
        for mut leases in by_message.into_values() {
            leases.sort_by_key(|lease| lease.attempt);
            leases.array_windows().for_each(|[earlier, later]| self.succession(earlier, later));
        }
    }

    /// The next lease comes only after this one has run out or failed.
    fn succession(&mut self, earlier: &Delivery, later: &Delivery) {
        let (mut held_until, id) = (earlier.leased_until, &earlier.id);
        for Settling { deed, call, .. } in self.history.settlings.iter().filter(|it| it.is_of(earlier)) {
            match *deed {
                Deed::Extend(length) if call.is_acknowledged() => held_until = self.earliest(call.span) + length,
                Deed::Fail(after) if call.may_have_applied() => {
                    held_until = Micros::MIN;
                    let has_waited = !call.is_acknowledged() || later.leased_at >= self.earliest(call.span) + after;
                    self.require(NothingEarly, has_waited, id, "was retried before its time");
                }
                _ => {}
            }
        }
        // A clock that goes back shortens a lease, and may go back again once that has run out.
        let (from, to) = (earlier.span.from.min(later.span.from), earlier.span.to.max(later.span.to));
        let (least, most) = self.offsets(Span { from, to });
        let is_apart = earlier.attempt < later.attempt && held_until <= later.leased_at + 2 * (most - least);
        self.require(OneHolder, is_apart, id, "had two leases at once");
    }

    pub(super) fn settlements(&mut self) {
        let history = self.history;
        for settling @ Settling { lease, deed, call } in &history.settlings {
            let Some(message) = self.stored(&lease.id) else { continue };
            let (id, was_last) = (&lease.id, lease.attempt == message.attempts);
            if call.is_acknowledged() {
                let mut later = history.deliveries.iter().filter(|it| it.id == *id && it.attempt > lease.attempt);
                let was_stale = later.any(|later| later.span.to < call.span.from);
                self.require(OneHolder, !was_stale, id, "was settled with a stale token");
                self.require(
                    NothingLost,
                    was_stale || was_last || !settling.completes(),
                    id,
                    "was completed, and leased again",
                );
            }
            if let Deed::Commit(payload) = deed {
                let is_whole = self.with_payload(payload).is_some() == was_last;
                self.require(OneEffect, is_whole, payload, "is a commit that was applied in part");
            }
        }
        for message in &history.messages {
            self.require(
                OneHolder,
                self.completion(&message.id).is_some(),
                &message.id,
                "was not completed by its holder",
            );
        }
    }

    /// When the last holder began the call that completed the message.
    fn completion(&self, id: &str) -> Option<Micros> {
        let attempts = self.stored(id)?.attempts;
        let own = self.history.settlings.iter().filter(|it| it.lease.id == id && it.lease.attempt == attempts);
        own.filter(|it| it.completes() && it.call.may_have_applied()).map(|it| it.call.span.from).min()
    }

    /// Of two messages in a group, one is completed before the other is first leased: the older, if it was due at once.
    pub(super) fn groups(&mut self) {
        let mut members = Vec::new();
        for (batch, sending) in self.history.sendings.iter().enumerate() {
            for letter in sending.letters.iter().filter(|letter| letter.group.is_some()) {
                let Some(message) = self.with_payload(&letter.payload) else { continue };
                let leases = self.history.deliveries.iter().filter(|lease| lease.id == message.id);
                let held = leases.map(|lease| lease.span.to).min().zip(self.completion(&message.id));
                members.extend(held.map(|(from, to)| (letter, batch, sending.call.window(), Span { from, to })));
            }
        }
        for (place, (one, batch, sent, held)) in members.iter().enumerate() {
            for (other_place, (other, other_batch, other_sent, other_held)) in members.iter().enumerate() {
                if one.group != other.group || place == other_place || held.to <= other_held.from {
                    continue;
                }
                let pair = (&one.payload, &other.payload);
                self.require(OneHolder, other_held.to <= held.from, &pair, "held their group at once");
                let is_older = if batch == other_batch { place < other_place } else { sent.to <= other_sent.from };
                self.require(OneHolder, !(is_older && one.due == Due::Now), &pair, "ran out of order");
            }
        }
    }
}
