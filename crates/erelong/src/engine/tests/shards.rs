//! Shards: their entries, snapshots and claims.

use erelong_core::Due;
use erelong_core::journal::{OWNER, PAGE_BYTES_MAX};
use erelong_store::Term;
use serde_json::json;

use super::super::Engine;
use super::super::entry::{Entry, Job, Ledger, Task};
use super::super::jobs::CLAIMS_MAX;
use super::super::shard::{Owner, Shard};
use super::faulty::{Fault, schedules};
use super::site::{Site, advance};
use super::was_logged;
use crate::Time;

const DEAD: Owner = Owner { term: Term(0), runtime: 0 };

fn task(number: usize) -> Task {
    let saga = json!({"subject": {"Saga": format!("saga-{number}")}, "revision": 1, "deadline": "2027-01-04T10:00:00Z", "creator": 1});
    Task::Fire(serde_json::from_value::<Due>(saga).unwrap())
}

async fn shard_of(site: &Site, owner: Owner) -> Shard {
    Shard::create(&site.journals, owner, Time::from_micros(0)).await.unwrap()
}

#[test]
fn stored_entries_keep_their_bytes() {
    let job = [&[5, 0][..], &[7; 24], b"\0\0\x06saga-9\x01\0\x01\0"].concat();
    let bytes = [&[1, 0, 1][..], &job, &[1, 2, 1, 5], &[1, 1, 1, 6]].concat();

    let [job] = Ledger::replay(&bytes).unwrap().jobs().try_into().unwrap();

    let Job { id: 5, retries: 1, task: Task::Fire(saga), .. } = &job else { panic!("{job:?}") };
    assert_eq!((saga.subject.as_str(), saga.revision, saga.deadline), ("saga-9", 1, Time::from_micros(0)));
    assert_eq!(Entry::Snapshot(vec![].into()).encode(), [1, 3, 0]);
    for stray in [&[1][..], &[1, 1, 1], &[2, 1, 0], br#"{"Remove":[]}"#] {
        assert!(Ledger::replay(&[&bytes, stray].concat()).is_err(), "{stray:?}");
    }
}

#[tokio::test]
async fn a_shard_replays_to_the_same_state_in_one_byte_pages() {
    let site = Site::new().await;
    let mut shard = shard_of(&site, DEAD).await;
    shard.schedule((0..30).map(task).collect()).await.unwrap();
    shard.retry(&[3, 4]).await.unwrap();
    shard.remove(&[0, 4]).await.unwrap();

    let journal = site.journals.open(&site.shards().await[0]);
    for page_bytes in [1, PAGE_BYTES_MAX] {
        assert_eq!(Ledger::replay(&journal.read(page_bytes).await.unwrap()).unwrap(), shard.ledger);
    }
    assert_eq!((shard.ledger.live.len(), shard.ledger.live[&3].retries), (28, 1));
}

#[tokio::test]
async fn a_journal_shrinks_once_thousands_of_its_jobs_are_finished() {
    let site = Site::new().await;
    let mut shard = shard_of(&site, DEAD).await;
    let jobs = shard.schedule((0..3000).map(task).collect()).await.unwrap();
    let full = site.held().await.0.length;

    for ids in Vec::from_iter(0..2990).chunks(500) {
        shard.remove(ids).await.unwrap();
    }

    let (header, replayed) = site.held().await;
    assert!(header.length < full / 50, "{} of {full} bytes are left", header.length);
    assert_eq!(replayed, jobs[2990..]);
}

#[tokio::test]
async fn a_job_holds_no_state_message_or_trace_of_its_caller() {
    let site = Site::new().await;
    let trace_id = "0af7651916cd43dd8448eb211c80319c";
    let headers = json!({"traceparent": format!("00-{trace_id}-b7ad6b7169203331-01"), "tracestate": "secret=1"});
    let timeout = json!({"queue": "orders", "after": "1s", "payload": "secret", "headers": headers});
    for id in ["a", "b"] {
        site.write_saga(id, json!({"revision": 0, "state": "secret", "timeout": timeout})).await;
    }
    site.advance(1).await;
    let (_, _engine) = site.stuck_engine().await;

    let (shard, jobs) = site.held().await;
    let stored = site.journals.open(&shard).read(PAGE_BYTES_MAX).await.unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains("secret"));
    assert_ne!(jobs[0].trace, jobs[1].trace);
    let traceparent = jobs[0].trace.to_string();
    let ["00", trace, parent, "00"] = traceparent.split('-').collect::<Vec<_>>()[..] else { panic!("{traceparent}") };
    assert!(trace != trace_id && trace.len() == 32 && parent.len() == 16, "{traceparent}");
}

#[tokio::test]
async fn a_shard_is_never_taken_from_a_live_owner() {
    let site = Site::with_due_saga().await;
    let (_, _first) = site.stuck_engine().await;
    let (held, jobs) = site.held().await;

    let second = site.engine();
    advance(&second, 0).await.unwrap();
    drop(second);

    assert_eq!(site.take_timeouts().await, ["a"]);
    assert!(site.shards().await.contains(&held) && held.properties.contains_key(OWNER));
    assert_eq!(site.jobs_in(&held).await, Some(jobs));
}

#[tokio::test]
async fn a_cycle_claims_only_so_many_shards_before_it_sweeps() {
    let site = Site::with_due_saga().await;
    for _ in 0..CLAIMS_MAX + 3 {
        shard_of(&site, DEAD).await;
    }
    let store = site.faulty().await;
    store.inject(schedules, Fault::Stall, 1);
    let engine = Engine::start(store.clone());
    store.until_struck(1).await;
    assert_eq!(site.shards().await.len(), 3 + 1);

    drop(engine);
    let _engine = site.engine();
    assert_eq!(site.timeouts().await, ["a"]);
}

#[tokio::test]
async fn a_shard_that_cannot_be_replayed_is_reported_and_cleared_away() {
    let site = Site::with_due_saga().await;
    shard_of(&site, DEAD).await.schedule(vec![task(0)]).await.unwrap();
    let header = site.held().await.0;
    site.journals.open(&header).append(vec![0xFF]).await.unwrap();

    let engine = site.engine();

    assert_eq!(site.timeouts().await, ["a"]);
    assert!(was_logged(&["poisoned", &header.name, "unknown version 255"]));
    assert_eq!(crate::Store::vitals(&engine).await.jobs.poisoned, 1);
}

#[tokio::test]
async fn each_window_gets_a_shard_and_the_one_before_is_deleted() {
    let site = Site::new().await;
    let engine = site.engine();
    for hour in 0..40 {
        site.start_sagas([hour.to_string()], "1h").await;
        advance(&engine, 3600).await.unwrap();
    }
    site.until_quiet().await;

    assert_eq!(site.held().await.0.fence.instance, 40);
}
