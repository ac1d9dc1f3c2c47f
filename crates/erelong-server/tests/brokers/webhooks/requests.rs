//! What a receiver gets.

use std::net::TcpListener;

use serde_json::json;
use standardwebhooks::Webhook;

use super::{Receiver, SECRET, local, posting_to};
use crate::far_end::{CERTIFICATE, new_certificate};
use crate::queue::{Queue, advance, in_2030};

const OTHER_SECRET: &str = "whsec_YW5vdGhlciBzZWNyZXQgb2YgdGhlIHNhbWUgc2l6ZQ==";

#[test]
fn the_reference_library_verifies_a_request_with_its_secret_and_no_other() {
    let receiver = Receiver::start();
    let server = in_2030(posting_to(&local(receiver.port), ""));
    let message = r#"{"payload": {"id": 1970670598291982290,  "name": "é"}, "key": "k", "after": "1h", "headers": {"Shop": "n"}}"#;
    server.client().post("/v1/queues/out/messages", format!(r#"{{"messages": [{message}]}}"#)).ok();

    advance(&server, "1h");
    Queue::on(&server, "out").wait_for(1, "completed");

    let request = receiver.requests(1).remove(0);
    let (body, headers) = (&request.body, &request.headers);
    Webhook::new(SECRET).unwrap().verify(body, headers).unwrap();
    Webhook::new(SECRET).unwrap().verify(b"{}", headers).unwrap_err();
    Webhook::new(OTHER_SECRET).unwrap().verify(body, headers).unwrap_err();
    assert_eq!(
        (&*request.line, &**body),
        ("POST /hook HTTP/1.1", r#"{"id": 1970670598291982290,  "name": "é"}"#.as_bytes())
    );
    assert_eq!(headers["webhook-id"], headers["litebus-message-id"]);
    let names = ["content-type", "shop", "litebus-idempotency-key", "litebus-visible-after"];
    assert_eq!(names.map(|name| &headers[name]), ["application/json", "n", "k", "2030-01-01T01:00:00.0000000+00:00"]);
}

#[test]
fn while_a_secret_is_being_replaced_both_verify() {
    let receiver = Receiver::start();
    let server = posting_to(&local(receiver.port), "").env("HOOK_SECRET", format!("{SECRET} {OTHER_SECRET}")).start();

    Queue::on(&server, "out").send([json!({"payload_base64": "dGV4dA=="})]);

    let request = receiver.requests(1).remove(0);
    for secret in [SECRET, OTHER_SECRET] {
        Webhook::new(secret).unwrap().verify(b"text", &request.headers).unwrap();
    }
    assert_eq!(request.headers["content-type"], "application/octet-stream");
}

#[test]
fn a_message_cannot_frame_reroute_or_sign_its_own_request() {
    let receiver = Receiver::start();
    let server = posting_to(&local(receiver.port).replace("//", "//shop:secret@"), "").start();
    let headers = json!({
        "Host": "elsewhere", "Content-Length": "0", "Transfer-Encoding": "chunked", "Authorization": "Bearer mine",
        "Webhook-Signature": "v1,mine", "webhook-timestamp": "1", "litebus-message-id": "a.1",
    });

    Queue::on(&server, "out").send([json!({"payload": 42, "headers": headers})]);

    let request = receiver.requests(1).remove(0);
    Webhook::new(SECRET).unwrap().verify(b"42", &request.headers).unwrap();
    assert_eq!((&*request.body, request.headers.keys_len()), (&b"42"[..], request.headers.len()));
    assert_eq!(request.headers["host"], format!("127.0.0.1:{}", receiver.port));
    assert_eq!(request.headers["authorization"], "Basic c2hvcDpzZWNyZXQ=");
    assert_eq!(request.headers["webhook-id"].len(), 36);
}

#[test]
fn https_needs_the_right_certificate_and_the_url_is_not_logged() {
    let receiver = Receiver::on(TcpListener::bind("127.0.0.1:0").unwrap(), Some(&CERTIFICATE));
    let url = format!("https://shop:hunter2@127.0.0.1:{}/hunter2?token=hunter2", receiver.port);
    let start = |ca: &str| {
        let server = posting_to(&url, ", tls.ca = 'ca.pem'").file("ca.pem", ca).env("ERELONG_LOG", "trace").start();
        Queue::on(&server, "out").send([json!({"payload": 1})]);
        server
    };

    let (wrong, right) = (start(&new_certificate().0), start(&CERTIFICATE.0));

    wrong.wait_for_log("invalid peer certificate");
    Queue::on(&right, "out").wait_for(1, "completed");
    receiver.requests(1);
    let logs = wrong.stderr() + &right.stderr();
    assert!(!logs.contains("hunter2") && !logs.contains(&SECRET[6..]), "{logs}");
}
