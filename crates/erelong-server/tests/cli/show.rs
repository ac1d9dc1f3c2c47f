use crate::shell::{Shell, has_all};
use crate::support::Server;

#[test]
fn a_message_is_shown_by_id_or_by_key() {
    let server = Server::manual();
    let sent = server.sh("erelong send mail '[1, 2]' --after 10m --key 'a/b ?é' --header x=1 --json").json();
    let shown = server.sh(&format!("erelong show mail {}", sent["messages"][0]["id"])).ok();
    has_all(&shown, &["status    scheduled", "due       in 10m (", "headers   x=1", "payload   [1, 2]"]);
    assert_eq!(server.sh("erelong show mail --key 'a/b ?é'").ok(), shown);
}

#[test]
fn json_is_the_apis_reply_byte_for_byte() {
    let server = Server::start();
    let payload = "{\"z\":1970670598291982290123, \n\"a\": [1.50, \"\\u0000\u{9b}\"]}";
    server.sh(&format!("erelong send mail '{payload}' --key k")).ok();
    let printed = server.sh("erelong show mail --key k --json").ok();
    assert_eq!(printed.trim_end(), server.client().get("/v1/queues/mail/keys/k").text().trim_end());
    has_all(&printed, &[payload]);
}

#[test]
fn a_message_that_is_not_there_fails() {
    let server = Server::start();
    server.sh("erelong send mail 1").ok();
    server.sh("erelong show mail --key nope").fails(&["nope"]);
    server.sh("erelong show mail welcome-42").fails(&["--key"]);
    server.sh("erelong show mail").fails(&["ID"]);
}
