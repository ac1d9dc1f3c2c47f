//! Several operations, all or none.

use serde_json::Value;

use crate::contract::prelude::*;

fn complete(leased: &Message) -> Value {
    json!({"complete": {"queue": leased.queue, "token": token(leased)}})
}

fn send(queue: &str, text: &str) -> Value {
    json!({"send": {"queue": queue, "payload": text}})
}

fn step(id: &str, revision: u64) -> Value {
    json!({"saga": {"id": id, "revision": revision, "state": revision}})
}

/// The code of a commit that must be refused, and the index that it names.
#[track_caller]
fn fault(result: Result<Vec<OperationResult>>) -> (Code, usize) {
    let Error { code, detail } = result.expect_err("the commit should be refused");
    let index = detail.strip_prefix("operations[").and_then(|rest| rest.split_once(']')?.0.parse().ok());
    (code, index.unwrap_or_else(|| panic!("no operation is named in {detail:?}")))
}

scenarios!(
    fn each_result_is_what_the_single_call_returns(world: &World) {
        world.send(message("paid"));
        let leased = world.lease_one();
        let reminder = world.send(message("remind").after(hours(1)).key(key("reminder")));
        let cancel = json!({"cancel": {"queue": "mail", "key": "reminder"}});
        let results = world.commit(json!([complete(&leased), step("order", 0), send("ship", "box"), cancel])).unwrap();

        world.reopen();
        let sent = json!({"messages": [{"id": world.on("ship").lease_one().id, "outcome": "created"}]});
        assert_eq!(json!(results), json!([{"stale": []}, world.saga("order"), sent, world.show(reminder)]));
        assert_eq!(world.counts(), counts([(Completed, 1), (Cancelled, 1)]));
        assert_eq!(world.commit(json!([])), Ok(vec![]));
    }

    fn a_commit_that_fails_at_its_last_operation_leaves_no_trace(world: &World) {
        world.send(message("work"));
        let leased = world.lease_one();
        world.send_all(["old", "doomed"].map(|name| message(name).key(key(name))));
        world.on("full").configure(json!({"max_pending": 1}));
        let saga = world.start_saga("order", hours(1));
        let before = (world.list(json!({})), world.queues(10), saga);
        let sound = [
            complete(&leased),
            json!({"saga": {"id": "order", "revision": 1, "phase": "completed", "state": "x".repeat(5000)}}),
            step("new", 0),
            send("new", "first"),
            json!({"send": {"queue": "mail", "payload": "new", "key": "old", "on_conflict": "replace"}}),
            json!({"cancel": {"queue": "mail", "key": "doomed"}}),
            send("full", "fits"),
        ];
        for (last, code) in [
            (complete(&leased), Code::StaleLease),
            (step("order", 2), Code::SagaFinished),
            (step("new", 0), Code::RevisionConflict),
            (step("missing", 1), Code::NotFound),
            (send("full", "does not"), Code::QueueFull),
            (json!({"send": {"queue": "mail", "payload": "old", "key": "old"}}), Code::KeyConflict),
            (json!({"send": {"queue": "full", "payload": 1, "after": "3000000 days"}}), Code::InvalidRequest),
            (json!({"cancel": {"queue": "mail", "key": "unused"}}), Code::NotFound),
            (json!({"cancel": {"queue": "mail", "id": leased.id}}), Code::WrongStatus),
        ] {
            assert_eq!(fault(world.commit(json!([&sound[..], &[last]].concat()))), (code, 7));
            assert_eq!((world.list(json!({})), world.queues(10), world.saga("order")), before);
        }
        world.reopen();
        assert_eq!((world.list(json!({})), world.queues(10), world.saga("order")), before);
        assert_eq!(world.sagas("", ""), ["order"]);
        assert_eq!(world.commit(json!(sound)).unwrap().len(), 7);
    }

    fn a_token_that_does_not_hold_its_message_fails_the_commit(world: &World) {
        world.send_all(numbered(3));
        let [done, lapsed, slow] = world.lease(3).try_into().unwrap();
        world.complete(&done).unwrap();
        world.advance(minutes(1));
        let current = world.lease_one();
        assert_eq!(current.id, lapsed.id);

        let elsewhere = json!({"complete": {"queue": "missing", "token": token(&current)}});
        for stale in [complete(&done), complete(&lapsed), complete(&current), elsewhere] {
            assert_eq!(
                fault(world.commit(json!([send("out", "x"), complete(&current), stale]))),
                (Code::StaleLease, 2)
            );
        }
        world.commit(json!([complete(&slow), complete(&current)])).unwrap();
        assert_eq!((world.counts(), world.queues(10).len()), (counts([(Completed, 3)]), 1));
    }

    fn of_racing_commits_on_one_token_exactly_one_applies(world: &World) {
        world.send(message("work"));
        let leased = world.lease_one();
        let results = world.at_once(6, |_| world.commit(json!([send("out", "effect"), complete(&leased)])));
        assert_eq!((results.iter().flatten().count(), world.on("out").counts().pending), (1, 1));
    }

    fn an_operation_sees_those_before_it(world: &World) {
        let keyed = |text: &str| json!({"send": {"queue": "mail", "payload": text, "key": "k", "on_conflict": "keep"}});
        let cancel = json!({"cancel": {"queue": "mail", "key": "k"}});
        let steps = [step("a", 0), step("b", 0), step("a", 1), step("a", 2)];
        let results =
            json!(world.commit(json!([&steps[..], &[keyed("1"), keyed("2"), cancel, keyed("3")]].concat())).unwrap());

        assert_eq!([0, 1, 2, 3].map(|index| results[index]["revision"].clone()), [1, 1, 2, 3]);
        let outcomes = [4, 5, 7].map(|index| results[index]["messages"][0]["outcome"].clone());
        assert_eq!(outcomes, ["created", "duplicate", "created"]);
        assert_eq!(world.lease_one().payload, Some(payload("3")));
    }

    fn if_pending_reports_what_it_cannot_cancel(world: &World) {
        let ids = world.put_one_of_each();
        let cancel = |id: &MessageId| json!({"cancel": {"queue": "mail", "id": id, "if_pending": true}});
        let mut operations: Vec<_> = ids.iter().map(cancel).collect();
        operations.extend(
            ["mail", "missing"].map(|queue| json!({"cancel": {"queue": queue, "key": "k", "if_pending": true}})),
        );
        operations.push(json!({"cancel": {"queue": "mail", "id": ids[2], "if_pending": true, "force": true}}));

        let statuses: Vec<_> =
            world.commit(json!(operations)).unwrap().iter().map(|result| json!(result)["status"].take()).collect();
        assert_eq!(
            statuses,
            ["cancelled", "cancelled", "leased", "completed", "dead", "cancelled", "missing", "missing", "cancelled"]
        );
    }

    fn each_operation_needs_its_own_grant(world: &World) {
        let id = world.send(message("work"));
        let leased = world.lease_one();
        let operations = json!([
            complete(&leased),
            send("out", "x"),
            {"send": {"queue": "out", "payload": 1, "key": "k", "on_conflict": "replace"}},
            {"cancel": {"queue": "mail", "id": id, "if_pending": true}},
            step("a", 0),
            {"saga": {"id": "a", "revision": 1, "timeout": world.on("late").timeout("x", secs(1))}},
        ]);
        let grants = ["lease:mail", "send:out", "edit:out", "edit:mail", "saga:a", "send:late"];
        for (index, missing) in grants.into_iter().enumerate() {
            let others: Vec<_> = grants.into_iter().filter(|&grant| grant != missing).collect();
            assert_eq!(
                fault(world.as_principal("worker", &others).commit(operations.clone())),
                (Code::Forbidden, index)
            );
        }
        assert_eq!(world.as_principal("worker", &grants).commit(operations).unwrap().len(), 6);
    }

    fn a_repeat_gets_the_first_reply_under_the_rights_it_has_now(world: &World) {
        world.send(message("work"));
        let leased = world.lease_one();
        let id = world.send(message("secret"));
        let missing = json!({"cancel": {"queue": "mail", "key": "k", "if_pending": true}});
        let operations = json!([{"cancel": {"queue": "mail", "id": id}}, complete(&leased), send("out", "x"), step("a", 0), missing]);
        let grants = ["read:mail", "saga:a", "edit:mail", "lease:mail", "send:out"];
        let worker = world.as_principal("worker", &grants).under("once");
        let first = worker.commit(operations.clone()).unwrap();
        assert_eq!(json!(first[0])["payload"], "secret");

        world.reopen();
        assert_eq!(worker.commit(operations.clone()), Ok(first.clone()));
        assert_eq!(refusal(worker.commit(json!([]))), Code::IdempotencyMismatch);
        world.set_grants("worker", &grants[1..]).unwrap();
        let hidden = worker.commit(operations.clone()).unwrap();
        assert_eq!((json!(hidden[0]).get("payload"), &hidden[1..]), (None, &first[1..]));
        world.set_grants("worker", &grants[2..]).unwrap();
        assert_eq!(fault(worker.commit(operations)), (Code::Forbidden, 3));
        assert_eq!(world.on("out").counts().pending, 1);
    }

    fn a_commit_takes_a_thousand_operations_and_no_more(world: &World) {
        world.send_all(numbered(400));
        let mut operations: Vec<_> = world.lease_all().iter().rev().map(complete).collect();
        operations.extend((0..601).map(|number| send("out", &number.to_string())));
        assert_eq!(refusal(world.commit(json!(operations))), Code::InvalidRequest);

        assert_eq!(world.commit(json!(operations[..1000])).unwrap().len(), 1000);
        assert_eq!(world.counts(), counts([(Completed, 400)]));
        let sent = world.on("out").lease_all().into_iter().map(|sent| sent.payload);
        assert!(sent.eq(numbered(600).map(|message| Some(message.body.payload))));
    }

    fn a_commit_whose_reply_would_be_too_large_is_refused_whole(world: &World) {
        world.write_saga("large", json!({"revision": 0, "state": "x".repeat((1 << 20) - 2)})).unwrap();
        let steps: Vec<_> = (1..=1000).map(|revision| json!({"saga": {"id": "large", "revision": revision}})).collect();
        assert_eq!(fault(world.commit(json!(steps))), (Code::TooLarge, 15));
        assert_eq!(world.commit(json!(steps[..15])).unwrap().len(), 15);
    }

    fn a_malformed_operation_is_named(world: &World) {
        for bad in [
            json!({}),
            json!([null, {"queue": "mail", "payload": 1}]),
            json!({"fail": {"queue": "mail", "token": "t"}}),
            json!({"send": null}),
            json!({"send": {"payload": 1}}),
            json!({"send": {"queue": "mail", "payload": 1, "afer": "1h"}}),
            json!({"send": {"queue": "mail", "payload": 1, "after": null}}),
            json!({"send": {"queue": "mail", "payload": 1, "key": "erelong:x"}}),
            json!({"send": {"queue": "mail", "payload": 1}, "saga": {"id": "a", "revision": 0}}),
            json!({"cancel": {"queue": "mail"}}),
            json!({"cancel": ["mail", null, "k"]}),
            json!({"saga": {"revision": 0}}),
            json!({"saga": {"id": "..", "revision": 0}}),
            json!({"saga": {"id": "a", "revision": 0, "phase": "timed_out"}}),
        ] {
            assert_eq!(fault(world.commit(json!([send("mail", "x"), bad]))), (Code::InvalidRequest, 1), "{bad}");
        }
        assert_eq!(world.queues(10), []);
    }
);
