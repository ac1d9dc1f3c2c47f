//! `POST /ingress`.

use serde_json::json;

use crate::queue::Queue;
use crate::support::{Client, Server};

const PATH: &str = "/v1/queues/in/ingress";

#[test]
fn only_the_listed_headers_are_stored_so_never_a_credential() {
    let server = Server::start();
    let client = server.client().with_header("Cookie", "session=1").with_header("X-Api-Key", "secret");
    let client = client.with_header("Tenant-Id", "7").with_header("Content-Type", "text/plain");
    let reply = client.with_header("tracestate", "a=1").with_header("tracestate", "b=2").post(PATH, "hello").ok();

    let message = Queue::on(&server, "in").show(reply["id"].as_str().unwrap());
    assert_eq!(reply, json!({"id": message["id"], "outcome": "created"}));
    assert_eq!(message["headers"], json!({"tenant-id": "7", "content-type": "text/plain", "tracestate": "a=1, b=2"}));
    assert!(message["key"].is_null());
}

#[test]
fn a_body_is_shown_as_json_if_it_is_that_and_else_as_base64() {
    let server = Server::start();
    for body in [&b"{\"id\":1970670598291982290}\n"[..], b"\xff\0", b"", b"{"] {
        server.client().request("POST", PATH, body).ok();
    }

    let messages = Queue::on(&server, "in").list();
    assert_eq!(messages[0]["payload"]["id"], 1970670598291982290_u64);
    assert_eq!(messages[0]["payload_padding"], json!(["", "\n"]));
    assert_eq!(Vec::from_iter(messages[1..].iter().map(|it| &it["payload_base64"])), ["/wA=", "", "ew=="]);
}

#[test]
fn a_known_id_is_a_duplicate_or_with_another_body_a_conflict() {
    let server = Server::start();
    let client = server.client().with_header("litebus-message-id", "m1");
    let first = client.post(PATH, 1).ok();

    assert_eq!(client.post(PATH, 1).ok(), json!({"id": first["id"], "outcome": "duplicate"}));
    assert!(client.post(PATH, 2).problem(409, "key_conflict").contains("another body"));
    assert_eq!(server.client().get("/v1/queues/in/keys/erelong:ingress:http:m1").ok()["id"], first["id"]);
    assert_eq!(Queue::on(&server, "in").count("all"), 1);
}

#[test]
fn the_idempotency_key_comes_before_the_message_id() {
    let server = Server::start();
    let client = server.client().with_header("litebus-idempotency-key", "order-42");
    let outcomes =
        ["m1", "m2"].map(|id| client.with_header("litebus-message-id", id).post(PATH, 1).ok()["outcome"].take());

    assert_eq!(outcomes, ["created", "duplicate"]);
}

#[test]
fn a_message_with_no_id_is_stored_each_time_unless_its_request_is_a_repeat() {
    let server = Server::start();
    let repeating = server.client().with_header("Idempotency-Key", "once");
    for client in [server.client(), server.client(), repeating.clone(), repeating] {
        client.post(PATH, 1).ok();
    }

    assert_eq!(Queue::on(&server, "in").count("all"), 3);
}

#[test]
fn it_needs_the_right_to_send_and_keeps_to_the_limits() {
    let server = Server::start();
    server.client().request("PUT", "/v1/principals/shop", json!({"grants": ["send:in"]}).to_string()).ok();
    let key = server.client().post("/v1/principals/shop/keys", "").ok()["key"].take();
    let shop = Client::new(server.address()).with_key(key.as_str().unwrap());
    Queue::on(&server, "in").configure(json!({"max_pending": 1}));

    Client::new(server.address()).post(PATH, 1).problem(401, "unauthenticated");
    shop.post("/v1/queues/other/ingress", 1).problem(403, "forbidden");
    shop.post(PATH, "x".repeat((1 << 20) + 1)).problem(413, "too_large");
    shop.with_header("tenant-id", &"x".repeat(17_000)).post(PATH, 1).problem(413, "too_large");
    shop.post(&format!("{PATH}?after=1h"), 1).problem(400, "invalid_request");
    shop.post(PATH, "x".repeat(1 << 20)).ok();
    shop.post(PATH, 1).problem(429, "queue_full");
}
