//! Calls that race act as if they came one after another.

use std::collections::HashSet;

use crate::contract::prelude::*;

scenarios!(
    fn two_workers_who_lease_four_of_eight_get_different_messages(world: &World) {
        for _ in 0..10 {
            let sent: HashSet<_> = world.send_all(numbered(8)).into_iter().collect();

            let leased = world.at_once(2, |_| world.lease(4)).concat();

            assert_eq!(ids(&leased).into_iter().collect::<HashSet<_>>(), sent);
        }
    }

    fn racing_senders_and_waiting_workers_deliver_each_message_once(world: &World) {
        let mut handled = world.at_once(8, |thread| {
            let mut handled = Vec::new();
            while handled.len() < 100 {
                if thread < 4 {
                    handled.extend(world.send_all(numbered(5)));
                } else {
                    let leased = world.try_lease(json!({"max": 7.min(100 - handled.len()), "wait": "60s"})).unwrap();
                    assert!(!leased.is_empty(), "a worker was not woken");
                    world.settle_all("complete", &leased);
                    handled.extend(ids(&leased));
                }
            }
            handled
        });

        let (mut leased, mut sent) = (handled.split_off(4).concat(), handled.concat());
        leased.sort();
        sent.sort();
        assert_eq!(leased, sent);
        assert_eq!(world.counts(), counts([(Completed, 400)]));
    }

    fn racing_sends_of_one_key_create_one_message(world: &World) {
        let sent = world.at_once(8, |_| world.try_send([message("same").key(key("k"))]).unwrap()[0]);

        assert_eq!(sent.iter().filter(|sent| sent.outcome == Outcome::Created).count(), 1);
        assert!(sent.iter().all(|other| other.id == sent[0].id));
        assert_eq!(world.counts(), counts([(Ready, 1)]));
    }

    fn racing_repeats_of_one_request_have_one_effect(world: &World) {
        let sent = world.at_once(8, |_| world.under("once").send(message("work")));

        assert_eq!(sent, [sent[0]; 8]);
        assert_eq!(world.counts(), counts([(Ready, 1)]));
    }

    fn a_refused_send_harms_none_that_race_it(world: &World) {
        world.send(message("holder").key(key("k")));

        world.at_once(6, |thread| {
            let last = if thread % 2 == 0 { "holder" } else { "conflicting" };
            for _ in 0..10 {
                let sent = world.try_send(numbered(3).chain([message(last).key(key("k"))]));
                assert_eq!(sent.err().map(|error| error.code), (last != "holder").then_some(Code::KeyConflict));
            }
        });

        world.reopen();
        assert_eq!(world.counts(), counts([(Ready, 91)]));
        assert_eq!(world.lease_all().len(), 91);
    }

    fn a_cancellation_or_a_lease_wins_but_not_both(world: &World) {
        for _ in 0..20 {
            let id = world.send(message("work"));

            let won =
                world.at_once(2, |side| if side == 0 { world.cancel(id).is_ok() } else { world.lease(1).len() == 1 });

            assert_ne!(won[0], won[1]);
            assert_eq!(world.status(id), if won[0] { Cancelled } else { Leased });
        }
    }

    fn a_late_completion_or_a_new_lease_wins_but_not_both(world: &World) {
        for round in 0..20 {
            let queue = world.on(&round.to_string());
            queue.send(message("work"));
            let late = queue.lease_one();
            world.advance(secs(30));

            let won = world
                .at_once(2, |side| if side == 0 { queue.complete(&late).is_ok() } else { queue.lease(1).len() == 1 });

            assert_ne!(won[0], won[1]);
        }
    }

    fn a_message_sent_while_the_clock_reaches_its_time_is_delivered(world: &World) {
        for _ in 0..20 {
            let due = world.now() + secs(1);
            world.send(message("before").at(due));

            world.at_once(
                2,
                |side| if side == 0 { world.set_clock(due) } else { _ = world.send(message("during").at(due)) },
            );

            let leased = world.lease(9);
            assert_eq!(leased.len(), 2);
            world.settle_all("complete", &leased);
        }
    }

    fn a_reader_never_sees_half_a_send(world: &World) {
        world.configure(json!({}));

        world.at_once(3, |thread| {
            for _ in 0..10 {
                match thread {
                    0 => drop(world.send_all(numbered(90))),
                    1 => assert_eq!(world.counts().ready % 90, 0),
                    _ => assert_eq!(world.list(json!({})).len() % 90, 0),
                }
            }
        });
    }
);
