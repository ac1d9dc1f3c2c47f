//! Two servers on one PostgreSQL database, each scraped.

use erelong_testbed::Database;
use serde_json::json;

use super::scrape::Scrape;
use crate::steps::{MESSAGES, QUEUE, SETTLE, each, many};
use crate::support::Server;

const PENDING: &str = "erelong_inbox_queue_depth queue=q erelong_inbox_status=pending";

fn two_servers(database: &Database) -> [Server; 2] {
    let launch = Server::launch().manual_clock().args(["--postgres", database.url()]);
    [(); 2].map(|()| launch.clone().env("ERELONG_ADMIN_KEY", "the-key-of-both-servers").start())
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_sum_over_the_servers_counts_everything_once() {
    let database = Database::create();
    let mut servers = two_servers(&database);
    let both = servers.each_ref().map(Server::client);
    let [one, other] = &both;
    one.post(MESSAGES, many(4, r#"{"payload": 1}"#)).ok();
    database.sql("select erelong.send(queue => 'q', payload => '1', after => interval '1 hour')");
    other.post("/v1/sagas/a", json!({"revision": 0, "timeout": {"queue": "late", "after": "9s", "payload": 1}})).ok();
    let all = Scrape::of_all(&both);
    assert_eq!((all.values(PENDING), all.counters()), (vec![5.0], [0; 5]));

    let tokens = each(&other.lease(), "token");
    let complete = json!({"complete": {"queue": "q", "token": tokens[3]}});
    one.post("/v1/commit", json!({"operations": [complete, {"cancel": {"queue": "q", "key": "absent"}}]}))
        .problem(404, "not_found");
    let (fail, dead) = (json!({"token": tokens[1], "after": "1h"}), json!({"token": tokens[2]}));
    one.post(SETTLE, json!({"complete": [tokens[0]], "fail": [fail], "dead_letter": [dead]})).ok();
    other.advance("1m");

    let all = Scrape::of_all(&both);
    assert_eq!((all.values(PENDING), all.counters()), (vec![3.0], [4, 1, 1, 1, 1]));
    assert_eq!(all.values("erelong_inbox_queue_oldest_ready_age_seconds queue=q"), [60.0]);
    assert_eq!(all.values("erelong_inbox_lateness_seconds_count queue=q"), [4.0]);
    assert_eq!(all.values("erelong_saga_expired_total").iter().sum::<f64>(), 1.0);

    // The gauges move to whichever server leads next.
    let leader = all.values("erelong_cluster_leader").iter().position(|&leads| leads == 1.0).unwrap();
    assert!(servers[leader].stop().success());
    assert_eq!(Scrape::of_all(&[both[1 - leader].clone()]).values(PENDING), [3.0]);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_queue_that_another_server_deletes_leaves_no_series_behind() {
    let database = Database::create();
    let servers = two_servers(&database);
    let [one, other] = servers.each_ref().map(Server::client);
    one.send(r#"{"payload": 1}"#);
    one.post(SETTLE, json!({"complete": each(&one.lease(), "token")})).ok();
    assert_eq!(one.scrape().counters(), [1, 1, 0, 0, 0]);

    other.delete(QUEUE).ok();

    assert!(!Scrape::of_all(&[one, other]).0.contains("queue=\"q\""));
}
