//! Selectors: listing, redrive and purge.

use serde_json::{Value, json};

use crate::steps::*;
use crate::support::{Client, Server};

/// Messages 0 and 1 are dead, 2 is ready and 3 is scheduled.
fn fill(client: &Client) -> Value {
    client.post("/v1/clock", json!({"set": "2040-01-01T00:00:00Z"})).ok();
    client.post(MESSAGES, json!({"messages": [{"payload": 0}, {"payload": 1}]})).ok();
    let tokens = each(&client.lease(), "token");
    let dead = json!([{"token": tokens[0], "error": "no such user"}, {"token": tokens[1], "error": "timed out"}]);
    client.post(SETTLE, json!({"dead_letter": dead})).ok();
    client.send(json!({"payload": 2, "headers": {"tenant": "a&b"}}));
    client.send(json!({"payload": 3, "after": "1h"}));
    each(&client.get(MESSAGES).ok()["messages"], "id")
}

#[test]
fn each_query_parameter_narrows_a_list() {
    let server = Server::manual();
    let client = server.client();
    let ids = fill(&client);

    for (query, payloads) in [
        ("status=dead", json!([0, 1])),
        ("status=pending", json!([2, 3])),
        (&format!("ids={},{}", text(&ids[1]), text(&ids[3])), json!([1, 3])),
        (&format!("ids={}%2C{}&status=dead", text(&ids[1]), text(&ids[3])), json!([1])),
        ("ids=", json!([])),
        ("header=tenant:a%26b", json!([2])),
        ("error=such+user", json!([0])),
        ("due_from=2040-01-01T02:00:00%2B01:00", json!([3])),
        ("due_before=2040-01-01T01:00:00Z&status=pending", json!([2])),
        ("finished_from=2040-01-01T00:00:00Z", json!([0, 1])),
        ("finished_before=2040-01-01T00:00:00Z", json!([])),
    ] {
        assert_eq!(each(&client.get(&format!("{MESSAGES}?{query}")).ok()["messages"], "payload"), payloads, "{query}");
    }
}

#[test]
fn a_list_goes_on_from_its_cursor() {
    let server = Server::manual();
    let client = server.client();
    fill(&client);

    let first = client.get(&format!("{MESSAGES}?limit=3")).ok();
    assert_eq!(each(&first["messages"], "payload"), json!([0, 1, 2]));
    let last = client.get(&format!("{MESSAGES}?cursor={}", text(&first["next"]))).ok();
    assert_eq!(each(&last["messages"], "payload"), json!([3]));
    assert_eq!(last.get("next"), None);
}

#[test]
fn redrive_and_purge_change_what_they_select_unless_it_is_a_dry_run() {
    let server = Server::manual();
    let client = server.client();
    fill(&client);

    assert_eq!(client.post(REDRIVE, json!({"all": true, "dry_run": true})).ok(), json!({"count": 2}));
    assert_eq!(client.post(PURGE, json!({"all": true, "dry_run": true})).ok(), json!({"count": 4}));
    assert_eq!(client.post(REDRIVE, json!({"error": "timed"})).ok(), json!({"count": 1}));
    assert_eq!(client.post(PURGE, json!({"status": "dead"})).ok(), json!({"count": 1}));

    assert_eq!(each(&client.lease(), "payload"), json!([1, 2]));
    assert_eq!(client.count("dead"), 0);
}
