use serde_json::json;

use crate::shell::{Shell, has_all};
use crate::support::Server;

#[test]
fn a_command_gets_the_payload_byte_for_byte_and_success_completes() {
    let server = Server::start();
    server.sh(r#"erelong send mail '{"z": 1970670598291982290,  "a": "\u0000"}'; erelong send mail ' raw' --raw"#).ok();
    let ran = server.sh("erelong work mail --until-empty -- cat");
    has_all(&ran.stderr, &["completed 2 messages"]);
    assert_eq!(ran.ok(), r#"{"z": 1970670598291982290,  "a": "\u0000"} raw"#);
    assert_eq!(server.count("mail", "completed"), 2);
}

#[test]
fn a_command_is_told_of_its_message_and_not_of_any_secret() {
    let server = Server::start();
    let headers = json!({"tenant-id": "$(7)", "nul": "a\0b", "x=y\0": "odd", "a-b": "1", "a_b": "2"});
    let message = json!({"payload": 1, "key": "k 1", "headers": headers});
    let id = server.client().post("/v1/queues/mail/messages", json!({"messages": [message]})).ok()["messages"][0]["id"]
        .take();

    let seen = server
        .sh("ERELONG_HEADER_STALE=1 ERELONG_CLUSTER_SECRET=s ERELONG_POSTGRES=p erelong work mail --until-empty -- env")
        .ok();
    let mut variables: Vec<_> = seen.lines().filter_map(|line| line.strip_prefix("ERELONG_")).collect();
    variables.sort_unstable();
    let expected = [
        "ATTEMPT=1",
        &format!("HEADERS={headers}"),
        "HEADER_TENANT_ID=$(7)",
        "HEADER_X_Y_=odd",
        &format!("MESSAGE_ID={}", id.as_str().unwrap()),
        "MESSAGE_KEY=k 1",
        "QUEUE=mail",
        &format!("URL={}", server.url()),
    ];
    assert_eq!(variables, expected);
    assert!(!seen.contains(&server.key()));
}

#[test]
fn a_failure_is_retried_and_keeps_the_status_and_the_end_of_standard_error() {
    let server = Server::start();
    server.sh("erelong queues mail --max-attempts 2 --backoff-initial 1ms; erelong send mail 1").ok();
    let script = "seq 30000 >&2; echo attempt $ERELONG_ATTEMPT >&2; exit 3";
    let summary = server.sh(&format!("erelong work mail --until-empty --json -- sh -c '{script}'")).json();
    assert_eq!(summary, json!({"completed": 0, "failed": 2, "lost": 0}));

    let message = &server.messages("mail")[0];
    let error = message["last_error"].as_str().unwrap();
    assert_eq!(message["status"], "dead");
    assert!(error.starts_with("exit status 3: ") && error.ends_with("30000\nattempt 2"), "{error}");
}

#[test]
fn a_command_that_is_killed_fails_with_its_signal() {
    let server = Server::start();
    server.sh("erelong queues mail --max-attempts 1; erelong send mail 1").ok();
    server.sh("erelong work mail --until-empty -- sh -c 'kill -9 $$'").ok();
    has_all(server.messages("mail")[0]["last_error"].as_str().unwrap(), &["SIGKILL"]);
}

#[test]
fn a_command_need_not_read_a_large_payload() {
    let server = Server::start();
    server.client().post("/v1/queues/mail/messages", json!({"messages": [{"payload": "x".repeat(1_000_000)}]})).ok();
    server.sh("erelong work mail --until-empty -- true").ok();
    assert_eq!(server.count("mail", "completed"), 1);
}

#[test]
fn commands_run_side_by_side() {
    let server = Server::start();
    server.sh("mkdir met; for n in 1 2 3; do erelong send mail $n; done").ok();
    let meet = "touch met/$(cat); until [ $(ls met | wc -l) = 3 ]; do sleep 0.05; done";
    server.sh(&format!("erelong work mail --until-empty --concurrency 3 -- sh -c '{meet}'")).ok();
    assert_eq!(server.count("mail", "completed"), 3);
}

#[test]
fn a_command_that_does_not_exist_stops_the_worker_and_uses_no_attempt() {
    let server = Server::start();
    server.sh("erelong queues mail --max-attempts 1; erelong send mail 1; erelong send mail 2").ok();
    server.sh("erelong work mail -- no-such-program").fails(&["cannot run `no-such-program`", "No attempt was used"]);
    for message in server.messages("mail") {
        assert_eq!(json!([message["status"], message["attempts"]]), json!(["ready", 0]));
    }
}

#[test]
fn until_empty_ends_at_once_on_a_queue_that_does_not_exist() {
    assert_eq!(Server::start().sh("erelong work mail --until-empty -- echo ran").ok(), "");
}
