//! A delayed message is stored at once, and hidden only from leases.

use crate::contract::prelude::*;

scenarios!(
    fn a_message_without_a_time_is_ready_at_once(world: &World) {
        let sent = world.try_send([message("hello").header("tenant-id", "7")]).unwrap()[0];
        assert_eq!((sent.outcome, sent.visible_after), (Outcome::Created, None));

        let expected = json!({
            "id": sent.id, "queue": "mail", "status": "ready", "payload": "hello", "headers": {"tenant-id": "7"},
            "created_at": world.now(), "attempts": 0,
        });
        assert_eq!(json!(world.show(sent.id)), expected);
        assert_eq!(world.lease_one().id, sent.id);
    }

    fn a_delayed_message_is_pending_throughout_and_leased_at_exactly_its_time(world: &World) {
        let id = world.send(message("later").after(hours(1)));

        for step in [Interval::ZERO, minutes(30), almost(minutes(30))] {
            world.advance(step);
            assert_eq!(world.lease(1), []);
            assert_eq!(world.status(id), Scheduled);
            assert_eq!(world.counts(), counts([(Scheduled, 1)]));
            assert_eq!(ids(&world.list(json!({"status": "pending"}))), [id]);
        }

        world.advance(TICK);
        assert_eq!(world.status(id), Ready);
        assert_eq!(world.counts(), counts([(Ready, 1)]));
        world.complete(&world.lease_one()).unwrap();
        assert_eq!(world.lease(1), []);
        assert_eq!(world.counts(), counts([(Completed, 1)]));
    }

    fn both_kinds_of_queue_keep_exact_times_across_a_reopening(world: &World) {
        let now = world.now();
        let at = now + days(3) + TICK;
        for kind in ["inbox", "outbox"] {
            let queue = world.on(kind);
            queue.configure(json!({"kind": kind}));
            let sent = queue.try_send([message("at").at(at), message("after").after(minutes(5))]).unwrap();
            assert_eq!([sent[0].visible_after, sent[1].visible_after], [Some(at), Some(now + minutes(5))]);

            world.reopen();

            assert_eq!(json!(queue.info().unwrap().settings.kind), kind);
            assert_eq!(queue.show(sent[0].id).visible_after, Some(at));
            let after = queue.show(sent[1].id);
            assert_eq!((after.created_at, after.visible_after), (now, Some(now + minutes(5))));
        }

        for time in [now + minutes(5), at] {
            world.set_clock(time.saturating_sub(TICK));
            assert_eq!((world.on("inbox").lease(9), world.on("outbox").lease(9)), (vec![], vec![]));
            world.set_clock(time);
            for queue in [world.on("inbox"), world.on("outbox")] {
                let leased = queue.lease_one();
                assert_eq!(leased.visible_after, Some(time));
                queue.complete(&leased).unwrap();
            }
        }
    }

    fn only_the_stores_clock_decides(world: &World) {
        let callers_time = world.now();
        let stores_time = callers_time.saturating_sub(days(3650));
        world.set_clock(stores_time);

        let by_instant = world.send(message("the caller's now").at(callers_time));
        let by_delay = world.send(message("in a minute").after(minutes(1)));
        assert_eq!(world.show(by_delay).visible_after, Some(stores_time + minutes(1)));
        assert_eq!(world.lease(9), []);

        world.advance(minutes(1));
        assert_eq!(ids(&world.lease(9)), [by_delay]);
        assert_eq!(world.status(by_instant), Scheduled);
    }

    fn a_delay_longer_than_the_lease_gives_one_delivery(world: &World) {
        world.configure(json!({"lease": "1h"}));
        world.send(message("later").after(hours(6)));

        let mut deliveries = Vec::new();
        for hour in 1..=12 {
            world.advance(hours(1));
            for leased in world.at_once(2, |_| world.lease(1)).concat() {
                deliveries.push((hour, leased.attempts));
                world.complete(&leased).unwrap();
            }
        }
        assert_eq!(deliveries, [(6, 1)]);
    }

    fn a_time_that_has_come_is_ready_at_once(world: &World) {
        let now = world.now();
        let times = [now, now.saturating_sub(days(400)), Time::from_micros(-1), Time::MIN];
        let mut sent = world.send_all(times.map(|time| message("due").at(time)));
        sent.push(world.send(message("no delay").after(Interval::ZERO)));

        assert_eq!(world.counts(), counts([(Ready, 5)]));
        let leased = world.lease(9);
        assert_eq!(ids(&leased), sent);
        let shown: Vec<_> = leased.iter().filter_map(|message| message.visible_after).collect();
        assert_eq!(shown, [&times[..], &[now]].concat());
    }

    fn a_message_added_at_the_instant_just_reached_is_delivered(world: &World) {
        let first = world.send(message("first").after(secs(10)));
        let instant = world.advance(secs(10));
        assert_eq!(world.lease_one().id, first);

        let second = world.send(message("second").at(instant));
        assert_eq!(world.lease_one().id, second);
    }

    fn a_sooner_message_sent_later_is_not_kept_waiting(world: &World) {
        world.send(message("next year").after(days(365)));
        world.send(message("at the end of time").at(Time::MAX));
        world.advance(secs(1));
        let soon = world.send(message("soon").after(secs(2)));
        let at_once = world.send(message("at once"));

        assert_eq!(ids(&world.lease(9)), [at_once]);
        world.advance(secs(2));
        assert_eq!(ids(&world.lease(9)), [soon]);
    }
);
