use crate::shell::Shell;
use crate::support::Server;

#[test]
fn a_pending_message_gets_a_new_time_by_id_or_by_key() {
    let server = Server::manual();
    let id = server.sh("erelong send mail 1 --key k --json").json()["messages"][0]["id"].take();
    server.sh("erelong reschedule mail --key k --after '2 days'").prints(&["due in 2d ("]);
    server.sh(&format!("erelong reschedule mail {id} --at 2999-01-01T00:00:00Z")).ok();
    assert_eq!(server.messages("mail")[0]["visible_after"], "2999-01-01T00:00:00Z");
    assert_eq!(server.sh("erelong reschedule mail --key k --after 0s --json").json()["status"], "ready");
}

#[test]
fn without_a_time_nothing_becomes_due() {
    let server = Server::start();
    server.sh("erelong send mail 1 --key k --after 1h").ok();
    server.sh("erelong reschedule mail --key k").fails(&["--after", "--at"]);
    assert_eq!(server.count("mail", "scheduled"), 1);
}
