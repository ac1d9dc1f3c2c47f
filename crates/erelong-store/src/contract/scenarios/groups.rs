//! A group runs one message at a time, in order.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::contract::prelude::*;

scenarios!(
    fn a_group_keeps_its_order_through_a_retry(world: &World) {
        let [a, b, c] = [(); 3].map(|()| world.send(in_group("g")));

        let first = world.lease(10);
        assert_eq!((ids(&first), first[0].group.clone()), (vec![a], Some(group("g"))));
        world.settle(json!({"fail": [{"token": token(&first[0]), "after": "1m"}]})).unwrap();
        world.reopen();
        world.advance(almost(minutes(1)));
        assert_eq!(world.lease(10), []);

        world.advance(TICK);
        assert_eq!(world.drain_one_by_one(), [a, b, c]);
    }

    fn a_held_group_holds_up_no_other_message_or_queue(world: &World) {
        let sent = world.send_all([in_group("g"), in_group("g"), message("plain"), in_group("G"), in_group("G")]);
        let elsewhere = world.on("other").send(in_group("g"));

        assert_eq!(ids(&world.lease(10)), [sent[0], sent[2], sent[3]]);
        assert_eq!(ids(&world.on("other").lease(10)), [elsewhere]);
    }

    fn those_behind_a_holder_are_ready_and_held_until_it_finishes(world: &World) {
        let sent = world.send_all([in_group("g"), in_group("g"), in_group("g"), in_group("g").after(hours(1))]);
        let held_by = || world.list(json!({})).iter().map(|message| message.held_by).collect::<Vec<_>>();
        let ready_and_held = || (world.counts().ready, world.counts().held);
        assert_eq!((held_by(), ready_and_held()), (vec![None; 4], (3, 0)));

        let holder = world.lease_one();
        world.reopen();
        assert_eq!((held_by(), ready_and_held()), (vec![None, Some(holder.id), Some(holder.id), None], (2, 2)));
        assert_eq!(ids(&world.list(json!({"status": "ready"}))), sent[1..3]);
        assert_eq!((world.status(sent[2]), world.show(sent[2]).held_by), (Ready, Some(holder.id)));

        world.complete(&holder).unwrap();
        assert_eq!((held_by(), ready_and_held()), (vec![None; 4], (2, 0)));
    }

    fn what_a_group_holds_back_is_not_work_that_waits(world: &World) {
        world.send_all(vec![in_group("g"); 100]);
        world.lease_one();
        assert_eq!(world.info().unwrap().ready_since, None);

        let later = world.advance(secs(1));
        world.send(message("plain"));

        assert_eq!(world.info().unwrap().ready_since, Some(later));
    }

    fn a_lapse_and_a_release_keep_the_group_held(world: &World) {
        let earlier = world.send(in_group("g").after(secs(5)));
        let holder = world.send(in_group("g"));
        world.lease_for(secs(10));

        world.advance(secs(10));
        assert_eq!(world.show(earlier).held_by, Some(holder));
        let again = world.lease(10);
        assert_eq!(ids(&again), [holder]);
        world.release(&again[0]).unwrap();

        assert_eq!(world.drain_one_by_one(), [holder, earlier]);
    }

    fn every_way_to_finish_lets_the_next_message_run(world: &World) {
        world.configure(json!({"max_attempts": 1}));
        let sent = world.send_all(vec![in_group("g"); 7]);
        let endings: [&dyn Fn(&Message); 6] = [
            &|leased| world.complete(leased).unwrap(),
            &|leased| world.fail(leased, "the last attempt").unwrap(),
            &|leased| world.dead_letter(leased, "hopeless").unwrap(),
            &|leased| drop(world.force_cancel(leased.id).unwrap()),
            &|_| _ = world.advance(secs(30)),
            &|leased| drop(world.commit(json!([{"complete": {"queue": "mail", "token": token(leased)}}])).unwrap()),
        ];

        let mut leased = world.lease_one();
        for (finish, next) in endings.iter().zip(&sent[1..]) {
            let waiter = world.wait();
            finish(&leased);
            leased = waiter.message();
            assert_eq!(leased.id, *next);
        }
    }

    fn a_scheduled_message_holds_nothing_and_takes_its_place_when_due(world: &World) {
        let early = world.send(in_group("g").after(secs(10)));
        let [b, c] = [(); 2].map(|()| world.send(in_group("g")));
        let leased = world.lease_one();
        assert_eq!(leased.id, b);
        world.complete(&leased).unwrap();

        world.advance(secs(10));

        assert_eq!(world.drain_one_by_one(), [early, c]);
    }

    fn a_long_line_runs_in_order_whenever_its_messages_fall_due(world: &World) {
        let delayed = |index: u64| in_group("g").after(secs(index * 7 % 4));
        let mut sent = world.send_all((0..150).map(delayed));
        (0..3).for_each(|_| _ = world.advance(secs(1)));
        for index in [140, 70, 33, 1, 0] {
            world.cancel(sent.remove(index)).unwrap();
        }
        world.reopen();

        assert_eq!(world.drain_one_by_one(), sent);
    }

    fn the_clock_going_back_takes_a_message_out_of_line(world: &World) {
        let start = world.now();
        let sent = world.send_all([in_group("g").after(secs(10)), in_group("g").after(secs(10)), in_group("g")]);
        world.advance(secs(10));

        world.set_clock(start);
        assert_eq!(world.drain_one_by_one(), sent[2..]);

        world.advance(secs(10));
        assert_eq!(world.drain_one_by_one(), sent[..2]);
    }

    fn racing_workers_never_run_two_of_a_group_or_pass_one_another(world: &World) {
        let names = ["a", "b", "c"];
        let sent = world.send_all((0..60).map(|index| in_group(names[index % 3])));
        let (events, left) = (Mutex::new(Vec::new()), AtomicUsize::new(sent.len()));

        world.at_once(4, |_| {
            while left.load(Ordering::SeqCst) > 0 {
                for leased in world.try_lease(json!({"max": 2, "wait": "20ms"})).unwrap() {
                    events.lock().push(leased.id);
                    world.extend(&leased, secs(30)).unwrap();
                    events.lock().push(leased.id);
                    world.complete(&leased).unwrap();
                    left.fetch_sub(1, Ordering::SeqCst);
                }
            }
        });

        for first in 0..3 {
            let in_order: Vec<_> = sent[first..].iter().step_by(3).flat_map(|&id| [id, id]).collect();
            let seen: Vec<_> = events.lock().iter().copied().filter(|id| in_order.contains(id)).collect();
            assert_eq!(seen, in_order);
        }
    }

    fn a_commit_finishes_one_message_and_sends_another_to_the_end_of_its_group(world: &World) {
        let [_, b] = [(); 2].map(|()| world.send(in_group("g")));
        let complete = json!({"complete": {"queue": "mail", "token": token(&world.lease_one())}});
        let send = json!({"send": {"queue": "mail", "payload": "next", "group": "g", "key": "next"}});
        let stale = json!({"complete": {"queue": "mail", "token": "stale"}});

        assert_eq!(refusal(world.commit(json!([complete, send, stale]))), Code::StaleLease);
        assert_eq!((world.lease(10), world.counts().held), (vec![], 1));
        world.commit(json!([complete, send])).unwrap();

        assert_eq!(world.drain_one_by_one(), [b, world.show(key("next")).id]);
    }

    fn a_sagas_timeout_waits_its_turn_and_keeps_its_expiry(world: &World) {
        let expires_at = world.now() + hours(1);
        let timeout = json!({"queue": "mail", "after": "1s", "payload": 1, "group": "g", "expires_at": expires_at});
        world.write_saga("order", json!({"revision": 0, "timeout": timeout})).unwrap();
        let holder = world.put(Leased, in_group("g"));

        world.pass(secs(1));

        let sent = world.list(json!({"status": "ready"})).remove(0);
        assert_eq!((sent.held_by, sent.expires_at), (Some(holder), Some(expires_at)));
    }

    fn a_group_is_checked_like_a_key_and_comes_back_as_it_was_sent(world: &World) {
        let send = |name| world.send_json(&json!({"messages": [{"payload": 1, "group": name}]}).to_string());
        for name in ["", ".", "a\nb", "erelong:own", &"x".repeat(513)] {
            let error = send(name.to_owned()).unwrap_err();
            assert!(error.code == Code::InvalidRequest && error.detail.contains("group"), "{error}");
        }

        let name = "a/b &+%\"é".repeat(51);
        let id = send(name.clone()).unwrap()[0].id;
        world.send(in_group("another"));
        assert_eq!(ids(&world.list(json!({"group": name}))), [id]);
        assert_eq!(world.lease_one().group, Some(group(&name)));
    }
);
