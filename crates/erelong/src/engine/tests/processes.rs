//! Real processes that are killed with work in hand. This test binary plays them, on a real store.

use std::env;
use std::io::{BufRead, BufReader, Read};
use std::process::{self, Stdio};

use erelong_core::journal::{JournalCommand, OWNER};
use erelong_core::{Blocked, SagaPhase};

use super::super::Engine;
use super::super::entry::Entry;
use super::super::shard::{ADOPTIONS, CLOSED};
use super::faulty::{Fault, Faulty, expires, schedules};
use super::site::{NONE, Site, open_store};
use super::{eventually, was_logged};
use crate::{Clock, Command, Store};

const DATA: &str = "ERELONG_TEST_DATA";
const MOMENT: &str = "ERELONG_TEST_MOMENT";
const THERE: &str = "at the moment to be killed";
/// The test that turns into the victim when it finds [`DATA`] and [`MOMENT`] set.
const HOST: &str = "engine::tests::processes::the_next_process_runs_the_very_job_of_one_that_was_killed";

async fn be_the_victim(data: &str, moment: &str) {
    let store = Faulty::over(&open_store(data.as_ref(), Clock::Manual)).await;
    let creates = |command: &Command| matches!(command, Command::Journal(JournalCommand::Create { .. }));
    match moment {
        "after creating" => store.inject(creates, Fault::StallAfter, 1),
        "after scheduling" => store.inject(schedules, Fault::StallAfter, 1),
        "holding a job" => store.inject(expires, Fault::Stall, 1),
        "after expiring" => store.inject(expires, Fault::StallAfter, 1),
        other => panic!("{other} is no moment"),
    }
    let _engine = Engine::start(store.clone());
    store.until_struck(1).await;
    println!("{THERE}");
    // Ends with the parent, should that fail before it kills.
    _ = std::io::stdin().read(&mut [0]);
}

/// Hands the store to another process, kills that at `moment`, and opens the store again.
async fn kill_a_process(site: Site, moment: &str) -> Site {
    site.store.close().await.unwrap();
    let mut child = process::Command::new(env::current_exe().unwrap())
        .args(["--exact", HOST, "--nocapture"])
        .env(DATA, site.directory.path())
        .env(MOMENT, moment)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let got_there = BufReader::new(child.stdout.take().unwrap()).lines().any(|line| line.unwrap().contains(THERE));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(got_there, "the process should get to the moment {moment:?}");
    Site::open(site.directory, Clock::Manual).await
}

#[tokio::test]
async fn the_next_process_runs_the_very_job_of_one_that_was_killed() {
    if let (Ok(data), Ok(moment)) = (env::var(DATA), env::var(MOMENT)) {
        return be_the_victim(&data, &moment).await;
    }
    for moment in ["holding a job", "after scheduling", "after expiring"] {
        let site = kill_a_process(Site::with_due_saga().await, moment).await;
        let (held, jobs) = site.held().await;
        assert!(held.properties.contains_key(OWNER) && jobs.len() == 1);

        let store = site.faulty().await;
        let _engine = Engine::start(store.clone());

        assert_eq!(site.timeouts().await, ["a"], "{moment}");
        let [(fence, Entry::Remove(ids))] = &store.appended()[..] else { panic!("{:?}", store.appended()) };
        assert_eq!((fence.instance, fence.generation), (held.fence.instance, held.fence.generation + 1));
        assert_eq!((&**ids, store.count(expires)), (&[jobs[0].id][..], 1));
        assert_eq!(site.shards().await, []);
    }
}

#[tokio::test]
async fn a_shard_whose_owners_keep_dying_is_poisoned_and_strands_nothing() {
    let mut site = kill_a_process(Site::with_due_saga().await, "holding a job").await;
    let (first, jobs) = site.held().await;
    for adoptions in 1..=3 {
        site = kill_a_process(site, "holding a job").await;
        let (shard, held) = site.held().await;
        assert_eq!((shard.fence.generation, &shard.properties[ADOPTIONS]), (adoptions, &adoptions.to_string()));
        assert!(shard.name == first.name && held == jobs && shard.properties.contains_key(CLOSED));
    }

    let store = site.faulty().await;
    let _engine = Engine::start(store.clone());

    assert_eq!(site.timeouts().await, ["a"]);
    assert!(was_logged(&["poisoned", &first.name]));
    assert_eq!(store.count(schedules), 1);
    assert_ne!(site.held().await.0.name, first.name);
}

#[tokio::test]
async fn a_creator_revoked_after_the_kill_sends_nothing() {
    let site = kill_a_process(Site::with_due_saga().await, "holding a job").await;
    site.grant(&["saga:*"]).await;

    let _engine = site.engine();

    assert_eq!(site.timeouts().await, NONE);
    assert_eq!(site.saga("a").await, (SagaPhase::Waiting, Some(Blocked::CreatorForbidden)));
}

#[tokio::test]
async fn a_saga_blocked_by_a_killed_process_times_out_once_its_queue_has_room() {
    let site = Site::with_due_saga().await;
    site.fill_queue().await;
    let site = kill_a_process(site, "after expiring").await;
    assert_eq!(site.saga("a").await, (SagaPhase::Waiting, Some(Blocked::QueueFull)));
    assert_eq!(site.take_timeouts().await, NONE);

    let _engine = site.engine();

    eventually(async || site.saga("a").await.0 == SagaPhase::TimedOut).await;
    assert_eq!(site.timeouts().await, ["a"]);
}

#[tokio::test]
async fn a_killed_process_that_took_the_last_journal_does_not_keep_it() {
    let site = Site::with_due_saga().await;
    site.fill_journals().await[0].delete().await.unwrap();
    let site = kill_a_process(site, "after creating").await;
    assert_eq!(site.journals.catalog().await.unwrap().len(), 32);

    let _engine = site.engine();

    assert_eq!(site.timeouts().await, ["a"]);
}
