//! Putting, reading and deleting schedules.

use crate::contract::prelude::*;

scenarios!(
    fn a_schedule_is_read_back_with_its_defaults_and_next_five_instants(world: &World) {
        world.set_clock(instant("2030-01-04T09:00:00Z"));
        let put = world.put_schedule("report", json!({"cron": "0 9 * * MON-FRI", "headers": {"tenant": "7"}}));
        let next = ["07", "08", "09", "10", "11"].map(|day| format!("2030-01-{day}T09:00:00Z"));
        let shown = json!({
            "name": "report", "queue": "mail", "payload": "report", "headers": {"tenant": "7"},
            "cron": "0 9 * * MON-FRI", "time_zone": "UTC", "missed": "latest", "overlap": "allow", "paused": false,
            "next": next, "creator": "admin",
        });
        assert_eq!(json!(put), shown);
        world.reopen();
        assert_eq!(world.schedule("report"), put);
    }

    fn an_occurrence_is_one_ordinary_message_and_never_early(world: &World) {
        let start = world.now();
        let text =
            r#"{"queue": "mail", "every": "1m", "payload": {"id": 1970670598291982290123}, "headers": {"a": "b"}}"#;
        let request = erelong_core::json::parse(text.as_bytes()).unwrap();
        world.execute::<Schedule>(Command::PutSchedule { name: "tick".parse().unwrap(), request }).unwrap();
        world.pass(almost(minutes(1)));
        assert_eq!(world.occurrences(), []);

        world.pass(TICK);
        let (sent, due) = (world.lease_one(), start + minutes(1));
        assert_eq!(sent.payload.unwrap().as_bytes(), br#"{"id": 1970670598291982290123}"#);
        assert_eq!(json!(sent.headers), json!({"a": "b", "schedule-name": "tick", "schedule-occurrence": due}));
        assert_eq!(world.show(key(&format!("erelong:schedule:tick:{due}"))).id, sent.id);
        assert_eq!((world.occurrences(), world.schedule("tick").next[0]), (vec![due], due + minutes(1)));
    }

    fn a_put_that_leaves_the_timing_alone_keeps_the_beat(world: &World) {
        let first = world.put_schedule("tick", json!({"every": "1m"}));
        world.pass(secs(40));
        let changed = world.put_schedule("tick", json!({"every": "60s", "payload_base64": "AP8="}));
        assert_eq!(changed.next, first.next);
        world.pass(secs(20));
        assert_eq!(world.lease_one().payload, Some(Payload::binary(vec![0, 255])));

        world.pass(secs(10));
        assert_eq!(world.put_schedule("tick", json!({"every": "2m"})).next[0], world.now() + minutes(2));
        world.pass(almost(minutes(2)));
        assert_eq!(world.occurrences(), first.next[..1]);
    }

    fn paused_time_and_a_past_start_are_not_made_up_for(world: &World) {
        let start = world.now().saturating_sub(minutes(10));
        let fields = |paused| json!({"every": "1m", "start": start, "missed": "all", "paused": paused});
        assert_eq!(world.put_schedule("tick", fields(false)).next[0], start + minutes(11));
        world.pass(secs(30));
        assert_eq!(world.put_schedule("tick", fields(true)).next, []);
        world.pass(minutes(5));
        world.put_schedule("tick", fields(false));
        world.pass(secs(30));
        assert_eq!(world.occurrences(), [start + minutes(16)]);
    }

    fn pausing_and_resuming_keep_the_beat_and_the_creator(world: &World) {
        let operator = world.as_principal("operator", &["schedule:*"]);
        let put = world.put_schedule("tick", json!({"cron": "0 * * * *", "time_zone": "Asia/Tokyo", "missed": "all"}));
        assert_eq!(operator.pause_schedule("tick", false), Ok(put.clone()));

        assert_eq!(operator.pause_schedule("tick", true).unwrap().next, []);
        world.pass(hours(2));
        let resumed = operator.pause_schedule("tick", false).unwrap();
        world.pass(hours(1));

        assert_eq!((resumed.definition, resumed.creator, resumed.next[0]), (put.definition, put.creator, put.next[2]));
        assert_eq!(world.occurrences(), [put.next[2]]);
        assert_eq!(refusal(operator.pause_schedule("other", true)), Code::NotFound);
    }

    fn a_deleted_schedule_sends_no_more_and_leaves_its_messages(world: &World) {
        let large = "x".repeat(limits::PAYLOAD_BYTES_MAX - 2);
        let put = world.put_schedule("tick", json!({"every": "1m", "payload": large}));
        world.pass(minutes(1));
        assert_eq!(world.delete_schedule("tick").unwrap().definition, put.definition);
        world.pass(hours(1));
        assert_eq!(world.lease_one().payload, Some(payload(&large)));
        assert_eq!([world.try_schedule("tick"), world.delete_schedule("tick")].map(refusal), [Code::NotFound; 2]);
    }

    fn a_list_pages_through_what_its_caller_may_see(world: &World) {
        for name in ["a", "shop.a", "shop.b", "shop.c", "t", "z"] {
            world.put_schedule(name, json!({"cron": "@daily", "time_zone": "Asia/Tokyo"}));
        }
        let shop = world.as_principal("shop", &["schedule:shop.*", "schedule:z"]);
        assert_eq!(shop.schedule_pages(2), [["shop.a", "shop.b"], ["shop.c", "z"]]);
        assert_eq!(world.schedule_pages(100).concat().len(), 6);
        assert_eq!(refusal(shop.try_schedule("missing")), Code::Forbidden);
        assert_eq!(refusal(shop.try_put_schedule("z", json!({"every": "1m"}))), Code::Forbidden);
    }

    fn a_bad_schedule_is_told_its_field_and_its_fix_and_changes_nothing(world: &World) {
        let kept = world.put_schedule("tick", json!({"every": "1m"}));
        for (fields, told) in [
            (json!({"cron": "0 25 * * *"}), r#"cron: the hour field cannot be "25"; give * or 0 to 23"#),
            (json!({"cron": "0 0 30 2 *"}), r#"cron: "0 0 30 2 *" never runs"#),
            (json!({"cron": "@daily", "time_zone": "Paris"}), r#"time_zone: "Paris" is not a time zone; did you mean"#),
            (json!({"cron": "@daily", "every": "1m"}), "keep one"),
            (json!({"cron": "@daily", "start": world.now()}), "start: it goes with `every`"),
            (json!({"every": "1m", "time_zone": "UTC"}), "time_zone: it goes with `cron`"),
            (json!({}), "the timing is missing"),
            (json!({"every": "99ms"}), "every: 99ms is too short; give at least 100ms"),
            (json!({"every": 60}), "every: "),
            (json!({"every": "3000000d"}), "every: "),
            (json!({"every": "3000000d", "start": "2000-01-01T00:00:00Z"}), "would never run"),
            (json!({"every": "1m", "start": null}), "start: "),
            (json!({"every": "1m", "missed": "none"}), "`latest` or `all`"),
            (json!({"every": "1m", "timezone": "UTC"}), "`time_zone`"),
            (json!({"every": "1m", "after": "1m"}), "after: "),
            (json!({"every": "1m", "expires_at": world.now()}), "expires_at: "),
            (json!({"every": "1m", "key": "k"}), "key: "),
            (json!({"every": "1m", "headers": {"Schedule-Name": "x"}}), "headers: the engine sets `schedule-name`"),
        ] {
            let error = world.try_put_schedule("tick", fields.clone()).unwrap_err();
            assert!(error.code == Code::InvalidRequest && error.detail.contains(told), "{fields}: {error}");
        }
        assert_eq!(world.schedule("tick"), kept);
    }

    fn a_repeated_put_gets_its_first_reply(world: &World) {
        let put = || world.under("once").put_schedule("tick", json!({"cron": "* * * * *"}));
        let first = put();
        world.delete_schedule("tick").unwrap();
        assert_eq!((put(), refusal(world.try_schedule("tick"))), (first, Code::NotFound));
    }
);
