//! `erelong backup`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use crate::shell::Shell;
use crate::support::Server;

/// A script that prints the name and checksum of everything in the working folder but the server's own output.
pub const EVERY_FILE: &str = "find . ! -name ballast ! -name 'std*' \\( -type f -exec cksum {} + -o -print \\) | sort";

#[test]
fn a_backup_is_one_private_file_that_the_next_replaces() {
    let server = Server::start();
    let first = server.sh("erelong backup saved --json").json();
    server.sh("erelong send mail 1").ok();
    server.sh("erelong backup saved").prints(&["Saved", "in saved."]);

    let file = fs::metadata(server.folder().join("saved")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
    assert_eq!(server.sh("erelong check --backup saved --json").json()["bytes"], file.len());
    assert!(first["bytes"].as_u64().unwrap() < file.len());
    assert_eq!(server.sh("ls saved*").ok(), "saved\n");
}

#[test]
fn a_backup_replaces_no_other_kind_of_file() {
    let server = Server::start();
    server.write("notes", "mine");
    server.write("draft.partial", "mine too");

    server.sh("erelong backup notes").fails(&["notes exists and is not a backup"]);
    server.sh("erelong backup draft").fails(&["draft.partial exists and is not a backup"]);
    server.sh("erelong backup erelong-data").fails(&["is not a backup"]);
    server.sh("erelong backup nowhere/saved").fails(&["nowhere/saved"]);
    assert_eq!(server.sh("cat notes* draft*").ok(), "minemine too");
}

#[test]
fn two_backups_cannot_write_one_file() {
    let server = Server::start();
    let running = File::create(server.folder().join("saved.partial")).unwrap();
    running.lock().unwrap();
    server.sh("erelong backup saved").fails(&["another backup is writing"]);

    running.unlock().unwrap();
    assert_eq!(server.sh("erelong backup saved >/dev/null; ls saved*").ok(), "saved\n");
}

#[test]
fn only_an_admin_can_take_one() {
    let server = Server::start();
    server.sh("erelong principal set reader 'read:*' 'manage:*'; erelong principal create-key reader >reader.key").ok();

    server.sh("erelong backup saved --key-file reader.key").fails(&["admin"]);
    assert_eq!(server.sh("find . -name 'saved*'").ok(), "");
}
