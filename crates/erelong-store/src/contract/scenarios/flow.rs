//! `max_leased` and `rate` hold over all workers, and a waiting lease passes as soon as they let it.

use crate::contract::prelude::*;

scenarios!(
    fn max_leased_caps_the_live_leases(world: &World) {
        world.configure(json!({"max_leased": 3}));
        world.send_all(numbered(10));

        let leased = [world.lease(2), world.lease(2), world.lease(2)];
        assert_eq!(leased.each_ref().map(Vec::len), [2, 1, 0]);
        world.reopen();
        assert_eq!(world.lease(10), []);

        world.complete(&leased[1][0]).unwrap();
        assert_eq!(world.lease(10).len(), 1);
        world.advance(secs(30));
        assert_eq!(world.lease(10).len(), 3);
    }

    fn racing_workers_share_each_limit(world: &World) {
        for (queue, limit) in [("a", json!({"max_leased": 5})), ("b", json!({"rate": {"limit": 5, "per": "1s"}}))] {
            let world = world.on(queue);
            world.configure(limit);
            world.send_all(numbered(20));

            assert_eq!(world.at_once(8, |_| world.lease(2).len()).iter().sum::<usize>(), 5);
        }
    }

    fn a_paused_queue_takes_sends_and_settlements_and_wakes_its_waiters_when_resumed(world: &World) {
        world.send(message("running"));
        let running = world.lease_one();
        world.configure(json!({"max_leased": 0}));
        let waiters = [world.wait(), world.wait()];

        world.send_all(numbered(2));
        world.extend(&running, hours(2)).unwrap();
        world.advance(hours(1));
        world.complete(&running).unwrap();
        assert!(waiters.iter().all(|waiter| waiter.is_waiting()));

        world.configure(json!({"max_leased": null}));
        let [one, other] = waiters.map(|waiter| waiter.message().id);
        assert_ne!(one, other);
    }

    fn a_waiter_gets_the_place_that_a_settlement_a_cancel_or_a_lapse_frees(world: &World) {
        world.configure(json!({"max_leased": 1}));
        world.send_all(numbered(5));
        let endings: [&dyn Fn(&Message); 4] = [
            &|leased| world.complete(leased).unwrap(),
            &|leased| world.fail(leased, "later").unwrap(),
            &|leased| drop(world.force_cancel(leased.id).unwrap()),
            &|_| _ = world.advance(secs(30)),
        ];

        let mut leased = world.lease_one();
        for end in endings {
            let waiter = world.wait();
            end(&leased);
            leased = waiter.message();
            assert_eq!(world.counts().leased, 1);
        }
    }

    fn a_lease_that_ran_out_is_extended_only_if_there_is_a_place(world: &World) {
        world.configure(json!({"max_leased": 2}));
        world.send_all(numbered(2));
        let slow = world.lease(2);
        world.advance(secs(30));
        world.configure(json!({"max_leased": 1}));

        assert_eq!(world.extend(&slow[0], secs(30)), Ok(()));
        assert_eq!(world.extend(&slow[1], secs(30)), Err(Code::StaleLease));
        assert_eq!(world.extend(&slow[0], secs(60)), Ok(()));

        let swap = json!({"complete": [token(&slow[0])], "extend": [{"token": token(&slow[1]), "lease": "30s"}]});
        assert_eq!(world.settle(swap), Ok(vec![]));
        assert_eq!(world.counts(), counts([(Completed, 1), (Leased, 1)]));
    }

    fn a_rate_holds_in_every_window_and_saves_nothing_up(world: &World) {
        world.configure(json!({"rate": {"limit": 5, "per": "10s"}, "lease": "12h"}));
        world.send_all(numbered(30));
        assert_eq!(world.lease(2).len(), 2);
        world.advance(secs(4));
        assert_eq!(world.lease(10).len(), 3);
        world.reopen();

        for (pause, allowed) in [(almost(secs(6)), 0), (TICK, 2), (almost(secs(4)), 0), (TICK, 3), (hours(1), 5)] {
            world.advance(pause);
            assert_eq!(world.lease(10).len(), allowed);
        }
    }

    fn a_retry_or_a_release_counts_against_the_rate_and_an_empty_lease_does_not(world: &World) {
        world.configure(json!({"rate": {"limit": 2, "per": "1m"}}));
        assert_eq!(world.lease(10), []);
        world.send(message("work"));

        world.release(&world.lease_one()).unwrap();
        world.settle(json!({"fail": [{"token": token(&world.lease_one()), "after": "0s"}]})).unwrap();

        assert_eq!((world.lease(10), world.counts().ready), (vec![], 1));
    }

    fn a_waiter_is_woken_when_the_rate_lets_it_through_and_not_before(world: &World) {
        world.configure(json!({"rate": {"limit": 1, "per": "10s"}, "lease": "1h"}));
        let sent = world.send_all(numbered(4));
        world.lease_one();

        for &next in &sent[1..3] {
            let waiter = world.wait();
            world.advance(almost(secs(10)));
            assert!(waiter.is_waiting());
            world.advance(TICK);
            assert_eq!(waiter.message().id, next);
        }

        let waiter = world.wait();
        world.configure(json!({"rate": {"limit": 2, "per": "10s"}}));
        assert_eq!(waiter.message().id, sent[3]);
    }

    fn after_the_clock_goes_back_a_rate_blocks_for_one_window_at_most(world: &World) {
        world.configure(json!({"rate": {"limit": 1, "per": "10s"}}));
        let sent = world.send_all(numbered(2));
        world.lease_one();

        world.set_clock(world.now().saturating_sub(days(1)));
        let waiter = world.wait();
        assert_eq!(world.lease(1), []);
        world.advance(secs(10));

        assert_eq!(waiter.message().id, sent[1]);
    }

    fn limits_are_shown_restored_and_checked(world: &World) {
        let limits = |info: QueueInfo| (info.settings.max_leased, info.settings.rate);
        let set = world.configure(json!({"max_leased": 4, "rate": {"limit": 9, "per": "1m"}}));
        assert_eq!(limits(set), (Some(4), Some(Rate { limit: 9, per: minutes(1) })));

        for rate in
            [json!({"limit": 0, "per": "1s"}), json!({"limit": 1, "per": "0s"}), json!({"limit": 1}), json!([1, "1s"])]
        {
            let error = world.try_configure(json!({"rate": rate})).unwrap_err();
            assert!(error.code == Code::InvalidRequest && error.detail.contains("rate"), "{error}");
        }
        assert_eq!(refusal(world.try_configure(json!({"max_leased": -1}))), Code::InvalidRequest);

        assert_eq!(limits(world.configure(json!({"max_leased": null, "rate": null}))), (None, None));
    }
);
