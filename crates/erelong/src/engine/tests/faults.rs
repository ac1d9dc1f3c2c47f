//! Whatever fails, a saga ends with one timeout or rightly none, and nothing is stranded.

use std::time::{Duration, Instant};

use erelong_core::journal::JournalCommand;
use erelong_core::{Blocked, SagaPhase};
use fastrand::Rng;
use serde_json::json;

use super::super::Engine;
use super::super::entry::Entry;
use super::super::jobs::RETRIES_MAX;
use super::faulty::{Fault, Matcher, anything, expires, schedules};
use super::site::{NONE, Site, advance};
use super::{eventually, was_logged};
use crate::{Code, Command, PrincipalChange};

/// A store in which the due saga `a` has a job that nobody holds.
async fn with_released_job() -> Site {
    let site = Site::with_due_saga().await;
    let (_, _engine) = site.stuck_engine().await;
    site
}

#[tokio::test]
async fn a_schedule_or_expiry_whose_replies_are_lost_gives_one_timeout() {
    // Once is resolved by a repeat. Twenty times outlasts all repeats.
    for (matcher, times) in [(schedules as Matcher, 1), (schedules, 20), (expires, 1), (expires, 20)] {
        let site = Site::with_due_saga().await;
        let store = site.faulty().await;
        store.inject(matcher, Fault::LoseReply, times);

        let _engine = Engine::start(store.clone());

        assert_eq!(site.timeouts().await, ["a"]);
        assert!(store.count(matcher) >= 2);
    }
}

#[tokio::test]
async fn an_exhausted_job_is_removed_and_its_saga_found_again() {
    let site = Site::with_due_saga().await;
    let store = site.faulty().await;
    store.inject(expires, Fault::Refuse(Code::Unavailable), 1 + RETRIES_MAX as usize);

    let _engine = Engine::start(store.clone());

    assert_eq!(site.timeouts().await, ["a"]);
    let told = |(_, entry): &(_, Entry)| match entry {
        Entry::Schedule(jobs) => format!("schedule {}", jobs[0].id),
        Entry::Retry(ids) => format!("retry {}", ids[0]),
        Entry::Remove(ids) => format!("remove {}", ids[0]),
        Entry::Snapshot(_) => "snapshot".into(),
    };
    assert_eq!(
        store.appended().iter().map(told).collect::<Vec<_>>(),
        ["schedule 0", "retry 0", "retry 0", "retry 0", "retry 0", "remove 0", "schedule 1", "remove 1"]
    );
}

#[tokio::test]
async fn cycles_that_get_nowhere_are_no_hot_loop() {
    for matcher in [schedules as Matcher, expires] {
        let site = Site::with_due_saga().await;
        let (store, started) = (site.faulty().await, Instant::now());
        store.inject(matcher, Fault::Refuse(Code::Forbidden), 9);

        let _engine = Engine::start(store.clone());

        assert_eq!(site.timeouts().await, ["a"]);
        // Eight pauses that double from 5 ms, at their shortest. A slow machine only adds to them.
        assert!(started.elapsed() > Duration::from_millis(800));
    }
}

#[tokio::test]
async fn with_full_journals_the_work_waits_openly() {
    let site = Site::with_due_saga().await;
    let fillers = site.fill_journals().await;
    let store = site.faulty().await;
    let _engine = Engine::start(store.clone());

    eventually(async || store.count(|command| matches!(command, Command::Journal(JournalCommand::Create { .. }))) >= 3)
        .await;
    assert_eq!((site.saga("a").await, store.count(expires)), ((SagaPhase::Waiting, None), 0));
    assert!(was_logged(&["due sagas and schedules wait", "32 journals"]));

    fillers[0].delete().await.unwrap();
    assert_eq!(site.timeouts().await, ["a"]);
    assert_eq!(site.journals.catalog().await.unwrap().len(), 32);
}

#[tokio::test]
async fn a_shard_is_poisoned_by_damage_but_not_by_an_outage() {
    // Ten failures outlast all repeats of one read.
    for (failures, is_poisoned) in [(vec![Code::Unavailable; 10], false), (vec![Code::JournalDamaged], true)] {
        let site = with_released_job().await;
        let (shard, store) = (site.held().await.0, site.faulty().await);
        *store.page_failures.lock() = failures;

        let _engine = Engine::start(store.clone());

        assert_eq!(site.timeouts().await, ["a"]);
        assert_eq!((was_logged(&["poisoned", &shard.name]), store.page_failures.lock().len()), (is_poisoned, 0));
    }
}

