//! `erelong restore`.

use std::fs;

use serde_json::json;

use crate::backup::EVERY_FILE;
use crate::shell::Shell;
use crate::support::Server;

/// A server on a new restore of the file `saved` in the folder of `old`.
fn restored(old: &Server, directory: &str) -> Server {
    old.sh(&format!("erelong restore saved --data {directory}")).prints(&["Restored saved"]);
    let launch = Server::launch().manual_clock().data(old.folder().join(directory));
    launch.env("ERELONG_ADMIN_KEY", old.key()).start()
}

fn send(server: &Server, queue: &str) -> String {
    let reply = server.sh(&format!("erelong send {queue} 1 --json")).json();
    reply["messages"][0]["id"].as_str().unwrap().into()
}

#[test]
fn a_restored_store_has_what_the_old_one_had_and_keeps_its_appointments() {
    let old = Server::manual();
    old.bury("mail", "no such user");
    old.sh("erelong send mail 2 --after 1h --key later --header tenant=7
            erelong saga start order-1 --timeout timeouts --after 1h
            erelong principal set worker lease:mail
            erelong backup saved")
        .ok();
    let everything =
        "erelong queues; erelong list mail --json; erelong saga list; erelong principal list; erelong clock";

    let new = restored(&old, "new");
    assert_eq!(new.sh(everything).ok(), old.sh(everything).ok());
    let [old_record, new_record] = [&old, &new].map(|server| fs::read(server.data().join("identity")).unwrap());
    assert_eq!(old_record[..16], new_record[..16], "the magic, epoch and reader contract");
    assert_ne!(old_record[16..32], new_record[16..32], "the store id");

    new.sh("erelong send mail 3 --key later").fails(&["belongs to a message with another payload"]);
    new.sh("erelong clock --advance 1h").ok();
    assert_eq!((new.count("mail", "ready"), new.count("timeouts", "ready")), (1, 1));
}

#[test]
fn a_token_of_the_old_store_is_stale_and_its_message_comes_back() {
    let old = Server::manual();
    let id = send(&old, "mail");
    let token = old.client().post("/v1/queues/mail/lease", json!({})).ok()["messages"][0]["token"].take();
    old.sh("erelong backup saved").ok();

    let new = restored(&old, "new");
    let complete = |server: &Server| server.client().post("/v1/queues/mail/settle", json!({"complete": [token]})).ok();
    assert_eq!(complete(&new), json!({"stale": [token]}));
    assert_eq!(complete(&old), json!({"stale": []}));
    new.sh("erelong clock --advance 30s").ok();
    assert_eq!(new.client().post("/v1/queues/mail/lease", json!({})).ok()["messages"][0]["id"], id);
}

#[test]
fn an_id_given_out_after_the_backup_never_names_another_message() {
    for has_queue in [false, true] {
        let old = Server::manual();
        let kept = has_queue.then(|| send(&old, "mail"));
        old.sh("erelong backup saved").ok();
        let lost = [send(&old, "mail"), send(&old, "later")];

        let mut new = restored(&old, "new");
        let sent = [send(&new, "mail"), send(&new, "later")];
        new.sh(&format!("erelong cancel mail {}", lost[0])).fails(&[&lost[0]]);
        new.sh(&format!("erelong cancel later {}", lost[1])).fails(&[&lost[1]]);
        let leased = new.client().post("/v1/queues/mail/lease", json!({"max": 9})).ok();
        let leased = leased["messages"].as_array().unwrap().iter().map(|message| message["id"].as_str().unwrap());
        assert!(leased.eq(kept.iter().chain(&sent[..1])), "in the order of sending");
        new.kill();
        old.sh("erelong check --data new").prints(&["is sound"]);
    }
}

#[test]
fn a_repeat_of_a_write_in_the_backup_has_no_second_effect() {
    let old = Server::manual();
    let send = |server: &Server| {
        let client = server.client().with_header("Idempotency-Key", "once");
        client.post("/v1/queues/mail/messages", json!({"messages": [{"payload": 1}]})).ok()
    };
    let first = send(&old);
    old.sh("erelong backup saved").ok();

    let new = restored(&old, "new");
    assert_eq!((send(&new), new.count("mail", "ready")), (first, 1));
}

#[test]
fn every_restore_of_one_file_has_the_same_rows() {
    let old = Server::manual();
    send(&old, "mail");
    old.sh("erelong backup saved").ok();

    let [one, other] =
        ["one", "other"].map(|name| restored(&old, name).sh("erelong backup again >&2; cksum again").ok());
    assert_eq!(one, other);
}

#[test]
fn a_file_that_is_not_a_sound_backup_of_this_format_is_refused_and_nothing_changes() {
    let mut server = Server::start();
    server.sh("erelong send mail 1; erelong backup saved; mkdir empty").ok();
    server.stop();
    let sound = fs::read(server.folder().join("saved")).unwrap();
    let with = |offset: usize, bytes: &[u8]| [&sound[..offset], bytes, &sound[offset + bytes.len()..]].concat();

    for (bytes, refusal) in [
        (Vec::new(), "is not an Erelong backup"),
        (with(0, b"X"), "is not an Erelong backup"),
        (with(15, b"L"), "is not an Erelong backup"),
        (with(16, &[2]), "has format epoch 2"),
        (sound[..20].to_vec(), "has reader contract 0"),
        (with(20, &[0]), "has reader contract 0"),
        (with(20, &[9]), "has reader contract 9"),
        (with(24, &[2]), "has version 2"),
        (with(50, &[!sound[50]]), "is damaged at offset 36"),
        (sound[..sound.len() - 1].to_vec(), "is cut short"),
        ([&sound[..], &sound].concat(), "more bytes follow"),
    ] {
        server.write("bad", bytes);
        let before = server.sh(EVERY_FILE).ok();
        for command in ["restore bad --data empty", "restore bad --data missing/too", "check --backup bad"] {
            server.sh(&format!("erelong {command}")).fails(&["bad ", refusal]);
        }
        assert_eq!(server.sh(EVERY_FILE).ok(), before, "{refusal}");
    }
}

#[test]
fn a_directory_that_holds_anything_is_refused_and_left_alone() {
    let mut server = Server::start();
    server.sh("erelong backup saved; mkdir used; echo mine >used/notes").ok();
    server.stop();
    let before = server.sh(EVERY_FILE).ok();

    server.sh("erelong restore saved --data erelong-data").fails(&["erelong-data is not empty"]);
    server.sh("erelong restore saved --data used").fails(&["used is not empty", "notes"]);
    assert_eq!(server.sh(EVERY_FILE).ok(), before);
}
