//! Completed and cancelled messages go `keep_finished` after they finish, and nothing else goes unasked.

use crate::contract::prelude::*;

scenarios!(
    fn retention_counts_from_finishing_and_ends_at_exactly_its_length(world: &World) {
        let sent = world.send_all(numbered(2));
        world.advance(days(30));
        world.complete(&world.lease_one()).unwrap();
        world.cancel(sent[1]).unwrap();
        world.reopen();

        world.advance(almost(hours(24)));
        assert_eq!(world.counts(), counts([(Completed, 1), (Cancelled, 1)]));
        assert_eq!(ids(&world.list(json!({}))), sent);

        world.advance(TICK);
        assert_eq!(world.counts(), counts([]));
        assert_eq!(world.list(json!({})), []);
        assert_eq!(refusal(world.try_show(sent[0])), Code::NotFound);
    }

    fn pending_and_dead_messages_stay_for_years(world: &World) {
        let by_status = world.put_one_of_each();

        world.advance(days(3650));
        world.reopen();

        assert_eq!(ids(&world.list(json!({}))), [Scheduled, Leased, Dead, Ready].map(|status| by_status[status]));
        assert_eq!(world.show(key("dead")).payload, Some(payload("dead")));
    }

    fn messages_of_one_send_go_each_at_its_own_time(world: &World) {
        world.configure(json!({"keep_finished": "1m", "lease": "1h"}));
        let sent = world.send_all(numbered(3));
        let leased = world.lease(3);
        for index in [2, 0, 1] {
            world.complete(&leased[index]).unwrap();
            world.advance(secs(10));
        }

        world.advance(secs(30));
        assert_eq!(ids(&world.list(json!({}))), sent[..2]);
        world.advance(secs(10));
        assert_eq!(ids(&world.list(json!({}))), [sent[1]]);
        world.advance(secs(10));
        assert_eq!(world.list(json!({})), []);
    }

    fn removal_frees_the_key_and_never_the_id(world: &World) {
        let old = world.put(Completed, message("old").key(key("k")));

        world.advance(hours(24));
        world.reopen();

        assert_ne!(world.send(message("new").key(key("k"))), old);
        assert_eq!(refusal(world.try_show(old)), Code::NotFound);
    }

    fn the_current_setting_decides_for_messages_that_finished_before(world: &World) {
        world.configure(json!({"keep_finished": "1m"}));
        let id = world.put(Completed, message("done"));

        world.configure(json!({"keep_finished": "7 days"}));
        world.advance(days(2));
        assert_eq!(world.status(id), Completed);

        world.configure(json!({"keep_finished": "2 days"}));
        world.advance(Interval::ZERO);
        assert_eq!(refusal(world.try_show(id)), Code::NotFound);
    }

    fn a_queue_may_keep_nothing(world: &World) {
        world.configure(json!({"keep_finished": "0s"}));
        let sent = world.send_all(numbered(2));

        world.complete(&world.lease_one()).unwrap();
        assert_eq!(world.cancel(sent[1]).unwrap().status, Cancelled);
        world.advance(Interval::ZERO);

        assert_eq!(world.counts(), counts([]));
    }

    fn a_redriven_message_is_kept_from_its_second_finish(world: &World) {
        let id = world.put(Dead, message("work"));
        world.advance(hours(23));
        world.redrive(json!({"all": true})).unwrap();
        world.complete(&world.lease_one()).unwrap();

        world.advance(almost(hours(24)));

        assert_eq!(world.status(id), Completed);
    }
);
