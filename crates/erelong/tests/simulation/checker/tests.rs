//! The checker passes a sound history, and names each fault that is written into it.

use crate::history::*;

fn call<T>(from: Micros, reply: T) -> Call<T> {
    Call { span: Span { from, to: from + 5 }, outcome: Outcome::Acknowledged(reply) }
}

/// Leases the message for 50 at `from`, and completes it if `completes`.
fn lease(history: &mut History, id: &str, attempt: u32, from: Micros, completes: bool) {
    let (span, leased_at) = (call(from, ()).span, from + 1);
    let lease = Delivery { id: id.into(), payload: id.into(), attempt, leased_at, leased_until: leased_at + 50, span };
    history.deliveries.push(lease.clone());
    history.settlings.extend(completes.then(|| Settling { lease, deed: Deed::Complete, call: call(from + 10, ()) }));
}

/// `a` and `b` share a group, `b` takes two attempts, saga `s` times out, and the schedule beats twice.
fn sound() -> History {
    let mut history = History { clocks: vec![ClockSetting { since: 0, offsets: [0; 3] }], ..History::default() };
    let letter = |payload: &str, due| Letter { payload: payload.into(), due, group: Some("g".into()) };
    let letters = vec![letter("a", Due::Now), letter("b", Due::After(100))];
    history.sendings.push(Sending { letters, call: call(10, vec!["a".into(), "b".into()]) });
    let deadline = Some(Due::At(300));
    history.steps.push(SagaStep { saga: "s".into(), revision: 0, name: "t".into(), deadline, call: call(10, ()) });
    history.sagas.push(StoredSaga { id: "s".into(), revision: 2, state: "t".into(), has_timed_out: true });
    history.schedule = Some(Schedule { start: 100, every: 100, makes_up: true, put: call(10, ()).span });
    lease(&mut history, "b", 1, 120, false);
    for (id, attempts, created_at, occurrence, leased_at) in [
        ("a", 1, 12, None, 20),
        ("b", 2, 12, None, 200),
        ("t", 1, 300, None, 400),
        ("x", 1, 100, Some(100), 400),
        ("y", 1, 200, Some(200), 400),
    ] {
        let (payload, saga) = (id.into(), (id == "t").then(|| "s".into()));
        history.messages.push(Stored {
            id: id.into(),
            payload,
            attempts,
            is_completed: true,
            created_at,
            saga,
            occurrence,
        });
        lease(&mut history, id, attempts, leased_at, true);
    }
    history
}

#[track_caller]
fn assert_named(words: &str, plant: impl FnOnce(&mut History)) {
    let mut history = sound();
    plant(&mut history);
    let broken = super::check(&history);
    assert!(broken.iter().any(|case| case.contains(words)), "{broken:?}");
}

fn copy(history: &mut History, message: usize) {
    history.messages.push(Stored { id: "copy".into(), ..history.messages[message].clone() });
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(super::check(&sound()), [""; 0]);
}

#[test]
fn a_loss_is_named() {
    assert_named("\"a\" was acknowledged, and is gone", |it| drop(it.messages.remove(0)));
    assert_named("the lease is gone", |it| it.messages[1].attempts = 1);
    assert_named("was read as it was", |it| it.readings.push(Reading { id: "a".into(), began_at: 16, found: None }));
    assert_named("\"t\" was acknowledged, and is gone", |it| it.sagas.clear());
    assert_named("sent no timeout", |it| drop(it.messages.remove(2)));
    assert_named("never sent", |it| drop(it.messages.remove(3)));
}

#[test]
fn an_early_delivery_is_named() {
    assert_named("leased before its time", |it| it.deliveries[0].leased_at = 109);
    assert_named("a time yet to come", |it| it.clocks[0].offsets = [-5; 3]);
    assert_named("before its deadline", |it| it.messages[2].created_at = 299);
    assert_named("before its occurrence", |it| it.messages[3].created_at = 99);
    assert_named("retried before its time", |it| {
        it.settlings.push(Settling { lease: it.deliveries[0].clone(), deed: Deed::Fail(100), call: call(130, ()) });
    });
}

#[test]
fn a_second_holder_is_named() {
    assert_named("two leases at once", |it| it.deliveries[0].leased_until = 202);
    assert_named("stale token", |it| {
        it.settlings.push(Settling { lease: it.deliveries[0].clone(), deed: Deed::Complete, call: call(206, ()) });
    });
    assert_named("not completed by its holder", |it| it.settlings[0].call.outcome = Outcome::Refused);
    assert_named("held their group at once", |it| it.settlings[0].call = call(130, ()));
    assert_named("out of order", |it| {
        (it.deliveries[1].span, it.settlings[0].call) = (call(300, ()).span, call(310, ()));
    });
}

#[test]
fn a_second_effect_is_named() {
    assert_named("stored twice", |it| copy(it, 0));
    assert_named("timed out twice", |it| copy(it, 2));
    assert_named("repeats an occurrence", |it| copy(it, 4));
    assert_named("was refused, and is stored", |it| it.sendings[0].call.outcome = Outcome::Refused);
    assert_named("applied in part", |it| it.settlings[0].deed = Deed::Commit("follow-up".into()));
    assert_named("and then", |it| it.repeats.push(Repeat { key: "k".into(), first: "1".into(), again: "2".into() }));
}