#[tokio::test]
async fn a_saga_with_two_jobs_gets_one_timeout() {
    let site = with_released_job().await;
    let (shard, jobs) = site.held().await;
    let twin = super::super::entry::Job { id: 99, ..jobs[0].clone() };
    site.journals.open(&shard).append(Entry::Schedule(vec![twin].into()).encode()).await.unwrap();
    assert_eq!(site.held().await.1.len(), 2);

    let _engine = site.engine();

    assert_eq!(site.timeouts().await, ["a"]);
}

#[tokio::test]
async fn the_job_of_a_cancelled_saga_settles_with_no_message() {
    let site = with_released_job().await;
    site.write_saga("a", json!({"revision": 1, "phase": "cancelled"})).await;
    site.start_sagas(["later"], "1s").await;

    advance(&site.engine(), 1).await.unwrap();

    assert_eq!((site.timeouts().await, site.saga("a").await.0), (vec!["later".into()], SagaPhase::Cancelled));
}

#[tokio::test]
async fn the_job_of_a_revoked_creator_only_blocks_its_saga() {
    let site = with_released_job().await;
    site.grant(&["saga:*"]).await;

    let _engine = site.engine();

    assert_eq!(site.timeouts().await, NONE);
    assert_eq!(site.saga("a").await, (SagaPhase::Waiting, Some(Blocked::CreatorForbidden)));
    site.grant(&["send:*"]).await;
    eventually(async || site.saga("a").await.0 == SagaPhase::TimedOut).await;
    assert_eq!(site.timeouts().await, ["a"]);
}

#[tokio::test]
async fn a_deleted_creator_blocks_its_saga_and_no_other() {
    let site = with_released_job().await;
    site.change_clerk(PrincipalChange::Delete).await;
    site.grant(&["saga:*", "send:orders"]).await;
    site.change_clerk(PrincipalChange::AddKey(erelong_core::KeyHash::of("clerk"))).await;
    site.start_sagas(["later"], "1s").await;

    advance(&site.engine(), 1).await.unwrap();

    assert_eq!(site.timeouts().await, ["later"]);
    assert_eq!(site.saga("a").await, (SagaPhase::Waiting, Some(Blocked::CreatorForbidden)));
}

#[tokio::test]
async fn a_full_queue_blocks_a_saga_until_there_is_room() {
    let site = with_released_job().await;
    site.fill_queue().await;

    let _engine = site.engine();

    site.until_quiet().await;
    assert_eq!(site.saga("a").await, (SagaPhase::Waiting, Some(Blocked::QueueFull)));
    let mut timeouts = site.take_timeouts().await;
    eventually(async || site.saga("a").await.0 == SagaPhase::TimedOut).await;
    timeouts.extend(site.timeouts().await);
    assert_eq!(timeouts, ["a"]);
}

#[tokio::test]
async fn random_failures_and_changes_of_leader_give_each_saga_one_timeout() {
    let (site, mut rng) = (Site::new().await, Rng::with_seed(1));
    let store = site.faulty().await;
    let engine = Engine::start(store.clone());
    // A fault that struck the bootstrap would close the store.
    engine.started().await.unwrap();
    let ids: Vec<_> = (100..160).map(|number| number.to_string()).collect();

    for batch in ids.chunks(2) {
        site.start_sagas(batch, "1s").await;
        let fault = [Fault::LoseReply, Fault::Refuse(Code::Unavailable), Fault::Refuse(Code::Fenced)][rng.usize(..3)];
        store.inject([anything as Matcher, schedules, expires][rng.usize(..3)], fault, rng.usize(1..4));
        site.advance(1).await;
        if rng.u8(..3) == 0 {
            store.term.send_replace(Some(erelong_store::Term(rng.u64(..))));
        }
        engine.wait_until_none_is_due().await.unwrap();
    }
    store.heal();

    assert_eq!(site.timeouts().await, ids);
}
