use serde_json::json;

use crate::shell::{Shell, has_all};
use crate::support::Server;

#[test]
fn queues_are_listed_with_their_counts() {
    let server = Server::start();
    has_all(&server.sh("erelong queues").stderr, &["No queues"]);
    server.bury("mail", "timeout");
    server.sh("erelong send mail 1; erelong send mail 2; erelong send bills 1 --after 1h").ok();
    assert_eq!(
        server.sh("erelong queues | tr -s ' '").ok(),
        "QUEUE KIND SCHEDULED READY LEASED COMPLETED DEAD CANCELLED\nbills inbox 1 0 0 0 0 0\nmail inbox 0 2 0 0 1 0\n"
    );
    assert_eq!(server.sh("erelong queues --json").json(), server.client().get("/v1/queues").ok());
    has_all(&server.sh("erelong queues --limit 1").stderr, &["--cursor"]);
    server.sh("erelong queues mail").prints(&["0 scheduled, 2 ready", "lease          30s"]);
}

#[test]
fn settings_are_changed_and_restored() {
    let server = Server::start();
    let backoff = "--backoff-initial 2s --backoff-max 5m --backoff-factor 3 --backoff-jitter 0.5";
    let others = "--kind outbox --lease 1m --max-attempts 3 --keep-finished 1h --max-pending 7";
    server.sh(&format!("erelong queues mail {backoff} {others}")).prints(&["outbox"]);
    let mut expected = json!({
        "kind": "outbox", "lease": "1m", "max_attempts": 3, "keep_finished": "1h", "max_pending": 7,
        "backoff": {"initial": "2s", "max": "5m", "factor": 3.0, "jitter": 0.5},
    });
    assert_eq!(server.client().get("/v1/queues/mail").ok()["settings"], expected);

    server.sh("erelong queues mail --backoff-factor inf").fails(&["write a number"]);
    let restored = server.sh("erelong queues mail --lease default --backoff-max default --json").json();
    (expected["lease"], expected["backoff"]["max"]) = (json!("30s"), json!("1h"));
    assert_eq!(restored["settings"], expected);
}

#[test]
fn only_an_empty_queue_is_deleted() {
    let server = Server::start();
    server.sh("erelong send mail 1").ok();
    server.sh("erelong queues mail --delete").fails(&["mail"]);
    server.sh("erelong purge mail --all --yes; erelong queues mail --delete").prints(&["Deleted the queue mail."]);
    server.sh("erelong queues mail").fails(&["mail"]);
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let server = Server::start();
    server.sh("erelong queues mail --lease 1m").ok();
    for flags in ["--delete", "--lease 1m", "--lease 1m --all", "mail --delete --lease 1m", "mail --limit 5"] {
        server.sh(&format!("erelong queues {flags}")).fails(&["Usage"]);
    }
}
