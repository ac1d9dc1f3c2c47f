//! Cancelling, rescheduling, replacing, redriving and purging keep a group moving and in order.

use crate::contract::prelude::*;

scenarios!(
    fn cancelling_the_first_or_a_waiting_message_leaves_the_rest_in_order(world: &World) {
        let [a, b, c, d] = [(); 4].map(|()| world.send(in_group("g")));

        world.cancel(a).unwrap();
        world.cancel(c).unwrap();

        assert_eq!(world.drain_one_by_one(), [b, d]);
    }

    fn rescheduling_gives_way_unless_the_message_is_the_holder(world: &World) {
        let [a, b, c] = [(); 3].map(|()| world.send(in_group("g")));
        world.reschedule(a, Visibility::After(hours(1))).unwrap();
        world.release(&world.lease_one()).unwrap();

        world.reschedule(b, Visibility::After(hours(2))).unwrap();
        assert_eq!(world.reschedule(a, Visibility::Immediate).unwrap().held_by, Some(b));
        assert_eq!(world.lease(10), []);

        world.advance(hours(2));
        assert_eq!(world.drain_one_by_one(), [b, a, c]);
    }

    fn a_replacement_keeps_its_group_and_its_place(world: &World) {
        let replacing = |new: NewMessage| new.key(key("k")).on_conflict(OnConflict::Replace);
        let sent = world.send_all([in_group("g"), replacing(in_group("g")), in_group("g")]);

        for (new, text) in [(in_group("other"), "other"), (message("none"), "none")] {
            assert_eq!(world.send(replacing(new)), sent[1]);
            let shown = world.show(sent[1]);
            assert_eq!((shown.group, shown.payload), (Some(group("g")), Some(payload(text))));
        }

        assert_eq!(world.drain_one_by_one(), sent);
    }

    fn the_replacement_of_a_leased_message_waits_for_it(world: &World) {
        world.send(in_group("g").key(key("k")));
        let old = world.lease_one();

        let new = world.send(in_group("g").key(key("k")).on_conflict(OnConflict::Replace));
        assert_eq!(world.lease(10), []);
        world.fail(&old, "not retried").unwrap();

        assert_eq!(world.drain_one_by_one(), [new]);
    }

    fn a_redriven_message_waits_for_the_holder_and_then_goes_first(world: &World) {
        let dead = world.put(Dead, in_group("g"));
        let [_, last] = [(); 2].map(|()| world.send(in_group("g")));
        let holder = world.lease_one();

        assert_eq!(world.redrive(json!({"group": "g"})), Ok(1));
        assert_eq!(world.show(dead).held_by, Some(holder.id));
        world.complete(&holder).unwrap();

        assert_eq!(world.drain_one_by_one(), [dead, last]);
    }

    fn purging_a_holder_that_waits_for_a_retry_frees_its_group(world: &World) {
        let [a, b] = [(); 2].map(|()| world.send(in_group("g")));
        world.fail(&world.lease_one(), "later").unwrap();
        let waiter = world.wait();

        assert_eq!(world.purge(json!({"ids": [a]})), Ok(1));

        assert_eq!(waiter.message().id, b);
    }

    fn purging_a_group_takes_all_but_its_leased_message_and_no_other(world: &World) {
        world.send_all(vec![in_group("g"); 2500]);
        let holder = world.lease_one();
        let others = world.send_all([in_group("h"), message("plain")]);

        assert_eq!(world.purge(json!({"group": "g"})), Ok(2499));

        assert_eq!(world.counts(), counts([(Ready, 2), (Leased, 1)]));
        let next = world.send(in_group("g"));
        assert_eq!(ids(&world.lease(10)), others);
        world.complete(&holder).unwrap();
        assert_eq!(ids(&world.lease(10)), [next]);
    }
);
