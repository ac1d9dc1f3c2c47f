//! Each limit, at its edge and just past it.

use serde_json::{Map, Value, json};

use crate::steps::*;
use crate::support::{Client, Server};

#[test]
fn a_message_may_be_as_large_as_its_limits_and_no_larger() {
    let server = Server::start();
    let client = server.client();
    let with_headers = |count: usize, bytes_each: usize| {
        let headers: Map<_, _> =
            (0..count).map(|n| (format!("{n:02}"), Value::from("v".repeat(bytes_each - 2)))).collect();
        json!({"payload": 1, "headers": headers})
    };

    assert!(client.post(MESSAGES, one(sized(MIB + 1))).problem(413, "too_large").contains("payload"));
    assert!(client.post(MESSAGES, one(with_headers(1, 16 * 1024 + 1))).problem(413, "too_large").contains("headers"));
    assert!(client.post(MESSAGES, one(with_headers(65, 4))).problem(400, "invalid_request").contains("headers"));
    assert!(client.post(MESSAGES, many(1001, &sized(2))).problem(400, "invalid_request").contains("messages"));
    client.assert_nothing_stored();

    client.send(sized(MIB));
    client.send(with_headers(64, 256));
    client.send(json!({"payload": 1, "key": "é".repeat(256)}));
    client.post(MESSAGES, many(1000, &sized(2))).ok();
    assert_eq!(client.count("pending"), 1003);
}

#[test]
fn counts_and_ranges_are_checked() {
    let server = Server::manual();
    let client = server.client();
    client.send(json!({"payload": 1}));
    let too_many = vec!["x"; 1001];
    for (response, field) in [
        (client.post(LEASE, json!({"max": 0})), "max"),
        (client.post(LEASE, json!({"max": 1001})), "max"),
        (client.post(LEASE, json!({"lease": "999us"})), "lease"),
        (client.post(LEASE, json!({"lease": "12h1ms"})), "lease"),
        (client.post(LEASE, json!({"wait": "60.001s"})), "wait"),
        (client.post(SETTLE, json!({"complete": too_many})), "complete"),
        (client.post(SETTLE, json!({"complete": too_many[1..], "fail": [{"token": "x"}]})), "tokens"),
        (client.post(SETTLE, json!({"extend": [{"token": "x", "lease": "13h"}]})), "extend[0].lease"),
        (client.post(PURGE, json!({"ids": too_many})), "ids"),
        (client.get(&format!("{MESSAGES}?ids={}", too_many.join(","))), "ids"),
        (client.get(&format!("{MESSAGES}?limit=0")), "limit"),
        (client.get("/v1/queues?limit=1001"), "limit"),
    ] {
        assert!(response.problem(400, "invalid_request").starts_with(field), "{response:?}");
    }

    let leased = client.post(LEASE, json!({"max": 1000, "lease": "12h", "wait": "60s"})).ok();
    assert_eq!(each(&leased["messages"], "attempts"), json!([1]));
}

#[test]
fn a_list_that_is_too_long_is_refused_without_reading_the_rest() {
    let server = Server::start();
    for (path, field, entry) in
        [(MESSAGES, "messages", r#"{"payload": 0},"#), (SETTLE, "complete", r#""a","#), (PURGE, "ids", r#""a","#)]
    {
        let refusal = server.client().post(path, format!(r#"{{"{field}": [{} not JSON"#, entry.repeat(1001)));
        assert!(refusal.problem(400, "invalid_request").starts_with(&format!("{field}: more than")), "{refusal:?}");
    }
}

/// A sound request of exactly `bytes`.
fn padded(bytes: usize) -> String {
    let body = one(json!({"payload": 1}));
    " ".repeat(bytes - body.len()) + &body
}

#[test]
fn a_client_that_sends_all_of_an_oversize_request_still_reads_the_413() {
    let server = Server::start();
    let client = server.client();

    let refusal = client.post(MESSAGES, padded(16 * MIB + 1));
    assert!(refusal.problem(413, "too_large").contains("16777216"));
    assert_eq!(refusal.header("connection"), Some("close"));
    client.assert_nothing_stored();

    client.post(MESSAGES, padded(16 * MIB)).ok();
}

#[test]
fn an_oversize_request_is_refused_before_its_body_is_asked_for() {
    let server = Server::start();
    let mut connection = server.client().connect().unwrap();
    connection.send_head("POST", MESSAGES, "Content-Length: 99999999999\r\nExpect: 100-continue").unwrap();
    connection.receive().unwrap().problem(413, "too_large");
}

#[test]
fn a_chunked_body_has_the_same_limit() {
    let server = Server::start();
    let post_in_chunks = |client: Client, body: String| {
        let mut connection = client.connect().unwrap();
        connection.send_head("POST", MESSAGES, "Transfer-Encoding: chunked").unwrap();
        for chunk in body.as_bytes().chunks(5000).chain([&[][..]]) {
            connection.write([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()).unwrap();
        }
        connection.receive().unwrap()
    };

    post_in_chunks(server.client(), padded(16 * MIB + 1)).problem(413, "too_large");
    server.client().assert_nothing_stored();
    post_in_chunks(server.client(), padded(100_000)).ok();
}

#[test]
fn a_lease_or_a_page_stays_under_the_request_limit() {
    let server = Server::manual();
    let client = server.client();
    for _ in 0..2 {
        client.post(MESSAGES, many(9, &sized(MIB))).ok();
    }

    for response in [client.get(MESSAGES), client.post(LEASE, json!({"max": 100}))] {
        assert_eq!(response.status, 200);
        assert!((MIB..16 * MIB).contains(&response.body.len()), "{} bytes", response.body.len());
    }
}
