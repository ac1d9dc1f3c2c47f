//! A send with `on_conflict: "replace"` always leaves its own message pending under the key.

use crate::contract::prelude::*;

fn replacement(text: &str, name: &str) -> NewMessage {
    message(text).key(key(name)).on_conflict(OnConflict::Replace)
}

/// Leases a message and gives its key to a new one, which is scheduled.
fn overtaken(world: &World, name: &str) -> Message {
    world.send(message("old").key(key(name)));
    let old = world.lease_one();
    assert_ne!(world.send(replacement("new", name).after(hours(1))), old.id);
    old
}

scenarios!(
    fn a_pending_message_takes_the_new_body_and_time_and_starts_again(world: &World) {
        let created_at = world.now();
        let id = world.send(message("old").key(key("k")).header("old", "1"));
        world.fail(&world.lease_one(), "an old error").unwrap();
        let due = world.advance(TICK) + minutes(5);

        let sent = world.try_send([replacement("new", "k").header("new", "2").after(minutes(5))]);

        assert_eq!(sent, Ok(vec![Sent { id, outcome: Outcome::Replaced, visible_after: Some(due) }]));
        world.reopen();
        let expected = json!([{
            "id": id, "queue": "mail", "status": "scheduled", "payload": "new", "headers": {"new": "2"}, "key": "k",
            "created_at": created_at, "visible_after": due, "attempts": 0,
        }]);
        assert_eq!(json!(world.list(json!({}))), expected);
    }

    fn the_same_payload_is_still_replaced_and_the_old_time_is_forgotten(world: &World) {
        let id = world.send(replacement("same", "k"));

        for _ in 0..3 {
            let sent = world.try_send([replacement("same", "k").after(secs(10))]).unwrap()[0];
            assert_eq!((sent.id, sent.outcome), (id, Outcome::Replaced));
            world.advance(secs(9));
            assert_eq!(world.lease(9), []);
        }

        world.advance(secs(1));
        assert_eq!(ids(&world.lease(9)), [id]);
    }

    fn a_replacement_without_a_time_is_ready_at_once_and_only_once(world: &World) {
        let id = world.put(Scheduled, message("old").key(key("k")));

        world.send(replacement("new", "k"));

        let leased = world.lease_one();
        assert_eq!((leased.id, leased.visible_after, &leased.payload), (id, None, &Some(payload("new"))));
        world.complete(&leased).unwrap();
        world.advance(hours(1));
        assert_eq!(world.lease(1), []);
    }

    fn replacing_one_message_of_a_send_leaves_the_others_alone(world: &World) {
        world.send_all((0..100).map(|number| message("old").key(key(&number.to_string()))));
        assert_eq!(world.show(key("70")).payload, Some(payload("old")));

        world.send(replacement("new", "70"));

        let payloads: Vec<_> = world.lease(100).into_iter().filter_map(|leased| leased.payload).collect();
        assert_eq!(payloads, (0..100).map(|n| payload(if n == 70 { "new" } else { "old" })).collect::<Vec<_>>());
    }

    fn a_leased_or_finished_message_gives_its_key_to_a_new_one(world: &World) {
        let by_status = world.put_one_of_each();

        for status in [Leased, Completed, Dead] {
            let (name, old) = (status.to_string(), world.show(by_status[status]));
            let sent = world.try_send([replacement("new", &name)]).unwrap()[0];

            assert_eq!(sent.outcome, Outcome::Created);
            assert_ne!(sent.id, old.id);
            assert_eq!(world.show(key(&name)).id, sent.id);
            assert_eq!(world.show(old.id), old);
        }
    }

    fn an_overtaken_message_may_finish_but_is_cancelled_rather_than_retried(world: &World) {
        let names = ["complete", "dead_letter", "fail", "release", "lapse", "extend"];
        let old = names.map(|name| overtaken(world, name));
        world.reopen();

        world.complete(&old[0]).unwrap();
        world.dead_letter(&old[1], "hopeless").unwrap();
        world.fail(&old[2], "no route").unwrap();
        world.release(&old[3]).unwrap();
        world.extend(&old[5], minutes(1)).unwrap();
        world.advance(secs(30));

        let statuses = old.each_ref().map(|old| world.status(old.id));
        assert_eq!(statuses, [Completed, Dead, Cancelled, Cancelled, Cancelled, Leased]);
        assert_eq!(world.complete(&old[4]), Err(Code::StaleLease));
        world.advance(secs(30));
        assert_eq!(world.status(old[5].id), Cancelled);
        assert_eq!(names.map(|name| world.status(key(name))), [Scheduled; 6]);
    }

    fn an_overtaken_message_is_cancelled_even_on_its_last_attempt(world: &World) {
        world.configure(json!({"max_attempts": 1}));
        let (failed, _lapsed) = (overtaken(world, "fail"), overtaken(world, "lapse"));

        world.fail(&failed, "no route").unwrap();
        world.advance(secs(30));

        assert_eq!(world.counts(), counts([(Scheduled, 2), (Cancelled, 2)]));
    }

    fn the_end_of_a_message_that_lost_its_key_does_not_free_that_key(world: &World) {
        world.configure(json!({"keep_finished": "1m"}));
        let names = ["cancelled", "purged", "removed by retention"];
        let [cancelled, purged, removed] = names.map(|name| overtaken(world, name));

        world.force_cancel(cancelled.id).unwrap();
        world.dead_letter(&purged, "hopeless").unwrap();
        assert_eq!(world.purge(json!({"status": "dead"})), Ok(1));
        world.complete(&removed).unwrap();
        world.advance(minutes(1));

        assert_eq!(world.counts(), counts([(Scheduled, 3)]));
        assert_eq!(names.map(|name| world.status(key(name))), [Scheduled; 3]);
    }

    fn an_overtaken_message_that_is_redriven_is_retried_like_any_other(world: &World) {
        let old = overtaken(world, "k");
        world.dead_letter(&old, "hopeless").unwrap();
        world.redrive(json!({"all": true})).unwrap();

        world.fail(&world.lease_one(), "no route").unwrap();

        assert_eq!(world.status(old.id), Scheduled);
        assert_ne!(world.show(key("k")).id, old.id);
    }
);
