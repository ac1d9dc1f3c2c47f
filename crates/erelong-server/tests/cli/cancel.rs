use crate::shell::Shell;
use crate::support::Server;

#[test]
fn a_pending_message_is_cancelled_by_id_or_by_key() {
    let server = Server::start();
    let id = server.sh("erelong send mail 1 --json").json()["messages"][0]["id"].take();
    server.sh(&format!("erelong cancel mail {id}")).prints(&["Cancelled ", id.as_str().unwrap()]);
    server.sh("erelong send mail 2 --key k").ok();
    assert_eq!(server.sh("erelong cancel mail --key k --json").json()["status"], "cancelled");
    assert_eq!(server.count("mail", "cancelled"), 2);
}

#[test]
fn a_leased_message_needs_force() {
    let server = Server::manual();
    server.sh("erelong send mail 1 --key k").ok();
    server.client().post("/v1/queues/mail/lease", "{}").ok();
    server.sh("erelong cancel mail --key k").fails(&["leased", "--force"]);
    server.sh("erelong cancel mail --key k --force").ok();
    assert_eq!(server.count("mail", "cancelled"), 1);
}
