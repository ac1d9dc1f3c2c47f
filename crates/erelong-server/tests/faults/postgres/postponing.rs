//! Once a replacement from SQL has committed, no server hands the old message out, however far behind it is.

use serde_json::json;

use super::pair::{DATABASE, Pair, start_database};
use crate::support::Server;

const POSTPONE: &str = "select erelong.send('work', '2', key => 'k', on_conflict => 'replace', after => '1 hour')";

/// Sends a message that is due, runs `statements` while both servers are down, and expects it to be postponed.
#[track_caller]
fn assert_postponed_by(statements: &[&str]) {
    let mut pair = Pair::on(start_database(&["max_prepared_transactions=1"]));
    pair.http(0).post("/v1/queues/work/messages", json!({"messages": [{"payload": 1, "key": "k"}]})).ok();
    pair.servers.iter_mut().for_each(Server::kill);
    pair.database.sql(DATABASE, statements);
    pair.servers[0].restart();

    assert_eq!(pair.http(0).post("/v1/queues/work/lease", "{}").ok()["messages"], json!([]));

    let message = pair.http(0).get("/v1/queues/work/keys/k").ok();
    assert_eq!((&message["status"], &message["payload"]), (&json!("scheduled"), &json!(2)));
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_postponement_behind_thousands_of_other_sends_is_not_passed_over() {
    let others = "select count(erelong.send('work', '0', after => '1 hour')) from generate_series(1, 9000)";
    assert_postponed_by(&[others, POSTPONE]);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_postponement_is_not_passed_over_while_an_open_transaction_replaces_the_message_again() {
    // A prepared transaction stays open without its session.
    assert_postponed_by(&[POSTPONE, "begin", POSTPONE, "prepare transaction 'open'"]);
}
