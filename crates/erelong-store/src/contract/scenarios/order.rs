//! Of the visible messages, the earliest created is leased first.

use crate::contract::prelude::*;

scenarios!(
    fn messages_are_leased_in_the_order_they_were_sent(world: &World) {
        let sent = [1, 63, 2, 130].map(|count| world.send_all(numbered(count))).concat();

        let leased = [1, 2, 64, 65, 1000].map(|max| world.lease(max));

        assert_eq!(leased.each_ref().map(Vec::len), [1, 2, 64, 65, 64]);
        assert_eq!(ids(&leased.concat()), sent);
    }

    fn creation_and_not_due_time_orders_visible_messages(world: &World) {
        let long_ago = world.now().saturating_sub(days(1));
        let sent = [
            world.send(message("due last").after(secs(30))),
            world.send(message("due sooner").after(secs(10))),
            world.send(message("due at once")),
            world.send(message("due long ago").at(long_ago)),
        ];

        world.advance(secs(30));

        assert_eq!(sent.map(|_| world.lease_one().id), sent);
    }

    fn a_message_that_comes_back_keeps_its_place(world: &World) {
        let sent = world.send_all(numbered(6));
        let leased = world.lease(4);
        world.dead_letter(&leased[0], "to be redriven").unwrap();
        world.fail(&leased[1], "to be retried").unwrap();
        world.release(&leased[2]).unwrap();
        world.reschedule(sent[4], Visibility::After(secs(20))).unwrap();

        // The fourth lease lapses.
        world.advance(secs(30));
        world.redrive(json!({"all": true})).unwrap();

        assert_eq!(sent.iter().map(|_| world.lease_one().id).collect::<Vec<_>>(), sent);
    }

    fn a_replaced_message_keeps_its_place(world: &World) {
        let first = world.send(message("old").key(key("k")));
        let second = world.send(message("second"));

        world.send(message("new").key(key("k")).on_conflict(OnConflict::Replace));

        assert_eq!(ids(&world.lease(9)), [first, second]);
    }

    fn order_survives_a_reopening(world: &World) {
        let delayed = world.send(message("delayed").after(secs(5)));
        let before = world.send_all(numbered(70));
        world.reopen();
        let after = world.send_all(numbered(70));

        world.advance(secs(5));

        assert_eq!(ids(&world.lease_all()), [vec![delayed], before, after].concat());
    }
);
