//! Three nodes, each scraped.

use serde_json::json;

use super::scrape::{MANUAL, Scrape};
use crate::steps::{MESSAGES, SETTLE, each, many};
use crate::support::nodes::{ALL, Cluster, others};
use crate::support::{wait_for, wait_until};

const ALERTS: &str = include_str!("../../../../../deploy/prometheus/alerts.yml");

/// Elections are slow here, so that a loaded machine does not hold one in the middle of a call.
fn start() -> Cluster {
    Cluster::with(|_, launch| launch.manual_clock().config("[cluster]\nelection_timeout = \"2s\""))
}

#[test]
fn a_sum_over_the_nodes_counts_everything_once_through_a_change_of_leader() {
    let mut cluster = start();
    let old = cluster.leader();
    let [follower, other] = others(old).map(|node| cluster.http(node));
    follower.post(MESSAGES, many(3, r#"{"payload": 1}"#)).ok();
    follower.post(MESSAGES, many(2, r#"{"payload": 1, "after": "1h"}"#)).ok();
    follower.post(SETTLE, json!({"complete": each(&other.lease(), "token")})).ok();
    other.patch("/v1/queues/events", json!({"kind": "outbox"})).ok();

    let all = wait_for("the followers to apply it", || {
        Some(Scrape::of_all(&ALL.map(|node| cluster.http(node))))
            .filter(|all| all.values("erelong_cluster_follower_lag") == [0.0; 2])
    });
    assert_eq!(all.values("erelong_inbox_queue_depth queue=q erelong_inbox_status=pending"), [2.0]);
    assert_eq!(all.values("erelong_saga_blocked reason=queue_full"), [0.0]);
    assert_eq!(all.counters(), [3, 3, 0, 0, 0]);
    assert_eq!(all.values("erelong_inbox_lateness_seconds_count"), [3.0]);
    assert_eq!(all.values("erelong_store_disk_used_bytes").len(), 3);
    assert_eq!(all.values("erelong_cluster_clock_skew_seconds").iter().filter(|skew| skew.abs() < 30.0).count(), 6);
    assert_the_alerts_and_the_manual_agree_with(&all);

    // What the new leader repeated as a follower stays uncounted.
    assert!(cluster.node(old).stop().success());
    cluster.leader_of(others(old));
    follower.advance("1h");
    other.lease();
    let all = Scrape::of_all(&[follower, other]);
    assert_eq!(all.values("erelong_inbox_queue_depth queue=q erelong_inbox_status=leased"), [2.0]);
    assert_eq!(all.counters(), [2, 0, 0, 0, 0]);
    assert_eq!(all.values(&format!("erelong_cluster_reachable node={old}")), [0.0; 2]);
}

fn assert_the_alerts_and_the_manual_agree_with(all: &Scrape) {
    let words = ALERTS.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("erelong_")).for_each(|word| assert!(all.0.contains(word), "{word}"));
    for name in all.names() {
        let listed = name.replace("_inbox_", "_KIND_").replace("_outbox_", "_KIND_");
        assert!(MANUAL.contains(&format!("`{listed}`")), "the manual does not list {name}");
    }
}

#[test]
fn a_node_without_a_quorum_still_answers_and_says_so() {
    let mut cluster = start();
    let last = cluster.leader();
    let client = cluster.http(last);
    client.send(r#"{"payload": 1}"#);
    assert_eq!(client.scrape().value("erelong_cluster_has_leader"), 1.0);

    others(last).into_iter().for_each(|node| cluster.node(node).kill());
    wait_until("the leader to step down", || !cluster.is_ready(last));

    let scrape = client.scrape();
    let flags =
        ["cluster_has_leader", "cluster_leader", "store_ready"].map(|it| scrape.value(&format!("erelong_{it}")));
    assert_eq!(flags, [0.0; 3]);
    assert_eq!(scrape.values("erelong_inbox_queue_depth"), [0.0; 0]);
    assert_eq!(scrape.counters(), [0; 5]);
}
