//! More connections and bytes than the server takes.

use std::collections::HashSet;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use crate::steps::*;
use crate::support::{Server, wait_for, wait_until};

#[test]
fn five_thousand_workers_wait_at_once_and_each_gets_one_message() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_000)), maximum }).unwrap();
    // The server starts under the usual soft limit, and must raise it.
    let server = Server::launch().wrapper(["sh", "-c", r#"ulimit -Sn 1024; exec "$@""#, "sh"]).start();
    let client = server.client();
    let mut workers: Vec<_> = (0..5000).map(|_| client.connect().unwrap()).collect();
    for worker in &mut workers {
        worker.send("POST", LEASE, r#"{"wait": "60s", "lease": "1h"}"#).unwrap();
    }

    for _ in 0..5 {
        client.post(MESSAGES, many(1000, &sized(2))).ok();
    }
    let ids = workers.iter_mut().map(|worker| text(&worker.receive().unwrap().ok()["messages"][0]["id"]));
    assert_eq!(ids.collect::<HashSet<_>>().len(), 5000);
}

#[test]
fn a_connection_past_the_cap_gets_a_429_until_another_closes() {
    let server = Server::launch().config("limits.connections = 2").start();
    let client = server.client();
    let workers = [(); 2].map(|()| client.waiting_worker());

    assert!(client.post(MESSAGES, one(json!({"payload": 1}))).problem(429, "overloaded").contains("connections"));
    client.get("/health/live").ok();

    drop(workers);
    let queues = wait_for("a free connection", || Some(client.get("/v1/queues")).filter(|reply| reply.status != 429));
    assert_eq!(queues.ok(), json!({"queues": []}));
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_descriptors_only_delays_connections() {
    let mut server = Server::start();
    let limit = getrlimit(Resource::Nofile);
    let pid = server.pid();
    let before = rustix::process::prlimit(pid, Resource::Nofile, Rlimit { current: Some(0), ..limit }).unwrap();
    let mut connection = server.client().connect().unwrap();
    connection.send("GET", "/health/ready", "").unwrap();
    server.wait_for_log("cannot accept connections");

    rustix::process::prlimit(pid, Resource::Nofile, before).unwrap();
    connection.receive().unwrap().ok();
}

#[test]
fn bytes_that_are_only_promised_take_no_room() {
    let server = Server::launch().config("limits.buffer_mib = 16").start();
    let client = server.client();
    let mut idle = [(); 20].map(|()| client.begin(MESSAGES, 16 * MIB));
    for connection in &mut idle {
        connection.write("{").unwrap();
    }

    client.post(MESSAGES, many(12, &sized(MIB))).ok();
}

#[test]
fn large_requests_past_the_budget_get_a_429_while_small_ones_go_on() {
    let server = Server::launch().config("[limits]\nbuffer_mib = 16\nclient_timeout = '5m'").start();
    let client = server.client();
    let large = format!("{{}}{}", " ".repeat(MIB));

    let (hog, refusal) = wait_for("the budget to be spent", || {
        let mut hog = client.begin(MESSAGES, 16 * MIB);
        hog.write(" ".repeat(16 * MIB - 1)).unwrap();
        Some((hog, client.post(SETTLE, &large))).filter(|(_, reply)| reply.status != 200)
    });
    refusal.problem(429, "overloaded");
    client.send(json!({"payload": "small"}));
    assert_eq!(each(&client.lease(), "payload"), json!(["small"]));

    drop(hog);
    wait_until("the budget to come back", || client.post(MESSAGES, one(sized(MIB))).status == 200);
    assert!(server.stderr().contains("refusing requests"));
}

#[test]
fn unread_replies_are_bounded_and_cost_no_message_an_attempt() {
    let server = Server::launch().manual_clock().config("[limits]\nbuffer_mib = 16\nclient_timeout = '5m'").start();
    let client = server.client();
    for _ in 0..3 {
        client.post(MESSAGES, many(9, &sized(MIB))).ok();
    }
    let deaf = [(); 2].map(|()| {
        let mut connection = client.connect().unwrap();
        connection.send("POST", LEASE, r#"{"max": 12}"#).unwrap();
        assert_eq!(connection.receive_head().unwrap().status, 200);
        connection
    });

    client.get(MESSAGES).problem(429, "overloaded");
    client.post(LEASE, "").problem(429, "overloaded");
    assert_eq!(client.count("ready"), 3);
    client.post(SETTLE, "{}").ok();

    drop(deaf);
    wait_until("the budget to come back", || client.get(MESSAGES).status == 200);
    assert_eq!(each(&client.lease(), "attempts"), json!([1, 1, 1]));
}

#[test]
fn leases_that_wake_together_stay_within_the_budget_for_replies() {
    let server = Server::launch().manual_clock().config("[limits]\nbuffer_mib = 16\nclient_timeout = '5m'").start();
    let client = server.client();
    let later = sized(MIB).replace('{', r#"{"after": "1m", "#);
    for _ in 0..4 {
        client.post(MESSAGES, many(12, &later)).ok();
    }
    let mut deaf = [(); 4].map(|()| {
        let body = r#"{"max": 12, "wait": "60s"}"#;
        let mut connection = client.begin(LEASE, body.len());
        connection.write(body).unwrap();
        connection
    });

    client.advance("1m");

    let mut statuses = deaf.each_mut().map(|connection| connection.receive_head().unwrap().status);
    statuses.sort_unstable();
    assert_eq!((statuses, client.count("ready")), ([200, 200, 429, 429], 24));
    drop(deaf);
    wait_until("the budget to come back", || client.get(MESSAGES).status == 200);
    assert_eq!(client.lease()[0]["attempts"], 1);
}
