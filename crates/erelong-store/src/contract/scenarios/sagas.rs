//! Writing, reading and keeping sagas.

use crate::contract::prelude::*;

scenarios!(
    fn a_saga_starts_waiting_and_each_write_adds_a_revision(world: &World) {
        let deadline = world.now() + minutes(15);
        let timeout = json!({"queue": "mail", "after": "15m", "payload": {"cancel": 42}, "headers": {"tenant": "7"}});
        let started = world.write_saga("order", json!({"revision": 0, "state": {"order": 42}, "timeout": timeout}));
        let timeout = json!({"queue": "mail", "at": deadline, "payload": {"cancel": 42}, "headers": {"tenant": "7"}, "final": true});
        assert_eq!(
            json!(started.unwrap()),
            json!({"id": "order", "revision": 1, "phase": "waiting", "state": {"order": 42}, "deadline": deadline,
                   "timeout": timeout, "creator": "admin"})
        );

        let done = world.write_saga("order", json!({"revision": 1, "phase": "completed"})).unwrap();
        world.reopen();
        assert_eq!(world.saga("order"), done);
        assert_eq!(
            json!(done),
            json!({"id": "order", "revision": 2, "phase": "completed", "state": {"order": 42}, "creator": "admin"})
        );
    }

    fn a_write_at_another_revision_changes_nothing(world: &World) {
        let saga = world.start_saga("order", hours(1));
        for revision in [0, 2, u64::MAX] {
            assert_eq!(
                refusal(world.write_saga("order", json!({"revision": revision, "state": 1}))),
                Code::RevisionConflict
            );
        }
        assert_eq!(world.saga("order"), saga);
        assert_eq!(refusal(world.write_saga("other", json!({"revision": 1}))), Code::NotFound);
    }

    fn of_writers_at_one_revision_exactly_one_wins(world: &World) {
        world.start_saga("order", hours(1));
        let results = world.at_once(8, |writer| world.write_saga("order", json!({"revision": 1, "state": writer})));
        let winners: Vec<_> = results.into_iter().flatten().collect();
        assert_eq!(winners, [world.saga("order")]);
    }

    fn a_finished_saga_never_changes_whatever_the_revision(world: &World) {
        for phase in ["completed", "cancelled"] {
            world.start_saga(phase, hours(1));
            world.write_saga(phase, json!({"revision": 1, "phase": phase})).unwrap();
        }
        world.start_saga("timed_out", hours(1));
        world.pass(hours(1));

        for id in ["completed", "cancelled", "timed_out"] {
            for revision in 0..4 {
                let write = json!({"revision": revision, "phase": "cancelled"});
                assert_eq!(refusal(world.write_saga(id, write)), Code::SagaFinished);
            }
            assert_eq!((world.saga(id).phase.to_string(), world.saga(id).revision), (id.into(), 2));
        }
        assert_eq!(world.lease_all().len(), 1);
    }

    fn what_a_write_leaves_out_is_kept_and_null_clears_a_timeout(world: &World) {
        for text in ["small".to_owned(), "large".repeat(2000)] {
            let id = &text[..5];
            let start = json!({"revision": 0, "state": text, "timeout": world.timeout(&text, hours(1))});
            let started = world.write_saga(id, start).unwrap();
            world.advance(minutes(1));

            let kept = world.write_saga(id, json!({"revision": 1})).unwrap();
            assert_eq!((kept.state, kept.deadline, kept.timeout), (payload(&text), started.deadline, started.timeout));
            let cleared = world.write_saga(id, json!({"revision": 2, "timeout": null})).unwrap();
            assert_eq!((cleared.state, cleared.deadline, cleared.timeout), (payload(&text), None, None));
        }
        world.pass(days(400));
        assert_eq!(world.sagas("waiting", ""), ["large", "small"]);
        assert_eq!(world.queues(10), []);
    }

    fn state_comes_back_byte_for_byte(world: &World) {
        let large = format!(r#"[ "{}" ,1.50]"#, "é".repeat(100_000));
        let states = [r#"{"z": 1970670598291982290123,  "a":1e400}"#, "null", &large, r#""\u0000\ud83d""#, "-0.0"];
        for (revision, state) in states.into_iter().enumerate() {
            let write = format!(r#"{{"revision": {revision}, "state": {state}}}"#);
            let written = world.under(&revision.to_string()).write_saga("order", &write).unwrap();
            assert_eq!(written.state.as_bytes(), state.as_bytes());
            world.reopen();
            assert_eq!(world.saga("order"), written);
            assert_eq!(world.under(&revision.to_string()).write_saga("order", &write), Ok(written));
        }
        assert_eq!(world.write_saga("stateless", json!({"revision": 0})).unwrap().state.as_bytes(), b"null");
    }

    fn a_bad_write_is_refused_by_field_and_stores_nothing(world: &World) {
        let with = |field: &str, value| {
            let mut timeout = world.timeout("late", hours(1));
            timeout[field] = value;
            json!({"revision": 0, "timeout": timeout})
        };
        let at = |time: Time| json!({"revision": 0, "timeout": {"queue": "mail", "payload": 1, "at": time}});
        for (write, field) in [
            (json!({"phase": "waiting"}), "revision"),
            (json!({"revision": -1}), "revision"),
            (json!({"revision": 0, "phase": "timed_out"}), "phase"),
            (json!({"revision": 0, "phase": "completed"}), "phase"),
            (json!({"revision": 0, "deadline": "1h"}), "deadline"),
            (json!({"revision": 0, "timeout": {"queue": "mail", "payload": 1}}), "after"),
            (json!({"revision": 0, "timeout": {"after": "1h", "payload": 1}}), "queue"),
            (json!({"revision": 0, "timeout": {"queue": "mail", "after": "1h"}}), "payload"),
            (json!({"revision": 0, "timeout": ["mail"]}), "timeout"),
            (at(world.now()), "timeout.at"),
            (with("after", json!("0s")), "timeout.after"),
            (with("after", json!(null)), "timeout.after"),
            (with("after", json!(30)), "timeout.after"),
            (with("final", json!(null)), "timeout.final"),
            (with("queue", json!("no spaces")), "timeout.queue"),
            (with("key", json!("k")), "timeout.key"),
            (with("afer", json!("1h")), "afer"),
            (with("headers", json!({"Saga-Id": "another"})), "saga-id"),
            (with("headers", json!({"saga-revision": "9"})), "saga-revision"),
        ] {
            let error = world.write_saga("order", &write).unwrap_err();
            assert!(error.code == Code::InvalidRequest && error.detail.contains(field), "{write}: {error:?}");
        }
        assert_eq!(refusal(world.write_saga("erelong:mine", json!({"revision": 0}))), Code::InvalidRequest);
        assert_eq!(world.sagas("", ""), [""; 0]);

        world.write_saga("order", at(world.now() + TICK)).unwrap();
        let finish = json!({"revision": 1, "phase": "completed", "timeout": world.timeout("late", hours(1))});
        assert_eq!(refusal(world.write_saga("order", finish)), Code::InvalidRequest);
    }

    fn state_may_take_a_mebibyte_and_no_more(world: &World) {
        let write = |bytes: usize| world.write_saga("order", json!({"revision": 0, "state": "x".repeat(bytes - 2)}));
        assert_eq!(refusal(write(limits::PAYLOAD_BYTES_MAX + 1)), Code::TooLarge);
        assert_eq!(write(limits::PAYLOAD_BYTES_MAX).unwrap().state.as_bytes().len(), limits::PAYLOAD_BYTES_MAX);
    }

    fn a_deleted_saga_sends_nothing_and_frees_its_id(world: &World) {
        let saga = world.start_saga("order", hours(1));
        assert_eq!(world.delete_saga("order"), Ok(saga));
        assert_eq!([world.try_saga("order"), world.delete_saga("order")].map(refusal), [Code::NotFound; 2]);
        world.pass(hours(1));
        assert_eq!(world.queues(10), []);
        assert_eq!(world.start_saga("order", hours(1)).revision, 1);
    }

    fn a_finished_saga_is_kept_for_30_days_from_its_end(world: &World) {
        world.start_sagas("old-", 2500, days(5));
        world.start_saga("waiting", days(100));
        world.pass(days(5));
        world.advance(days(1));
        world.delete_saga("old-0007").unwrap();
        world.start_saga("old-0007", TICK);
        world.pass(TICK);
        world.reopen();

        world.set_clock(world.now().saturating_sub(TICK) + almost(days(29)));
        assert_eq!(world.sagas("timed_out", "").len(), 2500);
        world.advance(TICK);
        assert_eq!(world.sagas("", ""), ["old-0007", "waiting"]);
        world.advance(days(2));
        assert_eq!(world.sagas("", ""), ["waiting"]);
    }
);
