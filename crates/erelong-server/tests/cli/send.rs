use serde_json::json;

use crate::shell::{Shell, assert_inert};
use crate::support::Server;

#[test]
fn a_message_is_stored_with_its_time_key_and_headers() {
    let server = Server::manual();
    server.sh("erelong clock --set 2030-01-01T00:00:00Z").prints(&["2030-01-01T00:00:00Z"]);
    server
        .sh(r#"erelong send mail '{"to": "ada"}' --after 90m --key k --header a=b=c --header tenant=7"#)
        .prints(&["Sent ", " to mail, due in 1h 30m (2030-01-01T01:30:00Z)."]);
    server.sh("erelong send mail -1 --at '2030-01-02 01:00:00+01:00'").prints(&["due in 1d (2030-01-02T00:00:00Z)"]);
    server.sh("erelong send mail hello --raw").ok();

    let messages = server.messages("mail");
    assert_eq!(messages[0]["payload"], json!({"to": "ada"}));
    assert_eq!(messages[0]["headers"], json!({"a": "b=c", "tenant": "7"}));
    assert_eq!(messages[0]["key"], "k");
    assert_eq!(messages[1]["payload"], -1);
    assert_eq!(messages[2]["payload_base64"], "aGVsbG8=");
}

#[test]
fn a_taken_key_is_a_duplicate_a_conflict_or_a_replacement() {
    let server = Server::start();
    let first = server.sh("erelong send mail 1 --key k --json").json();
    assert_eq!(first["messages"][0]["outcome"], "created");

    server.sh("erelong send mail 1 --key k").prints(&["Nothing new"]);
    server.sh("erelong send mail 2 --key k").fails(&["--on-conflict"]);
    server.sh("erelong send mail 2 --key k --on-conflict keep").prints(&["Nothing new"]);
    server.sh("erelong send mail 3 --key k --on-conflict replace").prints(&["Replaced"]);
    assert_eq!(server.messages("mail").iter().map(|message| &message["payload"]).collect::<Vec<_>>(), [3]);
}

#[test]
fn a_mistake_is_named_with_its_fix_and_stores_nothing() {
    let server = Server::start();
    server.sh("erelong send mail hello").fails(&["not valid JSON", r#"'"hello"'"#, "--raw"]);
    server.sh("erelong send mail -").fails(&["--file"]);
    server.sh("erelong send mail 1 --after 30").fails(&["has no unit", "30s"]);
    server.sh("erelong send mail 1 --after -5s").fails(&["is negative"]);
    server.sh("erelong send mail 1 --after ''").fails(&["is not a duration"]);
    server.sh("erelong send mail 1 --at 2030-01-01").fails(&["has no offset"]);
    server.sh("erelong send mail 1 --after 1s --at 2030-01-01T00:00:00Z").fails(&["cannot be used with"]);
    server.sh("erelong send mail 1 --header a").fails(&["NAME=VALUE"]);
    server.sh("erelong send mail 1 --header a=1 --header a=2").fails(&["given twice"]);
    server.sh("erelong send mail 1 --resume").fails(&["--resume"]);
    server.sh("erelong send 'a b' 1").fails(&["is not a name"]);
    server.sh("erelong send mail").fails(&["PAYLOAD"]);
    assert_eq!(server.count("mail", "pending"), 0);
}

#[test]
fn a_refused_argument_is_not_echoed_with_its_escapes() {
    let refused = Server::start().sh("CLICOLOR_FORCE=1 erelong send mail 1 --key 'a\x1b[2J\u{9b}\r'");
    assert_inert(&refused.stderr);
    refused.fails(&["control character"]);
}
