//! Which occurrences are sent, through clock changes, downtime and blocks.

use crate::contract::prelude::*;

fn beats(start: Time, interval: Interval, numbers: impl IntoIterator<Item = u64>) -> Vec<Time> {
    numbers.into_iter().map(|number| start + Interval::from_micros(number * interval.as_micros())).collect()
}

scenarios!(
    fn a_repeated_local_time_runs_the_first_time_only(world: &World) {
        let nightly = json!({"cron": "30 2 * * *", "time_zone": "Europe/Berlin", "missed": "all"});
        world.set_clock(instant("2024-10-27T00:00:00Z"));
        world.put_schedule("before", nightly.clone());
        world.pass(minutes(70));
        assert_eq!(world.put_schedule("during", nightly).next[0], instant("2024-10-28T01:30:00Z"));
        world.pass(hours(12));
        assert_eq!(world.occurrences(), [instant("2024-10-27T00:30:00Z")]);
    }

    fn a_skipped_local_time_runs_at_the_end_of_the_gap_and_an_hourly_one_keeps_its_beat(world: &World) {
        let (start, hourly) = (instant("2024-03-30T23:30:00Z"), world.on("hourly"));
        world.set_clock(start);
        world.put_schedule("nightly", json!({"cron": "30 2 * * *", "time_zone": "Europe/Berlin", "missed": "all"}));
        hourly.put_schedule("hourly", json!({"cron": "30 * * * *", "time_zone": "Europe/Berlin", "missed": "all"}));
        world.pass(hours(4));
        assert_eq!(world.occurrences(), [instant("2024-03-31T01:00:00Z")]);
        assert_eq!(hourly.occurrences(), beats(start, hours(1), 1..=4));
    }

    fn a_restart_after_the_days_run_sends_nothing_until_the_next_day(world: &World) {
        let nine = instant("2030-01-04T08:00:00Z");
        world.set_clock(nine.saturating_sub(hours(1)));
        world.put_schedule("daily", json!({"cron": "0 9 * * *", "time_zone": "Europe/Paris"}));
        world.pass(minutes(81));
        world.reopen();
        world.pass(almost(minutes(24 * 60 - 21)));
        assert_eq!(world.occurrences(), [nine]);
        world.pass(TICK);
        assert_eq!(world.occurrences(), [nine, nine + days(1)]);
    }

    fn after_downtime_latest_sends_the_newest_and_all_sends_each(world: &World) {
        let (start, each) = (world.now(), world.on("each"));
        world.put_schedule("newest", json!({"every": "1s"}));
        each.put_schedule("each", json!({"every": "1s", "missed": "all"}));
        world.pass(almost(secs(1201)));
        assert_eq!(world.occurrences(), [start + secs(1200)]);
        assert_eq!(each.occurrences(), beats(start, secs(1), 1..=1200));
    }

    fn making_up_takes_bounded_steps_that_let_a_saga_by(world: &World) {
        world.with_sweep(|| {
            world.put_schedule("a", json!({"every": "1s", "missed": "all"}));
            world.put_schedule("b", json!({"every": "1s", "missed": "all", "payload": "x".repeat(500_000)}));
            world.start_saga("a", hours(1));
            world.advance(days(365));
            assert_eq!(world.expire(&world.due()[..2]), [Firing::Occurred(500), Firing::Occurred(9)]);
            assert_eq!(world.expire(&world.due()[..1]), [Firing::TimedOut]);
        });
    }

    fn two_jobs_for_one_occurrence_send_it_once_with_the_latest_payload(world: &World) {
        world.with_sweep(|| {
            world.put_schedule("tick", json!({"every": "1m"}));
            world.advance(minutes(1));
            let twice = [world.due(), world.due()].concat();
            world.put_schedule("tick", json!({"every": "1m", "payload": "changed"}));
            let mut outcomes = world.at_once(4, |_| world.expire(&twice)).concat();
            outcomes.retain(|&outcome| outcome != Firing::Unchanged);
            assert_eq!((outcomes, world.lease_one().payload), (vec![Firing::Occurred(1)], Some(payload("changed"))));
        });
    }

    fn skip_sends_nothing_while_the_previous_message_is_pending_or_leased(world: &World) {
        let start = world.now();
        world.put_schedule("tick", json!({"every": "10s", "overlap": "skip", "missed": "all"}));
        (0..2).for_each(|_| world.pass(secs(10)));
        let leased = world.lease_one();
        world.pass(secs(10));
        world.complete(&leased).unwrap();
        world.pass(secs(10));
        world.dead_letter(&world.lease_one(), "given up").unwrap();
        world.pass(secs(10));
        assert_eq!(world.occurrences(), beats(start, secs(10), [1, 4, 5]));
    }

    fn occurrences_in_a_group_run_one_at_a_time_in_order(world: &World) {
        let start = world.now();
        world.put_schedule("tick", json!({"every": "1m", "missed": "all", "group": "g"}));
        world.pass(minutes(3));
        for due in beats(start, minutes(1), 1..=3) {
            let [leased] = world.lease_all().try_into().unwrap();
            assert_eq!(leased.headers["schedule-occurrence"], due.to_string());
            world.complete(&leased).unwrap();
        }
    }

    fn a_clock_that_goes_back_repeats_no_occurrence(world: &World) {
        let start = world.now();
        let fields = json!({"every": "1m", "start": start, "missed": "all"});
        world.put_schedule("tick", fields.clone());
        world.pass(minutes(2));
        world.set_clock(start);
        world.pass(minutes(1));
        assert_eq!(world.schedule("tick").next[0], start + minutes(3));

        world.delete_schedule("tick").unwrap();
        world.put_schedule("tick", fields);
        world.pass(minutes(2));
        assert_eq!(world.occurrences(), beats(start, minutes(1), 0..=3));
    }

    fn a_schedule_waits_for_its_creators_right_or_for_a_new_creator(world: &World) {
        let (start, grants) = (world.now(), ["schedule:*", "send:mail"]);
        world.as_principal("shop", &grants).put_schedule("tick", json!({"every": "1m"}));
        world.set_grants("shop", &["schedule:*"]).unwrap();
        (0..2).for_each(|_| world.pass(minutes(1)));
        assert_eq!((world.schedule("tick").blocked, world.occurrences()), (Some(Blocked::CreatorForbidden), vec![]));

        world.set_grants("shop", &grants).unwrap();
        world.pass(Interval::ZERO);
        assert_eq!((world.schedule("tick").blocked, world.occurrences()), (None, vec![start + minutes(2)]));

        world.delete_principal("shop").unwrap();
        world.pass(minutes(1));
        let adopted = world.put_schedule("tick", json!({"every": "1m"}));
        assert_eq!((adopted.creator.as_str(), adopted.blocked), ("admin", None));
        world.pass(Interval::ZERO);
        assert_eq!(world.occurrences(), beats(start, minutes(1), [2, 3]));
    }

    fn a_schedule_and_a_saga_take_turns_at_a_full_queue(world: &World) {
        let start = world.now();
        world.configure(json!({"max_pending": 1}));
        world.put_schedule("tick", json!({"every": "10s", "missed": "all"}));
        world.start_saga("order", secs(25));
        [20, 5, 5].into_iter().for_each(|seconds| world.pass(secs(seconds)));
        assert_eq!(world.schedule("tick").blocked, Some(Blocked::QueueFull));

        let take = |_| {
            let leased = world.lease_one();
            world.pass(Interval::ZERO);
            leased.payload.unwrap()
        };
        assert_eq!([(); 4].map(take), ["tick", "tick", "order", "tick"].map(payload));
        assert_eq!((world.schedule("tick").blocked, world.occurrences()), (None, beats(start, secs(10), 1..=3)));
    }

    fn a_blocked_schedule_that_is_paused_or_deleted_gives_up_its_place(world: &World) {
        world.configure(json!({"max_pending": 1}));
        world.send(message("in the way"));
        for name in ["deleted", "paused"] {
            world.put_schedule(name, json!({"every": "1m"}));
        }
        world.pass(minutes(1));
        world.delete_schedule("deleted").unwrap();
        assert_eq!(world.put_schedule("paused", json!({"every": "1m", "paused": true})).blocked, None);
        world.lease_one();
        world.send(message("there is room"));
        world.pass(secs(1));
        assert_eq!(world.occurrences(), []);
    }

    fn skip_goes_on_once_the_queue_of_its_previous_message_is_deleted(world: &World) {
        let (start, other) = (world.now(), world.on("other"));
        world.put_schedule("tick", json!({"every": "10s", "overlap": "skip"}));
        other.put_schedule("tock", json!({"every": "10s", "overlap": "skip"}));
        world.pass(secs(10));
        world.purge(json!({"all": true})).unwrap();
        world.delete_queue().unwrap();

        world.pass(secs(10));

        assert_eq!((world.occurrences(), other.occurrences()), (vec![start + secs(20)], vec![start + secs(10)]));
    }

    fn a_schedule_waits_a_minute_for_a_leader_that_knows_its_zone(world: &World) {
        world.with_sweep(|| {
            let first = world.put_schedule("daily", json!({"cron": "@daily", "time_zone": "Asia/Tokyo"})).next[0];
            world.set_clock(first);
            let due = world.due();
            let request = Request::new(Caller::Creator(due[0].creator), Command::SendOccurrences(due), None).unwrap();
            let mut without_zones = json!(request);
            without_zones["zones"] = json!({});
            let request = serde_json::from_str(&without_zones.to_string()).unwrap();

            let fired = world.on_store(async |store| store.execute(request).await).and_then(Fired::try_from);

            assert_eq!(fired.unwrap().outcomes, [Firing::UnknownZone]);
            world.pass(almost(minutes(1)));
            assert_eq!(world.occurrences(), []);
            world.pass(TICK);
            assert_eq!(world.occurrences(), [first]);
        });
    }
);
