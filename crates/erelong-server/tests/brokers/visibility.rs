//! When an incoming message becomes visible, by each way in.

use serde_json::{Value, json};

use crate::far_end::{Kind, Letter, Topic};
use crate::queue::{Queue, assert_failed_with, in_2030};
use crate::support::Server;

const DELAY: &str = "litebus-visible-after-delay";
const INSTANT: &str = "litebus-visible-after";
const JUNE: &str = "2030-06-12T11:00:00.0000000+00:00";

enum Then {
    At(&'static str),
    AtOnce,
    Unreadable(&'static str),
}

/// Headers that arrive at the start of 2030, and what comes of them.
fn table() -> Vec<(Value, Then)> {
    use Then::*;
    vec![
        (json!({DELAY: "1h30m"}), At("2030-01-01T01:30:00Z")),
        (json!({DELAY: "PT10M"}), At("2030-01-01T00:10:00Z")),
        (json!({DELAY: "1.02:03:04.5000000"}), At("2030-01-02T02:03:04.5Z")),
        (json!({DELAY: {"bytes": "00:15:00"}}), At("2030-01-01T00:15:00Z")),
        (json!({DELAY: 9_000_000_000_u64}), At("2030-01-01T00:15:00Z")),
        (json!({DELAY: "10675200"}), At("2030-01-01T00:00:01.06752Z")),
        (json!({DELAY: 0, INSTANT: JUNE}), At("2030-01-01T00:00:00Z")),
        (json!({DELAY: "00:15:00", INSTANT: JUNE, "x-delay": 5}), At("2030-01-01T00:15:00Z")),
        (json!({"LiteBus-Visible-After-Delay": "2 days"}), At("2030-01-03T00:00:00Z")),
        (json!({DELAY: "", INSTANT: JUNE}), At("2030-06-12T11:00:00Z")),
        (json!({DELAY: "-00:15:00"}), AtOnce),
        (json!({INSTANT: JUNE, "x-delay": 5}), At("2030-06-12T11:00:00Z")),
        (json!({INSTANT: "2030-06-12T11:00:00"}), At("2030-06-12T11:00:00Z")),
        (json!({INSTANT: "2030-06-11T24:00:00Z"}), At("2030-06-12T00:00:00Z")),
        (json!({INSTANT: "+02030-06-12T11:00:00.0000000001Z"}), At("2030-06-12T11:00:00.000001Z")),
        (json!({INSTANT: "2030-W24-3T11:00Z"}), At("2030-06-12T11:00:00Z")),
        (json!({INSTANT: "+12030-06-12T11:00:00Z"}), Unreadable("9998")),
        (json!({INSTANT: "next week"}), AtOnce),
        (json!({INSTANT: "next week", "X-Delay": 1500}), At("2030-01-01T00:00:01.5Z")),
        (json!({"x-delay": "60000"}), At("2030-01-01T00:01:00Z")),
        (json!({DELAY: "soon", INSTANT: JUNE}), At("2030-06-12T11:00:00Z")),
        (json!({DELAY: "soon"}), Unreadable("is not a duration")),
        (json!({DELAY: 30}), Unreadable("has no unit")),
        (json!({"x-delay": "later"}), Unreadable("x-delay")),
        (json!({DELAY: "9999999 days"}), Unreadable("")),
        (json!({DELAY: "3000000.00:00:00"}), Unreadable("9998")),
        (json!({}), AtOnce),
    ]
}

#[track_caller]
fn assert_stored(message: &Value, headers: &Value, then: &Then) {
    match then {
        Then::At(time) => assert_eq!(message["visible_after"], *time, "{headers}"),
        Then::AtOnce => assert!(message["visible_after"].is_null() && message["status"] == "ready", "{headers}"),
        Then::Unreadable(reason) => assert_failed_with(message, "dead", reason),
    }
    let names = message["headers"].as_object().into_iter().flat_map(|headers| headers.keys());
    assert!(names.into_iter().all(|name| !name.contains("elay") && !name.contains("isible")), "{message}");
}

#[test]
fn every_row_holds_over_http() {
    let server = in_2030(Server::launch());
    for (headers, then) in table() {
        let client = headers.as_object().unwrap().iter().fold(server.client(), |client, (name, value)| {
            client.with_header(name, value.as_str().or(value["bytes"].as_str()).unwrap_or(&value.to_string()))
        });
        let reply = client.post("/v1/queues/in/ingress", "{}");
        match then {
            Then::Unreadable(reason) => assert!(reply.problem(400, "invalid_request").contains(reason), "{reply:?}"),
            _ => assert_stored(&Queue::on(&server, "in").show(reply.ok()["id"].as_str().unwrap()), &headers, &then),
        }
    }
    assert_eq!(Queue::on(&server, "in").count("dead"), 0);
    assert!(server.stderr().contains("next week"), "an invalid instant is logged");
}

fn every_row_holds_from_a_broker(kind: Kind) {
    let topic = Topic::new(kind);
    let server = in_2030(Server::launch().config(topic.ingress("in")));
    let (queue, table) = (Queue::on(&server, "in"), table());

    let letters =
        table.iter().enumerate().map(|(row, (headers, _))| Letter::new(row, row.to_string()).headers(headers.clone()));
    topic.publish(letters);
    queue.wait_for(table.len() as u64, "all");

    for message in queue.list() {
        let (headers, then) = &table[message["payload"].as_u64().unwrap() as usize];
        assert_stored(&message, headers, then);
    }
}

on_each_broker!(every_row_holds_from_a_broker);
