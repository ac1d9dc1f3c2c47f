//! Queues and their settings.

use serde_json::json;

use crate::steps::*;
use crate::support::Server;

#[test]
fn a_patch_creates_a_queue_and_changes_only_what_it_names() {
    let server = Server::start();
    let client = server.client();
    assert_eq!(client.lease(), json!([]));
    client.get(QUEUE).problem(404, "not_found");

    let created = client.patch(QUEUE, "").ok();
    let backoff = json!({"initial": "1s", "max": "1h", "factor": 2.0, "jitter": 0.2});
    let defaults =
        json!({"kind": "inbox", "lease": "30s", "max_attempts": 10, "backoff": backoff, "keep_finished": "24h"});
    let counts = json!({
        "pending": 0, "scheduled": 0, "ready": 0, "held": 0, "leased": 0, "completed": 0, "dead": 0, "cancelled": 0,
    });
    assert_eq!(created, json!({"name": "q", "settings": defaults, "counts": counts}));

    client.patch(QUEUE, json!({"kind": "outbox", "lease": "5m"})).ok();
    client.patch(QUEUE, json!({"lease": null})).ok();
    let settings = client.get(QUEUE).ok()["settings"].take();
    assert_eq!([&settings["kind"], &settings["lease"]], ["outbox", "30s"]);
}

#[test]
fn a_full_queue_refuses_a_send() {
    let server = Server::start();
    let client = server.client();
    client.patch(QUEUE, json!({"max_pending": 1})).ok();
    client.send(json!({"payload": 1}));

    client.post(MESSAGES, one(json!({"payload": 2}))).problem(429, "queue_full");
    assert_eq!(client.count("pending"), 1);
}

#[test]
fn a_queue_is_deleted_only_once_its_work_is_done() {
    let server = Server::start();
    let client = server.client();
    let path = client.send(json!({"payload": 1}));
    client.delete(QUEUE).problem(409, "wrong_status");

    client.delete(&path).ok();
    assert_eq!(client.delete(QUEUE).ok()["name"], "q");
    client.assert_nothing_stored();
}

#[test]
fn queues_are_listed_by_name_in_pages() {
    let server = Server::start();
    let client = server.client();
    for name in ["c", "a", "b"] {
        client.patch(&format!("/v1/queues/{name}"), "{}").ok();
    }

    let first = client.get("/v1/queues?limit=2").ok();
    assert_eq!(each(&first["queues"], "name"), json!(["a", "b"]));
    let last = client.get(&format!("/v1/queues?limit=2&cursor={}", text(&first["next"]))).ok();
    assert_eq!(each(&last["queues"], "name"), json!(["c"]));
    assert_eq!(last.get("next"), None);
}
