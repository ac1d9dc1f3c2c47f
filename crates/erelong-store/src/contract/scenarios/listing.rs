//! Selectors and pages.

use serde_json::Value;

use crate::contract::prelude::*;

/// Checks that listing, and counting for a purge, both choose `expected`. None of them may be leased.
#[track_caller]
fn assert_selects(world: &World, mut selector: Value, expected: &[MessageId]) {
    assert_eq!(ids(&world.list(selector.clone())), expected, "{selector}");
    selector["dry_run"] = json!(true);
    assert_eq!(world.purge(selector), Ok(expected.len() as u64));
}

scenarios!(
    fn a_status_selects_its_messages_and_pending_selects_two(world: &World) {
        let by_status = world.put_one_of_each();

        for status in Status::ALL {
            assert_eq!(world.list(json!({"status": status})), [world.show(by_status[status])]);
        }
        assert_selects(world, json!({"status": "pending"}), &[by_status[Scheduled], by_status[Ready]]);
    }

    fn ids_select_each_message_once_and_strangers_select_nothing(world: &World) {
        let stranger = world.on("other").send(message("elsewhere"));
        let sent = world.send_all(numbered(200));

        assert_selects(world, json!({"ids": [sent[150], sent[3], sent[150]]}), &[sent[3], sent[150]]);
        assert_selects(world, json!({"ids": [stranger, "not an id", sent[7]]}), &[sent[7]]);
        assert_selects(world, json!({"ids": ["not an id"]}), &[]);
        assert_selects(world, json!({"ids": []}), &[]);
    }

    fn a_header_must_match_in_name_and_whole_value(world: &World) {
        let headers = [("t", "7"), ("t", "77"), ("u", "7"), ("t", "a:b"), ("t", "")];
        let sent = world.send_all(headers.map(|(name, value)| message("work").header(name, value)));
        world.send(message("no headers"));

        assert_selects(world, json!({"header": "t:7"}), &[sent[0]]);
        assert_selects(world, json!({"header": "t:a:b"}), &[sent[3]]);
        assert_selects(world, json!({"header": "t:"}), &[sent[4]]);
    }

    fn an_error_matches_as_plain_text_anywhere_in_the_last_one(world: &World) {
        let sent = world.send_all(numbered(4));
        for error in ["connect: timed out", "100% full", "timed_out"] {
            world.dead_letter(&world.lease_one(), error).unwrap();
        }

        assert_selects(world, json!({"error": "timed"}), &[sent[0], sent[2]]);
        assert_selects(world, json!({"error": "d_o"}), &[sent[2]]);
        assert_selects(world, json!({"error": "%"}), &[sent[1]]);
        assert_selects(world, json!({"error": ".*"}), &[]);
    }

    fn a_range_of_due_times_includes_its_start_and_not_its_end(world: &World) {
        let now = world.now();
        let sent = world.send_all([message("now"), message("1").after(secs(1)), message("2").after(secs(2))]);

        assert_selects(world, json!({"due_from": now}), &sent);
        assert_selects(world, json!({"due_from": now + TICK}), &sent[1..]);
        assert_selects(world, json!({"due_before": now + secs(1)}), &sent[..1]);
        assert_selects(world, json!({"due_from": now + secs(1), "due_before": now + secs(2)}), &sent[1..2]);
        assert_selects(world, json!({"due_from": now + secs(2), "due_before": now}), &[]);
    }

    fn a_range_of_finishing_times_selects_only_finished_messages(world: &World) {
        let start = world.now();
        let finished = [Completed, Dead, Cancelled].map(|status| {
            world.advance(secs(1));
            world.put(status, message("finished"))
        });
        world.send(message("unfinished"));

        assert_selects(world, json!({"finished_from": start + secs(2)}), &finished[1..]);
        assert_selects(world, json!({"finished_before": start + secs(2)}), &finished[..1]);
        assert_selects(world, json!({"finished_before": Time::MAX}), &finished);
    }

    fn every_condition_of_a_selector_must_hold(world: &World) {
        let wanted = world.put(Dead, message("both").header("t", "7"));
        world.put(Dead, message("only dead"));
        let ready = world.put(Ready, message("only the header").header("t", "7"));

        assert_selects(world, json!({"status": "dead", "header": "t:7"}), &[wanted]);
        assert_selects(world, json!({"ids": [wanted, ready], "error": "given up"}), &[wanted]);
    }

    fn pages_of_any_size_show_each_message_once_in_order(world: &World) {
        let sent = world.send_all(numbered(130));
        assert_eq!(ids(&world.page(&Selector::default(), Paging::default()).unwrap().messages), sent[..100]);

        for limit in [1, 63, 64, 65, 130, 1000] {
            for selector in [Selector::default(), Selector::status(Ready), Selector::ids(&sent)] {
                assert_eq!(ids(&world.pages(&selector, limit).unwrap().concat()), sent);
            }
        }
    }

    fn a_cursor_outlives_its_message_and_a_reopening(world: &World) {
        let sent = world.send_all(numbered(5));
        let cursor = world.page(&Selector::default(), Paging { limit: 2, cursor: None }).unwrap().next;

        world.purge(json!({"ids": sent[1..3]})).unwrap();
        let later = world.send(message("later"));
        world.reopen();

        let rest = world.page(&Selector::default(), Paging { limit: 10, cursor }).unwrap();
        assert_eq!((ids(&rest.messages), rest.next), (vec![sent[3], sent[4], later], None));
    }

    fn a_bad_limit_cursor_or_selector_is_refused(world: &World) {
        world.send(message("work"));

        for (limit, cursor) in [(0, None), (1001, None), (10, Some("not a cursor!".to_owned()))] {
            let paging = Paging { limit, cursor };
            assert_eq!(refusal(world.page(&Selector::default(), paging.clone())), Code::InvalidRequest);
            assert_eq!(refusal(world.read::<QueuePage>(Query::Queues(paging))), Code::InvalidRequest);
        }
        for selector in [Selector { header: Some("no colon".into()), ..Selector::default() }, Selector::ids(0..1001)] {
            assert_eq!(refusal(world.pages(&selector, 10)), Code::InvalidRequest);
        }
    }
);
