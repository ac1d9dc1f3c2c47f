//! A saga times out once, on time.

use crate::contract::prelude::*;

scenarios!(
    fn at_the_deadline_a_saga_times_out_and_sends_one_message(world: &World) {
        let timeout = json!({"queue": "mail", "after": "15m", "payload_base64": "AP8=", "headers": {"tenant": "7"}});
        let deadline = world.write_saga("order/é", json!({"revision": 0, "timeout": timeout})).unwrap().deadline;
        world.write_saga("order/é", json!({"revision": 1, "state": "packed"})).unwrap();
        world.pass(almost(minutes(15)));
        assert_eq!(world.lease(1), []);

        world.reopen();
        world.pass(TICK);
        let sent = world.lease_one();
        assert_eq!(sent.payload, Some(Payload::binary(vec![0, 255])));
        assert_eq!(json!(sent.headers), json!({"tenant": "7", "saga-id": "order/é", "saga-revision": "2"}));
        assert_eq!(
            json!(world.saga("order/é")),
            json!({"id": "order/é", "revision": 3, "phase": "timed_out", "state": "packed", "deadline": deadline,
                   "creator": "admin"})
        );

        world.complete(&sent).unwrap();
        world.set_clock(world.now().saturating_sub(hours(1)));
        world.reopen();
        world.pass(hours(2));
        assert_eq!(world.counts(), counts([(Completed, 1)]));
    }

    fn a_new_timeout_replaces_the_old(world: &World) {
        world.start_saga("order", minutes(1));
        world.write_saga("order", json!({"revision": 1, "timeout": world.timeout("second", minutes(2))})).unwrap();
        world.pass(almost(minutes(2)));
        assert_eq!(world.lease(1), []);
        world.pass(TICK);
        assert_eq!(world.lease_one().payload, Some(payload("second")));
    }

    fn a_timeout_that_is_not_final_leaves_the_saga_waiting(world: &World) {
        let nudge = json!({"queue": "mail", "after": "1h", "payload": "nudge", "final": false});
        world.write_saga("trial", json!({"revision": 0, "timeout": nudge})).unwrap();
        world.pass(days(40));
        assert_eq!(world.lease_one().headers["saga-revision"], "1");
        assert_eq!(
            json!(world.saga("trial")),
            json!({"id": "trial", "revision": 2, "phase": "waiting", "state": null, "creator": "admin"})
        );

        world.write_saga("trial", json!({"revision": 2, "timeout": world.timeout("over", secs(1))})).unwrap();
        world.pass(secs(1));
        assert_eq!(world.lease_one().headers["saga-revision"], "3");
        assert_eq!(world.saga("trial").phase, SagaPhase::TimedOut);
    }

    fn a_misspelt_field_of_a_timeout_is_told_the_right_one(world: &World) {
        let timeout = json!({"queue": "mail", "after": "1h", "payload": 1, "finall": false});
        let detail = world.write_saga("trial", json!({"revision": 0, "timeout": timeout})).unwrap_err().detail;
        assert!(detail.contains("unknown field `finall`") && detail.contains("`queue`, `final`"), "{detail}");
    }

    fn a_write_that_races_the_deadline_wins_or_loses_whole(world: &World) {
        const SAGAS: usize = 60;
        world.start_sagas("", SAGAS, secs(1));
        let complete = |number| world.write_saga(&format!("{number:04}"), json!({"revision": 1, "phase": "completed"}));
        let completed = world.at_once(7, |thread| match thread {
            6 => {
                world.advance(secs(1));
                world.with_sweep(|| world.due().chunks(1).for_each(|job| drop(world.expire(job))));
                0
            }
            _ => (thread..SAGAS).step_by(6).filter(|number| complete(*number).is_ok()).count(),
        });

        let sent: Vec<_> = world.lease_all().iter().map(|message| message.headers["saga-id"].clone()).collect();
        assert_eq!(sent, world.sagas("timed_out", ""));
        assert_eq!(world.sagas("completed", "").len(), completed.iter().sum::<usize>());
        assert_eq!(sent.len() + completed.iter().sum::<usize>(), SAGAS);
    }

    fn the_engines_headers_always_fit(world: &World) {
        let id = "i".repeat(512);
        let start = |count: usize, bytes: usize| {
            let mut headers: Headers = (10..10 + count).map(|number| (number.to_string(), "")).collect();
            let padding = "x".repeat(bytes - headers.bytes());
            headers.insert("10".into(), padding);
            let timeout = json!({"queue": "mail", "after": "1s", "payload": 1, "headers": headers});
            world.write_saga(&id, json!({"revision": 0, "timeout": timeout}))
        };
        let room = limits::HEADER_BYTES_MAX - 512 - "saga-idsaga-revision".len() - u64::MAX.to_string().len();
        assert_eq!([start(63, 200), start(62, room + 1)].map(refusal), [Code::InvalidRequest, Code::TooLarge]);

        start(62, room).unwrap();
        world.pass(secs(1));
        let mut again = message("sent on");
        again.body.headers = world.lease_one().headers;
        assert_eq!(again.body.headers.len(), limits::HEADERS_MAX);
        world.send(again);
    }

    fn thousands_with_one_deadline_each_send_once(world: &World) {
        world.start_sagas("a", 2500, hours(1));
        world.on("other").as_principal("other", &["saga:*", "send:other"]).start_sagas("b", 700, hours(1));
        world.pass(hours(1));

        let leased = [world.lease_all(), world.on("other").lease_all()].concat();
        let sent: Vec<_> = leased.iter().map(|message| message.headers["saga-id"].clone()).collect();
        assert_eq!(sent.len(), 3200);
        assert_eq!(sent, world.sagas("timed_out", ""));
    }

    fn a_deadline_past_the_year_9998_starts_no_saga(world: &World) {
        let start = json!({"revision": 0, "timeout": world.timeout("never", days(3_000_000))});

        let error = world.write_saga("order", start).unwrap_err();

        assert!(error.code == Code::InvalidRequest && error.detail.starts_with("timeout"), "{error}");
        assert_eq!(refusal(world.try_saga("order")), Code::NotFound);
    }
);
