//! `erelong check`.

use std::fs;

use serde_json::json;

use crate::backup::EVERY_FILE;
use crate::shell::Shell;
use crate::support::Server;

/// A killed server with two messages in its tables and blob files, and one in its journal alone.
fn killed() -> Server {
    let mut server = Server::start();
    let large = json!({"payload": "x".repeat(600_000)});
    server.client().post("/v1/queues/mail/messages", json!({"messages": [large, large]})).ok();
    assert!(server.stop().success());
    server.restart();
    server.sh("erelong send other 1 --key k --after 1h").ok();
    server.kill();
    server
}

#[test]
fn a_check_counts_what_a_start_would_find_and_changes_no_byte() {
    let server = killed();
    // A start would cut the first and delete the second.
    server
        .sh("cd erelong-data/fjall; printf torn >>$(ls *.jnl); echo stray >keyspaces/1/tables/999; mkdir ../../tmp")
        .ok();
    let before = server.sh(EVERY_FILE).ok();

    server.sh("TMPDIR=$PWD/tmp erelong check").prints(&["erelong-data is sound: 3 messages in 2 queues."]);
    assert_eq!(server.sh(EVERY_FILE).ok(), before);
}

#[test]
fn a_flipped_bit_in_any_table_or_blob_file_is_found_and_named() {
    let server = killed();
    let files = server.sh("find erelong-data -type f -path '*/tables/*' -o -path '*/blobs/*' -o -name identity").ok();
    assert!(files.contains("blobs") && files.lines().count() > 5, "{files}");

    for name in files.lines() {
        let sound = fs::read(server.folder().join(name)).unwrap();
        let mut damaged = sound.clone();
        damaged[sound.len() / 2] ^= 1;
        server.write(name, damaged);
        server.sh("erelong check").fails(&[name, "is damaged"]);
        server.write(name, sound);
    }
    server.sh("erelong check").ok();
    server.sh("rm erelong-data/fjall/*.jnl; erelong check").fails(&[".jnl is missing"]);
}

#[test]
fn a_running_store_and_a_missing_one_are_refused() {
    let server = Server::start();
    server.sh("erelong check").fails(&["is in use"]);
    server.sh("erelong check --data nowhere").fails(&["nowhere holds no store"]);
    assert!(!server.folder().join("nowhere").exists());
}
