use serde_json::json;

use crate::guide::follow;
use crate::shell::{Shell, assert_inert};
use crate::support::Server;

#[test]
fn the_guide_to_schedules_prints_what_it_shows() {
    // The page is written for a machine on UTC.
    let page = include_str!("../../../../docs/schedules.md").replace("\n$ ", "\n$ TZ=UTC ");
    follow(&page, &Server::manual(), false);
}

#[test]
fn pausing_and_resuming_change_nothing_else() {
    let server = Server::manual();
    let schedule = |arguments: &str| server.sh(&format!("erelong schedule {arguments} --json")).json();
    let set = schedule("set tick mail -1 --every 5m --missed all --overlap skip --header tenant=7 --group g");
    assert_eq!([&set["headers"]["tenant"], &set["group"]], ["7", "g"]);
    assert_eq!([&set["payload"], &set["missed"], &set["overlap"]], [&json!(-1), &json!("all"), &json!("skip")]);

    let paused = schedule("pause tick");
    assert_eq!((&paused["paused"], &paused["next"]), (&json!(true), &json!([])));
    server.sh("erelong schedule list").prints(&["tick", "paused", "Every 5m"]);
    assert_eq!(schedule("resume tick"), set);
    assert_eq!(server.client().get("/v1/schedules").json(), json!({"schedules": [set]}));

    server.sh("erelong schedule delete tick").prints(&["Deleted the schedule tick."]);
    server.sh("erelong schedule pause tick").fails(&["no schedule named tick", "erelong schedule list"]);
}

#[test]
fn a_mistaken_timing_names_its_flag_and_stores_nothing() {
    let server = Server::manual();
    for (flags, advice) in [
        ("", "--cron"),
        ("--cron @daily --every 1m", "cannot be used with"),
        ("--every 1m --time-zone UTC", "cannot be used with"),
        ("--every 10ms", "--every: 10ms is too short"),
        ("--cron '@every 5m'", "give --every instead"),
    ] {
        let ran = server.sh(&format!("exec 2>&1; erelong schedule set tick mail 1 {flags}"));
        assert!(!ran.status.success() && ran.stdout.contains(advice), "{flags}: {}", ran.stdout);
    }
    assert_eq!(server.sh("erelong schedule list --json").json(), json!({"schedules": []}));
}

#[test]
fn a_payload_keeps_its_digits_and_cannot_drive_the_terminal() {
    let set = "erelong schedule set a mail '[1970670598291982290123, \"\u{9b}2J\"]' --every 1h --header 'a=\u{202e}'";
    let printed = Server::manual().sh(set).ok();
    assert!(printed.contains("1970670598291982290123"), "{printed}");
    assert_inert(&printed);
}
