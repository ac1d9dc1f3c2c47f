use serde_json::json;

use crate::guide::follow;
use crate::shell::{Shell, assert_inert};
use crate::support::Server;

#[test]
fn the_guide_to_sagas_prints_what_it_shows() {
    follow(include_str!("../../../../docs/sagas.md"), &Server::manual(), false);
}

#[test]
fn a_step_changes_only_what_its_flags_give() {
    let server = Server::manual();
    let saga = |arguments: &str| server.sh(&format!("erelong saga {arguments} --json")).json();
    let started = saga("start a/b --state -1 --timeout mail --after 1h --header tenant=7 --not-final");
    let timeout = json!({"queue": "mail", "payload": null, "headers": {"tenant": "7"}, "at": started["deadline"], "final": false});
    assert_eq!((&started["state"], &started["timeout"]), (&json!(-1), &timeout));

    let stepped = saga("step a/b --state null");
    assert_eq!((&stepped["state"], &stepped["timeout"]), (&json!(null), &timeout));
    assert_eq!(saga("step a/b --timeout other --at 2999-01-01T00:00:00Z")["deadline"], "2999-01-01T00:00:00Z");
    assert_eq!(saga("step a/b --no-timeout").get("deadline"), None);
    let cancelled = saga("cancel a/b --revision 4");
    assert_eq!((&cancelled["phase"], &saga("show a/b")), (&json!("cancelled"), &cancelled));

    server.sh("erelong saga delete a/b").prints(&["Deleted the saga a/b."]);
    server.sh("erelong saga show a/b").fails(&["no saga \"a/b\"", "erelong saga start"]);
}

#[test]
fn a_mistaken_command_changes_nothing() {
    let server = Server::manual();
    let started = server.sh("erelong saga start order --json").json();
    server.sh("erelong saga start order").fails(&["revision 1"]);
    server.sh("erelong saga complete order --revision 7").fails(&["at revision 1, not 7"]);
    server.sh("erelong saga step order --after 1h").fails(&["--timeout QUEUE"]);
    for (flags, advice) in [
        ("--timeout mail", "--after"),
        ("--state {paid}", "not JSON"),
        ("--payload 1", "--timeout"),
        ("--revision 0", "0"),
    ] {
        let ran = server.sh(&format!("exec 2>&1; erelong saga step order {flags}"));
        assert!(ran.status.code() == Some(2) && ran.stdout.contains(advice), "{flags}: {}", ran.stdout);
    }
    assert_eq!(server.sh("erelong saga show order --json").json(), started);
}

#[test]
fn a_list_filters_and_pages() {
    let server = Server::manual();
    server.sh("for id in a b c; do erelong saga start $id; done; erelong saga complete b").ok();
    let ids = |flags: &str| server.sh(&format!("erelong saga list {flags} | awk 'NR > 1 {{printf $1}}'")).ok();
    assert_eq!(
        ["", "--phase waiting", "--blocked", "--blocked false", "--limit 2"].map(ids),
        ["abc", "ac", "", "abc", "ab"]
    );
}

#[test]
fn state_keeps_its_digits_and_cannot_drive_the_terminal() {
    let server = Server::manual();
    let state = "[1970670598291982290123, \"\u{9b}2J\u{202e}\"]";
    let timeout = format!(r#"{{"queue": "mail", "after": "1h", "payload": {state}}}"#);
    server
        .client()
        .post("/v1/sagas/a%E2%80%AE", format!(r#"{{"revision": 0, "state": {state}, "timeout": {timeout}}}"#))
        .ok();
    for command in ["erelong saga list", "erelong saga show a\u{202e}"] {
        let printed = server.sh(command).ok();
        assert!(printed.contains("1970670598291982290123"), "{printed}");
        assert_inert(&printed);
    }
}
