//! A waiting lease returns the moment that a message is there for it.

use std::time::{Duration, Instant};

use crate::contract::prelude::*;

scenarios!(
    fn a_wait_returns_at_once_with_whatever_is_ready(world: &World) {
        let id = world.send(message("ready"));

        assert_eq!(ids(&world.try_lease(json!({"max": 10, "wait": "60s"})).unwrap()), [id]);
    }

    fn a_wait_runs_out_in_real_time_while_the_manual_clock_stands(world: &World) {
        world.send(message("hidden").after(TICK));
        let (now, started) = (world.now(), Instant::now());

        assert_eq!(world.try_lease(json!({"wait": "200ms"})), Ok(vec![]));

        assert!(started.elapsed() >= Duration::from_millis(200));
        assert_eq!(world.now(), now);
    }

    fn the_send_that_creates_a_queue_wakes_a_waiter(world: &World) {
        let waiter = world.wait();

        let id = world.send(message("first"));

        assert_eq!(waiter.message().id, id);
    }

    fn a_waiter_is_woken_when_a_message_falls_due_and_not_before(world: &World) {
        let waiter = world.wait();
        let id = world.send(message("later").after(hours(1)));
        world.on("other").send(message("for another queue"));

        world.advance(almost(hours(1)));
        assert!(waiter.is_waiting());
        let now = world.advance(TICK);

        let leased = waiter.message();
        assert_eq!((leased.id, leased.leased_until), (id, Some(now + secs(30))));
    }

    fn a_release_wakes_a_waiter(world: &World) {
        world.send(message("work"));
        let leased = world.lease_one();
        let waiter = world.wait();

        world.release(&leased).unwrap();

        assert_eq!(waiter.message().id, leased.id);
    }

    fn a_lapse_wakes_a_waiter(world: &World) {
        let id = world.send(message("work"));
        world.lease_for(secs(10));
        let waiter = world.wait();

        world.advance(secs(10));

        let leased = waiter.message();
        assert_eq!((leased.id, leased.attempts), (id, 2));
    }

    fn a_retry_wakes_a_waiter(world: &World) {
        let id = world.send(message("work"));
        let leased = world.lease_one();
        let waiter = world.wait();

        world.settle(json!({"fail": [{"token": token(&leased), "after": "0s"}]})).unwrap();

        assert_eq!(waiter.message().id, id);
    }

    fn a_reschedule_a_replacement_and_a_redrive_each_wake_a_waiter(world: &World) {
        let dead = world.put(Dead, message("dead"));
        let moved = world.put(Scheduled, message("moved"));
        let replaced = world.put(Scheduled, message("old").key(key("k")));

        let waiter = world.wait();
        world.reschedule(moved, Visibility::Immediate).unwrap();
        assert_eq!(waiter.message().id, moved);

        let waiter = world.wait();
        world.send(message("new").key(key("k")).on_conflict(OnConflict::Replace));
        assert_eq!(waiter.message().id, replaced);

        let waiter = world.wait();
        world.redrive(json!({"all": true})).unwrap();
        assert_eq!(waiter.message().id, dead);
    }

    fn one_message_wakes_one_waiter_and_the_others_wait_on(world: &World) {
        let mut waiters = vec![world.wait(), world.wait(), world.wait()];

        while !waiters.is_empty() {
            let id = world.send(message("one"));
            let woken = (0..600).find_map(|_| waiters.iter().position(|waiter| !waiter.is_waiting()));
            assert_eq!(waiters.remove(woken.expect("a waiter is woken")).message().id, id);
            assert!(waiters.iter().all(|waiter| waiter.is_waiting()));
        }
    }

    fn several_messages_due_together_wake_as_many_waiters(world: &World) {
        let mut sent = world.send_all(numbered(4).map(|message| message.after(secs(1))));
        let waiters = [(); 4].map(|()| world.wait());

        world.advance(secs(1));

        let mut leased = waiters.map(|waiter| waiter.message().id);
        leased.sort();
        sent.sort();
        assert_eq!(leased[..], sent);
    }

    fn a_dropped_wait_takes_nothing(world: &World) {
        let (dropped, patient) = (world.wait(), world.wait());

        drop(dropped);
        let id = world.send(message("work"));

        let leased = patient.message();
        assert_eq!((leased.id, leased.attempts), (id, 1));
    }

    fn a_waiter_outlasts_the_deletion_of_its_queue(world: &World) {
        world.configure(json!({}));
        let waiter = world.wait();

        world.delete_queue().unwrap();
        let id = world.send(message("in the new queue"));

        assert_eq!(waiter.message().id, id);
    }

    fn a_waiter_is_woken_for_a_message_sent_before_a_reopening(world: &World) {
        let id = world.send(message("later").after(secs(10)));
        world.reopen();
        let waiter = world.wait();

        world.advance(secs(10));

        assert_eq!(waiter.message().id, id);
    }
);
