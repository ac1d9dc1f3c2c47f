//! What is purged through the API leaves the files of an idle server.

use std::fs;
use std::iter::repeat_with;

use serde_json::json;

use crate::files::walk;
use crate::load::seeded;
use crate::support::{Server, wait_until};

/// The names of the files that hold `text`.
fn holders(server: &Server, text: &str) -> String {
    // A running server may remove a file meanwhile.
    let holds = |file: &_| fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text));
    walk(&server.data()).into_iter().filter(holds).map(|file| format!("{} ", file.display())).collect()
}

fn send(server: &Server, queue: &str, payload: &str) {
    server.client().post(&format!("/v1/queues/{queue}/messages"), json!({"messages": [{"payload": payload}]})).ok();
}

#[test]
fn purged_payloads_leave_every_file_of_an_idle_server() {
    let (mut server, mut random) = (Server::start(), seeded());
    // Random text does not compress, so it is stored as it is.
    let mut text = |length| String::from_iter(repeat_with(|| random.alphanumeric()).take(length));
    let [in_a_table, in_a_blob, in_the_journal, kept] = [(); _].map(|()| text(24));
    send(&server, "small", &in_a_table);
    (0..2).for_each(|_| send(&server, "large", &(text(600_000) + &in_a_blob)));
    // With this much in the journal, a stop moves it to tables.
    assert!(server.stop().success());
    server.restart();
    send(&server, "large", &in_the_journal);
    send(&server, "kept", &kept);
    let purged = [(&in_a_table, "/tables/"), (&in_a_blob, "/blobs/"), (&in_the_journal, ".jnl")];
    for (text, kind) in purged {
        assert!(holders(&server, text).contains(kind), "no {kind} in {}", holders(&server, text));
    }

    for queue in ["small", "large"] {
        server.client().post(&format!("/v1/queues/{queue}/purge"), json!({"all": true})).ok();
    }

    let left = |server: &Server| String::from_iter(purged.map(|(text, _)| holders(server, text)));
    wait_until("the payloads to leave the disk", || left(&server).is_empty());
    assert_eq!(server.client().get("/v1/queues/kept/messages").ok()["messages"][0]["payload"], kept);
    server.kill();
    assert_eq!(left(&server), "");
}
