//! Dead messages start again when asked to.

use crate::contract::prelude::*;

scenarios!(
    fn a_redriven_message_is_ready_with_no_attempts_used(world: &World) {
        let id = world.put(Dead, message("work").key(key("k")));
        let now = world.advance(hours(1));

        assert_eq!(world.redrive(json!({"status": "dead"})), Ok(1));

        let again = world.show(key("k"));
        assert_eq!((again.id, again.status, again.attempts, again.finished_at), (id, Ready, 0, None));
        assert_eq!((again.visible_after, again.last_error.as_deref()), (Some(now), Some("given up")));
        assert_eq!(world.lease_one().attempts, 1);
    }

    fn a_redrive_touches_only_dead_messages(world: &World) {
        let by_status = world.put_one_of_each();
        let others = json!({"ids": by_status.iter().filter(|id| **id != by_status[Dead]).collect::<Vec<_>>()});
        let before = world.list(others.clone());

        assert_eq!(world.redrive(others.clone()), Ok(0));
        assert_eq!(world.redrive(json!({"status": "completed"})), Ok(0));
        assert_eq!(world.redrive(json!({"all": true})), Ok(1));

        assert_eq!(world.list(others), before);
        assert_eq!(world.status(by_status[Dead]), Ready);
    }

    fn a_dry_run_counts_and_changes_nothing(world: &World) {
        world.put(Dead, message("first"));
        world.put(Dead, message("second"));
        let before = world.list(json!({}));

        assert_eq!(world.redrive(json!({"all": true, "dry_run": true})), Ok(2));

        assert_eq!(world.list(json!({})), before);
    }

    fn an_empty_selector_is_refused_without_all(world: &World) {
        let id = world.put(Dead, message("work"));

        for request in [json!({}), json!({"all": false}), json!({"spread": "1m"}), json!({"ids": null})] {
            assert_eq!(refusal(world.redrive(request)), Code::InvalidRequest);
        }
        assert_eq!(world.redrive(json!({"ids": []})), Ok(0));

        assert_eq!(world.status(id), Dead);
    }

    fn a_spread_makes_the_chosen_messages_due_evenly(world: &World) {
        let dead = ["a", "b", "a", "a", "b", "a"].map(|tenant| world.put(Dead, message("work").header("t", tenant)));
        let now = world.now();

        assert_eq!(world.redrive(json!({"header": "t:a", "spread": "1m"})), Ok(4));

        let due = [0, 2, 3, 5].map(|index| world.show(dead[index]).visible_after);
        assert_eq!(due, [0, 15, 30, 45].map(|seconds| Some(now + secs(seconds))));
        assert_eq!(ids(&world.lease(9)), [dead[0]]);
        world.advance(secs(15));
        assert_eq!(ids(&world.lease(9)), [dead[2]]);
    }

    fn a_spread_past_the_year_9998_is_refused(world: &World) {
        let id = world.put(Dead, message("work"));

        let error = world.redrive(json!({"all": true, "spread": days(3_000_000)})).unwrap_err();

        assert!(error.code == Code::InvalidRequest && error.detail.starts_with("spread: "), "{error}");
        assert_eq!(world.status(id), Dead);
    }
);
