//! The manual clock. Going back hides future messages, shortens leases, and undoes nothing else.

use std::time::SystemTime;

use crate::contract::prelude::*;

scenarios!(
    fn the_manual_time_starts_at_the_real_time_and_is_stored(world: &World) {
        let (start, real) = (world.now(), Time::from(SystemTime::now()));
        assert!(start.since(real).max(real.since(start)) < hours(1), "{start} is far from {real}");
        world.reopen();
        assert_eq!(world.now(), start);

        assert_eq!(world.advance(days(400)), start + days(400));
        world.set_clock(start + days(2));
        world.reopen();

        assert_eq!(world.now(), start + days(2));
    }

    fn the_clock_does_not_pass_the_year_9998(world: &World) {
        let now = world.now();

        let moved = world.execute::<Reply>(Command::MoveClock(ClockMove::Advance(days(3_000_000))));

        assert_eq!((refusal(moved), world.now()), (Code::InvalidRequest, now));
    }

    fn going_back_hides_a_message_that_had_become_ready(world: &World) {
        let start = world.now();
        let delayed = world.send(message("delayed").after(hours(1)));
        world.advance(hours(2));
        let immediate = world.send(message("has no time to wait for"));
        assert_eq!(world.counts(), counts([(Ready, 2)]));

        world.set_clock(start);

        assert_eq!(world.counts(), counts([(Scheduled, 1), (Ready, 1)]));
        assert_eq!(ids(&world.list(json!({"status": "scheduled"}))), [delayed]);
        assert_eq!(ids(&world.lease(9)), [immediate]);
        world.force_cancel(immediate).unwrap();
        world.reopen();
        world.advance(almost(hours(1)));
        assert_eq!(world.lease(9), []);
        world.advance(TICK);
        assert_eq!(ids(&world.lease(9)), [delayed]);
    }

    fn delays_lapses_and_retention_still_work_after_a_jump_forward_and_back(world: &World) {
        let start = world.now();
        world.put(Completed, message("removed by the jump"));
        world.send(message("due during the jump").after(days(300)));
        world.advance(days(365));
        world.set_clock(start);

        let id = world.send(message("soon").after(secs(10)));
        assert_eq!(world.lease(9), []);
        world.advance(secs(10));
        assert_eq!(ids(&world.lease(9)), [id]);
        world.advance(secs(30));
        world.complete(&world.lease_one()).unwrap();
        world.advance(hours(24));

        assert_eq!(world.counts(), counts([(Scheduled, 1)]));
    }

    fn going_back_leaves_no_lease_more_than_its_last_length_to_run(world: &World) {
        let start = world.now();
        let sent = world.send_all(numbered(2));
        world.advance(days(365));
        let leased = world.lease(2);
        world.extend(&leased[1], minutes(5)).unwrap();

        world.set_clock(start);
        world.reopen();

        assert_eq!(world.show(sent[0]).leased_until, Some(start + secs(30)));
        assert_eq!(world.show(sent[1]).leased_until, Some(start + minutes(5)));
        world.advance(secs(30));
        assert_eq!(ids(&world.lease(9)), [sent[0]]);
        world.complete(&leased[1]).unwrap();
    }

    fn a_small_step_back_does_not_lengthen_a_lease(world: &World) {
        let (start, id) = (world.now(), world.send(message("work")));
        let leased = world.lease_one();
        world.advance(secs(20));

        world.set_clock(start + secs(10));

        assert_eq!(world.show(id).leased_until, leased.leased_until);
    }

    fn a_message_leased_in_the_future_is_hidden_when_it_comes_back(world: &World) {
        let start = world.now();
        let sent = world.send_all(numbered(2).map(|message| message.after(hours(1))));
        world.advance(hours(1));
        let leased = world.lease(2);
        world.set_clock(start);

        world.release(&leased[0]).unwrap();
        world.advance(secs(30));

        assert_eq!(world.lease(9), []);
        assert_eq!(world.counts(), counts([(Scheduled, 2)]));
        world.set_clock(start + hours(1));
        assert_eq!(ids(&world.lease(9)), sent);
    }

    fn going_back_undoes_no_lapse_finish_or_removal(world: &World) {
        let start = world.now();
        world.put(Completed, message("removed"));
        world.put(Leased, message("lapsed"));
        world.advance(days(2));
        world.cancel(world.send(message("cancelled"))).unwrap();
        let before = world.list(json!({}));

        world.set_clock(start);

        assert_eq!(world.list(json!({})), before);
        assert_eq!(world.counts(), counts([(Ready, 1), (Cancelled, 1)]));
    }

    fn order_follows_creation_even_when_its_times_run_backwards(world: &World) {
        let first = world.send(message("first"));

        world.set_clock(world.now().saturating_sub(days(1)));
        let second = world.send(message("second"));

        assert_eq!(ids(&world.lease(9)), [first, second]);
    }
);
