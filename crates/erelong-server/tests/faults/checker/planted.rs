//! The checker passes a sound history, and fails it once a fault is planted.

use jiff::Timestamp;

use super::Promise::{self, NothingEarly, NothingLost, OneEffect, OneHolder};
use super::check;
use crate::history::{Completion, Delivery, History, Outcome, Send, Stored};

fn second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn message(payload: &str, attempts: u64) -> Stored {
    Stored { id: format!("id-{payload}"), payload: payload.into(), attempts, is_completed: attempts > 0 }
}

/// `a` is due at 10 s, leased twice and completed by its second holder. `b` waits. `c` and `d` were
/// sent together with no reply, and `e` was refused.
fn sound() -> (History, Vec<Stored>) {
    let send = |payloads: &[&str], outcome| Send {
        payloads: payloads.iter().map(|&payload| payload.into()).collect(),
        due: second(10),
        outcome,
    };
    let lease = |attempt: u64, from| Delivery {
        id: "id-a".into(),
        payload: "a".into(),
        token: format!("token-{attempt}"),
        attempt,
        leased_at: second(from),
        leased_until: second(from + 5),
    };
    let history = History {
        sends: vec![
            send(&["a"], Outcome::Acknowledged(vec!["id-a".into()])),
            send(&["b"], Outcome::Acknowledged(vec!["id-b".into()])),
            send(&["c", "d"], Outcome::Unknown),
            send(&["e"], Outcome::Refused),
        ],
        deliveries: vec![lease(1, 10), lease(2, 15)],
        completions: vec![
            Completion { token: "token-1".into(), outcome: Outcome::Refused },
            Completion { token: "token-2".into(), outcome: Outcome::Acknowledged(()) },
        ],
    };
    (history, vec![message("a", 2), message("b", 0), message("c", 0), message("d", 0)])
}

fn broken_by(plant: impl FnOnce(&mut History, &mut Vec<Stored>)) -> Vec<Promise> {
    let (mut history, mut stored) = sound();
    plant(&mut history, &mut stored);
    check(&history, &stored).broken()
}

#[test]
fn a_sound_history_passes_whether_or_not_an_unanswered_send_was_stored() {
    assert_eq!(broken_by(|_, _| {}), []);
    assert_eq!(broken_by(|_, stored| stored.truncate(2)), []);
}

#[test]
fn a_lost_send_lease_or_completion_is_caught() {
    assert_eq!(broken_by(|_, stored| drop(stored.remove(1))), [NothingLost]);
    assert_eq!(broken_by(|_, stored| stored[1].id = "another".into()), [NothingLost]);
    assert_eq!(broken_by(|_, stored| stored[0].is_completed = false), [NothingLost]);
    assert_eq!(broken_by(|history, _| history.deliveries[0].payload = "garbled".into()), [NothingLost]);
    let forget_a_lease = |history: &mut History, stored: &mut Vec<Stored>| {
        history.completions.clear();
        stored[0] = Stored { attempts: 1, is_completed: false, ..message("a", 0) };
    };
    assert_eq!(broken_by(forget_a_lease), [NothingLost]);
}

#[test]
fn a_lease_one_microsecond_early_is_caught() {
    let early = Timestamp::from_microsecond(9_999_999).unwrap();
    assert_eq!(broken_by(|history, _| history.deliveries[0].leased_at = early), [NothingEarly]);
}

#[test]
fn a_second_holder_is_caught() {
    assert_eq!(broken_by(|history, _| history.deliveries[1].leased_at = second(14)), [OneHolder]);
    assert_eq!(broken_by(|history, _| history.deliveries[0].attempt = 2), [OneHolder]);
    assert_eq!(broken_by(|history, _| history.completions[0].outcome = Outcome::Acknowledged(())), [OneHolder]);
    assert_eq!(broken_by(|history, _| history.completions[1].outcome = Outcome::Refused), [OneHolder]);
}

#[test]
fn a_repeated_partial_or_refused_effect_is_caught() {
    assert_eq!(broken_by(|_, stored| stored.push(Stored { id: "again".into(), ..message("b", 0) })), [OneEffect]);
    assert_eq!(broken_by(|_, stored| stored[3].id = "id-c".into()), [OneEffect]);
    assert_eq!(broken_by(|_, stored| stored.truncate(3)), [OneEffect]);
    assert_eq!(broken_by(|_, stored| stored.push(message("e", 0))), [OneEffect]);
}
