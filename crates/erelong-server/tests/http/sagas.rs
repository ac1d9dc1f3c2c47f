//! What only HTTP adds to sagas and commits. The contract suite runs their rules through it too.

use serde_json::json;

use crate::steps::{LEASE, instant};
use crate::support::Server;

#[test]
fn a_timeout_wakes_a_waiting_lease_on_the_real_clock_after_a_kill() {
    let mut server = Server::start();
    let start = json!({"revision": 0, "timeout": {"queue": "q", "after": "500ms", "payload": "late"}});
    let deadline = instant(&server.client().post("/v1/sagas/orders%2F42", start).ok()["deadline"]);
    server.kill();
    server.restart();

    let client = server.client();
    let leased = client.post(LEASE, json!({"wait": "60s", "max": 10})).ok();
    assert_eq!(leased["messages"][0]["headers"], json!({"saga-id": "orders/42", "saga-revision": "1"}));
    assert!(instant(&leased["messages"][0]["created_at"]) >= deadline);
    assert_eq!(client.get("/v1/sagas/orders%2F42").ok()["phase"], "timed_out");
    assert_eq!((client.count("pending"), client.count("leased")), (0, 1));
}

#[test]
fn each_refusal_has_its_status() {
    let server = Server::manual();
    let client = server.client();
    client.post("/v1/sagas/a", json!({"revision": 0})).ok();
    client.post("/v1/sagas/a", json!({"revision": 0})).problem(409, "revision_conflict");
    client.post("/v1/sagas/a", json!({"revision": 1, "phase": "cancelled"})).ok();
    client.post("/v1/sagas/a", json!({"revision": 2})).problem(409, "saga_finished");
    client.get("/v1/sagas/b").problem(404, "not_found");
    client.get("/v1/sagas/a%0A").problem(400, "invalid_request");
    let stale = json!({"operations": [{"complete": {"queue": "q", "token": "t"}}]});
    assert!(client.post("/v1/commit", stale).problem(409, "stale_lease").starts_with("operations[0]: "));

    for (query, named) in
        [("phase=done", "phase"), ("blocked=1", "blocked"), ("blocked=", "blocked"), ("state=x", "state")]
    {
        assert!(client.get(&format!("/v1/sagas?{query}")).problem(400, "invalid_request").contains(named));
    }
}

#[test]
fn a_field_that_is_given_twice_is_refused_at_every_depth() {
    let server = Server::manual();
    let client = server.client();
    for operation in [
        r#"{"send": {"queue": "q", "payload": 1}, "send": {"queue": "q", "payload": 2}}"#,
        r#"{"send": {"queue": "q", "payload": 1, "qu\u0065ue": "other"}}"#,
        r#"{"send": {"after": "1h", "queue": "q", "payload": 1, "after": "0s"}}"#,
        r#"{"saga": {"id": "a", "revision": 0, "id": "b"}}"#,
        r#"{"saga": {"id": "a", "revision": 0, "timeout": {"queue": "q", "after": "1h", "payload": 1}, "timeout": null}}"#,
        r#"{"saga": {"id": "a", "revision": 0, "timeout": {"final": true, "final": false}}}"#,
    ] {
        let detail =
            client.post("/v1/commit", format!(r#"{{"operations": [{operation}]}}"#)).problem(400, "invalid_request");
        assert!(detail.starts_with("operations[0]") && detail.contains("duplicate field"), "{detail}");
    }
    client.assert_nothing_stored();
}

#[test]
fn state_and_payloads_pass_through_a_commit_and_its_receipt_byte_for_byte() {
    const VALUE: &str = r#"{"z": 1970670598291982290123 , "a": "\u0000"}"#;
    let server = Server::manual();
    let client = server.client().with_header("Idempotency-Key", "once");
    let commit = format!(
        r#"{{"operations": [
            {{"saga": {{"state": {VALUE}, "id": "a", "revision": 0,
                        "timeout": {{"payload": {VALUE}, "queue": "q", "after": "1s"}}}}}},
            {{"send": {{"payload": {VALUE}, "queue": "q", "key": "k"}}}},
            {{"cancel": {{"queue": "q", "key": "k"}}}}]}}"#
    );
    let [first, again] = [(); 2].map(|()| client.post("/v1/commit", &commit).text().to_owned());
    assert_eq!((first.matches(VALUE).count(), &first), (3, &again));

    server.client().advance("1s");
    assert_eq!(server.client().post(LEASE, "").text().matches(VALUE).count(), 1);
}
