//! Clients that stall, trickle or vanish.

use std::net::Shutdown;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::steps::*;
use crate::support::{Server, wait_until};

#[test]
fn a_connection_that_brings_no_whole_request_is_closed() {
    let server = Server::launch().config("limits.idle_timeout = '2s'").start();
    let [mut silent, mut unfinished, mut used] = [(); 3].map(|()| server.client().connect().unwrap());
    unfinished.write("GET /health/live HTTP/1.1\r\nHost: loc").unwrap();
    used.request("GET", "/health/live", "").unwrap().ok();

    for connection in [&mut silent, &mut unfinished, &mut used] {
        assert_eq!(connection.read_until_closed(), b"");
    }
}

#[test]
fn a_waiting_lease_is_neither_idle_nor_slow() {
    let server = Server::launch().config("[limits]\nidle_timeout = '2s'\nclient_timeout = '2s'").start();
    assert_eq!(server.client().post(LEASE, json!({"wait": "3s"})).ok(), json!({"messages": []}));
}

#[test]
fn a_body_that_stalls_or_trickles_is_a_408() {
    let server = Server::launch().config("limits.client_timeout = '300ms'").start();
    let client = server.client();

    let mut stalled = client.begin(MESSAGES, 100);
    stalled.write(one(json!({"payload": 1}))).unwrap();
    stalled.receive().unwrap().problem(408, "unavailable");

    let mut trickling = client.begin(MESSAGES, MIB);
    let mut socket = trickling.socket().try_clone().unwrap();
    let writer = std::thread::spawn(move || {
        while std::io::Write::write_all(&mut socket, b" ").is_ok() {
            sleep(Duration::from_millis(20));
        }
    });
    trickling.receive().unwrap().problem(408, "unavailable");
    writer.join().unwrap();
    client.assert_nothing_stored();
}

#[test]
fn a_body_that_is_cut_short_stores_nothing() {
    let server = Server::start();
    let mut connection = server.client().begin(MESSAGES, 100);
    connection.write(one(json!({"payload": 1}))).unwrap();
    connection.socket().shutdown(Shutdown::Write).unwrap();

    connection.read_until_closed();
    server.client().assert_nothing_stored();
}

#[test]
fn a_client_that_does_not_read_its_reply_is_dropped() {
    let server = Server::launch().config("[limits]\nclient_timeout = '2s'\n[log]\nlevel = 'debug'").start();
    server.client().post(MESSAGES, many(15, &sized(MIB))).ok();
    let mut deaf = server.client().connect().unwrap();
    deaf.send("GET", MESSAGES, "").unwrap();
    let promised: usize = deaf.receive_head().unwrap().header("content-length").unwrap().parse().unwrap();

    server.wait_for_log("timed out");
    assert!(deaf.read_until_closed().len() < promised);
}

#[test]
fn workers_that_vanish_while_waiting_take_no_message() {
    let server = Server::manual();
    let client = server.client();
    for mut worker in [(); 20].map(|()| client.waiting_worker()) {
        worker.socket().shutdown(Shutdown::Write).unwrap();
        assert_eq!(worker.read_until_closed(), b"");
    }

    client.send(json!({"payload": 1}));
    wait_until("the message to be ready", || client.count("ready") == 1);
    let leased = client.post(LEASE, json!({"wait": "60s"})).ok();
    assert_eq!(each(&leased["messages"], "attempts"), json!([1]));
}
