//! A message's life over HTTP.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::steps::*;
use crate::support::Server;

#[test]
fn a_delayed_message_survives_kill_9_and_reaches_a_waiting_worker_no_earlier_than_due() {
    let mut server = Server::start();
    let client = server.client();
    let before = Timestamp::now();
    let sent = client.post(MESSAGES, one(json!({"payload": "wake up", "after": "3s"}))).ok();
    let due = instant(&sent["messages"][0]["visible_after"]);
    assert!(due >= before + SignedDuration::from_millis(2999));

    server.restart();

    let leased = client.post(LEASE, json!({"wait": "60s"})).ok();
    assert!(Timestamp::now() >= due);
    assert_eq!(each(&leased["messages"], "id"), each(&sent["messages"], "id"));
    assert_eq!(leased["messages"][0]["payload"], "wake up");
}

#[test]
fn a_message_is_hidden_until_exactly_its_time_then_leased_and_completed() {
    let server = Server::manual();
    let client = server.client();
    client.post("/v1/clock", json!({"set": "2040-01-04T10:00:00Z"})).ok();
    let path = client.send(json!({"payload": {"to": "a"}, "headers": {"tenant": "7"}, "key": "k", "after": "10m"}));
    let expected = json!({
        "id": path.rsplit('/').next(), "queue": "q", "status": "scheduled", "payload": {"to": "a"},
        "headers": {"tenant": "7"}, "key": "k", "created_at": "2040-01-04T10:00:00Z",
        "visible_after": "2040-01-04T10:10:00Z", "attempts": 0,
    });
    assert_eq!(client.get(&path).ok(), expected);

    client.advance("9m59.999999s");
    assert_eq!(client.lease(), json!([]));
    client.advance("1us");
    let leased = client.post(LEASE, "").ok()["messages"][0].take();
    assert_eq!(leased["leased_until"], "2040-01-04T10:10:30Z");

    let settled = client.post(SETTLE, json!({"complete": [leased["token"], "made-up"]})).ok();
    assert_eq!(settled, json!({"stale": ["made-up"]}));
    assert_eq!(client.get(&path).ok()["status"], "completed");
    assert_eq!(client.get("/v1/clock").ok(), json!({"now": "2040-01-04T10:10:00Z"}));
}

