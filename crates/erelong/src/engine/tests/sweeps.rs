//! Sweeps when nothing fails.

use std::sync::atomic::Ordering;
use std::time::Duration;

use erelong_core::journal::{JOURNAL_BYTES_MAX, JournalCommand};
use erelong_core::{Caller, SagaPhase};
use serde_json::json;

use super::super::Engine;
use super::faulty::{anything, expires, schedules};
use super::site::{NONE, Site, advance, parse};
use super::was_logged;
use crate::{Clock, Command, Leased, Query, Saga, Store};

#[tokio::test]
async fn a_move_of_the_clock_returns_once_the_due_sagas_have_timed_out() {
    let site = Site::new().await;
    let engine = site.engine();
    site.start_sagas(["a", "b"], "10s").await;
    site.start_sagas(["later"], "11s").await;

    advance(&engine, 9).await.unwrap();
    assert_eq!((site.take_timeouts().await, site.shards().await), (vec![], vec![]));

    advance(&engine, 1).await.unwrap();
    assert_eq!(site.take_timeouts().await, ["a", "b"]);
    assert_eq!([site.saga("a").await.0, site.saga("later").await.0], [SagaPhase::TimedOut, SagaPhase::Waiting]);
}

#[tokio::test]
async fn the_real_clock_wakes_the_sweep_and_never_early() {
    let site = Site::with_clock(Clock::System).await;
    let _engine = site.engine();
    site.start_sagas(["far"], "1h").await;
    site.start_sagas(["near"], "200ms").await;
    let near = site.store.read(Caller::Owner, Query::Saga { id: "near".parse().unwrap() }).await.unwrap();

    let lease = Command::Lease { queue: "orders".parse().unwrap(), request: parse(json!({"wait": "60s"})) };
    let Leased { messages } = site.execute(Caller::Owner, lease).await.try_into().unwrap();

    assert_eq!(messages[0].headers.get("saga-id").map(|id| id.to_string()), Some("near".into()));
    assert!(messages[0].created_at >= Saga::try_from(near).unwrap().deadline.unwrap());
}

#[tokio::test]
async fn a_page_is_one_append_one_expiry_and_one_removal() {
    let site = Site::new().await;
    // The longest ids make the largest pages.
    let ids: Vec<_> = (0..5500).map(|number| format!("{number:0512}")).collect();
    site.start_sagas(&ids, "1s").await;
    let store = site.faulty().await;
    let engine = Engine::start(store.clone());

    advance(&engine, 1).await.unwrap();

    assert!(site.timeouts().await == ids);
    assert!(ids.concat().len() > JOURNAL_BYTES_MAX);
    let writes = store.count(|command| {
        matches!(command, Command::Journal(JournalCommand::Append { .. } | JournalCommand::Replace { .. }))
    });
    assert_eq!((store.count(expires), writes), (6, 12));
}

#[tokio::test]
async fn large_timeouts_take_several_commits_but_one_job_each() {
    let site = Site::new().await;
    let timeout = json!({"queue": "orders", "after": "1s", "payload": "x".repeat(1_000_000)});
    let ids = ["a", "b", "c", "d", "e", "f", "g"];
    for id in ids {
        site.write_saga(id, json!({"revision": 0, "timeout": timeout})).await;
    }
    let store = site.faulty().await;

    advance(&Engine::start(store.clone()), 1).await.unwrap();

    assert_eq!(site.take_timeouts().await, ids);
    assert_eq!((store.count(schedules), store.count(expires)), (1, 2));
}

#[tokio::test]
async fn unreadable_entries_are_reported_and_hold_up_no_other() {
    let site = Site::new().await;
    site.start_sagas(["a", "garbled-1", "garbled-2", "z"], "1s").await;
    let store = site.faulty().await;
    *store.garbled.lock() = vec![b"garbled-1".to_vec(), b"garbled-2".to_vec()];

    advance(&Engine::start(store), 1).await.unwrap();

    assert_eq!(site.take_timeouts().await, ["a", "z", "garbled-1", "garbled-2"]);
    assert!(was_logged(&["cannot be decoded", "garbled-1"]) && was_logged(&["cannot be decoded", "garbled-2"]));
}

#[tokio::test]
async fn waiting_and_blocked_sagas_cost_no_call() {
    let site = Site::new().await;
    site.start_sagas(["blocked"], "1s").await;
    site.start_sagas(["waiting"], "1h").await;
    site.grant(&[]).await;
    let store = site.faulty().await;
    let engine = Engine::start(store.clone());
    advance(&engine, 1).await.unwrap();
    assert_eq!(site.timeouts().await, NONE);
    let calls = || store.count(anything) + store.reads.load(Ordering::SeqCst);
    let before = calls();

    // Longer than any pause between cycles. On a slow machine this proves less, and still passes.
    tokio::time::sleep(Duration::from_millis(1200)).await;

    assert!(calls() <= before + 1, "at most the wait for the next deadline was still to start");
    assert!(engine.is_ready());
}
