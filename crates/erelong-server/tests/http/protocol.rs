//! What holds for every route.

use serde_json::json;

use crate::steps::*;
use crate::support::{Client, Server};

/// Every route that needs a key, with a sound body.
pub const ROUTES: [(&str, &str, &str); 22] = [
    ("GET", "/v1/queues", ""),
    ("GET", QUEUE, ""),
    ("PATCH", QUEUE, "{}"),
    ("DELETE", QUEUE, ""),
    ("GET", MESSAGES, ""),
    ("POST", MESSAGES, r#"{"messages": [{"payload": 1}]}"#),
    ("POST", LEASE, r#"{"wait": "60s"}"#),
    ("POST", SETTLE, "{}"),
    ("POST", REDRIVE, r#"{"all": true}"#),
    ("POST", PURGE, r#"{"all": true}"#),
    ("GET", "/v1/queues/q/messages/1-00000001", ""),
    ("PATCH", "/v1/queues/q/messages/1-00000001", r#"{"after": "1s"}"#),
    ("DELETE", "/v1/queues/q/messages/1-00000001", ""),
    ("GET", "/v1/queues/q/keys/k", ""),
    ("PATCH", "/v1/queues/q/keys/k", r#"{"after": "1s"}"#),
    ("DELETE", "/v1/queues/q/keys/k", ""),
    ("GET", "/v1/overview", ""),
    ("GET", "/v1/queues/q/forecast", ""),
    ("GET", "/v1/whoami", ""),
    ("GET", "/v1/clock", ""),
    ("POST", "/v1/clock", r#"{"advance": "1s"}"#),
    ("GET", "/v1/cluster", ""),
];

#[test]
fn every_route_refuses_an_unknown_query_parameter() {
    let server = Server::manual();
    let client = server.client();
    for (method, path, body) in ROUTES.into_iter().chain([("GET", "/health/live", ""), ("GET", "/health/ready", "")]) {
        let detail = client.request(method, &format!("{path}?after=1h"), body).problem(400, "invalid_request");
        assert!(detail.contains("\"after\""), "{method} {path}: {detail}");
    }
    client.assert_nothing_stored();
}

#[test]
fn what_does_not_exist_is_a_404() {
    let server = Server::start();
    let client = server.client();
    client.send(json!({"payload": 1}));
    for path in ["/v2", "/v1/queues/q/", "/v1/queues/Q", "/v1/queues/q/messages/nonsense", "/v1/queues/q/keys/k"] {
        client.get(path).problem(404, "not_found");
    }
}

#[test]
fn a_wrong_method_is_a_405_that_lists_the_right_ones() {
    let server = Server::start();
    for (path, allowed) in
        [(LEASE, "POST"), (MESSAGES, "POST,GET,HEAD"), ("/v1/queues/q/keys/k", "GET,HEAD,PATCH,DELETE")]
    {
        let response = server.client().request("PUT", path, "{}");
        response.problem(405, "invalid_request");
        assert_eq!(response.header("allow"), Some(allowed));
    }
}

#[test]
fn a_body_is_json_whatever_its_content_type() {
    let server = Server::start();
    for content_type in ["application/x-www-form-urlencoded", "text/plain; charset=latin1"] {
        let client = server.client().with_header("Content-Type", content_type);
        assert_eq!(client.get(&client.send(json!({"payload": "é"}))).ok()["payload"], "é");
    }
}

#[test]
fn a_connection_outlives_its_errors_and_answers_in_order() {
    let server = Server::start();
    let mut connection = server.client().connect().unwrap();
    connection.send("POST", "/nowhere", "{}").unwrap();
    connection.send("POST", MESSAGES, "{").unwrap();
    connection.send("POST", MESSAGES, one(json!({"payload": 1}))).unwrap();

    assert_eq!([(); 3].map(|()| connection.receive().unwrap().status), [404, 400, 200]);
}

#[test]
fn oversize_headers_are_refused() {
    let server = Server::start();
    assert_eq!(server.client().with_header("Padding", &"x".repeat(200_000)).get("/v1/clock").status, 431);
}

#[test]
fn health_needs_no_key() {
    let server = Server::start();
    let client = Client::new(server.address());
    assert_eq!(client.get("/health/live").ok(), json!({"status": "live"}));
    assert_eq!(client.get("/health/ready").ok(), json!({"status": "ready"}));
}

#[test]
fn a_single_node_is_its_own_leader_and_only_voter() {
    let server = Server::start();
    let voters = json!([{"id": 1, "address": server.address()}]);
    assert_eq!(server.client().get("/v1/cluster").ok(), json!({"node": 1, "leader": 1, "voters": voters}));
}

#[test]
fn the_system_clock_is_read_but_not_moved() {
    let server = Server::start();
    let client = server.client();
    let refusal = client.post("/v1/clock", json!({"advance": "1h"}));
    assert!(refusal.problem(400, "invalid_request").contains("manual"));
    assert!(instant(&client.get("/v1/clock").ok()["now"]) <= jiff::Timestamp::now());
}
