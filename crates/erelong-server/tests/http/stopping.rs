//! Stopping on a signal.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::steps::*;
use crate::support::{Server, Signal};

const LONG_STOP: &str = "[limits]\nstop_timeout = '10m'\nclient_timeout = '10m'\nidle_timeout = '10m'";

#[test]
fn a_signal_ends_waits_and_idle_connections_and_exits_with_zero() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = Server::launch().config(LONG_STOP).start();
        let [mut used, _unused] = [(); 2].map(|()| server.client().connect().unwrap());
        used.request("GET", "/v1/clock", "").unwrap().ok();
        let start = Instant::now();
        let mut worker = server.client().waiting_worker();

        server.signal(signal);
        assert_eq!(worker.receive().unwrap().ok(), json!({"messages": []}));
        assert!(start.elapsed() < Duration::from_secs(60), "the wait ran its course");
        assert_eq!(server.wait().code(), Some(0));
    }
}

#[test]
fn a_write_in_flight_is_finished_while_new_ones_are_refused() {
    let mut server = Server::launch().config(LONG_STOP).start();
    let client = server.client();
    let body = one(json!({"payload": "in flight"}));
    let mut sender = client.begin(MESSAGES, body.len());

    server.signal(Signal::TERM);
    server.wait_for_log("stopping");
    client.get("/health/ready").problem(503, "unavailable");
    client.get("/health/live").ok();
    client.post(MESSAGES, one(json!({"payload": "too late"}))).problem(503, "unavailable");

    sender.write(body).unwrap();
    sender.receive().unwrap().ok();
    assert_eq!(server.wait().code(), Some(0));
    server.restart();
    assert_eq!(each(&client.lease(), "payload"), json!(["in flight"]));
}

#[test]
fn a_stalled_client_holds_up_a_stop_only_for_so_long() {
    let mut server = Server::launch().config("[limits]\nstop_timeout = '200ms'\nclient_timeout = '10m'").start();
    let _stalled = server.client().begin(MESSAGES, 100);

    assert_eq!(server.stop().code(), Some(0));
    assert!(server.stderr().contains("stop_timeout"));
}

#[test]
fn a_second_signal_exits_at_once() {
    let mut server = Server::launch().config(LONG_STOP).start();
    let _stalled = server.client().begin(MESSAGES, 100);
    server.signal(Signal::TERM);
    server.wait_for_log("stopping");

    server.signal(Signal::INT);
    assert_eq!(server.wait().code(), Some(130));
}

#[test]
fn a_stop_finishes_a_tool_s_write_and_ends_its_wait() {
    let mut server = Server::launch().config(LONG_STOP).start();
    let agent = server.client().with_header("Accept", "application/json, text/event-stream");
    let agent = agent.with_header("Content-Type", "application/json");
    let begin = |name: &str, arguments| {
        let params = json!({"name": name, "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
        (agent.begin("/mcp", call.len()), call)
    };
    let send = begin("send_message", json!({"queue": "mail", "payload": 1}));
    let lease = begin("lease_messages", json!({"queue": "other", "wait": "60s"}));

    server.signal(Signal::TERM);
    server.wait_for_log("stopping");
    let start = Instant::now();
    let [sent, leased] = [send, lease].map(|(mut connection, call)| {
        connection.write(call).unwrap();
        connection.receive().unwrap().ok()["result"]["structuredContent"].take()
    });

    assert!(sent.to_string().contains("created"), "{sent}");
    assert_eq!(leased, json!({"messages": []}));
    assert!(start.elapsed() < Duration::from_secs(60), "the wait ran its course");
    assert_eq!(server.wait().code(), Some(0));
}
