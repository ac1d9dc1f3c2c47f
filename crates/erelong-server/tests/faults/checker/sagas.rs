//! Holds sagas against the promises: each is completed or times out once, and never before its deadline.

use std::collections::{HashMap, HashSet};

use super::Promise::{NothingEarly, NothingLost, OneEffect};
use super::Verdict;
use crate::history::{Outcome, SagaCompletion, SagaHistory, SagaStart, StoredSaga, TimeoutMessage};

/// `sagas` and `timeouts` are all that the store holds, once every deadline has passed.
pub fn check(history: &SagaHistory, sagas: &[StoredSaga], timeouts: &[TimeoutMessage]) -> Verdict {
    let mut verdict = Verdict::default();
    let phases: HashMap<_, _> = sagas.iter().map(|saga| (&saga.id, saga.phase.as_str())).collect();
    let mut sent = HashMap::<_, Vec<_>>::new();
    for TimeoutMessage { saga, created_at } in timeouts {
        sent.entry(saga).or_default().push(created_at);
        verdict.require(
            OneEffect,
            phases.get(saga) == Some(&"timed_out"),
            saga,
            "sent a timeout, but did not time out",
        );
    }

    let (mut may_exist, mut may_be_completed) = (HashSet::new(), HashSet::new());
    for SagaStart { id, outcome } in history.starts.iter().filter(|start| start.outcome != Outcome::Refused) {
        may_exist.insert(id);
        if let Outcome::Acknowledged(deadline) = outcome {
            verdict.require(NothingLost, phases.contains_key(id), id, "was started and is gone");
            let is_on_time = sent.get(id).into_iter().flatten().all(|at| *at >= deadline);
            verdict.require(NothingEarly, is_on_time, id, "timed out before its deadline");
        }
    }
    for SagaCompletion { id, outcome } in history.completions.iter().filter(|call| call.outcome != Outcome::Refused) {
        may_be_completed.insert(id);
        let is_kept = *outcome == Outcome::Unknown || phases.get(id) == Some(&"completed");
        verdict.require(NothingLost, is_kept, id, "was completed and is not now");
    }

    for StoredSaga { id, phase } in sagas {
        let count = sent.get(id).map_or(0, Vec::len);
        verdict.require(OneEffect, may_exist.contains(id), id, "was refused or never started");
        verdict.require(OneEffect, count <= 1, id, "timed out twice");
        match phase.as_str() {
            "completed" => verdict.require(OneEffect, may_be_completed.contains(id), id, "was completed by nobody"),
            _ => verdict.require(NothingLost, count > 0, id, "sent no timeout"),
        }
    }
    verdict
}

mod planted {
    use jiff::Timestamp;

    use super::*;
    use crate::checker::Promise;

    /// All are due at the epoch. `a` timed out, `b` was completed, and the start of `c` got no reply.
    fn broken_by(plant: impl FnOnce(&mut SagaHistory, &mut Vec<StoredSaga>, &mut Vec<TimeoutMessage>)) -> Vec<Promise> {
        let started = Outcome::Acknowledged(Timestamp::UNIX_EPOCH);
        let starts = [("a", started.clone()), ("b", started), ("c", Outcome::Unknown)];
        let mut history = SagaHistory {
            starts: starts.map(|(id, outcome)| SagaStart { id: id.into(), outcome }).into(),
            completions: vec![SagaCompletion { id: "b".into(), outcome: Outcome::Acknowledged(()) }],
        };
        let sagas = [("a", "timed_out"), ("b", "completed")];
        let mut sagas = sagas.map(|(id, phase)| StoredSaga { id: id.into(), phase: phase.into() }).into();
        let mut timeouts = vec![timeout("a", 0)];
        plant(&mut history, &mut sagas, &mut timeouts);
        check(&history, &sagas, &timeouts).broken()
    }

    fn timeout(saga: &str, microsecond: i64) -> TimeoutMessage {
        TimeoutMessage { saga: saga.into(), created_at: Timestamp::from_microsecond(microsecond).unwrap() }
    }

    #[test]
    fn a_sound_history_passes_and_each_planted_fault_is_caught() {
        assert_eq!(broken_by(|_, _, _| {}), []);
        assert_eq!(broken_by(|_, _, timeouts| timeouts.clear()), [NothingLost]);
        assert_eq!(broken_by(|_, sagas, _| sagas.truncate(1)), [NothingLost]);
        assert_eq!(
            broken_by(|history, _, _| history.starts[2].outcome = history.starts[0].outcome.clone()),
            [NothingLost]
        );
        assert_eq!(broken_by(|_, _, timeouts| timeouts[0] = timeout("a", -1)), [NothingEarly]);
        assert_eq!(broken_by(|_, _, timeouts| timeouts.push(timeout("a", 5))), [OneEffect]);
        assert_eq!(broken_by(|_, _, timeouts| timeouts.push(timeout("b", 5))), [OneEffect]);
        assert_eq!(broken_by(|history, _, _| history.starts[0].outcome = Outcome::Refused), [OneEffect]);
        assert_eq!(broken_by(|history, _, _| history.completions[0].outcome = Outcome::Refused), [OneEffect]);
        let forget_the_completion = |_: &mut _, sagas: &mut Vec<StoredSaga>, timeouts: &mut Vec<_>| {
            sagas[1].phase = "timed_out".into();
            timeouts.push(timeout("b", 5));
        };
        assert_eq!(broken_by(forget_the_completion), [NothingLost]);
    }
}
