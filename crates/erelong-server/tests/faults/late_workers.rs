//! A worker that outlives its lease loses its say once the message is leased again.

use serde_json::json;

use crate::history::Outcome;
use crate::postgres::pair::Pair;
use crate::recorder::{Due, HOUR, Recorder, ids};
use crate::support::{Client, Server};

#[test]
fn an_old_token_changes_nothing_once_the_message_is_leased_again_even_after_a_kill() {
    let mut server = Server::manual();
    outlive_a_lease(server.client(), &mut server);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn an_old_token_changes_nothing_once_another_server_on_the_database_has_leased_the_message() {
    let mut pair = Pair::manual();
    outlive_a_lease(pair.http(0), &mut pair.servers[1]);
}

/// The late worker calls `server`, and the one that takes over uses `rival`.
fn outlive_a_lease(rival: Client, server: &mut Server) {
    let recorder = Recorder::new(server.client(), "work");
    let id = recorder.send(Due::Now);
    let late = recorder.lease(1, HOUR).remove(0);
    server.restart();
    let rival = recorder.through(rival);
    assert!(rival.lease(1, HOUR).is_empty());

    recorder.set_clock(late.leased_until);
    let current = rival.lease(1, HOUR);
    assert_eq!(ids(&current), [&id]);
    server.restart();

    let show = || recorder.client.get(&format!("/v1/queues/work/messages/{id}")).ok();
    let (before, token) = (show(), &late.token);
    for settle in [
        json!({"complete": [token]}),
        json!({"fail": [{"token": token}]}),
        json!({"extend": [{"token": token, "lease": "2h"}]}),
        json!({"release": [{"token": token}]}),
        json!({"dead_letter": [{"token": token}]}),
    ] {
        assert_eq!(recorder.post("settle", &settle).unwrap().ok(), json!({"stale": [token]}), "{settle}");
        assert_eq!(show(), before, "{settle}");
    }
    assert_eq!(recorder.complete(&current), Outcome::Acknowledged(1));
    recorder.verdict().assert_sound();
}

#[test]
fn a_late_worker_may_still_complete_a_message_that_nobody_else_has_taken() {
    let mut server = Server::manual();
    let recorder = Recorder::new(server.client(), "work");
    recorder.send(Due::Now);
    let late = recorder.lease(1, HOUR);
    recorder.set_clock(late[0].leased_until + HOUR);
    server.restart();

    assert_eq!(recorder.complete(&late), Outcome::Acknowledged(1));
    assert!(recorder.lease(1, HOUR).is_empty());
    recorder.verdict().assert_sound();
}
