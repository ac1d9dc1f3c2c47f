//! Each bad value is a 400 that names its field, and changes nothing.

use serde_json::{Value, json};

use crate::steps::*;
use crate::support::{Response, Server};

#[track_caller]
fn assert_names(response: Response, field: &str) {
    let detail = response.problem(400, "invalid_request");
    assert!(detail.contains(field), "{field} is not named in: {detail}");
}

fn bad_durations() -> [Value; 7] {
    [json!(30), json!("30"), json!("-5s"), json!("1 month"), json!("P1Y"), json!(""), json!("soon")]
}

fn bad_instants() -> [Value; 5] {
    [json!("2027-01-04T10:00:00"), json!("2027-01-04"), json!(1799056800), json!("9999-01-01T00:00:00Z"), json!(null)]
}

#[test]
fn one_bad_message_refuses_its_whole_batch() {
    let server = Server::start();
    let client = server.client();
    let mut cases = vec![
        ("after", json!(null)),
        ("after", json!("9000000 days")),
        ("key", json!("")),
        ("key", json!(".")),
        ("key", json!("..")),
        ("key", json!("a\nb")),
        ("key", json!("erelong:mine")),
        ("key", json!("é".repeat(257))),
        ("headers", json!({"n": 1})),
        ("on_conflict", json!("merge")),
        ("payload_base64", json!("AA==")),
        ("delay", json!("5s")),
        ("group", json!("")),
        ("expires_at", json!("2999-01-01T00:00:00")),
    ];
    cases.extend(bad_durations().map(|value| ("after", value)));
    cases.extend(bad_instants().map(|value| ("at", value)));
    for (field, value) in cases {
        assert_names(client.post(MESSAGES, json!({"messages": [{"payload": 1}, {"payload": 2, field: value}]})), field);
    }
    for (field, message) in [
        ("payload", "{}"),
        ("payload_base64", r#"{"payload_base64": "not base64!"}"#),
        ("after", r#"{"payload": 1, "after": "1h", "after": "0s"}"#),
        ("after", r#"{"payload": 1, "after": "1h", "at": "2999-01-01T00:00:00Z"}"#),
        ("headers", r#"{"payload": 1, "headers": {"a": "1", "a": "2"}}"#),
        ("messages[0]", "[1]"),
    ] {
        assert_names(client.post(MESSAGES, one(message)), field);
    }
    assert_names(client.post(MESSAGES, r#"{"messages": [{"payload": 1}], "after": "1h"}"#), "after");
    client.assert_nothing_stored();
}

#[test]
fn a_body_must_be_one_json_object_in_utf8() {
    let server = Server::start();
    let client = server.client();
    for (body, cause) in [
        (&b""[..], "empty"),
        (b"payload=1", "JSON"),
        (b"[]", "object"),
        (br#"{"messages": [{"payload": 1}"#, "JSON"),
        (br#"{"messages": [{"payload": 1}]} {}"#, "JSON"),
        (b"{\"messages\": [{\"payload\": \"\xff\"}]}", "UTF-8"),
    ] {
        assert_names(client.request("POST", MESSAGES, body), cause);
    }
    client.assert_nothing_stored();
}

#[test]
fn bad_names_and_keys_in_a_path_are_refused() {
    let server = Server::start();
    let client = server.client();
    for name in ["-q", ".q", "a%20b", "a%2Fb", "%C3%A9", &"q".repeat(129)] {
        assert_names(client.post(&format!("/v1/queues/{name}/messages"), one(json!({"payload": 1}))), "queue");
    }
    for (key, cause) in [("%2E%2E", "key"), ("a%00", "key"), ("50%", "%25"), ("%zz", "%25"), ("%FF", "UTF-8")] {
        assert_names(client.get(&format!("{QUEUE}/keys/{key}")), cause);
    }
    client.assert_nothing_stored();
}

#[test]
fn bad_settings_create_no_queue() {
    let server = Server::start();
    let client = server.client();
    let mut cases = vec![
        ("kind", json!("topic")),
        ("lease", json!("0s")),
        ("lease", json!("13h")),
        ("max_attempts", json!(0)),
        ("max_pending", json!(-1)),
        ("backoff", json!({"factor": 0.5})),
        ("backoff", json!({"jitter": 2})),
        ("backoff", json!({"initial": "2h"})),
        ("max_leased", json!(-1)),
        ("rate", json!({"limit": 0, "per": "1s"})),
    ];
    cases.extend(bad_durations().map(|value| ("keep_finished", value)));
    for (field, value) in cases {
        assert_names(client.patch(QUEUE, json!({field: value})), field);
    }
    client.assert_nothing_stored();
}

#[test]
fn bad_changes_leave_messages_as_they_were() {
    let server = Server::manual();
    let client = server.client();
    client.send(json!({"payload": 1}));
    let token = client.lease()[0]["token"].take();
    let pending = client.send(json!({"payload": 2}));
    let before = client.get(MESSAGES).ok();

    for value in bad_durations() {
        assert_names(client.patch(&pending, json!({"after": value})), "after");
        assert_names(client.post(LEASE, json!({"wait": value})), "wait");
        assert_names(client.post(SETTLE, json!({"fail": [{"token": token, "after": value}]})), "fail[0].after");
        assert_names(client.post(REDRIVE, json!({"all": true, "spread": value})), "spread");
        assert_names(client.post("/v1/clock", json!({"advance": value})), "advance");
    }
    for value in bad_instants() {
        assert_names(client.patch(&pending, json!({"at": value})), "at");
        assert_names(client.post(PURGE, json!({"due_before": value})), "due_before");
    }
    assert_names(client.patch(&pending, "{}"), "after");
    assert_names(client.post(SETTLE, json!({"release": [{"token": token, "after": null}]})), "after");
    assert_names(client.post(SETTLE, json!({"completed": [token]})), "completed");
    assert_names(client.request("DELETE", &pending, r#"{"force": true}"#), "body");
    for path in [REDRIVE, PURGE] {
        assert_names(client.post(path, "{}"), "all");
        assert_names(client.post(path, json!({"ids": null, "all": true})), "ids");
        assert_names(client.post(path, json!({"group": null})), "group");
        assert_names(client.post(&format!("{path}?dry_run=true"), json!({"all": true})), "dry_run");
    }
    assert_eq!(client.get(MESSAGES).ok(), before);
}

#[test]
fn bad_query_parameters_are_refused() {
    let server = Server::start();
    let client = server.client();
    let path = client.send(json!({"payload": 1}));
    for (query, field) in [
        ("status=asleep", "status"),
        ("status=dead&status=ready", "status"),
        ("group=", "group"),
        ("header=tenant", "header"),
        ("limit=ten", "limit"),
        ("cursor=nonsense!", "cursor"),
        ("due_from=2027-01-04", "due_from"),
        ("due_from=2027-01-04T10:00:00+01:00", "%2B"),
        ("error=100%", "%25"),
        ("error=%FF", "UTF-8"),
    ] {
        assert_names(client.get(&format!("{MESSAGES}?{query}")), field);
    }
    assert_names(client.delete(&format!("{path}?force=yes")), "force");
    assert_eq!(client.count("ready"), 1);
}
