use serde_json::json;

use crate::guide::follow;
use crate::shell::Shell;
use crate::support::Server;

#[test]
fn the_page_on_groups_and_limits_prints_what_it_shows() {
    follow(include_str!("../../../../docs/groups-and-limits.md"), &Server::manual(), false);
}

#[test]
fn the_lines_of_a_file_take_the_group_and_expiry_of_the_flags_unless_they_have_their_own() {
    let server = Server::start();
    let lines = r#"'{"payload": 1}' '{"payload": 2, "group": "own", "expires_at": "2091-01-01T00:00:00Z"}'"#;
    let send = format!("printf '%s\\n' {lines} | erelong send mail --file - --group g");

    server.sh(&format!("{send} --expires-in 1h")).fails(&["cannot be used with"]);
    server.sh(&format!("{send} --expires-at 2090-01-01T00:00:00Z")).ok();

    let stored = server.messages("mail");
    let stored: Vec<_> = stored.iter().map(|message| [&message["group"], &message["expires_at"]]).collect();
    assert_eq!(json!(stored), json!([["g", "2090-01-01T00:00:00Z"], ["own", "2091-01-01T00:00:00Z"]]));
}

#[test]
fn a_group_is_shown_selected_and_passed_to_the_command() {
    let server = Server::start();
    server.sh("erelong send mail 1 --group 'a b'; erelong send mail 2 --group 'a b' --key k --expires-in 2h").ok();
    server.sh("erelong send mail 3 --group c; erelong send mail 4").ok();
    let holder = server.client().post("/v1/queues/mail/lease", json!({})).ok()["messages"][0].take();
    let id = holder["id"].as_str().unwrap();

    server.sh("erelong show mail --key k").prints(&["a b", "held by", id, "expires"]);
    server.sh("erelong list mail --group 'a b' --status ready").prints(&["HELD BY", id]);
    server.sh("erelong queues mail").prints(&["3 ready (1 held)"]);

    server.sh(&format!("erelong purge mail --group 'a b' --yes; erelong cancel mail {id} --force")).ok();
    let work = "ERELONG_GROUP=stale erelong work mail --until-empty -- sh -c 'echo $(cat) ${ERELONG_GROUP-none}'";
    assert_eq!(server.sh(work).ok(), "3 c\n4 none\n");
}

#[test]
fn limits_are_set_and_lifted_and_a_mistake_is_named() {
    let server = Server::start();
    let settings = |flags: &str| server.sh(&format!("erelong queues mail {flags} --json")).json()["settings"].take();

    let set = settings("--max-leased 0 --rate 100/1m");
    assert_eq!((&set["max_leased"], &set["rate"]), (&json!(0), &json!({"limit": 100, "per": "1m"})));
    server.sh("erelong queues mail").prints(&["0 (paused)", "100 per 1m"]);

    server.sh("erelong queues mail --rate 100").fails(&["such as 100/1m"]);
    server.sh("erelong queues mail --rate 100/m").fails(&["such as 100/1m"]);
    server.sh("erelong queues mail --rate 0/1s").fails(&["max_leased 0"]);
    server.sh("erelong send mail 1 --group erelong:x").fails(&["engine's own"]);

    let lifted = settings("--max-leased default --rate default");
    assert_eq!((lifted.get("max_leased"), lifted.get("rate")), (None, None));
}
