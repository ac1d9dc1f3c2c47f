//! Receivers that misbehave, or are away.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::{Receiver, local, posting_to};
use crate::queue::{Queue, advance, assert_failed_with, in_2030};
use crate::relay::Relay;
use crate::support::wait_until;

fn answered(head: &str) -> Value {
    json!({"payload": {"answer": head}})
}

#[test]
fn each_bad_reply_and_each_header_that_http_cannot_carry_fails_only_its_own_message() {
    let (receiver, elsewhere) = (Receiver::start(), Receiver::start());
    let server = in_2030(posting_to(&local(receiver.port), ", timeout = '6s'"));
    let queue = Queue::on(&server, "out");
    let bad = [
        (json!({"payload": "silence"}), "scheduled", "within 6s"),
        (json!({"payload": "drip"}), "scheduled", "within 6s"),
        (json!({"payload": "flood"}), "scheduled", "reply"),
        (json!({"payload": "hang up"}), "scheduled", "closed"),
        (answered(&format!("307 Moved\r\nLocation: {}", local(elsewhere.port))), "scheduled", "not followed"),
        (answered("404 Not Found"), "scheduled", "404"),
        (answered("500 Oops"), "scheduled", "500"),
        (answered("nonsense"), "scheduled", "invalid"),
        (json!({"payload": 1, "headers": {"note": "a\r\nInjected: 1"}}), "dead", "HTTP cannot carry"),
        (json!({"payload": 1, "headers": {"nöte": "a"}}), "dead", "HTTP cannot carry"),
    ];

    let ids =
        queue.send(bad.iter().map(|(message, ..)| message.clone()).chain((0..50).map(|it| json!({"payload": it}))));
    queue.wait_for(50, "completed");

    for (id, (_, status, reason)) in ids.iter().zip(bad) {
        assert_failed_with(&queue.wait_for_failure(id), status, reason);
    }
    assert!(queue.list().iter().all(|message| message["attempts"] == 1));
    elsewhere.requests(0);
}

#[test]
fn a_slow_reply_holds_up_no_other_message() {
    let receiver = Receiver::start();
    let server = posting_to(&local(receiver.port), ", timeout = '1h'").start();
    let queue = Queue::on(&server, "out");

    queue.send([json!({"payload": "silence"})].into_iter().chain((0..100).map(|it| json!({"payload": it}))));

    queue.wait_for(100, "completed");
    assert_eq!(queue.count("leased"), 1);
}

#[test]
fn retry_after_is_honoured_in_seconds_or_by_date_and_else_the_backoff_applies() {
    let receiver = Receiver::start();
    let server = in_2030(posting_to(&local(receiver.port), ""));
    let queue = Queue::on(&server, "out");
    queue.configure(json!({"backoff": {"initial": "7s", "jitter": 0}}));
    let cases = [
        ("120", "2030-01-01T00:02:00Z"),
        ("Tue, 31 Dec 2999 23:59:59 GMT", "2030-01-02T00:00:00Z"),
        ("Sun, 06 Nov 1994 08:49:37 GMT", "2030-01-01T00:00:01Z"),
        ("soon", "2030-01-01T00:00:07Z"),
    ];

    let ids = queue.send(cases.map(|(wait, _)| answered(&format!("429 Slow Down\r\nRetry-After: {wait}"))));

    for (id, (wait, time)) in ids.iter().zip(cases) {
        assert_eq!(queue.wait_for_failure(id)["visible_after"], time, "{wait}");
    }
}

#[test]
fn every_attempt_has_the_same_id_and_time_and_after_the_last_the_message_is_dead() {
    let receiver = Receiver::start();
    let server = in_2030(posting_to(&local(receiver.port), ""));
    let queue = Queue::on(&server, "out");
    queue.configure(json!({"max_attempts": 3}));
    queue.send([answered("503 Busy"), json!({"payload": {"answer": "500 Oops"}, "after": "1m"})]);

    for attempt in 1..=3 {
        advance(&server, "1m");
        wait_until("both to fail", || {
            queue.list().iter().all(|it| {
                it["attempts"].as_u64() >= Some(attempt) && it["status"] != "leased" && it["status"] != "ready"
            })
        });
    }
    queue.wait_for(2, "dead");

    let seen = receiver.requests(6).into_iter().map(|request| {
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap().to_owned());
        (header("litebus-visible-after"), header("webhook-id"))
    });
    let times = Vec::from_iter(BTreeSet::from_iter(seen).into_iter().map(|(time, _)| time));
    assert_eq!(times, [None, Some("2030-01-01T00:01:00.0000000+00:00".into())]);
}

#[test]
fn a_message_that_is_rescheduled_after_a_failure_goes_out_with_its_new_time() {
    let receiver = Receiver::start();
    let server = in_2030(posting_to(&local(receiver.port), ""));
    let queue = Queue::on(&server, "out");
    let id = queue.send([json!({"payload": {"answer": "500 Oops"}, "after": "0s"})]).remove(0);
    assert_eq!(queue.wait_for_failure(&id)["asked_for"], "2030-01-01T00:00:00Z");

    server.client().patch(&format!("/v1/queues/out/messages/{id}"), json!({"after": "1h"})).ok();
    advance(&server, "1h");

    let times = receiver.requests(2).into_iter().map(|request| request.headers["litebus-visible-after"].clone());
    assert_eq!(Vec::from_iter(times), ["2030-01-01T00:00:00.0000000+00:00", "2030-01-01T01:00:00.0000000+00:00"]);
}

#[test]
fn a_receiver_that_refuses_connections_uses_no_attempts() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let server = posting_to(&local(socket.local_addr().unwrap().port()), "").start();
    let queue = Queue::on(&server, "out");
    queue.configure(json!({"max_attempts": 1}));
    queue.send((0..50).map(|it| json!({"payload": it})));
    server.wait_for_log("is paused");

    let listener = tokio::runtime::Runtime::new().unwrap().block_on(async { socket.listen(128)?.into_std() }).unwrap();
    listener.set_nonblocking(false).unwrap();
    let receiver = Receiver::on(listener, None);

    queue.wait_for(50, "completed");
    receiver.requests(50);
}

#[test]
fn behind_a_proxy_with_no_receiver_only_the_first_requests_use_an_attempt() {
    let receiver = Receiver::start();
    let proxy = Relay::to(receiver.port);
    proxy.set_closed(true);
    let server = in_2030(posting_to(&local(proxy.port), ""));
    let queue = Queue::on(&server, "out");
    queue.send((0..200).map(|it| json!({"payload": it})));
    server.wait_for_log("closes each connection");

    let failed = queue.count("scheduled");
    assert!(failed < 100, "{failed} have used an attempt");
    proxy.set_closed(false);
    advance(&server, "1m");

    queue.wait_for(200, "completed");
}
