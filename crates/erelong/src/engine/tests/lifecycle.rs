//! Starting, stopping and changes of leader.

use std::sync::atomic::Ordering;

use erelong_core::journal::OWNER;
use erelong_core::{Caller, SagaPhase};
use erelong_store::Term;

use super::super::Engine;
use super::super::entry::Entry;
use super::super::shard::ADOPTIONS;
use super::eventually;
use super::faulty::{Fault, anything, expires, schedules};
use super::site::{Site, advance};
use crate::{Clock, Code, Query, Store};

#[tokio::test]
async fn a_stopped_runtime_releases_its_job_to_the_next() {
    let site = Site::with_due_saga().await;
    let (first, engine) = site.stuck_engine().await;
    let (held, jobs) = site.held().await;

    drop(engine);
    assert_eq!(std::sync::Arc::strong_count(&first), 1, "the runtime is joined");
    assert_eq!(site.held().await.0.properties.get(OWNER), None);

    let next = site.faulty().await;
    let engine = Engine::start(next.clone());
    assert_eq!(site.timeouts().await, ["a"]);
    let [(fence, Entry::Remove(ids))] = &next.appended()[..] else { panic!("{:?}", next.appended()) };
    assert_eq!((fence.instance, fence.generation), (held.fence.instance, held.fence.generation + 2));
    assert_eq!(**ids, [jobs[0].id]);
    drop(engine);
    assert_eq!(std::sync::Arc::strong_count(&next), 1, "the runtime is joined");
}

#[tokio::test]
async fn a_graceful_release_resets_the_count_of_adoptions() {
    let site = Site::with_due_saga().await;
    let store = site.faulty().await;
    store.inject(expires, Fault::Stall, usize::MAX);
    let engine = Engine::start(store.clone());
    store.until_struck(1).await;
    drop(engine);
    let died = [(OWNER, Some("0/0")), (ADOPTIONS, Some("2"))];
    site.journals.open(&site.held().await.0).update_metadata(None, &died).await.unwrap();

    let engine = Engine::start(store.clone());
    store.until_struck(2).await;
    assert_eq!(site.held().await.0.properties[ADOPTIONS], "3");
    drop(engine);

    assert_eq!(site.held().await.0.properties.get(ADOPTIONS), None);
}

#[tokio::test]
async fn only_a_leader_sweeps_and_a_deposed_one_lets_go() {
    let site = Site::with_due_saga().await;
    let store = site.faulty().await;
    store.term.send_replace(None);
    store.inject(expires, Fault::Stall, 1);
    let engine = Engine::start(store.clone());
    engine.started().await.unwrap();
    eventually(async || store.term.receiver_count() > 0).await;
    assert_eq!((store.count(anything), store.reads.load(Ordering::SeqCst)), (1, 0));

    store.term.send_replace(Some(Term(1)));
    store.until_struck(1).await;
    store.term.send_replace(None);
    eventually(async || !site.shards().await[0].properties.contains_key(OWNER)).await;
    assert_eq!(site.saga("a").await.0, SagaPhase::Waiting);

    store.term.send_replace(Some(Term(2)));
    assert_eq!(site.timeouts().await, ["a"]);
    assert_eq!(store.count(schedules), 1);
}

#[tokio::test]
async fn nothing_runs_until_the_bootstrap_has_succeeded() {
    let site = Site::with_due_saga().await;
    let store = site.faulty().await;
    store.inject(anything, Fault::Refuse(Code::Unavailable), usize::MAX);
    let engine = Engine::start(store.clone());

    store.until_struck(3).await;
    assert_eq!((engine.is_ready(), store.reads.load(Ordering::SeqCst)), (false, 0));

    store.heal();
    assert_eq!(site.timeouts().await, ["a"]);
    assert!(engine.is_ready());
}

#[tokio::test]
async fn closing_ends_a_wait_at_the_gate() {
    let site = Site::new().await;
    let store = site.faulty().await;
    store.inject(anything, Fault::Stall, 1);
    let engine = Engine::start(store.clone());
    store.until_struck(1).await;

    engine.close().await.unwrap();

    assert_eq!(engine.started().await.unwrap_err().code, Code::Unavailable);
    assert_eq!(engine.stopped().await, Ok(()));
}

#[tokio::test]
async fn a_refused_bootstrap_stops_the_store_and_says_why() {
    let site = Site::new().await;
    let store = site.faulty().await;
    store.inject(anything, Fault::Refuse(Code::Forbidden), 1);

    let engine = Engine::start(store);

    let refusal = Err(Code::Forbidden.because("refused by the test"));
    assert_eq!((engine.started().await, engine.stopped().await), (refusal.clone(), refusal));
    assert!(!site.store.is_ready());
}

#[tokio::test]
async fn closing_deletes_the_empty_shard_before_the_store_closes() {
    let site = Site::with_due_saga().await;
    let engine = site.engine();
    advance(&engine, 0).await.unwrap();
    site.until_quiet().await;
    assert_eq!(site.shards().await.len(), 1);

    engine.close().await.unwrap();

    assert_eq!(engine.read(Caller::Owner, Query::Clock).await.unwrap_err().code, Code::Unavailable);
    assert_eq!(Site::open(site.directory, Clock::Manual).await.shards().await, []);
}
