//! Principals, keys and refusals, as HTTP shows them.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{Client, Server};

pub fn holder(server: &Server, grants: &[&str]) -> Client {
    server.client().request("PUT", "/v1/principals/shop", json!({"grants": grants}).to_string()).ok();
    let new = server.client().post("/v1/principals/shop/keys", "").ok();
    Client::new(server.address()).with_key(new["key"].as_str().unwrap())
}

fn is_in_files(folder: &Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| match path.is_dir() {
        true => is_in_files(&path, text),
        false => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text),
    })
}

#[test]
fn a_key_is_shown_once_and_is_neither_stored_nor_logged() {
    let mut server = Server::start();
    let admin = server.client().with_header("Idempotency-Key", "same");
    admin.request("PUT", "/v1/principals/plainly-stored", r#"{"grants": []}"#).ok();

    let responses = [(); 2].map(|()| admin.post("/v1/principals/plainly-stored/keys", ""));

    assert_eq!(responses[0].header("cache-control"), Some("no-store"));
    let [first, second] = responses.map(|response| response.ok());
    assert_ne!(first["key"], second["key"]);
    let shown = json!({"name": "plainly-stored", "grants": [], "keys": [{"id": first["id"]}, {"id": second["id"]}]});
    assert_eq!(admin.get("/v1/principals/plainly-stored").ok(), shown);
    let key = first["key"].as_str().unwrap();
    assert!(
        !server.client().delete(&format!("/v1/principals/admin/keys/{key}")).problem(404, "not_found").contains(key)
    );
    server.kill();
    assert!(is_in_files(server.folder(), "plainly-stored") && !is_in_files(server.folder(), key));
    server.restart();
    Client::new(server.address()).with_key(key).get("/v1/clock").ok();
}

#[test]
fn forbidden_comes_before_not_found_on_every_route() {
    let server = Server::manual();
    let shop = holder(&server, &["read:other"]);

    for (method, path, body) in [
        ("GET", "/v1/queues/mail", ""),
        ("DELETE", "/v1/queues/mail", ""),
        ("GET", "/v1/queues/mail/messages", ""),
        ("GET", "/v1/queues/mail/keys/k", ""),
        ("GET", "/v1/queues/mail/messages/1-00000001", ""),
        ("GET", "/v1/queues/mail/messages/no-such-id", ""),
        ("PATCH", "/v1/queues/mail/messages/no-such-id", r#"{"after": "1s"}"#),
        ("DELETE", "/v1/queues/mail/messages/no-such-id", ""),
        ("POST", "/v1/queues/mail/purge", r#"{"all": true}"#),
        ("POST", "/v1/queues/mail/redrive", r#"{"all": true}"#),
        ("GET", "/v1/principals/nobody", ""),
        ("DELETE", "/v1/principals/nobody", ""),
        ("POST", "/v1/principals/nobody/keys", ""),
        ("DELETE", "/v1/principals/shop/keys/none", ""),
    ] {
        Client::new(server.address()).with_key("unknown").request(method, path, body).problem(401, "unauthenticated");
        shop.request(method, path, body).problem(403, "forbidden");
        server.client().request(method, path, body).problem(404, "not_found");
    }
}

#[test]
fn a_bad_request_names_its_fault_and_changes_nothing() {
    let server = Server::start();
    holder(&server, &["send:mail"]);
    let admin = server.client();
    let before = admin.get("/v1/principals").ok();

    for (body, fault) in [
        (r#"{"grants": ["read:a", "send"]}"#, "grants[1]: \"send\" is not a grant: it has no pattern; write send:NAME"),
        (r#"{"grants": "admin"}"#, "grants: "),
        (r#"{"grants": null}"#, "grants: "),
        (r#"{"grants": [], "keys": []}"#, "unknown field `keys`"),
        ("{}", "missing field `grants`"),
    ] {
        let detail = admin.request("PUT", "/v1/principals/shop", body).problem(400, "invalid_request");
        assert!(detail.contains(fault), "{detail}");
    }
    admin.post("/v1/principals/shop/keys", r#"{"key": "chosen"}"#).problem(400, "invalid_request");
    admin.request("PUT", "/v1/principals/erelong:owner", r#"{"grants": []}"#).problem(400, "invalid_request");
    admin.delete("/v1/principals/admin").problem(409, "last_admin");

    assert_eq!(admin.get("/v1/principals").ok(), before);
}

#[test]
fn a_concealed_message_has_no_trace_of_its_payload_or_headers() {
    let server = Server::manual();
    let shop = holder(&server, &["send:mail", "edit:mail"]);
    let message = json!({"payload_base64": "c2VjcmV0", "headers": {"tenant": "7"}, "key": "k"});
    shop.post("/v1/queues/mail/messages", json!({"messages": [message]})).ok();

    let cancelled = shop.delete("/v1/queues/mail/keys/k").ok();

    let mut fields: Vec<_> = cancelled.as_object().unwrap().keys().collect();
    fields.sort();
    assert_eq!(fields, ["attempts", "created_at", "finished_at", "id", "key", "queue", "status"]);
}
