//! A request repeated under its `Idempotency-Key` has one effect.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use crate::checker::Promise;
use crate::history::Outcome;
use crate::recorder::{Due, HOUR, Recorder};
use crate::support::{Client, Server};

/// A client whose one request reaches the server, and whose connection is cut once it succeeds.
fn losing_the_reply(server: &Server) -> Client {
    Client::new(lossy_way_to(server.address())).with_key(&server.key())
}

pub fn lossy_way_to(server: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let upstream = TcpStream::connect(server).unwrap();
    thread::spawn(move || {
        let (downstream, _) = listener.accept().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &downstream, &mut &upstream));
            let _ = (&upstream).read(&mut [0]);
            let _ = downstream.shutdown(Shutdown::Both);
        });
    });
    address
}

fn keyed(recorder: &Recorder, client: &Client, key: &str) -> Recorder {
    recorder.through(client.with_header("Idempotency-Key", key))
}

#[test]
fn a_send_repeated_after_a_lost_reply_and_a_kill_is_stored_once() {
    let mut server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    let draft = recorder.draft(3, 100, Due::Now);
    assert_eq!(keyed(&recorder, &losing_the_reply(&server), "once").try_send(&draft), Outcome::Unknown);
    let first = Outcome::Acknowledged(recorder.try_list().unwrap().into_iter().map(|message| message.id).collect());

    let direct = keyed(&recorder, &server.client(), "once");
    assert_eq!(direct.try_send(&draft), first);
    server.restart();
    assert_eq!(direct.try_send(&draft), first);
    recorder.verdict().assert_sound();
}

#[test]
fn a_repeated_purge_spares_what_was_sent_since() {
    let mut server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    recorder.send(Due::Now);
    recorder.send(Due::Now);
    let all = json!({"all": true});
    assert!(keyed(&recorder, &losing_the_reply(&server), "once").post("purge", &all).is_err());
    let later = recorder.send(Due::Now);

    server.restart();
    assert_eq!(keyed(&recorder, &server.client(), "once").post("purge", &all).unwrap().ok()["count"], 2);
    assert_eq!(recorder.try_list().unwrap().into_iter().map(|message| message.id).collect::<Vec<_>>(), [later]);
}

#[test]
fn a_repeated_release_gets_its_first_reply_and_leaves_the_next_holder_alone() {
    let mut server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    recorder.send(Due::Now);
    let release = json!({"release": [{"token": recorder.lease(1, HOUR)[0].token}]});
    assert!(keyed(&recorder, &losing_the_reply(&server), "once").post("settle", &release).is_err());
    let next = recorder.lease(1, HOUR);

    server.restart();
    assert_eq!(keyed(&recorder, &server.client(), "once").post("settle", &release).unwrap().ok(), json!({"stale": []}));
    assert!(recorder.lease(1, HOUR).is_empty());
    assert_eq!(recorder.complete(&next), Outcome::Acknowledged(1));
}

#[test]
fn the_checker_catches_the_second_effect_of_a_repeat_with_no_key() {
    let server = Server::start();
    let recorder = Recorder::new(server.client(), "work");
    let draft = recorder.draft(1, 0, Due::Now);
    assert_eq!(recorder.through(losing_the_reply(&server)).try_send(&draft), Outcome::Unknown);
    recorder.try_send(&draft);
    assert_eq!(recorder.verdict().broken(), [Promise::OneEffect]);
}
