//! Creating, configuring, listing and deleting queues.

use crate::contract::prelude::*;

scenarios!(
    fn the_first_send_creates_a_queue_with_the_default_settings(world: &World) {
        assert_eq!(refusal(world.info()), Code::NotFound);

        world.send(message("first"));

        let expected = json!({
            "name": "mail",
            "settings": {
                "kind": "inbox", "lease": "30s", "max_attempts": 10, "keep_finished": "24h",
                "backoff": {"initial": "1s", "max": "1h", "factor": 2.0, "jitter": 0.2},
            },
            "counts": {
                "pending": 1, "scheduled": 0, "ready": 1, "held": 0,
                "leased": 0, "completed": 0, "dead": 0, "cancelled": 0,
            },
            "ready_since": world.now(),
        });
        assert_eq!(json!(world.info().unwrap()), expected);
    }

    fn ready_since_is_when_the_longest_waiting_message_fell_due(world: &World) {
        let (start, ready_since) = (world.now(), || world.info().unwrap().ready_since);
        world.send(message("sent first").after(minutes(5)));
        world.send(message("due first").after(minutes(2)));
        assert_eq!(ready_since(), None);

        world.advance(minutes(10));
        assert_eq!(ready_since(), Some(start + minutes(2)));

        assert_eq!(world.lease(2).len(), 2);
        assert_eq!(ready_since(), None);

        world.send(message("overdue when sent").at(start));
        assert_eq!(ready_since(), Some(start + minutes(10)));
    }

    fn no_other_call_creates_a_queue(world: &World) {
        assert_eq!(world.try_send([]), Ok(vec![]));
        assert_eq!(world.settle(json!({})), Ok(vec![]));
        assert_eq!(refusal(world.pages(&Selector::default(), 10)), Code::NotFound);
        assert_eq!(refusal(world.redrive(json!({"all": true}))), Code::NotFound);
        assert_eq!(refusal(world.purge(json!({"all": true}))), Code::NotFound);
        assert_eq!(refusal(world.delete_queue()), Code::NotFound);
        assert_eq!(refusal(world.try_configure(json!({"max_attempts": 0}))), Code::InvalidRequest);

        assert_eq!(world.queues(10), []);
    }

    fn a_change_touches_only_the_settings_given_and_null_restores_a_default(world: &World) {
        let mut expected = Settings::default();

        let created = world.configure(json!({"kind": "outbox", "max_pending": 5, "backoff": {"factor": 3}}));
        (expected.kind, expected.max_pending, expected.backoff.factor) = (QueueKind::Outbox, Some(5), 3.0);
        assert_eq!((created.settings, created.counts), (expected, counts([])));

        world.configure(json!({"lease": "2m", "backoff": {"max": "5m"}}));
        world.reopen();
        (expected.lease, expected.backoff.max) = (minutes(2), minutes(5));
        assert_eq!(world.info().unwrap().settings, expected);

        let restored = world.configure(json!({"max_pending": null, "backoff": {"factor": null}}));
        (expected.max_pending, expected.backoff.factor) = (None, 2.0);
        assert_eq!(restored.settings, expected);

        let restored = world.configure(json!({"kind": null, "lease": null, "backoff": null}));
        assert_eq!(restored.settings, Settings::default());
    }

    fn a_setting_that_means_for_ever_is_kept_and_read_back(world: &World) {
        let for_ever = "1000000w 7000000d 700000000h";
        let set = world.configure(json!({"keep_finished": for_ever, "backoff": {"max": for_ever}}));

        world.reopen();

        assert_eq!(world.info(), Ok(set));
    }

    fn a_bad_setting_refuses_the_whole_change(world: &World) {
        let before = world.configure(json!({"backoff": {"max": "1m"}}));

        for mut change in [
            json!({"lease": "0s"}),
            json!({"lease": "13h"}),
            json!({"max_attempts": 0}),
            json!({"max_pending": -1}),
            json!({"kind": "mailbox"}),
            json!({"backoff": {"initial": "2m"}}),
            json!({"backoff": {"factor": 0.5}}),
            json!({"backoff": {"jitter": 1.5}}),
            json!({"max_atempts": 3}),
        ] {
            change["keep_finished"] = json!("1m");
            assert_eq!(refusal(world.try_configure(change)), Code::InvalidRequest);
        }

        assert_eq!(world.info(), Ok(before));
    }

    fn counts_show_each_status(world: &World) {
        world.put_one_of_each();
        let expected = counts(Status::ALL.map(|status| (status, 1)));
        assert_eq!((world.counts(), world.counts().pending), (expected, 2));

        world.reopen();

        assert_eq!(world.counts(), expected);
        assert_eq!(world.queues(10), [world.info().unwrap()]);
    }

    fn a_send_that_would_pass_max_pending_stores_nothing(world: &World) {
        world.configure(json!({"max_pending": 3}));
        world.send_all([message("ready"), message("scheduled").after(hours(1))]);

        assert_eq!(refusal(world.try_send(numbered(2))), Code::QueueFull);
        world.send(message("the last that fits"));
        assert_eq!(refusal(world.try_send(numbered(1))), Code::QueueFull);

        world.lease_one();
        world.send(message("in the place of the leased one"));
        assert_eq!(world.counts(), counts([(Scheduled, 1), (Ready, 2), (Leased, 1)]));
    }

    fn a_full_queue_still_takes_retries_redrives_duplicates_and_replacements(world: &World) {
        world.configure(json!({"max_pending": 1}));
        world.put(Dead, message("dead"));
        world.send(message("retried"));
        let leased = world.lease_one();
        world.send(message("fills it").key(key("k")));

        world.fail(&leased, "again").unwrap();
        assert_eq!(world.redrive(json!({"all": true})), Ok(1));
        world.send(message("fills it").key(key("k")));
        world.send(message("new").key(key("k")).on_conflict(OnConflict::Replace));

        assert_eq!(world.counts().pending, 3);
    }

    fn queues_are_listed_by_name_in_pages(world: &World) {
        let longest = "z".repeat(128);
        let mut names = ["mail", "Mail", "mail.2", "mail-2", "mail_2", "0", &longest];
        for name in names {
            world.on(name).send(message(name));
        }
        names.sort_unstable();

        for limit in [1, 3, 7, 100] {
            let listed = world.queues(limit);
            assert_eq!(listed.iter().map(|queue| queue.name.as_str()).collect::<Vec<_>>(), names);
            assert!(listed.iter().all(|queue| queue.counts == counts([(Ready, 1)])));
        }
    }

    fn a_queue_with_unfinished_or_dead_messages_is_not_deleted(world: &World) {
        for status in [Scheduled, Ready, Leased, Dead] {
            let queue = world.on(&status.to_string());
            let id = queue.put(status, message("kept"));

            assert_eq!(refusal(queue.delete_queue()), Code::WrongStatus);

            assert_eq!(queue.status(id), status);
        }
    }

    fn a_queue_deleted_and_created_again_inherits_nothing(world: &World) {
        world.configure(json!({"max_attempts": 1}));
        world.send(message("old").key(key("k")));
        let old = world.lease_one();
        world.complete(&old).unwrap();
        world.put(Cancelled, message("cancelled"));

        assert_eq!(world.delete_queue().unwrap().name, world.queue());
        assert_eq!(refusal(world.info()), Code::NotFound);
        world.reopen();
        assert_eq!(world.queues(10), []);

        let new = world.send(message("new").key(key("k")));
        assert_eq!(world.info().unwrap().settings, Settings::default());
        assert_eq!(ids(&world.lease(9)), [new]);
        assert_eq!(refusal(world.try_show(old.id)), Code::NotFound);
        assert_eq!(world.complete(&old), Err(Code::StaleLease));
        world.advance(days(2));
        assert_eq!(ids(&world.list(json!({}))), [new]);
        assert_eq!(world.show(key("k")).id, new);
    }
);
