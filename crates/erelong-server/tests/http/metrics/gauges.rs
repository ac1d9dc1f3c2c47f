//! What the store holds.

use serde_json::json;

use super::scrape::COUNTERS;
use crate::principals::holder;
use crate::steps::{MESSAGES, QUEUE, SETTLE, each, instant, many};
use crate::support::{Client, Server, wait_until};

#[test]
fn depth_counts_future_messages_while_leases_acquired_stays_flat() {
    for (prefix, config) in [("erelong", ""), ("litebus", "[metrics]\nprefix = \"litebus\"")] {
        let server = Server::launch().manual_clock().config(config).start();
        for kind in ["inbox", "outbox"] {
            let (client, path) = (server.client(), format!("/v1/queues/{kind}es"));
            let lease = || client.post(&format!("{path}/lease"), json!({"max": 9, "lease": "12h"})).ok();
            let pending_scheduled_and_acquired = || {
                let scrape = client.scrape();
                assert!(scrape.names().all(|name| name.starts_with(prefix)), "{}", scrape.0);
                let depth = format!("queue_depth {prefix}_{kind}_status=pending");
                [&depth, "queue_scheduled", "processor_leases_acquired_total"]
                    .map(|name| scrape.value(&format!("{prefix}_{kind}_{name} queue={kind}es")))
            };
            client.patch(&path, json!({"kind": kind})).ok();
            client.post(&format!("{path}/messages"), many(2, r#"{"payload": 1, "after": "1h"}"#)).ok();

            lease();
            assert_eq!(pending_scheduled_and_acquired(), [2.0, 2.0, 0.0]);

            client.advance("1h");
            assert_eq!(pending_scheduled_and_acquired(), [2.0, 0.0, 0.0]);

            lease();
            assert_eq!(pending_scheduled_and_acquired(), [0.0, 0.0, 2.0]);
        }
    }
}

#[test]
fn depth_has_a_series_for_each_status() {
    let server = Server::manual();
    let client = server.client();
    client.post(MESSAGES, many(9, r#"{"payload": 1}"#)).ok();
    let tokens = each(&client.lease(), "token");
    let dead = Vec::from_iter((3..7).map(|index| json!({"token": tokens[index]})));
    client.post(SETTLE, json!({"complete": [tokens[0], tokens[1], tokens[2]], "dead_letter": dead})).ok();
    client.delete(&client.send(r#"{"payload": 1}"#)).ok();

    let scrape = client.scrape();
    let depths = ["pending", "cancelled", "leased", "completed", "dead"]
        .map(|status| scrape.value(&format!("erelong_inbox_queue_depth queue=q erelong_inbox_status={status}")));
    assert_eq!(depths, [0.0, 1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn the_age_of_ready_work_counts_from_when_it_fell_due() {
    let server = Server::manual();
    let client = server.client();
    let age = || client.scrape().value("erelong_inbox_queue_oldest_ready_age_seconds queue=q");
    client.send(r#"{"payload": 1, "after": "1h"}"#);
    client.advance("59m");
    assert_eq!(age(), 0.0);

    client.advance("150.5s");
    assert_eq!(age(), 90.5);

    client.lease();
    assert_eq!(age(), 0.0);
}

#[test]
fn work_that_its_group_holds_back_is_not_waiting_and_work_that_expires_is_dead_lettered() {
    let server = Server::manual();
    let client = server.client();
    let soon = instant(&client.get("/v1/clock").ok()["now"]) + std::time::Duration::from_secs(20);
    client.post(MESSAGES, many(2, r#"{"payload": 1, "group": "g"}"#)).ok();
    client.send(json!({"payload": 1, "group": "g", "expires_at": soon.to_string()}));
    client.lease();

    client.advance("25s");

    let scrape = client.scrape();
    assert_eq!(scrape.value("erelong_inbox_queue_depth erelong_inbox_status=pending"), 1.0);
    assert_eq!(scrape.value("erelong_inbox_queue_oldest_ready_age_seconds"), 0.0);
    assert_eq!(scrape.counters(), [1, 0, 0, 1, 0]);
}

#[test]
fn a_queue_leaves_no_series_behind_when_it_changes_kind_or_is_deleted() {
    let server = Server::manual();
    let client = server.client();
    let work = || {
        client.send(r#"{"payload": 1}"#);
        client.post(SETTLE, json!({"complete": each(&client.lease(), "token")})).ok();
    };
    work();
    assert_eq!(client.scrape().value("erelong_inbox_lateness_seconds_count queue=q"), 1.0);

    client.patch(QUEUE, json!({"kind": "outbox"})).ok();
    work();
    let scrape = client.scrape();
    assert_eq!(scrape.value("erelong_outbox_processor_succeeded_total queue=q"), 1.0);
    assert!(!scrape.0.lines().any(|line| line.starts_with("erelong_inbox")), "{}", scrape.0);

    client.delete(QUEUE).ok();
    assert!(!client.scrape().0.contains("queue=\"q\""));
}

#[test]
fn thousands_of_queues_each_keep_their_own_series() {
    // The SDK's own limit is 2,000 series.
    const QUEUES: usize = 2100;
    let server = Server::manual();
    let client = server.client();
    for first in (0..QUEUES).step_by(700) {
        let sends = (first..first + 700).map(|queue| json!({"send": {"queue": format!("q{queue}"), "payload": 1}}));
        client.post("/v1/commit", json!({"operations": Vec::from_iter(sends)})).ok();
    }

    let scrape = client.scrape();
    assert_eq!(scrape.values("erelong_inbox_queue_depth erelong_inbox_status=pending"), [1.0; QUEUES]);
    for name in COUNTERS {
        assert_eq!(scrape.values(&format!("erelong_inbox_processor_{name}_total")), [0.0; QUEUES]);
    }
    assert!(!scrape.0.contains("overflow"));
}

fn start_saga(client: &Client, id: &str, queue: &str) {
    let start = json!({"revision": 0, "timeout": {"queue": queue, "after": "1m", "payload": 1}});
    client.post(&format!("/v1/sagas/{id}"), start).ok();
}

#[test]
fn sagas_count_as_blocked_until_they_expire_or_are_deleted_even_across_a_restart() {
    let mut server = Server::manual();
    let (client, shop) = (server.client(), holder(&server, &["saga:*", "send:*"]));
    let forbidden_full_and_expired = || {
        let scrape = client.scrape();
        ["blocked reason=creator_forbidden", "blocked reason=queue_full", "expired_total"]
            .map(|name| scrape.value(&format!("erelong_saga_{name}")))
    };
    client.patch(QUEUE, json!({"max_pending": 1})).ok();
    ["a", "b", "c"].into_iter().for_each(|id| start_saga(&client, id, "q"));
    start_saga(&shop, "orphan", "other");
    client.delete("/v1/principals/shop").ok();

    client.advance("1m");
    assert_eq!(forbidden_full_and_expired(), [1.0, 2.0, 1.0]);
    let scrape = client.scrape();
    assert!(scrape.value("erelong_jobs_run_total") >= 4.0 && scrape.value("erelong_journal_bytes") > 0.0);
    assert_eq!([scrape.value("erelong_journal_journals"), scrape.value("erelong_jobs_adopted_total")], [1.0, 0.0]);

    server.restart();
    assert_eq!(forbidden_full_and_expired(), [1.0, 2.0, 0.0]);
    wait_until("the adoption", || client.scrape().value("erelong_jobs_adopted_total") == 1.0);

    client.delete("/v1/sagas/orphan").ok();
    client.patch(QUEUE, json!({"max_pending": null})).ok();
    client.advance("1s");
    assert_eq!(forbidden_full_and_expired(), [0.0, 0.0, 2.0]);
}

#[test]
fn a_write_shows_in_commit_times_and_disk_use() {
    let server = Server::manual();
    let client = server.client();
    let before = client.scrape();
    let noise = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(500_000));
    client.send(json!({"payload": noise}));

    let after = client.scrape();
    let rise = |name: &str| after.value(name) - before.values(name).iter().sum::<f64>();
    assert_eq!(["commit", "sync"].map(|it| rise(&format!("erelong_store_{it}_duration_seconds_count"))), [1.0; 2]);
    let [commit, sync] = ["commit", "sync"].map(|it| rise(&format!("erelong_store_{it}_duration_seconds_sum")));
    assert!(0.0 < sync && sync < commit);
    assert!(rise("erelong_store_disk_used_bytes") > 300_000.0);
    let [headroom, available, capacity] =
        ["headroom", "available", "capacity"].map(|it| after.value(&format!("erelong_store_disk_{it}_bytes")));
    assert!(0.0 < headroom && headroom < capacity && 0.0 < available && available < capacity);
}
