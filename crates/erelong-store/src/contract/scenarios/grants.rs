//! A caller does and sees only what its grants allow.

use crate::contract::prelude::*;

fn names(queues: &[QueueInfo]) -> Vec<&str> {
    queues.iter().map(|queue| queue.name.as_str()).collect()
}

fn secret() -> NewMessage {
    message("secret").header("tenant", "7").key(key("k"))
}

fn is_concealed(message: &Message) -> bool {
    message.payload.is_none() && message.headers.is_empty() && message.last_error.is_none()
}

scenarios!(
    fn a_pattern_matches_one_name_or_with_a_star_a_prefix(world: &World) {
        let shop = world.as_principal("shop", &["send:mail", "send:orders.*", "saga:*", "schedule:*"]);

        for queue in ["mail", "orders.", "orders.eu"] {
            shop.on(queue).send(message("yes"));
        }
        for queue in ["mai", "mail2", "Mail", "email", "orders", "orders-eu", "old.orders.eu"] {
            assert_eq!(refusal(shop.on(queue).try_send([message("no")])), Code::Forbidden, "{queue}");
        }

        assert_eq!(names(&world.queues(10)), ["mail", "orders.", "orders.eu"]);
    }

    fn a_refusal_names_the_missing_grant_and_not_whether_the_thing_exists(world: &World) {
        let shop = world.as_principal("shop", &["read:other"]);
        let id = world.on("other").send(message("elsewhere"));
        let ask = || [shop.try_show(id).unwrap_err(), shop.try_show(key("k")).unwrap_err(), shop.info().unwrap_err()];
        let while_missing = ask();

        world.send(secret());

        assert_eq!(ask(), while_missing);
        assert!(while_missing.iter().all(|error| error.code == Code::Forbidden));
        assert!(while_missing[0].detail.contains("principal shop needs the grant \"read:mail\""));
    }

    fn one_replacement_makes_a_whole_send_need_edit_too(world: &World) {
        let batch = || [message("plain"), secret().on_conflict(OnConflict::Replace)];

        for grant in ["send:mail", "edit:mail"] {
            assert_eq!(refusal(world.as_principal("shop", &[grant]).try_send(batch())), Code::Forbidden);
        }
        assert_eq!(refusal(world.info()), Code::NotFound);

        assert_eq!(world.as_principal("shop", &["send:mail", "edit:m*"]).try_send(batch()).unwrap().len(), 2);
    }

    fn without_read_only_a_lease_shows_payload_headers_and_error(world: &World) {
        let shop = world.as_principal("shop", &["send:*", "edit:*", "lease:*", "manage:*", "read:other"]);
        let id = shop.send(secret());
        shop.fail(&shop.lease_one(), "card 4242 declined").unwrap();

        let moved = shop.reschedule(id, Visibility::Immediate).unwrap();
        let leased = shop.lease_one();
        let cancelled = [shop.force_cancel(id).unwrap(), shop.cancel(id).unwrap()];

        assert!(is_concealed(&moved) && cancelled.iter().all(is_concealed));
        assert_eq!((moved.id, moved.status, moved.key), (id, Ready, Some(key("k"))));
        assert_eq!((leased.payload, leased.headers.is_empty()), (Some(payload("secret")), false));
        assert_eq!(leased.last_error.as_deref(), Some("card 4242 declined"));
        assert_eq!(world.as_principal("clerk", &["edit:*", "read:*"]).cancel(id), Ok(world.show(id)));
    }

    fn a_replay_shows_no_more_than_its_caller_could_read_both_then_and_now(world: &World) {
        let id = world.send(secret());
        let shop = world.as_principal("shop", &["edit:mail", "read:mail"]);
        let move_it = || shop.under("move").reschedule(id, Visibility::Immediate).unwrap();
        let shown = move_it();
        assert!(!is_concealed(&shown));

        world.set_grants("shop", &["edit:mail"]).unwrap();
        let cancelled = shop.under("cancel").cancel(id).unwrap();
        assert!(is_concealed(&move_it()) && is_concealed(&cancelled));

        world.set_grants("shop", &["edit:mail", "read:mail"]).unwrap();
        assert_eq!((move_it(), shop.under("cancel").cancel(id)), (shown, Ok(cancelled)));
    }

    fn counting_by_header_or_error_needs_read(world: &World) {
        world.put(Dead, secret());
        let janitor = world.as_principal("janitor", &["manage:mail"]);
        let probes = [json!({"error": "given", "dry_run": true}), json!({"header": "tenant:7", "dry_run": true})];

        for probe in probes.clone() {
            assert_eq!([janitor.purge(probe.clone()), janitor.redrive(probe)].map(refusal), [Code::Forbidden; 2]);
        }
        assert_eq!(janitor.purge(json!({"status": "dead", "dry_run": true})), Ok(1));

        world.set_grants("janitor", &["manage:mail", "read:mail"]).unwrap();
        assert_eq!(probes.map(|probe| janitor.redrive(probe)), [Ok(1), Ok(1)]);
    }

    fn a_list_of_queues_holds_those_with_any_grant_however_many_are_hidden(world: &World) {
        let all: Vec<_> = (0..300).map(|number| format!("q{number:03}")).collect();
        world
            .at_once(10, |thread| all[thread * 30..][..30].iter().for_each(|q| drop(world.on(q).configure(json!({})))));
        let grants =
            ["manage:q299", "send:q0*", "read:q00*", "lease:q170", "edit:q25*", "read:q1", "send:z*", "saga:*"];
        let shop = world.as_principal("shop", &grants);

        let visible = [&all[..100], &all[170..171], &all[250..260], &all[299..]].concat();
        for limit in [1, 64, 100, 1000] {
            assert_eq!(names(&shop.queues(limit)), visible, "{limit}");
        }
        assert_eq!(world.as_principal("blind", &["metrics", "saga:*"]).queues(10), []);
    }

    fn pages_and_cursors_are_the_same_with_and_without_hidden_queues(world: &World) {
        let shop = world.as_principal("shop", &["read:b", "read:d"]);
        let create = |queues: &[&str]| queues.iter().for_each(|queue| drop(world.on(queue).configure(json!({}))));
        let page = |cursor| shop.read::<QueuePage>(Query::Queues(Paging { limit: 1, cursor })).unwrap();
        create(&["b", "d"]);
        let (first, last) = (page(None), page(page(None).next));

        create(&["a", "b.secret", "c", "e"]);

        assert_eq!((names(&last.queues), &last.next), (vec!["d"], &None));
        assert_eq!((page(first.next.clone()), page(None)), (last, first));
    }
);
