//! A lease holds a message for one worker, for a time.

use crate::contract::prelude::*;

scenarios!(
    fn a_lease_returns_the_whole_message_and_only_it_shows_the_token(world: &World) {
        let id = world.send(message("work").key(key("k")).header("tenant-id", "7"));
        let created_at = world.now();
        let now = world.advance(secs(1));

        let mut leased = world.lease_one();

        let expected = json!({
            "id": id, "queue": "mail", "status": "leased", "payload": "work", "headers": {"tenant-id": "7"}, "key": "k",
            "created_at": created_at, "attempts": 1, "token": token(&leased), "leased_until": now + secs(30),
        });
        assert_eq!(json!(leased), expected);
        leased.token = None;
        assert_eq!(world.show(id), leased);
        assert_eq!(world.list(json!({})), [leased]);
        assert_eq!(world.counts(), counts([(Leased, 1)]));
    }

    fn a_lease_takes_one_message_by_default(world: &World) {
        let sent = world.send_all(numbered(3));

        assert_eq!(ids(&world.try_lease(json!({})).unwrap()), sent[..1]);
    }

    fn a_lease_lasts_as_long_as_the_worker_or_else_the_queue_says(world: &World) {
        world.configure(json!({"lease": "5m"}));
        world.send_all(numbered(2));
        let now = world.now();

        assert_eq!(world.lease_one().leased_until, Some(now + minutes(5)));
        assert_eq!(world.lease_for(secs(7)).leased_until, Some(now + secs(7)));
    }

    fn leasing_from_a_missing_queue_finds_nothing_and_creates_nothing(world: &World) {
        assert_eq!(world.lease(10), []);

        assert_eq!(refusal(world.info()), Code::NotFound);
    }

    fn a_lease_lapses_at_exactly_its_end_and_the_message_is_ready_at_once(world: &World) {
        let id = world.send(message("work"));
        world.lease_for(secs(10));

        world.advance(almost(secs(10)));
        assert_eq!(world.lease(1), []);
        assert_eq!(world.status(id), Leased);

        world.advance(TICK);
        let lapsed = world.show(id);
        assert_eq!((lapsed.status, lapsed.attempts), (Ready, 1));
        assert_eq!((lapsed.leased_until, lapsed.visible_after, lapsed.last_error), (None, None, None));
        assert_eq!(world.counts(), counts([(Ready, 1)]));
        assert_eq!(world.lease_one().attempts, 2);
    }

    fn completing_finishes_a_message_for_good(world: &World) {
        let id = world.send(message("work"));
        let leased = world.lease_one();
        let now = world.advance(secs(3));

        world.complete(&leased).unwrap();
        world.advance(hours(1));

        let done = world.show(id);
        assert_eq!((done.status, done.attempts, done.finished_at, done.leased_until), (Completed, 1, Some(now), None));
        assert_eq!(done.payload, Some(payload("work")));
        assert_eq!(world.lease(1), []);
    }

    fn extending_counts_from_now_and_may_shorten_a_lease(world: &World) {
        let id = world.send(message("work"));
        let leased = world.lease_for(minutes(10));
        let now = world.advance(secs(5));

        world.extend(&leased, hours(1)).unwrap();
        assert_eq!(world.show(id).leased_until, Some(now + hours(1)));
        world.extend(&leased, secs(2)).unwrap();
        assert_eq!(world.show(id).leased_until, Some(now + secs(2)));

        world.advance(secs(2));
        assert_eq!(world.status(id), Ready);
    }

    fn a_worker_that_extends_keeps_its_message_for_ten_lease_lengths(world: &World) {
        let id = world.send(message("slow"));
        let leased = world.lease_for(secs(30));

        for _ in 0..15 {
            world.advance(secs(20));
            assert_eq!(world.lease(1), []);
            world.extend(&leased, secs(30)).unwrap();
        }

        world.complete(&leased).unwrap();
        assert_eq!(world.show(id).attempts, 1);
    }

    fn each_message_of_one_lease_has_its_own_fate(world: &World) {
        let sent = world.send_all(numbered(6));
        let tokens: Vec<_> = world.lease(6).iter().map(token).collect();

        let stale = world.settle(json!({
            "complete": [tokens[0]],
            "fail": [{"token": tokens[1], "error": "later", "after": "1h"}],
            "extend": [{"token": tokens[2], "lease": "1h"}],
            "release": [{"token": tokens[3]}],
            "dead_letter": [{"token": tokens[4]}],
        }));
        assert_eq!(stale, Ok(vec![]));
        let statuses = || sent.iter().map(|id| world.status(*id)).collect::<Vec<_>>();
        assert_eq!(statuses(), [Completed, Scheduled, Leased, Ready, Dead, Leased]);

        world.advance(secs(30));
        assert_eq!(statuses(), [Completed, Scheduled, Leased, Ready, Dead, Ready]);
    }

    fn leases_and_their_tokens_survive_a_reopening(world: &World) {
        let sent = world.send_all(numbered(3));
        let leased = world.lease(3);
        world.extend(&leased[1], minutes(1)).unwrap();

        world.reopen();

        assert_eq!(world.lease(3), []);
        world.complete(&leased[0]).unwrap();
        world.advance(secs(30));
        assert_eq!(ids(&world.lease(3)), [sent[2]]);
        world.complete(&leased[1]).unwrap();
    }
);
