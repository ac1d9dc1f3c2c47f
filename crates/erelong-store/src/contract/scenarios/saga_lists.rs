//! Listing sagas, and who may see or write them.

use crate::contract::prelude::*;

scenarios!(
    fn a_list_is_in_id_order_and_filters_by_phase_and_block(world: &World) {
        world.on("full").configure(json!({"max_pending": 1}));
        world.on("full").send(message("in the way"));
        world.as_principal("leaver", &["saga:*", "send:*"]).start_saga("a", secs(1));
        world.delete_principal("leaver").unwrap();
        world.start_saga("b", secs(1));
        world.on("full").start_saga("c", secs(1));
        for (id, phase) in [("d", "cancelled"), ("e", "waiting"), ("f", "completed")] {
            world.start_saga(id, hours(1));
            world.write_saga(id, json!({"revision": 1, "phase": phase})).unwrap();
        }
        world.pass(secs(1));

        assert_eq!(world.saga_pages("", "", 2), [["a", "b"], ["c", "d"], ["e", "f"]]);
        for (phase, blocked, ids) in [
            ("waiting", "", "ace"),
            ("timed_out", "", "b"),
            ("cancelled", "", "d"),
            ("completed", "false", "f"),
            ("completed", "true", ""),
            ("", "true", "ac"),
            ("", "false", "bdef"),
            ("waiting", "false", "e"),
            ("", "creator_forbidden", "a"),
            ("waiting", "queue_full", "c"),
        ] {
            assert_eq!(world.saga_pages(phase, blocked, 1).concat().concat(), ids, "{phase} {blocked}");
        }
    }

    fn a_list_holds_only_what_the_caller_may_see(world: &World) {
        for id in ["a", "order", "order-1", "order-2", "order.", "trip", "trip-1", "z"] {
            world.start_saga(id, hours(1));
        }
        let clerk = world.as_principal("clerk", &["saga:trip", "saga:order-*", "saga:missing"]);
        assert_eq!(clerk.saga_pages("", "", 1), [["order-1"], ["order-2"], ["trip"]]);
        assert_eq!(world.as_principal("reader", &["read:*"]).saga_pages("", "", 1), [[""; 0]]);
    }

    fn a_page_of_large_sagas_stays_under_the_limit(world: &World) {
        for number in 10..27 {
            world.write_saga(&number.to_string(), json!({"revision": 0, "state": "x".repeat((1 << 20) - 2)})).unwrap();
        }
        assert_eq!(world.saga_pages("", "", 100).iter().map(Vec::len).collect::<Vec<_>>(), [15, 2]);
    }

    fn a_saga_needs_its_grant_and_a_timeout_needs_send(world: &World) {
        let saga = world.start_saga("order-1", hours(1));
        let outsider = world.as_principal("outsider", &["saga:trip-*", "send:*", "read:*"]);
        for id in ["order-1", "order-missing"] {
            let tries =
                [outsider.try_saga(id), outsider.delete_saga(id), outsider.write_saga(id, json!({"revision": 1}))];
            assert_eq!(tries.map(refusal), [Code::Forbidden; 3]);
        }
        let clerk = world.as_principal("clerk", &["saga:order-*"]);
        let arm = json!({"revision": 1, "timeout": world.timeout("mine", secs(1))});
        assert_eq!(refusal(clerk.write_saga("order-1", arm)), Code::Forbidden);
        assert_eq!(clerk.saga("order-1"), saga);
    }

    fn whoever_sets_the_timeout_becomes_the_creator(world: &World) {
        let [first, second] = ["first", "second"].map(|name| world.as_principal(name, &["saga:*", "send:mail"]));
        first.start_saga("order", hours(1));
        assert_eq!(second.write_saga("order", json!({"revision": 1, "state": 1})).unwrap().creator, "first");
        let arm = json!({"revision": 2, "timeout": world.timeout("late", hours(1))});
        assert_eq!(second.write_saga("order", arm).unwrap().creator, "second");

        world.delete_principal("first").unwrap();
        world.pass(hours(1));
        assert_eq!(world.saga("order").phase, SagaPhase::TimedOut);
    }
);
