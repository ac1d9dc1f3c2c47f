//! Attempts, backoff and dead letters.

use std::collections::HashSet;

use crate::contract::prelude::*;

scenarios!(
    fn the_first_failure_hides_a_message_for_the_initial_backoff(world: &World) {
        world.configure(json!({"backoff": {"initial": "10s", "jitter": 0}}));
        let id = world.send(message("work"));
        let leased = world.lease_one();
        let now = world.advance(secs(2));

        world.fail(&leased, "no route").unwrap();

        let failed = world.show(id);
        assert_eq!((failed.status, failed.attempts, failed.visible_after), (Scheduled, 1, Some(now + secs(10))));
        assert_eq!((failed.last_error.as_deref(), failed.finished_at), (Some("no route"), None));
        world.advance(almost(secs(10)));
        assert_eq!(world.lease(1), []);
        world.advance(TICK);
        let retried = world.lease_one();
        assert_eq!((retried.attempts, retried.last_error.as_deref()), (2, Some("no route")));
    }

    fn a_retry_keeps_the_time_that_was_asked_for(world: &World) {
        let ids = [world.send(message("at once")), world.send(message("later").after(secs(1)))];
        let asked = world.advance(secs(1));

        for leased in world.lease(2) {
            world.fail(&leased, "no route").unwrap();
        }

        assert!(ids.iter().all(|&id| world.show(id).visible_after > Some(asked)));
        assert_eq!(ids.map(|id| world.show(id).asked_for), [None, Some(asked)]);
    }

    fn backoff_grows_by_its_factor_up_to_its_max(world: &World) {
        world.configure(json!({"backoff": {"initial": "2s", "max": "1m", "factor": 3, "jitter": 0}}));
        let id = world.send(message("work"));

        for wait in [2, 6, 18, 54, 60, 60].map(secs) {
            world.fail(&world.lease_one(), "again").unwrap();
            assert_eq!(world.show(id).visible_after, Some(world.advance(wait)));
        }
    }

    fn a_huge_factor_still_stops_at_the_max(world: &World) {
        for (initial, waits) in [("1s", [1, 3600, 3600, 3600]), ("0s", [0; 4])] {
            let queue = world.on(initial);
            queue.configure(json!({"backoff": {"initial": initial, "factor": 1e300, "jitter": 0}}));
            let id = queue.send(message("work"));

            for wait in waits.map(secs) {
                queue.fail(&queue.lease_one(), "again").unwrap();
                assert_eq!(queue.show(id).visible_after, Some(world.advance(wait)));
            }
        }
    }

    fn jitter_scatters_retries_within_its_fraction(world: &World) {
        world.configure(json!({"backoff": {"initial": "100s"}}));
        world.send_all(numbered(200));
        let now = world.now();

        world.settle_all("fail", &world.lease(200));

        let waits: HashSet<_> = world.list(json!({})).iter().map(|m| m.visible_after.unwrap().since(now)).collect();
        assert!(waits.len() > 100, "only {} different waits", waits.len());
        assert!(waits.iter().all(|wait| (secs(80)..=secs(120)).contains(wait)), "{waits:?}");
        assert!(waits.iter().any(|wait| *wait < secs(95)) && waits.iter().any(|wait| *wait > secs(105)), "{waits:?}");
    }

    fn a_failure_may_name_its_own_wait_and_leave_the_error_alone(world: &World) {
        let id = world.send(message("work"));
        world.fail(&world.lease_one(), "the first reason").unwrap();
        let now = world.advance(secs(2));

        world.settle(json!({"fail": [{"token": token(&world.lease_one()), "after": "2 days"}]})).unwrap();

        let failed = world.show(id);
        assert_eq!(failed.visible_after, Some(now + days(2)));
        assert_eq!(failed.last_error.as_deref(), Some("the first reason"));
    }

    fn failing_the_last_attempt_makes_a_message_dead(world: &World) {
        let id = world.send(message("work"));

        for attempt in 1..=10 {
            world.advance(hours(2));
            let leased = world.lease_one();
            assert_eq!(leased.attempts, attempt);
            world.fail(&leased, &format!("attempt {attempt}")).unwrap();
        }

        let dead = world.show(id);
        assert_eq!((dead.status, dead.attempts, dead.finished_at), (Dead, 10, Some(world.now())));
        assert_eq!(dead.last_error.as_deref(), Some("attempt 10"));
        world.advance(days(1));
        assert_eq!(world.lease(1), []);
    }

    fn a_lapse_on_the_last_attempt_makes_a_message_dead_as_of_that_instant(world: &World) {
        world.configure(json!({"max_attempts": 2}));
        let id = world.send(message("work"));
        world.lease_one();
        world.advance(secs(30));
        let last = world.lease_one();

        world.advance(hours(1));

        let dead = world.show(id);
        assert_eq!((dead.status, dead.attempts, dead.finished_at), (Dead, 2, last.leased_until));
        assert_eq!(dead.last_error.as_deref(), Some("lease expired"));
        assert_eq!(world.counts(), counts([(Dead, 1)]));
    }

    fn a_release_gives_back_even_the_last_attempt(world: &World) {
        world.configure(json!({"max_attempts": 1}));
        let id = world.send(message("work"));
        let untouched = world.show(id);

        for _ in 0..3 {
            world.release(&world.lease_one()).unwrap();
            assert_eq!(world.show(id), untouched);
        }
    }

    fn a_release_may_hide_its_message_for_a_while(world: &World) {
        let id = world.send(message("work"));

        world.settle(json!({"release": [{"token": token(&world.lease_one()), "after": "5m"}]})).unwrap();

        let snoozed = world.show(id);
        assert_eq!((snoozed.status, snoozed.attempts), (Scheduled, 0));
        assert_eq!(snoozed.visible_after, Some(world.advance(minutes(5))));
        assert_eq!(world.lease_one().attempts, 1);
    }

    fn a_worker_may_give_up_with_attempts_left(world: &World) {
        let id = world.send(message("unreadable"));

        world.dead_letter(&world.lease_one(), "cannot be decoded").unwrap();

        let dead = world.show(id);
        assert_eq!((dead.status, dead.attempts, dead.finished_at), (Dead, 1, Some(world.now())));
        assert_eq!(dead.last_error.as_deref(), Some("cannot be decoded"));
    }

    fn a_lowered_max_attempts_applies_at_the_next_failure(world: &World) {
        let id = world.send(message("work"));
        world.fail(&world.lease_one(), "first").unwrap();
        world.advance(secs(2));
        let second = world.lease_one();

        world.configure(json!({"max_attempts": 1}));
        world.fail(&second, "second").unwrap();

        assert_eq!(world.status(id), Dead);
    }
);
