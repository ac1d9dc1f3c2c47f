//! Keys.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::protocol::ROUTES;
use crate::steps::*;
use crate::support::{Client, Server};

const KEY: &str = "a-key-that-the-operator-chose";

#[test]
fn every_route_needs_the_key_and_says_so_before_any_other_fault() {
    let server = Server::manual();
    let nobody = Client::new(server.address());
    let faulty = [
        ("GET", "/nowhere", ""),
        ("PUT", LEASE, ""),
        ("POST", MESSAGES, "{"),
        ("GET", "/v1/queues/-q", ""),
        ("GET", "/v1/queues/%FF", ""),
        ("GET", "/v1/queues?limit=0", ""),
        ("GET", "/v1/queues/q/messages/nonsense", ""),
        ("POST", MESSAGES, &one(sized(17 * MIB))),
    ];
    for client in [&nobody, &nobody.with_key("wrong")] {
        for (method, path, body) in ROUTES.into_iter().chain(faulty) {
            client.request(method, path, body).problem(401, "unauthenticated");
        }
    }
    server.client().assert_nothing_stored();
}

#[test]
fn the_key_travels_in_one_bearer_header() {
    let server = Server::start();
    let (nobody, key) = (Client::new(server.address()), server.key());
    nobody.with_header("authorization", &format!("bearer  {key}")).get("/v1/clock").ok();

    for value in [key.clone(), format!("Basic {key}"), "Bearer".into(), format!("Bearer {}", &key[1..])] {
        nobody.with_header("Authorization", &value).get("/v1/clock").problem(401, "unauthenticated");
    }
    server.client().with_key("another").get("/v1/clock").problem(401, "unauthenticated");
}

#[test]
fn an_unknown_key_is_refused_without_waiting_for_a_large_body() {
    let server = Server::start();
    let stranger = Client::new(server.address()).with_key("wrong");

    let mut declared = stranger.connect().unwrap();
    declared.send_head("POST", MESSAGES, &format!("Content-Length: {MIB}")).unwrap();
    declared.receive().unwrap().problem(401, "unauthenticated");

    let mut chunked = stranger.connect().unwrap();
    chunked.send_head("POST", MESSAGES, "Transfer-Encoding: chunked").unwrap();
    chunked.write(format!("{MIB:x}\r\n{}", " ".repeat(20_000))).unwrap();
    chunked.receive().unwrap().problem(401, "unauthenticated");
}

#[test]
fn a_new_store_makes_a_private_key_file_and_keeps_to_it() {
    let mut server = Server::start();
    let key = server.key();
    assert_eq!(key.len(), 64);
    assert_ne!(key, Server::start().key());
    assert_eq!(fs::metadata(server.data().join("admin.key")).unwrap().permissions().mode() & 0o777, 0o600);

    server.restart();
    assert_eq!(server.key(), key);

    // The file is the operator's to move somewhere safer.
    fs::remove_file(server.data().join("admin.key")).unwrap();
    server.restart();
    Client::new(server.address()).with_key(&key).get("/v1/clock").ok();
    assert!(!server.data().join("admin.key").exists());
}

#[test]
fn a_key_file_left_before_the_first_commit_is_used() {
    let server = Server::launch().file("erelong-data/admin.key", format!("{KEY}\n")).start();
    Client::new(server.address()).with_key(KEY).get("/v1/clock").ok();
}

#[test]
fn the_variable_gives_a_new_store_its_key_and_leaves_an_old_one_alone() {
    let mut server = Server::launch().env("ERELONG_ADMIN_KEY", KEY).start();
    let first = server.client();
    first.send(json!({"payload": 1}));
    assert!(!server.data().join("admin.key").exists());
    server.restart();
    assert!(!server.stderr().contains("ERELONG_ADMIN_KEY"));

    server.launch = Server::launch().env("ERELONG_ADMIN_KEY", "another-key-entirely");
    server.restart();
    assert!(server.stderr().contains("ERELONG_ADMIN_KEY is not applied"));
    server.client().get(QUEUE).problem(401, "unauthenticated");
    assert_eq!(first.count("pending"), 1);
}

#[test]
fn a_key_that_a_header_cannot_carry_is_refused() {
    for key in ["", "secret key", "secret\n", "sécret", &"secret".repeat(200)] {
        let error = Server::launch().env("ERELONG_ADMIN_KEY", key).refused();
        assert!(error.contains("ERELONG_ADMIN_KEY") && !error.contains("cret"), "{error}");
    }
}

#[test]
fn keys_are_never_printed() {
    let mut server = Server::launch().env("ERELONG_LOG", "trace").start();
    server.client().send(json!({"payload": 1}));
    server.client().get("/nowhere");
    Client::new(server.address()).with_key(KEY).get(QUEUE);
    server.stop();

    let output = server.stdout() + &server.stderr();
    assert!(output.contains("refused a request"));
    assert!(!output.contains(&server.key()) && !output.contains(KEY));
}
