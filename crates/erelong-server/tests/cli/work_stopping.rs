use serde_json::json;

use crate::shell::{Running, Shell, has_all};
use crate::support::{Server, wait_until};

/// Works on two messages with a command that runs until the file `go` appears, or its folder is gone.
fn working(server: &Server, flags: &str) -> Running {
    let waits = "echo >started; while [ ! -e go ] && [ -e started ]; do sleep 0.05; done";
    server.write("job.sh", format!("(trap 'echo >ended; exit' TERM; {waits}) & trap wait TERM; wait"));
    server.sh("erelong send mail 1 --key first; erelong send mail 2").ok();
    let worker = server.start_sh(&format!("exec erelong work mail {flags} -- sh job.sh"));
    server.wait_for_file("started");
    worker
}

fn states(server: &Server) -> serde_json::Value {
    server.messages("mail").iter().map(|message| json!([message["status"], message["attempts"]])).collect()
}

#[test]
fn the_lease_is_extended_while_a_command_runs() {
    let server = Server::start();
    let worker = working(&server, "--until-empty --lease 9s");
    let leased_until = || server.messages("mail")[0]["leased_until"].as_str().unwrap().to_owned();
    let first = leased_until();
    wait_until("an extension", || leased_until() != first);
    server.write("go", "");
    worker.finish().ok();
    assert_eq!(states(&server), json!([["completed", 1], ["completed", 1]]));
}

#[test]
fn a_lost_lease_ends_the_command_and_what_it_started() {
    let server = Server::start();
    let worker = working(&server, "--until-empty --lease 3s");
    server.sh("erelong cancel mail --key first --force").ok();
    server.wait_for_file("ended");
    server.write("go", "");

    let ran = worker.finish();
    has_all(&ran.stderr, &["is lost, so its command was ended"]);
    ran.ok();
    assert_eq!(server.count("mail", "cancelled"), 1);
    assert_eq!(server.count("mail", "completed"), 1);
}

#[test]
fn ctrl_c_lets_the_running_command_finish_and_starts_no_other() {
    let server = Server::start();
    let worker = working(&server, "");
    worker.ctrl_c();
    worker.wait_for_stderr("letting running commands finish");
    server.write("go", "");
    worker.finish().ok();
    assert_eq!(states(&server), json!([["completed", 1], ["ready", 0]]));
}

#[test]
fn a_second_ctrl_c_ends_the_command_and_gives_its_message_back() {
    let server = Server::start();
    let worker = working(&server, "");
    worker.ctrl_c();
    worker.wait_for_stderr("letting running commands finish");
    worker.ctrl_c();
    worker.finish().ok();
    server.wait_for_file("ended");
    assert_eq!(states(&server), json!([["ready", 0], ["ready", 0]]));
}

#[test]
fn a_reader_that_leaves_stops_the_worker_and_uses_no_attempt() {
    let server = Server::start();
    server.sh("erelong send mail 1; erelong send mail 2").ok();
    server.sh("erelong work mail -- yes | head -n 1").ok();
    assert_eq!(states(&server), json!([["ready", 0], ["ready", 0]]));
}

#[test]
fn a_waiting_worker_outlasts_kill_9_of_its_server() {
    let mut server = Server::manual();
    server.sh("erelong send mail 1; erelong send mail 2 --after 10s").ok();
    let worker = server.start_sh("exec erelong work mail --until-empty -- cat");
    wait_until("the first message", || server.count("mail", "completed") == 1);
    server.restart();
    server.sh("erelong clock --advance 10s").ok();
    assert_eq!(worker.finish().ok(), "12");
}
