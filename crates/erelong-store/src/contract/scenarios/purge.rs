//! A purge removes what it selects, unless it is leased.

use crate::contract::prelude::*;

scenarios!(
    fn a_purge_removes_all_but_leased_messages_and_frees_their_keys(world: &World) {
        let by_status = world.put_one_of_each();

        assert_eq!(world.purge(json!({"status": "leased"})), Ok(0));
        assert_eq!(world.purge(json!({"all": true, "dry_run": true})), Ok(5));
        assert_eq!(world.purge(json!({"all": true})), Ok(5));

        assert_eq!(ids(&world.list(json!({}))), [by_status[Leased]]);
        assert_eq!(world.counts(), counts([(Leased, 1)]));
        for status in [Scheduled, Ready, Completed, Dead, Cancelled] {
            assert_eq!(refusal(world.try_show(by_status[status])), Code::NotFound);
            assert!(!by_status.contains(&world.send(message("new").key(key(&status.to_string())))));
        }
    }

    fn purged_messages_stay_gone(world: &World) {
        world.put(Dead, message("dead"));
        world.put(Scheduled, message("scheduled"));
        let kept = world.put(Ready, message("kept"));

        assert_eq!(world.purge(json!({"status": "dead"})), Ok(1));
        assert_eq!(world.purge(json!({"status": "scheduled"})), Ok(1));
        world.reopen();
        world.advance(hours(2));

        assert_eq!(world.redrive(json!({"all": true})), Ok(0));
        assert_eq!(world.counts(), counts([(Ready, 1)]));
        assert_eq!(ids(&world.lease_all()), [kept]);
    }

    fn a_purge_spares_its_neighbours_and_other_queues(world: &World) {
        let tagged = || numbered(200).zip(0..).map(|(message, n)| message.header("odd", (n % 2).to_string()));
        world.on("other").send_all(tagged());
        world.send_all(tagged());
        let even = world.list(json!({"header": "odd:0"}));

        assert_eq!(world.purge(json!({"header": "odd:1"})), Ok(100));

        assert_eq!(world.list(json!({})), even);
        assert_eq!(world.on("other").counts(), counts([(Ready, 200)]));
    }

    fn a_missing_or_miscomputed_selector_purges_nothing(world: &World) {
        world.send(message("work"));

        for request in [json!({}), json!({"all": false}), json!({"ids": null}), json!({"all": true, "stats": "dead"})] {
            assert_eq!(refusal(world.purge(request)), Code::InvalidRequest);
        }
        assert_eq!(world.purge(json!({"all": true, "ids": []})), Ok(0));

        assert_eq!(world.counts(), counts([(Ready, 1)]));
    }
);
