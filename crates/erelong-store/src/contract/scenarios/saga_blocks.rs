//! A timeout that cannot be sent waits until it can.

use crate::contract::prelude::*;

const GRANTS: &[&str] = &["saga:*", "send:*"];

/// Gives the queue room for one message, takes that, and has the saga "order" block on it.
fn block_on_full_queue(world: &World) -> MessageId {
    world.configure(json!({"max_pending": 1}));
    let in_the_way = world.send(message("in the way"));
    world.start_saga("order", secs(1));
    world.pass(secs(1));
    assert_eq!(world.saga("order").blocked, Some(Blocked::QueueFull));
    in_the_way
}

scenarios!(
    fn a_saga_waits_for_its_creators_right_to_come_back(world: &World) {
        let started = world.as_principal("shop", GRANTS).start_saga("order", secs(1));
        world.set_grants("shop", &["saga:*", "send:other"]).unwrap();
        world.start_saga("later", secs(2));
        world.pass(secs(2));
        let blocked = world.saga("order");
        assert_eq!((blocked.phase, blocked.revision), (SagaPhase::Waiting, 1));
        assert_eq!((blocked.blocked, blocked.timeout), (Some(Blocked::CreatorForbidden), started.timeout));
        assert_eq!(world.lease_one().payload, Some(payload("later")));

        world.reopen();
        world.set_grants("shop", &["send:mail"]).unwrap();
        world.pass(Interval::ZERO);
        let saga = world.saga("order");
        assert_eq!((saga.phase, saga.blocked, saga.deadline), (SagaPhase::TimedOut, None, started.deadline));
        assert_eq!(world.lease_one().headers["saga-revision"], "1");
    }

    fn a_new_principal_of_the_same_name_is_not_the_creator(world: &World) {
        world.as_principal("shop", GRANTS).start_saga("order", secs(1));
        world.delete_principal("shop").unwrap();
        let successor = world.as_principal("shop", &["saga:*"]);
        world.pass(secs(1));
        world.set_grants("shop", GRANTS).unwrap();
        world.pass(days(400));
        assert_eq!(world.saga("order").blocked, Some(Blocked::CreatorForbidden));

        let adopt = json!({"revision": 1, "timeout": world.timeout("adopted", secs(1))});
        assert_eq!(successor.write_saga("order", adopt).unwrap().blocked, None);
        world.pass(secs(1));
        assert_eq!(world.lease_one().payload, Some(payload("adopted")));
    }

    fn revoking_a_creators_key_blocks_nothing(world: &World) {
        world.as_principal("shop", GRANTS).start_saga("order", secs(1));
        world.revoke_key("shop", &world.principal("shop").unwrap().keys[0].id).unwrap();
        world.pass(secs(1));
        assert_eq!(world.saga("order").phase, SagaPhase::TimedOut);
    }

    fn only_the_queues_that_a_creator_regains_are_released(world: &World) {
        let shop = world.as_principal("shop", GRANTS);
        for (queue, count) in [("a", 1500), ("a.b", 1500), ("b", 3), ("c", 3)] {
            shop.on(queue).start_sagas(queue, count, secs(1));
        }
        world.set_grants("shop", &[]).unwrap();
        world.pass(secs(1));
        world.set_grants("shop", &["send:a.b", "send:c"]).unwrap();

        world.with_sweep(|| assert_eq!(world.due().len(), 1503));
        world.pass(Interval::ZERO);
        assert_eq!(["a.b", "c"].map(|queue| world.on(queue).counts().pending), [1500, 3]);
        assert_eq!(world.sagas("", "creator_forbidden").len(), 1503);
    }

    fn whatever_makes_room_in_a_full_queue_lets_a_saga_expire(world: &World) {
        let ways: [fn(&World, MessageId); 6] = [
            |world, _| drop(world.lease_one()),
            |world, id| drop(world.cancel(id).unwrap()),
            |world, id| drop(world.commit(json!([{"cancel": {"queue": world.queue(), "id": id}}])).unwrap()),
            |world, _| assert_eq!(world.purge(json!({"all": true})), Ok(1)),
            |world, _| drop(world.configure(json!({"max_pending": 2}))),
            |world, _| drop(world.configure(json!({"max_pending": null}))),
        ];
        for (number, make_room) in ways.into_iter().enumerate() {
            let world = world.on(&number.to_string());
            let in_the_way = block_on_full_queue(&world);
            make_room(&world, in_the_way);
            world.pass(Interval::ZERO);
            assert_eq!(world.delete_saga("order").unwrap().phase, SagaPhase::TimedOut, "way {number}");
            assert_eq!(world.list(json!({"header": "saga-id:order"})).len(), 1);
        }
    }

    fn a_full_queue_takes_blocked_sagas_oldest_first_as_it_drains(world: &World) {
        world.configure(json!({"max_pending": 10}));
        world.start_sagas("z", 25, secs(1));
        world.start_sagas("a", 25, secs(2));
        world.pass(secs(2));
        world.reopen();

        let mut sent = Vec::new();
        for _ in 0..10 {
            assert!(world.counts().pending <= 10);
            sent.extend(world.lease(5).iter().map(|message| message.headers["saga-id"].clone()));
            world.pass(Interval::ZERO);
        }
        let expected = ["z", "a"].iter().flat_map(|prefix| (0..25).map(move |number| format!("{prefix}{number:04}")));
        assert_eq!(sent, expected.collect::<Vec<_>>());
    }

    fn no_more_are_released_than_there_is_room_for(world: &World) {
        world.with_sweep(|| {
            world.configure(json!({"max_pending": 10}));
            world.start_sagas("", 3000, secs(1));
            world.pass(secs(1));
            assert_eq!(world.due(), []);

            world.lease(3);
            assert_eq!(world.due().len(), 3);
            world.lease(1);
            world.reopen();
            let released = world.due();
            assert_eq!(released.len(), 4);

            // One that leaves gives its place to the next.
            world.delete_saga(released[0].subject.as_str()).unwrap();
            let released = world.due();
            assert_eq!(released.len(), 4);

            // Room that is taken away sends them back, and there they stay.
            world.configure(json!({"max_pending": 7}));
            let full = Firing::Blocked(Blocked::QueueFull);
            assert_eq!(world.expire(&released), [Firing::TimedOut, full, full, full]);
            assert_eq!(world.due(), []);
            assert_eq!(world.sagas("", "queue_full").len(), 2988);
        });
    }

    fn room_goes_to_a_blocked_saga_before_senders_and_later_timeouts(world: &World) {
        world.with_sweep(|| {
            block_on_full_queue(world);
            world.start_saga("later", secs(1));
            world.advance(secs(1));
            world.lease_one();

            let send = json!([{"send": {"queue": world.queue(), "payload": "eager"}}]);
            assert_eq!(refusal(world.commit(send.clone())), Code::QueueFull);
            assert_eq!(world.expire(&world.due()), [Firing::Blocked(Blocked::QueueFull), Firing::TimedOut]);
            assert_eq!(world.lease_one().payload, Some(payload("order")));

            world.configure(json!({"max_pending": 2}));
            world.commit(send).unwrap();
            assert_eq!(world.expire(&world.due()), [Firing::TimedOut]);
        });
    }

    fn a_blocked_saga_can_still_be_stepped_or_finished(world: &World) {
        block_on_full_queue(world);
        let stepped = world.write_saga("order", json!({"revision": 1, "state": "seen"})).unwrap();
        assert_eq!(stepped.blocked, Some(Blocked::QueueFull));
        world.start_saga("paid", secs(1));
        world.pass(secs(1));
        assert_eq!(world.write_saga("paid", json!({"revision": 1, "phase": "completed"})).unwrap().blocked, None);

        world.configure(json!({"max_pending": null}));
        world.pass(Interval::ZERO);
        let sent = &world.lease_all()[1..];
        assert_eq!(
            json!(sent.iter().map(|sent| &sent.headers).collect::<Vec<_>>()),
            json!([{"saga-id": "order", "saga-revision": "2"}])
        );
    }

    fn a_saga_released_after_the_clock_went_back_is_not_early(world: &World) {
        block_on_full_queue(world);
        world.set_clock(world.now().saturating_sub(hours(1)));
        world.lease_one();
        world.configure(json!({"max_pending": null}));
        world.pass(almost(hours(1)));
        assert_eq!(world.saga("order").phase, SagaPhase::Waiting);
        world.pass(TICK);
        assert_eq!(world.saga("order").phase, SagaPhase::TimedOut);
    }
);
