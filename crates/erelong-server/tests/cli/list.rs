use serde_json::{Value, json};

use crate::shell::{Shell, assert_inert, has_all};
use crate::support::Server;

fn payloads(server: &Server, flags: &str) -> Value {
    let pages = server.sh(&format!("erelong list mail --json {flags}")).ok();
    let pages = pages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    pages
        .flat_map(|page| page["messages"].as_array().unwrap().clone())
        .map(|message| message["payload"].clone())
        .collect()
}

fn with_numbers(count: u32) -> Server {
    let server = Server::start();
    server.sh(&format!(r#"seq {count} | sed 's/.*/{{"payload": &}}/' | erelong send mail --file -"#)).ok();
    server
}

#[test]
fn the_table_shows_times_by_the_stores_clock() {
    let server = Server::manual();
    server
        .sh(r#"erelong send mail '{"a": 1}' --key k; erelong send mail 2 --after 50h; erelong clock --advance 2h"#)
        .ok();
    let table = server.sh("erelong list mail | tr -s ' ' | cut -d ' ' -f 2-").ok();
    assert_eq!(table, "STATUS DUE ATTEMPTS KEY PAYLOAD\nready 2h ago 0 k {\"a\": 1}\nscheduled in 2d 0 2\n");
}

#[test]
fn each_selector_flag_narrows_the_list() {
    let server = Server::manual();
    server.bury("mail", "mailbox full");
    server.sh("erelong clock --advance 1h; erelong send mail 1 --header url=a:b").ok();
    let id = server.sh("erelong send mail 2 --after 2h --json").json()["messages"][0]["id"].take();
    let cases = [
        ("--status pending", json!([1, 2])),
        ("--status pending --due-before 'in 1h'", json!([1])),
        ("--due-from now", json!([1, 2])),
        ("--header url=a:b", json!([1])),
        ("--header url:a:b", json!([1])),
        ("--error full", json!([0])),
        ("--finished-before '30m ago'", json!([0])),
        ("--finished-from '30m ago'", json!([])),
        (&format!("--id {id}"), json!([2])),
    ];
    for (flags, expected) in cases {
        assert_eq!(payloads(&server, flags), expected, "{flags}");
    }
    server.sh("erelong list mail --due-before 1h").fails(&["\"1h ago\" or \"in 1h\""]);
    server.sh("erelong list mail --status failed").fails(&["dead"]);
}

#[test]
fn a_long_list_comes_in_pages() {
    let server = with_numbers(1200);
    let first = server.sh("erelong list mail");
    let cursor = first.stderr.split_whitespace().last().unwrap().to_owned();
    assert_eq!(first.ok().lines().count(), 101);
    assert_eq!(payloads(&server, &format!("--limit 2 --cursor {cursor}")), json!([101, 102]));
    assert_eq!(payloads(&server, "--limit 1100"), Value::from_iter(1..=1100));
    assert_eq!(payloads(&server, "--all"), Value::from_iter(1..=1200));
    assert_eq!(server.sh("erelong list mail --all | grep -c ready").ok(), "1200\n");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let ran = with_numbers(2000).sh("(erelong list mail --all --json; echo status $? >&2) | head -c 1");
    assert_eq!(ran.stderr, "status 0\n");
}

#[test]
fn users_text_cannot_act_on_the_terminal() {
    let server = Server::start();
    let hostile = "\x1b[2J\r\x07\u{9b}\u{202e}";
    server.bury("mail", hostile);
    let messages =
        json!([{"payload": hostile, "key": "\u{202e}", "headers": {hostile: hostile}}, {"payload_base64": "G1sySg=="}]);
    server.client().post("/v1/queues/mail/messages", json!({"messages": messages})).ok();

    let shown = server
        .sh("erelong list mail; erelong list mail | grep -v ^ID | while read id _; do erelong show mail $id; done")
        .ok();
    assert_inert(&shown);
    has_all(&shown, &[r"last error  \u001b[2J\r\u0007\u009b\u202e"]);
}

#[test]
fn an_empty_list_says_so_and_an_unknown_queue_fails() {
    let server = with_numbers(1);
    let ran = server.sh("erelong list mail --status dead");
    assert_eq!(ran.stderr, "No messages in mail match.\n");
    assert_eq!(ran.ok(), "");
    server.sh("erelong list mial").fails(&["mial", "erelong queues"]);
}

#[test]
fn a_header_is_selected_by_the_flag_that_sent_it() {
    let server = Server::start();
    server.sh("erelong send mail 1 --header app:tenant=a=b").ok();
    server.sh("erelong list mail --header app:tenant=a=b").prints(&["ready"]);
}