#[test]
fn one_settlement_completes_fails_extends_releases_and_gives_up() {
    let server = Server::manual();
    let client = server.client();
    client.post(MESSAGES, many(5, r#"{"payload": 1}"#)).ok();
    let tokens = each(&client.lease(), "token");

    let settlement = json!({
        "complete": [tokens[0]],
        "fail": [{"token": tokens[1], "error": "é".repeat(5000), "after": "1h"}],
        "extend": [{"token": tokens[2], "lease": "1h"}],
        "release": [{"token": tokens[3]}],
        "dead_letter": [{"token": tokens[4], "error": "poison"}],
    });
    assert_eq!(client.post(SETTLE, settlement).ok(), json!({"stale": []}));
    client.advance("59m");

    let messages = client.get(MESSAGES).ok()["messages"].take();
    assert_eq!(each(&messages, "status"), json!(["completed", "scheduled", "leased", "ready", "dead"]));
    assert_eq!(each(&messages, "attempts"), json!([1, 1, 1, 0, 1]));
    assert_eq!(text(&messages[1]["last_error"]).len(), 4096);
}

#[test]
fn a_message_is_rescheduled_and_cancelled_by_id_or_by_any_key() {
    let server = Server::manual();
    let client = server.client();
    let by_id = client.send(json!({"payload": 1}));
    client.send(json!({"payload": 2, "key": "a/b c+d%e?é#"}));
    let by_key = format!("{QUEUE}/keys/a%2Fb%20c+d%25e%3F%C3%A9%23");

    for (path, payload) in [(&by_id, 1), (&by_key, 2)] {
        assert_eq!(client.get(path).ok()["payload"], payload);
        let moved = client.patch(path, json!({"at": "2999-01-01T01:00:00+01:00"})).ok();
        assert_eq!(moved["visible_after"], "2999-01-01T00:00:00Z");
        assert_eq!(client.delete(path).ok()["status"], "cancelled");
    }
    assert_eq!(client.delete(&by_id).ok()["status"], "cancelled");
    client.patch(&by_id, json!({"after": "1s"})).problem(409, "wrong_status");
}

#[test]
fn a_leased_message_is_cancelled_only_by_force() {
    let server = Server::manual();
    let client = server.client();
    let path = client.send(json!({"payload": 1}));
    client.lease();

    client.delete(&path).problem(409, "wrong_status");
    client.delete(&format!("{path}?force=false")).problem(409, "wrong_status");
    assert_eq!(client.delete(&format!("{path}?force=true")).ok()["status"], "cancelled");
}

#[test]
fn a_key_makes_a_send_a_duplicate_a_conflict_or_a_replacement() {
    let server = Server::start();
    let client = server.client();
    let outcome = |message| client.post(MESSAGES, one(message)).ok()["messages"][0]["outcome"].take();

    assert_eq!(outcome(json!({"payload": 1, "key": "k"})), "created");
    assert_eq!(outcome(json!({"payload": 1, "key": "k"})), "duplicate");
    client.post(MESSAGES, one(json!({"payload": 2, "key": "k"}))).problem(409, "key_conflict");
    assert_eq!(outcome(json!({"payload": 2, "key": "k", "on_conflict": "keep"})), "duplicate");
    assert_eq!(outcome(json!({"payload": 3, "key": "k", "on_conflict": "replace"})), "replaced");
    assert_eq!(each(&client.lease(), "payload"), json!([3]));
}

#[test]
fn payloads_come_back_byte_for_byte_after_a_restart() {
    let mut server = Server::start();
    let client = server.client();
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    let payloads =
        [r#"{"z": 1970670598291982290123,  "a":1.10, "a":1E400}"#, r#""\u0000 \u00e9 é \/""#, "null", "[\n]", &deep];
    let mut fields = payloads.map(|payload| format!(r#""payload":{payload}"#)).to_vec();
    fields.extend([r#""payload_base64":"AP/+gA==""#.into(), r#""payload_base64":"""#.into()]);
    let paths: Vec<_> = fields.iter().map(|field| client.send(format!("{{{field}}}"))).collect();

    server.restart();

    let (listed, leased) = (client.get(MESSAGES), client.post(LEASE, json!({"max": 10})));
    for (field, path) in fields.iter().zip(paths) {
        for response in [&client.get(&path), &listed, &leased] {
            assert!(response.text().contains(&format!("{field},")), "{field} in {response:?}");
        }
    }
}

#[test]
fn every_way_to_write_a_time_is_understood() {
    let server = Server::manual();
    let client = server.client();
    client.post("/v1/clock", json!({"set": "2040-01-01T00:00:00Z"})).ok();
    for (field, given, due) in [
        ("after", "90s", "2040-01-01T00:01:30Z"),
        ("after", "250ms", "2040-01-01T00:00:00.25Z"),
        ("after", "1h30m", "2040-01-01T01:30:00Z"),
        ("after", "1.5h", "2040-01-01T01:30:00Z"),
        ("after", "2 days", "2040-01-03T00:00:00Z"),
        ("after", "PT10M", "2040-01-01T00:10:00Z"),
        ("after", "P1DT2H", "2040-01-02T02:00:00Z"),
        ("after", "00:10:00", "2040-01-01T00:10:00Z"),
        ("at", "2041-01-01 02:00:00+02:00", "2041-01-01T00:00:00Z"),
        ("at", "2041-01-01t00:00:00.000000001z", "2041-01-01T00:00:00.000001Z"),
        ("at", "9998-12-31T23:59:59Z", "9998-12-31T23:59:59Z"),
    ] {
        let sent = client.post(MESSAGES, one(json!({"payload": 1, field: given}))).ok();
        assert_eq!(sent["messages"][0]["visible_after"], due, "{given}");
    }
}

#[test]
fn a_wait_ends_empty_or_with_the_first_message_sent() {
    let server = Server::start();
    let client = server.client();
    assert_eq!(client.post(LEASE, json!({"wait": "20ms"})).ok(), json!({"messages": []}));

    let mut worker = client.waiting_worker();
    client.send(json!({"payload": "now"}));
    assert_eq!(each(&worker.receive().unwrap().ok()["messages"], "payload"), json!(["now"]));
}
