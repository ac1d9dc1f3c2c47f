//! A key is unique in its queue while its message is kept.

use crate::contract::prelude::*;

scenarios!(
    fn the_same_key_and_payload_is_a_duplicate_that_changes_nothing(world: &World) {
        let id = world.send(message("same").key(key("k")).after(minutes(10)));
        let first = world.show(id);
        world.advance(minutes(1));
        world.reopen();

        let sent = world.try_send([message("same").key(key("k")).header("new", "header").after(hours(1))]);

        assert_eq!(sent, Ok(vec![Sent { id, outcome: Outcome::Duplicate, visible_after: first.visible_after }]));
        assert_eq!(world.list(json!({})), [first]);
    }

    fn a_key_is_held_in_every_status_but_cancelled(world: &World) {
        let by_status = world.put_one_of_each();
        let before = world.list(json!({}));

        for status in [Scheduled, Ready, Leased, Completed, Dead] {
            let name = status.to_string();
            let (same, other) = (message(&name).key(key(&name)), message("other").key(key(&name)));
            assert_eq!(world.show(key(&name)).id, by_status[status]);
            assert_eq!(refusal(world.try_send([other.clone()])), Code::KeyConflict);
            for sent in world.try_send([same, other.on_conflict(OnConflict::Keep)]).unwrap() {
                assert_eq!((sent.id, sent.outcome), (by_status[status], Outcome::Duplicate));
            }
        }

        assert_eq!(world.list(json!({})), before);
        assert_eq!(refusal(world.try_show(key("cancelled"))), Code::NotFound);
        assert_ne!(world.send(message("other").key(key("cancelled"))), by_status[Cancelled]);
    }

    fn payloads_are_compared_as_bytes_and_not_as_json(world: &World) {
        let keyed = |text: &'static str| NewMessage::new(Payload::json(text).unwrap()).key(key("k"));
        world.send(keyed(r#"{"a":1,"b":2}"#));

        for alike in [r#"{"b":2,"a":1}"#, r#"{"a": 1,"b":2}"#, r#"{"a":1.0,"b":2}"#] {
            assert_eq!(refusal(world.try_send([keyed(alike)])), Code::KeyConflict);
        }
    }

    fn a_free_key_creates_a_message_whatever_on_conflict_says(world: &World) {
        let choices = [("a", OnConflict::Error), ("b", OnConflict::Keep), ("c", OnConflict::Replace)];

        let sent = world.try_send(choices.map(|(name, choice)| message(name).key(key(name)).on_conflict(choice)));

        assert!(sent.unwrap().iter().all(|sent| sent.outcome == Outcome::Created));
        assert_eq!(world.counts(), counts([(Ready, 3)]));
    }

    fn keys_differ_by_queue_by_case_and_by_any_suffix(world: &World) {
        let long = "é".repeat(256);
        let keys = ["k", "K", "k ", "kk", "k/k", "k%2Fk", "k?k#k", "...", "鍵", "erelong", &long, &long[2..]];
        let queues = ["mail", "Mail", "mailk"].map(|name| world.on(name));

        let sent = queues.each_ref().map(|queue| keys.map(|text| queue.send(message(text).key(key(text)))));

        for (queue, sent) in queues.iter().zip(sent) {
            assert_eq!(keys.map(|text| queue.show(key(text)).id), sent);
            assert_eq!(ids(&queue.lease_all()), sent);
        }
    }

    fn a_key_given_twice_in_one_send_acts_as_in_two(world: &World) {
        let sent = world.try_send([
            message("one").key(key("k")).after(secs(5)),
            message("one").key(key("k")),
            message("two").key(key("k")).on_conflict(OnConflict::Keep),
            message("three").key(key("k")).on_conflict(OnConflict::Replace).after(secs(9)),
            message("three").key(key("k")),
        ]);

        let (stored, now) = (world.show(key("k")), world.now());
        let outcomes =
            [Outcome::Created, Outcome::Duplicate, Outcome::Duplicate, Outcome::Replaced, Outcome::Duplicate];
        let expected = outcomes.into_iter().zip([5, 5, 5, 9, 9]);
        let expected = expected.map(|(outcome, s)| Sent { id: stored.id, outcome, visible_after: Some(now + secs(s)) });
        assert_eq!(sent, Ok(expected.collect()));
        assert_eq!(stored.payload, Some(payload("three")));
        assert_eq!(world.counts(), counts([(Scheduled, 1)]));
        world.advance(secs(5));
        assert_eq!(world.lease(1), []);
    }

    fn a_conflict_within_one_send_stores_nothing_not_even_the_queue(world: &World) {
        let sent = world.try_send([message("one").key(key("k")), message("two").key(key("k"))]);

        assert_eq!(refusal(sent), Code::KeyConflict);
        assert_eq!(refusal(world.info()), Code::NotFound);
        assert_eq!(world.lease(9), []);
        assert_eq!(world.try_send([message("two").key(key("k"))]).unwrap()[0].outcome, Outcome::Created);
    }

    fn a_conflict_at_the_end_of_a_send_undoes_all_before_it(world: &World) {
        world.put_one_of_each();
        let (before, counts_before) = (world.list(json!({})), world.counts());
        let replacements = ["scheduled", "ready", "leased", "completed", "dead", "free"]
            .map(|name| message("new").key(key(name)).on_conflict(OnConflict::Replace));

        let sent = world.try_send(numbered(900).chain(replacements).chain([message("other").key(key("ready"))]));

        assert_eq!(refusal(sent), Code::KeyConflict);
        for _ in 0..2 {
            assert_eq!((world.list(json!({})), world.counts()), (before.clone(), counts_before));
            assert_eq!(world.status(key("leased")), Leased);
            assert_eq!(refusal(world.try_show(key("free"))), Code::NotFound);
            world.reopen();
        }
    }
);
