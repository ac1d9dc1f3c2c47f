//! Repeating a write.

use serde_json::json;

use crate::steps::*;
use crate::support::Server;

#[test]
fn a_repeat_gets_the_first_reply_across_a_restart_for_an_hour() {
    let mut server = Server::manual();
    let client = server.client().with_header("Idempotency-Key", "order-é-42");
    let body = one(json!({"payload": 1, "after": "5h"}));
    let first = client.post(MESSAGES, &body).ok();

    server.restart();
    server.client().advance("59m");
    assert_eq!(client.post(MESSAGES, &body).ok(), first);
    assert_eq!(client.count("pending"), 1);

    server.client().advance("2m");
    assert_ne!(client.post(MESSAGES, &body).ok(), first);
    assert_eq!(client.count("pending"), 2);
}

#[test]
fn another_request_under_the_same_key_is_refused() {
    let server = Server::start();
    let client = server.client().with_header("Idempotency-Key", "once");
    client.send(json!({"payload": 1}));

    client.post(MESSAGES, one(json!({"payload": 2}))).problem(422, "idempotency_mismatch");
    client.post("/v1/queues/other/messages", one(json!({"payload": 1}))).problem(422, "idempotency_mismatch");
    client.post(PURGE, json!({"all": true})).problem(422, "idempotency_mismatch");
    assert_eq!(client.count("pending"), 1);
}

#[test]
fn a_lease_ignores_the_key() {
    let server = Server::manual();
    server.client().post(MESSAGES, json!({"messages": [{"payload": 1}, {"payload": 2}]})).ok();

    let client = server.client().with_header("Idempotency-Key", "same");
    for payload in [1, 2] {
        assert_eq!(client.post(LEASE, "").ok()["messages"][0]["payload"], payload);
    }
}

#[test]
fn an_empty_long_or_repeated_key_is_refused() {
    let server = Server::start();
    let with_key = |key: &str| server.client().with_header("Idempotency-Key", key);

    for client in [with_key(""), with_key(&"k".repeat(513)), with_key("a").with_header("Idempotency-Key", "b")] {
        let detail = client.post(MESSAGES, one(json!({"payload": 1}))).problem(400, "invalid_request");
        assert!(detail.starts_with("Idempotency-Key: "), "{detail}");
    }
    server.client().assert_nothing_stored();
}
