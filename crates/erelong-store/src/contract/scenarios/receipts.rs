//! For an hour, a write repeated under its idempotency key gets the first reply and has no second effect.

use crate::contract::prelude::*;

scenarios!(
    fn a_repeated_send_gets_the_first_reply_across_a_reopening(world: &World) {
        let send = || world.under("once").try_send(numbered(100).map(|message| message.after(minutes(10))));
        let first = send().unwrap();
        assert_eq!(send().unwrap(), first);

        world.advance(minutes(1));
        world.reopen();

        assert_eq!(send().unwrap(), first);
        assert_eq!(world.counts(), counts([(Scheduled, 100)]));
    }

    fn another_request_under_the_same_key_is_refused(world: &World) {
        let once = world.under("once");
        let id = once.send(message("first"));

        for other in [message("second"), message("first").after(secs(1)), message("first").header("a", "b")] {
            assert_eq!(refusal(once.try_send([other])), Code::IdempotencyMismatch);
        }
        assert_eq!(refusal(once.on("other").try_send([message("first")])), Code::IdempotencyMismatch);
        assert_eq!(refusal(once.cancel(id)), Code::IdempotencyMismatch);

        assert_eq!(once.send(message("first")), id);
        assert_eq!((world.counts(), world.queues(10).len()), (counts([(Ready, 1)]), 1));
    }

    fn the_same_request_under_another_key_is_applied(world: &World) {
        assert_ne!(world.under("once").send(message("same")), world.under("Once").send(message("same")));
    }

    fn a_receipt_lasts_exactly_an_hour_from_the_first_success(world: &World) {
        let send = || world.under("once").send(message("work"));
        let first = send();

        world.advance(almost(hours(1)));
        assert_eq!(send(), first);
        world.advance(TICK);
        let second = send();
        assert_ne!(second, first);

        world.advance(almost(hours(1)));
        assert_eq!(send(), second);
    }

    fn a_refusal_leaves_no_receipt(world: &World) {
        world.configure(json!({"max_pending": 1}));
        world.send(message("fills it"));
        assert_eq!(refusal(world.under("again").try_send([message("work")])), Code::QueueFull);
        assert_eq!(refusal(world.under("other").try_send([message("work")])), Code::QueueFull);

        world.configure(json!({"max_pending": null}));
        world.under("again").send(message("work"));
        world.under("other").send(message("another request"));

        assert_eq!(world.counts(), counts([(Ready, 3)]));
    }

    fn a_receipt_outlives_its_message_and_its_queue(world: &World) {
        let id = world.under("once").send(message("work"));
        world.purge(json!({"all": true})).unwrap();
        world.delete_queue().unwrap();

        assert_eq!(world.under("once").send(message("work")), id);

        assert_eq!(refusal(world.info()), Code::NotFound);
    }

    fn a_lease_ignores_the_key(world: &World) {
        let once = world.under("once");
        let sent = once.send_all(numbered(2));

        assert_eq!([once.lease_one().id, once.lease_one().id], sent[..]);
    }

    fn a_repeated_settlement_is_not_stale_and_uses_no_second_attempt(world: &World) {
        let id = world.send(message("work"));
        let first = world.lease_one();
        world.under("once").fail(&first, "no route").unwrap();
        world.advance(secs(2));
        world.lease_one();

        assert_eq!(world.under("once").fail(&first, "no route"), Ok(()));

        assert_eq!(world.status(id), Leased);
    }

    fn a_repeated_edit_spares_the_next_holder_of_the_key(world: &World) {
        let edit = || {
            let moved = world.under("move").reschedule(key("k"), Visibility::After(minutes(5))).unwrap();
            (moved, world.under("cancel").cancel(key("k")).unwrap())
        };
        world.send(NewMessage::new(Payload::json("[1970670598291982290, 1.0]").unwrap()).key(key("k")));
        let first = edit();
        let next = world.send(message("next").key(key("k")));
        world.reopen();

        assert_eq!(edit(), first);

        assert_eq!(world.status(next), Ready);
    }

    fn a_repeated_redrive_or_purge_spares_later_messages(world: &World) {
        let clean = || {
            let redriven = world.under("redrive").redrive(json!({"all": true}));
            (redriven, world.under("purge").purge(json!({"status": "ready"})))
        };
        world.put(Dead, message("first"));
        world.put(Dead, message("second"));
        assert_eq!(clean(), (Ok(2), Ok(2)));
        world.put(Dead, message("later"));
        world.put(Ready, message("later"));

        assert_eq!(clean(), (Ok(2), Ok(2)));

        assert_eq!(world.counts(), counts([(Ready, 1), (Dead, 1)]));
    }

    fn a_repeated_long_purge_reports_its_whole_count(world: &World) {
        world.send_all(numbered(10_000));
        let purge = || world.under("once").purge(json!({"all": true}));

        assert_eq!(world.at_once(2, |_| purge()), [Ok(10_000), Ok(10_000)]);
        world.send(message("later"));
        world.reopen();

        assert_eq!(purge(), Ok(10_000));
        assert_eq!(world.counts(), counts([(Ready, 1)]));
    }

    fn a_repeated_change_to_a_queue_does_not_undo_a_later_one(world: &World) {
        let change = || {
            let configured = world.under("configure").configure(json!({"max_attempts": 3}));
            (configured, world.under("delete").delete_queue().unwrap())
        };
        let first = change();
        let later = world.configure(json!({"max_attempts": 5}));

        assert_eq!(change(), first);

        assert_eq!(world.info(), Ok(later));
    }

    fn a_repeated_advance_moves_the_clock_once(world: &World) {
        for (name, interval) in [("short", minutes(1)), ("longer than a receipt lasts", days(1))] {
            let now = world.under(name).advance(interval);

            assert_eq!(world.under(name).advance(interval), now);

            assert_eq!(world.now(), now);
        }
    }

    fn the_longest_keys_are_told_apart_by_their_last_byte(world: &World) {
        let send = |last: char| world.under(&format!("{}{last}", "k".repeat(511))).send(message("work"));

        let sent = ['a', 'b'].map(send);

        assert_eq!(['a', 'b'].map(send), sent);
        assert_eq!(world.counts(), counts([(Ready, 2)]));
    }
);
