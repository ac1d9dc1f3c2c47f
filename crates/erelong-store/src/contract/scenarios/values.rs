//! What users type is stored exactly, or refused with nothing stored.

use crate::contract::prelude::*;

/// Sends one message whose object holds these fields, after one that is well formed.
fn send_fields(world: &World, fields: &str) -> Result<Sent> {
    world.send_json(&format!(r#"{{"messages": [{{"payload": 0}}, {{{fields}}}]}}"#)).map(|sent| sent[1])
}

scenarios!(
    fn payloads_come_back_byte_for_byte_through_a_retry_a_redrive_and_a_reopening(world: &World) {
        let texts = [
            r#"{"id":1970670598291982290}"#,
            r#"{"z": 1,  "a": [1.10, 1e400, -0], "z": 2}"#,
            "123456789012345678901234567890",
            r#""\u0000 \u00e9 é \ud83d\ude00""#,
            "null",
            "[\n]",
        ];
        let bytes = [vec![], vec![0], (0..=255).collect(), b"null".to_vec()];
        let payloads = texts.map(|text| Payload::json(text).unwrap()).into_iter().chain(bytes.map(Payload::binary));
        let payloads: Vec<_> = payloads.collect();
        let carried = |messages: &[Message]| messages.iter().filter_map(|m| m.payload.clone()).collect::<Vec<_>>();
        world.send_all(payloads.iter().cloned().map(NewMessage::new));

        for list in ["fail", "dead_letter", "complete"] {
            let leased = world.lease_all();
            assert_eq!(carried(&leased), payloads);
            world.settle_all(list, &leased);
            world.advance(minutes(1));
            world.redrive(json!({"all": true})).unwrap();
            world.reopen();
        }

        assert_eq!(carried(&world.list(json!({}))), payloads);
    }

    fn headers_and_errors_may_hold_any_text(world: &World) {
        let text = "nul \0, line\r\n, 'quotes\", \\ and 😀";
        let sent = message("work").header(text, text).header("empty", "").header("Empty", " ");
        let id = world.send(sent.clone());

        world.fail(&world.lease_one(), text).unwrap();
        world.reopen();

        let shown = world.show(id);
        assert_eq!((shown.headers, shown.last_error.as_deref()), (sent.body.headers, Some(text)));
    }

    fn every_spelling_of_a_duration_gives_its_delay(world: &World) {
        let now = world.now();

        for (text, delay) in [
            ("90s", secs(90)),
            ("250ms", Interval::from_millis(250)),
            ("1h30m", minutes(90)),
            ("1.5h", minutes(90)),
            ("2 days", hours(48)),
            ("PT10M", minutes(10)),
            ("P1DT2H", hours(26)),
            ("00:10:00", minutes(10)),
            ("1ns", TICK),
        ] {
            let sent = send_fields(world, &format!(r#""payload": 1, "after": "{text}""#)).unwrap();
            assert_eq!(world.show(sent.id).visible_after, Some(now + delay), "{text}");
        }
    }

    fn instants_are_rounded_up_to_microseconds_and_shown_in_utc(world: &World) {
        for (text, shown) in [
            ("2040-01-04T10:00:00Z", "2040-01-04T10:00:00Z"),
            ("2040-01-04t10:00:00z", "2040-01-04T10:00:00Z"),
            ("2040-01-04 15:30:00+05:30", "2040-01-04T10:00:00Z"),
            ("2040-01-04T10:00:00.000000001Z", "2040-01-04T10:00:00.000001Z"),
            ("9998-12-31T23:59:59.999999Z", "9998-12-31T23:59:59.999999Z"),
        ] {
            let sent = send_fields(world, &format!(r#""payload": 1, "at": "{text}""#)).unwrap();
            assert_eq!(json!(world.show(sent.id).visible_after), shown);
        }
    }

    fn a_bad_value_is_refused_by_name_and_stores_nothing(world: &World) {
        let long_key = format!(r#""{}""#, "k".repeat(513));
        let bad: [(&str, &[&str]); 6] = [
            ("after", &["30", r#""30""#, r#""-5s""#, r#""1 month""#, r#""P1Y""#, r#""3000000 days""#, "null"]),
            ("at", &[r#""2040-01-04T10:00:00""#, r#""2040-01-04""#, "2209284000", r#""9999-01-01T00:00:00Z""#, "null"]),
            ("key", &[r#""""#, r#"".""#, r#""..""#, r#""a\nb""#, r#""erelong:own""#, &long_key]),
            ("on_conflict", &[r#""overwrite""#, r#""keep""#]),
            ("headers", &[r#"{"number": 7}"#, r#"{"a": "1", "a": "2"}"#]),
            ("delay", &[r#""10m""#]),
        ];
        let single = bad.iter().flat_map(|(field, values)| {
            values.iter().map(move |value| (*field, format!(r#""payload": 1, "{field}": {value}"#)))
        });
        let combined = [
            ("after", r#""payload": 1, "after": "1s", "at": "2040-01-04T10:00:00Z""#),
            ("after", r#""payload": 1, "after": "1h", "after": "0s""#),
            ("payload", r#""payload": 1, "payload_base64": "AA==""#),
            ("payload", r#""key": "k""#),
            ("payload_base64", r#""payload_base64": "not base64!""#),
        ];

        for (field, fields) in single.chain(combined.map(|(field, fields)| (field, fields.to_owned()))) {
            let error = send_fields(world, &fields).expect_err(&fields);
            assert!(error.code == Code::InvalidRequest && error.detail.contains(field), "{fields}: {error:?}");
        }

        assert_eq!(world.queues(10), []);
    }

    fn a_delay_past_the_year_9998_refuses_its_whole_call(world: &World) {
        let too_long = days(3_000_000);
        let sent = world.send_all(numbered(3));
        let tokens: Vec<_> = world.lease(2).iter().map(token).collect();
        let before = world.list(json!({}));

        assert_eq!(refusal(world.reschedule(sent[2], Visibility::After(too_long))), Code::InvalidRequest);
        for list in ["fail", "release"] {
            let request = json!({"complete": [tokens[0]], list: [{"token": tokens[1], "after": too_long}]});
            assert_eq!(refusal(world.settle(request)), Code::InvalidRequest);
        }

        assert_eq!(world.list(json!({})), before);
    }
);
