//! What has happened to messages. Counters are listed as leased, succeeded, failed, dead-lettered and lease lost.

use serde_json::json;

use crate::steps::{LEASE, MESSAGES, QUEUE, SETTLE, each, many};
use crate::support::{Client, Server};

#[test]
fn each_way_to_end_a_lease_has_its_own_counter() {
    let server = Server::manual();
    let client = server.client();
    client.post(MESSAGES, many(10, r#"{"payload": 1}"#)).ok();
    assert_eq!(client.scrape().counters(), [0; 5]);

    let tokens = each(&client.lease(), "token");
    let later = |index: usize| json!({"token": tokens[index], "after": "1h"});
    let settlement = json!({
        "complete": [tokens[0], tokens[1], tokens[2]],
        "fail": [later(3), later(4)],
        "dead_letter": [{"token": tokens[5]}],
        "release": [later(6)],
        "extend": [{"token": tokens[7], "lease": "1h"}],
    });
    client.post(SETTLE, settlement).ok();
    assert_eq!(client.scrape().counters(), [10, 3, 2, 1, 0]);

    client.advance("30s");
    assert_eq!(client.scrape().counters(), [10, 3, 2, 1, 2]);

    // A slow worker may still complete its message, and a new time for the other is no failure.
    client.post(SETTLE, json!({"complete": [tokens[8]]})).ok();
    let last = &client.get(&format!("{MESSAGES}?status=ready")).ok()["messages"][0]["id"];
    client.patch(&format!("{MESSAGES}/{}", last.as_str().unwrap()), json!({"after": "1h"})).ok();
    assert_eq!(client.scrape().counters(), [10, 4, 2, 1, 2]);
}

#[test]
fn a_last_attempt_counts_as_dead_lettered_however_it_ends() {
    let server = Server::manual();
    let client = server.client();
    client.patch(QUEUE, json!({"max_attempts": 1})).ok();
    client.post(MESSAGES, many(2, r#"{"payload": 1}"#)).ok();

    client.post(SETTLE, json!({"fail": [{"token": client.lease()[0]["token"]}]})).ok();
    client.advance("30s");

    assert_eq!(client.scrape().counters(), [2, 0, 0, 2, 1]);
}

#[test]
fn a_command_that_is_taken_back_or_repeated_counts_nothing() {
    let server = Server::manual();
    let client = server.client();
    client.send(r#"{"payload": 1}"#);
    let token = &client.lease()[0]["token"];
    let complete = json!({"complete": {"queue": "q", "token": token}});

    let conflict = json!({"saga": {"id": "order", "revision": 0}});
    client.post("/v1/commit", json!({"operations": [complete, conflict, conflict]})).problem(409, "revision_conflict");
    client.send(r#"{"payload": "a later write"}"#);
    assert_eq!(client.scrape().counters(), [1, 0, 0, 0, 0]);

    for _ in 0..2 {
        client.with_header("Idempotency-Key", "once").post("/v1/commit", json!({"operations": [complete]})).ok();
        client.post(SETTLE, json!({"complete": [token], "fail": [{"token": "stale"}]})).ok();
    }
    assert_eq!(client.scrape().counters(), [1, 1, 0, 0, 0]);
}

#[test]
fn a_visible_after_that_is_no_instant_is_counted() {
    let server = Server::manual();
    let client = server.client();
    for instant in ["2030-01-01T00:00:00Z", "tomorrow", "2030-13-01T00:00:00Z"] {
        client.with_header("litebus-visible-after", instant).post("/v1/queues/q/ingress", "{}").ok();
    }
    assert_eq!(client.scrape().value("erelong_ingress_invalid_visible_after_total"), 2.0);
}

#[test]
fn a_strangers_visible_after_is_neither_counted_nor_logged() {
    let server = Server::manual();
    let stranger = Client::new(server.address()).with_key("wrong").with_header("litebus-visible-after", "whenever");
    stranger.post("/v1/queues/q/ingress", "{}").problem(401, "unauthenticated");

    server.client().with_header("litebus-visible-after", "tomorrow").post("/v1/queues/q/ingress", "{}").ok();
    server.wait_for_log("tomorrow");

    assert_eq!(server.client().scrape().value("erelong_ingress_invalid_visible_after_total"), 1.0);
    assert!(!server.stderr().contains("whenever"));
}

#[test]
fn lateness_runs_from_the_due_time_to_the_first_lease_only() {
    let server = Server::manual();
    let client = server.client();
    let lateness = || {
        let scrape = client.scrape();
        ["count", "sum", "bucket le=0.001", "bucket le=2.5"]
            .map(|part| scrape.value(&format!("erelong_inbox_lateness_seconds_{part} queue=q")))
    };
    for after in ["0s", "1h", "1h", "1h2s"] {
        client.send(json!({"payload": 1, "after": after}));
    }
    client.advance("1h2s");

    client.lease();
    assert_eq!(lateness(), [4.0, 3606.0, 1.0, 3.0]);

    client.advance("1m");
    assert_eq!(each(&client.post(LEASE, json!({"max": 4})).ok()["messages"], "attempts"), json!([2, 2, 2, 2]));
    assert_eq!(lateness(), [4.0, 3606.0, 1.0, 3.0]);
}
