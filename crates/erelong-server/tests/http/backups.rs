//! `GET /v1/backup`, and clients that do not read it.

use serde_json::json;

use crate::steps::*;
use crate::support::{Client, Connection, Server, wait_until};

/// Holds more than the sockets do.
fn large(config: &str) -> Server {
    let server = Server::launch().config(config).start();
    for _ in 0..2 {
        server.client().post(MESSAGES, many(12, &sized(MIB))).ok();
    }
    server
}

/// A backup that is never read, or the status that refused it.
fn stall(server: &Server) -> Result<Connection, u16> {
    let mut connection = server.client().connect().unwrap();
    connection.send("GET", "/v1/backup", "").unwrap();
    let status = connection.receive_head().unwrap().status;
    if status == 200 { Ok(connection) } else { Err(status) }
}

#[test]
fn it_needs_an_admin() {
    let server = Server::start();
    server.client().request("PUT", "/v1/principals/reader", json!({"grants": ["read:*"]}).to_string()).ok();
    let key = server.client().post("/v1/principals/reader/keys", "").ok()["key"].take();
    let anonymous = Client::new(server.address());

    anonymous.get("/v1/backup").problem(401, "unauthenticated");
    anonymous.with_key(key.as_str().unwrap()).get("/v1/backup").problem(403, "forbidden");
}

#[test]
fn stalled_backups_hold_up_no_message_and_make_way_when_their_clients_vanish() {
    let server = large("limits.client_timeout = '1h'");
    let stalled = [stall(&server).unwrap(), stall(&server).unwrap()];
    assert_eq!(stall(&server).err(), Some(429));

    server.client().post("/v1/queues/other/messages", one(json!({"payload": 1, "after": "50ms"}))).ok();
    let leased = server.client().post("/v1/queues/other/lease", json!({"wait": "60s"})).ok();
    assert_eq!(each(&leased["messages"], "payload"), json!([1]));

    drop(stalled);
    wait_until("a backup to be let in", || stall(&server).is_ok());
}

#[test]
fn a_client_that_stops_reading_is_cut_off_with_no_sign_of_success() {
    let server = large("[limits]\nclient_timeout = '2s'\n[log]\nlevel = 'debug'");
    let mut stalled = stall(&server).unwrap();

    server.wait_for_log("timed out");
    assert!(!stalled.read_until_closed().ends_with(b"\r\n0\r\n\r\n"));
}

#[test]
fn a_stalled_backup_does_not_keep_the_server_from_stopping() {
    let mut server = large("[limits]\nclient_timeout = '1h'\nstop_timeout = '200ms'");
    let _stalled = stall(&server).unwrap();
    assert!(server.stop().success());
}
