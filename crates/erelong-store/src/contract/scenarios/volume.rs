//! The promises hold for more messages than a store handles in one step.

use crate::contract::prelude::*;

const MANY: usize = 10_000;

/// Messages due in each of the next `MANY` seconds, the first created last.
fn due_in_reverse() -> impl Iterator<Item = NewMessage> {
    numbered(MANY).zip((1..=MANY as u64).rev()).map(|(message, seconds)| message.after(secs(seconds)))
}

scenarios!(
    fn seventy_thousand_due_next_month_do_not_hold_up_one_due_soon(world: &World) {
        world.send_all(numbered(70_000).map(|message| message.after(days(30))));
        let soon = world.send(message("soon").after(secs(2)));
        let waiter = world.wait();

        world.advance(secs(2));

        assert_eq!(waiter.message().id, soon);
        assert_eq!(world.counts(), counts([(Scheduled, 70_000), (Leased, 1)]));
    }

    fn a_backlog_that_falls_due_at_once_is_leased_in_creation_order(world: &World) {
        let sent = world.send_all(due_in_reverse());
        world.reopen();

        world.advance(secs(MANY as u64));

        assert_eq!(world.counts(), counts([(Ready, MANY as u64)]));
        let leased = world.lease_all();
        assert_eq!(ids(&leased), sent);
        assert!(leased.into_iter().zip(numbered(MANY)).all(|(leased, sent)| leased.payload == Some(sent.body.payload)));
    }

    fn going_back_hides_a_whole_backlog(world: &World) {
        let (start, sent) = (world.now(), world.send_all(due_in_reverse()));
        world.advance(days(1));

        world.set_clock(start + secs(10));

        assert_eq!(world.counts(), counts([(Scheduled, MANY as u64 - 10), (Ready, 10)]));
        assert_eq!(ids(&world.lease_all()), sent[MANY - 10..]);
        world.advance(days(1));
        assert_eq!(world.counts(), counts([(Ready, MANY as u64)]));
    }

    fn many_leases_are_cut_and_lapse_together(world: &World) {
        let (start, sent) = (world.now(), world.send_all(numbered(MANY)));
        world.advance(days(1));
        world.lease_all();

        world.set_clock(start);
        world.advance(secs(30));

        assert_eq!(world.counts(), counts([(Ready, MANY as u64)]));
        assert_eq!(ids(&world.lease_all()), sent);
    }

    fn retention_removes_thousands_and_spares_the_dead_among_them(world: &World) {
        world.send_all(numbered(MANY).zip(0..).map(|(message, n)| message.key(key(&format!("k{n}")))));
        let mut leased = world.lease_all();
        let hopeless: Vec<_> = (0..MANY).step_by(100).rev().map(|index| leased.remove(index)).collect();
        world.settle_all("complete", &leased);
        world.settle_all("dead_letter", &hopeless);
        let dead = world.list(json!({"status": "dead"}));

        world.advance(hours(24));
        world.reopen();

        assert_eq!(world.counts(), counts([(Dead, 100)]));
        assert_eq!(world.list(json!({})), dead);
        assert_eq!(world.show(key("k9900")).payload, Some(payload("9900")));
        assert_eq!(refusal(world.try_show(key("k9999"))), Code::NotFound);
    }

    fn a_long_redrive_spreads_evenly_from_first_to_last(world: &World) {
        world.send_all(numbered(MANY));
        world.settle_all("dead_letter", &world.lease_all());
        let now = world.now();

        assert_eq!(world.redrive(json!({"all": true, "dry_run": true})), Ok(MANY as u64));
        assert_eq!(world.redrive(json!({"all": true, "spread": secs(MANY as u64)})), Ok(MANY as u64));

        for (redriven, seconds) in world.list(json!({})).iter().zip(0..) {
            assert_eq!(redriven.visible_after, Some(now + secs(seconds)));
        }
        assert_eq!(world.counts(), counts([(Scheduled, MANY as u64 - 1), (Ready, 1)]));
    }

    fn a_search_and_a_purge_find_a_few_among_thousands(world: &World) {
        let tag = |n: usize| if n.is_multiple_of(MANY - 1) { "rare" } else { "common" };
        let sent = world.send_all(due_in_reverse().zip(0..).map(|(message, n)| message.header("tag", tag(n))));
        let rare = [sent[0], sent[MANY - 1]];

        assert_eq!(ids(&world.list(json!({"header": "tag:rare"}))), rare);
        assert_eq!(world.purge(json!({"header": "tag:common"})), Ok(MANY as u64 - 2));

        world.advance(days(1));
        assert_eq!(ids(&world.lease_all()), rare);
    }

    fn a_queue_with_thousands_of_finished_messages_is_deleted_whole(world: &World) {
        world.send_all(numbered(MANY - 1).chain([message("last").key(key("k"))]));
        world.settle_all("complete", &world.lease_all());

        world.delete_queue().unwrap();
        let id = world.send(message("new").key(key("k")));
        world.reopen();

        assert_eq!(ids(&world.list(json!({}))), [id]);
        assert_eq!(world.counts(), counts([(Ready, 1)]));
    }

    fn one_move_of_the_clock_reaches_hundreds_of_queues(world: &World) {
        world.at_once(10, |thread| {
            for number in 0..30 {
                world.on(&format!("{thread}-{number}")).send(message("later").after(secs(1 + number)));
            }
        });
        world.reopen();

        world.advance(secs(30));

        let listed: Vec<_> = world.queues(100).iter().map(|queue| queue.counts).collect();
        assert_eq!(listed, [counts([(Ready, 1)]); 300]);
    }

    fn a_scattered_backlog_falls_due_bit_by_bit_with_none_early_or_late(world: &World) {
        // Runs of 50 share a time, and the runs fall due in no order: 77 and 500 have no common factor.
        let delay = |index: u64| secs(1 + index / 50 * 77 % 500);
        let sent = world.send_all(numbered(25_000).zip(0..).map(|(message, index)| message.after(delay(index))));

        for round in 0..10 {
            world.advance(secs(50));
            let is_due = |index| (secs(50 * round + 1)..=secs(50 * round + 50)).contains(&delay(index));
            let due: Vec<_> = sent.iter().zip(0..).filter_map(|(id, index)| is_due(index).then_some(*id)).collect();
            let leased = world.lease_all();
            assert_eq!(ids(&leased), due);
            world.settle_all("complete", &leased);
            if round == 6 {
                world.reopen();
            }
        }

        assert_eq!(world.counts(), counts([(Completed, 25_000)]));
        world.advance(hours(24));
        assert_eq!(world.counts(), counts([]));
    }

    fn over_a_thousand_receipts_end_together_and_going_back_revives_none(world: &World) {
        let start = world.now();
        let send_under_each_key = |text| {
            world.at_once(20, |thread| {
                for number in 0..60 {
                    world.under(&format!("{thread}-{number}")).send(message(text));
                }
            })
        };
        send_under_each_key("first");

        world.advance(hours(1));
        world.set_clock(start);
        send_under_each_key("another request");

        assert_eq!(world.counts(), counts([(Ready, 2400)]));
    }
);
