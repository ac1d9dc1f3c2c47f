//! Each limit takes the value at its edge, and refuses the next with nothing changed.

use crate::contract::prelude::*;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

fn of_size(bytes: usize) -> NewMessage {
    message(&"x".repeat(bytes - 2))
}

/// Checks that pages and leases bring all of `sent` in order, in replies that each fit in 16 MiB.
#[track_caller]
fn assert_comes_in_parts(world: &World, sent: &[MessageId]) {
    let pages = world.pages(&Selector::default(), 1000).unwrap();
    let leases = std::iter::repeat_with(|| world.lease(1000)).take_while(|leased| !leased.is_empty()).collect();

    for replies in [pages, leases] {
        assert_eq!(replies.iter().flat_map(|reply| ids(reply)).collect::<Vec<_>>(), sent);
        for messages in replies {
            let mut json = Vec::new();
            Reply::from(MessagePage { messages, next: None }).write_json(&mut json).unwrap();
            assert!(json.len() <= 16 * MIB, "a reply takes {} bytes", json.len());
        }
    }
}

scenarios!(
    fn a_payload_may_be_1_mib(world: &World) {
        let largest = NewMessage::new(Payload::binary(vec![7; MIB]));
        let id = world.send(largest.clone());

        for over in [of_size(MIB + 1), NewMessage::new(Payload::binary(vec![7; MIB + 1]))] {
            assert_eq!(refusal(world.try_send([message("small"), over])), Code::TooLarge);
        }

        assert!(world.show(id).payload == Some(largest.body.payload));
        assert_eq!(world.counts(), counts([(Ready, 1)]));
    }

    fn a_send_over_16_mib_is_refused(world: &World) {
        assert_eq!(refusal(world.try_send(vec![of_size(MIB); 17])), Code::TooLarge);

        assert_eq!(world.queues(10), []);
    }

    fn a_call_may_name_1000_messages(world: &World) {
        assert_eq!(refusal(world.try_send(numbered(1001))), Code::InvalidRequest);
        world.try_send(numbered(1000)).unwrap();

        assert_eq!(refusal(world.try_lease(json!({"max": 1001}))), Code::InvalidRequest);
        let tokens: Vec<_> = world.lease(1000).iter().map(token).collect();

        let over = json!({"complete": tokens, "release": [{"token": tokens[0]}]});
        assert_eq!(refusal(world.settle(over)), Code::InvalidRequest);
        assert_eq!(world.counts(), counts([(Leased, 1000)]));
        assert_eq!(world.settle(json!({"complete": tokens})), Ok(vec![]));
    }

    fn a_message_may_have_64_headers_of_16_kib_in_all(world: &World) {
        let full = (10..74).fold(message("work"), |message, n| message.header(n.to_string(), "v".repeat(254)));
        let many = (0..65).fold(message("work"), |message, n| message.header(n.to_string(), ""));

        assert_eq!(refusal(world.try_send([many])), Code::InvalidRequest);
        assert_eq!(refusal(world.try_send([full.clone().header("10", "v".repeat(255))])), Code::TooLarge);

        assert_eq!(world.show(world.send(full.clone())).headers, full.body.headers);
    }

    fn a_lease_may_last_from_1_ms_to_12_h_and_wait_60_s(world: &World) {
        world.send_all(numbered(3));
        let shortest = world.lease_for(Interval::from_millis(1));
        world.lease_for(hours(12));

        for length in [Interval::ZERO, almost(Interval::from_millis(1)), Interval::from_micros(43_200_000_001)] {
            assert_eq!(refusal(world.try_lease(json!({"lease": length}))), Code::InvalidRequest);
            assert_eq!(world.extend(&shortest, length), Err(Code::InvalidRequest));
        }
        for request in [json!({"max": 0}), json!({"wait": "60s 1us"})] {
            assert_eq!(refusal(world.try_lease(request)), Code::InvalidRequest);
        }

        assert_eq!(world.counts(), counts([(Ready, 1), (Leased, 2)]));
    }

    fn an_error_is_cut_at_4_kib_between_characters(world: &World) {
        let sent = world.send_all(numbered(2));

        world.fail(&world.lease_one(), &"e".repeat(5 * KIB)).unwrap();
        world.dead_letter(&world.lease_one(), &"€".repeat(2 * KIB)).unwrap();

        assert_eq!(world.show(sent[0]).last_error, Some("e".repeat(4 * KIB)));
        assert_eq!(world.show(sent[1]).last_error, Some("€".repeat(4 * KIB / 3)));
    }

    fn large_payloads_come_in_leases_and_pages_under_16_mib(world: &World) {
        let mut sent: Vec<_> = (0..17).map(|_| world.send(of_size(MIB))).collect();
        sent.push(world.send(message("small, and must not jump the line")));

        assert_comes_in_parts(world, &sent);

        assert!(world.list(json!({})).iter().all(|leased| leased.attempts == 1));
    }

    fn the_16_mib_count_base64(world: &World) {
        let sent: Vec<_> = (0..13).map(|_| world.send(NewMessage::new(Payload::binary(vec![7; MIB])))).collect();

        assert_comes_in_parts(world, &sent);
    }

    fn the_16_mib_count_escaped_headers_and_errors(world: &World) {
        // JSON takes six bytes for each of these, so that neither headers nor errors alone pass the limit.
        let escaped = "\u{1}".repeat(4 * KIB);
        let sent = world.send_all(numbered(400).map(|message| message.header("h", &escaped)));
        let failures = world.lease_all().into_iter().map(|m| json!({"token": token(&m), "error": escaped}));
        world.settle(json!({"fail": failures.collect::<Vec<_>>()})).unwrap();
        world.advance(minutes(1));

        assert_comes_in_parts(world, &sent);
    }
);
