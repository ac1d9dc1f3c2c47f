//! Holds a history against the four promises. It knows the API's contract and none of the engine.

mod planted;
pub mod sagas;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::history::{Delivery, History, Outcome, Stored};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    NothingLost,
    NothingEarly,
    OneHolder,
    OneEffect,
}

/// Each broken promise, with what broke it.
#[derive(Debug, Default)]
pub struct Verdict(BTreeMap<Promise, Vec<String>>);

impl Verdict {
    pub fn broken(&self) -> Vec<Promise> {
        self.0.keys().copied().collect()
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let summary =
            self.0.iter().map(|(promise, cases)| format!("{promise:?}, {} times; first: {}", cases.len(), cases[0]));
        assert!(self.0.is_empty(), "broken promises:\n{}", summary.collect::<Vec<_>>().join("\n"));
    }

    fn require(&mut self, promise: Promise, holds: bool, subject: &str, otherwise: &str) {
        if !holds {
            self.0.entry(promise).or_default().push(format!("{subject:.40} {otherwise}"));
        }
    }
}

/// `stored` is the whole queue at the end. Nothing may have been purged, released or extended.
pub fn check(history: &History, stored: &[Stored]) -> Verdict {
    let mut verdict = Verdict::default();
    check_sends(history, stored, &mut verdict);
    check_deliveries(history, stored, &mut verdict);
    check_holders(history, stored, &mut verdict);
    verdict
}

fn check_sends(history: &History, stored: &[Stored], verdict: &mut Verdict) {
    let possible: HashSet<&String> =
        history.sends.iter().filter(|send| send.outcome != Outcome::Refused).flat_map(|send| &send.payloads).collect();
    let (mut ids, mut copies) = (HashSet::new(), HashMap::<&String, Vec<&String>>::new());
    for Stored { id, payload, .. } in stored {
        let copies = copies.entry(payload).or_default();
        copies.push(id);
        verdict.require(Promise::OneEffect, copies.len() == 1, payload, "is stored twice");
        verdict.require(Promise::OneEffect, ids.insert(id), id, "is the id of two messages");
        verdict.require(Promise::OneEffect, possible.contains(payload), payload, "was refused or never sent");
    }
    for send in &history.sends {
        let parts: BTreeSet<bool> = send.payloads.iter().map(|payload| copies.contains_key(payload)).collect();
        verdict.require(Promise::OneEffect, parts.len() == 1, &send.payloads[0], "is of a send stored in part");
        let Outcome::Acknowledged(ids) = &send.outcome else { continue };
        for (index, payload) in send.payloads.iter().enumerate() {
            let is_kept = copies.get(payload).zip(ids.get(index)).is_some_and(|(copies, id)| copies.contains(&id));
            verdict.require(Promise::NothingLost, is_kept, payload, "was acknowledged and is gone");
        }
    }
}

fn check_deliveries(history: &History, stored: &[Stored], verdict: &mut Verdict) {
    let stored: HashMap<_, _> = stored.iter().map(|message| (&message.id, message)).collect();
    // Of the repeats of a request, the first has the earliest time.
    let due: HashMap<_, _> =
        history.sends.iter().rev().flat_map(|send| send.payloads.iter().map(|payload| (payload, send.due))).collect();
    for Delivery { id, payload, attempt, leased_at, .. } in &history.deliveries {
        let is_kept = stored.get(id).is_some_and(|message| message.payload == *payload && message.attempts >= *attempt);
        verdict.require(Promise::NothingLost, is_kept, id, "was leased, and the message or the lease is gone");
        let is_due = due.get(payload).is_none_or(|due| leased_at >= due);
        verdict.require(Promise::NothingEarly, is_due, id, "was leased before its time");
    }
}

fn check_holders(history: &History, stored: &[Stored], verdict: &mut Verdict) {
    let tokens = |keep: fn(&Outcome<()>) -> bool| -> HashSet<&String> {
        history.completions.iter().filter(|call| keep(&call.outcome)).map(|call| &call.token).collect()
    };
    let accepted = tokens(|outcome| *outcome == Outcome::Acknowledged(()));
    let possible = tokens(|outcome| *outcome != Outcome::Refused);
    let mut leases = HashMap::<&String, Vec<&Delivery>>::new();
    for delivery in &history.deliveries {
        leases.entry(&delivery.id).or_default().push(delivery);
    }

    for Stored { id, attempts, is_completed, .. } in stored {
        let mut leases = leases.remove(id).unwrap_or_default();
        leases.sort_by_key(|lease| lease.attempt);
        for [earlier, later] in leases.array_windows() {
            let is_apart = earlier.attempt < later.attempt && earlier.leased_until <= later.leased_at;
            verdict.require(Promise::OneHolder, is_apart, id, "had two leases at once");
        }
        for lease in leases.iter().filter(|lease| accepted.contains(&lease.token)) {
            verdict.require(Promise::NothingLost, *is_completed, id, "was completed and is not now");
            // Whichever came first, a completion and a later lease cannot both have worked.
            verdict.require(Promise::OneHolder, lease.attempt >= *attempts, id, "was completed and leased again");
        }
        let may_be_completed = leases.iter().any(|lease| lease.attempt == *attempts && possible.contains(&lease.token));
        verdict.require(Promise::OneHolder, may_be_completed || !is_completed, id, "was not completed by its holder");
    }
}
